"""Fixes that install packages, and the choice of JAX build for this driver and GPU."""

from __future__ import annotations

import re

from jaxcheck.cuda import gpus
from jaxcheck.cuda.case import Case
from jaxcheck.cuda.wheels import conda_bounds, older_cudnn
from jaxcheck.model.fix import Action, Do, Fix
from jaxcheck.model.versions import at_least, older
from jaxcheck.records.remedies import package_fix

from .builds import plugin_major, plugin_packages
from .tables import CUDA13_JAX, CUDA13_PYTHON, FIRST_BLACKWELL_JAX, LAST_FOR_CUDA_11, NEWEST_KNOWN

_FIRST_PLUGIN_ON_PYPI = "0.4.30"


def best_major(case: Case) -> int:
    """CUDA 13 only where it is sure to run and disturbs nothing; 12 runs on more machines."""
    if not case.supports(12):
        return 13 if case.supports(13) else 12
    has_cuda12 = any(package.name.endswith("-cu12") for package in case.installed.packages)
    old_python = older(case.python.version if case.python else None, CUDA13_PYTHON)
    known = case.driver_version and any(gpu.capability for gpu in case.judged_gpus)
    ready = known and case.supports(13) and not older(case.version, CUDA13_JAX)
    return 13 if ready and not has_cuda12 and not old_python else 12


def jax_requirement(case: Case, major: int | None) -> str:
    """Keeps the installed version where that can do the job."""
    if major is None:
        return f"jax=={case.version}" if case.version else "jax"
    floor = CUDA13_JAX if major >= 13 else _FIRST_PLUGIN_ON_PYPI
    if major < 13 and any(at_least(gpu.capability, gpus.BLACKWELL) for gpu in case.judged_gpus):
        floor = FIRST_BLACKWELL_JAX
    if case.version and at_least(case.version, floor) and re.fullmatch(r"[\d.]+", case.version):
        if older(NEWEST_KNOWN, case.version):  # its CUDA packages may not be out yet
            return f"jax[cuda{major}]>={NEWEST_KNOWN},<={case.version}"
        return f"jax[cuda{major}]=={case.version}"
    return f"jax[cuda{major}]" + (f">={floor}" if case.version else "")


def requirements(case: Case, major: int | None) -> tuple[str, ...]:
    if major == 11:
        return LAST_FOR_CUDA_11
    return (jax_requirement(case, major), *older_cudnn(case, major))


def install_jax(case: Case, summary: str, major: int | None) -> Fix:
    """Install JAX for a CUDA major, or for the CPU, clearing away what would clash with it."""
    jaxlib = case.installed.get("jaxlib")
    if jaxlib and jaxlib.installer == "conda":
        specs = ("jaxlib=*=cuda*", *conda_bounds(case, major)) if major else ("jaxlib",)
        return package_fix(case, summary, Action(Do.CONDA, values=("jax", *specs)))
    actions = [Action(Do.INSTALL, values=requirements(case, major))]
    if major and (clashing := _clashing(case, major)):
        actions.insert(0, Action(Do.UNINSTALL, values=clashing))
    return package_fix(case, summary, *actions)


def _clashing(case: Case, major: int) -> tuple[str, ...]:
    others = [p for p in plugin_packages(case.installed) if plugin_major(p) != major]
    if not others:
        return ()
    names = [package.name for package in case.installed.packages]
    # These share their folders between CUDA 12 and 13, so both twins must go, and one return.
    twins = [name for name in names if re.fullmatch(r"nvidia-(cudnn|nccl|nvshmem)-cu\d+", name)]
    # JAX prefers the compiler in nvidia/cu13, whichever plugin runs.
    unsuffixed = r"nvidia-(cu(?!dnn)|nvjitlink|nvvm)(?!.*-cu\d+$).*"
    cuda13 = [name for name in names if major < 13 and re.fullmatch(unsuffixed, name)]
    return (*(package.name for package in others), *twins, *cuda13)
