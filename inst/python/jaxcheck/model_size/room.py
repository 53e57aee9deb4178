"""How much memory a model can have on its device, and whether a footprint fits in it."""

from __future__ import annotations

import importlib
import os
from typing import Any, NamedTuple

from jaxcheck.cuda.gpus import shares_system_memory
from jaxcheck.frameworks.jax.tables import PREALLOCATE_OFF
from jaxcheck.model.variables import ALLOCATOR, PREALLOCATE

from . import card
from .footprint import Footprint, size_of, variables_of
from .ram import available_ram
from .unknown import CannotTellError

MIB = 1 << 20
# Margins for what XLA's plan leaves out. docs/model-size.md gives the grounds for each.
GPU_SHARE, CONVOLUTION_SHARE, GPU_SPARE = 0.05, 0.25, 16 * MIB
CPU_SHARE, CPU_SPARE = 0.15, 512 * MIB
LIBRARIES = 512 * MIB  # outside JAX's pool, for cuDNN's and cuBLAS's kernels


class Pool(NamedTuple):
    """What another fraction would change, in bytes."""

    allowed: int  # by this fraction
    card_total: int  # of which a fraction is taken
    card_left: int  # by the driver and other processes
    holes: int


class Room(NamedTuple):
    """In bytes. The model's own variables count as room, since they count as needed too."""

    device: str  # cpu or gpu
    name: str
    limit: int
    set_by: str  # fraction, card, whole-card, ram or cgroup
    others: int = 0  # other arrays in JAX's pool, which are off the limit already
    doubt: int = 0  # the part of the limit that one large buffer may be unable to use
    growing_from: int | None = None  # the bytes that the model has, in a pool that must still grow
    pool: Pool | None = None

    def margin(self, footprint: Footprint) -> int:
        # A third batch is on its way between steps, and leaves a hole of its size.
        margin = self.doubt + footprint.batch
        if self.device == "cpu":  # where fit()'s copy of the data shares the memory
            return margin + round(CPU_SHARE * footprint.total) + CPU_SPARE + footprint.dataset
        if self.growing_from is not None:  # it doubles, so as much again may lie unused
            state = footprint.weights + (footprint.optimizer or 0)
            margin += max(state - self.growing_from, 0) + 2 * footprint.batch
        scratch = CONVOLUTION_SHARE * (footprint.working or 0) if footprint.convolves else 0
        return margin + round(GPU_SHARE * footprint.total + scratch) + GPU_SPARE

    def spare(self, footprint: Footprint) -> int:
        return self.limit - footprint.total - self.margin(footprint)

    def holds(self, footprint: Footprint) -> bool | None:
        if footprint.total > self.limit:
            return False
        return True if footprint.compiled and self.spare(footprint) >= 0 else None


def jax_device() -> Any:
    jax = importlib.import_module("jax")
    chosen = jax.config.jax_default_device
    return jax.local_devices(backend=chosen)[0] if chosen is None or type(chosen) is str else chosen


def room_for(model: Any, backend: str) -> Room:
    find_gpu = {"torch": _gpu_of_torch, "tensorflow": _gpu_of_tensorflow}.get(backend)
    if find_gpu is None:
        device = jax_device()
        own = size_of(a for a in _live_values(model) if a.devices() == {device})
        if device.platform == "cpu":
            return _in_ram(own)
        _check_memory_is_its_own(device.device_kind)
        return _in_pool(device, own)
    gpu = find_gpu()
    if gpu is None:
        return _in_ram(size_of(variables_of(model)))
    name, ordinal = gpu
    _check_memory_is_its_own(name)
    return Room("gpu", name, card.total_bytes(ordinal), "whole-card")


def _live_values(model: Any) -> list[Any]:
    return [variable._value for variable in variables_of(model) if _is_live(variable._value)]


def _is_live(array: Any) -> bool:
    """Not so if it was donated, or if the computation that was to fill it failed."""
    try:
        return array is not None and array.block_until_ready() is not None
    except RuntimeError:
        return False


