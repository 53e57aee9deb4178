"""Errors in the user's own code or data. `logs/blame.py` tells them from faults of the set-up."""

from __future__ import annotations

from jaxcheck.cuda.case import Case
from jaxcheck.model.snapshot import Failure
from jaxcheck.records.cause import At, Basis, Cause, Hypothesis
from jaxcheck.records.wording import Key


class InOwnCode(Cause, at=At.WORK):
    basis = Basis.MESSAGE


class ModelError(InOwnCode, id="model-error"):
    title = "{doubt:}The error is in the model or its data"
    meaning = """Keras or its backend refused the model, or the data that it was given: a shape, a
    type, a loss that does not suit the targets, a step left out, or an error in a layer of your
    own. Nothing in the error tells of the GPU, memory or an import."""
    advice = """Correct what that message names. For a shape or a type, compare summary(model) with
    str() of the inputs and the targets."""


class CallRefused(InOwnCode, id="call-refused"):
    title = "{doubt:}The error is in a call: {who:Python} refused what it was given"
    meaning = """A function refused an argument, such as a name that it does not know or a file that
    is not there. Nothing in the error tells of the GPU, memory or an import."""
    advice = """Correct what that message names. If the call agrees with its help page, run
    jaxcheck::diagnose(), as a package may be of another release."""


class RError(InOwnCode, id="r-error"):
    title = "{doubt:}This is a plain R error, and nothing in it points to Keras or Python"
    meaning = """R itself or some R code raised the error. It is no Python exception, and tells of
    no package, GPU or memory."""
    advice = "Correct the R code. Straight after the error, traceback() shows where it arose."
    without_python = True


def in_own_code(case: Case, failure: Failure, is_sure: bool) -> Hypothesis:
    record = {"model": ModelError, "call": CallRefused, "r": RError}[failure.blame or "r"]()
    name = (failure.caller or "").rpartition(":")[2]
    package = case.log.r_exports.get(name)
    first, *rest = failure.explanation or (failure.line,)
    return (CallRefused() if package else record).found(
        f"The {case.source} says: {first}",
        *map(Key, rest),
        who=f"{package}'s {name}()" if package else None,
        doubt=None if is_sure else "Probably: ",
    )
