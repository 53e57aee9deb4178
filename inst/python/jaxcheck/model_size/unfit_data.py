"""Tells data that fit() would refuse from a step that could not be followed."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from jaxcheck.model.errors import UsageError

from .samples import Data, described, resized, shapes, with_inputs
from .step import Step
from .unknown import CannotTellError, words_of

_FEW = 3


def refuse_if_unfit(
    model: Any, data: Data, first: Exception, kind: Callable[[], type[Step]]
) -> None:
    """The data is at fault if the step fails on it, and works on the model's own shapes."""

    def attempt(candidate: Data) -> Data | Exception:
        try:
            step = kind()(model, with_inputs(candidate, model), None)
            step.footprint(_FEW)
            return step.data
        except Exception as error:
            return error

    error = attempt(data)
    if not isinstance(error, Exception) or isinstance(error, CannotTellError):
        return
    opening = "fit() cannot train this model on this data"
    closing = f"Keras says: {words_of(error if isinstance(first, CannotTellError) else first)}"
    for name, candidate in (("y", Data(data.x)), ("x", Data(None, data.y)), ("x", Data(None))):
        own = attempt(candidate)
        if isinstance(own, Data):
            theirs, wanted = getattr(data, name), resized(getattr(own, name), None)
            raise UsageError(
                f"{opening}: `{name}` has the shape {shapes(theirs)}, and the model takes "
                f"{shapes(wanted)}. {closing}"
            )
    # The model has no shapes of its own. Keras turns down an array with this kind of error.
    is_fair = (data.y or model.loss is not None) and not model.run_eagerly
    if isinstance(own, CannotTellError) and isinstance(error, ValueError) and is_fair:
        raise UsageError(f"{opening}: {described(data)}. {closing}")
