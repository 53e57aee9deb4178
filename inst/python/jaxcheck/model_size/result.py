"""The answer, as plain data."""

from __future__ import annotations

from dataclasses import dataclass

from .remedies import Remedy
from .room import Room


@dataclass(frozen=True, repr=False)
class Answer:
    """Sizes are in bytes, and None is unknown."""

    model: str
    backend: str
    batch_size: int
    fits: bool | None = None
    reason: str | None = None  # why `fits` is None
    weights: int | None = None
    optimizer: int | None = None
    working: int | None = None
    lower_bound: bool = True  # nothing was compiled, so more than `needed` is
    margin: int | None = None  # what must be left over for `fits` to be True
    room: Room | None = None
    largest_batch: int | None = None
    larger_may_fit: bool = False
    remedies: tuple[Remedy, ...] = ()
    notes: tuple[str, ...] = ()

    @property
    def needed(self) -> int | None:
        parts = (self.weights, self.optimizer, self.working)
        return None if self.weights is None else sum(part or 0 for part in parts)

    @property
    def limit(self) -> int | None:
        return self.room.limit if self.room else None

    @property
    def device(self) -> str | None:
        return self.room.device if self.room else None
