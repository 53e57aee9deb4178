"""Phrases that many findings share."""

from __future__ import annotations

import json
from collections.abc import Iterable

from jaxcheck.model.kinds import Setter
from jaxcheck.model.quoting import r_string
from jaxcheck.model.redaction import shown_code, without_credentials
from jaxcheck.model.snapshot import LibraryFile, Origin, Session, Variable
from jaxcheck.model.variables import REGISTRY_KEYS
from jaxcheck.model.versions import shorten

from .facts import Facts

LONGEST_VALUE = 200


class Key(str):
    """A line of evidence that the shortest report still shows, such as who set a variable."""


class Detail(str):
    """A line of evidence for those who know CUDA, or who want to check the sums."""


def quoted(value: str) -> str:
    """Shows stray spaces and line ends, and tells empty from unset."""
    value = without_credentials(value)  # before the cut, which could hide that it holds any
    shown = value if len(value) <= LONGEST_VALUE else value[:LONGEST_VALUE] + "..."
    return json.dumps(shown, ensure_ascii=False)


def setting(variable: Variable) -> str:
    return f"{variable.name}={quoted(variable.value)}"


def opening_of(session: Session) -> str:
    return "; ".join(map(shown_code, session.opening))


def asking_about(case: Facts, backend: str) -> str:
    return f'diagnose(backend = "{backend}")' if case.session else f"--backend {backend}"


def listed(items: Iterable[str], most: int = 4, last: str = "and") -> str:
    names = list(items)
    if len(names) > most:
        names = [*names[: most - 1], f"{len(names) - most + 1} more"]
    return f" {last} ".join(filter(None, (", ".join(names[:-1]), *names[-1:])))


def counted(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"


def capitalised(text: str) -> str:
    """Leaves names such as cuDNN alone."""
    return "T" + text[1:] if text.startswith(("the ", "this ")) else text


def versioned(file: LibraryFile) -> str:
    return f"{file.path} ({shorten(file.version)})" if file.version else file.path


def place(origin: Origin) -> str:
    return f"{origin.path}:{origin.line}" if origin.line else f"{origin.path}"


def origins_of(variable: Variable, entry: str | None = None) -> list[Origin]:
    return [origin for origin in variable.origins if origin.entry in (entry, None)]


def who_set(case: Facts, name: str, entry: str | None = None) -> tuple[str, ...]:
    """Evidence lines for a variable, or for one entry of a path list."""
    variable = case.variable(name)
    if variable is None or not case.shows_absence:
        return ()
    origins = origins_of(variable, entry)
    real = [origin for origin in origins if origin.kind != Setter.OTHER_FILE]
    lines = [_origin_line(case, origin, index > 0) for index, origin in enumerate(real[:4])]
    lines += [f"Also set by {len(real) - 4} more lines"] if len(real) > 4 else []
    lines = lines or [_inherited(case, name)]
    lines[0] = Key(lines[0])
    lines += [f"{place(o)} sets it too, but only inside R." for o in origins if o not in real]
    if variable.replaces is not None:
        lines.append(f"That overwrites your own value, {quoted(variable.replaces)}.")
    return tuple(lines)


def blamed(case: Facts, name: str, effect: str = "") -> tuple[str, ...]:
    """A variable's value, what that does, and who set it."""
    return f"{name}={quoted(case.value(name))} {effect}".rstrip(), *who_set(case, name)


def _origin_line(case: Facts, origin: Origin, also: bool) -> str:
    verb = "Probably set" if not origin.certain else "Also set" if also else "Set"
    if origin.kind == Setter.FILE or (origin.kind == Setter.OPENING and origin.path):
        return f"{verb} at {place(origin)}"
    if origin.kind == Setter.MODULE:
        loaded = f", which is loaded at {origin.loaded_at}" if origin.loaded_at else ""
        return f"{verb} by the module {origin.module}{loaded}"
    if origin.kind == Setter.REGISTRY:
        is_own = REGISTRY_KEYS.get(origin.path or "") == "User"
        whose = "your account's" if is_own else "the system's"
        return f"{verb} in {whose} environment variables, in the registry"
    if origin.kind == Setter.PYTHON:
        where = f", at {place(origin)}" if origin.path else ""
        return f"Set by Python code during start-up{where}"
    if origin.kind == Setter.RENV:
        own = _renv_variable(case)
        return f"Set by renv, from {f'RENV_PYTHON at {place(own)}' if own else place(origin)}"
    if origin.kind == Setter.KERAS3 and case.session:
        return _by_keras3(case.session)
    return {
        "keras3": "Set by the R package keras3",
        "opening": "Set by the setup code that you gave",
        "session": "Set in this R session, by Sys.setenv() or by a package",
        "what-if": "Set for this diagnosis only, at your request",
    }[origin.kind]


def _renv_variable(case: Facts) -> Origin | None:
    """The line that sets RENV_PYTHON, and so outranks the project's lockfile."""
    variable = case.variable("RENV_PYTHON")
    return next((origin for origin in variable.origins if origin.path), None) if variable else None


def past_renv(case: Facts, python: str | None) -> str:
    """How to keep a choice of Python where renv makes its own at every start."""
    path = None if python == "managed" else python
    how = f"run renv::use_python({r_string(path) if path else 'FALSE'})"
    if own := _renv_variable(case):
        change = f"change RENV_PYTHON at {place(own)}"
        how = change if path else f"remove RENV_PYTHON at {place(own)}, and {how}"
    return f"renv will undo this when R restarts, whatever .Renviron says. To make it last, {how}."


def _by_keras3(session: Session) -> str:
    """library(keras3) does the same as use_backend(), so that is named only if it was seen."""
    package = f"the R package keras3 {session.keras3}"
    if session.own_opening and any("use_backend" in line for line in session.opening):
        return f"Set by {package}, in your call of use_backend()"
    if session.own_opening or "keras3" in session.packages_loaded:
        return f"Set by {package}, when it selected the backend"
    return f"It will be set by {package}, on selecting the backend."


def _inherited(case: Facts, name: str) -> str:
    likely = "a command typed earlier, or the program that started this one"
    if case.host.slurm == "job":
        likely = "Slurm or the job script"
    elif case.host.container:
        likely = "the image (ENV), the container's options, or a command typed earlier"
    return f"{name} was inherited: no start-up file explains it. Look at {likely}."
