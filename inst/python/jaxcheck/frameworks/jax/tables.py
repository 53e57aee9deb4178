"""What JAX and Keras need and do, by version."""

from __future__ import annotations

from jaxcheck.cuda.framework import LINUX, Offer, System
from jaxcheck.cuda.gpus import BLACKWELL
from jaxcheck.cuda.needs import Vendor
from jaxcheck.model.kinds import Takes
from jaxcheck.model.versions import at_least, older, shorten

# Source: JAX's setup.py. The oldest Python of each JAX series, newest first.
PYTHON_FLOORS = (("3.12", "0.11"), ("3.11", "0.7"), ("3.10", "0.4.31"), ("3.9", "0.4.14"))
OLDEST_USEFUL_PYTHON = "3.10"  # below it, pip finds no JAX from 2025 or later
FIRST_BLACKWELL_JAX = "0.6.0"  # Source: JAX's .bazelrc
# Its own extras name a jaxlib that is not on PyPI, but its plugin is. Source: running these.
_WITH_CUDA_11 = (
    *(f"{name}==0.4.25" for name in ("jaxlib", "jax-cuda11-plugin")),
    *(f"nvidia-{name}-cu11" for name in ("cublas", "cufft", "cusolver", "cusparse", "nccl")),
    *(f"nvidia-cuda-{name}-cu11" for name in ("cupti", "nvcc", "runtime")),
    "nvidia-cudnn-cu11<9",
    "numpy<2",
    "scipy<1.13",
    "keras<3.11",
)
OFFERS = (
    Offer(13, "jax[cuda{}]", LINUX, first="0.7.2", python="3.11"),
    Offer(12, "jax[cuda{}]", LINUX, first="0.4.30", capabilities=("0", BLACKWELL)),
    Offer(12, "jax[cuda{}]", LINUX, first=FIRST_BLACKWELL_JAX),
    # It needs cuDNN 8, and torch has had 9 since 2.4.
    Offer(11, "jax==0.4.25", (System.LINUX_X86,), beside=_WITH_CUDA_11, clashes=("torch",)),
    Offer(None, "jax"),
)

# Source: JAX's docs/installation.md at each tag. A plugin's own metadata outranks these.
_CUDNN_FLOORS = (("0.12.0", "9.10.2"), ("0.6.0", "9.8"), ("0.4.31", "9.1"), ("0.4.29", "9.0"))
_CUDNN_BY_CUDA = ((13, "9.12"),)


def cudnn_floor(jax: str, cuda: int) -> str:
    by_cuda = (floor for first, floor in _CUDNN_BY_CUDA if cuda >= first)
    return next(iter((*by_cuda, *(f for first, f in _CUDNN_FLOORS if at_least(jax, first)))), "8.0")


# From 0.4.32 jax needs a jaxlib of its own version, but for these. Source: jax/version.py.
_OLDER_JAXLIB_ALLOWED = {"0.4.37": "0.4.36", "0.5.2": "0.5.1", "0.8.3": "0.8.2", "0.10.2": "0.10.1"}


def minimum_jaxlib(jax: str) -> str | None:
    """For pasted text only, where there is no jax/version.py to read."""
    if older(jax, "0.4.32") or (at_least(jax, "0.11.1") and jax != NEWEST_KNOWN):
        return None
    return _OLDER_JAXLIB_ALLOWED.get(jax, shorten(jax, 3))


# Source: jaxlib/xla_client.py. Each allocator, with the first jaxlib that has it.
ALLOCATORS = {
    "default": "0", "platform": "0", "bfc": "0", "cuda_async": "0",
    "vmm": "0.10.0", "address": "0.11.0",
}  # fmt: skip
ON_DEMAND_ALLOCATORS = ("platform", "vmm", "address")
NEWEST_KNOWN = "0.12.1"
PREALLOCATE_OFF = ("false", "False", "0")
NEW_FRACTION_FROM = "0.4.33"
DEFAULT_FRACTION = 0.75
DRIVER_FAILURE_IS_QUIET_FROM = "0.6.2"  # before it, a failed cuInit raises
PRELOADS_WHEELS_FROM = "0.6.2"
CUDA_ROOT_FROM = "0.4.35"
DEFAULT_DEVICE_FROM = "0.4.36"
METAL_FAILS_FROM = "0.5.1"  # Source: users' reports, jax-ml/jax#26968 and #34109

# What JAX takes for a switch. Source: jax/_src/config.py.
SWITCH_VALUES = ("y", "yes", "t", "true", "on", "1", "n", "no", "f", "false", "off", "0")

# Settings that JAX takes, and that may still stop it: it depends on the device or on the disk.
DOUBTFUL = (
    r"JAX_(DUMP_IR_TO|PJRT_CLIENT_CREATE_OPTIONS|BACKEND_TARGET)=.+"
    r"|JAX_TRANSFER_GUARD\w*=disallow.*|JAX_DEFAULT_MATMUL_PRECISION=[A-Z].*"
)

# Flags that XLA has dropped, with the first jaxlib that rejects them. Source: a report against
# 0.5.1, and running 0.6.1 and 0.12.1. Other flags are judged by the rehearsal.
REMOVED_FLAGS = {"xla_gpu_enable_triton_softmax_fusion": "0.5.1"}
# For a jaxlib whose library cannot be read. Source: XLA's debug_options_flags.cc, 2022 to 2026.
LASTING_FLAGS = {
    "--xla_gpu_cuda_data_dir": Takes.TEXT,
    "--xla_dump_to": Takes.TEXT,
    "--xla_gpu_autotune_level": Takes.INTEGER,
    "--xla_force_host_platform_device_count": Takes.INTEGER,
}

# JAX refuses anything older, under either plugin. Source: _check_cuda_versions().
LIBRARY_FLOORS = {"cudart": "12.1", "cublas": "12.1", "cusparse": "12.1"}
OPENED = ("cudart", "cublas", "cupti", "cusparse", "cusolver", "cufft", "cudnn")
CHECKED = ("cudart", "cublas", "cublasLt", "cupti", "cusparse", "cufft", "cudnn")
REQUESTERS = (
    "jax_plugins/xla_cuda{}/xla_cuda_plugin.so",
    "jax_cuda{}_plugin/_versions.so",
    "jaxlib/xla_extension.so",
)

# Source: JAX's docs/installation.md, and each plugin's own.
OTHER_VENDORS = (
    Vendor("AMD", ("rocm",), r"jax-rocm\d*-(plugin|pjrt)", "rocm|AMD|Radeon|Instinct|gfx"),
    Vendor("Apple", ("METAL",), "jax-metal", "metal|Apple"),
    Vendor(
        "Intel",
        ("oneapi", "sycl"),
        "jax-oneapi-(plugin|pjrt)|intel-extension-for-openxla",
        "Intel|oneapi|sycl",
    ),
    Vendor("Google", ("tpu",), "libtpu(-nightly)?", "tpu"),
)
