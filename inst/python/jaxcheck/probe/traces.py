"""Where an exception came from, and what the failing line uses. Both are given as files."""

from __future__ import annotations

import ast
import contextlib
import importlib
import linecache
import re
import sys
import traceback
from collections.abc import Iterator
from types import FrameType, ModuleType
from typing import Any

MOST_FRAMES, FRAMES_READ = 300, 5


class Attempts:
    """A finder that finds nothing. What it was asked for, and is not loaded, has failed."""

    def __init__(self) -> None:
        self.names: dict[str, None] = {}  # in their order

    def find_spec(self, name: str, *_: object) -> None:
        self.names[name] = None

    def swallowed_by(self, error: BaseException) -> BaseException | None:
        """The error of an import that this one stands for, found by trying that import again.

        Keras catches one, and later says that the module is missing. And one that passes through R,
        as when keras3 imports Keras along with JAX, comes back as mere text: its own, or
        reticulate's "Python module keras was not found".
        """
        running = {frame.f_globals.get("__name__", "") for frame, _ in _frames(error)}
        is_from_r = "rpytools.call" in running
        words = re.findall(r"\w+", str(error)) if is_from_r or _is_raised_by_hand(error) else []
        loaded = {*sys.modules, *running}
        failed = [name for name in self.names if "." not in name and name not in loaded]
        for name in (name for name in failed if is_from_r or name in words):
            try:
                importlib.import_module(name)
            except Exception as earlier:
                if name in words or str(earlier)[:60].partition("\n")[0] in str(error):
                    return earlier
        return None


def _frames(error: BaseException) -> list[tuple[FrameType, int]]:
    """The innermost first."""
    frames = traceback.walk_tb(error.__traceback__)
    return [(f, line) for f, line in frames if not f.f_code.co_filename.startswith("<")][::-1]


def _statement(frame: FrameType, line: int) -> list[ast.AST]:
    """The nodes of the statement at that line, less any block under it."""
    with contextlib.suppress(SyntaxError, ValueError):
        tree = ast.parse("".join(linecache.getlines(frame.f_code.co_filename)))
        statements = (node for node in ast.walk(tree) if isinstance(node, ast.stmt))
        for found in reversed(list(statements)):
            starts = (node.lineno for node in (found, *getattr(found, "decorator_list", ())))
            if min(starts) <= line <= (found.end_lineno or 0):
                heads = (n for n in ast.iter_child_nodes(found) if not isinstance(n, ast.stmt))
                return [found, *(node for head in heads for node in ast.walk(head))]
    return []


def _is_raised_by_hand(error: BaseException) -> bool:
    return any(isinstance(n, ast.Raise) for at in _frames(error)[:1] for n in _statement(*at)[:1])


def _chain(error: BaseException, attempts: Attempts) -> list[BaseException]:
    """The first to happen comes first. One that was merely being handled is no cause."""
    chain = [error]
    while len(chain) < 10:
        error = chain[0]
        earlier = error.__cause__ or (error.__context__ if _is_raised_by_hand(error) else None)
        earlier = earlier or attempts.swallowed_by(error)
        if earlier is None or earlier in chain:
            break
        chain.insert(0, earlier)
    return chain


def _values_at(frame: FrameType, line: int) -> Iterator[object]:
    scope = {**frame.f_globals, **frame.f_locals}
    for node in _statement(frame, line):
        if isinstance(node, ast.Name):
            yield scope.get(node.id)
        elif isinstance(node, ast.ImportFrom) and not node.level:
            yield sys.modules.get(node.module or "")


def _file_of(value: Any) -> str | None:
    with contextlib.suppress(Exception):  # a proxy may do anything
        if not isinstance(value, ModuleType):
            value = sys.modules[getattr(value, "__module__", None) or type(value).__module__]
        return str(vars(value).get("__file__") or next(iter(vars(value)["__path__"])))
    return None


def _used(error: BaseException, frames: list[tuple[FrameType, int]]) -> Iterator[object]:
    """By the failing line, and by its callers as far as the module that was being imported."""
    if isinstance(error, ImportError):
        parts = (error.name or "").split(".")
        yield from (sys.modules.get(".".join(parts[:n])) for n in range(len(parts), 0, -1))
    yield getattr(error, "obj", None)
    for frame, line in frames[:FRAMES_READ]:
        yield from _values_at(frame, line)
        if frame.f_code.co_name == "<module>":
            break


def trace_of(error: BaseException, attempts: Attempts) -> dict[str, object]:
    chain = _chain(error, attempts)
    first, frames = chain[0], [at for one in chain for at in _frames(one)][:MOST_FRAMES]
    said = (traceback.format_exception_only(type(one), one)[-1].strip() for one in chain)
    return {
        "frames": [(f.f_code.co_filename, line, f.f_code.co_name) for f, line in frames],
        "used": list(dict.fromkeys(filter(None, map(_file_of, _used(first, frames))))),
        "errors": [text[:2000] for text in said],
        "kinds": [kind.__name__ for kind in type(first).__mro__],
        "missing": first.name if isinstance(first, ModuleNotFoundError) else None,
    }
