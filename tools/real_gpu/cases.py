"""The staged cases, the most telling first, since time may run out."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

from jaxcheck.frameworks.jax.tables import DEFAULT_FRACTION
from jaxcheck.model.backends import BACKENDS
from jaxcheck.model.subject import Changes
from jaxcheck.model.variables import (
    ALLOCATOR,
    FRACTION,
    GROWTH,
    PREALLOCATE,
    TORCH_ALLOCATORS,
    TORCH_DEVICE,
    VISIBLE_DEVICES,
)

from .models import MODELS

HEALTHY = "healthy"
# Every case starts from these, so that only those about memory take much of it.
ON_DEMAND: Mapping[str, Changes] = {
    "jax": {PREALLOCATE: "false"},
    "tensorflow": {GROWTH: "true"},
    "torch": {},
}
_UP_FRONT: Changes = {PREALLOCATE: None, GROWTH: None}
_LOWER_CASE: Changes = {TORCH_ALLOCATORS[0]: "expandable_segments:true"}
_JAX, _TORCH = ("jax",), ("torch",)


class Staged(NamedTuple):
    name: str
    backends: tuple[str, ...]
    env: Changes = {}  # {gpu} stands for the entry that names the chosen GPU
    cause: str | None = None  # what jaxcheck must name, if the GPU is lost
    takes: float = 0  # the share of the GPU's memory that the case may take in all
    held: float = 0  # the share of the free memory that a second process holds
    stub: bool = False
    keras: bool = False  # Keras picks the device
    model: str | None = None  # one of models.py, to hold check_model() against real training


CASES = (
    Staged(HEALTHY, tuple(BACKENDS)),
    Staged("default-share", _JAX, _UP_FRONT, takes=DEFAULT_FRACTION),
    Staged("default-share", ("tensorflow",), _UP_FRONT, takes=1),
    Staged("fraction-1.00", _JAX, {**_UP_FRONT, FRACTION: "1.00"}, takes=1),
    Staged("second-process", tuple(BACKENDS), _UP_FRONT, takes=1, held=0.5),
    Staged("hidden", tuple(BACKENDS), {VISIBLE_DEVICES: ""}, "visible-devices-none"),
    Staged("stub-library", tuple(BACKENDS), cause="libcuda-stub", stub=True),
    Staged("cpu-forced", _JAX, {"JAX_PLATFORMS": "cpu"}, "jax-platforms-cpu"),
    Staged("cpu-forced", _TORCH, {TORCH_DEVICE: "cpu"}, "torch-device-cpu", keras=True),
    Staged("fraction-0.05", _JAX, {**_UP_FRONT, FRACTION: "0.05"}, takes=0.05),
    Staged(
        "listed-twice", tuple(BACKENDS), {VISIBLE_DEVICES: "{gpu},{gpu}"}, "visible-devices-none"
    ),
    Staged("bad-allocator", _JAX, {ALLOCATOR: "fastest"}, "allocator-invalid"),
    Staged("bad-allocator", _TORCH, _LOWER_CASE, "torch-allocator-invalid"),
    Staged("fraction-comma", _JAX, {FRACTION: "0,5"}, "memory-fraction-invalid"),
    Staged("platforms-gpu", _JAX, {"JAX_PLATFORMS": "gpu"}, "jax-platforms-gpu"),
    Staged("no-such-device", _TORCH, {TORCH_DEVICE: "cuda:1"}, "torch-device-invalid", keras=True),
    *(Staged(f"fit-{name}", _JAX, _UP_FRONT, takes=0.5, keras=True, model=name) for name in MODELS),
)
NAMES = tuple(dict.fromkeys(case.name for case in CASES))
