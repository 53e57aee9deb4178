"""What the loaded environment modules of a cluster assign. Their Lua or Tcl is never run."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping

from jaxcheck.system.files import read_text

from .shell_reader import Assignment
from .shell_syntax import UNKNOWN, VALUE_LIMIT

_LUA_TOKEN = re.compile(r""""(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|--.*|\.\.|\w+(?:\.\w+)*|\S""")
_LUA_SETTERS = ("setenv", "pushenv", "prepend_path", "append_path")
_TCL_WORD = re.compile(r'"([^"]*)"|\{([^{}]*)\}|((?:\[[^\n]*\]|[^\s;])+)')
_TCL_SETTERS = ("setenv", "pushenv", "prepend-path", "append-path")
_MOST_TOKENS = 200


def loaded_modules(env: Mapping[str, str]) -> dict[str, str]:
    """Each one's name, by its file. Lmod cuts a long list of files into numbered parts."""
    parts = (env.get(f"_LMFILES_{number:03}", "") for number in range(100))
    paths = (env.get("_LMFILES_") or "".join(parts)).split(":")
    names = env.get("LOADEDMODULES", "").split(":")
    if len(names) != len(paths) or not all(names):
        names = ["/".join(path.removesuffix(".lua").split("/")[-2:]) for path in paths]
    return {path: name for path, name in zip(paths, names) if path}


def read_modulefile(path: str, module: str, env: Mapping[str, str]) -> Iterator[Assignment]:
    reader = _Lua(module, env) if path.endswith(".lua") else _Tcl(module, env)
    for number, line in enumerate(read_text(path).split("\n"), 1):
        if len(line) < 8192 and (pair := reader.assigned_by(line)):
            yield Assignment(*pair, path, number)


def _bounded(value: str) -> str:
    return value if len(value) <= VALUE_LIMIT else UNKNOWN


class _Lua:
    def __init__(self, module: str, env: Mapping[str, str]) -> None:
        name, _, version = module.rpartition("/")
        self.env = env
        self.locals: dict[str, str] = {}
        self.own = {
            "myModuleFullName": module,
            "myModuleName": name or version,
            "myModuleVersion": version if name else "",
        }
        self.tokens: list[str] = []

    def assigned_by(self, line: str) -> tuple[str, str] | None:
        tokens = [t for t in _LUA_TOKEN.findall(line) if not t.startswith("--") and t != "local"]
        tokens = tokens[:_MOST_TOKENS]
        if tokens[1:2] == ["="]:
            self.tokens = tokens[2:]
            value = self._expression()
            self.locals[tokens[0]] = value if self.tokens in ([], [";"]) else UNKNOWN
            return None
        start = next((i for i, token in enumerate(tokens) if token in _LUA_SETTERS), len(tokens))
        self.tokens = tokens[start + 1 :]
        arguments = self._arguments()
        return (arguments[0], arguments[1]) if arguments[1:] else None

    def _take(self, *wanted: str) -> bool:
        found = bool(self.tokens) and self.tokens[0] in wanted
        if found:
            del self.tokens[0]
        return found

    def _arguments(self) -> list[str]:
        arguments = [self._expression()] if self._take("(", "{") else []
        while arguments and self._take(","):
            arguments.append(self._expression())
        return arguments if self._take(")", "}") else [*arguments[:-1], UNKNOWN]

    def _expression(self) -> str:
        value = self._term()
        while self._take(".."):
            value += self._term()
        return _bounded(value)

    def _term(self) -> str:
        if not self.tokens or self.tokens[0] == ")":
            return ""
        token = self.tokens.pop(0)
        if token[0] in "\"'":
            return token[1:-1]
        if self.tokens[:1] != ["("]:
            return self.locals.get(token, UNKNOWN)
        arguments = self._arguments()
        if token == "pathJoin":
            return re.sub("/+", "/", "/".join(arguments))
        if token == "os.getenv":
            return self.env.get(arguments[0], UNKNOWN)
        return self.own.get(token, UNKNOWN)


class _Tcl:
    def __init__(self, module: str, env: Mapping[str, str]) -> None:
        self.module = module
        self.env = env
        self.locals: dict[str, str] = {}

    def assigned_by(self, line: str) -> tuple[str, str] | None:
        words = [
            match[2] if match[2] is not None else self._substituted(match[1] or match[3] or "")
            for match in _TCL_WORD.finditer(line)
        ]
        if words[2:] and words[0] == "set":
            self.locals[words[1]] = words[2]
        elif words[2:] and words[0] in _TCL_SETTERS and not words[1].startswith("-"):
            return words[1], ":".join(words[2:] if "path" in words[0] else words[2:3])
        return None

    def _substituted(self, word: str) -> str:
        def variable(match: re.Match[str]) -> str:
            known = self.env if match[1] else self.locals
            return known.get(match[1] or match[2] or match[3], UNKNOWN)

        word = re.sub(r"\[module-info name\]", lambda _: self.module, word)
        word = re.sub(r"\$(?:(?:::)?env\((\w+)\)|\{(\w+)\}|(\w+))", variable, word)
        word = re.sub(r"\[file tail (?:[^][\0]*/)?([^][/]*)\]", r"\1", word)
        word = re.sub(r"\[file join ([^][]*)\]", lambda match: "/".join(match[1].split()), word)
        return _bounded(re.sub(r"\[.*\]", UNKNOWN, word))
