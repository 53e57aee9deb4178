"""The variables in force when the framework starts, each traced to whoever set it last."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from jaxcheck.model.backends import KERAS_DEFAULT
from jaxcheck.model.kinds import Setter
from jaxcheck.model.opening import Opening, read_opening
from jaxcheck.model.redaction import HIDDEN, may_show
from jaxcheck.model.script import Act, Line, variable_of
from jaxcheck.model.snapshot import Origin, Snapshot, Variable
from jaxcheck.model.subject import LOADER_VARIABLES, Changes, Subject, changed
from jaxcheck.model.variables import PATH_LISTS, is_relevant, is_understood
from jaxcheck.model.versions import at_least
from jaxcheck.r.tables import KERAS3_SELECTS_FROM, keras3_sets_for_a_gpu
from jaxcheck.system.files import is_own
from jaxcheck.system.origins.startup_files import StartupFiles

Env = Mapping[str, str]

# Starting Python changes these for its own purposes, which is no cause of anything.
_CHURN = ("PATH", "PYTHONPATH", "PYTHONHOME", "VIRTUAL_ENV", "RETICULATE_", *LOADER_VARIABLES)


class Timeline(NamedTuple):
    """The variables at each point on the way to the framework."""

    subject: Subject
    start: Env  # in the process now
    opened: Env  # after R's opening lines
    final: Env  # after Python's start-up code, as the backend starts
    setters: Mapping[str, tuple[str, int]]  # the line of Python, where the rehearsal saw it


def predicted_timeline(
    subject: Subject, snapshot: Snapshot, python_env: Env | None, seen: Env | None
) -> Timeline:
    """`seen` are the variables after the opening lines, if those have been run."""
    session = subject.session
    start = subject.child_env()
    if subject.python_env is not None and session and session.locks:
        now = _carry(start, subject.python_env)
        return Timeline(subject, now, now, changed(now, session.locks.configured), {})
    opened: Env = _carry(start, seen) if seen else start
    if script := subject.script:
        early, later = script.split_at_python()
        opened = _after_lines(opened, later if seen else [*early, *later], snapshot)
        opened = changed(_carry(start, opened), early_churn(subject))
    if not seen and not (script and session and session.own_opening):
        opened = _after_keras3(opened, snapshot)
    opened = changed(opened, subject.late_changes)
    by_python = {n: v for n, v in _carry(start, python_env or start).items() if start.get(n) != v}
    return Timeline(subject, start, opened, {**opened, **by_python}, {})


def rehearsed_timeline(predicted: Timeline, facts: Mapping[str, Any]) -> Timeline:
    if "final_env" not in facts or predicted.subject.python_env is not None:
        return predicted
    start = changed(predicted.start, early_churn(predicted.subject))
    opened = _carry(start, facts.get("opened_env", start))
    final = _carry(opened, facts["final_env"])
    setters = {name: (path, line) for name, (path, line) in facts["setters"].items()}
    # jax.config.update() has the effect of the variable, without setting it.
    for option, value in facts["options"].items():
        name = option.upper()
        if value is not None and value.lower() != final.get(name, "").lower():
            if value:
                final[name] = value
                setters.pop(name, None)
            else:
                final.pop(name, None)
    return predicted._replace(opened=opened, final=final, setters=setters)


def _carry(before: Env, after: Env) -> dict[str, str]:
    """`after`, but with the churn as it was before."""
    kept = {name: value for name, value in before.items() if name.startswith(_CHURN)}
    return {**{n: v for n, v in after.items() if not n.startswith(_CHURN)}, **kept}


def early_churn(subject: Subject) -> Changes:
    """What a script in R does to those variables before Python starts is a cause like any other."""
    early = subject.script.split_at_python()[0] if subject.script else ()
    return {n.name: n.value for n in early if n.act == Act.SET and n.name.startswith(_CHURN)}


def _after_lines(env: Env, lines: Iterable[Line], snapshot: Snapshot) -> Env:
    is_loaded = snapshot.session and "keras3" in snapshot.session.packages_loaded
    for line in lines:
        if line.act in (Act.SET, Act.CONFIGURE, Act.BACKEND):
            env = changed(env, {variable_of(line): line.value})
        if line.act == Act.BACKEND:
            gpu = {"TRUE": True, "FALSE": False}.get(line.name)
            env = _after_keras3(env, snapshot, Opening(True, line.value, gpu))
        elif line.act == Act.LOAD and line.name == "keras3" and not is_loaded:
            env, is_loaded = _after_keras3(env, snapshot, Opening()), True
    return env


def _after_keras3(env: Env, snapshot: Snapshot, opening: Opening | None = None) -> Env:
    """What the opening lines will do, going by keras3's version alone."""
    session, driver = snapshot.session, snapshot.driver
    if not session or not session.keras3:
        return env
    opening = opening or read_opening(session.opening)
    backend = opening.backend
    if backend is None and opening.loads_keras3 and at_least(session.keras3, KERAS3_SELECTS_FROM):
        backend = env.get("KERAS_BACKEND", KERAS_DEFAULT)
    if backend is None:
        return env
    name, _, wish = backend.partition("-")
    listed = driver and driver.smi and driver.smi.gpus
    sees_gpu = listed or (driver and driver.cards and "lspci" in snapshot.host.tools)
    on_gpu = wish == "gpu" or (not wish and (sees_gpu if opening.gpu is None else opening.gpu))
    is_linux = snapshot.host.system == "Linux"
    settings = keras3_sets_for_a_gpu(session.keras3, name) if on_gpu and is_linux else {}
    return changed(env, {"KERAS_BACKEND": name, **settings})


