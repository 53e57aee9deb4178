"""Messages of NVIDIA's driver, libraries and compiler."""

from __future__ import annotations

from collections.abc import Iterable

from jaxcheck.records.signatures import (
    SEE_PATH,
    SEE_PIP,
    SEE_SMI,
    VERSION,
    Cause,
    Hint,
    seen_in_script,
    signature,
)

from .releases import Component

NO_FILES = Cause(
    "device-files-missing",
    "The GPU's device files are missing, as in a container without --gpus",
    "ls /dev/nvidia* /dev/dxg",
)
GPUS_HIDDEN = Cause(
    "visible-devices-none",
    "CUDA_VISIBLE_DEVICES hides every GPU",
    seen_in_script("CUDA_VISIBLE_DEVICES"),
)
NO_DRIVER = Cause("cuinit-failed", "The NVIDIA driver does not start", SEE_SMI)
OLD_DRIVER = Cause(
    "driver-too-old",
    "The driver is too old for this CUDA",
    "nvidia-smi --query-gpu=driver_version --format=csv",
)
NEW_GPU = Cause(
    "gpu-too-new",
    "The GPU is newer than the installed CUDA",
    "nvidia-smi --query-gpu=name,compute_cap --format=csv",
)
OLD_GPU = NEW_GPU._replace(id="gpu-too-old", title="The GPU is too old for this build")
JETSON = Cause(
    "jetson-needs-own-build",
    "PyPI's {name} has no code for a Jetson's GPU",
    "cat /etc/nv_tegra_release",
)
# Each counts only where the text shows such a place.
NOT_GIVEN = (
    Cause("container-without-gpu", "The container was started without a GPU", SEE_SMI),
    Cause("apptainer-without-nv", "Apptainer was started without --nv", SEE_SMI),
    Cause(
        "slurm-job-without-gpu", "The Slurm job was given no GPU", "scontrol show job $SLURM_JOB_ID"
    ),
)
_NO_LIBCUDA = Cause(
    "libcuda-missing",
    "The driver's libcuda is missing, as in a container without --gpus or on a login node",
    SEE_SMI,
)
_NOT_LOADED = Cause("driver-not-loaded", "The driver's kernel module is not loaded", SEE_SMI)
NOT_INSTALLED = Cause("driver-missing", "The NVIDIA driver is not installed", SEE_SMI)
_NO_CARD = Cause("no-gpu", "This machine has no NVIDIA GPU", SEE_SMI)
_NO_TOOLKIT = Cause("container-toolkit-missing", "Docker lacks the NVIDIA Container Toolkit")
SHADOWED = Cause(
    "library-shadowed",
    "Another CUDA library on LD_LIBRARY_PATH hides the one that {name} installed",
    SEE_PATH,
)
_NVJITLINK = Cause(
    "library-shadowed",
    "An old nvJitLink on LD_LIBRARY_PATH hides the one that {name} installed",
    SEE_PATH,
)

SEE_KERNEL_LOG = "sudo dmesg | grep NVRM"
_WRONG_MODULE = Cause("kernel-module-wrong", "The GPU needs the driver's open kernel module")
# The kernel's own word on a card, which outranks what others make of its absence.
REFUSALS = (
    signature("needs-open", r"requires use of the NVIDIA open kernel module", _WRONG_MODULE),
    signature("needs-closed", r"nvidia\.ko because it does not include the required GPU",
        _WRONG_MODULE._replace(title="The GPU needs the driver's proprietary kernel module")),
    signature("needs-legacy", r"supported through the NVIDIA (\d{3})\.xx Legacy drivers",
        Cause("driver-unfit-for-gpu", "The driver is too new for a GPU, whose last is {0}")),
)  # fmt: skip

