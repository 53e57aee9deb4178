"""What every form of the report calls a fix, and which fixes it puts in front."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from jaxcheck.model.fix import Do, Fix, When
from jaxcheck.model.report import Backend, Finding, Report

_LONG_LINE = 60


class Remedy(NamedTuple):
    """What to do first."""

    causes: tuple[Finding, ...]  # those that it deals with
    others: tuple[Finding, ...]  # the errors and warnings that are left for later
    steps: tuple[Fix, ...]  # a check, if there is a doubt, and then one fix


def remedy_of(report: Report) -> Remedy | None:
    serious = report.serious
    if not serious:
        return None
    # The plan holds the fixes that were tried, which need not include the first cause's.
    tried = tuple(f for f in serious if f.fixes and f.fixes[0].trial and _may_help(f.fixes[0]))
    if report.plan and report.plan.command and serious[0] in tried:
        return Remedy(tried, tuple(f for f in serious if f not in tried), (report.plan,))
    return Remedy(serious[:1], serious[1:], first_steps(serious[0]))


def first_steps(finding: Finding) -> tuple[Fix, ...]:
    steps = []
    for fix in filter(_may_help, finding.fixes):
        steps.append(fix)
        if fix.when != When.CHECK:
            break
    return tuple(steps)


def _may_help(fix: Fix) -> bool:
    return fix.verified is not False


def follows_up(fix: Fix) -> bool:
    """It makes an earlier fix last, rather than standing in its place."""
    return fix.when == When.LASTING


def label_of(fix: Fix, earlier: Sequence[Fix] = ()) -> str:
    """Only what jaxcheck can spell out is called a fix. The rest may be no more than advice."""
    if not _may_help(fix):
        return "Tried, no help"
    if fix.when == When.CHECK:
        return "Check"
    if any(other.when != When.CHECK for other in earlier):
        return "Then" if follows_up(fix) else "Or"
    return "Fix" if fix.actions or fix.command else "What to do"


def labelled(fix: Fix, label: str) -> str:
    return f"{label}: {fix.summary.removeprefix(f'{label} ')}"


def verdict_mark(report: Report) -> str:
    undecided = (report.status, report.device) == ("ok", "unknown") and report.snapshot.log
    if report.status == "ok" and report.lowered:
        return "note"  # ignoring earns no tick
    return "skipped" if undecided else report.status


def backend_mark(report: Report, backend: Backend) -> str:
    lowered = (whole.backend for whole in (report, *report.others) if whole.lowered)
    mark = "note" if backend.status == "ok" and backend.name in lowered else backend.status
    return "skipped" if backend.name in report.absent else mark


def tried(report: Report, fix: Fix) -> str:
    """A trial's result, in one sentence. What a file says of its trials is not repeated as ours."""
    if not fix.trial or report.from_file:
        return ""
    if fix.verified:
        return "In a test run, this removed the problem. "
    return "In a test run, this was not enough by itself. "


def where_to_paste(report: Report, fix: Fix) -> str:
    session = report.snapshot.session
    if fix.when == When.LAUNCH and session and session.front_end == "rstudio-server":
        return "In a terminal, it would be:"  # no terminal starts that R
    if fix.language == "diff":
        return "Change your script like this:"
    if fix.language == "python":
        return "Put this in your script, after its imports:"
    if any(action.kind == Do.OPENING for action in fix.actions):
        return "Put this in your script:"
    where = {"r": "R", "powershell": "PowerShell"}.get(fix.language or "", "a terminal")
    return f"Paste this into {where}:"


class Commands:
    """Remembers the commands that a page holds, so that a long one is printed only once."""

    def __init__(self) -> None:
        self._places: list[tuple[set[str], str]] = []

    def place_of(self, fix: Fix, place: str) -> str | None:
        """Where the page has this command already. If nowhere, it is now at `place`."""
        lines = (fix.command or "").split("\n")
        if any(len(line) > _LONG_LINE for line in lines):
            for known, where in self._places:
                if known.issuperset(lines):
                    return where
        self._places.append((set(lines), place))
        return None
