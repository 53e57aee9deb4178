"""NVIDIA_REQUIRE_CUDA, read as NVIDIA's container runtime reads it."""

from __future__ import annotations

import operator
import re
from collections.abc import Sequence

from jaxcheck.cuda import releases
from jaxcheck.model.snapshot import Gpu
from jaxcheck.model.versions import at_least, compare

from .case import JudgedDriver

_COMPARISONS = {
    ">=": operator.ge, "<=": operator.le, "!=": operator.ne,
    ">": operator.gt, "<": operator.lt, "=": operator.eq,
}  # fmt: skip


def _is_met(constraint: str, driver: JudgedDriver, gpus: Sequence[Gpu]) -> bool | None:
    match = re.fullmatch(r"(cuda|driver|brand)(>=|<=|!=|>|<|=)([\w.]+)", constraint)
    if match is None:
        return None
    what, sign, wanted = match.groups()
    if what == "brand":
        # NVIDIA's images list every professional brand, so which of them it is does not matter.
        is_geforce = _is_geforce(gpus)
        return None if is_geforce is None else is_geforce == wanted.startswith(("geforce", "titan"))
    if (what, sign) == ("cuda", ">=") and (first := releases.first_driver_for(wanted)):
        return at_least(driver.version, str(first))  # even one that is newer than the table
    have = driver.cuda if what == "cuda" else driver.version
    return bool(_COMPARISONS[sign](compare(have, wanted), 0)) if have else None


def _is_geforce(gpus: Sequence[Gpu]) -> bool | None:
    names = [gpu.name.upper() for gpu in gpus]
    if any(re.search(r"GEFORCE|GTX|TITAN|MX|RTX ?[2-5]0[5-9]0", name) for name in names):
        return True
    return False if names and "TARGET GPU" not in names else None


def admits(requirement: str, driver: JudgedDriver, gpus: Sequence[Gpu]) -> bool | None:
    """Spaces part alternatives, and commas what must all hold. None: that depends on unknowns."""
    answers = [
        {_is_met(constraint, driver, gpus) for constraint in alternative.split(",")}
        for alternative in requirement.split()
    ]
    return {True} in answers or (None if any(False not in one for one in answers) else False)
