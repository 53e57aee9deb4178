"""Messages of JAX and XLA. Source: staged failures of 0.6.1 and 0.12.1, and public bug reports."""

from __future__ import annotations

from jaxcheck.cuda.signatures import GPUS_HIDDEN, NO_DRIVER, NO_FILES, NOT_GIVEN, SHADOWED
from jaxcheck.model.variables import FRACTION, NEW_FRACTION
from jaxcheck.records.signatures import (
    SEE_PIP,
    SEE_PYTHON,
    VERSION,
    Cause,
    Hint,
    printed_by,
    seen_in_script,
    signature,
)

_CPU_ONLY = Cause(
    "jax-cpu-only", "JAX is the CPU-only build; jax[cuda12] or jax[cuda13] is needed", SEE_PIP
)
_PLATFORMS = Cause(
    "jax-platforms-cpu",
    "JAX_PLATFORMS tells JAX to use the CPU",
    seen_in_script("JAX_PLATFORMS", "JAX_PLATFORM_NAME"),
)
_SKEW = Cause("plugin-mismatch", "JAX's CUDA plugin does not match jaxlib", SEE_PIP)
_WINDOWS = Cause(
    "windows-no-cuda", "This is Windows itself, where JAX has no CUDA build", SEE_PYTHON
)
_ASKED = r"""(?:default_backend\(\)|get_backend\(\)[.$]platform)\)?["']?(?:\[1\])?["']?"""

# What JAX says whenever its plugin fails to start, and what XLA says of a flag.
NO_JAXLIB = "CUDA-enabled jaxlib is not installed"
FLAG_COMPLAINT = r"(?:Unknown flags? in XLA_FLAGS|Couldn't interpret value).*"

