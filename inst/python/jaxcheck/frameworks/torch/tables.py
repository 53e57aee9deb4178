"""What PyTorch needs and does, by version."""

from __future__ import annotations

from jaxcheck.cuda.needs import Vendor

# PyPI's Linux build. Source: its metadata, and the list of architectures in each wheel.
FIRST_FOR_CUDA_13 = "2.11"
LAST_FOR_CUDA_12 = "2.10"  # CUDA 12.8, for compute capability 7.0 to 12.0
LAST_BEFORE_VOLTA = "2.7"  # CUDA 12.6, for 5.0 to 9.0
# PyPI's build of those two is for the CPU on Windows and on ARM. Source: its metadata.
CUDA_12_INDEXES = {
    LAST_FOR_CUDA_12: "https://download.pytorch.org/whl/cu128",
    LAST_BEFORE_VOLTA: "https://download.pytorch.org/whl/cu126",
}
# PyPI's last build for CUDA 11 is 2.0.1, which Keras 3 cannot import.
LAST_FOR_CUDA_11, CUDA_11_INDEX = "2.7.1+cu118", "https://download.pytorch.org/whl/cu118"
CPU_INDEX = "https://download.pytorch.org/whl/cpu"  # PyPI's Linux build brings 3 GB of CUDA
COMPANIONS = ("torchvision", "torchaudio")  # each is built for one release of torch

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
