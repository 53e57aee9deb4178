"""What an out-of-memory error says: whose it is, where it struck and how much was asked for."""

from __future__ import annotations

import math
import re
import textwrap
from collections.abc import Sequence

from jaxcheck.cuda.causes.memory import GpuMemoryFull, HostMemoryFull, WorkTooLarge
from jaxcheck.cuda.memory import mib_in
from jaxcheck.frameworks.jax.causes.memory import MemoryOvercommitted
from jaxcheck.frameworks.table import FRAMEWORKS
from jaxcheck.model.snapshot import Place, Shortage
from jaxcheck.records.messages import Mention

LONGEST_QUOTE = 120
_PLACES: dict[Mention, Place] = {
    HostMemoryFull.no_ram: "host",
    WorkTooLarge.out_of_memory: "pool",
    WorkTooLarge.allocator_full: "pool",
    MemoryOvercommitted.no_room_for_graph: "driver",
    GpuMemoryFull.no_room_to_start: "driver",
}
_SIZE = r"(\d[\d.]{0,15}) ?([KMGT]iB|bytes|B)"
_ASKED = rf"(?:allocate|allocating|request for) {_SIZE}"
_TENSOR = r"shape ?\[([\d,]{1,200})\] and type (\w+)"
_DEVICE = r"GPU[_: ](\d{1,2})\b|GPU_(\d{1,2})_|device (?:ordinal )?(\d{1,2})"
_BYTES = {"float": 4, "double": 8, "half": 2, "bool": 1}


def latest_shortage(errors: Sequence[str], unraised: str = "") -> Shortage | None:
    """Of the session's last error and Python's, which is the later if it was caught."""
    last, of_python = map(_shortage_in, (*errors, "", "")[:2])
    if last is None and (waiting := _shortage_in(unraised)):
        return waiting
    if of_python is None or (last and last.place == "host"):
        return last
    return of_python._replace(is_last=last is not None)


def _shortage_in(error: str) -> Shortage | None:
    matches = ((place, re.search(known.pattern, error)) for known, place in _PLACES.items())
    place, match = next((pair for pair in matches if pair[1]), (None, None))
    if place is None or match is None:
        return None
    said = error[match.start() :]  # R puts the user's call before it
    device = re.search(_DEVICE, said)
    raisers = sorted(FRAMEWORKS.values(), key=lambda framework: not framework.out_of_memory)
    return Shortage(
        line=textwrap.shorten(said.partition("\n")[0], LONGEST_QUOTE, placeholder=" ..."),
        place=place,
        backend=next(f.name for f in raisers if re.search(f.out_of_memory, error)),
        device=int("".join(device.groups(""))) if device else None,
        asked_mib=_asked(said),
        allowed_mib=_size(rf"{_SIZE} allowed", error),
    )


def _size(pattern: str, error: str) -> int | None:
    match = re.search(pattern, error)
    mib = mib_in(match[1] + match[2]) if match else None
    return None if mib is None else math.ceil(mib)


def _asked(error: str) -> int | None:
    tensor = re.search(_TENSOR, error)
    if tensor is None:
        return _size(_ASKED, error)
    bits = re.search(r"\d{1,3}$", tensor[2])
    each = int(bits[0]) // 8 if bits else _BYTES.get(tensor[2], 1)
    return -(-each * math.prod(int(n) for n in tensor[1].split(",") if n) // 2**20)
