"""How much of a GPU JAX takes, going by its variables."""

from __future__ import annotations

import math
import re
from collections.abc import Sequence

from jaxcheck.cuda.case import Case
from jaxcheck.model.fix import ON_SCRIPT, Action, Do, Fix
from jaxcheck.model.snapshot import Variable
from jaxcheck.model.variables import ALLOCATOR, FRACTION, NEW_FRACTION, PREALLOCATE
from jaxcheck.model.versions import older
from jaxcheck.records.remedies import change_variable
from jaxcheck.records.wording import blamed

from .tables import DEFAULT_FRACTION, NEW_FRACTION_FROM, ON_DEMAND_ALLOCATORS, PREALLOCATE_OFF


def fraction_variables(case: Case) -> list[Variable]:
    """Those that are set, and that this jaxlib reads."""
    names = (FRACTION,) if older(case.lib_version, NEW_FRACTION_FROM) else (FRACTION, NEW_FRACTION)
    return [variable for name in names if (variable := case.variable(name)) and variable.value]


def as_number(text: str) -> float | None:
    try:
        return float(text)
    except ValueError:
        return None


def fraction_in_force(case: Case) -> tuple[float, Variable | None]:
    flags = case.variable("XLA_FLAGS")
    if flags and (
        policy := re.search(r"--xla_gpu_memory_fraction_policy=(\d*\.?\d+)", flags.value)
    ):
        return float(policy[1]), flags
    for variable in reversed(fraction_variables(case)):
        if (number := as_number(variable.value)) and 0 < number < math.inf:
            return number, variable
    return DEFAULT_FRACTION, None


def preallocates(case: Case) -> bool:
    as_needed = case.value(ALLOCATOR).lower() in ON_DEMAND_ALLOCATORS
    unified = case.value("TF_FORCE_UNIFIED_MEMORY").lower() in ("1", "true")
    return not (case.value(PREALLOCATE) in PREALLOCATE_OFF or as_needed or unified)


def memory_share(case: Case) -> float:
    return fraction_in_force(case)[0] if preallocates(case) else 0


def raise_share(case: Case, share: float, total: int) -> Sequence[str | Fix]:
    fraction, variable = fraction_in_force(case)
    who = blamed(case, variable.name) if variable else (f"JAX's default share is {fraction:g}.",)
    enough = "That is enough for this request; the work may go on to ask for more."
    name = variable.name if variable else FRACTION
    if name == "XLA_FLAGS":
        return (*who, Fix(f"Raise the fraction in XLA_FLAGS to {share:g}. {enough}"))
    summary = f"Let JAX use {round(share * total)} MiB. {enough}"
    fix, *lasting = change_variable(case, name, f"{share:g}", summary)
    # keras3 may set the fraction as it selects JAX, which would undo a change made before.
    with_keras3 = case.session and "keras3" in case.session.packages_loaded
    if with_keras3 and fix.actions and fix.actions[0].kind not in (Do.OPENING, *ON_SCRIPT):
        fix = fix._replace(actions=(Action(Do.OPENING), *fix.actions))
    return (*who, fix, *lasting)
