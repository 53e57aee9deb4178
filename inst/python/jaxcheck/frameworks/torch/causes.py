"""Causes in PyTorch's packages and settings."""

from __future__ import annotations

import re

from jaxcheck.cuda.case import Case
from jaxcheck.frameworks.common.families import CpuOnly, Missing
from jaxcheck.model.fix import Action, Do, Fix, When
from jaxcheck.model.kinds import Device, Outcome
from jaxcheck.model.opening import Opening
from jaxcheck.model.steps import FIRST_WORK, Step
from jaxcheck.model.variables import TORCH_DEVICE
from jaxcheck.records.cause import About, At, Cause, Found
from jaxcheck.records.checks import Check, see_variables
from jaxcheck.records.messages import Guess, Mention, Proof, Vague
from jaxcheck.records.remedies import corrected
from jaxcheck.records.wording import quoted

from . import allocator
from .builds import device_for_keras

_ASKED = r"""torch[.$]cuda[.$]is_available\(\)\)?["']?(?:\[1\])?"""
_AUTOMATIC = "Unset it, so that Keras picks the best device itself."

_IMPORT_APART = tuple(
    f'reticulate::py_run_string("{code}")'
    for code in (
        "import os, sys; usual = sys.getdlopenflags()",
        "sys.setdlopenflags(usual | os.RTLD_DEEPBIND)",
        "import torch; sys.setdlopenflags(usual)",
    )
)


class OfTorch(Cause):
    backend = "torch"


class TorchMissing(Missing, OfTorch, id="torch-missing"):
    meaning = "The chosen Python has no PyTorch."
    advice = "Install torch, or choose a Python that has it."

    no_torch = Proof(
        r"No module named 'torch'|Python module torch was not found",
        "E ModuleNotFoundError: No module named 'torch'",
    )


class TorchDeviceCpu(OfTorch, id="torch-device-cpu", at=At.SETTINGS):
    title = "KERAS_TORCH_DEVICE tells Keras to use the CPU"
    meaning = """KERAS_TORCH_DEVICE chooses the device of Keras's torch backend. With cpu, Keras
    uses the CPU and prints nothing, although torch sees the GPU."""
    advice = 'Unset it before Keras is imported. If you do want the CPU, expect "cpu".'
    breaks = (Step.BACKEND,)
    device = Device.CPU

    def test_for_gpu(self, case: Case) -> Found:
        if re.fullmatch(r"cpu(:\d+)?", device_for_keras(case)):
            parts = corrected(case, TORCH_DEVICE, "is obeyed without a message.", None, _AUTOMATIC)
            yield self.found(*parts, about=About(choice=True))


def _why_no_such_device(case: Case, value: str) -> str | None:
    match = re.fullmatch(r"(cpu|cuda|mps|xpu)(?::(0|[1-9]\d{0,8}))?", value)
    if match is None and case.installed.get("torch-xla") and value.startswith(("xla", "tpu")):
        return None
    if match is None:
        return 'names no device to train on. Those are "cuda", "mps" and "cpu", exactly so.'
    build, count = case.installed.build(case.backend), len(case.visible_gpus)
    accelerator = (build.accelerator or "cpu").replace("rocm", "cuda") if build else match[1]
    # Where a GPU is wanted, another cause says why there is none.
    absent = match[1] != accelerator or (match[1] == "cuda" and not (case.has_card or case.vendor))
    if match[1] != "cpu" and absent and not (match[1] == "cuda" and case.wants_gpu):
        return "demands a device that PyTorch does not have here."
    if match[1] == "cuda" and not case.later and 0 < count <= int(match[2] or 0):
        return f"names a GPU that does not exist: {count} can be seen, numbered from 0."
    return None


class TorchDeviceInvalid(OfTorch, id="torch-device-invalid", at=At.SETTINGS):
    title = "KERAS_TORCH_DEVICE stops Keras from making a tensor"
    meaning = """Keras hands KERAS_TORCH_DEVICE to torch unchecked. torch takes cuda, cuda:1, mps or
    cpu, in lower case, and the device must exist. It has no device called gpu."""
    advice = "Unset it, and Keras picks the best device itself."
    device = Device.NONE
    check = see_variables(TORCH_DEVICE)

    torch_device = Guess(
        r"device type at start of device string",
        "privateuseone device type at start of device string: gpu",
    )

    def test(self, case: Case) -> Found:
        is_read = case.variable(TORCH_DEVICE) and case.options.keras and case.installed.get("keras")
        if is_read and (why := _why_no_such_device(case, case.value(TORCH_DEVICE))):
            breaks = (Step.BACKEND, Step.NEVER_REHEARSED) if case.later else FIRST_WORK
            yield self.found(*corrected(case, TORCH_DEVICE, why, None, _AUTOMATIC), breaks=breaks)


