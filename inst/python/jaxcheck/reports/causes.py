"""Many reports by cause: who has each, what to send them, and the facts that set them apart."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import NamedTuple, Optional

from jaxcheck.model.backends import BACKENDS
from jaxcheck.model.fix import When
from jaxcheck.model.kinds import Severity, Source, Status
from jaxcheck.model.report import FILE_SAYS, TEXT_SAYS, Finding, Report

from .facts import ABSENT, INCIDENTAL, facts_of, resting_on


class Advice(NamedTuple):
    members: tuple[str, ...]
    summary: str
    command: Optional[str] = None


class SharedCause(NamedTuple):
    id: str
    severity: str
    title: str
    members: tuple[str, ...]
    fixes: tuple[Advice, ...]  # a command is for one Python, shell and GPU, so there may be several


class Contrast(NamedTuple):
    """A fact whose values among those with a cause are found in none of the reports without it."""

    cause: str
    fact: str
    values: tuple[str, ...]
    otherwise: tuple[str, ...]
    named: bool  # by the finding; else the two may only coincide


def causes_of(reports: Mapping[str, Report]) -> tuple[SharedCause, ...]:
    """Errors first, and then the commonest."""
    having: dict[str, dict[str, Finding]] = {}
    for name, report in reports.items():
        for finding in report.serious:
            having.setdefault(finding.id, {}).setdefault(name, finding)
    causes = (_cause(cause, findings, reports) for cause, findings in having.items())
    return tuple(sorted(causes, key=lambda c: (c.severity != Severity.ERROR, -len(c.members))))


def _cause(
    cause: str, findings: Mapping[str, Finding], reports: Mapping[str, Report]
) -> SharedCause:
    titles: Counter[tuple[str, str]] = Counter()
    advised: dict[tuple[str, str | None], list[str]] = {}
    for name, finding in findings.items():
        source = reports[name].from_file
        quoted = source == Source.AS_SAVED or (source == Source.JUDGED and finding.revealed)
        says = FILE_SAYS if quoted else ""
        titles[TEXT_SAYS if source == Source.PASTED else says, finding.title] += 1
        useful = (fix for fix in finding.fixes if fix.verified is not False)
        if fix := min(useful, key=lambda fix: fix.when == When.CHECK, default=None):
            advised.setdefault((says + fix.summary, fix.command), []).append(name)
    says, title = min(titles, key=lambda pair: (bool(pair[0]), -titles[pair]))
    varies = len({title for _, title in titles}) > 1
    fixes = (Advice(tuple(names), *advice) for advice, names in advised.items())
    return SharedCause(
        cause,
        "error" if any(f.severity == Severity.ERROR for f in findings.values()) else "warning",
        says + title + (", or the like" if varies else ""),
        tuple(findings),
        tuple(sorted(fixes, key=lambda fix: (not fix.command, -len(fix.members)))),
    )


def contrasts_of(
    reports: Mapping[str, Report], causes: tuple[SharedCause, ...]
) -> tuple[Contrast, ...]:
    """First those that a finding names, then a framework's packages. Text reports have no say."""
    stated = {name: facts for name, r in reports.items() if (facts := _wherever_home_is(r))}
    found = (contrast for cause in causes for contrast in _contrasts(cause, reports, stated))
    return tuple(sorted(found, key=lambda c: (not c.named, not c.fact.startswith(BACKENDS))))


def _wherever_home_is(report: Report) -> dict[str, str]:
    """As Markdown has them. Otherwise every path would set its owner apart."""
    home = (report.snapshot.host.home or "").rstrip("/\\")
    pattern = re.compile(rf"(?<![\w.-]){re.escape(home)}(?![\w.-])")
    return {k: pattern.sub("~", v) if home else v for k, v in facts_of(report).items()}


def _contrasts(
    cause: SharedCause, reports: Mapping[str, Report], stated: Mapping[str, Mapping[str, str]]
) -> Iterator[Contrast]:
    inside = [name for name in cause.members if name in stated]
    outside = [name for name in stated if name not in cause.members]
    # Another fault may hide this one, so the healthy are the better yardstick.
    outside = [name for name in outside if reports[name].status == Status.OK] or outside
    if not inside or not outside:
        return
    for fact in dict.fromkeys(fact for name in (*inside, *outside) for fact in stated[name]):
        values, otherwise = (
            Counter(stated[name].get(fact, ABSENT) for name in side) for side in (inside, outside)
        )
        if values.keys() & otherwise.keys():
            continue
        named = any(cause.id in resting_on(fact, reports[name]) for name in inside)
        # A value that is each machine's own sets any group apart.
        telling = len(values) == 1 and (len(otherwise) == 1 or len(inside) > 1)
        if named or (telling and not INCIDENTAL.fullmatch(fact)):
            yield Contrast(cause.id, fact, _commonest(values), _commonest(otherwise), named)


def _commonest(values: Counter[str]) -> tuple[str, ...]:
    return tuple(value for value, _ in values.most_common())
