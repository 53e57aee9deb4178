"""Causes in PyTorch's packages and settings."""

from __future__ import annotations

import re
from collections.abc import Iterator

from jaxcheck.cuda.case import Case
from jaxcheck.cuda.chooser import best_major, install_build
from jaxcheck.model.fix import Fix, When
from jaxcheck.model.kinds import Device, Severity, Stage
from jaxcheck.model.steps import FIRST_WORK, FROM_IMPORT, Step
from jaxcheck.model.variables import TORCH_DEVICE
from jaxcheck.records.hypothesis import About, Hypothesis, propose, rule
from jaxcheck.records.remedies import change_variable
from jaxcheck.records.wording import quoted, setting, who_set

from . import allocator
from .builds import device_for_keras

_AUTOMATIC = "Unset it, so that Keras picks the best device itself."


@rule(Stage.PACKAGES, for_gpu=True)
def has_cuda_support(case: Case) -> Iterator[Hypothesis]:
    build = case.installed.build("torch")
    if not (case.wants_cuda and case.version and build) or build.accelerator:
        return
    major = best_major(case)
    yield propose(
        "torch-cpu-only",
        "This PyTorch is the CPU-only build",
        f"torch {case.version} was built without CUDA.",
        install_build(
            case, "Install PyTorch's CUDA build. It brings its own CUDA libraries.", major
        ),
        breaks=(Step.BACKEND,),
        device=case.fallback,
    )


@rule(Stage.SETTINGS, for_gpu=True)
def cpu_is_not_chosen(case: Case) -> Iterator[Hypothesis]:
    variable = case.variable(TORCH_DEVICE)
    if variable and re.fullmatch(r"cpu(:\d+)?", device_for_keras(case)):
        yield propose(
            "torch-device-cpu",
            f"{TORCH_DEVICE} tells Keras to use the CPU",
            f"{setting(variable)} is obeyed without a message.",
            *who_set(case, TORCH_DEVICE),
            *change_variable(case, TORCH_DEVICE, None, _AUTOMATIC),
            breaks=(Step.BACKEND,),
            device=Device.CPU,
            about=About(choice=True),
        )


def _why_no_such_device(case: Case, value: str) -> str | None:
    match = re.fullmatch(r"(cpu|cuda|mps|xpu)(?::(0|[1-9]\d{0,8}))?", value)
    if match is None and case.installed.get("torch-xla") and value.startswith(("xla", "tpu")):
        return None
    if match is None:
        return 'names no device to train on. Those are "cuda", "mps" and "cpu", exactly so.'
    build = case.installed.build("torch")
    accelerator = (build.accelerator or "cpu").replace("rocm", "cuda") if build else match[1]
    # Where a GPU is wanted, another rule says why there is none.
    absent = match[1] != accelerator or (match[1] == "cuda" and not (case.has_card or case.vendor))
    if match[1] != "cpu" and absent and not (match[1] == "cuda" and case.wants_gpu):
        return "demands a device that PyTorch does not have here."
    if match[1] == "cuda" and not case.later and 0 < len(case.visible_gpus) <= int(match[2] or 0):
        count = len(case.visible_gpus)
        return f"names a GPU that does not exist: {count} can be seen, numbered from 0."
    return None


@rule(Stage.SETTINGS)
def device_exists(case: Case) -> Iterator[Hypothesis]:
    variable = case.variable(TORCH_DEVICE)
    if (
        variable is None
        or device_for_keras(case) != variable.value
        or not case.installed.get("keras")
    ):
        return
    if case.options.keras and (why := _why_no_such_device(case, variable.value)):
        yield propose(
            "torch-device-invalid",
            f"{TORCH_DEVICE} stops Keras from making a tensor",
            f"{setting(variable)} {why}",
            *who_set(case, TORCH_DEVICE),
            *change_variable(case, TORCH_DEVICE, None, _AUTOMATIC),
            breaks=(Step.BACKEND, Step.NEVER_REHEARSED) if case.later else FIRST_WORK,
            device=Device.NONE,
        )


@rule(Stage.SETTINGS)
def allocator_options_are_valid(case: Case) -> Iterator[Hypothesis]:
    variable = allocator.variable_in_force(case)
    options = allocator.options_in(variable.value) if variable and case.build else []
    bad = {option: why for option in options if (why := allocator.objection(option, case.output))}
    aborts = any(not allocator.is_pair(option) for option in bad)
    if variable is None or not bad or not (aborts or case.wants_gpu):
        return
    corrected = (allocator.corrected(option) if option in bad else option for option in options)
    value = ",".join(filter(None, corrected)) or None
    yield propose(
        "torch-allocator-invalid",
        f"{variable.name} holds something that PyTorch rejects",
        setting(variable),
        *(f"{quoted(option)}: {why}" for option, why in bad.items()),
        *who_set(case, variable.name),
        *change_variable(case, variable.name, value, "Correct it." if value else "Unset it."),
        breaks=(Step.IMPORT, *FIRST_WORK),
        device=Device.NONE,
    )


@rule(Stage.SESSION)
def r_has_no_torch_of_its_own(case: Case) -> Iterator[Hypothesis]:
    """The rehearsal sees a clash itself. Quick mode has only this."""
    session = case.session
    if session and "torch" in session.packages_loaded and not (case.rehearsal or case.imported):
        yield propose(
            "r-library-clash",
            "R's torch package is loaded, and Python's torch cannot share a process with it",
            "Each brings a libtorch, and the first that is loaded serves both. That works only "
            "if they are the same version.",
            Fix("Restart R, and do not load R's torch package.", when=When.RESTART),
            severity=Severity.WARNING,
            breaks=FROM_IMPORT,
        )
