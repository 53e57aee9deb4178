"""The fix that installs PyTorch, and the choice of build for this driver and GPU."""

from __future__ import annotations

from jaxcheck.cuda.case import Case
from jaxcheck.cuda.wheels import conda_bounds
from jaxcheck.frameworks.keras.choice import select_backend
from jaxcheck.model.fix import Action, Do, Fix
from jaxcheck.model.versions import older
from jaxcheck.records.remedies import options_in, package_fix

from . import tables
from .builds import requirement_for


def best_major(case: Case) -> int:
    """CUDA 13 only where it is sure to run; 12 runs on more machines."""
    known = case.driver_version and any(gpu.capability for gpu in case.judged_gpus)
    return 13 if case.supports(13) and (known or not case.supports(12)) else 12


def requirements(case: Case, major: int | None) -> tuple[str, ...]:
    """Each release on PyPI is built for one CUDA, so the version chooses it."""
    if major == 11:
        return f"torch=={tables.LAST_FOR_CUDA_11}", f"--extra-index-url={tables.CUDA_11_INDEX}"
    if major == 12 or (case.on_windows and case.wants_cuda):
        before_volta = any(older(gpu.capability, "7.0") for gpu in case.judged_gpus)
        series = tables.LAST_BEFORE_VOLTA if before_volta else tables.LAST_FOR_CUDA_12
        wanted = f"torch=={series}.*", f"--extra-index-url={tables.CUDA_12_INDEXES[series]}"
        return wanted if case.on_windows or not case.on_x86 else wanted[:1]
    return (requirement_for(major) + f">={tables.FIRST_FOR_CUDA_13}" * (major == 13),)


def install_torch(case: Case, summary: str, major: int | None) -> Fix:
    session, package = case.session, case.package
    if package and package.installer == "conda":
        specs = ("pytorch=*=cuda*", *conda_bounds(case, major)) if major else ("pytorch",)
        return package_fix(case, summary, Action(Do.CONDA, values=specs))
    required = session.requirements if session and session.managed else ()
    wanted = requirements(case, major)
    by_keras3 = session and session.keras3 and "torch" in required
    if by_keras3 and package and not case.build and not options_in(wanted):
        # keras3 has pointed uv at the CPU builds, whatever version is asked for.
        return select_backend(case, "torch", "Tell keras3 that there will be a GPU.", gpu=True)[0]
    companions = [n for n in tables.COMPANIONS if case.installed.get(n) or n in required]
    # torchaudio shares torch's numbering, and no longer says which torch it needs.
    pin = wanted[0].removeprefix("torch") if "==" in wanted[0] else ""
    in_step = (name + pin * (name == "torchaudio") for name in companions)
    actions = [Action(Do.INSTALL, values=(*wanted, *in_step))]
    if package:  # to an installer, 2.13.0+cpu is as good as 2.13.0
        actions.insert(0, Action(Do.UNINSTALL, values=("torch", *companions, *_twins(case, major))))
    return package_fix(case, summary, *actions)


def _twins(case: Case, major: int | None) -> list[str]:
    """Its packages whose folder the other CUDA's would share."""
    shared = ("cudnn", "nccl", "nvshmem", "cusparselt")
    other = case.build and major not in (None, case.major)
    names = (f"nvidia-{name}-cu{case.major}" for name in shared if other)
    return list(filter(case.installed.get, names))
