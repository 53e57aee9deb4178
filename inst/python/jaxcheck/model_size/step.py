"""One step of fit(), followed for shapes alone. Each backend's module says how."""

from __future__ import annotations

import contextlib
import importlib
import os
import warnings
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

from jaxcheck.model.errors import UsageError

from .footprint import Footprint, layouts_in, size_of
from .rollback import rolled_back
from .room import MIB, Room
from .samples import Data, resized
from .targets import targets_for

CONVOLUTION_SHARE = 0.25  # for cuDNN's scratch memory, which no step shows
CPU_START = 100 * MIB  # what TensorFlow and PyTorch take at their first step
LARGEST_BATCH_BYTES = 1 << 40


class Variant(NamedTuple):
    """A way of training other than the model's own."""

    label: str = ""
    change: Callable[[Any], None] = lambda model: None
    options: Mapping[str, Any] = {}  # for JAX's compiler


AS_IT_IS = Variant()


class Work(NamedTuple):
    """In bytes: what a step takes beyond the state and its batch, and how wrong that may be."""

    size: int
    more: int = 0
    less: int = 0


class Step(ABC):
    """A model's training step on the device that it will get, for samples of one shape."""

    batches_held = 1  # on the device at once
    takes_text = False
    keeps_dataset = False  # fit() puts a copy of all the samples on the device

    def __init__(self, model: Any, data: Data, room: Room | None) -> None:
        self.keras = importlib.import_module("keras")
        self.model, self.data, self.room = model, data, room
        self.on_gpu = room is not None and room.device == "gpu"
        if not self.takes_text and any(one.dtype == "string" for one in layouts_in(data[:2])):
            raise UsageError(
                "fit() takes text only on TensorFlow. Turn it into numbers first, by calling the "
                "layer or tokenizer on it, and leave that layer out of the model."
            )

    @staticmethod
    @abstractmethod
    def find_room(model: Any) -> Room: ...

    @abstractmethod
    def shapes_only(self) -> contextlib.AbstractContextManager[object]:
        """Inside, a new variable takes no memory, and none changes its value."""

    @abstractmethod
    def work(self, batch: Any, variant: Variant) -> Work:
        """`batch` holds a Layout for each array. Whatever fit() would build gets built."""

    def footprint(self, batch_size: int, variant: Variant = AS_IT_IS) -> Footprint:
        """A batch that fills the device by itself is not followed: its sizes might overflow."""
        sample = size_of(layouts_in(resized(self.data.x, 1)))
        most = max((self.room.limit if self.room else LARGEST_BATCH_BYTES) // max(sample, 1), 1)
        found = self._followed(min(batch_size, most), variant)
        return found.scaled(batch_size / most) if batch_size > most else found

    def _followed(self, batch_size: int, variant: Variant) -> Footprint:
        model = self.model
        with rolled_back(model), self.shapes_only(), warnings.catch_warnings():
            warnings.simplefilter("ignore")
            variant.change(model)
            if self.data.y is None and model.loss is not None:
                self.data = self.data._replace(y=self._targets(batch_size))
            parts = resized(self.data[:3], batch_size)
            with _native_log_hidden():
                work = self.work(self.keras.utils.pack_x_y_sample_weight(*parts), variant)
            batch = size_of(layouts_in(parts)) * self.stacked_steps()
            dataset = self._dataset()
            held = self.batches_held * batch + dataset + size_of(model.metrics_variables)
            return Footprint(
                weights=size_of(model.variables),
                optimizer=size_of(getattr(model.optimizer, "variables", ())),
                working=work.size + held,
                batch=batch,
                dataset=dataset,
                more=work.more,
                less=work.less,
                compiled=True,
            )

    def why_eager(self) -> str | None:
        """If fit() would not run the step in the way that it is followed here."""
        return None

    def stacked_steps(self) -> int:
        """How many batches travel as one."""
        return 1

    def outputs_of(self, inputs: Any) -> Any:
        return importlib.import_module("keras.src.backend").compute_output_spec(self.model, inputs)

    def _targets(self, batch_size: int) -> Any:
        inputs = self.keras.tree.map_structure(
            lambda x: x and self.keras.KerasTensor(x.shape, x.dtype),
            resized(self.data.x, batch_size),
        )
        return resized(targets_for(self.model, self.outputs_of(inputs)), None)

    def _dataset(self) -> int:
        """The copies that fit() makes of the arrays that were given."""
        layouts = () if self.data.batched else layouts_in(self.data[:3])
        whole = [layout for layout in layouts if layout.shape[0] is not None]
        converted = () if self.on_gpu else [layout for layout in whole if layout.converted]
        return size_of(converted) + (size_of(whole) if self.keeps_dataset else 0)


@contextlib.contextmanager
def _native_log_hidden() -> Iterator[None]:
    """XLA warns at length about each size that is too large, and Python cannot turn that off."""
    try:
        usual = os.dup(2)
    except OSError:  # a Windows GUI has no such stream
        yield
        return
    try:
        with open(os.devnull, "wb") as nowhere:
            os.dup2(nowhere.fileno(), 2)
        yield
    finally:
        os.dup2(usual, 2)
        os.close(usual)
