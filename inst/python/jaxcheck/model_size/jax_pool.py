"""The room that JAX's pool has for a model."""

from __future__ import annotations

import importlib
import os
from typing import Any

from jaxcheck.frameworks.jax.tables import PREALLOCATE_OFF
from jaxcheck.model.variables import ALLOCATOR, PREALLOCATE

from . import card
from .footprint import size_of, variables_of
from .room import LIBRARIES, Pool, Room, check_memory_is_its_own, in_ram
from .unknown import CannotTellError


def jax_device() -> Any:
    jax = importlib.import_module("jax")
    chosen = jax.config.jax_default_device
    return jax.local_devices(backend=chosen)[0] if chosen is None or type(chosen) is str else chosen


def room_on_jax(model: Any) -> Room:
    device = jax_device()
    values = (variable._value for variable in variables_of(model))
    own = size_of(a for a in filter(_is_live, values) if a.devices() == {device})
    if device.platform == "cpu":
        return in_ram(own)
    check_memory_is_its_own(device.device_kind)
    return _in_pool(device, own)


def _is_live(array: Any) -> bool:
    """Not so if it was donated, or if the computation that was to fill it failed."""
    try:
        return array is not None and array.block_until_ready() is not None
    except RuntimeError:
        return False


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


def has_lost_weights(model: Any) -> bool:
    """fit() on JAX takes the values out of the model, and one that fails may not put them back."""
    return any(not _is_live(weight._value) and not weight._initializer for weight in model.weights)
