"""What a run leaves behind, and its file. A field may be added, with a default."""

from __future__ import annotations

import json
from collections.abc import Iterator
from typing import Any, NamedTuple, Optional

from jaxcheck.model.codec import decode, encode
from jaxcheck.model.snapshot import CudaInit, Snapshot

FORMAT = "jaxcheck-gpu-run-1"


class SmiAnswer(NamedTuple):
    arguments: tuple[str, ...]
    status: Optional[int]
    output: str


class InitAnswer(NamedTuple):
    visible_devices: Optional[str]
    init: CudaInit


class CudaDevice(NamedTuple):
    """A GPU as libcuda describes it: a witness against our reading of nvidia-smi."""

    uuid: str
    name: str
    capability: str
    total_mib: int


class Answers(NamedTuple):
    smi: tuple[SmiAnswer, ...] = ()
    inits: tuple[InitAnswer, ...] = ()
    devices: tuple[CudaDevice, ...] = ()
    simulator_marks: tuple[str, ...] = ()


class Diagnosis(NamedTuple):
    """What jaxcheck said at the time, and the facts from which to judge again."""

    device: str
    findings: tuple[str, ...]
    reserves_mib: Optional[int]
    snapshot: Snapshot


class Operation(NamedTuple):
    name: str
    error: Optional[float] = None  # relative. None: there is no finite one, and `detail` says why
    detail: str = ""


class Reality(NamedTuple):
    """What the framework did in a plain process."""

    device: str = "none"  # where its first array went
    pool_mib: Optional[int] = None  # after that array, by the framework's own count
    # By nvidia-smi: before the import, after the first array, and after the operations.
    free_before_mib: Optional[int] = None
    free_started_mib: Optional[int] = None
    free_worked_mib: Optional[int] = None
    operations: tuple[Operation, ...] = ()
    status: Optional[int] = None
    output: str = ""

    @property
    def taken_mib(self) -> Optional[int]:
        """The pool and the context, and whatever other processes took meanwhile."""
        before, after = self.free_before_mib, self.free_started_mib
        return None if before is None or after is None else before - after


class Attempt(NamedTuple):
    """What check_model() said of one batch size, and what fit() then did."""

    batch_size: int
    fits: Optional[bool]
    reason: Optional[str] = None  # why it could not tell
    needed_mib: Optional[int] = None
    limit_mib: Optional[int] = None
    trained: Optional[bool] = None  # False: it ran out of memory. None: it was not tried
    peak_mib: Optional[int] = None  # by JAX's own count, which includes autotuning


class Outcome(NamedTuple):
    """One case, for one framework."""

    case: str
    backend: str
    state: str = "left-out"  # or ran, or failed: the script itself did
    reason: str = ""
    cause: Optional[str] = None  # the finding that names what was staged
    shared: bool = False  # others were using the GPU
    seconds: float = 0
    quick: Optional[Diagnosis] = None
    full: Optional[Diagnosis] = None
    real: Optional[Reality] = None
    attempts: tuple[Attempt, ...] = ()  # instead of those three, in a case about a model


class Run(NamedTuple):
    origin: str = "unconfirmed"  # or simulator, or hardware: see origin.py
    version: str = ""
    date: str = ""
    gpu: str = ""  # the name of the one that was used
    answers: Answers = Answers()
    outcomes: tuple[Outcome, ...] = ()


def _diagnoses(data: dict[str, Any]) -> Iterator[dict[str, Any]]:
    return (o[mode] for o in data["outcomes"] for mode in ("quick", "full") if o[mode])


def dumps(run: Run) -> str:
    """Each snapshot holds only the fields that differ from the one before it."""
    data = {"format": FORMAT, **encode(run)}
    last: dict[str, Any] = {}
    for diagnosis in _diagnoses(data):
        whole = diagnosis["snapshot"]
        diagnosis["snapshot"] = {k: v for k, v in whole.items() if k not in last or last[k] != v}
        last = whole
    return json.dumps(data, indent=1, allow_nan=False) + "\n"


def loads(text: str) -> Run:
    data = json.loads(text)
    if data.get("format") != FORMAT:
        raise ValueError(f"this is not a file of the format {FORMAT}")
    last: dict[str, Any] = {}
    for diagnosis in _diagnoses(data):
        last = diagnosis["snapshot"] = {**last, **diagnosis["snapshot"]}
    return decode(Run, data)
