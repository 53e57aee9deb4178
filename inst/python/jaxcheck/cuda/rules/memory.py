"""Is there memory to start in?"""

from __future__ import annotations

from collections.abc import Iterator

from jaxcheck.cuda.case import Case
from jaxcheck.cuda.memory import CONTEXT_MIB, budgets, holders
from jaxcheck.cuda.signatures import OUT_OF_MEMORY
from jaxcheck.model.fix import Fix
from jaxcheck.model.kinds import Device, Outcome, Severity, Stage
from jaxcheck.model.steps import RUNNING
from jaxcheck.records.hypothesis import Hypothesis, propose, rule
from jaxcheck.records.remedies import variable_fix


@rule(Stage.MEMORY, for_gpu=True)
def gpu_has_room(case: Case) -> Iterator[Hypothesis]:
    everything = budgets(case)
    ran_out = OUT_OF_MEMORY.is_in(case.output)
    floor = (
        4 * CONTEXT_MIB
        if ran_out and case.failure and case.failure.outcome != Outcome.WRONG
        else CONTEXT_MIB
    )
    full = [budget for budget in everything if budget.free < floor]
    if not full:
        return
    evidence = []
    for gpu, total, free, _ in full[:4]:
        evidence += [
            f"GPU {gpu.index} ({gpu.name}) has {free} of {total} MiB free, too little to start.",
            *holders(case, gpu),
        ]
    fixes = [Fix("End the process that holds the memory, if it is yours, or wait for it.")]
    roomy = [budget.gpu.uuid for budget in everything if budget not in full]
    if roomy and case.host.slurm != "job":
        fixes.insert(
            0,
            variable_fix(
                case, "CUDA_VISIBLE_DEVICES", ",".join(roomy), "Use only the GPUs that have room."
            ),
        )
    yield propose(
        "gpu-memory-full",
        "The GPU's memory is full" if not roomy else f"GPU {full[0].gpu.index}'s memory is full",
        *evidence,
        *fixes,
        severity=Severity.WARNING if roomy else Severity.ERROR,
        breaks=RUNNING,
        device=None if roomy else Device.NONE,
        hint=OUT_OF_MEMORY,
        hides=() if roomy else ("memory-overcommitted", "keras3-takes-all-memory"),
    )
