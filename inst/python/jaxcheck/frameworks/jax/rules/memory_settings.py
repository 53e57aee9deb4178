"""Can JAX's CUDA plugin read the memory variables, and do they mean what they seem to?"""

from __future__ import annotations

import math
import re
from collections.abc import Iterator

from jaxcheck.cuda.case import Case
from jaxcheck.frameworks.jax.reservation import as_number, fraction_variables
from jaxcheck.frameworks.jax.signatures import OF_ALLOCATOR
from jaxcheck.frameworks.jax.tables import (
    ALLOCATORS,
    NEWEST_KNOWN,
    PREALLOCATE_OFF,
)
from jaxcheck.model.kinds import Severity, Stage
from jaxcheck.model.steps import FIRST_WORK, Step
from jaxcheck.model.variables import ALLOCATOR, PREALLOCATE
from jaxcheck.model.versions import older
from jaxcheck.records.hypothesis import Hypothesis, propose, rule
from jaxcheck.records.remedies import change_variable, set_by_code
from jaxcheck.records.wording import listed, setting, who_set

_PLUGIN_STOPS = "so its CUDA plugin does not start"


@rule(Stage.SETTINGS, for_gpu=True)
def one_fraction(case: Case) -> Iterator[Hypothesis]:
    both = fraction_variables(case)
    if len(both) < 2 or not case.gpu_build:
        return
    old, new = both
    fixes = change_variable(case, old.name, None, f"Unset {old.name}, the older name.")
    if set_by_code(case, old.name) and not set_by_code(case, new.name):
        summary = f"Unset {new.name}, since the other one is set again at every start."
        fixes = (*change_variable(case, new.name, None, summary), *fixes)
    yield propose(
        "memory-fraction-conflict",
        "Two variables set JAX's memory fraction",
        f"JAX refuses the pair, even with equal values, {_PLUGIN_STOPS}.",
        setting(old),
        *who_set(case, old.name),
        setting(new),
        *who_set(case, new.name),
        *fixes,
        breaks=(Step.BACKEND,),
        device=case.fallback,
        hides=("memory-overcommitted", "keras3-takes-all-memory"),
    )


@rule(Stage.SETTINGS, for_gpu=True)
def fraction_is_a_number(case: Case) -> Iterator[Hypothesis]:
    for variable in fraction_variables(case) if case.gpu_build else ():
        number = as_number(variable.value)
        if number is not None and 0 < number < math.inf:
            continue
        digits = re.search(r"\d*[.,]\d+|\d+", variable.value)
        meant = as_number(digits[0].replace(",", ".")) if digits else None
        meant = meant / 100 if meant and meant > 1 else meant
        value = f"{meant:g}" if meant and meant <= 1 else None
        # Seen with 0.6.1 and 0.12.1: nan, inf and a negative number all start on the GPU.
        why, breaks = "makes JAX take nearly all of the GPU's memory.", tuple[Step, ...]()
        if number is None:
            why, breaks = f"is not a number to JAX, {_PLUGIN_STOPS}.", (Step.BACKEND,)
        elif number == 0:
            why, breaks = "leaves JAX no memory.", FIRST_WORK
        yield propose(
            "memory-fraction-invalid",
            f"{variable.name} is not a valid fraction",
            f"{setting(variable)} {why}",
            *who_set(case, variable.name),
            *change_variable(
                case,
                variable.name,
                value,
                "Write it with a decimal point, between 0 and 1." if value else "Unset it.",
            ),
            severity=Severity.ERROR if breaks else Severity.WARNING,
            breaks=breaks,
            device=case.fallback if number is None else None,
        )


@rule(Stage.SETTINGS, for_gpu=True)
def allocator_exists(case: Case) -> Iterator[Hypothesis]:
    variable = case.variable(ALLOCATOR)
    known = [name for name, first in ALLOCATORS.items() if not older(case.lib_version, first)]
    if variable is None or not case.gpu_build or variable.value.lower() in known:
        return
    tidied = variable.value.strip(" \t\r\n\"'").lower()
    maybe_new = older(NEWEST_KNOWN, case.lib_version) and tidied not in known
    yield propose(
        "allocator-invalid",
        f"{ALLOCATOR} names no allocator that jaxcheck knows"
        if maybe_new
        else f"{ALLOCATOR} names no allocator",
        f"{setting(variable)}. JAX takes {listed(known, 9, 'or')}; with anything else its "
        "CUDA plugin does not start.",
        *who_set(case, ALLOCATOR),
        *change_variable(
            case, ALLOCATOR, tidied if tidied in known else None, "Use a valid name, or none."
        ),
        severity=Severity.NOTE if maybe_new else Severity.ERROR,
        breaks=(Step.BACKEND,),
        device=case.fallback,
        hint=OF_ALLOCATOR,
    )


@rule(Stage.SETTINGS, for_gpu=True)
def preallocation_is_as_meant(case: Case) -> Iterator[Hypothesis]:
    variable = case.variable(PREALLOCATE)
    if variable is None or not case.gpu_build or variable.value in PREALLOCATE_OFF:
        return
    if variable.value.strip(" \t\r\n\"'").lower() in ("false", "f", "0", "no", "n", "off", "none"):
        yield propose(
            "preallocate-still-on",
            "JAX will still reserve GPU memory up front",
            f"{setting(variable)} leaves it on. Only {listed(PREALLOCATE_OFF, last='or')} "
            "turns it off.",
            *who_set(case, PREALLOCATE),
            *change_variable(case, PREALLOCATE, "false", 'Write it as "false".'),
            severity=Severity.WARNING,
            hides=("memory-overcommitted", "keras3-takes-all-memory"),
        )
