"""Does the installed CUDA support this GPU?"""

from __future__ import annotations

from jaxcheck.cuda.case import Case
from jaxcheck.cuda.chooser import (
    give_up,
    install_build,
    install_cuda_build,
    installed_major,
    no_command,
)
from jaxcheck.cuda.gpus import (
    BLACKWELL,
    CUDNN_BEFORE_TURING,
    FIRST_CUDA,
    LAST_CUDNN_BEFORE_TURING,
    TURING,
)
from jaxcheck.cuda.needs import Packaging
from jaxcheck.cuda.releases import CURRENT_FROM, MAJORS
from jaxcheck.cuda.toolkit import oldest_capability, parts_behind, raised_wheels
from jaxcheck.cuda.wheels import before_turing, holders_of, upgrade_wheels, uses_wheels
from jaxcheck.model.fix import Fix
from jaxcheck.model.kinds import Device, Outcome, Severity
from jaxcheck.model.snapshot import Gpu
from jaxcheck.model.steps import FROM_BACKEND, RUNNING, Step
from jaxcheck.model.variables import VISIBLE_DEVICES
from jaxcheck.model.versions import at_least, older, release, shorten
from jaxcheck.records.cause import About, At, Cause, Fixes, Found, Slots
from jaxcheck.records.checks import SEE_GPU
from jaxcheck.records.messages import Guess, Proof, Vague
from jaxcheck.records.remedies import install, longer_wait, variable_fix
from jaxcheck.records.wording import listed

_NEW_ARCHITECTURE = "kernel image|ptx|sm_1|compute_1"


def _this(gpu: Gpu) -> str:
    return f"the {gpu.name}" if gpu.is_target else "this GPU"


def _named(gpu: Gpu) -> str:
    return f"The {gpu.name} has compute capability {gpu.capability}"


def _for_a_new_gpu(case: Case, summary: str, slots: Slots) -> Fix:
    first = release(FIRST_CUDA.get(slots.get("capability", "")))[:1]
    major = max(*first, installed_major(case) or 0, CURRENT_FROM)
    # The oldest CUDA that knows a GPU runs on every driver that does.
    return install_build(case, summary, major) if first else install_cuda_build(case, summary)