def trace_culprits(
    subject: Subject, snapshot: Snapshot, names: Iterable[str]
) -> tuple[Variable, ...]:
    """The snapshot's variables, and these others that an experiment has shown to matter."""
    files, env = StartupFiles(subject, snapshot), subject.child_env()
    known = {variable.name for variable in snapshot.variables}
    traced = (Variable(n, env[n], files.origins(n, env[n])) for n in names if n not in known)
    return (*snapshot.variables, *map(_as_shown, traced))


def _as_shown(variable: Variable) -> Variable:
    if may_show(variable.name, variable.value):
        return variable
    return Variable(variable.name, HIDDEN, tuple(o._replace(text=None) for o in variable.origins))


def collect_variables(timeline: Timeline, snapshot: Snapshot) -> tuple[Variable, ...]:
    files = StartupFiles(timeline.subject, snapshot)
    options = {option.name for option in snapshot.accepted}
    names = sorted(name for name in timeline.final if is_relevant(name) or name in options)
    traced = (_trace(name, timeline, files, options) for name in names)
    return tuple(v if v.name in options else _as_shown(v) for v in traced)


def _trace(name: str, timeline: Timeline, files: StartupFiles, options: set[str]) -> Variable:
    subject, session = timeline.subject, timeline.subject.session
    value, before = timeline.final[name], timeline.start.get(name)
    replaces = before if before != value else None
    line = subject.script.setter_of(name) if subject.script else None
    if line and line.value == value:
        shown = value if is_understood(name) or name in options else HIDDEN
        return Variable(name, shown, (Origin(Setter.OPENING, line.path, line.line),), replaces)
    if value != timeline.opened.get(name):
        return Variable(name, value, (_python_origin(name, timeline, files),), replaces)
    if name in subject.late_changes:
        return Variable(name, value, (Origin(Setter.WHAT_IF),))
    if session and _is_keras3s_doing(name, timeline):
        return Variable(name, value, (Origin(Setter.KERAS3),), replaces)
    if value != before:
        return Variable(name, value, (Origin(Setter.OPENING),), replaces)
    if name in subject.what_if and name not in LOADER_VARIABLES:
        return Variable(name, value, (Origin(Setter.WHAT_IF),))
    origins = files.origins(name, value)
    if not origins and not session and name not in PATH_LISTS:
        # jaxcheck's own Python has run the same start-up code, before we could look.
        origins = tuple(filter(None, [files.python_origin(name, value)]))
    return Variable(name, value, origins)


def _is_keras3s_doing(name: str, timeline: Timeline) -> bool:
    session, value = timeline.subject.session, timeline.opened[name]
    if not session or not session.keras3:
        return False
    loaded = "keras3" in session.packages_loaded
    # The same value, set afterwards or by the user's own lines, is the user's.
    by_user = session.own_opening and any(name in line for line in session.opening)
    by_user = by_user and not timeline.subject.script  # whose own lines have been looked at
    backend = timeline.opened.get("KERAS_BACKEND", "")
    if keras3_sets_for_a_gpu(session.keras3, backend).get(name) == value:
        return not by_user and (loaded or any(read_opening(session.opening)[:2]))
    if value != timeline.start.get(name):
        return not session.own_opening or name == "KERAS_BACKEND"
    return loaded and name == "KERAS_BACKEND" and value != timeline.subject.launch_env.get(name)


def _python_origin(name: str, timeline: Timeline, files: StartupFiles) -> Origin:
    if name in timeline.setters:
        path, line = timeline.setters[name]
        return (
            Origin(Setter.PYTHON, path, line, own=is_own(path))
            if os.path.isabs(path)
            else Origin(Setter.OPENING)
        )
    return files.python_origin(name) or Origin(Setter.PYTHON)
