"""Messages of JAX, XLA, Keras and reticulate, and the causes that each allows.

Patterns are matched against text with all white space removed, so that a line wrapped anywhere
still matches. Their own spaces are only for reading. Every repeat is bounded, to keep the search
linear. Source: staged failures of JAX 0.6.1 and 0.12.1, and public bug reports.
"""

from __future__ import annotations

from typing import NamedTuple


class Cause(NamedTuple):
    id: str
    title: str  # {0} and {1} are the pattern's groups
    settle: str | None = None  # the one command that shows whether this is it
    severity: str = "error"


class Known(NamedTuple):
    kind: str
    pattern: str
    causes: tuple[Cause, ...] = ()  # likeliest first; none means that it only supplies a fact
    vague: bool = False  # counts only where nothing else explains the text
    live: bool = False  # also read in a rehearsal, as it knows a version that no file name gives


_V = r"(\d{1,4}\.\d{1,4}(?:\.\d{1,4})?)"
_PIP = "pip list | grep -i -E 'jax|nvidia'"
_PATH = 'echo "$LD_LIBRARY_PATH"'
_SMI = "nvidia-smi"
_DIAGNOSE = "Rscript -e 'jaxcheck::diagnose()'"

_CPU_ONLY = Cause(
    "jax-cpu-only", "JAX is the CPU-only build; jax[cuda12] or jax[cuda13] is needed", _PIP
)
_PLATFORMS = Cause(
    "jax-platforms-cpu", "JAX_PLATFORMS tells JAX to use the CPU", "env | grep JAX_PLATFORM"
)
_NO_FILES = Cause(
    "device-files-missing",
    "The GPU's device files are missing, as in a container without --gpus",
    "ls /dev/nvidia* /dev/dxg",
)
_HIDDEN = Cause(
    "visible-devices-none",
    "CUDA_VISIBLE_DEVICES hides every GPU",
    "env | grep CUDA_VISIBLE_DEVICES",
)
_NO_DRIVER = Cause("cuinit-failed", "The NVIDIA driver does not start", _SMI)
_OLD_DRIVER = Cause(
    "driver-too-old",
    "The driver is too old for this CUDA",
    "nvidia-smi --query-gpu=driver_version --format=csv",
)
_FULL = Cause("gpu-memory-full", "Other processes hold the GPU's memory", _SMI)
_NEW_GPU = Cause(
    "gpu-too-new",
    "The GPU is newer than the installed CUDA",
    "nvidia-smi --query-gpu=name,compute_cap --format=csv",
)
_SKEW = Cause("plugin-mismatch", "JAX's CUDA plugin does not match jaxlib", _PIP)
_SHADOWED = Cause(
    "library-shadowed",
    "Another CUDA library on LD_LIBRARY_PATH hides the one that JAX installed",
    _PATH,
)
_NVJITLINK = Cause(
    "library-shadowed",
    "An old nvJitLink on LD_LIBRARY_PATH hides the one that JAX installed",
    _PATH,
)
_OLD_CUDNN = Cause("library-too-old", "cuDNN is not a version that this JAX accepts", _PIP)
_GREEDY = Cause(
    "memory-overcommitted", "JAX reserved so much memory that cuDNN and cuBLAS had too little", _SMI
)
_WRONG_PYTHON = Cause(
    "python-request-ignored",
    "reticulate chose another Python than the one that has your packages",
    _DIAGNOSE,
)

