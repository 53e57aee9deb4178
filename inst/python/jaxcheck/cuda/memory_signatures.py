"""Messages about memory. Source: XLA's allocator, TensorFlow 2.16, PyTorch's c10 and Slurm."""

from __future__ import annotations

import re

from jaxcheck.model.variables import FRACTION
from jaxcheck.records.signatures import SEE_SMI, Cause, seen_in_script, signature

_SIZE = r"[\d.]{1,16}(?:[KMGT]iB|bytes|B)?"
_MIB = {"B": 2**-20, "bytes": 2**-20, "KiB": 2**-10, "MiB": 1, "MB": 1, "GiB": 1024, "TiB": 2**20}
FULL = Cause("gpu-memory-full", "Other processes hold the GPU's memory", SEE_SMI)
GREEDY = Cause(
    "memory-overcommitted",
    "{name} reserved so much memory that cuDNN and cuBLAS had too little",
    SEE_SMI,
)
TOO_LARGE = Cause("work-too-large", "The batch or the model is too large for the GPU", SEE_SMI)
_LOW = Cause(
    "memory-fraction-too-low", "JAX may use only a small part of the GPU", seen_in_script(FRACTION)
)
_NO_RAM = Cause("host-memory-full", "The process ran out of ordinary memory (RAM), not the GPU's")
_SMALL_POOL = Cause(
    "harmless-message", "More GPU memory would be faster, but nothing failed", severity="note"
)

SIGNATURES = (
    signature("out-of-memory",
        rf"(?:Out of memory while trying to allocate|Failed to allocate request for) ({_SIZE})",
        TOO_LARGE, _LOW, FULL),
    signature("allocator-full",
        rf"GPU_\d_bfc\) ran out of memory trying to allocate {_SIZE}(?: \(rounded|\. Current alloc)"
        r"|OOM when allocating (?!.{0,200}?by allocator (?:cpu|mklcpu))|Dst tensor is not init"
        r"|CUDA out of memory\.|would exceed allowed memory|MPS backend out of memory",
        TOO_LARGE, _LOW, FULL),
    signature("small-pool", r"The caller indicates that this is not a failure|"
        r"Garbage collection: deallocate free memory regions", _SMALL_POOL),
    signature("pool-size", r"(?:Limit: (?=\d.{1,20}?InUse)|/device:GPU:\d with (?=\d{1,6}MB))"
        r"([\d.]{1,16})([KMG]i?B)?"),
    signature("torch-figures", rf"total capaci?ty of ({_SIZE}) of which ({_SIZE}) is free"
        rf".{{0,400}}?Of the allocated memory ({_SIZE}) is"),
    signature("torch-old-figures",
        rf"; ({_SIZE}) total capacity; ({_SIZE}) already allocated; ({_SIZE}) free"),
    signature("no-context", r"(?:Failed to create stream executor|no supported devices found|"
        r"StreamExecutor for CUDA|cuDevicePrimaryCtxRetain).{0,200}?CUDA_ERROR_OUT_OF_MEMORY|"
        r"cudaSetDevice\(\) on GPU:\d failed\. Status: out of memory|"
        r"implicit initialization on GPU:\d failed\. Status: out of memory",
        FULL._replace(settle=None)),
    signature("no-room-to-start", r"CUDA error: out of memory|cudaErrorMemoryAllocation|"
        r"cuda runtime error \(2\) : out of memory", FULL, TOO_LARGE),
    signature("no-room-for-graph", r"ran out of memory trying to instantiate CUDA graph",
        GREEDY, FULL),
    signature("no-ram", r"oom[_-]kill event|task \d{1,5}: Out Of Memory|Exceeded job memory limit|"
        r"OOMKilled|Out of memory: Killed process|DefaultCPUAllocator: (?:can't|not enough)|"
        r"OOM when allocating.{0,200}?by allocator (?:cpu|mklcpu)|cannot allocate vector of size|"
        r"_ArrayMemoryError|Out of memory allocating \d{1,20} bytes", _NO_RAM),
    signature("no-shm", r"while creating shared memory segment|insufficient shared memory",
        _NO_RAM._replace(title="/dev/shm is too small: in Docker, pass --shm-size=8g",
                         settle="df -h /dev/shm")),
    signature("killed", r"exceeds 10% of (?:free )?system memory.{0,400}?Killed|"
        r"killed by signal: Killed|line \d{1,5}: \d{1,8} Killed|exit(?:ed with)? code 137|"
        r"std::bad_alloc|Killed(?:`|$)", _NO_RAM._replace(settle="free -h"), vague=True),
    signature("rematerialised", r"Can't reduce memory use below", TOO_LARGE._replace(
        severity="warning"), vague=True),
)  # fmt: skip


def mib_in(size: str) -> float | None:
    match = re.fullmatch(r"(\d+(?:\.\d+)?)([A-Za-z]*)", size)
    return float(match[1]) * _MIB.get(match[2] or "B", 1) if match else None
