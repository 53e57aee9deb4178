"""What training takes, and the part of it that can be counted without following a step."""

from __future__ import annotations

import importlib
import itertools
import math
import re
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from .rollback import rolled_back


class Footprint(NamedTuple):
    """In bytes. None is unknown."""

    weights: int
    optimizer: int | None = None
    working: int | None = None
    batch: int = 0  # one batch of data. `working` includes it
    dataset: int = 0  # fit()'s copies of the samples that were given. `working` includes them
    more: int = 0  # by which `working` may be too low
    less: int = 0  # and too high
    compiled: bool = False  # if not, the total is a lower bound

    @property
    def total(self) -> int:
        return self.weights + (self.optimizer or 0) + (self.working or 0)

    def scaled(self, ratio: float) -> Footprint:
        """A lower bound for a batch that many times larger. The gradients do not grow with it."""
        working = self.working or 0
        growing = max(working - self.less - self.dataset - self.weights, self.batch)
        return self._replace(working=working + round(growing * (ratio - 1)), compiled=False)

    def state(self) -> Footprint:
        """As if it had been compiled for a batch of no samples."""
        return Footprint(self.weights, self.optimizer, 0, compiled=True)


def size_of(arrays: Iterable[Any]) -> int:
    """Of anything with a shape and a type. What is listed twice counts once."""
    distinct = {id(array): array for array in arrays}.values()
    return sum(math.prod(array.shape) * _bits(str(array.dtype)) // 8 for array in distinct)


def layouts_in(parts: Any) -> list[Any]:
    return [layout for layout in importlib.import_module("keras").tree.flatten(parts) if layout]


def _bits(dtype: str) -> int:
    digits = re.search(r"\d+", dtype)
    return int(digits[0]) if digits else 8


def variables_of(model: Any) -> list[Any]:
    return [*model.variables, *getattr(model.optimizer, "variables", ())]


def new_optimizer(optimizer: Any, **changes: Any) -> Any:
    """An unbuilt one of the same kind. Where the loss is scaled, the inner one is changed."""
    keras = importlib.import_module("keras")
    if isinstance(optimizer, keras.optimizers.LossScaleOptimizer):
        return type(optimizer)(new_optimizer(optimizer.inner_optimizer, **changes))
    # A schedule takes no memory, and a custom one may not be serialisable.
    vars(optimizer)["_learning_rate"] = keras.Variable(0.001, trainable=False)
    return type(optimizer).from_config({**optimizer.get_config(), **changes})


def lower_bound(model: Any, batch_size: int, given: Any) -> Footprint | None:
    """What can be counted with no step. `given` holds the data's layouts, where there are any."""
    graph, arrays = graph_of(model), layouts_in(given)
    if graph:
        inputs = set(map(id, graph.inputs))
        arrays += [] if given[0] else graph.inputs
        arrays += {id(t): t for t in _kept_for_gradients(graph) if id(t) not in inputs}.values()
    sample = sum(math.prod(n or 1 for n in a.shape[1:]) * _bits(str(a.dtype)) // 8 for a in arrays)
    working = batch_size * sample or None
    if not model.built:
        return Footprint(0, None, working) if working else None
    try:
        slots = _optimizer_size(model)
    except Exception:  # an optimizer can do anything as it builds; the weights are still a bound
        slots = None
    return Footprint(size_of(model.variables), slots, working)


def graph_of(model: Any) -> Any:
    """None for a subclassed model. A Sequential wraps its graph."""
    graph = getattr(model, "_functional", None) or model
    return graph if isinstance(graph, importlib.import_module("keras").Function) else None


def _kept_for_gradients(graph: Any) -> Iterator[Any]:
    """What goes into a layer that learns is needed again on the way back."""
    for node in itertools.chain(*graph._nodes_by_depth.values()):
        if inner := graph_of(node.operation):
            outer = {id(own): given for own, given in zip(inner.inputs, node.input_tensors)}
            yield from (outer.get(id(kept), kept) for kept in _kept_for_gradients(inner))
        elif getattr(node.operation, "trainable_weights", None):
            yield from node.input_tensors


def _optimizer_size(model: Any) -> int:
    if model.optimizer.built:
        return size_of(model.optimizer.variables)
    keras = importlib.import_module("keras")
    with rolled_back(model):
        optimizer = new_optimizer(model.optimizer)
        inner = getattr(optimizer, "inner_optimizer", optimizer)
        add_variable = inner.add_variable

        def add_without_value(*arguments: Any, **keywords: Any) -> Any:
            with keras.StatelessScope(initialize_variables=False):
                return add_variable(*arguments, **keywords)

        # The scope cannot cover all of build(), where Nadam makes a variable from a number.
        vars(inner)["add_variable"] = add_without_value
        optimizer.build(model.trainable_variables)
        return size_of(optimizer.variables)
