"""How reports differ: between two days, two shells, or the nodes of a cluster."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

from jaxcheck.model.kinds import Source
from jaxcheck.model.report import Report
from jaxcheck.model.snapshot import Host

from .causes import Contrast, SharedCause, causes_of, contrasts_of
from .facts import ABSENT, INCIDENTAL, facts_of, resting_on

NO_REPORT = ("unreachable", "unreadable")  # a machine that gave none; a file that holds none
UNSTATED = "(not stated)"  # a text report lists no facts


class Group(NamedTuple):
    members: tuple[str, ...]
    status: str  # or one of NO_REPORT
    device: str
    summary: str
    findings: tuple[str, ...] = ()  # ids
    odd: bool = False


class Difference(NamedTuple):
    fact: str
    values: tuple[str, ...]  # one for each group that has a report
    findings: tuple[str, ...]  # the ids of those that rest on it


class Comparison(NamedTuple):
    groups: tuple[Group, ...]  # the largest first
    differences: tuple[Difference, ...]
    hosts: tuple[Host, ...] = ()  # whose names Markdown must hide
    causes: tuple[SharedCause, ...] = ()
    contrasts: tuple[Contrast, ...] = ()


def compare(
    reports: Mapping[str, Report], unreachable: Mapping[str, str], unreadable: Mapping[str, str]
) -> Comparison:
    """Each is by name. The last two say why there is no report."""
    facts = {name: facts_of(report) for name, report in reports.items()}
    alike: dict[object, list[str]] = {}
    for name, report in reports.items():
        lasting = frozenset(
            item for item in facts[name].items() if not INCIDENTAL.fullmatch(item[0])
        )
        alike.setdefault((lasting, report.status, report.device, _ids(report)), []).append(name)
    ordered = sorted(alike.values(), key=lambda names: -len(names))
    groups = []
    # A pasted report differs from the others by what it leaves out, so only findings make it odd.
    comparable = all(report.from_file != Source.PASTED for report in reports.values())
    for names in ordered:
        first = reports[names[0]]
        odd = len(names) < len(ordered[0])
        odd = odd and (comparable or _ids(first) != _ids(reports[ordered[0][0]]))
        groups.append(
            Group(tuple(names), first.status, first.device, first.summary, _ids(first), odd)
        )
    groups += [
        Group((name,), status, "unknown", why, odd=True)
        for status, reasons in zip(NO_REPORT, (unreachable, unreadable))
        for name, why in reasons.items()
    ]
    causes = causes_of(reports)
    # A finding that every group has explains no difference between them.
    shared = {cause.id for cause in causes if len(cause.members) == len(reports)}
    firsts = [names[0] for names in ordered]
    differences = []
    for fact in dict.fromkeys(fact for name in firsts for fact in facts[name]):
        values = tuple(facts[n].get(fact, ABSENT) if facts[n] else UNSTATED for n in firsts)
        resting = (i for name in firsts for i in resting_on(fact, reports[name]))
        ids = tuple(i for i in dict.fromkeys(resting) if i not in shared)
        if len(set(values) - {UNSTATED}) > 1 and (ids or fact != "free memory"):
            differences.append(Difference(fact, values, ids))
    differences.sort(key=lambda difference: not difference.findings)
    hosts = tuple(report.snapshot.host for report in reports.values())
    contrasts = contrasts_of(reports, causes)
    return Comparison(tuple(groups), tuple(differences), hosts, causes, contrasts)


def _ids(report: Report) -> tuple[str, ...]:
    return tuple(finding.id for finding in report.serious)
