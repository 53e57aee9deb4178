"""Does what JAX will reserve fit in what is free? This is arithmetic: nothing is allocated."""

from __future__ import annotations

from collections.abc import Iterator

from jaxcheck.cuda.case import Case
from jaxcheck.cuda.gpus import shares_system_memory
from jaxcheck.cuda.memory import CONTEXT_MIB, SMALL_GPU_MIB, Budget, bar, budgets, holders
from jaxcheck.frameworks.jax.reservation import fraction_in_force, preallocates
from jaxcheck.frameworks.jax.tables import DEFAULT_FRACTION
from jaxcheck.model.fix import Fix
from jaxcheck.model.kinds import Setter, Severity, Stage
from jaxcheck.model.variables import FRACTION, PREALLOCATE
from jaxcheck.records.hypothesis import Hypothesis, propose, rule
from jaxcheck.records.remedies import change_variable, set_by_code, variable_fix
from jaxcheck.records.wording import Detail, setting, who_set


def _arithmetic(case: Case, budget: Budget, fraction: float) -> list[str]:
    gpu, total, free, reserved = budget
    short = (
        f"{reserved - free} MiB too few"
        if reserved > free
        else f"which leaves cuDNN and cuBLAS only {free - reserved} MiB"
    )
    sums = [
        f"GPU {gpu.index} ({gpu.name}): JAX will reserve {fraction:.2f} x {total} = {reserved} "
        "MiB.",
        *(
            [f"The driver keeps {gpu.reserved_mib} of the card's {gpu.total_mib} MiB for itself."]
            if gpu.reserved_mib
            else []
        ),
        f"Free: {total} - {total - free} in use = {free} MiB, {short}.",
        f"{bar(budget)} (# in use, = JAX{', ! does not fit' * (reserved > free)})",
    ]
    which = f"GPU {gpu.index}" if case.gpus[1:] else "the GPU"
    spare = " That leaves too little for NVIDIA's libraries." * (reserved <= free)
    gist = f"JAX will ask for {reserved} MiB, and {which} has {free} MiB free.{spare}"
    counters = case.locks.memory if case.locks else ()
    taken = [row.held_mib for row in counters if row.backend == "jax" and row.held_mib]
    if case.on_gpu_now and taken:
        gist = f"JAX asked for {reserved} MiB of the {free} that were free, and got {taken[0]}."
    return [gist, *map(Detail, sums), *holders(case, gpu)]


def on_demand(case: Case) -> Fix:
    return variable_fix(case, PREALLOCATE, "false", "Let JAX take memory as it needs it.")


@rule(Stage.MEMORY, for_gpu=True)
def reservation_fits(case: Case) -> Iterator[Hypothesis]:
    tight = [budget for budget in budgets(case) if not budget.fits and budget.free >= CONTEXT_MIB]
    if not tight:
        return
    fraction, variable = fraction_in_force(case)
    evidence = [line for budget in tight[:4] for line in _arithmetic(case, budget, fraction)]
    if variable:
        evidence += [setting(variable), *who_set(case, variable.name)]
    if any(budget.reserved > budget.free for budget in tight):
        evidence.append(
            "JAX may log CUDA_ERROR_OUT_OF_MEMORY, then retries with less. The work still runs on "
            "the GPU."
        )
    room = min((budget.free - 2 * budget.spare) / budget.total for budget in tight)
    lower = min(DEFAULT_FRACTION, int(room * 20) / 20)
    fixes: tuple[Fix, ...] = (on_demand(case),)
    by_keras3 = variable is not None and any(
        origin.kind == Setter.KERAS3 for origin in variable.origins
    )
    if variable and variable.name != "XLA_FLAGS" and lower > 0:
        less = change_variable(case, variable.name, f"{lower:g}", "Lower the share that JAX takes.")
        # Code that sets the fraction would set it again, and leaves the other variable alone.
        fixes = (*fixes, *less) if set_by_code(case, variable.name) else (*less, *fixes)
    if by_keras3:
        warning = f"Do not set XLA_CLIENT_MEM_FRACTION: beside {FRACTION}, it loses the GPU."
        evidence.append(Detail(warning))
    # Nobody asked for it, and on an idle GPU JAX's second try leaves cuDNN and cuBLAS their room.
    idle = all(b.total - b.free < CONTEXT_MIB and b.total > SMALL_GPU_MIB for b in tight)
    yield propose(
        "keras3-takes-all-memory" if by_keras3 else "memory-overcommitted",
        "keras3 tells JAX to reserve all of the GPU's memory"
        if by_keras3
        else "JAX will ask for more GPU memory than can be spared",
        *evidence,
        *fixes,
        severity=Severity.NOTE if by_keras3 and idle else Severity.WARNING,
    )


@rule(Stage.MEMORY, for_gpu=True)
def system_memory_is_safe(case: Case) -> Iterator[Hypothesis]:
    fraction, variable = fraction_in_force(case)
    shared = [gpu for gpu in case.gpus if shares_system_memory(gpu.name)]
    if not (shared and case.gpu_build and preallocates(case)):
        return
    amount = f" ({round(fraction * case.host.memory_mib)} MiB)" if case.host.memory_mib else ""
    yield propose(
        "memory-shared-with-system",
        "This GPU shares the system's memory",
        f"On the {shared[0].name}, JAX's {fraction:.0%}{amount} probably comes out of RAM. "
        "Running short can hang the machine.",
        *(who_set(case, variable.name) if variable else ()),
        on_demand(case),
        severity=Severity.WARNING if fraction > 0.9 else Severity.NOTE,
    )