class GpuTooOld(Cause, id="gpu-too-old", at=At.DRIVER):
    title = "{gpu:this GPU} is too old for {build:this build}"
    meaning = """CUDA drops old GPUs: CUDA 13 needs compute capability 7.5. With CUDA 12, JAX needs
    5.2, and TensorFlow and PyTorch what they were built for."""
    advice = "Move to a build for an older CUDA, if one supports the GPU."
    breaks = RUNNING
    check = SEE_GPU
    also_from = {"no-kernel": 4, "bad-code": 4}

    gpu_floor = Proof(
        r"which is lower than the minimum supported compute capability",
        "which is lower than the minimum supported compute capability 5.2.",
        by="jax",
    )
    tf_old_gpu = Proof(
        r"Ignoring visible gpu device.{0,300}?with Cuda compute capability (\d\.\d)",
        "Ignoring visible gpu device (device: 0, name: Quadro K2000M, pci bus id: 0000:01:00.0, "
        "compute capability: 3.0) with Cuda compute capability 3.0.",
        by="tensorflow",
        shows=Device.CPU,
        capability="{0}",
        gpu="this GPU (compute capability {0})",
    )
    torch_old_gpu = Proof(
        r"(?:of compute capability \(CC\)|with CUDA capability sm_|"
        r"is of cuda capability) ([3-7])\.?(\d)(?!\d)",
        "Found GPU0 NVIDIA GeForce GTX 1080 which is of compute capability (CC) 6.1.",
        by="torch",
        capability="{0}.{1}",
        gpu="this GPU (compute capability {0}.{1})",
    )
    old_gpu = Proof(
        r"(?:unsupported architecture \(compute_|Value 'sm_|Unsupported gpu architecture '(?:sm|"
        r"compute)_)([3-7])(\d)(?!\d)",
        "unsupported architecture (compute_61)",
        capability="{0}.{1}",
        gpu="this GPU (compute capability {0}.{1})",
    )
    blas_gpu = Guess(
        r"CU(?:BLAS|SOLVER)_STATUS_ARCH_MISMATCH|architecture mismatch",
        "cuBlas architecture mismatch",
        vague=Vague.PART,
    )

    def test_for_gpu(self, case: Case) -> Found:
        build = case.gpu_build
        if build is None or build.major not in MAJORS:
            return
        oldest = oldest_capability(build)
        for gpu in (gpu for gpu in case.judged_gpus if older(gpu.capability, oldest)):
            newer = [other for other in case.gpus if at_least(other.capability, oldest)]
            others = newer[:1] if not gpu.is_target and case.host.slurm != "job" else []
            yield self.found(
                f"{_named(gpu)}. {case.label} for CUDA {build.major} needs {oldest} or more.",
                *(
                    variable_fix(case, VISIBLE_DEVICES, g.uuid, f"Use the {g.name}.")
                    for g in others
                ),
                about=About(target=gpu.is_target),
                gpu=_this(gpu),
                build=f"this {case.label}" if build.architectures else f"CUDA {build.major}",
            )

    def remedy(self, case: Case, slots: Slots) -> Fixes:
        if "capability" in slots and not case.judged_gpus:
            case = case.with_gpu(slots["capability"])
        if not (case.knows_backend and case.judged_gpus):
            return [no_command(self.advice, "which GPU and framework are meant")]
        installed = installed_major(case) or 99
        # Where each release has its own list of GPUs, an older one for the same CUDA may do.
        ceiling = installed - 1 if case.framework.keeps_release else installed
        suited = (
            m for m in case.cuda_majors if CURRENT_FROM <= m <= ceiling and case.suits_gpus(m)
        )
        major = next(suited, None)
        summary = f"Switch to a CUDA {major} build of {case.label} that supports it."
        return [install_build(case, summary, major) if major else give_up(case)]

    def is_likely(self, case: Case) -> object:
        return before_turing(case)


class GpuCodeMissing(Cause, id="gpu-code-missing", at=At.DRIVER):
    title = "This {framework} has no code for {gpu:this GPU}"
    meaning = """TensorFlow and PyTorch hold code for a list of GPU generations, and this GPU is not
    among them. PyTorch then fails at its first computation. TensorFlow has the driver compile its
    code, which is slow once, and fails on RTX 50 before release 2.21."""
    advice = "Install a later release, or one for a later CUDA."
    breaks = FROM_BACKEND
    hint = _NEW_ARCHITECTURE

    tf_bad_ptx = Proof(
        r"cuModuleLoadData.{0,40}?CUDA_ERROR_INVALID_PTX",
        "'cuModuleLoadData(&module, data)' failed with 'CUDA_ERROR_INVALID_PTX'",
        by="tensorflow",
        capability="12.0",
    )
    tf_by_ptx = Proof(
        r"not built with CUDA kernel binaries compatible with compute capability (\d\d?\.\d)",
        "not built with CUDA kernel binaries compatible with compute capability 12.0",
        by="tensorflow",
        severity=Severity.WARNING,
        compiler="driver",
        gpu="this GPU (compute capability {0})",
    )
    torch_new_gpu = Proof(
        r"(?:of compute capability \(CC\)|with CUDA capability sm_) (1\d|[89])\.?(\d)",
        "with CUDA capability sm_120 is not compatible with the current PyTorch installation.",
        by="torch",
        capability="{0}.{1}",
        gpu="this GPU (compute capability {0}.{1})",
    )

    def test_for_gpu(self, case: Case) -> Found:
        build = case.gpu_build
        for gpu, capability in ((gpu, gpu.capability) for gpu in case.judged_gpus):
            if build is None or build.has_machine_code(capability):
                continue
            if all(older(capability, architecture) for architecture in build.architectures):
                continue  # too old, which is another cause
            # The driver's compiler is meant for GPUs that came after the PTX was made.
            by_ptx = at_least(capability, build.ptx or "99")
            by_ptx &= older(capability, build.ptx_fails_from or "99")
            yield self.found(
                f"{_named(gpu)}. {case.label} {case.version} was built for "
                f"{listed(build.architectures, 9)}.",
                "The driver must compile the code first, which can take half an hour."
                if by_ptx
                else "It starts on the GPU all the same, and its first computation fails.",
                severity=Severity.WARNING if by_ptx else None,
                hides=() if by_ptx else ("gpu-too-new",),
                about=About(target=gpu.is_target, slowness=by_ptx),
                gpu=_this(gpu),
                capability=capability,
                compiler="driver" if by_ptx else None,
            )

    def remedy(self, case: Case, slots: Slots) -> Fixes:
        if "compiler" not in slots:
            case = case.with_gpu(slots["capability"]) if "capability" in slots else case
            return [_for_a_new_gpu(case, f"Install a {case.label} that can run on it.", slots)]
        wait = "Let the first run take its time: the driver keeps the result."
        is_slow = case.failure and case.failure.outcome == Outcome.TIMEOUT
        return [Fix(f"{wait} Or take another backend."), *([longer_wait(case)] if is_slow else [])]


