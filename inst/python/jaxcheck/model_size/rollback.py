"""Puts every Keras object back as it was.

A copy of the model would not do: custom layers, and above all those written in R, hold closures
that refer to the original. So the original is used, and its attributes are restored afterwards.
Arrays are immutable or left unwritten, so none is copied.
"""

from __future__ import annotations

import contextlib
import functools
import gc
import importlib
import operator
import random
import sys
from collections import OrderedDict
from collections.abc import Callable, Iterator
from typing import Any

_TENSORFLOWS_WRAPPERS = "tensorflow.python.trackable.data_structures"


@contextlib.contextmanager
def rolled_back(*roots: Any) -> Iterator[None]:
    """Also restores Keras's global state, which numbers the layers, and the random generators."""
    numpy = importlib.import_module("numpy")
    shared = importlib.import_module("keras.src.backend.common.global_state").GLOBAL_STATE_TRACKER
    containers = _containers([*roots, vars(shared), *stateful_objects()])
    saved = [(container, _contents(container)) for container in containers]
    python_state, numpy_state = random.getstate(), numpy.random.get_state()
    try:
        yield
    finally:
        for container, before in saved:
            now = _contents(container)
            if len(now) != len(before) or not all(map(operator.is_, now, before)):
                _refill(container, before)
        random.setstate(python_state)
        numpy.random.set_state(numpy_state)


def stateful_objects() -> list[Any]:
    """All in the process, since a closure can reach one that the model does not hold."""
    keras = importlib.import_module("keras")
    kinds = [keras.Operation, keras.Optimizer, keras.Metric, keras.Loss, keras.Variable]
    if torch := sys.modules.get("torch"):
        kinds += (torch.nn.Module, torch.optim.Optimizer)
    everything = gc.get_objects()
    wanted = {kind for kind in set(map(type, everything)) if issubclass(kind, tuple(kinds))}
    return [item for item in everything if type(item) in wanted]


def _containers(pending: list[Any]) -> Iterator[Any]:
    """The lists, sets and dicts in reach, with the attributes of Keras's objects as dicts."""
    is_keras: Callable[[type], bool] = functools.cache(_is_keras_class)
    seen: dict[int, Any] = {}
    while pending:
        item = pending.pop()
        kind = type(item)  # isinstance() would run the code of a proxy
        if id(item) in seen:
            continue
        if kind.__module__ == _TENSORFLOWS_WRAPPERS:  # which keep their contents in attributes
            pending += (getattr(item, "__dict__", None), *gc.get_referents(item))
        elif issubclass(kind, (list, set, dict)):
            yield item
            pending += _contents(item)
        elif issubclass(kind, tuple):
            pending += item
        elif is_keras(kind):
            pending.append(getattr(item, "__dict__", None))
        else:
            continue
        seen[id(item)] = item


def _is_keras_class(kind: type) -> bool:
    packages = ("keras.", "torch.nn.modules.", "torch.optim.")
    return any(str(base.__module__).startswith(packages) for base in kind.__mro__)


def _plain_kind(container: Any) -> Any:
    """Keras's subclasses would track what is put back as if it were new."""
    return next(k for k in (list, OrderedDict, dict, set) if issubclass(type(container), k))


def _contents(container: Any) -> list[Any]:
    """For a dict, its keys and values by turns."""
    kind = _plain_kind(container)
    if issubclass(kind, dict):
        return [part for pair in list(kind.items(container)) for part in pair]
    return list(kind.__iter__(container))


def _refill(container: Any, contents: list[Any]) -> None:
    kind = _plain_kind(container)
    kind.clear(container)
    if issubclass(kind, dict):
        for key, value in zip(contents[::2], contents[1::2]):
            kind.__setitem__(container, key, value)
    else:
        (list.extend if kind is list else set.update)(container, contents)
