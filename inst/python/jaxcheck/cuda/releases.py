"""CUDA releases, their libraries, and the drivers that run them."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

from jaxcheck.model.steps import Step
from jaxcheck.model.versions import at_least, older, release, shorten


class Major(NamedTuple):
    oldest_driver: str
    oldest_capability: str
    sonames: Mapping[str, str | None]  # N in libSTEM.so.N, if not the major. None: unused


# Source: JAX's docs/installation.md, and `readelf -d` on NVIDIA's wheels.
MAJORS = {
    11: Major(
        "450.80.02", "5.2", {"cudart": "11.0", "cufft": "10", "cupti": None, "nvJitLink": None}
    ),
    12: Major("525.60.13", "5.2", {"cusolver": "11", "cufft": "11"}),
    13: Major("580", "7.5", {"cusparse": "12", "cusolver": "12", "cufft": "12"}),
}
CURRENT_FROM = 12  # a build for an older CUDA needs old versions of everything
UNSUFFIXED_FROM = 13  # before it, the name of every wheel ends in -cuNN

# The newest CUDA of each driver branch. Source: NVIDIA's CUDA toolkit release notes, and
# nvidia-smi's header. A framework needs only CUDA's major version to fit.
_CEILINGS = {
    410: "10.0", 418: "10.1", 440: "10.2",
    450: "11.0", 455: "11.1", 460: "11.2", 465: "11.3", 470: "11.4", 495: "11.5", 510: "11.6",
    515: "11.7", 520: "11.8", 525: "12.0", 530: "12.1", 535: "12.2", 545: "12.3", 550: "12.4",
    555: "12.5", 560: "12.6", 565: "12.7", 570: "12.8", 575: "12.9", 580: "13.0", 590: "13.1",
    595: "13.2", 610: "13.3", 615: "13.4",
}  # fmt: skip


_BRANCH_WIDTH = 5  # Windows counts on from a branch's number: 576.02 is of 575


def branch_of(driver: str | None) -> int | None:
    """The nearest in the table that is no later."""
    return max((branch for branch in _CEILINGS if at_least(driver, str(branch))), default=None)


def ceiling(driver: str | None) -> str | None:
    """Unknown for a branch that came after the table."""
    is_new = at_least(driver, str(max(_CEILINGS) + _BRANCH_WIDTH))
    return None if is_new else _CEILINGS.get(branch_of(driver) or 0)


def first_driver_for(cuda: str) -> int | None:
    return next((branch for branch, newest in _CEILINGS.items() if not older(newest, cuda)), None)


class Component(NamedTuple):
    stem: str  # libSTEM.so.N
    label: str
    wheel: str  # its PyPI name, less any -cuNN
    folder: str  # under nvidia/ in CUDA 11 and 12 wheels
    first_used: Step | None  # the step that needs it; None if the rehearsal never does


COMPONENTS = (
    Component("cudart", "the CUDA runtime", "nvidia-cuda-runtime", "cuda_runtime", Step.BACKEND),
    Component("cublas", "cuBLAS", "nvidia-cublas", "cublas", Step.MATMUL),
    Component("cublasLt", "cuBLASLt", "nvidia-cublas", "cublas", Step.MATMUL),
    Component("cupti", "CUPTI", "nvidia-cuda-cupti", "cuda_cupti", None),
    Component("cusparse", "cuSPARSE", "nvidia-cusparse", "cusparse", Step.SOLVE),
    Component("cusolver", "cuSOLVER", "nvidia-cusolver", "cusolver", Step.SOLVE),
    Component("cufft", "cuFFT", "nvidia-cufft", "cufft", None),
    Component("cudnn", "cuDNN", "nvidia-cudnn", "cudnn", Step.CONVOLUTION),
    Component("nvJitLink", "nvJitLink", "nvidia-nvjitlink", "nvjitlink", Step.SOLVE),
)
BY_STEM = {component.stem: component for component in COMPONENTS}
DRIVER_LIBRARY = "libcuda.so.1"


# The releases that came with CUDA 12.8, for libraries with a numbering of their own. Source: PyPI.
BLACKWELL_FLOORS = {
    "nvidia-cusparse": "12.5.7", "nvidia-cusolver": "11.7.2", "nvidia-cufft": "11.3.3",
}  # fmt: skip

# XLA passes over these compilers. Source: XLA subprocess_compilation.cc.
OLDEST_PTXAS, EXCLUDED_PTXAS = "11.8", "12.3.103"
FIRST_SOUND_PTXAS = "12.6.85"  # Source: jax-ml/jax#25091


def component_of(soname: str) -> Component | None:
    """cuDNN's parts, such as libcudnn_ops.so.9, count as cuDNN."""
    stem = soname.partition(".so")[0].removeprefix("lib")
    return BY_STEM.get("cudnn" if stem.startswith("cudnn_") else stem)


