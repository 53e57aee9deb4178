"""Run each record's tests once, pass what they yield through the passes, and give the verdict."""

from __future__ import annotations

from typing import NamedTuple

from jaxcheck.cuda.case import Case
from jaxcheck.frameworks.common.pinned import led_by_difference
from jaxcheck.frameworks.table import case_of
from jaxcheck.model.kinds import Device, Severity, Stage
from jaxcheck.model.report import Report, status_of
from jaxcheck.model.snapshot import Gap, Snapshot
from jaxcheck.model.steps import Step
from jaxcheck.records.cause import Basis, Hypothesis
from jaxcheck.records.remedies import with_request

from .catalog import records_for
from .passes import drop_consequences, in_order, reconciled, refute
from .stages import stages_of
from .unchecked import what_is_unchecked
from .verdict import device_of, summary_of

_OF_THE_INSTALLATION = (Stage.PACKAGES, Stage.LIBRARIES)


class Judgement(NamedTuple):
    report: Report
    hypotheses: list[Hypothesis]  # those that stood; each is a finding of the report


def judge(snapshot: Snapshot) -> Report:
    return weigh(snapshot).report


def weigh(snapshot: Snapshot) -> Judgement:
    case = case_of(snapshot)
    gpu_case = case if case.wants_gpu else _as_if_for_a_gpu(case)
    general, gaps = _run_tests(case, for_gpu=False)
    for_gpu, gpu_gaps = _run_tests(gpu_case, for_gpu=True) if gpu_case else ([], [])
    gaps = [*snapshot.gaps, *gaps, *(gpu_gaps if case.wants_gpu else ())]
    tested = [*general, *(h for h in for_gpu if case.wants_gpu or _stops_the_import(case, h))]
    standing = staged = reconciled(case, tested)
    unchecked = what_is_unchecked(case, standing, gaps)
    standing = obstacles = in_order((*standing, *unchecked))
    if gpu_case and gpu_case is not case:
        predictions = [h for h in (*general, *for_gpu) if h.basis is Basis.FACTS]
        dormant = drop_consequences(gpu_case, refute(gpu_case, predictions))
        # Where the framework will land does not depend on where the user hopes that it will.
        if case.has_card:
            obstacles = [*unchecked, *dormant]
        elif case.options.expect == "auto":
            standing = in_order((*_as_notes(dormant, standing), *standing))
    unsettled = any(found.unsettles for found in standing)
    device = Device.UNKNOWN if unsettled else device_of(case, obstacles)
    standing, difference = led_by_difference(case, standing, device)
    summary = f"{summary_of(case, standing, device)} {difference}".rstrip()
    if case.options.ignored:
        from .ignoring import with_ignored

        standing, uncovered = with_ignored(case, tested, standing, device, gaps)
        staged = in_order((*staged, *uncovered))
    stages = stages_of(case, staged, gaps)
    standing = [
        h if h.doubt > 0 else h._replace(fixes=with_request(h.title, h.fixes, case.host))
        for h in standing
    ]
    findings = tuple(found.finding() for found in standing)
    return Judgement(
        Report(status_of(findings), device, summary, stages, findings, snapshot), standing
    )


def _run_tests(case: Case, for_gpu: bool) -> tuple[list[Hypothesis], list[Gap]]:
    """A test that fails costs only its own stage."""
    found: list[Hypothesis] = []
    gaps = []
    for cause in records_for(case.backend, case.from_r, bool(case.snapshot.script)):
        try:
            test = cause.test_for_gpu if for_gpu else cause.test
            found += [hypothesis.worded(case) for hypothesis in test(case)]
        except Exception as error:
            reason = f"the test of {cause.id} failed ({type(error).__name__}: {error})"
            gaps.append(Gap(cause.stage, reason))
    later = [hypothesis for hypothesis in found if hypothesis.exclusive][1:]
    return [hypothesis for hypothesis in found if hypothesis not in later], gaps


def _stops_the_import(case: Case, found: Hypothesis) -> bool:
    """A framework that links to CUDA's libraries needs them on the CPU too."""
    linked = case.build and case.build.links_libraries
    return bool(linked and Step.IMPORT in found.breaks and found.stage in _OF_THE_INSTALLATION)


def _as_if_for_a_gpu(case: Case) -> Case | None:
    """No GPU is expected, but there is one, or the installation was made for one."""
    if case.has_card:
        return case_of(case.snapshot._replace(options=case.options._replace(expect="gpu")))
    build = case.build
    if build is None:
        return None
    if (case.options.expect == "auto" and case.is_meant_for_cuda) or build.links_libraries:
        later = case.options._replace(expect="gpu-later")
        return case_of(case.snapshot._replace(options=later, rehearsal=None))
    return None


def _as_notes(dormant: list[Hypothesis], known: list[Hypothesis]) -> list[Hypothesis]:
    return [
        h._replace(severity=Severity.NOTE, title=f"{h.title}, which will matter on a GPU", doubt=-1)
        for h in dormant
        if h.severity == Severity.ERROR
        and h.stage in _OF_THE_INSTALLATION
        and h.id not in (other.id for other in known)
    ]