def has_lost_weights(model: Any) -> bool:
    """fit() on JAX takes the values out of the model, and one that fails may not put them back."""
    return any(not _is_live(weight._value) and not weight._initializer for weight in model.weights)


def _in_ram(own: int) -> Room:
    ram = available_ram()
    return Room("cpu", "CPU", ram.available + own, "cgroup" if ram.capped else "ram", 0, ram.doubt)


def _check_memory_is_its_own(name: str) -> None:
    unified = os.environ.get("TF_FORCE_UNIFIED_MEMORY", "").lower() in ("1", "true")
    if unified or shares_system_memory(name):
        raise CannotTellError("This GPU can use the system's RAM too, so it has no fixed limit.")


def _in_pool(device: Any, own: int) -> Room:
    if os.environ.get(ALLOCATOR, "").lower() not in ("", "default", "bfc", "platform"):
        raise CannotTellError(f"The limit is not known with this {ALLOCATOR}.")
    ordinal = device.local_hardware_id
    free, total = card.free_bytes(ordinal), card.total_bytes(ordinal)
    stats = device.memory_stats() or {}  # the platform allocator keeps none, and has no pool
    in_use = max(stats.get("bytes_in_use", 0), own)
    allowed = stats.get("bytes_limit")
    pool = stats["pool_bytes"] if allowed else in_use
    growth = max(min(free, allowed - pool), 0) if allowed else free
    # XLA's working memory is one buffer, so of the free pieces only the largest is sure to serve.
    sure_growth = max(min(growth, free - LIBRARIES), 0)
    spans = _live_spans(device)
    block = stats.get("largest_free_block_bytes") or _largest_free_block(spans, stats)
    largest = max(block, sure_growth)
    others = max(sum(size for _, size in spans) - own, 0)
    return Room(
        "gpu",
        device.device_kind,
        limit=pool + growth - (in_use - own),
        set_by="fraction" if growth < free else "card",
        others=others,
        doubt=pool - in_use + growth - largest,
        growing_from=own if allowed and largest == sure_growth else None,
        pool=Pool(allowed, total, pool + free, pool - in_use - block) if allowed else None,
    )


def _live_spans(device: Any) -> list[tuple[int, int]]:
    """The address and size of each array, in order."""
    live = filter(_is_live, importlib.import_module("jax").live_arrays(device.platform))
    arrays = (array for array in live if array.size and array.devices() == {device})
    return sorted({(array.unsafe_buffer_pointer(), array.nbytes) for array in arrays})


def _largest_free_block(spans: list[tuple[int, int]], stats: dict[str, int]) -> int:
    """Older JAX does not say, but the holes show between the live arrays."""
    if not stats.get("pool_bytes"):
        return 0
    free = stats["pool_bytes"] - stats["bytes_in_use"]
    gaps = (after - start - size for (start, size), (after, _) in zip(spans, spans[1:]))
    holes = [gap for gap in gaps if 0 < gap <= free]  # a wider one lies between two regions
    block = max([free - sum(holes), *holes])
    if os.environ.get(PREALLOCATE) in PREALLOCATE_OFF:  # many regions, and only one's size is known
        return min(block, max(stats["largest_alloc_size"] - stats["bytes_in_use"], 0))
    return block


def _gpu_of_torch() -> tuple[str, int] | None:
    torch = importlib.import_module("torch")
    device = importlib.import_module("keras").ops.zeros(()).device
    if device.type == "cpu":
        return None
    if device.type != "cuda":
        raise CannotTellError(f"The memory of a device of type {device.type} is not known.")
    return torch.cuda.get_device_name(device), device.index


def _gpu_of_tensorflow() -> tuple[str, int] | None:
    config = importlib.import_module("tensorflow").config
    for gpu in config.get_visible_devices("GPU"):
        name = config.experimental.get_device_details(gpu).get("device_name", "GPU")
        return name, int(gpu.name.rpartition(":")[2])
    return None
