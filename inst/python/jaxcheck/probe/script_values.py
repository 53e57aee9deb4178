"""What an expression in a Python script comes to, where that can be told without running it."""

from __future__ import annotations

import ast
import operator
import os
import sys
from collections.abc import Callable
from typing import Any

LARGEST_VALUE = 10_000
_OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: operator.add, ast.USub: operator.neg, ast.Not: operator.not_,
    ast.Eq: operator.eq, ast.NotEq: operator.ne, ast.Is: operator.is_, ast.IsNot: operator.is_not,
    ast.In: lambda a, b: a in b, ast.NotIn: lambda a, b: a not in b,
}  # fmt: skip
_CONSTANTS = {"sys.platform": sys.platform, "os.name": os.name, "typing.TYPE_CHECKING": False}
_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "str": str, "int": int, "dict": dict, "os.path.join": os.path.join,
    "os.path.expanduser": os.path.expanduser, "os.path.dirname": os.path.dirname,
    "os.path.abspath": os.path.abspath,
}  # fmt: skip


class UnknownError(Exception):
    """Its argument is a name for the report, never a value."""


class Values:
    def __init__(self, variables: dict[str, str]) -> None:
        self.known: dict[str, Any] = {}
        self.imported: dict[str, str] = {}  # the dotted name that each name stands for
        self.variables: dict[str, str | None] = {**variables}  # None: not known

    def set_variable(self, name: str, value: str | None) -> None:
        self.variables.pop(name, None)
        self.variables.update({} if value is None else {name: value})

    def dotted(self, node: ast.AST) -> str:
        if isinstance(node, ast.Attribute):
            return f"{self.dotted(node.value)}.{node.attr}"
        return self.imported.get(node.id, node.id) if isinstance(node, ast.Name) else ""

    def of(self, node: ast.expr) -> Any:
        try:
            value = self._of(node)
        except (TypeError, ValueError, LookupError, RecursionError):
            raise UnknownError("a value") from None
        if len(str(value)) > LARGEST_VALUE:
            raise UnknownError("a value")
        return value

    def _of(self, node: ast.expr | None) -> Any:
        if isinstance(node, ast.Constant):
            return node.value
        if isinstance(node, ast.Name) and node.id in self.known:
            return self.known[node.id]
        if isinstance(node, (ast.Name, ast.Attribute)):
            return self._named(self.dotted(node))
        if isinstance(node, (ast.List, ast.Tuple)):
            return list(map(self._of, node.elts))
        if isinstance(node, ast.Dict):
            return dict(zip(map(self._of, node.keys), map(self._of, node.values)))
        if isinstance(node, ast.JoinedStr):
            return "".join(map(self._of, node.values))
        if isinstance(node, ast.FormattedValue) and node.conversion < 0 and not node.format_spec:
            return str(self._of(node.value))
        if isinstance(node, ast.IfExp):
            return self._of(node.body if self._of(node.test) else node.orelse)
        if isinstance(node, ast.BoolOp):
            return self._either(node)
        if isinstance(node, ast.UnaryOp):
            return _OPERATORS[type(node.op)](self._of(node.operand))
        if isinstance(node, ast.BinOp):
            return _OPERATORS[type(node.op)](self._of(node.left), self._of(node.right))
        if isinstance(node, ast.Compare) and len(node.ops) == 1:
            return _OPERATORS[type(node.ops[0])](self._of(node.left), self._of(node.comparators[0]))
        if isinstance(node, ast.Subscript):
            key = self._of(index_of(node))
            is_variable = self.dotted(node.value) == "os.environ"
            return self._variable(key, None) + "" if is_variable else self._of(node.value)[key]
        if isinstance(node, ast.Call):
            return self._called(node)
        raise UnknownError("a value")

    def _either(self, node: ast.BoolOp) -> Any:
        for part in node.values:
            if bool(value := self._of(part)) == isinstance(node.op, ast.Or):
                break
        return value

    def _named(self, name: str) -> Any:
        if name == "os.environ":  # only for `in`
            return list(self.variables)
        if name not in _CONSTANTS:
            raise UnknownError(name.strip(".").replace("_jaxcheck_unknown", "a value") or "a value")
        return _CONSTANTS[name]

    def _called(self, node: ast.Call) -> Any:
        name = self.dotted(node.func)
        is_variable = name in ("os.getenv", "os.environ.get")
        function = self._variable if is_variable else _FUNCTIONS.get(name)
        if function is None:
            raise UnknownError(f"{name.strip('.')}()")
        named = {keyword.arg or "": self._of(keyword.value) for keyword in node.keywords}
        return function(*map(self._of, node.args), **named)

    def _variable(self, name: str, default: Any = None) -> Any:
        if self.variables.get(name, "") is None:
            raise UnknownError(name)
        return self.variables.get(name, default)


def index_of(node: ast.Subscript) -> Any:
    """Python 3.8 wraps it."""
    return node.slice.value if type(node.slice).__name__ == "Index" else node.slice  # type: ignore[attr-defined]
