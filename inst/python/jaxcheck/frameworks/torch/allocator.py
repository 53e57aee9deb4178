"""PYTORCH_CUDA_ALLOC_CONF, read as PyTorch reads it."""

from __future__ import annotations

import re

from jaxcheck.cuda.case import Case
from jaxcheck.model.snapshot import Variable
from jaxcheck.model.variables import TORCH_ALLOCATORS
from jaxcheck.model.versions import older

from .tables import ALLOCATOR_OPTIONS, NEW_ALLOCATOR_NAME_FROM


def variable_in_force(case: Case) -> Variable | None:
    names = (
        TORCH_ALLOCATORS[:1] if older(case.version, NEW_ALLOCATOR_NAME_FROM) else TORCH_ALLOCATORS
    )
    return next(filter(None, map(case.variable, names)), None)


def options_in(value: str) -> list[str]:
    """White space is dropped, and a comma inside brackets belongs to a list."""
    return re.findall(r"(?:\[[^\]]*\]?|[^,\[])+", "".join(value.split()))


def is_pair(option: str) -> bool:
    """Anything else aborts the process as torch is imported."""
    return bool(re.fullmatch(r"[^:]+:([^:]+|\[.*\])", option))


def objection(option: str, output: str = "") -> str | None:
    """Releases keep adding options, so only the rehearsal's `output` can call a name unknown."""
    key, _, value = option.partition(":")
    if not is_pair(option) or not re.fullmatch(r"\w+", key):
        return "each option is name:value, with commas between options, and no quotes."
    if re.search(rf"Unrecognized (key '|CachingAllocator option: ){key}\b", output):
        return "this PyTorch has no such option."
    pattern, wanted = ALLOCATOR_OPTIONS.get(key, (".*", ""))
    return None if re.fullmatch(pattern, value) else f"it takes {wanted}, exactly so."


def as_meant(option: str) -> str | None:
    """What was evidently meant, if anything."""
    plain = re.sub("[\"']", "", option).replace("=", ":").replace(";", ",")
    plain = re.sub(r"(?i)(?<=segments:)(true|1)\b", "True", plain)
    plain = re.sub(r"(?i)(?<=segments:)(false|0)\b", "False", plain)
    return plain if plain != option and not any(map(objection, options_in(plain))) else None


def unjudged(case: Case) -> list[str]:
    variable = variable_in_force(case)
    started = case.on_gpu_now or (case.rehearsal and case.rehearsal.platform == "gpu")
    if variable is None or not case.gpu_build or started:
        return []
    keys = {option.partition(":")[0] for option in options_in(variable.value)}
    return [variable.name] if keys - set(ALLOCATOR_OPTIONS) else []
