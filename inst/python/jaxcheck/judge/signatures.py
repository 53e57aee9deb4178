"""The one table of signatures, for a rehearsal's output and a pasted log alike."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from jaxcheck.cuda import memory_signatures, status_signatures
from jaxcheck.cuda import signatures as cuda
from jaxcheck.frameworks.common import package_signatures
from jaxcheck.frameworks.common import signatures as common
from jaxcheck.frameworks.jax import signatures as jax
from jaxcheck.frameworks.keras import signatures as keras
from jaxcheck.frameworks.tensorflow import signatures as tensorflow
from jaxcheck.frameworks.torch import signatures as torch
from jaxcheck.model.kinds import Device
from jaxcheck.model.snapshot import Message
from jaxcheck.r import signatures as r

_PARTS = (
    *(jax, tensorflow, torch, common, package_signatures),
    *(cuda, memory_signatures, status_signatures, keras, r),
)
TABLE = {known.kind: known for part in _PARTS for known in part.SIGNATURES}
_SHOWS_DEVICE = {**jax.SHOWS_DEVICE, **tensorflow.SHOWS_DEVICE, **torch.SHOWS_DEVICE}


def bearing_on(backend: str, messages: Iterable[Message]) -> list[Message]:
    """What TensorFlow says of its GPU is of no account in a process that computes with JAX."""
    return [m for m in messages if m.kind in TABLE and TABLE[m.kind].backend in (None, backend)]


def device_shown(messages: Sequence[Message]) -> Device | None:
    """Where the last of these that tells has the framework running."""
    shown = (_SHOWS_DEVICE.get(message.kind) for message in reversed(messages))
    return next((Device(name) for name in shown if name), None)
