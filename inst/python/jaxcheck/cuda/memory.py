"""What a framework will reserve of each GPU, beside what is free."""

from __future__ import annotations

import re
from typing import NamedTuple

from jaxcheck.model.snapshot import Gpu
from jaxcheck.records.wording import listed

from .case import Case

CONTEXT_MIB = 256  # about the least that a CUDA context takes, before any pool
SMALL_GPU_MIB, SMALL_GPU_SPARE_MIB = 4096, 640  # what cuDNN and cuBLAS need outside the pool
BAR_WIDTH = 30
_MIB = {"B": 2**-20, "bytes": 2**-20, "KiB": 2**-10, "MiB": 1, "MB": 1, "GiB": 1024, "TiB": 2**20}


def mib_in(size: str) -> float | None:
    match = re.fullmatch(r"(\d+(?:\.\d+)?)([A-Za-z]*)", size)
    return float(match[1]) * _MIB.get(match[2] or "B", 1) if match else None


def spare_on(total: int) -> int:
    return SMALL_GPU_SPARE_MIB if total <= SMALL_GPU_MIB else CONTEXT_MIB


class Budget(NamedTuple):
    gpu: Gpu
    total: int  # CUDA's, of which XLA takes its fraction
    free: int
    reserved: int  # by the framework

    @property
    def spare(self) -> int:
        return spare_on(self.total)

    @property
    def fits(self) -> bool:
        return self.reserved + self.spare <= self.free or not self.reserved


def budgets(case: Case) -> list[Budget]:
    fraction = case.framework.memory_share(case)
    own_pid = case.locks.pid if case.locks else None
    found = []
    for gpu in case.gpus if case.gpu_build and not case.later else ():
        if gpu.total_mib and gpu.free_mib is not None and not gpu.mig:
            own = sum(user.used_mib or 0 for user in gpu.users if user.pid == own_pid)
            if case.on_gpu_now and (not own or fraction is None):
                continue  # in a container the session's own share cannot be told from others'
            total = max(gpu.total_mib - (gpu.reserved_mib or 0), 1)
            free = min(gpu.free_mib + own, total)
            pool = free if fraction is None else round(fraction * total)
            if not (case.on_gpu_now and own >= pool > 0):  # else it has what it asked for
                found.append(Budget(gpu, total, free, pool))
    return found


def bar(budget: Budget) -> str:
    """# in use, = to be reserved, . left over. What does not fit sticks out, as !."""
    total, free, reserved = budget.total, budget.free, budget.reserved

    def cells(mib: int) -> int:
        return max(round(BAR_WIDTH * mib / total), mib > 0)

    used = min(cells(total - free), BAR_WIDTH)
    taken = min(cells(reserved), BAR_WIDTH - used)
    over = min(cells(reserved - free), 10) if reserved > free else 0
    return f"[{'#' * used}{'=' * taken}{'.' * (BAR_WIDTH - used - taken)}]{'!' * over}"


def holders(case: Case, gpu: Gpu) -> list[str]:
    own_pid = case.locks.pid if case.locks else None
    users = sorted((u for u in gpu.users if u.pid != own_pid), key=lambda u: -(u.used_mib or 0))
    names = [
        f"{u.name or 'a process'} (pid {u.pid}{f', {u.used_mib} MiB' if u.used_mib else ''})"
        for u in users
    ]
    return [f"In use by {listed(names)}."] if names else []
