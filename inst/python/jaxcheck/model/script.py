"""The user's script as facts: its set-up lines in the order in which they would run."""

from __future__ import annotations

import re
from typing import NamedTuple, Optional

from .kinds import Kind, Outcome
from .quoting import r_name, r_string


class Act(Kind):
    """What a line does. Its `name` is of the thing in question, unless said here."""

    LOAD = "load"  # an R package. The value is "attach", if it does that too
    INSTALL = "install"  # an R package; with no name, any
    IMPORT = "import"
    SET = "set"  # a variable. No value unsets it
    CONFIGURE = "configure"  # an option of JAX, by the name of its variable
    OPTION = "option"
    BACKEND = "backend"  # the value names it, and the name is the argument `gpu`
    PYTHON = "python"  # the name is the function's
    REQUIRE = "require"  # the name is py_require()'s action or argument, or else "install"
    START = "start"  # Python
    LIST = "list"  # a framework's devices, which settles those that CUDA shows
    USE = "use"  # a framework or Keras, which starts it on its device
    READ = "read"  # more code or settings, which could not be followed
    EMBED = "embed"  # Python in R: a file by its name, or code as the value
    ERROR = "error"  # the value is the parser's message


class Line(NamedTuple):
    act: Act
    path: str  # in a notebook, with ":cell N"
    line: int
    name: str = ""
    value: Optional[str] = None
    code: str = ""  # what a rehearsal runs for it. No report has this
    language: str = "r"
    unknown: str = ""  # what it depends on, if that cannot be known. It is then not rehearsed
    optional: bool = False  # the script goes on if it fails
    absent: bool = False  # an R package that is not installed, or a function not yet attached
    locked_by: Optional[str] = None  # the place after which it is too late, or one of these:

    @property
    def place(self) -> str:
        return f"{self.path}:{self.line}"

    @property
    def module(self) -> str:
        return self.name.partition(".")[0]


BY_SESSION, BY_LAUNCH = "session", "launch"


class Call(NamedTuple):
    """Of a function in R."""

    name: str
    path: str
    line: int
    arguments: str = ""  # their names, and "list()" if the first is one
    exported: bool = False  # by the installed keras3


class Message(NamedTuple):
    """A line of output that a record knows."""

    kind: str
    line: str
    values: tuple[str, ...] = ()


class Run(NamedTuple):
    """What came of running all of it."""

    outcome: Outcome
    place: Optional[str] = None  # that was running
    detail: str = ""
    traceback: tuple[str, ...] = ()  # Python's, the innermost frame last
    libraries: tuple[str, ...] = ()  # native ones, in the order in which they were seen
    messages: tuple[Message, ...] = ()


class Script(NamedTuple):
    path: str
    first_line: int = 1
    lines: tuple[Line, ...] = ()
    calls: tuple[Call, ...] = ()  # only those that a record knows
    clash: Optional[str] = None  # the R package without which the set-up lines do not crash
    run: Optional[Run] = None

    @property
    def in_force(self) -> list[Line]:
        return [line for line in self.lines if not line.unknown and line.locked_by is None]

    def doing(self, *acts: Act) -> list[Line]:
        return [line for line in self.in_force if line.act in acts]

    def loads(self, package: str) -> Optional[Line]:
        return next((line for line in self.doing(Act.LOAD) if line.name == package), None)

    def setter_of(self, name: str) -> Optional[Line]:
        lines = self.doing(Act.SET, Act.CONFIGURE, Act.BACKEND)
        return next((line for line in reversed(lines) if variable_of(line) == name), None)

    def split_at_python(self) -> tuple[list[Line], list[Line]]:
        """The lines in force before anything has started Python, and the rest."""
        lines = self.in_force
        starts = (i for i, line in enumerate(lines) if starts_python(line))
        first = next(starts, len(lines))
        return lines[:first], lines[first:]


def starts_python(line: Line) -> bool:
    return line.language == "python" or line.act in (Act.START, Act.IMPORT, Act.USE)


def variable_of(line: Line) -> str:
    return "KERAS_BACKEND" if line.act == Act.BACKEND else line.name


def spelt(act: Act, language: str, name: str, value: str | None = None) -> str:
    """From the facts, never from the script's own text, of which a report holds none."""
    if act == Act.CONFIGURE:
        return f"jax.config.update({name.lower()!r}, {value!r})"
    if act == Act.SET and language == "python":
        unset = f"os.environ.pop({name!r}, None)"
        return unset if value is None else f"os.environ[{name!r}] = {value!r}"
    text, word = r_string(value or ""), re.sub(r"[^\w.]", "", name)
    if act == Act.SET:
        unset = f"Sys.unsetenv({r_string(name)})"
        return unset if value is None else f"Sys.setenv({r_name(name)} = {text})"
    if act == Act.BACKEND:
        return f"keras3::use_backend({text}{f', gpu = {word}' if word else ''})"
    if act == Act.PYTHON:
        return f"reticulate::{word}({text})"
    if act == Act.REQUIRE:
        action = "" if word == "add" else f', action = "{word}"'
        return f"reticulate::py_require({f'{word} = {text}' if '_' in word else text + action})"
    return f"library({word})" if value else f'loadNamespace("{word}")'
