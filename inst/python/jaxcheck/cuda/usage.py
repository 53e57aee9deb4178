"""What a running session has of each GPU: its framework's counters, beside nvidia-smi's figures."""

from __future__ import annotations

from typing import NamedTuple

from jaxcheck.model.snapshot import Counters, Gpu

from .case import Case
from .memory import CONTEXT_MIB

LARGEST_CONTEXT_MIB = 1024  # with cuDNN's and cuBLAS's kernels loaded


class Usage(NamedTuple):
    counters: Counters | None
    gpu: Gpu | None
    total: int | None  # CUDA's
    pool: int | None  # what the framework has taken from the card
    others: int | None  # what anything else holds

    @property
    def room(self) -> int | None:
        """What the card could give this framework now."""
        if self.total is None or self.others is None:
            return None
        return max(self.total - self.others - CONTEXT_MIB, self.pool or 0)


def usages(case: Case) -> dict[int, Usage]:
    """By the GPU's number in CUDA's order."""
    if not (case.locks and case.on_gpu_now):
        return {}
    counted = {row.device: row for row in case.locks.memory if row.backend == case.backend}
    gpus = dict(enumerate(case.visible_gpus))
    return {n: _usage(case, counted.get(n), gpus.get(n)) for n in counted or gpus}


def sharers(case: Case) -> list[str]:
    """The other frameworks of this session that are on the GPU."""
    locks = case.session.locks if case.session else None
    return [name for name in locks.on_gpu if name != case.backend] if locks else []


def _usage(case: Case, counters: Counters | None, gpu: Gpu | None) -> Usage:
    pool = counters.held_mib if counters else None
    if not (case.locks and gpu and gpu.total_mib and gpu.free_mib is not None) or gpu.mig:
        return Usage(counters, gpu, None, pool, None)
    total = max(gpu.total_mib - (gpu.reserved_mib or 0), 1)
    # nvidia-smi does not name this process in a container or under WSL.
    own = sum(user.used_mib or 0 for user in gpu.users if user.pid == case.locks.pid)
    if own and not sharers(case):
        pool = max(own - CONTEXT_MIB, 0) if pool is None else pool
    elif pool is not None:
        own = pool + LARGEST_CONTEXT_MIB
    else:
        return Usage(counters, gpu, total, None, None)
    return Usage(counters, gpu, total, pool, max(total - gpu.free_mib - own, 0))


def limit_of(case: Case, usage: Usage) -> int | None:
    """The framework's own. TensorFlow does not tell its default: whatever was free at its start."""
    counters = usage.counters
    if counters and counters.limit_mib:
        return counters.limit_mib
    has_taken_all = counters and counters.peak_mib and case.framework.memory_share(case) is None
    return usage.pool if has_taken_all else None


def figures(case: Case, usage: Usage) -> str:
    counters, limit, room = usage.counters, limit_of(case, usage), usage.room
    if counters is None:
        return ""
    known = [f"{counters.in_use_mib} MiB in use", f"peak {counters.peak_mib} MiB"]
    if limit or room:
        known.append(f"limit {'about ' if not counters.limit_mib else ''}{limit or room} MiB")
    if limit and room and room < limit - LARGEST_CONTEXT_MIB // 2:
        known.append(f"but room for only {room} MiB")
    return ", ".join(known)


def summary(case: Case) -> str:
    """Of the GPU that has been used most. Empty where nothing was counted."""
    counted = [(u.counters.peak_mib, -n, u) for n, u in usages(case).items() if u.counters]
    if not counted:
        return ""
    _, number, usage = max(counted)
    return (f"GPU {-number}: " if len(counted) > 1 else "") + figures(case, usage)
