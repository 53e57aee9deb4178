"""Asks whether a model can train at a batch size, and puts the answer together."""

from __future__ import annotations

import gc
import numbers
import sys
from dataclasses import replace
from typing import Any

from jaxcheck.model.backends import LOSES_WEIGHTS
from jaxcheck.model.errors import UsageError
from jaxcheck.model.progress import Progress
from jaxcheck.render.rows import SYMBOLS, wrapped

from .footprint import Footprint, lower_bound
from .jax_pool import has_lost_weights
from .remedies import remedies
from .result import Answer
from .room import Room
from .samples import Data, data_of, with_inputs
from .search import largest_batch
from .step import AS_IT_IS, Step, Variant
from .unfit_data import refuse_if_unfit
from .unknown import SEVERAL_DEVICES, CannotTellError, reason_of
from .with_jax import JaxStep
from .with_tensorflow import TensorFlowStep
from .with_torch import TorchStep
from .wording import rows, too_close

USUAL_BATCH, LARGEST_BATCH = 32, 2**31 - 1
_STEPS: dict[str, type[Step]] = {"jax": JaxStep, "tensorflow": TensorFlowStep, "torch": TorchStep}
_COPIES_DATA = "fit() will also copy all your arrays to the GPU. Give `x` and `y` to count them."
_LOST_WEIGHTS = "A fit() that failed has lost the weights. Create or load the model again."


class ModelCheck(Answer):
    """An answer that can print itself."""

    def __str__(self) -> str:
        lines = []
        for row in rows(self, in_r=False):
            first, *rest = wrapped(row, 80, None)
            lines += [SYMBOLS[row.mark] + first[1:] if row.mark else first, *rest]
        return "\n".join(lines)

    __repr__ = __str__


def check_model(
    model: Any,
    batch_size: int | None = None,
    x: Any = None,
    y: Any = None,
    *,
    search: bool = True,
    progress: Progress | None = None,
) -> ModelCheck:
    """Say whether a compiled Keras 3 model has the memory to train at `batch_size`.

    By default that is the size of a dataset's batches, if `x` is one, and otherwise 32.
    Only the shapes and types of `x` and `y` are used, and by default the model gives them. Nothing
    is printed, trained or changed. With `search=False` only that size is tried, so there is no
    largest batch or remedy. `progress` is called with a few words before each size.
    Raises UsageError for arguments that make no sense, and for data that the model cannot take.
    """
    batch_size = None if batch_size is None else _checked_batch_size(batch_size)
    backend = _backend_of(model)
    gc.collect()  # a model that was dropped holds its memory until then
    inquiry = _Inquiry(model, backend, batch_size, progress or (lambda _: None))
    return inquiry.answer(x, y, search)


def _checked_batch_size(value: Any) -> int:
    is_number = isinstance(value, numbers.Real) and not isinstance(value, bool)
    if not (is_number and 1 <= value <= LARGEST_BATCH and value == int(value)):
        raise UsageError(
            f"`batch_size` must be a whole number from 1 to {LARGEST_BATCH}. Name the data `x`."
        )
    return int(value)


def _backend_of(model: Any) -> str:
    keras = sys.modules.get("keras")  # if it is not there, this is no model of its making
    if keras is None or not hasattr(keras, "Operation") or not isinstance(model, keras.Model):
        raise UsageError(f"`model` must be a Keras 3 model. Its type is {type(model).__name__}.")
    if not model.compiled:
        raise UsageError("Call compile() on the model first: its optimizer and loss take memory.")
    return str(keras.config.backend())


class _Inquiry:
    def __init__(self, model: Any, backend: str, asked: int | None, progress: Progress) -> None:
        self.model, self.backend = model, backend
        self.asked, self.batch_size = asked, asked or USUAL_BATCH
        self.progress = progress
        self.notes: list[str] = []

    def answer(self, x: Any, y: Any, search: bool) -> ModelCheck:
        room, data = None, Data(None)
        try:
            room = self.kind().find_room(self.model)
        except Exception as error:
            no_limit = reason_of(error, "Reading the device's memory")
        try:
            data = data_of(x, y)
            self.compare_sizes(data)
            data = with_inputs(data, self.model)
            step = self.kind()(self.model, data, room)
            if why := step.why_eager():
                raise CannotTellError(f"{why}, so its working memory is unknown.")
            if self.backend in LOSES_WEIGHTS and has_lost_weights(self.model):
                self.notes.append(_LOST_WEIGHTS)
            if x is None and step.keeps_dataset and step.on_gpu:
                self.notes.append(_COPIES_DATA)
            self.progress(f"Trying batch size {self.batch_size}")
            asked = step.footprint(self.batch_size)
        except UsageError:
            raise
        except Exception as error:
            if (x is not None and data.x) or data.y:
                refuse_if_unfit(self.model, data, error, self.kind)
            reason = reason_of(error, "The training step")
            if self.model.loss is None and y is None and not isinstance(error, CannotTellError):
                reason += " If the step needs targets, give `x` and `y`."
            return self.judged(lower_bound(self.model, self.batch_size, data[:3]), room, reason)
        if room is None:
            return self.judged(asked, None, no_limit)
        answer = replace(
            self.judged(asked, room, too_close(asked, room)), margin=room.margin(asked)
        )
        return self.advised(answer, step, asked, room) if search else answer

    def kind(self) -> type[Step]:
        if sys.modules["keras"].distribution.distribution() is not None:
            raise CannotTellError(SEVERAL_DEVICES)
        if self.backend not in _STEPS:
            raise CannotTellError(f"Working memory is not known on the {self.backend} backend.")
        return _STEPS[self.backend]

    def compare_sizes(self, data: Data) -> None:
        """fit() takes a dataset's batches as they come, and from an array no more than it has."""
        if data.batched and self.asked is None:
            if data.rows is None:
                raise CannotTellError(
                    "This dataset does not say its batch size. Give `batch_size`."
                )
            self.batch_size = data.rows
        elif data.batched and data.rows != self.batch_size:
            own = f", which is {data.rows}" if data.rows else ""
            self.notes.append(f"fit() would use the dataset's own batch size{own}.")
        elif not data.batched and data.rows and data.rows < self.batch_size:
            self.notes.append(f"`x` has {data.rows} rows. This is for data with a full batch.")

    def judged(self, footprint: Footprint | None, room: Room | None, reason: str) -> ModelCheck:
        fits = room.holds(footprint) if room and footprint else None
        answer = ModelCheck(self.model.name, self.backend, self.batch_size, fits, room=room)
        answer = replace(answer, reason=reason if fits is None else None, notes=tuple(self.notes))
        if footprint is None:
            return answer
        weights, optimizer, working = footprint[:3]
        none_fits = room and weights + (optimizer or 0) > room.limit
        return replace(
            answer,
            weights=weights,
            optimizer=optimizer,
            working=working,
            lower_bound=not footprint.compiled,
            largest_batch=0 if none_fits else None,
        )

    def advised(self, answer: ModelCheck, step: Step, asked: Footprint, room: Room) -> ModelCheck:
        def measure(size: int, variant: Variant = AS_IT_IS) -> Footprint | None:
            self.progress(f"Trying batch size {size}{variant.label}")
            try:
                return step.footprint(size, variant)
            except Exception:  # then it was not found to fit
                return None

        largest, settled = largest_batch(self.batch_size, asked, room, measure)
        answer = replace(answer, largest_batch=largest, larger_may_fit=not settled)
        if answer.fits:
            return answer
        found = remedies(self.model, self.batch_size, asked, largest or 0, room, measure)
        return replace(answer, remedies=found)