KNOWN = (
    # Where JAX ended up.
    Known("on-gpu", r"(?:CudaDevice|GpuDevice|\[cuda|\[gpu)\(id=\d|device info: (?:NVIDIA|Tesla)"),
    Known("on-other", r"(?:Rocm|Tpu)Device\(id=\d|\[(?:rocm|METAL)\(id=\d"),
    Known(
        "on-cpu",
        r"CpuDevice\(id=\d|device info: cpu-\d",
        (_PLATFORMS, _NO_FILES, _CPU_ONLY),
        vague=True,
    ),
    Known("no-jaxlib", r"CUDA-enabled jaxlib is not installed", (_CPU_ONLY,), vague=True),
    Known(
        "no-gpu-found",
        r"No GPU/TPU found, falling back to CPU",
        (_CPU_ONLY, _NO_DRIVER),
        vague=True,
    ),
    Known(
        "no-backend",
        r"RuntimeError: Unable to initialize backend '",
        (
            Cause(
                "backend-failed",
                "JAX's backend does not start, and the text does not say why",
                "jaxcheck",
            ),
        ),
        vague=True,
    ),
    Known("cuda-failed", r"CUDA backend failed to initialize", (_NO_DRIVER, _SHADOWED), vague=True),
    # Settings.
    Known(
        "rocm",
        r"Unable to initialize backend 'rocm'.{0,300}?\(set JAX_PLATFORMS=",
        (
            Cause(
                "jax-platforms-gpu", "JAX_PLATFORMS=gpu makes JAX start AMD's ROCm too, which fails"
            ),
        ),
    ),
    Known(
        "cuda-unknown",
        r"Backend 'cuda' is not in the list of known backends",
        (_CPU_ONLY,),
        vague=True,
    ),
    Known(
        "bad-platform",
        r"Backend '((?!rocm'|cuda')[^']{0,30})' is not in the list of known backends",
        (Cause("jax-platforms-invalid", 'JAX_PLATFORMS lists "{0}", which is no backend'),),
    ),
    Known("gpu-requested", r"Unknown backend: 'gpu' requested", (_CPU_ONLY, _NO_FILES), vague=True),
    Known(
        "both-fractions",
        r"XLA_CLIENT_MEM_FRACTION is specified together",
        (
            Cause(
                "memory-fraction-conflict",
                "XLA_CLIENT_MEM_FRACTION and XLA_PYTHON_CLIENT_MEM_FRACTION are both set",
            ),
        ),
    ),
    Known(
        "bad-fraction",
        r"(?:generate_pjrt_gpu_plugin_options|"
        r"xla_cuda\d\d\.initialize\(\)).{0,1500}?could not convert string to float: '([^']{0,20})'",
        (
            Cause(
                "memory-fraction-invalid",
                'XLA_PYTHON_CLIENT_MEM_FRACTION (or XLA_CLIENT_MEM_FRACTION) is "{0}", which is '
                "not a number",
            ),
        ),
    ),
    Known(
        "bad-allocator",
        r"XLA_PYTHON_CLIENT_ALLOCATOR env var must be",
        (Cause("allocator-invalid", "XLA_PYTHON_CLIENT_ALLOCATOR names no allocator"),),
    ),
    Known(
        "bad-flag",
        r"Unknown flags? in XLA_FLAGS: (-{0,2}[a-z0-9_]{1,80})",
        (Cause("xla-flags-invalid", "XLA_FLAGS holds {0}, which this XLA does not know"),),
    ),
    # Packages.
    Known(
        "pip-conflict",
        rf"jax-cuda\d\d-plugin.{{0,120}}?but you have (nvidia-[a-z-]{{1,30}}?(?:cu1\d)?) {_V}",
        (Cause("wheel-too-old", "Another package has installed {0} {1}, which does not fit JAX"),),
    ),
    Known(
        "no-jaxlib-module",
        r"No module named 'jaxlib'|jax requires jaxlib to be installed",
        (Cause("jaxlib-mismatch", "jaxlib is missing"),),
    ),
    Known(
        "old-python",
        r"jax(?:lib)?(?:\[\w{1,9}\])?[=<>\d.]{0,14} depends on Python >= (3\.\d{1,2})",
        (Cause("python-too-old", "That JAX needs Python {0} or later"),),
    ),
    Known(
        "no-jax",
        r"No module named 'jax'|jax: \[NOT FOUND\]",
        (Cause("jax-missing", "JAX is not installed in this Python"),),
    ),
    Known(
        "old-jaxlib",
        rf"jaxlib is version {_V}, but this version of jax requires version >= {_V}",
        (Cause("jaxlib-mismatch", "jaxlib {0} is too old for this jax, which needs {1}"),),
    ),
    Known(
        "new-jaxlib",
        rf"jaxlib version {_V} is newer than and incompatible with jax version {_V}",
        (Cause("jaxlib-mismatch", "jaxlib {0} is newer than jax {1}"),),
    ),
    Known(
        "plugin-version",
        rf"_plugin version {_V} is installed, but it is not compatible with the installed jaxlib "
        rf"version {_V}",
        (Cause("plugin-mismatch", "JAX's CUDA plugin is {0}, but jaxlib is {1}"),),
    ),
    Known(
        "plugin-option",
        r"Unexpected option name passed to PJRT_Client_Create|Mismatched PJRT plugin",
        (_SKEW,),
        vague=True,
    ),
    Known(
        "two-plugins",
        r"PJRT_Api already exists for device type cuda",
        (
            Cause(
                "plugins-conflict",
                "The plugins for CUDA 12 and CUDA 13 are both installed",
                severity="warning",
            ),
        ),
    ),
    Known(
        "no-extra",
        r"jax [\d.]{1,12} does not provide the extra '(cuda[\w-]{0,12})'",
        (
            Cause(
                "jax-cpu-only",
                "This jax has no extra {0}, so pip installed the CPU-only build",
                _PIP,
            ),
            Cause(
                "windows-no-cuda",
                "This is Windows itself, where JAX has no CUDA build",
                'python -c "import sys; print(sys.platform)"',
            ),
        ),
    ),
    Known(
        "no-solution",
        r"No solution found when resolving dependencies",
        (
            Cause(
                "wheel-too-old",
                "Another package, such as torch, pins an NVIDIA package that JAX needs newer",
                "uv pip tree --invert",
            ),
        ),
        vague=True,
    ),
    Known(
        "numpy-abi",
        r"compiled using NumPy 1\.x cannot be run in",
        (
            Cause(
                "dependency-unmet", "A package that was built for NumPy 1 is running with NumPy 2"
            ),
        ),
    ),
    Known(
        "nvcc-namespace",
        r"cuda_nvcc\.__file__.{0,1500}?NoneType",
        (
            Cause(
                "known-bad-release",
                "jax 0.4.35 crashes on import beside this nvidia-cuda-nvcc package",
            ),
        ),
    ),
    Known(
        "no-avx",
        r"built using AVX instructions",
        (Cause("cpu-no-avx", "This processor lacks AVX, or Python runs through Rosetta"),),
    ),
    # The driver.
    Known(
        "cuinit",
        r"cuInit(?:\(0\))?.{0,80}?(?:CUDA_ERROR_([A-Z_]{1,40})|(?:UNKNOWN ERROR \(|"
        r"Unknown CUDA error )(\d{1,3}))",
    ),
    Known("smi-mismatch", r"Driver/library version mismatch|does not match DSO version"),
    Known("smi-not-loaded", r"couldn't communicate with the NVIDIA driver"),
    Known(
        "no-device",
        r"CUDA_ERROR_NO_DEVICE",
        (_HIDDEN, Cause("driver-not-loaded", "The driver's kernel module is not loaded", _SMI)),
    ),
    Known(
        "no-libcuda",
        r"cuInit.{0,120}?(?:\(303\)|error 303)|libcuda\.so\.1: cannot open",
        (
            Cause(
                "libcuda-missing",
                "The driver's libcuda is missing, as in a container without --gpus or on a login "
                "node",
                _SMI,
            ),
        ),
    ),
    Known("untranslated", r"exception could not be translated", (_HIDDEN, _NO_DRIVER), vague=True),
    Known("no-visible", r"No visible GPU devices", (_HIDDEN, _NO_DRIVER), vague=True),
    Known(
        "old-driver",
        r"cudaErrorInsufficientDriver|driver version is insufficient",
        (_OLD_DRIVER._replace(settle=None),),
    ),
    Known(
        "old-gpu",
        r"(?:unsupported architecture \(compute_|Value 'sm_|Unsupported gpu architecture '(?:sm|"
        r"compute)_)([3-7])(\d)(?!\d)",
        (Cause("gpu-too-old", "This CUDA has dropped GPUs of compute capability {0}.{1}"),),
    ),
    Known(
        "new-gpu",
        r"(?:unsupported architecture \(compute_|Value 'sm_|Unsupported gpu architecture '(?:sm|"
        r"compute)_|does not support CC )(1\d|[89])\.?(\d)",
        (Cause("gpu-too-new", "This CUDA is too old for GPUs of compute capability {0}.{1}"),),
    ),
    Known(
        "no-kernel",
        r"no kernel image is available|CUDA_ERROR_NO_BINARY_FOR_GPU",
        (_NEW_GPU, _OLD_DRIVER),
    ),
    Known(
        "no-symbol",
        r"failed to get PTX kernel|Could not find the corresponding function",
        (_NEW_GPU, _OLD_DRIVER),
    ),
    Known(
        "no-toolkit",
        r"could not select device driver.{0,60}?gpu",
        (Cause("container-toolkit-missing", "Docker lacks the NVIDIA Container Toolkit"),),
    ),
    Known(
        "busy",
        r"CUDA_ERROR_DEVICE_UNAVAILABLE|is/are busy or unavailable",
        (
            Cause(
                "compute-mode-blocks",
                "The GPU's compute mode keeps this process out",
                "nvidia-smi --query-gpu=compute_mode --format=csv",
            ),
        ),
    ),
    Known(
        "smi-failed",
        r"Failed to initialize NVML: (?!Driver/library)",
        (
            Cause(
                "nvidia-smi-failed",
                "nvidia-smi cannot reach the driver. In a container, restart the container",
            ),
        ),
    ),
    Known(
        "no-smi",
        r"nvidia-smi: (?:command )?not found|command not found: nvidia-smi",
        (
            Cause("driver-missing", "The NVIDIA driver is not installed", "lspci | grep -i nvidia"),
            _NO_FILES,
        ),
        vague=True,
    ),
    # Libraries.
    Known(
        "older-than-build",
        r"Found (\w{3,8}) version (\d{1,6}), but JAX was built against version (\d{1,6})",
        (
            Cause(
                "library-shadowed",
                "{0} {1} from LD_LIBRARY_PATH is loaded, and JAX needs {2}",
                _PATH,
            ),
            Cause("library-too-old", "The installed {0} is too old for this JAX", _PIP),
        ),
    ),
    Known("nvjitlink", r"undefined symbol: __nvJitLink", (_NVJITLINK._replace(settle=None),)),
    Known(
        "no-cusparse",
        r"Unable to load cuSPARSE",
        (_NVJITLINK, Cause("wheel-missing", "The package nvidia-cusparse is not installed", _PIP)),
    ),
    Known(
        "no-cupti",
        r"Unable to load cuPTI",
        (
            _NO_DRIVER._replace(title="There is no working NVIDIA driver, which CUPTI needs"),
            Cause("wheel-missing", "The package nvidia-cuda-cupti is not installed", _PIP),
        ),
        vague=True,
    ),
    Known(
        "no-library",
        r"Unable to load (cuDNN|cuBLAS|cuFFT|cuSOLVER|CUDA)\.",
        (Cause("wheel-missing", "NVIDIA's package for {0} is not installed", _PIP), _SHADOWED),
    ),
    Known(
        "old-cudnn",
        rf"Loaded runtime CuDNN library: {_V} but source was compiled with: {_V}",
        (Cause("library-too-old", "cuDNN {0} is loaded, and this JAX needs {1}"),),
        live=True,
    ),
    Known(
        "outdated",
        r"Outdated (\w{1,10}) installation",
        (
            Cause(
                "library-shadowed",
                "An older {0} was loaded first, from LD_LIBRARY_PATH or by TensorFlow or torch",
                _PATH,
            ),
            Cause("library-too-old", "The installed {0} is too old for this JAX", _PIP),
        ),
    ),
    Known(
        "other-cublas",
        r"Could not load library libcublas(?:Lt)?\.so\.(\d\d)",
        (
            Cause(
                "cudnn-wrong-cuda",
                "This cuDNN was built for CUDA {0}, and JAX for another CUDA",
                "jaxcheck --quick",
            ),
            Cause(
                "library-missing",
                "cuBLAS {0} is not on the loader's path",
                "/sbin/ldconfig -p | grep cublas",
            ),
        ),
    ),
    Known(
        "no-file",
        r"(?<!dlerror:)(libcu(?!da\.|"
        r"blasLt)[a-zA-Z_]{1,20}\.so[\d.]{0,8}): cannot open shared object file",
        (Cause("library-missing", "The loader cannot find {0}"),),
    ),
    Known(
        "no-dnn",
        r"DNN library initialization failed",
        (_OLD_CUDNN, _GREEDY, _OLD_DRIVER),
        vague=True,
    ),
    Known(
        "cusolver",
        r"cuSolver internal error",
        (Cause("libraries-mismatched", "cuBLAS is too old for cuSOLVER", _PIP), _GREEDY),
        vague=True,
    ),
    Known(
        "old-ptxas",
        rf"Invoking ptxas with version {_V}",
        (Cause("ptxas-unfit", "XLA compiles with an old ptxas, {0}", severity="warning"),),
    ),
    Known(
        "ptx-version",
        r"Unsupported \.version \d",
        (Cause("ptxas-unfit", "XLA compiles with a ptxas that is too old"),),
    ),
    Known(
        "no-ptxas",
        r"Couldn't (?:invoke|find a suitable version of) ptxas|No PTX compilation provider",
        (Cause("ptxas-missing", "NVIDIA's ptxas cannot be found"),),
    ),
    Known(
        "no-libdevice",
        r"libdevice not found|Can't find libdevice",
        (Cause("libdevice-missing", "NVIDIA's libdevice cannot be found"),),
    ),
    # Memory.
    Known(
        "no-context",
        r"(?:Failed to create stream executor|no supported devices found|"
        r"StreamExecutor for CUDA).{0,200}?CUDA_ERROR_OUT_OF_MEMORY",
        (_FULL._replace(settle=None),),
    ),
    Known(
        "pool-refused",
        r"[Ff]ailed to allocate (?:device memory of "
        r")?([\d.]{1,8}[GM]i?B?).{0,120}?CUDA_ERROR_OUT_OF_MEMORY",
        (
            Cause(
                "memory-overcommitted",
                "JAX asked for {0} at once, more than was free: see XLA_PYTHON_CLIENT_MEM_FRACTION",
                "env | grep MEM_FRACTION",
                "warning",
            ),
            Cause(
                "keras3-takes-all-memory",
                "The R package keras3 1.5.0 or 1.5.1 set that fraction to 1.00",
                "Rscript -e 'packageVersion(\"keras3\")'",
                "warning",
            ),
        ),
    ),
    Known(
        "out-of-memory",
        r"RESOURCE_EXHAUSTED: Out of memory while trying to allocate",
        (
            Cause(
                "gpu-memory-full",
                "The work needs more GPU memory than JAX has: use smaller batches, or free the GPU",
                _SMI,
            ),
        ),
    ),
    # Keras and R.
    Known(
        "no-tensorflow",
        r"No module named 'tensorflow['.]|Valid installation of TensorFlow not found",
        (
            Cause(
                "keras-backend-not-jax",
                "Keras chose TensorFlow, because KERAS_BACKEND does not say jax",
                "env | grep KERAS_BACKEND",
            ),
            _WRONG_PYTHON,
        ),
    ),
    Known(
        "keras-locked",
        r"backend must be set before keras has",
        (Cause("keras-backend-not-jax", "Keras was imported before use_backend() ran"),),
    ),
    Known(
        "bad-backend",
        r"(?:Unsupported backend|Unable to import backend) ?: ?'?([A-Za-z]{1,12})",
        (
            Cause(
                "keras-backend-invalid",
                "KERAS_BACKEND or keras.json names a backend that Keras does not have",
            ),
        ),
    ),
    Known(
        "spmd-mode",
        r"has no attribute 'spmd_mode'",
        (Cause("keras-too-old", "This Keras is too old for this JAX"),),
    ),
    Known(
        "two-keras",
        r"Only input tensors may be passed as positional arguments",
        (
            Cause(
                "keras-and-keras3",
                "The old R package keras is loaded, beside or instead of keras3",
                "Rscript -e 'packageVersion(\"keras\")'",
            ),
        ),
    ),
    Known(
        "no-libpython",
        r"Python shared library not found|libpython: \[NOT FOUND\]|"
        r"was not built with a shared library",
        (Cause("libpython-missing", "This Python has no shared library, so R cannot load it"),),
    ),
    Known(
        "old-symbols",
        r"[`'‘]((?:GLIBCXX|CXXABI|OPENSSL)_[\d.]{1,10})['’] not found",
        (
            Cause(
                "r-library-clash",
                "A library that the host program, such as R, has already loaded lacks {0}",
            ),
        ),
    ),
    Known(
        "two-torches",
        r"libtorch\w{0,20}\.so: undefined symbol",
        (Cause("r-library-clash", "R's torch and Python's torch are in the same session"),),
    ),
    Known(
        "no-environment",
        r"could not find a Python environment for /",
        (
            Cause(
                "reticulate-too-old",
                "reticulate is too old for uv 0.8",
                "Rscript -e 'packageVersion(\"reticulate\")'",
            ),
        ),
    ),
    Known(
        "no-imp",
        r"No module named 'imp'",
        (Cause("reticulate-too-old", "reticulate is too old for Python 3.12"),),
    ),
    Known(
        "corrupt-frame",
        r"corrupt data frame: columns will be truncated",
        (
            Cause(
                "reticulate-too-old",
                "reticulate is too old for NumPy 2",
                "Rscript -e 'packageVersion(\"reticulate\")'",
            ),
        ),
    ),
    Known(
        "python-not-found",
        r"Installation of Python not found",
        (
            Cause(
                "managed-env-not-built",
                "reticulate could not build its Python environment",
                _DIAGNOSE,
            ),
        ),
        vague=True,
    ),
    Known(
        "python-gone",
        r"Python specified in RETICULATE_PYTHON \(.{0,300}?\) does not exist",
        (Cause("python-missing", "RETICULATE_PYTHON names a Python that does not exist"),),
    ),
    Known(
        "request-ignored",
        r"will be ignored because the environment variable RETICULATE_PYTHON",
        (
            Cause(
                "python-request-ignored",
                "RETICULATE_PYTHON overrides your use_python()",
                severity="warning",
            ),
        ),
    ),
    Known("segfault", r"Segmentation fault|caught segfault", (_SKEW, _SHADOWED), vague=True),
    Known(
        "harmless",
        r"Unable to register cu(?:DNN|FFT|BLAS) factory|computation placer already registered|"
        r"Unable to initialize backend 'tpu'|TF-TRT Warning|dlerror: libcudart|"
        r"older than the (?:ptxas|PTX compiler)|"
        r"successful NUMA node read",
        (Cause("harmless-message", "A message that looks alarming is harmless", severity="note"),),
    ),
)

SHOWS_DEVICE = {
    "on-gpu": "gpu", "on-cpu": "cpu", "no-jaxlib": "cpu", "no-gpu-found": "cpu",
    "cuda-failed": "cpu",
    "no-backend": "none", "bad-flag": "none", "old-jaxlib": "none", "new-jaxlib": "none",
}  # fmt: skip
