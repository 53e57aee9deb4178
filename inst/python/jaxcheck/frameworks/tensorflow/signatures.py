"""Messages of TensorFlow. Source: staged failures of 2.16 to 2.22, and public bug reports."""

from __future__ import annotations

from jaxcheck.cuda.signatures import GPUS_HIDDEN, NOT_GIVEN, SHADOWED
from jaxcheck.records.signatures import SEE_PIP, VERSION, Cause, printed_by, signature

_SEE = "jaxcheck --backend tensorflow --quick"
_CPU_ONLY = Cause("tensorflow-cpu-only", "TensorFlow is the CPU-only build", SEE_PIP)
_NO_WHEELS = Cause(
    "library-missing", "A CUDA library is not installed; tensorflow[and-cuda] brings them", _SEE
)
_LOST = Cause(
    "wheel-not-found", "This is TensorFlow 2.16 or 2.21, which miss their own NVIDIA packages", _SEE
)

SIGNATURES = (
    *printed_by("tensorflow",
        signature("on-tf-gpu",
            r"PhysicalDevice\(name='/physical_device:GPU:\d|(?:Created device|Created TensorFlow "
            r"device \() (?:/job:localhost|/device:GPU)"),
        signature("on-tf-cpu",
            r"list_physical_devices\([\"']GPU[\"']\)\)?\"?(?:\[\]|list\(\))|"
            r"Num GPUs(?: Available)?: 0|\[PhysicalDevice\(name='/physical_device:CPU:0', "
            r"device_type='CPU'\)\]|is_gpu_available\(\)\)?(?:\[1\])?F(?:alse|ALSE)",
            _CPU_ONLY, _NO_WHEELS, GPUS_HIDDEN, *NOT_GIVEN, vague=True),
        signature("tf-no-file",
            r"Could not load dynamic library '(libcu(?!da\.)[a-zA-Z]{1,12}\.so[\d.]{0,8})'; "
            r"dlerror: \1: cannot open.{0,4000}?Cannot dlopen some GPU",
            _NO_WHEELS._replace(title="{0} cannot be found; tensorflow[and-cuda] brings it"),
            _LOST),
        signature("tf-no-dll", r"Could not load dynamic library '(cu\w{1,20}\.dll)'.{0,4000}?"
            r"Cannot dlopen some GPU|Could not find '?(cu(?:DNN |dnn64_|dart64_)\d{1,3})",
            Cause("library-missing", "CUDA's {0}{1} is not installed, or not on PATH",
                  "where cudnn*")),
        signature("tf-no-libraries",
            r"Cannot dlopen some GPU libraries|Skipping registering GPU", _NO_WHEELS, _LOST,
            SHADOWED, vague=True),
        signature("tf-no-cudart", r"Could not find cuda drivers on your machine", _NO_WHEELS,
            vague=True),
        signature("tf-hidden",
            r"CUDA_VISIBLE_DEVICES is set to (?:an empty string|-1) - this hides",
            GPUS_HIDDEN._replace(settle=None)),
        signature("tf-old-gpu",
            r"Ignoring visible gpu device.{0,300}?with Cuda compute capability (\d\.\d)",
            Cause("gpu-too-old", "This TensorFlow has no code for compute capability {0}")),
        signature("tf-bad-ptx", r"cuModuleLoadData.{0,40}?CUDA_ERROR_INVALID_PTX",
            Cause("gpu-code-missing",
                  "This TensorFlow has no code that the GPU can run, as on RTX 50 before 2.21")),
        signature("tf-by-ptx",
            r"not built with CUDA kernel binaries compatible with compute capability (\d\d?\.\d)",
            Cause("gpu-code-missing",
                  "This TensorFlow has no code for compute capability {0}, so the driver must "
                  "compile it", severity="warning")),
        signature("tf-growth", r"ALLOW_GROWTH environment variable is set but could not be parsed",
            Cause("growth-still-off", 'TF_FORCE_GPU_ALLOW_GROWTH takes only "true" or "false"',
                  severity="warning")),
        signature("tf-legacy", r"TF_USE_LEGACY_KERAS set to True, but you do not have the tf_keras|"
            r"install the backwards-compatible tf-keras|No module named 'tf_keras'|"
            r"Keras cannot be imported\. Check that it is installed",
            Cause("legacy-keras-missing", "The code needs Keras 2, whose package is not installed",
                  install=("tf-keras",))),
        signature("tf-metal", r"NotFoundError: dlopen\(.{0,300}?libmetal_plugin|"
            r"platform is already registered with name: \"METAL\"",
            Cause("tensorflow-metal-unfit", "tensorflow-metal does not fit this TensorFlow")),
        signature("tf-metal-xla", r"could not find registered platform with id",
            Cause("tensorflow-metal-unfit", "tensorflow-metal cannot run what XLA compiles",
                  SEE_PIP)),
        signature("tf-twice", r"Another metric with the same name already exists",
            Cause("dependency-unmet", "Keras is not the release that belongs to this TensorFlow",
                  "pip check")),
        signature("tf-too-late", r"(?:Physical|Visible|Virtual) devices cannot be modified after",
            Cause("variable-too-late", "The GPU was configured after TensorFlow had started")),
        signature("tf-runtime", r"Failed to load the native TensorFlow runtime",
            Cause("import-failed", "TensorFlow's own library cannot be loaded", _SEE), vague=True),
        signature("tf-dll", r"DLL load failed while importing _pywrap_tensorflow_internal",
            Cause("r-library-clash",
                  "The program that hosts Python, such as RStudio, has loaded an older C++ runtime",
                  'python -c "import tensorflow"', severity="warning")),
        signature("tf-no-runtime", r"Could not find the DLL\(s\) 'msvcp140",
            Cause("windows-dll-missing", "Microsoft's Visual C++ runtime is not installed")),
    ),
    # Any backend may import TensorFlow, for tf.data or for keras-hub.
    signature("old-protobuf",
        rf"when loading tensorflow/.{{0,200}}?gencode {VERSION} runtime {VERSION}",
        Cause("dependency-unmet", "TensorFlow needs protobuf {0}, and {1} is installed")),
    signature("other-text", r"tensorflow_text/.{0,120}?\.so: undefined symbol|"
        r"_regex_split_ops\.so: undefined symbol",
        Cause("tensorflow-text-mismatch", "tensorflow-text was built for another TensorFlow")),
    signature("no-text", r"requires (?:the )?(?:`tensorflow` and )?`tensorflow-text`",
        Cause("tensorflow-text-mismatch", "tensorflow-text is missing, or cannot be imported",
              'python -c "import tensorflow_text"'), vague=True),
    signature("two-llvms", r"Option '[\w-]{1,60}' registered more than once",
        Cause("import-order-crash",
              "Two copies of LLVM are in the process, as when triton follows TensorFlow 2.21")),
)  # fmt: skip

# Only for a rehearsal: whoever pastes these wants a GPU.
HARMLESS_WITHOUT_A_GPU = (
    signature("no-cudart", r"Could not find cuda drivers on your machine"),
    signature("no-cuinit", r"failed call to cuInit"),
)

SHOWS_DEVICE = {
    "on-tf-gpu": "gpu", "on-tf-cpu": "cpu", "tf-no-file": "cpu", "tf-no-dll": "cpu",
    "tf-no-libraries": "cpu", "tf-no-cudart": "cpu", "tf-hidden": "cpu", "tf-old-gpu": "cpu",
    "tf-dll": "none", "tf-no-runtime": "none", "tf-metal": "none",
}  # fmt: skip
