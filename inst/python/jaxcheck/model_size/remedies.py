"""Ways to make a model fit. Each is offered only if its own step does."""

from __future__ import annotations

import functools
import importlib
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from .footprint import Footprint, new_optimizer
from .room import LIBRARIES, Room
from .step import Variant

Measure = Callable[[int, Variant], "Footprint | None"]
HIGHEST_FRACTION = 0.95
XLA_PERCENT = 95
ACCUMULATION_TRIES = 2


@dataclass(frozen=True)
class Remedy:
    kind: str  # accumulation, mixed-precision or fraction
    batch_size: int
    needed: int
    steps: int | None = None  # gradient_accumulation_steps
    fraction: float | None = None


def remedies(
    model: Any, batch_size: int, asked: Footprint, largest: int, room: Room, measure: Measure
) -> tuple[Remedy, ...]:
    return (
        *_accumulation(model, batch_size, largest, room, measure),
        *_mixed_precision(model, batch_size, asked, room, measure),
        *_higher_fraction(batch_size, asked, room, measure),
    )


def _accumulation(
    model: Any, batch_size: int, largest: int, room: Room, measure: Measure
) -> Iterator[Remedy]:
    """The accumulated gradients take memory too, so the largest plain batch may be too large."""
    optimizer = getattr(model.optimizer, "inner_optimizer", model.optimizer)
    for _ in range(ACCUMULATION_TRIES):
        if not 0 < largest < batch_size:
            return
        parts = _parts(batch_size, largest)
        size = math.ceil(batch_size / parts)
        steps = parts * (optimizer.gradient_accumulation_steps or 1)
        change = functools.partial(_accumulate, steps=steps)
        found = measure(size, Variant(" with gradient accumulation", change))
        if found and room.holds(found):
            yield Remedy("accumulation", size, found.total, steps=steps)
            return
        largest = size // 2 if found else 0


def _parts(batch_size: int, largest: int) -> int:
    """Equal parts keep the size of an update exactly, so a few more of them are worth it."""
    fewest = math.ceil(batch_size / largest)
    return next(
        (n for n in range(fewest, min(2 * fewest, fewest + 1000)) if batch_size % n == 0), fewest
    )


def _accumulate(model: Any, steps: int) -> None:
    vars(model)["optimizer"] = new_optimizer(model.optimizer, gradient_accumulation_steps=steps)


def _mixed_precision(
    model: Any, batch_size: int, asked: Footprint, room: Room, measure: Measure
) -> Iterator[Remedy]:
    # It leaves the state as it is, and a CPU computes in float16 only by converting it.
    policies = {layer.dtype_policy.name for layer in model._flatten_layers()}
    if room.device == "gpu" and policies == {"float32"} and room.holds(asked.state()):
        found = measure(batch_size, Variant(" with mixed precision", mix_precision))
        if found and room.holds(found):
            yield Remedy("mixed-precision", batch_size, found.total)


def mix_precision(model: Any) -> None:
    """As if the model had been made and compiled under the global policy mixed_float16."""
    keras = importlib.import_module("keras")
    for layer in model._flatten_layers():
        layer.dtype_policy = "mixed_float16"
    optimizer = new_optimizer(model.optimizer)
    if not isinstance(optimizer, keras.optimizers.LossScaleOptimizer):
        optimizer = keras.optimizers.LossScaleOptimizer(optimizer)
    vars(model)["optimizer"] = optimizer


def _higher_fraction(
    batch_size: int, asked: Footprint, room: Room, measure: Measure
) -> Iterator[Remedy]:
    pool = room.pool
    if pool is None or not asked.compiled:
        return
    highest = min(HIGHEST_FRACTION, (pool.card_left - LIBRARIES) / pool.card_total)
    fraction = math.floor(100 * highest) / 100
    size = int(fraction * pool.card_total)
    doubt = pool.holes if room.growing_from is None else room.doubt
    after = room._replace(limit=size - room.others, doubt=doubt)
    # XLA recomputes values to stay within a percentage of what the pool leaves its arguments.
    arguments = asked.state().total + asked.batch
    if after.holds(asked) and arguments < pool.allowed:
        percent = round(XLA_PERCENT * (size - arguments) / (pool.allowed - arguments))
        options = {"xla_gpu_memory_limit_slop_factor": percent}
        found = measure(batch_size, Variant(" with a higher fraction", options=options))
    else:
        found = asked  # either it fails, or nothing was recomputed for it
    if found and after.holds(found):
        yield Remedy("fraction", batch_size, found.total, fraction=fraction)
