"""Status codes of CUDA and its libraries. Source: NVIDIA's headers, and XLA's wording of them.

Most have several causes, and follow a message that names the true one.
"""

from __future__ import annotations

from jaxcheck.records.signatures import SEE_PATH, SEE_PIP, SEE_SMI, Cause, signature

from .memory_signatures import FULL, GREEDY
from .signatures import JETSON, NEW_GPU, OLD_DRIVER, OLD_GPU, SHADOWED

_OLD_CUDNN = Cause("library-too-old", "cuDNN is not a version that this {name} accepts", SEE_PIP)
_NEW_CUDNN = OLD_GPU._replace(
    id="cudnn-too-new-for-gpu",
    title="This cuDNN has dropped the GPU, as 9.11 did the GTX 10 series",
)
_MIXED = Cause("libraries-mismatched", "NVIDIA's libraries come from different releases", SEE_PIP)
_MISSING = Cause(
    "library-missing", "A part of cuDNN, or a library that it needs, is lost", SEE_PATH
)

SIGNATURES = (
    signature("new-ptx", r"PTX was compiled with an unsupported toolchain|UNSUPPORTED_PTX_VERSION|"
        r"cudaErrorUnsupportedPtxVersion|usually caused by stale driver version",
        Cause("driver-behind-compiler", "The driver is older than the CUDA that made this code",
              SEE_SMI)),
    signature("needs-driver", r"CALL_REQUIRES_NEWER_DRIVER|cudaErrorCallRequiresNewerDriver|"
        r"INCOMPATIBLE_CUDA_DRIVER", OLD_DRIVER._replace(settle=None)),
    signature("stub", r"CUDA_ERROR_STUB_LIBRARY|cudaErrorStubLibrary|driver is a stub library",
        Cause("libcuda-stub", "A toolkit's stub is loaded in place of the driver")),
    signature("not-matching", r"cudaErrorSystemDriverMismatch|unsupported display driver / cuda",
        Cause("driver-version-mismatch", "The driver's parts have different versions", SEE_SMI),
        Cause("libcuda-shadowed", "Another libcuda hides the driver's own", SEE_PATH)),
    signature("no-compat", r"forward compatibility was attempted on non supported HW",
        Cause("libcuda-shadowed", "A forward-compatibility libcuda hides the driver's own",
              SEE_SMI),
        Cause("driver-version-mismatch", "The driver was upgraded, with no reboot since", SEE_SMI)),
    signature("no-fabric", r"Error 802: system not yet initialized|cudaErrorSystemNotReady",
        Cause("cuinit-failed", "The driver is not ready: NVIDIA's Fabric Manager is not running",
              "systemctl status nvidia-fabricmanager")),
    signature("cudnn-parts", r"SUBLIBRARY_VERSION_MISMATCH|libcudnn\w{0,30}\.so\.\d: undefined sym",
        SHADOWED, _MIXED),
    signature("cublas-parts", r"libcublas\.so\.\d\d: (?:undefined )?symbol:? cublasLt", SHADOWED,
        _MIXED),
    signature("cudnn-lost", r"SUBLIBRARY_LOADING_FAILED|SUBLIBRARY_UNAVAILABLE|"
        r"RUNTIME_PREREQUISITE_MISSING|Unable to load any of \{libcudnn|Could not locate "
        r"(?:zlibwapi|cudnn\w{1,24})\.dll", _MISSING, SHADOWED),
    signature("cudnn-gpu", r"CUDNN_STATUS_(?:NOT_SUPPORTED_)?ARCH_MISMATCH|EXECUTION_FAILED_CUDART|"
        r"unknown cudnn status: 5003", _NEW_CUDNN, NEW_GPU, vague=True),
    signature("blas-gpu", r"CU(?:BLAS|SOLVER)_STATUS_ARCH_MISMATCH|architecture mismatch", OLD_GPU,
        vague=True),
    signature("bad-code", r"CUDA_ERROR_INVALID_PTX|cudaErrorInvalidPtx|invalid device function|"
        r"(?:device )?kernel image is invalid|CUDA_ERROR_INVALID_IMAGE|PTX JIT compilation failed",
        JETSON, NEW_GPU, OLD_DRIVER, OLD_GPU, vague=True),
    signature("no-cublas", r"(?:[Ff]ailed to create|initialize) cublas|cuBlas has not been init|"
        r"CUBLAS_STATUS_(?:NOT_INITIALIZED|ALLOC_FAILED)|without BLAS support|No BLAS support|"
        r"Blas x?GEMM launch failed|Failed to initialize BLAS support", GREEDY, FULL, SHADOWED,
        vague=True),
    signature("cudnn-not-ready", r"CUDNN_STATUS_NOT_INITIALIZED", OLD_DRIVER, GREEDY, _OLD_CUDNN,
        vague=True),
    signature("no-cudnn-handle", r"[Cc]ould not create cudnn handle|Failed to get convolution alg|"
        r"CUDNN_STATUS_(?:INTERNAL_ERROR|ALLOC_FAILED)", GREEDY, FULL, _OLD_CUDNN, vague=True),
    signature("no-dnn", r"DNN library (?:initialization failed|is not found)|No DNN in stream exec",
        _OLD_CUDNN, GREEDY, OLD_DRIVER, vague=True),
    signature("cudnn-run", r"CUDNN_STATUS_EXECUTION_FAILED|Failed to determine best cudnn conv|"
        r"was unable to find an engine to execute|Unable to find a valid cuDNN algorithm",
        GREEDY, SHADOWED, _NEW_CUDNN, NEW_GPU, vague=True),
    signature("cusolver", r"cuSolver internal error",
        Cause("libraries-mismatched", "cuBLAS is too old for cuSOLVER", SEE_PIP,
              install=("nvidia-cublas-cu12>=12.9",)), GREEDY, vague=True),
    signature("no-handle", r"cuSolver (?:has not been init|allocation failed)|cuBlas allocation f|"
        r"CUSOLVER_STATUS_(?:NOT_INITIALIZED|ALLOC_FAILED|INTERNAL_ERROR)|CUFFT_ALLOC_FAILED|"
        r"Failed to create cuSolverDN", GREEDY, FULL, _MIXED, vague=True),
    signature("no-fft", r"CUFFT_(?:INTERNAL_ERROR|SETUP_FAILED)|Failed to (?:create|make) cuFFT",
        NEW_GPU, GREEDY, SHADOWED, vague=True),
)  # fmt: skip
