"""The environment variables that bear on a diagnosis, and the ways in which they are misspelt."""

from __future__ import annotations

import itertools
import os
import re

FRACTION = "XLA_PYTHON_CLIENT_MEM_FRACTION"
NEW_FRACTION = "XLA_CLIENT_MEM_FRACTION"
PREALLOCATE = "XLA_PYTHON_CLIENT_PREALLOCATE"
ALLOCATOR = "XLA_PYTHON_CLIENT_ALLOCATOR"
VISIBLE_DEVICES = "CUDA_VISIBLE_DEVICES"
GROWTH = "TF_FORCE_GPU_ALLOW_GROWTH"
LEGACY_KERAS = "TF_USE_LEGACY_KERAS"
TORCH_DEVICE = "KERAS_TORCH_DEVICE"
TORCH_ALLOCATORS = ("PYTORCH_CUDA_ALLOC_CONF", "PYTORCH_ALLOC_CONF")  # the first that is set counts
# C code reads these from the process, so Sys.setenv() reaches them until the backend starts.
READ_BY_C = ("XLA_FLAGS", VISIBLE_DEVICES, "CUDA_DEVICE_ORDER", GROWTH, *TORCH_ALLOCATORS)
# These have rules of their own, which know more than the shape of a value.
JUDGED_BY_NAME = (
    "JAX_PLATFORMS", "JAX_PLATFORM_NAME", "JAX_DEFAULT_DEVICE", "XLA_FLAGS",
    FRACTION, NEW_FRACTION, PREALLOCATE, ALLOCATOR,
)  # fmt: skip

# The switches that people most often set.
SWITCHES = (
    "JAX_ENABLE_X64",
    "JAX_DISABLE_JIT",
    "JAX_DEBUG_NANS",
    "JAX_DEBUG_INFS",
    "JAX_LOG_COMPILES",
)

PATH_LISTS = ("LD_LIBRARY_PATH", "LD_PRELOAD", "PATH", "PYTHONPATH")

# Where Windows keeps variables, and what .NET calls each place. The user's outrank the machine's.
REGISTRY_KEYS = {
    r"HKEY_CURRENT_USER\Environment": "User",
    r"HKEY_LOCAL_MACHINE\SYSTEM\CurrentControlSet\Control\Session Manager\Environment": "Machine",
}

# An administrator or a scheduler uses these to say whose GPU is whose.
GPU_ASSIGNMENT = re.compile(r"(CUDA|NVIDIA)_VISIBLE_DEVICES|CUDA_MPS_.*|CUDA_DEVICE_ORDER|SLURM_.*")

_SECRET_NAME = re.compile(
    r"TOKEN|SECRET|PASSW|CREDENTIAL|(^|_)(API)?KEY($|_)|_(PAT|AUTH|PASS|PWD?)$", re.IGNORECASE
)
_READ_BY_RULES = re.compile(
    "|".join((*JUDGED_BY_NAME, *SWITCHES, *TORCH_ALLOCATORS, "JAX_SKIP_CUDA_CONSTRAINTS_CHECK"))
    + r"|KERAS_(BACKEND|HOME|PYTHON|TORCH_DEVICE|ALLOW_UNOFFICIAL_BACKEND)"
    r"|RETICULATE_(PYTHON(_ENV|_FALLBACK)?|USE_MANAGED_VENV|UV)"
    r"|CUDA_(VISIBLE_DEVICES|DEVICE_ORDER|ROOT|HOME|PATH)"
    r"|NVIDIA_(VISIBLE_DEVICES|DRIVER_CAPABILITIES|REQUIRE_CUDA|DISABLE_REQUIRE)"
    r"|TF_(FORCE_GPU_ALLOW_GROWTH|FORCE_UNIFIED_MEMORY|USE_LEGACY_KERAS|XLA_FLAGS|GPU_ALLOCATOR)"
    r"|(TENSORFLOW|RENV)_PYTHON|UV_PYTHON_(DOWNLOADS|PREFERENCE)"
    r"|LD_(LIBRARY_PATH|PRELOAD)|PATH|PYTHON(PATH|HOME)|VIRTUAL_ENV|CONDA_PREFIX"
    r"|SLURM_(JOB_GPUS|STEP_GPUS|GPUS_ON_NODE)"
)

