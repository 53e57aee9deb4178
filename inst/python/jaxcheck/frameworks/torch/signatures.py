"""Messages of PyTorch. Source: staged failures of 2.4 to 2.16, and its own source."""

from __future__ import annotations

from jaxcheck.cuda.signatures import GPUS_HIDDEN, NO_DRIVER, NOT_GIVEN, OLD_DRIVER, SHADOWED
from jaxcheck.records.signatures import (
    SEE_PIP,
    SEE_SMI,
    Cause,
    printed_by,
    seen_in_script,
    signature,
)

_CPU_ONLY = Cause("torch-cpu-only", "PyTorch is the CPU-only build")
_ASKED = r"""torch[.$]cuda[.$]is_available\(\)\)?["']?(?:\[1\])?"""

SIGNATURES = printed_by("torch",
    signature("on-torch-gpu", _ASKED + "(?:True|TRUE)"),
    signature("on-torch-cpu", _ASKED + "(?:False|FALSE)|Is CUDA available: False|"
        r"but torch\.cuda\.is_available\(\) is False",
        _CPU_ONLY._replace(settle='python -c "import torch; print(torch.version.cuda)"'),
        OLD_DRIVER, GPUS_HIDDEN, *NOT_GIVEN, vague=True),
    signature("torch-no-cuda",
        r"Torch not compiled with CUDA enabled|CUDA used to build PyTorch: None|"
        r"PyTorch was compiled without CUDA", _CPU_ONLY),
    signature("torch-old-driver", r"driver on your system is too old \(found version (\d\d)0(\d)0",
        Cause("driver-too-old", "This PyTorch needs a driver for a CUDA after {0}.{1}")),
    signature("torch-no-init", r"CUDA initialization: (?:CUDA unknown error|Unexpected error from|"
        r"CUDA driver initialization failed)|CUDA unknown error - this may be due", NO_DRIVER,
        vague=True),
    signature("torch-no-gpu", r"No CUDA GPUs are available", GPUS_HIDDEN, NO_DRIVER, *NOT_GIVEN,
        vague=True),
    signature("torch-old-gpu",
        r"(?:of compute capability \(CC\)|with CUDA capability sm_|"
        r"is of cuda capability) ([3-7])\.?(\d)(?!\d)",
        Cause("gpu-too-old", "This PyTorch has no code for compute capability {0}.{1}")),
    signature("torch-new-gpu",
        r"(?:of compute capability \(CC\)|with CUDA capability sm_) (1\d|[89])\.?(\d)",
        Cause("gpu-code-missing", "This PyTorch has no code for compute capability {0}.{1}")),
    signature("torch-cudnn", r"cuDNN version incompatibility(?!.{0,600}?Looks like your LD_)",
        Cause("library-too-old", "The cuDNN that is loaded is not one that this PyTorch accepts")),
    signature("torch-allocator", r"Unrecognized key '.{0,80}?' in (?:CUDA )?allocator|Unrecognized "
        r"CachingAllocator option|in ConfigTokenizer|Unknown allocator backend",
        Cause("torch-allocator-invalid",
              "PYTORCH_CUDA_ALLOC_CONF or PYTORCH_ALLOC_CONF holds what PyTorch rejects")),
    signature("torch-device", r"device type at start of device string",
        Cause("torch-device-invalid", "KERAS_TORCH_DEVICE, or your code, names no device of torch",
              seen_in_script("KERAS_TORCH_DEVICE"))),
    signature("torch-other-cudnn", r"Looks like your LD_LIBRARY_PATH contains incompatible version",
        SHADOWED._replace(settle=None)),
    signature("torch-new-cudnn", r"is not compatible with devices with SM < 7\.5",
        Cause("cudnn-too-new-for-gpu", "This cuDNN has dropped the GPU")),
    signature("torch-no-nvml", r"Can't initialize NVML",
        Cause("container-lost-gpu", "The container has lost its access to the GPU", SEE_SMI),
        NO_DRIVER, vague=True),
    signature("torch-nccl", r"libtorch_cuda\.so: undefined symbol: (?:nccl|cu)",
        Cause("libraries-mismatched", "An NVIDIA library is older than this PyTorch's", SEE_PIP),
        SHADOWED),
    signature("torch-lost", r"lib[\w.\*\[\]-]{1,30} not found in the system path",
        Cause("wheel-missing", "One of NVIDIA's packages is not installed", SEE_PIP)),
    signature("torch-companion", r"operator torchvision::nms does not exist|"
        r"torch(?:vision|audio).{0,80}?\.so: undefined symbol|"
        r"compiled with different CUDA (?:major "
        r")?versions",
        Cause("dependency-unmet", "torchvision or torchaudio was built for another PyTorch",
              "pip check")),
    signature("other-torch", r"libtorch\w{0,20}\.so: undefined symbol",
        Cause("dependency-unmet", "Two PyTorch installations are mixed, as when R's torch is "
              "loaded too", SEE_PIP), vague=True),
    signature("torch-no-omp", r"fbgemm\.dll\" or one of its dependencies",
        Cause("windows-dll-missing", "PyTorch 2.4.0 needs a library that Windows lacks", SEE_PIP,
              install=("torch>=2.4.1",))),
    signature("torch-damaged", r"Failed to load PyTorch C extensions|torch is not fully installed",
        Cause("package-damaged", "PyTorch's files are incomplete, or a folder hides them",
              SEE_PIP)),
    signature("no-torch", r"No module named 'torch'|Python module torch was not found",
        Cause("torch-missing", "PyTorch is not installed in this Python")),
    signature("in-cuda-init", r"torch\._C\._cuda_init\(\)", NO_DRIVER, GPUS_HIDDEN, *NOT_GIVEN,
        vague=True),
)  # fmt: skip

SHOWS_DEVICE = {
    "on-torch-gpu": "gpu", "on-torch-cpu": "cpu", "torch-old-driver": "cpu", "torch-no-init": "cpu",
}  # fmt: skip
