"""The fix that installs TensorFlow, and the choice of release."""

from __future__ import annotations

import re

from jaxcheck.cuda.case import Case
from jaxcheck.cuda.wheels import conda_bounds, older_cudnn
from jaxcheck.model.fix import Action, Do, Fix
from jaxcheck.model.versions import at_least, older, shorten
from jaxcheck.records.remedies import package_fix

from . import tables
from .builds import distributions, requirement_for


def _floor(case: Case, major: int | None) -> str:
    capabilities = (gpu.capability for gpu in case.judged_gpus if major)
    by_ptx = any(at_least(c, tables.PTX_FAILS_FROM_CAPABILITY) for c in capabilities)
    return tables.PTX_WORKS_FROM if by_ptx else tables.FIRST_WITH_KERAS_3


def requirements(case: Case, major: int | None) -> tuple[str, ...]:
    """Keeps the installed release where that can do the job, as tensorflow-text is tied to it."""
    version = case.version or ""
    floor, avoided = _floor(case, major), tables.MISSES_ITS_WHEELS * bool(major)
    wanted = [f"{requirement_for(major)}=={version}"]
    if not re.fullmatch(r"[\d.]+", version) or older(version, floor) or shorten(version) in avoided:
        bounds = ",".join((f">={floor}", *(f"!={series}.*" for series in avoided)))
        wanted = [requirement_for(major) + bounds]
        wanted += filter(case.installed.get, ("tensorflow-text", "tf-keras"))
    return (*wanted, *older_cudnn(case, major))


def install_tensorflow(case: Case, summary: str, major: int | None) -> Fix:
    if case.wants_cuda and case.lacks_cuda_build:
        none = f"PyPI has no CUDA build for {case.host.machine}. For the GPU, use JAX or PyTorch."
        if major and not older(case.version, tables.FIRST_WITH_KERAS_3):
            return Fix(none)
        summary, major = f"{summary} {none}", None
    if case.package and case.package.installer == "conda":
        specs = ("tensorflow=*=cuda*", *conda_bounds(case, major)) if major else ("tensorflow",)
        return package_fix(case, summary, Action(Do.CONDA, values=specs))
    actions = [Action(Do.INSTALL, values=requirements(case, major))]
    present = tuple(other.name for other in distributions(case.installed))
    if present not in ((), ("tensorflow",)):  # they share a folder, so all must go, and one return
        actions.insert(0, Action(Do.UNINSTALL, values=present))
    return package_fix(case, summary, *actions)