class TorchAllocatorInvalid(OfTorch, id="torch-allocator-invalid", at=At.SETTINGS):
    title = (
        "{name:PYTORCH_CUDA_ALLOC_CONF or PYTORCH_ALLOC_CONF} holds something that PyTorch rejects"
    )
    meaning = """PYTORCH_CUDA_ALLOC_CONF, or PYTORCH_ALLOC_CONF, holds name:value pairs with commas
    between them. A CUDA build aborts on import if a part is no such pair, and raises an error at
    its first use of the GPU for an unknown name or value. True and False need their capitals."""
    advice = "Correct the value, or unset it."
    breaks = (Step.IMPORT, *FIRST_WORK)
    device = Device.NONE

    torch_allocator = Proof(
        r"Unrecognized key '.{0,80}?' in (?:CUDA )?allocator|Unrecognized "
        r"CachingAllocator option|in ConfigTokenizer|Unknown allocator backend",
        "Unrecognized CachingAllocator option:",
    )

    def test(self, case: Case) -> Found:
        variable = allocator.variable_in_force(case)
        options = allocator.options_in(variable.value) if variable and case.build else []
        bad = {one: why for one in options if (why := allocator.objection(one, case.output))}
        aborts = not all(map(allocator.is_pair, bad))
        if variable is None or not bad or not (aborts or case.wants_gpu):
            return
        kept = (allocator.as_meant(option) if option in bad else option for option in options)
        value = ",".join(filter(None, kept)) or None
        is_set, *rest = corrected(
            case, variable.name, "", value, "Correct it." if value else "Unset it."
        )
        reasons = (f"{quoted(option)}: {why}" for option, why in bad.items())
        yield self.found(is_set, *reasons, *rest, name=variable.name)


class TorchCpuOnly(CpuOnly, OfTorch, id="torch-cpu-only"):
    meaning = """This build of PyTorch has no CUDA code. It comes from PyTorch's CPU index, from
    conda, or from PyPI on Windows, and before 2.11 on ARM Linux."""
    advice = """Uninstall torch, and install a CUDA build that your driver runs. On Windows, and on
    ARM Linux before 2.11, those are on PyTorch's own index. A diagnosis prints the command."""
    check = Check('python -c "import torch; print(torch.version.cuda)"')

    on_torch_gpu = Mention(
        _ASKED + "(?:True|TRUE)",
        ">>> torch.cuda.is_available()\nTrue",
        shows=Device.GPU,
        lists_devices=True,
    )
    on_torch_cpu = Guess(
        _ASKED + "(?:False|FALSE)|Is CUDA available: False|"
        r"but torch\.cuda\.is_available\(\) is False|but CUDA is not available",
        "Is CUDA available: False",
        shows=Device.CPU,
        vague=Vague.OUTCOME,
        lists_devices=True,
    )
    torch_no_cuda = Proof(
        r"Torch not compiled with CUDA enabled|CUDA used to build PyTorch: None|"
        r"PyTorch was compiled without CUDA",
        "Torch not compiled with CUDA enabled",
    )

    def test_for_gpu(self, case: Case) -> Found:
        build = case.installed.build(case.backend)
        if case.wants_cuda and case.version and build and not build.accelerator:
            yield self.found(f"torch {case.version} was built without CUDA.", device=case.fallback)


class RBlasClash(OfTorch, id="r-blas-clash", at=At.SESSION):
    title = "PyTorch crashes in R, likely because R's BLAS stands in for its own"
    meaning = """PyPI's torch has Intel's routines for matrices built in. In R, those of the same
    name in a recent OpenBLAS are found first, and multiplying stacks of matrices, as attention
    does, crashes the session."""
    advice = "Import torch first, in a way that makes it use its own routines."
    breaks = (Step.MATMUL,)

    def test(self, case: Case) -> Found:
        step, seen = case.failure, case.rehearsal
        crashed = step and (step.name, step.outcome) == (Step.MATMUL, Outcome.CRASHED)
        on_cpu = seen and seen.platform == "cpu"
        if crashed and on_cpu and case.session and case.on_linux and "SIGSEGV" in case.output:
            opening = Opening(backend=case.backend).lines() if case.session.keras3 else ()
            lines = (*opening, *_IMPORT_APART)
            yield self.found(
                "A test multiplication of matrices ended with a segfault.",
                Fix(
                    self.advice,
                    (Action(Do.R, values=lines),),
                    When.RESTART if case.locks else When.NOW,
                ),
            )
