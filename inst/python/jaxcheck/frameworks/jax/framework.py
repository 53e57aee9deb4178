"""JAX's record."""

from __future__ import annotations

import re

from jaxcheck.cuda.case import Case
from jaxcheck.cuda.framework import Framework
from jaxcheck.cuda.releases import UNSUFFIXED_FROM
from jaxcheck.model.kinds import Device
from jaxcheck.model.variables import OPTION_PREFIXES, PREALLOCATE

from . import builds, reservation, tables


def _in_the_way(case: Case, major: int | None) -> list[str]:
    others = [p for p in builds.plugin_packages(case.installed) if builds.plugin_major(p) != major]
    if not (major and others):
        return []
    names = [package.name for package in case.installed.packages]
    # These share their folders between CUDAs, so both twins must go, and one return.
    twins = [name for name in names if re.fullmatch(r"nvidia-(cudnn|nccl|nvshmem)-cu\d+", name)]
    # JAX prefers the compiler of the newest CUDA, whichever plugin runs.
    unsuffixed = r"nvidia-(cu(?!dnn)|nvjitlink|nvvm)(?!.*-cu\d+$).*"
    newer = [name for name in names if major < UNSUFFIXED_FROM and re.fullmatch(unsuffixed, name)]
    return [*(package.name for package in others), *twins, *newer]


def _fallback(case: Case) -> Device:
    return Device.NONE if "cuda" in case.value("JAX_PLATFORMS").split(",") else Device.CPU


JAX = Framework(
    name="jax",
    causes=("causes.packages", "causes.settings", "causes.plugins", "causes.memory"),
    sign="(?i)(?<![a-z])(lib)?jax",
    variables="JAX_|XLA_",
    out_of_memory="",  # XLA's own words, which the others pass on with theirs
    package_of=lambda installation: installation.get("jax"),
    needs_of=builds.needs_of,
    offers=tables.OFFERS,
    cuda_asked_for=builds.cuda_asked_for,
    conda=("jax", "jaxlib"),
    in_the_way=_in_the_way,
    vendors=tables.OTHER_VENDORS,
    memory_share=reservation.memory_share,
    raise_share=reservation.raise_share,
    binaries="jaxlib",
    imports=("numpy", "scipy", "ml-dtypes", "opt-einsum"),
    newest_known=tables.NEWEST_KNOWN,
    fallback=_fallback,
    on_demand=(PREALLOCATE, "false"),
    options=OPTION_PREFIXES,
    settles_on_import=True,
    live_settings={"JAX_PLATFORMS": "import jax; jax.config.update('jax_platforms', {})"},
)
