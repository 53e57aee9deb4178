"""What PyTorch needs and does, by version."""

from __future__ import annotations

from jaxcheck.cuda.framework import LINUX, Offer, System
from jaxcheck.cuda.needs import Vendor

# Each release on PyPI is built for one CUDA, so the version chooses it. On Windows, and on ARM
# before 2.11, PyPI's build is for the CPU. Source: its metadata, and each wheel's architectures.
INDEX = "https://download.pytorch.org/whl/"
_X86, _OTHERS = (System.LINUX_X86,), (System.LINUX_ARM, System.WINDOWS)
_FROM_VOLTA = ("7.0", "99")
OFFERS = (
    Offer(13, "torch>=2.11", LINUX, first="2.11"),
    Offer(12, "torch==2.10.*", _X86, capabilities=_FROM_VOLTA),
    Offer(12, "torch==2.10.*", _OTHERS, capabilities=_FROM_VOLTA, own_index=f"{INDEX}cu128"),
    Offer(12, "torch==2.7.*", _X86),
    Offer(12, "torch==2.7.*", _OTHERS, own_index=f"{INDEX}cu126"),
    # PyPI's last for CUDA 11 is 2.0.1, which Keras 3 cannot import.
    Offer(11, "torch==2.7.1+cu118", (*_X86, System.WINDOWS), own_index=f"{INDEX}cu118"),
    # PyPI's brings 3 GB of CUDA.
    Offer(None, "torch", LINUX, own_index=f"{INDEX}cpu", only_new=True),
    Offer(None, "torch"),
)

# `import torch` fails without one of these. Source: `readelf -d` on 2.4, 2.10 and 2.16.
LIBRARIES = ("cudart", "cublas", "cublasLt", "cufft", "cusparse", "cudnn")
# It has the RPATH of libtorch_cuda.so, and is 30,000 times smaller.
REQUESTER = "torch/lib/libtorch_global_deps.so"
# From this on, it opens NVIDIA's packages by path, nvJitLink too. Source: torch/__init__.py.
PRELOADS_WHEELS_FROM = "2.6"
FIRST_WITH_CUDNN_9 = "2.4"

NEW_ALLOCATOR_NAME_FROM = "2.10"  # Source: running 2.4 and 2.10
# The options that people set, with what each takes. Source: running 2.16.
ALLOCATOR_OPTIONS = {
    "expandable_segments": ("True|False", "True or False"),
    "max_split_size_mb": (r"0*([2-9]\d|[1-9]\d\d+)\D.*|0*([2-9]\d|[1-9]\d\d+)", "20 or more"),
    "garbage_collection_threshold": (r"0*\.0*[1-9].*", "a number between 0 and 1"),
    "backend": ("native|cudaMallocAsync", "native or cudaMallocAsync"),
}

OTHER_VENDORS = (
    Vendor("AMD", (), r"torch\+rocm", "AMD|Radeon|Instinct|gfx"),
    Vendor("Apple", (), r"torch\+mps", "Apple"),
    Vendor("Intel", (), r"torch\+xpu", "Intel"),
)
