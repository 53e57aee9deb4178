"""The search for the few items, of many, that make an experiment come out one way."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TypeVar

T = TypeVar("T")


class OutOfTrialsError(Exception):
    def __init__(self) -> None:
        self.suspects: Sequence[object] = ()


def smallest_that(items: Sequence[T], holds: Callable[[list[T]], bool]) -> list[T]:
    """Given that it holds for all items and not for none, a subset for which it just holds.

    Bisecting for the shortest such prefix finds one culprit in log2(n) trials. The search
    then repeats on what came before it, until the culprits suffice by themselves.
    """
    culprits: list[T] = []
    rest = list(items)
    while rest:
        works, breaks = 0, len(rest)
        try:
            while breaks - works > 1:
                middle = (works + breaks) // 2
                if holds(rest[:middle] + culprits):
                    breaks = middle
                else:
                    works = middle
            culprits.insert(0, rest[breaks - 1])
            rest, works, breaks = rest[: breaks - 1], 0, breaks - 1
            if rest and holds(culprits):
                break
        except OutOfTrialsError as error:
            error.suspects = rest[works:breaks] + culprits
            raise
    return culprits
