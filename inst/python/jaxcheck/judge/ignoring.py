"""Findings that the user has accepted become notes, once the verdict and device are settled."""

from __future__ import annotations

from collections.abc import Sequence

from jaxcheck.cuda.case import Case
from jaxcheck.frameworks.table import case_of
from jaxcheck.model.kinds import Device, Severity
from jaxcheck.model.report import as_note
from jaxcheck.model.snapshot import Gap
from jaxcheck.model.steps import Step
from jaxcheck.records.cause import Hypothesis

from .passes import in_order, reconciled
from .unchecked import what_is_unchecked

_STAYS = "An error can be ignored only if the work still runs, on the CPU, and no GPU is demanded."


def with_ignored(
    case: Case,
    tested: Sequence[Hypothesis],
    standing: Sequence[Hypothesis],
    device: Device,
    gaps: Sequence[Gap],
) -> tuple[list[Hypothesis], list[Hypothesis]]:
    """All findings, and those that an ignored one had hidden. In `tested`, none is hidden yet."""
    ignored = case.options.ignored
    fails_anyway = any(h.severity == Severity.ERROR and not _is_bearable(case, h) for h in standing)

    def marked(found: Hypothesis) -> Hypothesis:
        who = ignored.get(found.id)
        if who is None or found.severity == Severity.NOTE:
            return found
        found = found._replace(ignored_by=who)
        if _is_bearable(case, found) and (
            found.severity == Severity.WARNING or device == Device.CPU or fails_anyway
        ):
            return as_note(found, f"ignored by {who}")
        title = f"{found.title} (still an error, though ignored by {who})"
        return found._replace(title=title, evidence=(*found.evidence, _STAYS))

    findings = list(map(marked, standing))
    lowered = {found.would_be for found in findings if found.would_be}
    if not lowered:
        return findings, []
    # A note can neither stand for what it hid, nor excuse what was not checked.
    silent = ignored.keys() - {h.id for h in findings if h.severity == Severity.ERROR}
    again = reconciled(case, [h._replace(hides=()) if h.id in silent else h for h in tested])
    known = {(found.id, found.title) for found in (*standing, *reconciled(case, tested))}
    # What follows from a lost GPU does no further harm once the CPU is accepted.
    moot = {name for h in findings if h.would_be == Severity.ERROR for name in h.hides}
    uncovered = [found for found in again if (found.id, found.title) not in known]
    for found in map(marked, uncovered):
        is_moot = found.id in moot and found.severity != Severity.NOTE and _is_bearable(case, found)
        findings.append(as_note(found, "which follows from an ignored one") if is_moot else found)
    if Severity.ERROR in lowered:
        on_cpu = case_of(case.snapshot._replace(options=case.options._replace(expect="cpu")))
        findings += map(marked, what_is_unchecked(on_cpu, findings, gaps))
    # Of the notes, these come first.
    findings = sorted(in_order(findings), key=lambda h: h.severity == "note" and not h.would_be)
    return findings, uncovered


def _is_bearable(case: Case, found: Hypothesis) -> bool:
    """With any other error, the status `ok` would say that failing work is sound."""
    costs_the_gpu = found.device == Device.CPU or (
        case.fell_back and found.breaks == (Step.BACKEND,)
    )
    has_failed = case.failure and case.failure.name in found.breaks
    is_demanded = case.options.expect in ("gpu", "gpu-later")
    return found.severity != Severity.ERROR or (costs_the_gpu and not (has_failed or is_demanded))
