"""How much memory a model can have on its device, and whether a footprint fits in it."""

from __future__ import annotations

import os
from typing import NamedTuple

from jaxcheck.cuda.gpus import shares_system_memory

from .footprint import Footprint
from .ram import available_ram
from .unknown import CannotTellError

MIB = 1 << 20
# Margins for what no step shows. vignettes/model-size.Rmd gives the grounds for each.
GPU_SHARE, GPU_SPARE = 0.05, 16 * MIB
CPU_SHARE, CPU_SPARE = 0.15, 512 * MIB
LIBRARIES = 512 * MIB  # outside the framework's pool, for cuDNN's and cuBLAS's kernels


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
    set_by: str  # fraction, share, card, ram or cgroup
    others: int = 0  # other arrays in the pool, which are off the limit already
    doubt: int = 0  # the part of the limit that one large buffer may be unable to use
    growing_from: int | None = None  # the bytes that the model has, in a pool that must still grow
    pool: Pool | None = None

    def margin(self, footprint: Footprint) -> int:
        # One more batch is on its way between steps, and leaves a hole of its size.
        margin = self.doubt + footprint.batch + footprint.more
        if self.device == "cpu":
            return margin + round(CPU_SHARE * footprint.total) + CPU_SPARE
        if self.growing_from is not None:  # it doubles, so as much again may lie unused
            state = footprint.weights + (footprint.optimizer or 0)
            margin += max(state - self.growing_from, 0) + 2 * footprint.batch
        return margin + round(GPU_SHARE * footprint.total) + GPU_SPARE

    def spare(self, footprint: Footprint) -> int:
        return self.limit - footprint.total - self.margin(footprint)

    def holds(self, footprint: Footprint) -> bool | None:
        if footprint.total - footprint.less > self.limit:
            return False
        return True if footprint.compiled and self.spare(footprint) >= 0 else None


def in_ram(own: int) -> Room:
    ram = available_ram()
    return Room("cpu", "CPU", ram.available + own, "cgroup" if ram.capped else "ram", 0, ram.doubt)


def check_memory_is_its_own(name: str) -> None:
    unified = os.environ.get("TF_FORCE_UNIFIED_MEMORY", "").lower() in ("1", "true")
    if unified or shares_system_memory(name):
        raise CannotTellError("This GPU can use the system's RAM too, so it has no fixed limit.")