def wheel_name(wheel: str, major: int) -> str:
    suffixed = major < UNSUFFIXED_FROM or wheel in ("nvidia-cudnn", "nvidia-nccl", "nvidia-nvshmem")
    return f"{wheel}-cu{major}" if suffixed else wheel


class InitError(NamedTuple):
    name: str
    likely_cause: str
    advice: str
    command: str | None = None
    needs_root: bool = True


# Names are from cuda.h. The causes are field knowledge, so findings word them as likely.
INIT_ERRORS = {
    3: InitError("NOT_INITIALIZED", "the driver could not start, or CUDA was used before a fork",
                 "Start a new process. If that fails too, reboot."),
    34: InitError("STUB_LIBRARY", "a toolkit's stub is loaded in place of the driver",
                  "Take every `stubs` directory off the library search path.", needs_root=False),
    35: InitError("INSUFFICIENT_DRIVER", "the driver is too old", "Upgrade the NVIDIA driver."),
    46: InitError("DEVICE_UNAVAILABLE", "the GPU is in exclusive or prohibited compute mode",
                  "Wait for the GPU's other user, or ask for the default compute mode."),
    100: InitError("NO_DEVICE", "the GPUs are hidden from this process, or the module is unloaded",
                   "See whether nvidia-smi lists a GPU. If it does, reboot.", "nvidia-smi -L"),
    101: InitError("INVALID_DEVICE", "CUDA_VISIBLE_DEVICES repeats a GPU, or a GPU has failed",
                   "List each GPU once. If it is unset, reboot."),
    304: InitError("OPERATING_SYSTEM", "a sandbox blocks a call that the driver needs",
                   "Run outside the sandbox (snap, flatpak, seccomp or a service's limits).",
                   needs_root=False),
    802: InitError("SYSTEM_NOT_READY", "NVIDIA's Fabric Manager is not running",
                   "Start the Fabric Manager.",
                   "sudo systemctl start nvidia-fabricmanager"),
    803: InitError("SYSTEM_DRIVER_MISMATCH", "the driver was upgraded while its old module runs",
                   "Reboot, to load the matching kernel module."),
    804: InitError("COMPAT_NOT_SUPPORTED_ON_DEVICE",
                   "a forward-compatibility libcuda is loaded, and this GPU does not support one",
                   "Remove the cuda-compat package, or upgrade the driver."),
    999: InitError("UNKNOWN", "the nvidia_uvm module is missing, or stuck after a suspend",
                   "Close programs that use CUDA and reload the module, or reboot.",
                   "sudo rmmod nvidia_uvm; sudo modprobe nvidia_uvm"),
}  # fmt: skip

CURED_BY_UPGRADING = (35, 804)

# Exit codes of nvidia-smi. Source: its manual; 18 is NVML's code, passed through.
SMI_NO_DEVICES, SMI_NOT_LOADED, SMI_MISMATCH = 6, 9, 18


def driver_is_too_old(version: str | None, major: int) -> bool:
    """A target may be a whole branch, such as 525, and is then judged as a branch."""
    needs = MAJORS.get(major)
    return needs is not None and older(version, shorten(needs.oldest_driver, len(release(version))))


def known_major(major: int) -> Major:
    """The nearest in the table."""
    return MAJORS[min(MAJORS, key=lambda known: abs(known - major))]
