"""The shape and type of one sample, from the model or from the data."""

from __future__ import annotations

import importlib
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any, NamedTuple

from jaxcheck.model.errors import UsageError

from .footprint import graph_of, layouts_in
from .rollback import rolled_back
from .unknown import CannotTellError


@dataclass(frozen=True)
class Layout:
    """An array without its values. The first axis counts samples. R sends its arrays as these."""

    shape: tuple[int | None, ...]
    dtype: str
    converted: bool = False  # on its way to fit(), which makes a copy


class Data(NamedTuple):
    """Each part is a Layout, a tuple or dict of them, or None."""

    x: Any
    y: Any = None
    sample_weight: Any = None
    batched: bool = False  # it came from a dataset, which has a batch size of its own
    rows: int | None = None  # in one batch of a dataset, or in all of an array


def data_of(x: Any, y: Any) -> Data:
    keras = importlib.import_module("keras")
    is_tf_data = hasattr(x, "element_spec")
    if not is_tf_data and not isinstance(x, keras.utils.PyDataset):
        data = Data(_layouts(x, "x"), _layouts(y, "y"))
        if len({layout.shape[0] for layout in layouts_in(data[:2])}) > 1:
            raise UsageError(f"Every array needs one row for each sample, but {described(data)}.")
        return data._replace(rows=_rows(data.x))
    if y is not None:
        raise UsageError(
            "`x` is a dataset, which holds the targets too. Leave `y` out, or give one batch's "
            "arrays as `x` and `y`."
        )
    if not is_tf_data:  # to draw a batch would run the user's code, whose effects nothing can undo
        size = getattr(x, "batch_size", None)
        return Data(
            None, batched=True, rows=int(size) if isinstance(size, (Integral, float)) else None
        )
    inputs, y, sample_weight = keras.utils.unpack_x_y_sample_weight(_layouts(x.element_spec, "x"))
    return Data(inputs, y, sample_weight, True, _rows(inputs) or _batched_by(x))


def resized(parts: Any, rows: int | None) -> Any:
    return importlib.import_module("keras").tree.map_structure(
        lambda layout: layout and replace(layout, shape=(rows, *layout.shape[1:])), parts
    )


def _rows(inputs: Any) -> int | None:
    first: Layout | None = importlib.import_module("keras").tree.flatten(inputs)[0]
    return first.shape[0] if first else None


def _batched_by(dataset: Any) -> int | None:
    """The size given to tf.data's last batch(). To read a batch would disturb its shuffling."""
    while dataset is not None and not hasattr(dataset, "_batch_size"):
        dataset = getattr(dataset, "_input_dataset", None)
    return None if dataset is None else int(dataset._batch_size)


def _layouts(data: Any, name: str) -> Any:
    if data is None:
        return None
    if isinstance(data, dict) and data:
        return {key: _layouts(part, name) for key, part in data.items()}
    if isinstance(data, (list, tuple)) and data:
        return tuple(_layouts(part, name) for part in data)  # as fit() passes lists on
    shape = getattr(data, "shape", ())
    if getattr(shape, "rank", 0) is None:
        raise CannotTellError(f"The dataset does not know its shapes. Give arrays as `{name}`.")
    if len(shape) == 0:
        raise UsageError(
            f"`{name}` must hold arrays with one row for each sample, or be a batched tf.data "
            f"dataset or PyDataset. Found: {type(data).__name__}, with no rows."
        )
    kind = f"{type(data).__module__}.{type(data).__name__}".lower()
    if "sparse" in kind or "ragged" in kind or getattr(data, "sparse", False) is True:
        raise CannotTellError("The memory for sparse or ragged data depends on its values.")
    dtype, given = _dtype(data), str(getattr(data, "dtype", ""))
    converted = getattr(data, "converted", dtype not in given)
    return Layout(tuple(None if n is None else int(n) for n in shape), dtype, converted)


def _dtype(array: Any) -> str:
    """As it reaches the step: fit() casts an array's floats to Keras's default type."""
    keras = importlib.import_module("keras")
    given = getattr(array, "dtype", "float")  # a data frame has one for each column
    dtype = str(getattr(given, "name", given)).removeprefix("torch.")
    if "float" in dtype:
        return dtype if type(array).__name__ == "TensorSpec" else str(keras.config.floatx())
    return dtype if dtype.startswith(("int", "uint", "bool", "complex")) else "string"


def with_inputs(data: Data, model: Any) -> Data:
    """With `x` from the model if none was given, and every axis but the first of known size."""
    if data.x and getattr(model, "preprocessor", None) and hasattr(model, "preprocess_samples"):
        data = _preprocessed(data, model)
    if graph := graph_of(model):
        inputs = graph.input
        inputs = inputs[0] if _is_lone(inputs) else inputs
        if data.x is None:
            data = data._replace(x=_layouts(inputs, "x"))
        elif isinstance(data.x, Layout) and len(getattr(inputs, "shape", ())) == len(data.x.shape):
            sizes = (given or declared for given, declared in zip(data.x.shape, inputs.shape))
            data = data._replace(x=replace(data.x, shape=tuple(sizes)))
    elif data.x is None:
        raise CannotTellError(
            "This model does not declare the shape of its input. Give arrays as `x`."
        )
    for layout in layouts_in(data[:3]):
        if None in layout.shape[1:]:
            raise CannotTellError(
                f"The data has the shape {shapes(layout)}, and the memory depends on what is "
                "left open. Give arrays as `x`, with the largest samples that you will use."
            )
    return data


def _preprocessed(data: Data, model: Any) -> Data:
    """A keras-hub task prepares its samples before the step. One made-up sample shows how."""
    keras, numpy = map(importlib.import_module, ("keras", "numpy"))

    def made_up(layout: Layout) -> Any:
        shape = [size or 1 for size in layout.shape]
        return (
            numpy.full(shape, "a") if layout.dtype == "string" else numpy.zeros(shape, layout.dtype)
        )

    sample = keras.tree.map_structure(lambda x: x and made_up(x), resized(data[:3], 1))
    with rolled_back(model):
        parts = keras.utils.unpack_x_y_sample_weight(model.preprocess_samples(*sample))
    x, y, sample_weight = (_layouts(part, "x") for part in parts)
    return Data(x, y, sample_weight, batched=True, rows=data.rows)


def described(data: Data) -> str:
    parts = (("x", data.x), ("y", data.y))
    return " and ".join(f"`{name}` has the shape {shapes(part)}" for name, part in parts if part)


def shapes(part: Any) -> str:
    if isinstance(part, Layout):
        first, *rest = part.shape
        sizes = [str(first or "samples"), *(str(size or "any") for size in rest)]
        return f"({', '.join(sizes)}){' of text' if part.dtype == 'string' else ''}"
    if isinstance(part, dict):
        return f"[{', '.join(f'{key} = {shapes(value)}' for key, value in part.items())}]"
    return f"[{', '.join(map(shapes, part))}]" if part else "nothing"


def _is_lone(inputs: Any) -> bool:
    return isinstance(inputs, (list, tuple)) and len(inputs) == 1
