"""The targets that a model's losses expect, where none were given."""

from __future__ import annotations

import importlib
from typing import Any

from .samples import Layout
from .unknown import CannotTellError

_NOT_SHAPED_AS_OUTPUT = ("ctc", "circle")
_ASK = "The shape of the targets does not follow from this model's loss. Give `y`."


def targets_for(model: Any, outputs: Any) -> Any:
    tree = importlib.import_module("keras").tree
    flat = tree.flatten(outputs)
    losses = _loss_of_each_output(model, outputs, len(flat))
    return tree.lists_to_tuples(tree.pack_sequence_as(outputs, list(map(_target, losses, flat))))


def _loss_of_each_output(model: Any, outputs: Any, count: int) -> list[Any]:
    loss = model.loss
    if isinstance(loss, dict):
        names = sorted(outputs) if isinstance(outputs, dict) else getattr(model, "output_names", ())
        losses = [loss.get(name) for name in names]
    else:
        losses = list(loss) if isinstance(loss, (list, tuple)) else [loss] * count
    if len(losses) != count:
        raise CannotTellError(_ASK)
    return losses


def _target(loss: Any, output: Any) -> Layout:
    keras = importlib.import_module("keras")
    if isinstance(loss, str):
        if loss.lower() in ("crossentropy", "ce"):  # Keras picks one by the targets' shape
            raise CannotTellError(_ASK)
        loss = keras.losses.get(loss)
    function = getattr(loss, "fn", loss)
    is_built_in = getattr(function, "__module__", "") == "keras.src.losses.losses"
    name = getattr(function, "__name__", "")
    if not is_built_in or name in _NOT_SHAPED_AS_OUTPUT:
        raise CannotTellError(_ASK)
    shape = list(output.shape)
    if name == "sparse_categorical_crossentropy":
        del shape[getattr(loss, "_fn_kwargs", {}).get("axis", -1)]
        return Layout(tuple(shape), "int32")
    return Layout(tuple(shape), keras.config.floatx())
