"""What to check and to do about a cause that only a message points to."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from jaxcheck.cuda.case import Case
from jaxcheck.cuda.chooser import install_build, offer_for, requirements
from jaxcheck.cuda.drivers import driver_limits
from jaxcheck.cuda.gpus import LAST_CUDNN_BEFORE_TURING
from jaxcheck.cuda.releases import wheel_name
from jaxcheck.cuda.signatures import SEE_KERNEL_LOG
from jaxcheck.model.catalog import catalog
from jaxcheck.model.fix import Fix, When
from jaxcheck.model.quoting import r_vector
from jaxcheck.model.snapshot import Message
from jaxcheck.records.remedies import install, options_in, shell_fix
from jaxcheck.records.signatures import IN_SCRIPT, SEE_PATH, SEE_PIP, SEE_R, SEE_SMI, Cause

from .circumstances import from_r

_FIRST = "First see whether this is the cause."
_LOOK_FOR = {
    "work-too-large": " It is, unless other processes hold much of the memory.",
    "gpu-memory-full": " It is, if other processes hold much of the memory.",
    "memory-overcommitted": " It is, if your own process holds nearly all of the memory.",
}
_BY_REINSTALLING = ("wheel-missing", "library-missing", "gpu-code-missing", "wheel-not-found")
_BY_ANOTHER_DRIVER = (
    "driver-too-old", "driver-behind-compiler", "driver-missing", "driver-not-loaded",
    "image-needs-newer-driver",
)  # fmt: skip
_BY_ANOTHER_TORCH = ("torch-cpu-only", "torch-missing", "gpu-too-old", "driver-too-old")
_CURES = {
    **dict.fromkeys(("ptxas-missing", "ptxas-unfit", "libdevice-missing"), ("--upgrade", "{nvcc}")),
    **dict.fromkeys(("keras-missing", "keras-too-old"), ("--upgrade", "keras>=3")),
    "cudnn-too-new-for-gpu": (f"nvidia-cudnn-cu12=={LAST_CUDNN_BEFORE_TURING}.*",),
    "tensorflow-missing": ("tensorflow",),
    "torch-missing": ("torch",),
}
_WITHOUT_UNIX = {
    SEE_PIP: "pip list",
    SEE_PATH: "$env:PATH",
    "free -h": "systeminfo",
    SEE_KERNEL_LOG: "pnputil /enum-devices /class Display",
}


def advice_for(case: Case, cause: Cause, message: Message) -> list[Fix]:
    limits = driver_limits(case) if cause.id in _BY_ANOTHER_DRIVER else []
    fixes = [Fix(" ".join((catalog()[cause.id].remedy, *limits)))]
    off_pypi = (
        case.local_gpus
        and case.supports(12)
        and options_in(requirements(case, offer_for(case, 12)))
    )
    if off_pypi and cause.id in _BY_ANOTHER_TORCH:
        fixes.insert(0, install_build(case, "Install a build that fits, from its own index.", 12))
    elif wanted := cause.install or _usual_cure(case, cause):
        fixes.insert(0, _installing(case, wanted))
    if cause.settle:
        check = _check(case, cause.settle.replace("{0}", "".join(message.values[:1])))
        summary = check.summary + _LOOK_FOR.get(cause.id, "") * (cause.settle == SEE_SMI)
        fixes.insert(0, replace(check, summary=summary, when=When.CHECK))
    return fixes


def _usual_cure(case: Case, cause: Cause) -> tuple[str, ...]:
    """A rehearsal has rules that know the installation better."""
    if case.shows_absence:
        return ()
    major = case.build.major if case.build else 12
    if cause.id in _BY_REINSTALLING and case.on_linux and case.cuda_majors:
        return "--upgrade", *requirements(case, offer_for(case, major))
    return tuple(
        line.format(nvcc=wheel_name("nvidia-cuda-nvcc", major)) for line in _CURES.get(cause.id, ())
    )


def _installing(case: Case, wanted: Sequence[str]) -> Fix:
    summary = "Install a release that fits."
    if case.session or not from_r(case):
        return install(case, summary, *wanted)
    packages = r_vector([line for line in wanted if not line.startswith("-")])
    indexes = [option for option in options_in(wanted) if "index-url=" in option]
    more = f", pip_options = {r_vector(indexes)}" if indexes else ""
    return Fix(
        f"{summary} If reticulate builds your environment, give it to py_require() instead.",
        command=f"reticulate::py_install({packages}, pip = TRUE{more})",
        language="r",
    )


def _check(case: Case, settle: str) -> Fix:
    """R's Python is seldom the shell's, so an R user is asked in R."""
    if settle.startswith(IN_SCRIPT):
        names = settle.removeprefix(IN_SCRIPT).split()
        if from_r(case):
            return Fix(_FIRST, command=f"Sys.getenv({r_vector(names)}, NA)", language="r")
        shown = ", ".join(f'os.getenv("{name}")' for name in names)
        return Fix(_FIRST, command=f"import os; print({shown})", language="python")
    if from_r(case) and settle in (SEE_PIP, SEE_R, "pip check"):
        return Fix(_FIRST, command="jaxcheck::diagnose()", language="r")
    return shell_fix(_FIRST, _WITHOUT_UNIX.get(settle, settle) if case.on_windows else settle)


def next_step(case: Case) -> Fix:
    summary = "Run a diagnosis on that machine. If it finds nothing, look to the code or its data."
    if from_r(case):
        return Fix(summary, command="jaxcheck::diagnose()", language="r")
    return shell_fix(summary, f"jaxcheck --backend {case.backend}")
