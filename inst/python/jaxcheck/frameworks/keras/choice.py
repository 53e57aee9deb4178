"""Which backend Keras has, and how to select one."""

from __future__ import annotations

from typing import NamedTuple

from jaxcheck.model.backends import BACKENDS, LABELS
from jaxcheck.model.fix import Fix
from jaxcheck.model.opening import Opening, read_opening
from jaxcheck.model.script import Act
from jaxcheck.model.variables import tidied
from jaxcheck.model.versions import at_least
from jaxcheck.records.facts import Facts
from jaxcheck.records.remedies import change_variable, r_fix
from jaxcheck.records.script_edits import choosing_backend
from jaxcheck.records.wording import quoted, setting, who_set

from .tables import KERAS_BACKENDS


class Backend(NamedTuple):
    name: str
    chosen: bool  # False: Keras's default, which it also writes into a new keras.json
    evidence: tuple[str, ...]


def uses_keras(case: Facts) -> bool:
    return (
        case.options.keras
        and bool(case.shows_absence or case.value("KERAS_BACKEND"))
        and at_least(case.installed.version("keras"), "3")
    )


def keras3_is_loaded(case: Facts) -> bool:
    session = case.session
    return bool(
        session
        and (
            "keras3" in session.packages_loaded
            or (session.own_opening and read_opening(session.opening).loads_keras3)
        )
    )


def backend_of(case: Facts) -> Backend:
    variable, file = case.variable("KERAS_BACKEND"), case.snapshot.keras_file
    if case.locks and case.locks.keras_backend:
        name = case.locks.keras_backend
        return Backend(name, True, (f"This session has already imported Keras, with {name}.",))
    if variable and variable.value:
        return Backend(variable.value, True, (setting(variable), *who_set(case, variable.name)))
    if file and file.backend is not None:
        return Backend(
            file.backend,
            file.backend != "tensorflow",
            (f"{file.path} names {quoted(file.backend)}.",),
        )
    return Backend(
        "tensorflow", False, ("KERAS_BACKEND is unset, and Keras's default is TensorFlow.",)
    )


def is_given(case: Facts) -> bool:
    """Whether the framework in question is the one that someone, or keras3, has given Keras."""
    backend, assumed = backend_of(case), case.session and case.session.assumes
    return case.options.keras and backend.chosen and backend.name == case.backend and not assumed


def needs_selecting(case: Facts) -> bool:
    """Whether jaxcheck picked the framework in question, and Keras would not."""
    is_other = backend_of(case).name != case.backend
    return uses_keras(case) and is_other and case.options.backend not in BACKENDS


def unjudged_backend(case: Facts) -> str | None:
    """One that Keras has been given and can use, such as numpy, but jaxcheck does not know."""
    name = backend_of(case).name
    is_foreign = name in KERAS_BACKENDS or case.value("KERAS_ALLOW_UNOFFICIAL_BACKEND")
    is_asked = uses_keras(case) and case.options.backend not in BACKENDS and case.shows_absence
    return name if is_asked and is_foreign and name not in BACKENDS else None


def meant_backend(text: str | None) -> str | None:
    """Keras takes a name only exactly as it spells it."""
    name = tidied(text or "").removeprefix("py")
    return name if name in BACKENDS else None


def select_backend(
    case: Facts, name: str, summary: str | None = None, gpu: bool | None = None
) -> tuple[Fix, ...]:
    summary = summary or f"Select {LABELS[name]} before the first Keras call."
    script = case.snapshot.script
    if script and not case.locks and (edit := choosing_backend(script, name, gpu, summary)):
        return (edit,)
    in_python = script and not script.loads("keras3") and script.doing(Act.IMPORT)
    if case.session and case.session.keras3 and not in_python:
        unset = 'Sys.unsetenv("KERAS_BACKEND")'
        invalid = backend_of(case).name not in KERAS_BACKENDS and not keras3_is_loaded(case)
        lines = (*([unset] if invalid else []), *Opening(backend=name, gpu=gpu).lines())
        own = read_opening(case.session.opening).backend if case.session.own_opening else None
        if own not in (None, name):
            summary += " Put this in place of your own choice, which would undo it."
        return (r_fix(case, summary, *lines, open_to_python=keras3_is_loaded(case)),)
    return change_variable(case, "KERAS_BACKEND", name, summary)
