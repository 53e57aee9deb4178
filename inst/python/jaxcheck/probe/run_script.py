"""Run all of a Python script, as `python SCRIPT` would, and keep a journal of where it is."""

from __future__ import annotations
import __future__

import ast
import faulthandler
import json
import os
import sys
import traceback
import types
from typing import Any

from .process import mapped_libraries
from .script_files import INSTALL, OS, UNKNOWN, tree_of, units_in


def watch(plan_text: str) -> None:
    """On a crash, or just before time is up, Python writes down where it is. R calls this too."""
    plan = json.loads(plan_text)
    file = os.open(plan["frames"], os.O_WRONLY | os.O_CREAT, 0o600)
    faulthandler.enable(file, all_threads=False)
    if plan["in_python"]:
        faulthandler.dump_traceback_later(max(plan["seconds"] - 0.5, 0.1), file=file)


def main() -> None:
    text = sys.stdin.buffer.read().decode()
    plan = json.loads(text)
    seen: set[str] = set()

    def note(**facts: object) -> None:
        new = [path for path in mapped_libraries() if path not in seen]
        seen.update(new)
        with open(plan["journal"], "a", encoding="utf-8") as file:
            file.write(json.dumps({**facts, "mapped": new}) + "\n")

    watch(text)
    scope = _as_main(plan["path"])
    try:
        flags = 0
        for unit in units_in(plan["path"]):
            for statement in ast.increment_lineno(tree_of(unit), unit.offset).body:
                note(place=f"{unit.path}:{statement.lineno}")
                code = compile(ast.Module([statement], []), unit.path, "exec", flags, True)
                flags |= code.co_flags & __future__.annotations.compiler_flag
                exec(code, scope)
    except Exception as error:
        frames = error.__traceback__ and error.__traceback__.tb_next
        traceback.print_exception(type(error), error, frames)
        stack = "".join(traceback.format_tb(frames))
        note(error=traceback.format_exception_only(type(error), error)[-1], frames=stack)
        sys.exit(1)


def _as_main(path: str) -> dict[str, Any]:
    for name in [name for name in sys.modules if name.partition(".")[0] == "jaxcheck"]:
        del sys.modules[name]  # the script may import the real one
    module = types.ModuleType("__main__")
    if path.lower().endswith(".py"):
        module.__file__ = path
    else:  # a document runs in its own folder, and its lines for the shell are left out
        os.chdir(os.path.dirname(path))
        skipped = types.SimpleNamespace(shell=[], run=lambda: None)
        vars(module).update({OS: os, INSTALL: lambda *_: None, UNKNOWN: skipped})
    sys.modules["__main__"], sys.argv = module, [path]
    sys.path.insert(0, os.path.dirname(path))
    return vars(module)
