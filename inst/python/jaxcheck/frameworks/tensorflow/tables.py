"""What TensorFlow needs and does, by version."""

from __future__ import annotations

from jaxcheck.cuda.framework import Offer, System
from jaxcheck.cuda.needs import Vendor

FIRST_WITH_KERAS_3 = "2.16"
# Before each release, the newest Python that there are wheels for. Source: PyPI.
NEWEST_PYTHON = (
    ("2.2", "3.7"),
    ("2.5", "3.8"),
    ("2.8", "3.9"),
    ("2.12", "3.10"),
    ("2.16", "3.11"),
    ("2.20", "3.12"),
)

# If one of these does not load, no GPU is registered. Source: XLA's dlopen_checker.cc.
LIBRARIES = ("cudart", "cublas", "cublasLt", "cufft", "cusolver", "cusparse", "cudnn")
# The file that asks for them. Source: running 2.16.1, 2.20.0, 2.21.0 and 2.22.0.
REQUESTER = "tensorflow/libtensorflow_framework.so.2"
# Its RUNPATH lacks some of NVIDIA's folders. Only for choosing a release to install: the loader
# judges the one that is there.
MISSES_ITS_WHEELS = ("2.16", "2.21")
# Before this, the driver cannot compile its code for RTX 50. Source: tensorflow#97387, #99592.
PTX_WORKS_FROM, PTX_FAILS_FROM_CAPABILITY = "2.21", "12.0"

_SOUND = "".join(f",!={series}.*" for series in MISSES_ITS_WHEELS)
_X86, _BEFORE_RTX_50 = (System.LINUX_X86,), ("0", PTX_FAILS_FROM_CAPABILITY)
OFFERS = (
    Offer(12, f"tensorflow[and-cuda]>=2.16{_SOUND}", _X86, capabilities=_BEFORE_RTX_50),
    # 2.22 needs NCCL 2.30, and the last torch for CUDA 12 pins 2.27. Source: their metadata.
    Offer(12, f"tensorflow[and-cuda]>={PTX_WORKS_FROM}{_SOUND}", _X86, clashes=("torch",)),
    # keras3 asks for the smaller one, and complains of the other.
    Offer(None, "tensorflow-cpu>=2.16", _X86, only_new=True),
    Offer(None, "tensorflow>=2.16"),
)

# The second asks for NumPy 1.26, and crashes on its arrays. Source: running 2.21.0 and 2.22.1.
LAST_FOR_NUMPY_1, NEEDS_NUMPY_2_FROM = "2.21", "2.22"
# It refuses a protobuf older than its own. Source: running 2.22.0 with 5.28.3.
CHECKS_PROTOBUF_FROM = "2.20"
# Source: running 2.20.0, 2.21.0 and 2.22.0 with triton 3.6, 3.7 and 3.9.
EXPORTS_LLVM, FIRST_CLASHING_TRITON = ("2.20", "2.21"), "3.7"
UNUSABLE_TEXT = "2.21.0"  # lacks a symbol of its own. Source: running it
LEGACY_KERAS_ON = ("true", "True", "1")  # Source: tensorflow/__init__.py
# Each tensorflow-metal, with the first TensorFlow that it stops. Source: tensorflow#84167, and
# for 1.2, users' notes.
METAL_FAILS_FROM = {"1.1": "2.18", "1.2": "2.20"}
HARMLESS_XLA_FLAGS = (
    r"(\s*--tf_xla_(auto_jit|enable_xla_devices|cpu_global_jit)(=(-?\d|true|false))?)*\s*"
)

OTHER_VENDORS = (
    Vendor("AMD", (), r"tensorflow\+rocm", "AMD|Radeon|Instinct|gfx"),
    Vendor("Apple", (), "tensorflow-metal", "metal|Apple"),
)
