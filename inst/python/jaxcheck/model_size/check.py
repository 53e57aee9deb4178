"""Asks whether a model can train at a batch size, and puts the answer together."""

from __future__ import annotations

import gc
import numbers
import sys
from dataclasses import replace
from typing import Any

from jaxcheck.model.backends import LABELS, WITH_COMPILED_STEP
from jaxcheck.model.errors import UsageError
from jaxcheck.model.progress import Progress
from jaxcheck.render.rows import SYMBOLS, wrapped

from .footprint import Footprint, lower_bound
from .remedies import remedies
from .result import Answer
from .room import Room, has_lost_weights, jax_device, room_for
from .samples import Data, data_of, with_inputs
from .search import largest_batch
from .step import AS_IT_IS, Step, Variant
from .unknown import CannotTellError, reason_of
from .wording import rows, too_close

USUAL_BATCH, LARGEST_BATCH = 32, 2**31 - 1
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
    is printed, trained or changed. With `search=False` there is one compilation, and so no largest
    batch or remedy. `progress` is called with a few words before each compilation.
    Raises UsageError for arguments that make no sense.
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


def _why_not_compiled(model: Any) -> str:
    for layer in model._flatten_layers():
        if not layer.supports_jit:
            return f"Keras does not compile a model that has a {type(layer).__name__} layer"
    return "`run_eagerly` or `jit_compile` keeps this model from being compiled"


class _Inquiry:
    def __init__(self, model: Any, backend: str, asked: int | None, progress: Progress) -> None:
        self.model, self.backend = model, backend
        self.asked, self.batch_size = asked, asked or USUAL_BATCH
        self.progress = progress
        self.notes: list[str] = []

    def answer(self, x: Any, y: Any, search: bool) -> ModelCheck:
        room = None
        try:
            room = self.find_room()
        except Exception as error:
            no_limit = reason_of(error, "Reading the device's memory")
        try:
            step = self.prepare(x, y)
            self.progress(f"Compiling for batch size {self.batch_size}")
            asked = step.footprint(self.batch_size, most=room.limit if room else None)
        except UsageError:
            raise
        except Exception as error:
            reason = reason_of(error, "Compiling the training step")
            if self.model.loss is None and y is None and not isinstance(error, CannotTellError):
                reason += " If the step needs targets, give `x` and `y`."
            return self.judged(lower_bound(self.model), room, reason)
        if room is None:
            return self.judged(asked, None, no_limit)
        answer = replace(
            self.judged(asked, room, too_close(asked, room)), margin=room.margin(asked)
        )
        return self.advised(answer, step, asked, room) if search else answer

    def find_room(self) -> Room:
        self.check_one_device()
        return room_for(self.model, self.backend)

    def check_one_device(self) -> None:
        distribution = sys.modules["keras"].distribution.distribution()
        if distribution is not None:
            raise CannotTellError("A distribution spreads this model's work over several devices.")

    def prepare(self, x: Any, y: Any) -> Step:
        model = self.model
        data = data_of(x, y)
        if self.backend not in WITH_COMPILED_STEP:
            raise CannotTellError(
                f"Working memory is known only on the JAX backend, and this is "
                f"{LABELS.get(self.backend, self.backend)}."
            )
        if has_lost_weights(model):
            self.notes.append(_LOST_WEIGHTS)
        self.check_one_device()
        if model.run_eagerly or not model.jit_compile:
            raise CannotTellError(f"{_why_not_compiled(model)}, so its working memory is unknown.")
        self.compare_sizes(data)
        return Step(model, with_inputs(data, model), jax_device())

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
            self.progress(f"Compiling for batch size {size}{variant.label}")
            try:
                return step.footprint(size, variant, most=room.limit)
            except Exception:  # then it was not found to fit
                return None

        largest, settled = largest_batch(self.batch_size, asked, room, measure)
        answer = replace(answer, largest_batch=largest, larger_may_fit=not settled)
        if answer.fits:
            return answer
        found = remedies(self.model, self.batch_size, asked, largest or 0, room, measure)
        return replace(answer, remedies=found)