_OFTEN_TYPED = (
    "JAX_PLATFORMS", "JAX_PLATFORM_NAME", "XLA_FLAGS", FRACTION, NEW_FRACTION, PREALLOCATE,
    ALLOCATOR, VISIBLE_DEVICES, "KERAS_BACKEND", "LD_LIBRARY_PATH", "RETICULATE_PYTHON",
    GROWTH, LEGACY_KERAS, TORCH_DEVICE, *TORCH_ALLOCATORS,
)  # fmt: skip
# Plausible names that nothing reads. Source: searching JAX 0.6.1 and 0.12.1 for each.
_INVENTED = {
    "JAX_CUDA_VISIBLE_DEVICES": VISIBLE_DEVICES,
    "JAX_VISIBLE_DEVICES": VISIBLE_DEVICES,
    "XLA_PYTHON_CLIENT_MEMORY_FRACTION": FRACTION,
    "XLA_PYTHON_MEM_FRACTION": FRACTION,
    "XLA_MEM_FRACTION": FRACTION,
    "XLA_CLIENT_PREALLOCATE": PREALLOCATE,
    "XLA_PYTHON_PREALLOCATE": PREALLOCATE,
    "XLA_PYTHON_CLIENT_PREALLOC": PREALLOCATE,
    "XLA_PYTHON_CLIENT_PREALLOCATION": PREALLOCATE,
    "XLA_CLIENT_ALLOCATOR": ALLOCATOR,
    "JAX_XLA_FLAGS": "XLA_FLAGS",
}
OPTION_PREFIXES = ("JAX", "XLA_", "PJRT_")


def tidied(value: str) -> str:
    """What was evidently meant."""
    return value.strip(" \t\r\n\"'").lower()


def is_secret(name: str) -> bool:
    return bool(_SECRET_NAME.search(name))


def is_understood(name: str) -> bool:
    """Whether jaxcheck knows what such a variable holds, and so that it is no secret."""
    return bool(_READ_BY_RULES.fullmatch(name) or (meant_name(name) and not is_secret(name)))


def is_relevant(name: str) -> bool:
    ours = name.startswith(("JAX_", "XLA_", "PJRT_", "KERAS_", "RETICULATE_"))
    return is_understood(name) or (ours and not is_secret(name))


def meant_name(name: str) -> str | None:
    """The variable that `name` is a near miss for, if any."""
    if name in _OFTEN_TYPED or len(name) > 60:
        return None
    # In .Renviron, `export A=b` makes a variable called "export A".
    plain = name.strip("\ufeff ").upper().removeprefix("EXPORT ").strip()
    if plain in _INVENTED:
        return _INVENTED[plain]
    for real in _OFTEN_TYPED:
        # A prefix or a numbered suffix makes a variable of its own: DYLD_LIBRARY_PATH, XLA_FLAGS2.
        if sorted(plain[:3]) != sorted(real[:3]) or re.fullmatch(rf"{real}(_.*|\d+)", plain):
            continue
        if _within_edits(plain, real, 2 if len(real) > 12 else 1):
            return real
    return None


def _within_edits(a: str, b: str, edits: int) -> bool:
    """An edit adds, drops or replaces a letter, or swaps two neighbours."""
    while a and b and a[0] == b[0]:
        a, b = a[1:], b[1:]
    if a == b or not edits:
        return a == b
    rests = [(a[1:], b), (a, b[1:]), (a[1:], b[1:])]
    if a[:2] == b[1::-1]:
        rests.append((a[2:], b[2:]))
    return any(_within_edits(left, right, edits - 1) for left, right in rests)


def is_system_folder(entry: str) -> bool:
    """One that holds the system's own programs or libraries, all of them together."""
    libraries = r"lib(32|64)?(/[\w-]+-linux-gnu\w*|/wsl/lib)?"
    prefix = r"(/usr|/usr/local|/snap|/opt/homebrew|/run/current-system/sw)?"
    folders = rf"{prefix}/(s?bin|games|{libraries})|(?i:[a-z]:/windows(/system32)?)"
    return bool(re.fullmatch(folders, re.sub(r"[/\\]+", "/", entry).rstrip("/")))


def entries_of(name: str, value: str, separator: str = os.pathsep) -> list[str]:
    """Split a path list as its reader does."""
    if name == "LD_PRELOAD":
        return value.replace(":", " ").split()
    return re.split("[:;]" if name == "LD_LIBRARY_PATH" else separator, value) if value else []


def xla_flags_in(value: str) -> list[str]:
    """Each as written. XLA stops at the first word that has no dash, and ignores the rest."""
    words = re.findall(r"""[\w-]+=(?:'[^']*'?|"(?:[^"\\]|\\.)*"?)|\S+""", value)
    return list(itertools.takewhile(lambda word: word.startswith("-"), words))
