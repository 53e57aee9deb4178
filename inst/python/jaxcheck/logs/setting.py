"""Where a pasted text comes from: the system, and what kind of machine it is."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence

from jaxcheck.model.shells import shell_of
from jaxcheck.model.snapshot import Container, Host

# What a program says of its system counts first, then the paths in its output, then prose.
_SYSTEMS = (
    {
        "Linux": r"system='Linux'|Platform: \S{1,20}-linux|^\W*Linux \S{1,60} \d",
        "Windows": r"system='Windows'|Platform: \S{1,12}-mingw32|^\s*python:\s+[A-Z]:[/\\]",
        "Darwin": r"system='Darwin'|Platform: \S{1,12}-apple|^libpython:.*\.dylib|^Darwin \d",
    },
    {
        "Linux": r"(?<!\w)/(home|content|usr/lib|usr/local/cuda)/|-linux-gnu|\blib\w{1,30}\.so\.\d",
        "Windows": r"\b[C-H]:[/\\]{1,2}\w|WinError|DLL load failed|\w\.dll\b|win_amd64",
        "Darwin": r"(?<![\w:])/Users/|/opt/homebrew|\.dylib|Python\.framework|\bMETAL\b",
    },
    {"Linux": r"\bWSL|An NVIDIA GPU may be present"},
    {
        "Linux": r"(?i)\b(ubuntu|debian|centos|rhel|fedora|colab|linux)\b",
        "Windows": r"(?i)\bwindows ?(7|10|11|server)\b"
        r"|\b(on|using|under|system:|os:|native) windows(?! of )",
        "Darwin": r"(?i)macos ?\d|\b(system|os): mac(?!hine)|macbook|\b(my|a|m[1-5]) mac\b"
        r"|\bapple m\d",
    },
)
_APPLE_SILICON = r"(?i)\bm[1-5] (mac|pro|max|chip)|apple (m\d|silicon)|arm64|aarch64-apple"
_CONTAINERS: dict[Container, str] = {
    "apptainer": r"(?i:apptainer|singularity(?:[/_>:-]| (?:exec|run|shell|image|container)))"
    r"|\w Singularity",
    "kubernetes": r"(?i)kubernetes|kubectl",
    "docker": r"(?i)docker|nvcr\.io|nvidia/cuda:|\b(in|inside|from) (a|the|my) container",
}
_JETSON = r"(?i)(?<![a-z])(jetson|(agx|nx) orin\b|orin (nano|nx)|tegra|jetpack\W{0,2}\d)"
_NEW_JETSON = r"(?i)\bthor\b|jetpack ?[7-9]"
R_SIGN = re.compile(
    r"reticulate|keras3|RStudio|^Error(:| in )|library\(|^R version \d|\*\*\* caught"
    r"|install\.packages|py_config|sessionInfo|^Warning messages?:"
    r"|install_(torch|keras|tensorflow)\(|[Ll]antern|torch::"
)
_OF_R_TORCH = re.compile(
    r"[Ll]antern|install_torch|torch_is_installed|cuda_is_available|mlverse|torchpkg|torch_tensor\("
    r"|library\((torch|luz|brulee|tabnet)\)|[Tt]orch failed to start|Torch libraries are installed"
)
_OF_PYTHON = re.compile(r"-packages[/\\]torch|import torch|ImportError|ModuleNotFound|keras3")
# Only a CUDA build says any of this.
CUDA_RAN = re.compile(
    r"CudaDevice|GpuDevice|xla_cuda\d|CUDA backend failed|CUDA_ERROR_|cudaError|CU[A-Z]{2,6}_STATUS"
    r"|CuDNN library|_bfc\b|cudart64_|cudnn64_|\+cu\d{2,3}|jaxlib/(cuda|gpu)|cuDNN \d"
)


def is_of_r_torch(text: str) -> bool:
    return bool(_OF_R_TORCH.search(text)) and not _OF_PYTHON.search(text)


def read_host(lines: Sequence[str], note: Callable[[str, str], None]) -> tuple[Host, bool]:
    """And whether the text shows its system. If not, the Host has Linux."""

    def lines_with(pattern: str) -> list[str]:
        return list(filter(re.compile(pattern).search, lines))

    system = None
    for signs in _SYSTEMS:
        found = {name: lines_with(pattern) for name, pattern in signs.items()}
        likeliest = max(found, key=lambda name: len(found[name]))
        if signs is _SYSTEMS[-1] and sum(map(bool, found.values())) > 1:
            break  # as in "it works on my Mac, and not on the Linux server"
        if found[likeliest]:
            system = likeliest
            if system != "Linux":
                note(system.replace("Darwin", "macOS"), found[system][0])
            break
    on_linux = system in (None, "Linux")
    containers = (kind for kind, sign in _CONTAINERS.items() if on_linux and lines_with(sign))
    jetson = lines_with(_JETSON) if on_linux and not lines_with(_NEW_JETSON) else []
    if jetson:
        note("Jetson", jetson[0])
    on_arm = on_linux and lines_with("aarch64") and not lines_with("x86.64")
    host = Host(
        system=system or "Linux",
        machine="aarch64" if on_arm else "",
        shell=shell_of(system or "Linux"),
        apple_silicon=system == "Darwin" and bool(lines_with(_APPLE_SILICON)),
        wsl=on_linux and bool(lines_with(r"\bWSL|/usr/lib/wsl")),
        container=next(containers, None),
        slurm="job" if on_linux and lines_with(r"(?i)slurm|\b(srun|sbatch)\b") else None,
        jetson=bool(jetson),
    )
    return host, system is not None
