"""Finds the largest batch in a few compilations.

Memory grows nearly in a line with the batch, so two points aim the next one. Near its limit XLA
recomputes values instead of keeping them, which bends the line, so only a compiled size counts.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import NamedTuple

from .footprint import Footprint
from .room import Room

MOST_TRIES = 6
LARGEST_TRIED = 1 << 24
CLOSE_ENOUGH = 1.05
WIDEST_MARGIN = 0.3  # of what is needed. Beyond it, caution has set the answer more than memory


class Largest(NamedTuple):
    batch_size: int | None  # 0: not even one sample fits. None: none was found to fit
    settled: bool  # False: a much larger one may fit too


def largest_batch(
    batch_size: int, first: Footprint, room: Room, measure: Callable[[int], Footprint | None]
) -> Largest:
    """`measure` gives None for a size that does not compile."""
    state = first.state()
    if not room.holds(state):
        return Largest(0 if room.holds(state) is False else None, True)
    tried: dict[int, Footprint | None] = {0: state, batch_size: first}
    while True:
        low = max(size for size, found in tried.items() if found and room.holds(found))
        size = _next_size(tried, low, room)
        if size is None or len(tried) - 2 == MOST_TRIES:
            break
        tried[size] = measure(size)
    if low == 0:
        single = tried.get(1)
        return Largest(0 if single and room.holds(single) is False else None, True)
    best = tried[low] or state
    is_sharp = room.margin(best) <= WIDEST_MARGIN * best.total
    return Largest(low, size is None and low < LARGEST_TRIED and all(tried.values()) and is_sharp)


def _next_size(tried: dict[int, Footprint | None], low: int, room: Room) -> int | None:
    """Between the largest that fits and the next that does not. None if little is to be gained."""
    too_large = sorted(size for size in tried if size > low)
    high = too_large[0] if too_large else LARGEST_TRIED + 1
    worthwhile = max(low + 1, math.ceil(low * CLOSE_ENOUGH))
    if worthwhile >= high:
        return None
    spare = {size: room.spare(found) for size, found in tried.items() if found}
    below = max((size for size in spare if size < low), default=0)
    is_near = high <= 2 * low  # a line to a distant size says little about the sizes near `low`
    other = high if high in spare and (is_near or not below) else below
    aim = _root((low, spare[low]), (other, spare[other])) if other != low else 1
    # Size 0 lacks the gradients that every real batch has, so its line is only a first guess.
    if aim < worthwhile and (is_near if other == high else below):
        return None
    if high in tried and (high not in spare or aim >= high):
        aim = min(aim, math.sqrt(max(low, 1) * high))
    if misses := [(size, spare[size]) for size in too_large if size in spare]:
        aim = min(aim, _after_misses(misses, low, aim))
    return min(max(_rounded(min(aim, high)), worthwhile), high - 1)


def _after_misses(misses: list[tuple[int, int]], low: int, aim: float) -> float:
    """Where the line through two misses points. XLA's recomputing flattens it, hence the floor."""
    if len(misses) == 1:
        return aim
    high, root = misses[0][0], _root(*misses[:2])
    floor = math.sqrt(low * high) if low else aim / 2 if len(misses) < 4 else 1
    return max(root if root < high else 0, floor)


def _root(one: tuple[int, int], other: tuple[int, int]) -> float:
    """The size at which the spare memory runs out, if it falls along the line through these."""
    slope = (other[1] - one[1]) / (other[0] - one[0])
    return one[0] - one[1] / slope if slope < 0 else LARGEST_TRIED


def _rounded(size: float) -> int:
    """Down by up to 3%, to a number that is easier to type and likelier to fit."""
    unit = 1 << max(int(size).bit_length() - 6, 0)
    return int(size) // unit * unit
