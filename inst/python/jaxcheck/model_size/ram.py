"""How much more memory this process can take on the host."""

from __future__ import annotations

import ctypes
import os
import re
import sys
from collections.abc import Iterator
from pathlib import PurePosixPath
from typing import NamedTuple

from jaxcheck.system.files import read_text

from .unknown import CannotTellError

# For cgroup v2 and v1: the folder, the limit, the use, and the prefix of the totals in memory.stat.
_V2 = ("sys/fs/cgroup", "memory.max", "memory.current", "")
_V1 = ("sys/fs/cgroup/memory", "memory.limit_in_bytes", "memory.usage_in_bytes", "total_")
_MAC_SURE_SHARE = 0.5


class Ram(NamedTuple):
    available: int
    doubt: int = 0  # the part of that which may be in use
    capped: bool = False  # by a container or a job


def available_ram() -> Ram:
    if sys.platform == "win32":
        return Ram(_on_windows())
    if (
        sys.platform == "darwin"
    ):  # it compresses other programs to make room, so only the total holds
        total = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
        return Ram(total, round(total * (1 - _MAC_SURE_SHARE)))
    return on_linux("/")


def on_linux(root: str) -> Ram:
    meminfo = read_text(os.path.join(root, "proc/meminfo"))
    match = re.search(r"^MemAvailable:\s*(\d+) kB", meminfo, re.MULTILINE)
    if not match:
        raise CannotTellError("This system does not say how much RAM is available.")
    free = int(match[1]) * 1024
    least = min((free, *_left_in_cgroups(root)))
    return Ram(least, capped=least < free)


def _left_in_cgroups(root: str) -> Iterator[int]:
    """Slurm sets its limit on an ancestor, and Docker shows the container's group as the top."""
    for line in read_text(os.path.join(root, "proc/self/cgroup")).splitlines():
        _, controllers, own = line.split(":", 2)
        if controllers and "memory" not in controllers.split(","):
            continue
        top, limit_file, use_file, prefix = _V1 if controllers else _V2
        for group in (PurePosixPath(own), *PurePosixPath(own).parents):
            limit, use, details = (
                read_text(os.path.join(root, top, *group.parts[1:], name)).strip()
                for name in (limit_file, use_file, "memory.stat")
            )
            if limit.isdigit() and use.isdigit():
                # Cached files count as use, but give way.
                cached = re.findall(rf"^{prefix}(?:in)?active_file (\d+)", details, re.MULTILINE)
                yield max(int(limit) - int(use) + sum(map(int, cached)), 0)


def _on_windows() -> int:
    # MEMORYSTATUSEX is eight 64-bit words. The first opens with its size; the third is free RAM.
    status = (ctypes.c_uint64 * 8)(64)
    if not vars(ctypes)["windll"].kernel32.GlobalMemoryStatusEx(status):
        raise CannotTellError("Windows does not say how much RAM is available.")
    return int(status[2])