class GpuTooNew(Cause, id="gpu-too-new", at=At.GPU):
    title = "{gpu:this GPU} is newer than the installed {part:CUDA}"
    meaning = """The GPU is newer than the installed CUDA compiler or libraries. RTX 50 cards need
    CUDA 12.8. The framework starts anyway, and fails at the first real work."""
    advice = "Upgrade the framework and NVIDIA's packages together."
    breaks = RUNNING
    hint = _NEW_ARCHITECTURE
    check = SEE_GPU
    also_from = {"cudnn-gpu": 2, "cudnn-run": 4}

    future_gpu = Proof(
        r"cannot be compiled to future architecture|"
        r"PTX version [\d.]{1,5} does not support target 'sm_",
        "Program with .target 'sm_90a' cannot be compiled to future architecture",
    )
    ptxas_too_old = Guess(
        r"ptxas too old\. Falling back|Your CUDA software stack is old",
        "ptxas too old. Falling back to the driver to compile.",
        vague=Vague.PART,
    )
    new_gpu = Proof(
        r"(?:unsupported architecture \(compute_|Value 'sm_|Unsupported gpu architecture '(?:sm|"
        r"compute)_|does not support CC )(1\d|[89])\.?(\d)",
        "ptxas fatal   : Value 'sm_107' is not defined for option 'gpu-name'",
        capability="{0}.{1}",
        gpu="this GPU (compute capability {0}.{1})",
    )
    no_kernel = Guess(
        r"no kernel image is available|CUDA_ERROR_NO_BINARY_FOR_GPU",
        "no kernel image is available for execution on the device",
    )
    no_symbol = Guess(
        r"failed to get PTX kernel|Could not find the corresponding function",
        'failed to get PTX kernel "shift_right_logical" from module: CUDA_ERROR_NOT_FOUND:',
    )
    bad_code = Guess(
        r"CUDA_ERROR_INVALID_PTX|cudaErrorInvalidPtx|invalid device function|"
        r"(?:device )?kernel image is invalid|CUDA_ERROR_INVALID_IMAGE|PTX JIT compilation failed",
        "device kernel image is invalid",
        vague=Vague.PART,
    )
    no_fft = Guess(
        r"CUFFT_(?:INTERNAL_ERROR|SETUP_FAILED)|Failed to (?:create|make) cuFFT",
        "Failed to make cuFFT 3d plan",
        vague=Vague.STATUS,
    )

    def test_for_gpu(self, case: Case) -> Found:
        build = case.gpu_build
        for gpu in case.judged_gpus:
            first = FIRST_CUDA.get(gpu.capability or "")
            if build is None or first is None:
                continue
            behind = parts_behind(case, first)
            other_major = build.major < release(first)[0]
            old_build = at_least(gpu.capability, BLACKWELL) and build.blackwell_from
            if not (behind or other_major or old_build):
                continue
            parts: list[str | Fix] = [f"{_named(gpu)}, and needs CUDA {first} or later."]
            parts += [f"{label} is CUDA {shorten(version)}." for label, version in behind.values()]
            parts += dict.fromkeys(line for name in behind for line in holders_of(case, name))
            if old_build:
                has = f"{case.label} has kernels for it from {build.blackwell_from}"
                parts.append(f"{has}; this is {case.lib_version}.")
            unchecked = "does not check this: it starts, then fails when it compiles or computes."
            parts.append(f"{case.label} {unchecked}")
            pinned = build.kind == Packaging.WHEELS  # to the releases that it was built with
            if uses_wheels(case) and not (other_major or old_build or pinned):
                parts += upgrade_wheels(case, *raised_wheels(case, first))
            is_sure = behind or other_major
            yield self.found(
                *parts,
                severity=None if is_sure else Severity.WARNING,
                hides=("wheel-too-old", "ptxas-unfit") if is_sure else (),
                about=About(target=gpu.is_target),
                gpu=_this(gpu),
                part=None if is_sure else "CUDA plugin",
                capability=gpu.capability,
            )

    def remedy(self, case: Case, slots: Slots) -> Fixes:
        if not case.shows_absence and not (case.build and "capability" in slots):
            return ()  # the release that is installed may be the one that would be named
        summary = f"Install a {case.label} that supports it, with its own CUDA."
        return [_for_a_new_gpu(case, summary, slots)]

    def is_likely(self, case: Case) -> object:
        return any(at_least(gpu.capability, BLACKWELL) for gpu in case.local_gpus)


