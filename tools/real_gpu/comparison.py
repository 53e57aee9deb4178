"""Where jaxcheck and what really happened differ. It judges afresh, with today's rules."""

from __future__ import annotations

from collections.abc import Iterator

from jaxcheck.cuda.memory import Budget, budgets
from jaxcheck.frameworks.table import case_of
from jaxcheck.judge.judging import judge
from jaxcheck.model.report import Report
from jaxcheck.model.snapshot import Snapshot

from .cases import HEALTHY
from .origin import SIMULATOR, is_right, origin_of
from .record import Attempt, Diagnosis, Outcome, Reality, Run

POOL_SLACK_MIB = 64  # rounding, and the first block of a pool that grows
# Where only nvidia-smi can tell: it counts the context, and TensorFlow leaves a margin.
TAKEN_SLACK_MIB, TAKEN_SLACK_SHARE = 1024, 0.08


def _budget(snapshot: Snapshot) -> Budget | None:
    return next(iter(budgets(case_of(snapshot))), None)


def said_by(report: Report) -> Diagnosis:
    budget = _budget(report.snapshot) if report.device == "gpu" else None
    findings = tuple(finding.id for finding in report.findings)
    return Diagnosis(report.device, findings, budget and budget.reserved, report.snapshot)


def disagreements(run: Run, outcome: Outcome) -> list[str]:
    real, simulated = outcome.real, origin_of(run) == SIMULATOR
    if not (outcome.quick and outcome.full and real):
        return [text for attempt in outcome.attempts for text in _about_fit(attempt, simulated)]
    # On a machine that has lost its GPU anyway, that cause may rightly hide the staged one.
    healthy = (o.real for o in run.outcomes if (o.case, o.backend) == (HEALTHY, outcome.backend))
    cause = outcome.cause if all(r is None or r.device == "gpu" for r in healthy) else None
    quick, full = judge(outcome.quick.snapshot), judge(outcome.full.snapshot)
    found = [
        f"{mode} {text}"
        for mode, report in (("quick mode", quick), ("the diagnosis", full))
        for text in _about_start(report, real, cause, simulated)
    ]
    if real.device == "gpu":
        found += _about_memory(quick, real, outcome.shared)
        found += _about_work(full, real, simulated)
    return found


def _about_fit(attempt: Attempt, simulated: bool) -> Iterator[str]:
    """As it was said at the time: the compiler's answer cannot be had again."""
    if attempt.trained is None:
        if not simulated:  # the simulator cannot compile everything
            yield f"check_model() could not tell: {attempt.reason}"
    elif attempt.fits not in (None, attempt.trained):
        said, did = (
            ("does not fit", "trained") if attempt.trained else ("fits", "ran out of memory")
        )
        yield f"check_model() says that batch size {attempt.batch_size} {said}, but it {did}"


def _about_start(
    report: Report, real: Reality, cause: str | None, simulated: bool
) -> Iterator[str]:
    errors = [f for f in report.findings if f.severity == "error"]
    # "It starts on the GPU, but cannot do its work there" is true of a first array that fails.
    stillborn = report.device == "gpu" and real.device == "none" and errors
    if report.device != real.device and not stillborn:
        yield f"says {report.device}, but the device was {real.device}"
    if real.device != "gpu":
        if cause and cause not in (finding.id for finding in report.findings):
            yield f"does not name {cause}"
        elif not errors:
            yield "finds no error, but the GPU was lost"
    elif simulated or all(map(is_right, real.operations)):
        # The workload leaves Keras alone, so it is no witness for that stage.
        excused = ("keras", "compute") if simulated else ("keras",)
        if alarms := [f.id for f in errors if f.stage not in excused]:
            yield f"reports {', '.join(alarms)}, but the GPU was usable"


def _warns_of_memory(report: Report) -> bool:
    return any(f.stage == "memory" and f.severity != "note" for f in report.findings)


def _about_work(full: Report, real: Reality, simulated: bool) -> Iterator[str]:
    # The simulator's memory is not cleared, so only its copies can be held to anything.
    judged = [op for op in real.operations if not simulated or op.name == "transfer"]
    for operation in (op for op in judged if not is_right(op)):
        if not operation.detail:
            yield f"{operation.name} has a relative error of {operation.error:.2g}"
        elif full.status != "error" and not _warns_of_memory(full):
            yield f"the diagnosis did not foresee that {operation.name} fails: {operation.detail}"


def _about_memory(quick: Report, real: Reality, shared: bool) -> Iterator[str]:
    budget = _budget(quick.snapshot)
    if budget is None:
        return
    if real.pool_mib is not None:
        got, slack = real.pool_mib, POOL_SLACK_MIB
    elif real.taken_mib is not None and not shared:
        got, slack = real.taken_mib, TAKEN_SLACK_MIB + round(TAKEN_SLACK_SHARE * budget.reserved)
    else:
        return
    if budget.reserved > budget.free:  # then the prediction is a second try, with less
        if got > budget.free + slack:
            yield f"{budget.reserved} MiB should not fit in {budget.free}, but it got {got}"
        if not _warns_of_memory(quick):
            yield f"quick mode does not warn that {budget.reserved} MiB cannot fit"
    elif got > budget.reserved + slack or (
        got < budget.reserved - slack and not _warns_of_memory(quick)
    ):
        yield f"the reservation should be {budget.reserved} MiB, but was {got}"
