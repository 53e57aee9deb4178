"""Goes through Python code in the order in which it would run, and lists its set-up lines.

They have the fields of Line, in model/script.py. The core runs this in the user's Python only for
syntax that is newer than its own.
"""

from __future__ import annotations

import ast
import contextlib
import functools
import json
import os
import re
from collections.abc import Iterator, Sequence
from typing import Any

from .script_files import INSTALL, OS, UNKNOWN, Unit, tree_of, units_in
from .script_values import UnknownError, Values, index_of

MOST_REPEATS = 100
_LISTS = r"tensorflow\.config\.(experimental\.)?list_physical_devices|torch\.cuda\.is_available"
_USES = (
    r"jax\.((local_)?(devices|device_count)|default_backend|device_put|random\.\w+"
    r"|numpy\.(array|ones|zeros|arange))|keras\.(ops|random)\.\w+"
    r"|tensorflow\.(constant|Variable|ones|zeros|random\.(normal|uniform)|test\.gpu_device_name)"
)
_STARTS = re.compile(f"{_USES}|{_LISTS}")
_CATCHING = r"ImportError|ModuleNotFoundError|\b(Base)?Exception"
_LEAVES = (ast.Constant, ast.expr_context, ast.operator)
_EXITS = ("sys.exit", "exit", "quit")


