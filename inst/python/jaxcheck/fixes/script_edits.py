"""A change to the user's script: as the lines to change, and as the script that would result."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from jaxcheck.model.fix import Action, Do
from jaxcheck.model.script import Act, Line, Script, spelt


def _line_of(action: Action) -> Line:
    act, language, name, *value = action.values
    path, _, number = action.name.rpartition(":")
    facts = Act(act), language, name, next(iter(value), None)
    code = ("import os\n" if language == "python" else "") + spelt(*facts)
    code = f"import jax\n{code}" if act == Act.CONFIGURE else code
    return Line(facts[0], path, int(number), name, facts[3], code, language)


def as_diff(actions: Sequence[Action]) -> Iterator[str]:
    for before, action in zip((None, *actions), actions):
        if before is None or before.name != action.name:
            yield f"# {'at' if action.kind == Do.CUT else action.kind} {action.name}"
        yield f"{'-' if action.kind == Do.CUT else '+'} {_line_of(action).code.splitlines()[-1]}"


def edited(script: Script, actions: Sequence[Action]) -> Script:
    lines, gone = list(script.lines), []
    for action in actions:
        new = _line_of(action)
        here = [index for index, line in enumerate(lines) if line.place == new.place]
        if action.kind == Do.CUT:
            gone += [line for line in lines if line[:4] == new[:4]]
        elif here:
            lines.insert(here[0] if action.kind == Do.BEFORE else here[-1] + 1, new)
    return script._replace(lines=tuple(line for line in lines if not any(line is g for g in gone)))