SIGNATURES = printed_by("jax",
    signature("on-gpu",
        r"(?:CudaDevice|GpuDevice|\[cuda|\[gpu)\(id=\d|device info: (?:NVIDIA|Tesla)|"
        + _ASKED + "gpu"),
    signature("on-other", r"(?:Rocm|Tpu)Device\(id=\d|\[(?:rocm|METAL)\(id=\d"),
    signature("on-cpu", r"CpuDevice\(id=\d|device info: cpu-\d|" + _ASKED + "cpu", _PLATFORMS,
        NO_FILES, _CPU_ONLY, *NOT_GIVEN, vague=True),
    signature("no-jaxlib", NO_JAXLIB, _CPU_ONLY, vague=True),
    signature("no-gpu-found", r"No GPU/TPU found, falling back to CPU", _CPU_ONLY, NO_DRIVER,
        *NOT_GIVEN, vague=True),
    signature("no-backend", r"RuntimeError: Unable to initialize backend '",
        Cause("backend-failed", "JAX's backend does not start, and the text does not say why",
              "jaxcheck"), vague=True),
    signature("cuda-failed", r"CUDA backend failed to initialize", NO_DRIVER, SHADOWED, vague=True),
    signature("rocm", r"Unable to initialize backend 'rocm'.{0,300}?\(set JAX_PLATFORMS=|"
        r"RuntimeError: Unable to initialize backend 'rocm'",
        Cause("jax-platforms-gpu",
              "JAX_PLATFORMS=gpu makes JAX start AMD's ROCm too, which fails")),
    signature("cuda-unknown", r"Backend 'cuda' is not in the list of known backends|"
        r"backend 'cuda':.{0,60}?has no attribute 'GpuAllocatorConfig'|"
        r"Could not find registered platform with name: \"cuda\"", _CPU_ONLY,
        vague=True),
    signature("bad-platform",
        r"Backend '((?!rocm'|cuda')[^']{0,30})' is not in the list of known backends",
        Cause("jax-platforms-invalid", 'JAX_PLATFORMS lists "{0}", which is no backend')),
    signature("gpu-requested", r"Unknown backend:? '?(?:gpu|cuda)", _CPU_ONLY, NO_FILES, *NOT_GIVEN,
        vague=True),
    signature("both-fractions", r"XLA_CLIENT_MEM_FRACTION is specified together",
        Cause("memory-fraction-conflict",
              "XLA_CLIENT_MEM_FRACTION and XLA_PYTHON_CLIENT_MEM_FRACTION are both set")),
    signature("bad-fraction", r"(?:generate_pjrt_gpu_plugin_options|"
        r"xla_cuda\d\d\.initialize\(\)).{0,1500}?could not convert string to float: '([^']{0,20})'",
        Cause("memory-fraction-invalid",
              'XLA_PYTHON_CLIENT_MEM_FRACTION (or XLA_CLIENT_MEM_FRACTION) is "{0}", which is '
              "not a number")),
    signature("bad-allocator", r"XLA_PYTHON_CLIENT_ALLOCATOR env var must be",
        Cause("allocator-invalid", "XLA_PYTHON_CLIENT_ALLOCATOR names no allocator")),
    signature("pip-conflict",
        rf"jax-cuda\d\d-plugin.{{0,120}}?but you have (nvidia-[a-z-]{{1,30}}?(?:cu1\d)?) {VERSION}",
        Cause("wheel-too-old", "Another package has installed {0} {1}, which does not fit JAX")),
    signature("no-jaxlib-module", r"No module named 'jaxlib'|jax requires jaxlib to be installed",
        Cause("jaxlib-mismatch", "jaxlib is missing")),
    signature("old-python",
        r"jax(?:lib)?(?:\[\w{1,9}\])?[=<>\d.]{0,14} depends on Python >= (3\.\d{1,2})",
        Cause("python-too-old", "That JAX needs Python {0} or later")),
    signature("no-jax", r"No module named 'jax'|jax: \[NOT FOUND\]|Python module jax was not found",
        Cause("jax-missing", "JAX is not installed in this Python")),
    signature("old-jaxlib",
        rf"jaxlib is version {VERSION}, but this version of jax requires version >= {VERSION}",
        Cause("jaxlib-mismatch", "jaxlib {0} is too old for this jax, which needs {1}")),
    signature("jaxlib-floor", r"This version of jax requires jaxlib version >=",
        Cause("jaxlib-mismatch", "jaxlib is too old for this jax")),
    signature("new-jaxlib",
        rf"jaxlib version {VERSION} is newer than and incompatible with jax version {VERSION}",
        Cause("jaxlib-mismatch", "jaxlib {0} is newer than jax {1}")),
    signature("plugin-version",
        rf"_plugin version {VERSION} is installed, but it is not compatible with the installed "
        rf"jaxlib version {VERSION}",
        Cause("plugin-mismatch", "JAX's CUDA plugin is {0}, but jaxlib is {1}")),
    signature("plugin-option",
        r"Unexpected option name passed to PJRT_Client_Create|Mismatched PJRT plugin", _SKEW,
        vague=True),
    signature("two-plugins", r"PJRT_Api already exists for device type cuda",
        Cause("plugins-conflict", "The plugins for CUDA 12 and CUDA 13 are both installed",
              severity="warning")),
    signature("no-extra", r"jax [\d.]{1,12} does not provide the extra '(cuda[\w-]{0,12})'",
        Cause("jax-cpu-only", "This jax has no extra {0}, so pip installed the CPU-only build",
              SEE_PIP),
        _WINDOWS, vague=True),
    signature("nvcc-namespace", r"cuda_nvcc\.__file__.{0,1500}?NoneType",
        Cause("known-bad-release",
              "jax 0.4.35 crashes on import beside this nvidia-cuda-nvcc package")),
    signature("untranslated", r"exception could not be translated", GPUS_HIDDEN, NO_DRIVER,
        vague=True),
    signature("early-query", r"gpuDeviceGetAttribute\(.{0,120}?CUDA_ERROR_NOT_INITIALIZED",
        Cause("known-bad-release", "jax 0.4.26 has a known fault: it asks about the GPU too early",
              SEE_PIP, install=("--upgrade", "jax[cuda12]"))),
    signature("metal", r"default_memory_space is not supported|current mps dialect version is|"
        r"METAL.{0,2000}?(?:unknown attribute code|bytecode version \d{1,3} is newer|"
        r"failed to legalize operation)",
        Cause("jax-metal-abandoned", "jax-metal does not work with this JAX")),
    signature("gpu-floor", r"which is lower than the minimum supported compute capability",
        Cause("gpu-too-old", "The GPU is too old for this JAX")),
    signature("bad-library", r"(cuBLAS|cuDNN) .{0,30}?(?:has a known issue|had an issue that|"
        r"had a binary backward)",
        Cause("known-bad-library", "This {0} has a known fault", severity="warning")),
    signature("bad-switch", r"invalid truth value '.{0,40}?' for environment '(JAX_\w{1,50})'",
        Cause("jax-switch-invalid", "{0} is neither true nor false")),
    signature("bad-option", r'Invalid value ".{0,40}?" for JAX flag',
        Cause("jax-option-invalid", "An option of JAX has a value that it rejects")),
    signature("no-default", r"assert _default_backend is not None",
        Cause("jax-platforms-no-gpu", "JAX_PLATFORMS asks for a GPU, and there is none in sight",
              seen_in_script("JAX_PLATFORMS"))),
    signature("no-extension",
        r"cuda_plugin_extension is not found|Plugin module \w{1,40} could not|"
        r"register_custom_(?:call_target|type_id)\w{0,20}\(\): incompatible function arguments|"
        r"Unexpected PJRT_\w{1,40} size|Outdated JAX plugin", _SKEW, vague=True),
    # The last line of a traceback is often cut off.
    signature("in-jaxlib-check", r"in check_jaxlib_version",
        Cause("jaxlib-mismatch", "jax and jaxlib do not match", SEE_PIP), vague=True),
    signature("in-version-check", r"xla_cuda\d\d.__init__\.py\", line \d{1,4}, in _version_check",
        SHADOWED, Cause("wheel-missing", "One of NVIDIA's packages is not installed", SEE_PIP),
        vague=True),
    signature("in-options", r"in generate_pjrt_gpu_plugin_options",
        Cause("memory-fraction-invalid", "A memory setting of JAX has a value that it rejects",
              seen_in_script(FRACTION, NEW_FRACTION)), vague=True),
    signature("plugin-raised", r"Jax plugin configuration error", NO_DRIVER, SHADOWED, _SKEW,
        vague=True),
    signature("pool-refused", r"[Ff]ailed to allocate (?:device memory of "
        r")?([\d.]{1,8}[GM]i?B?).{0,120}?CUDA_ERROR_OUT_OF_MEMORY",
        Cause("memory-overcommitted",
              "JAX asked for {0} at once, more than was free: see XLA_PYTHON_CLIENT_MEM_FRACTION",
              seen_in_script(FRACTION, NEW_FRACTION), "warning"),
        Cause("keras3-takes-all-memory",
              "The R package keras3 1.5.0 or 1.5.1 set that fraction to 1.00",
              'Rscript -e "packageVersion(\'keras3\')"', "warning")),
    signature("segfault", r"Segmentation fault|caught segfault", _SKEW, SHADOWED, vague=True),
)  # fmt: skip

SHOWS_DEVICE = {
    "on-gpu": "gpu", "on-cpu": "cpu", "no-jaxlib": "cpu", "no-gpu-found": "cpu",
    "cuda-failed": "cpu",
    "no-backend": "none", "bad-flag": "none", "old-jaxlib": "none", "new-jaxlib": "none",
}  # fmt: skip

OF_ALLOCATOR = Hint("ALLOCATOR")
OF_PLUGIN = Hint("plugin|PJRT|SIGSEGV")
OF_TWO_PLUGINS = Hint("plugin|PJRT|cudnn")
OF_METAL = Hint("metal|default_memory_space|StableHLO")
