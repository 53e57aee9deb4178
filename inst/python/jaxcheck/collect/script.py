"""A script's facts, with its Python read. R has read whatever is in R."""

from __future__ import annotations

import os
from collections.abc import Iterator

from jaxcheck.model.errors import UsageError
from jaxcheck.model.locking import following
from jaxcheck.model.script import Act, Line, Script
from jaxcheck.model.subject import Subject
from jaxcheck.probe.script_files import RefusedError, Unit, units_in
from jaxcheck.probe.script_reader import Reader
from jaxcheck.scripts.keras_2 import is_of_interest
from jaxcheck.system.children import Children
from jaxcheck.system.interpreter import DEADLINE
from jaxcheck.system.probing import ask_probe


def is_in_r(path: str) -> bool:
    try:
        return any(unit.language == "r" for unit in units_in(path))
    except RefusedError as refusal:
        raise UsageError(str(refusal)) from None


def with_python_script(subject: Subject, path: str) -> Subject:
    path = os.path.abspath(os.path.expanduser(path))
    if is_in_r(path):
        raise UsageError(f"{path} holds R code. In R, run jaxcheck::diagnose(script = ) on it")
    return with_script(subject, Script(path, lines=(Line(Act.EMBED, path, 1, path),)))


def with_script(subject: Subject, script: Script) -> Subject:
    reader = Reader(dict(subject.python_env or subject.env), [subject.cwd])
    lines: list[Line] = []
    for line in script.lines:
        if line.act == Act.SET and not line.unknown:
            reader.values.set_variable(line.name, line.value)
        elif line.act == Act.OPTION and line.name == "setwd":
            reader.folders.append(line.value or "")
        lines += _embedded(line, reader, subject) if line.act == Act.EMBED else [line]
    calls = tuple(filter(is_of_interest, script.calls))
    return following(subject, script._replace(lines=tuple(lines), calls=calls))


def _embedded(line: Line, reader: Reader, subject: Subject) -> Iterator[Line]:
    reader.lines, reader.doubt, reader.guarded = [], line.unknown, line.optional
    try:
        if line.name:
            reader.read_file(line.name)
        else:
            reader.read(Unit(line.path, line.value or "", line.line - 1))
    except RefusedError as refusal:
        raise UsageError(str(refusal)) from None
    found = reader.lines
    if line.name and subject.python and any(one["act"] == Act.ERROR for one in found):
        with Children() as children:
            command, path = [subject.python], [line.name]
            found = (
                ask_probe(command, "script_reader", path, subject, children, DEADLINE)[0] or found
            )
    if subject.session and not line.unknown:
        yield Line(Act.START, line.path, line.line)
    yield from (Line(**{**fields, "act": Act(fields["act"])}) for fields in found)
