"""Fixes that change the user's script. They are shown and tried, and never written to its file."""

from __future__ import annotations

from jaxcheck.model.fix import Action, Do, Fix
from jaxcheck.model.redaction import HIDDEN
from jaxcheck.model.script import Act, Line, Script
from jaxcheck.model.variables import is_relevant


def _edit(kind: Do, place: str, line: Line) -> Action:
    is_private = line.act == Act.SET and not is_relevant(line.name)
    value = () if line.value is None else (HIDDEN if is_private else line.value,)
    return Action(kind, place, (line.act, line.language, line.name, *value))


def cut(summary: str, *lines: Line) -> Fix:
    return Fix(summary, tuple(_edit(Do.CUT, line.place, line) for line in lines))


def replace(summary: str, line: Line, new: Line) -> Fix:
    return Fix(summary, (_edit(Do.CUT, line.place, line), _edit(Do.AFTER, line.place, new)))


def move(summary: str, line: Line, before: str, new: Line | None = None) -> Fix:
    return Fix(summary, (_edit(Do.BEFORE, before, new or line), _edit(Do.CUT, line.place, line)))


def add_after(summary: str, line: Line, act: Act, name: str, value: str | None) -> Fix:
    new = line._replace(act=act, name=name, value=value)
    return Fix(summary, (_edit(Do.AFTER, line.place, new),))


def selecting_backend(script: Script) -> Line | None:
    """The last line at which keras3 selects one, and so sets its variables."""
    return next(reversed(script.doing(Act.BACKEND)), None) or script.loads("keras3")


def setting_variable(script: Script, name: str, value: str | None, summary: str) -> Fix | None:
    """If it is the script that sets it."""
    line = script.setter_of(name)
    if line is None:
        return None
    summary = f"{summary} That is for your script to do, at {line.place}."
    return (
        cut(summary, line) if value is None else replace(summary, line, line._replace(value=value))
    )


def choosing_backend(script: Script, name: str, gpu: bool | None, summary: str) -> Fix | None:
    """If the script loads keras3, or sets the variable."""
    line, wish = selecting_backend(script), "" if gpu is None else str(gpu).upper()
    setter = script.setter_of("KERAS_BACKEND")
    if line is None:
        return setting_variable(script, "KERAS_BACKEND", name, summary)
    if setter and script.lines.index(setter) >= script.lines.index(line):
        return replace(summary, setter, setter._replace(act=Act.BACKEND, name=wish, value=name))
    return add_after(summary, line, Act.BACKEND, wish, name)
