"""What the command prints."""

from __future__ import annotations

from collections.abc import Iterator

from .comparison import disagreements
from .origin import HARDWARE, SIMULATOR, UNCONFIRMED
from .record import Attempt, Outcome, Reality, Run
from .replay import misreadings

_ROW = "{:<17} {:<10} {:<7} {:<7} {:<5} {:>15}  {:<11} {}"
HEADING = _ROW.format(
    "case", "framework", "quick", "full", "real", "MiB said/real", "worst error", ""
).rstrip()
_ORIGINS = {
    HARDWARE: "hardware: a GPU multiplied correctly",
    SIMULATOR: "the SIMULATOR, which computes nothing and proves nothing about hardware",
    UNCONFIRMED: "unconfirmed: neither a correct product on a GPU, nor the simulator alone",
}


def _worst_error(real: Reality) -> str:
    if any(operation.detail for operation in real.operations):
        return "failed"
    return f"{max(op.error or 0 for op in real.operations):.1e}" if real.operations else ""


def _told(attempt: Attempt) -> str:
    if attempt.trained is None:
        return "could not tell"
    real = attempt.peak_mib if attempt.trained else "out of memory"
    return f"batch {attempt.batch_size}: {attempt.needed_mib}/{real}"


def row(run: Run, outcome: Outcome) -> str:
    if outcome.attempts:
        verdict = "  DISAGREE" * bool(disagreements(run, outcome))
        told = "; ".join(map(_told, outcome.attempts))
        return f"{outcome.case:<17} {outcome.backend:<10} {told}{verdict}"
    quick, full, real = outcome.quick, outcome.full, outcome.real
    if not (quick and full and real):
        state = "FAILED" if outcome.state == "failed" else "left out"
        return f"{outcome.case:<17} {outcome.backend:<10} {state}: {outcome.reason}"
    got = real.taken_mib if real.pool_mib is None else real.pool_mib
    figures = ("?" if mib is None else str(mib) for mib in (quick.reserves_mib, got))
    return _ROW.format(
        outcome.case,
        outcome.backend,
        quick.device,
        full.device,
        real.device,
        "/".join(figures) if real.device == "gpu" else "",
        _worst_error(real),
        "DISAGREE" if disagreements(run, outcome) else "",
    ).rstrip()


def complaints(run: Run) -> Iterator[str]:
    yield from (f"driver: {text}" for text in misreadings(run.answers))
    for outcome in run.outcomes:
        failure = [outcome.reason] if outcome.state == "failed" else []
        for text in (*failure, *disagreements(run, outcome)):
            yield f"{outcome.case}, {outcome.backend}: {text}"


def summary(run: Run, found: list[str]) -> str:
    ran = sum(outcome.state == "ran" for outcome in run.outcomes)
    count = f"{len(found)} to look into:" if found else "No disagreement."
    lines = [f"{ran} of {len(run.outcomes)} cases ran{f' on {run.gpu}' * bool(run.gpu)}. {count}"]
    return "\n".join((*lines, *(f"  {text}" for text in found), f"Origin: {_ORIGINS[run.origin]}."))
