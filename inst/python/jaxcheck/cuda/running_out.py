"""This session has run out of memory: which limit did it hit?"""

from __future__ import annotations

from collections.abc import Sequence
from enum import Enum, auto
from typing import NamedTuple

from jaxcheck.model.backends import LABELS, LOSES_WEIGHTS
from jaxcheck.model.fix import Fix
from jaxcheck.model.snapshot import Shortage
from jaxcheck.records.wording import Detail, Key, listed

from .case import Case
from .memory import CONTEXT_MIB, holders, spare_on
from .usage import LARGEST_CONTEXT_MIB, Usage, figures, limit_of, sharers, usages

MOST = 0.9  # of a card: a framework that may take this much is limited by the card alone
NOTABLE = 0.1  # of a card: a desktop takes less
HIGHEST_FRACTION = 0.95
_LOST = Key("If that was in fit(), the model has lost its weights: create or load it again.")
_SMALLER_BATCH = Fix(
    "Use a smaller batch. jaxcheck::check_model(model, batch_size) finds the largest that fits."
)
_UNKNOWN = Usage(None, None, None, None, None)


class Limit(Enum):
    HOST = auto()
    CARD = auto()
    SHARE = auto()
    OTHERS = auto()  # other processes, or frameworks
    RESERVATION = auto()  # its own, which left NVIDIA's libraries no room
    UNKNOWN = auto()


class Hit(NamedTuple):
    limit: Limit
    parts: Sequence[str | Fix]
    title: str | None = None  # where it can say more than the record's


def limit_hit(case: Case) -> Hit | None:
    shortage = case.session.shortage if case.session else None
    if shortage and shortage.place == "host":
        total = f" This machine has {case.host.memory_mib} MiB." if case.host.memory_mib else ""
        hit, counts = Hit(Limit.HOST, [f"The limit that it hit is not a GPU's.{total}"]), ""
    elif shortage and case.on_gpu_now and shortage.backend == case.backend:
        known = usages(case)
        usage = known.get(shortage.device or 0) or next(iter(known.values()), _UNKNOWN)
        hit, counts = _on_gpu(case, shortage, usage), figures(case, usage)
    else:
        return None
    parts = list(hit.parts)
    loses = case.locks and case.locks.keras_backend in LOSES_WEIGHTS
    parts += [_LOST] if loses and shortage.line.startswith("Out of memory") else []
    parts += [f"{case.label} counts {counts}."] if counts else []
    whose = "This session's last error" if shortage.is_last else "An earlier error"
    past = Detail("If you have made it work since, there is nothing to do.")
    return hit._replace(parts=(*parts, f"{whose}: {shortage.line}", past))


def _chosen_limit(case: Case, shortage: Shortage, usage: Usage, total: int) -> int:
    """What a setting allows. Without one, that is the whole card."""
    counters = usage.counters
    limit = shortage.allowed_mib or (counters and counters.limit_mib) or total
    # From 0.12.1 JAX's pool grows past its default share, but one array must lie in one piece.
    share = round((case.framework.memory_share(case) or 1) * total)
    return min(limit, max(share, usage.pool or 0))


