"""Each framework's own count of its GPU memory. Only for one that holds a GPU already."""

from __future__ import annotations

import contextlib
import sys
from collections.abc import Iterable, Iterator
from typing import Any

# A reader yields a device's number in CUDA's order, and then these, in bytes.
_FIELDS = ("in_use_mib", "peak_mib", "held_mib", "limit_mib")


def _of_jax() -> Iterator[tuple[int | None, ...]]:
    for device in sys.modules["jax._src.xla_bridge"].local_devices(backend="gpu"):
        if stats := device.memory_stats():  # the "platform" allocator counts nothing
            names = ("bytes_in_use", "peak_bytes_in_use", "pool_bytes", "bytes_limit")
            yield (device.local_hardware_id, *map(stats.get, names))


def _of_tensorflow() -> Iterator[tuple[int | None, ...]]:
    context = sys.modules["tensorflow.python.eager.context"]._context
    logical = 0
    for gpu in context.get_visible_devices("GPU"):
        parts = context.get_logical_device_configuration(gpu) or [None]
        info = context.get_memory_info(f"GPU:{logical}")
        limit = int(parts[0].memory_limit * 2**20) if parts[0] else None
        yield int(gpu.name.rpartition(":")[2]), info["current"], info["peak"], None, limit
        logical += len(parts)


def _of_torch() -> Iterator[tuple[int | None, ...]]:
    cuda = sys.modules["torch.cuda"]
    fraction_of = getattr(cuda, "get_per_process_memory_fraction", None)  # not in 2.4
    for index in range(cuda.device_count()):
        total = cuda.get_device_properties(index).total_memory
        limit = int(fraction_of(index) * total) if fraction_of else None
        in_use, peak = cuda.memory_allocated(index), cuda.max_memory_allocated(index)
        yield index, in_use, peak, cuda.memory_reserved(index), limit


_READERS = {"jax": _of_jax, "tensorflow": _of_tensorflow, "torch": _of_torch}


def read_counters(backends: Iterable[str]) -> list[dict[str, Any]]:
    rows = []
    for backend in backends:
        with contextlib.suppress(Exception):  # these interfaces are private, or new
            for device, *counts in _READERS[backend]():
                mib = (None if count is None else round(count / 2**20) for count in counts)
                rows.append({"backend": backend, "device": device, **dict(zip(_FIELDS, mib))})
    return rows


def unraised_error() -> str | None:
    """JAX computes in the background, and an error waits in the result until that is read."""
    for array in sys.modules["jax"].live_arrays():
        try:
            if not array.is_deleted() and array.is_ready():
                array.block_until_ready()
        except RuntimeError as error:
            return str(error)
    return None