class CudnnTooNewForGpu(Cause, id="cudnn-too-new-for-gpu", at=At.GPU):
    title = "This cuDNN has {probably:}dropped support for {gpu:this GPU}"
    meaning = """Users report that cuDNN after 9.10.2 no longer supports GPUs older than Turing,
    although the frameworks install it for them."""
    advice = "Go back to the last cuDNN that is known to work."
    severity = Severity.WARNING
    breaks = (Step.CONVOLUTION,)
    hint = "(?<!one)DNN"
    check = SEE_GPU
    also_from = {"cudnn-run": 3}

    torch_new_cudnn = Proof(
        r"is not compatible with devices with SM < 7\.5",
        "is not compatible with devices with SM < 7.5.",
        by="torch",
    )
    cudnn_gpu = Guess(
        r"CUDNN_STATUS_(?:NOT_SUPPORTED_)?ARCH_MISMATCH|EXECUTION_FAILED_CUDART|"
        r"unknown cudnn status: 5003",
        "CUDNN_STATUS_NOT_SUPPORTED_ARCH_MISMATCH",
        vague=Vague.PART,
    )

    def test_for_gpu(self, case: Case) -> Found:
        build, version = case.gpu_build, case.version_loaded("cudnn")
        last = LAST_CUDNN_BEFORE_TURING
        if not (build and build.major in MAJORS and older(last, shorten(version, 3))):
            return
        for gpu in case.judged_gpus:
            reported = f"Users report that cuDNN after {last} needs {TURING}"
            if at_least(gpu.capability, oldest_capability(build)) and older(gpu.capability, TURING):
                evidence = f"{_named(gpu)}. {reported}; this is {shorten(version)}."
                about = About(target=gpu.is_target)
                yield self.found(evidence, about=about, probably="probably ", gpu=_this(gpu))

    def remedy(self, case: Case, slots: Slots) -> Fixes:
        if (installed_major(case) or 0) > CURRENT_FROM:  # that CUDA has no such cuDNN
            return GpuTooOld().remedy(case, slots)
        return [install(case, self.advice, CUDNN_BEFORE_TURING)]

    def is_likely(self, case: Case) -> object:
        return before_turing(case)