SIGNATURES = (
    *REFUSALS,
    signature("smi-no-devices", r"No devices were found|RmInitAdapter failed",
        Cause("nvidia-smi-failed", "The driver runs, but could not start the GPU", SEE_KERNEL_LOG),
        Cause("kernel-module-wrong", "The GPU needs the driver's other kernel module",
              SEE_KERNEL_LOG),
        Cause("driver-unfit-for-gpu", "This driver does not support the GPU", SEE_KERNEL_LOG),
        *NOT_GIVEN),
    signature("said-blackwell", r"(RTX 50[5-9]0|Blackwell|10de:2[9b-f][0-9a-f]{2})"),
    signature("said-open", r"NVIDIA UNIX (Open) Kernel Module"),
    signature("smi-crashed", r"(?:nvidia-smi|====\|) Segmentation fault|"
        r"segmentation fault (?:\(core dumped\))? nvidia-smi",
        Cause("nvidia-smi-failed", "nvidia-smi crashes, though CUDA may work", severity="warning")),
    signature("cuinit", r"cuInit(?:\(0\))?.{0,80}?(?:CUDA_ERROR_([A-Z_]{1,40})|(?:UNKNOWN ERROR \(|"
        r"Unknown CUDA error )(\d{1,3}))"),
    signature("smi-mismatch", r"[Dd]river/library version mismatch|does not match DSO version|"
        r"NVRM: API mismatch"),
    signature("smi-not-loaded", r"couldn't communicate with the NVIDIA driver|"
        r"nvml error: driver not loaded|could not insert 'nvidia'|Module nvidia not found"),
    signature("no-device", r"CUDA_ERROR_NO_DEVICE|cudaErrorNoDevice|no CUDA-capable device is det",
        GPUS_HIDDEN, _NOT_LOADED, *NOT_GIVEN),
    signature("no-libcuda",
        r"cuInit.{0,120}?(?:\(303\)|error 303)|libcuda\.so(?:\.1)?: cannot open|"
        r"unable to find libcuda\.so DSO|cuGetErrorName failed|'nvcuda\.dll'; dlerror",
        _NO_LIBCUDA, NOT_INSTALLED, *NOT_GIVEN),
    signature("no-kernel-driver", r"kernel driver does not appear to be running|"
        r"Found no NVIDIA driver|Could not find any nv files", NOT_INSTALLED, _NO_CARD, _NOT_LOADED,
        *NOT_GIVEN, vague=True),
    signature("no-visible", r"No visible GPU devices", GPUS_HIDDEN, _NO_CARD, NO_DRIVER, *NOT_GIVEN,
        vague=True),
    signature("said-no-gpu", r"(?:machine|host|node|server|laptop) (with(?:out a?| no)|has no) GPU|"
        r"CPU-only (?:machine|host|node|server)"),
    signature("image-needs", r"unsatisfied condition: cuda>=(\d\d\.\d{1,2})",
        Cause("image-needs-newer-driver",
              "The image requires CUDA {0}, and the host's driver is older than that")),
    signature("image-brand", r"requirement error: unsatisfied condition: (?!cuda>=)",
        Cause("image-needs-newer-driver", "The image requires a newer driver than the host's")),
    signature("host-lacks-driver", r"load library failed: libnvidia-ml\.so|"
        r"libnvidia-ml\.so\.1: cannot open", NOT_INSTALLED, _NO_LIBCUDA),
    signature("wsl-adapters", r"WSL environment detected but no adapters",
        Cause("wsl-no-driver", "WSL has no NVIDIA driver to use", SEE_SMI)),
    signature("wsl-link", r"/usr/lib/wsl/lib/libcuda\.so\.1 is not a symbolic link",
        Cause("harmless-message", "WSL's driver library is not a link, which does no harm",
              severity="note")),
    signature("image-has-no-gpu", r"The NVIDIA Driver was not detected",
        NOT_GIVEN[0]._replace(settle=None)),
    signature("forked", r"Cannot re-initialize CUDA in forked subprocess",
        Cause("cuda-after-fork", "A forked process cannot use the CUDA that its parent started")),
    signature("not-initialised", r"CUDA error: initialization error|CUDA_ERROR_NOT_INITIALIZED",
        Cause("cuda-after-fork", "CUDA was started before the process forked", "jaxcheck"),
        NO_DRIVER, vague=True),
    signature("no-such-gpu", r"invalid device ordinal|Invalid device id",
        Cause("visible-devices-cut", "The code asks for a GPU that this process cannot see",
              seen_in_script("CUDA_VISIBLE_DEVICES")), vague=True),
    signature("future-gpu", r"cannot be compiled to future architecture|"
        r"PTX version [\d.]{1,5} does not support target 'sm_",
        Cause("gpu-too-new", "This {name} is too old for the GPU")),
    signature("ptxas-too-old", r"ptxas too old\. Falling back|Your CUDA software stack is old",
        NEW_GPU, Cause("ptxas-unfit", "XLA compiles with an old ptxas", "ptxas --version"),
        vague=True),
    signature("old-driver", r"cudaErrorInsufficientDriver|driver version is insufficient",
        OLD_DRIVER._replace(settle=None)),
    signature("old-gpu",
        r"(?:unsupported architecture \(compute_|Value 'sm_|Unsupported gpu architecture '(?:sm|"
        r"compute)_)([3-7])(\d)(?!\d)",
        Cause("gpu-too-old", "This CUDA has dropped GPUs of compute capability {0}.{1}")),
    signature("new-gpu",
        r"(?:unsupported architecture \(compute_|Value 'sm_|Unsupported gpu architecture '(?:sm|"
        r"compute)_|does not support CC )(1\d|[89])\.?(\d)",
        Cause("gpu-too-new", "This CUDA is too old for GPUs of compute capability {0}.{1}")),
    signature("no-kernel",
        r"no kernel image is available|CUDA_ERROR_NO_BINARY_FOR_GPU", JETSON, NEW_GPU,
        OLD_DRIVER, OLD_GPU),
    signature("no-symbol", r"failed to get PTX kernel|Could not find the corresponding function",
        NEW_GPU, OLD_DRIVER),
    signature("no-toolkit", r"could not select device driver.{0,60}?gpu|unresolvable CDI devices|"
        r"[Uu]nknown (?:or invalid )?runtime (?:name:|specified) nvidia|"
        r"no known GPU vendor found", _NO_TOOLKIT),
    signature("busy", r"CUDA_ERROR_DEVICE_UNAVAILABLE|is/are busy or unavailable",
        Cause("compute-mode-blocks", "The GPU's compute mode keeps this process out",
              "nvidia-smi --query-gpu=compute_mode --format=csv")),
    signature("smi-unknown", r"Failed to initialize NVML: Unknown Error",
        Cause("container-lost-gpu", "The container has lost its access to the GPU", SEE_SMI),
        Cause("nvidia-smi-failed",
              "nvidia-smi cannot reach the driver. In a container, restart the container",
              SEE_SMI)),
    signature("smi-forbidden", r"Failed to initialize NVML: Insufficient Permissions",
        Cause("device-files-forbidden", "You have no permission to use the GPU")),
    signature("smi-failed",
        r"Failed to initialize NVML: (?!Driver/library|Unknown E|Insufficient P)|"
        r"Unable to determine the device handle for GPU",
        Cause("nvidia-smi-failed", "nvidia-smi cannot reach the driver")),
    signature("no-smi", r"nvidia-smi: (?:command )?not found|command not found: nvidia-smi",
        Cause("driver-missing", "The NVIDIA driver is not installed", "lspci | grep -i nvidia"),
        NO_FILES, *NOT_GIVEN, vague=True),
    signature("older-than-build",
        r"Found (\w{3,8}) version (\d{1,6}), but JAX was built against version (\d{1,6})",
        Cause("library-too-old", "The {0} that is loaded, {1}, is too old: {name} needs {2}",
              SEE_PIP),
        Cause("library-shadowed", "That {0} comes from LD_LIBRARY_PATH, and hides {name}'s own",
              SEE_PATH)),
    signature("nvjitlink", r"undefined symbol: __nvJitLink", _NVJITLINK._replace(settle=None)),
    signature("no-cusparse",
        r"Unable to load cuSPARSE|The cuSPARSE library was not found", _NVJITLINK,
        Cause("wheel-missing", "The package nvidia-cusparse is not installed", SEE_PIP)),
    signature("no-cupti", r"Unable to load cuPTI",
        NO_DRIVER._replace(title="There is no working NVIDIA driver, which CUPTI needs"),
        Cause("wheel-missing", "The package nvidia-cuda-cupti is not installed", SEE_PIP),
        vague=True),
    signature("no-library", r"Unable to load (cuDNN|cuBLAS|cuFFT|cuSOLVER|CUDA)\.",
        Cause("wheel-missing", "NVIDIA's package for {0} is not installed", SEE_PIP), SHADOWED),
    signature("old-cudnn",
        rf"Loaded runtime CuDNN library: {VERSION} but source was compiled with: {VERSION}",
        Cause("library-too-old", "cuDNN {0} is loaded, and this {name} needs {1}")),
    signature("other-cudnn", r"Loaded runtime CuDNN library: (\d{4}) \(compat.{0,60}?with (\d{4})",
        Cause("library-too-old", "cuDNN {0} is loaded, and this {name} was built for {1}")),
    signature("outdated", r"Outdated (\w{1,10}) installation",
        Cause("library-shadowed",
              "An older {0} was loaded first, from LD_LIBRARY_PATH or by TensorFlow or torch",
              SEE_PATH),
        Cause("library-too-old", "The installed {0} is too old for this {name}", SEE_PIP)),
    signature("other-cublas", r"Could not load library libcublas(?:Lt)?\.so\.(\d\d)",
        Cause("cudnn-wrong-cuda", "This cuDNN was built for CUDA {0}, and {name} for another CUDA",
              "jaxcheck --quick"),
        Cause("library-missing", "cuBLAS {0} is not on the loader's path",
              "/sbin/ldconfig -p | grep cublas")),
    signature("no-file", r"(?<!dlerror:)(lib(?:nccl|nvrtc|nvJitLink|cu(?!da\.|"
        r"blasLt)[a-zA-Z_]{1,20})\.so[\d.]{0,8}): cannot open shared object file",
        Cause("library-missing", "The loader cannot find {0}")),
    signature("old-ptxas", rf"Invoking ptxas with version {VERSION}",
        Cause("ptxas-unfit", "XLA compiles with an old ptxas, {0}", severity="warning")),
    signature("ptx-version", r"Unsupported \.version \d|has a bug that we think can affect XLA",
        Cause("ptxas-unfit", "XLA compiles with a ptxas that is too old, or faulty")),
    signature("no-ptxas",
        r"Couldn't (?:invoke|find a suitable version of) ptxas|No PTX compilation provider|"
        r"Failed to launch ptxas",
        Cause("ptxas-missing", "NVIDIA's ptxas cannot be found")),
    signature("no-libdevice", r"libdevice not found|Can't find libdevice",
        Cause("libdevice-missing", "NVIDIA's libdevice cannot be found")),
)  # fmt: skip

NO_KERNEL = Hint("kernel image|ptx")
OF_CUDNN = Hint("(?<!one)DNN")
NEW_ARCHITECTURE = Hint("kernel image|ptx|sm_1|compute_1")
SLOW_TO_COMPILE = Hint(f"{NEW_ARCHITECTURE.pattern}|did not answer")
OF_COMPILER = Hint("ptx|libdevice")
OF_PTXAS = Hint("ptx")
OF_CUINIT = Hint("cuInit|No visible GPU")
GPU_IS_BUSY = Hint("UNAVAILABLE")
OF_OTHER_WHEELS = Hint("ptx|nccl|nvrtc")
OUT_OF_MEMORY = Hint("OUT_OF_MEMORY|RESOURCE_EXHAUSTED|CUDA (error: )?out of memory")


def mention_of(components: Iterable[Component]) -> Hint:
    """JAX writes cuSOLVER's functions as gpusolver*, so the `cu` is left off."""
    stems = "|".join(component.stem.removeprefix("cu") for component in components)
    return Hint(f"(?<![a-z])(lib)?(cu|gpu)?({stems})")  # not oneDNN, nor the pti of "option"