def _on_gpu(case: Case, shortage: Shortage, usage: Usage) -> Hit:
    counters, total, room, others = usage.counters, usage.total, usage.room, usage.others or 0
    asked, share = shortage.asked_mib or 0, case.framework.memory_share(case)
    # What the failed work held has been freed since, so its need lies between these two, or above.
    least = asked + (counters.in_use_mib if counters else 0)
    at_peak = asked + (counters.peak_mib if counters else usage.pool or 0)
    wanted = f"{case.label} asked for {f'{asked} MiB more' if asked else 'more'}"
    if total is None:
        return _unexplained(case, f"{wanted}. nvidia-smi gave no figures for the card.")
    if least > total - CONTEXT_MIB:
        return _card(case, wanted, total)
    chosen = _chosen_limit(case, shortage, usage, total)
    worthwhile = max(chosen + NOTABLE / 2 * total, least)  # for a larger share
    crowded = others > NOTABLE * total
    if crowded and room is not None and (room < chosen or chosen >= MOST * total):
        said = f"{wanted}, and {others} of the card's {total} MiB are taken."
        too_small = f" Its own share, {chosen} MiB, is too small as well." if least > chosen else ""
        return _others(case, usage, said + too_small)
    if shortage.place == "driver" and share:
        said = (
            f"{case.label} has reserved its memory, and NVIDIA's libraries need some beside that."
        )
        return Hit(Limit.RESERVATION, [said], f"{case.label} left too little GPU memory free")
    if share != 0 and usage.pool and usage.pool < 0.75 * chosen - LARGEST_CONTEXT_MIB:
        said = f"{case.label} got only {usage.pool} MiB of the card's {total} when it started."
        restart = Fix("Restart R, now that the GPU has room.")
        return Hit(Limit.OTHERS, (said, restart), "Probably, another process held the GPU's memory")
    if share == 0 and max(at_peak, asked + (usage.pool or 0)) < MOST * min(chosen, room or total):
        return _unexplained(case, f"{wanted}, for which there is room now.")
    higher = _safe_share(room or total - CONTEXT_MIB, total)
    said = f"{wanted}. The limit is its share of the card: {chosen} of {total} MiB."
    raising = case.framework.raise_share(case, round(higher / total, 2), total)
    if chosen < MOST * total and higher > worthwhile:
        return Hit(Limit.SHARE, (said, *raising, _SMALLER_BATCH))
    if crowded and _safe_share(total - CONTEXT_MIB, total) > worthwhile:
        return _both(case, usage, [said, *(part for part in raising if isinstance(part, str))])
    if room is None:
        return _unexplained(case, f"{wanted}. nvidia-smi does not say who holds the memory.")
    return _card(case, wanted, total, min(chosen, limit_of(case, usage) or total))


def _safe_share(room: int, total: int) -> float:
    """In MiB: the largest round fraction that leaves NVIDIA's libraries their room."""
    return total * min(HIGHEST_FRACTION, int((room - spare_on(total)) / total * 20) / 20)


def _unexplained(case: Case, said: str) -> Hit:
    causes = "The work may be too large, your code may set a limit, or others held memory then."
    return Hit(Limit.UNKNOWN, (said, causes, _SMALLER_BATCH))


def _card(case: Case, wanted: str, total: int, limit: int | None = None) -> Hit:
    gets = f", of which {case.label} gets {limit}" if limit and limit < MOST * total else ""
    said = f"{wanted}. The limit is the card itself: {total} MiB{gets}."
    return Hit(Limit.CARD, (said, _SMALLER_BATCH))


def _others(case: Case, usage: Usage, said: str) -> Hit:
    named = holders(case, usage.gpu) if usage.gpu else []
    title = "Another process holds GPU memory that this session needed"
    fix = "End that process, if it is yours, or wait for it. Then restart R."
    if sharing := listed(LABELS[name] for name in sharers(case)):
        named.append(f"{sharing} is on the GPU in this session too.")
        if not named[1:]:
            title = f"{sharing} holds GPU memory that {case.label} needed"
            fix = f"Restart R, and keep {sharing} off the GPU."
    return Hit(Limit.OTHERS, (said, *named, Fix(fix), _SMALLER_BATCH), title)


def _both(case: Case, usage: Usage, said: Sequence[str]) -> Hit:
    """To end the other process would not help by itself, nor would a larger share."""
    blocked = Key(f"The share cannot be raised far enough while others hold {usage.others} MiB.")
    named = holders(case, usage.gpu) if usage.gpu else []
    later = Fix("Once the others have ended, run diagnose() again for a larger share.")
    return Hit(Limit.SHARE, (*said, blocked, *named, _SMALLER_BATCH, later))
