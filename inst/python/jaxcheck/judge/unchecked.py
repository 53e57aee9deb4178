"""A verdict must rest on checks that were made. What was not checked is a finding of its own."""

from __future__ import annotations

from collections.abc import Sequence

from jaxcheck.cuda.case import Case
from jaxcheck.cuda.releases import MAJORS
from jaxcheck.frameworks.common.failures import NotChecked
from jaxcheck.model.kinds import Severity, Stage, State
from jaxcheck.model.snapshot import Gap
from jaxcheck.records.cause import About, Hypothesis
from jaxcheck.records.wording import listed

from .stages import state_of


def _shown_by_running(case: Case) -> set[Stage]:
    """The stages that must be sound, since the framework was seen to start."""
    seen = case.rehearsal
    platform = seen.platform if seen and not seen.forced_cpu else None
    platform = "gpu" if case.on_gpu_now else platform
    if platform is None or case.later:
        return set()
    # A start on the CPU does not show that there is no GPU to want.
    driver = {Stage.DRIVER} if platform == "gpu" or case.options.expect == "cpu" else set()
    return {Stage.PYTHON, Stage.PACKAGES, Stage.SETTINGS, Stage.LIBRARIES, *driver}


def _needed(case: Case) -> set[Stage]:
    """The stages that must have passed before anything is called sound."""
    needs = {
        Stage.SESSION: case.session is not None,
        Stage.DRIVER: case.wants_gpu and (case.options.has_target or not case.later),
        Stage.LIBRARIES: case.wants_gpu or (case.vendor and case.options.expect != "cpu"),
        Stage.BACKEND: not (case.options.quick or case.session_holds_gpu)
        and not (case.rehearsal and case.rehearsal.platform),
    }
    return {
        Stage.PYTHON,
        Stage.PACKAGES,
        Stage.SETTINGS,
        *(stage for stage in needs if needs[stage]),
    }


def what_is_unchecked(
    case: Case, findings: Sequence[Hypothesis], gaps: Sequence[Gap]
) -> list[Hypothesis]:
    if case.snapshot.log or any(finding.severity == Severity.ERROR for finding in findings):
        return []
    lines = {stage: state_of(case, stage) for stage in _needed(case)}
    reasons = {
        s: line.doubt or line.summary for s, line in lines.items() if line.state != State.PASSED
    }
    reasons.update({gap.stage: gap.reason for gap in reversed(gaps)})
    shown = _shown_by_running(case)
    if case.options.expect == "cpu" and case.options.has_target:
        reasons[Stage.DRIVER] = 'a target is not judged where "cpu" is expected'
        shown.discard(Stage.DRIVER)
    demanded = case.options.expect in ("gpu", "gpu-later")
    if not demanded and any(f.cause.is_doubt and f.severity != Severity.NOTE for f in findings):
        shown.add(Stage.DRIVER)  # that warning is this very doubt
    if not demanded and any(finding.softens for finding in findings):
        shown.update(Stage)  # and so is that one
    stages = [stage for stage in Stage if stage in reasons and stage not in shown]
    if not stages:
        return []
    only_new = stages == [Stage.LIBRARIES] and case.build and case.build.major not in MAJORS
    unchecked = NotChecked().found(
        *(f"{stage}: {reasons[stage]}" for stage in stages),
        "No fault was found, but without this jaxcheck cannot be sure.",
        severity=Severity.ERROR if demanded and not only_new else Severity.WARNING,
        about=About(stage=stages[0]),
        stages=listed(stages),
    )
    return [unchecked.worded(case)]