class Reader(ast.NodeVisitor):
    def __init__(self, variables: dict[str, str], folders: Sequence[str]) -> None:
        self.lines: list[dict[str, Any]] = []
        self.values = Values(variables)
        self.values.known["__name__"] = "__main__"
        self.values.imported[OS] = "os"
        self.folders = list(folders)  # of the user's own modules, which are read and never run
        self.files: set[str] = set()
        self.definitions: dict[str, tuple[Any, Unit]] = {}
        self.times: dict[ast.AST, int] = {}
        self.unit = Unit("", "")
        self.doubt = ""  # what decides whether the present code runs, if that cannot be known
        self.guarded = self.ended = self.repeating = False

    def read_file(self, path: str) -> None:
        self.files.add(path)
        self.folders.insert(0, os.path.dirname(path))
        self.values.known["__file__"] = path
        for unit in units_in(path):
            self.read(unit)

    def read(self, unit: Unit) -> None:
        with self._changing(unit=unit, doubt=self.doubt, guarded=self.guarded):
            try:
                self.visit(tree_of(unit))
            except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
                why = getattr(error, "msg", None) or "Python's parser gives up on it"
                why = why.partition(". Did you mean")[0]  # up to 3.9, the rest quotes the code
                self._add("error", getattr(error, "lineno", None) or 1, value=why)

    def _add(self, act: str, line: int, name: str = "", **fields: Any) -> None:
        place = {"path": self.unit.path, "line": line + self.unit.offset, "language": "python"}
        usual = {"unknown": self.doubt, "optional": self.guarded}
        self.lines.append({"act": act, "name": name, **place, **usual, **fields})

    @contextlib.contextmanager
    def _changing(self, **changes: Any) -> Iterator[None]:
        old = {name: getattr(self, name) for name in changes}
        vars(self).update(changes)
        yield
        vars(self).update(old)

    def _all(self, nodes: Sequence[ast.AST], doubt: str = "") -> None:
        outer, self.doubt = self.doubt, self.doubt or doubt
        for node in nodes:
            self.visit(node)
        self.doubt = outer

    def _value(self, node: ast.expr) -> Any:
        """The UnknownError itself stands for a value that is not known."""
        try:
            return self.values.of(node)
        except UnknownError as unknown:
            return unknown

    def visit(self, node: ast.AST) -> None:
        if not self.ended and not isinstance(node, _LEAVES):
            _visitor_of(type(node).__name__)(self, node)

    def visit_keyword(self, node: ast.keyword | ast.Expr) -> None:
        self.visit(node.value)

    visit_Expr = visit_keyword  # noqa: N815

    def visit_Import(self, node: ast.Import) -> None:
        for alias in node.names:
            top = alias.name.partition(".")[0]
            self.values.imported[alias.asname or top] = alias.name if alias.asname else top
            self._import(node.lineno, alias.name, f"import {alias.name}")

    def visit_ImportFrom(self, node: ast.ImportFrom) -> None:
        module, names = node.module or "", [alias.name for alias in node.names]
        for alias in node.names:
            self.values.imported[alias.asname or alias.name] = f"{module}.{alias.name}"
        if node.level:
            folder = os.path.join(os.path.dirname(self.unit.path), *[".."] * (node.level - 1))
            for name in [module] if module else names:
                self._read_own(name, [folder])
        elif module != "__future__":
            code = f"from {module} import {', '.join(names)}"
            self._import(node.lineno, module, code, [f"{module}.{name}" for name in names])

    def _import(self, line: int, module: str, code: str, parts: Sequence[str] = ()) -> None:
        is_ours = re.match(r"(jax|keras|tensorflow|torch|numpy)\b", module)  # if shadowed, a fault
        if not is_ours and self._read_own(module, self.folders):
            for part in parts:
                self._read_own(part, self.folders)
        elif not self.doubt:
            self._add("import", line, module, code=code)
            if any(name.startswith("tensorflow.keras") for name in (module, *parts)):
                self._add("import", line, "keras", optional=True)

    def _read_own(self, module: str, folders: Sequence[str]) -> bool:
        top, *rest = module.split(".")
        for start in (os.path.normpath(os.path.join(folder, top)) for folder in folders):
            stems = [os.path.join(start, *rest[:depth]) for depth in range(len(rest) + 1)]
            paths = [p for s in stems for p in (f"{s}.py", os.path.join(s, "__init__.py"))]
            if found := list(filter(os.path.isfile, paths)):
                for path in (path for path in found if path not in self.files):
                    self._read_module(path, module)
                return True
        return False

    def _read_module(self, path: str, name: str) -> None:
        self.files.add(path)
        outer = self.values.known, self.values.imported
        self.values.known, self.values.imported = {"__name__": name, "__file__": path}, {}
        for unit in units_in(path):
            self.read(unit)
        # Its functions may be called later, and need the names that it has imported.
        self.values.known, self.values.imported = outer[0], {**self.values.imported, **outer[1]}

    def visit_Assign(self, node: ast.Assign) -> None:
        self.visit(node.value)
        for target in node.targets:
            self._assign(target, self._value(node.value))

    def visit_AnnAssign(self, node: ast.AnnAssign) -> None:
        if node.value:
            self.visit_Assign(ast.Assign([node.target], node.value))

    def visit_AugAssign(self, node: ast.AugAssign) -> None:
        self.visit(node.value)
        self._assign(node.target, self._value(ast.BinOp(node.target, node.op, node.value)))

    def visit_Delete(self, node: ast.Delete) -> None:
        for target in node.targets:
            self._assign(target, None)

    def _assign(self, target: ast.expr, value: Any) -> None:
        if isinstance(target, ast.Subscript) and self.values.dotted(target.value) == "os.environ":
            self._set(target.lineno, self._value(index_of(target)), value)
        elif isinstance(target, ast.Name) and not (self.doubt or isinstance(value, UnknownError)):
            self.values.known[target.id] = value
        else:
            for part in ast.walk(target):
                self.values.known.pop(getattr(part, "id", ""), None)

    def _set(self, line: int, name: Any, value: Any) -> None:
        unknown = next((str(v) for v in (name, value) if isinstance(v, UnknownError)), self.doubt)
        if unknown or not isinstance(name, str):
            name = name if isinstance(name, str) else ""
            self.values.variables[name] = None
            self._add("set", line, name, unknown=unknown or "a value")
        elif value is None:
            self.values.set_variable(name, None)
            self._add("set", line, name, code=f"import os; os.environ.pop({name!r}, None)")
        else:
            self.values.set_variable(name, str(value))
            code = f"import os; os.environ[{name!r}] = {value!r}"
            self._add("set", line, name, value=str(value), code=code)

    def visit_If(self, node: ast.If) -> None:
        self.visit(node.test)
        truth = self._value(node.test)
        if isinstance(truth, UnknownError):
            self._all([*node.body, *node.orelse], str(truth))
        else:
            self._all(node.body if truth else node.orelse)

    def visit_Match(self, node: Any) -> None:
        self._all(node.cases, "which case matches")

    def visit_For(self, node: ast.For) -> None:
        self.visit(node.iter)
        items = self._value(node.iter)
        unrolls = isinstance(items, list) and len(items) <= MOST_REPEATS and not self.repeating
        with self._changing(repeating=unrolls or self.repeating):
            for item in items if unrolls else [UnknownError()]:
                self._assign(node.target, item)
                self._all(node.body)

    def visit_Try(self, node: ast.Try) -> None:
        def goes_on(handler: ast.ExceptHandler) -> bool:
            last = handler.body[-1]
            called = self.values.dotted(getattr(getattr(last, "value", None), "func", last))
            catches = handler.type is None or re.search(_CATCHING, ast.dump(handler.type))
            return bool(catches) and not isinstance(last, ast.Raise) and called not in _EXITS

        with self._changing(guarded=self.guarded or any(map(goes_on, node.handlers))):
            self._all([*node.body, *node.orelse])
        self._all([line for handler in node.handlers for line in handler.body], "an exception")
        self._all(node.finalbody)

    def visit_With(self, node: ast.With) -> None:
        managers = (getattr(item.context_expr, "func", item.context_expr) for item in node.items)
        suppresses = "contextlib.suppress" in map(self.values.dotted, managers)
        with self._changing(guarded=self.guarded or suppresses):
            self.generic_visit(node)

    def visit_FunctionDef(self, node: Any) -> None:
        self.definitions[node.name] = node, self.unit

    visit_AsyncFunctionDef = visit_ClassDef = visit_FunctionDef  # noqa: N815

    def visit_Name(self, node: ast.Name) -> None:
        """A function that is handed to another may be called any number of times, or never."""
        if node.id in self.definitions:
            self._enter(node.id, None, f"who calls {node.id}()")

    def visit_Attribute(self, node: ast.Attribute) -> None:
        if node.attr == "keras" and self.values.dotted(node) == "tensorflow.keras":
            self._once("import", node.lineno, "keras")
        self.visit(node.value)

    def _once(self, act: str, line: int, name: str) -> None:
        if not self.doubt and f"{act} {name}" not in self.files:
            self.files.add(f"{act} {name}")
            self._add(act, line, name, optional=True)

    def _enter(self, name: str, call: ast.Call | None, doubt: str = "") -> None:
        node, unit = self.definitions[name]
        self.times[node] = self.times.get(node, 0) + 1
        is_short = node.end_lineno - node.lineno < 10  # such as a helper that sets a variable
        if self.times[node] > (MOST_REPEATS if is_short else 1):
            return
        outer, body = self.values.known, node.body
        self.values.known = self._scope(node, call)
        if isinstance(node, ast.ClassDef):
            body = [line for member in body for line in getattr(member, "body", [member])]
            doubt = f"how {name} is used"
        del self.definitions[name]  # against recursion
        with self._changing(unit=unit):
            self._all(body, doubt)
        self.values.known, self.definitions[name] = outer, (node, unit)

    def _scope(self, node: Any, call: ast.Call | None) -> dict[str, Any]:
        arguments = getattr(node, "args", None)
        names = [a.arg for a in (*arguments.args, *arguments.kwonlyargs)] if arguments else []
        given: dict[Any, ast.expr] = {}
        if call and arguments:
            given.update(zip(reversed(names[: len(arguments.args)]), reversed(arguments.defaults)))
            given.update(zip(names, call.args), **{k.arg or "": k.value for k in call.keywords})
        values = {name: self._value(value) for name, value in given.items()}
        known = {n: v for n, v in values.items() if not isinstance(v, UnknownError)}
        return {**{n: v for n, v in self.values.known.items() if n not in names}, **known}

    def visit_Call(self, node: ast.Call) -> None:
        self._all([*node.args, *node.keywords])
        name = self.values.dotted(node.func)
        module, own = name.partition(".")[0], name.rpartition(".")[2]
        in_own_file = (os.path.basename(path).startswith(module) for path in self.files)
        if own in self.definitions and module and (name == own or any(in_own_file)):
            self._enter(own, node)
        elif _STARTS.fullmatch(name):
            self._once("list" if re.fullmatch(_LISTS, name) else "use", node.lineno, module)
        else:
            self.visit(node.func)
            self._set_up(name, node)

    def _set_up(self, name: str, node: ast.Call) -> None:
        def argument(index: int) -> Any:
            return self._value(node.args[index]) if node.args[index:] else None

        line = node.lineno
        if name == "os.environ.update":
            given = self._value(ast.Call(ast.Name("dict"), node.args, node.keywords))
            for pair in given.items() if isinstance(given, dict) else [(given, None)]:
                self._set(line, *pair)
        elif name == "os.environ.setdefault" and argument(0) not in list(self.values.variables):
            self._set(line, argument(0), argument(1))
        elif name == "os.environ.pop":
            self._set(line, argument(0), None)
        elif name == "jax.config.update" and argument(0) in ("jax_platforms", "jax_platform_name"):
            option, value = argument(0), argument(1)
            code = f"import jax; jax.config.update({option!r}, {value!r})"
            known = {"value": value, "code": code} if isinstance(value, str) else {}
            doubt = self.doubt if known else str(value)
            self._add("configure", line, option.upper(), unknown=doubt, **known)
        elif name in ("sys.path.append", "sys.path.insert"):
            folder = argument(len(node.args) - 1)
            if isinstance(folder, str):
                self.folders.append(os.path.join(self.folders[-1], folder))
            else:
                self._add("read", line, "sys.path", unknown=str(folder))
        elif name == "importlib.import_module" and isinstance(module := argument(0), str):
            if re.fullmatch(r"\w+(\.\w+)*", module):
                self._import(line, module, f"import {module}")
        elif name == INSTALL:
            for package in self._value(node.args[0].value):  # type: ignore[attr-defined]
                self._add("require", line, "install", value=package, unknown="")
        elif name in ("dotenv.load_dotenv", f"{UNKNOWN}.run"):
            self._add("read", line, name.rpartition(".")[2], unknown="what that file sets")
        elif name == "keras.config.set_backend":
            self._add("backend", line, unknown="Keras being loaded afresh")
        elif name.endswith(".set_visible_devices"):
            self._add("option", line, "set_visible_devices", unknown="which devices it names")
        elif name in _EXITS:
            self.ended = not self.doubt


@functools.lru_cache
def _visitor_of(kind: str) -> Any:
    return getattr(Reader, f"visit_{kind}", Reader.generic_visit)


def main(output: str, path: str) -> None:
    reader = Reader(dict(os.environ), [os.getcwd()])
    reader.read_file(path)
    with open(output, "w", encoding="utf-8") as file:
        json.dump(reader.lines, file)
