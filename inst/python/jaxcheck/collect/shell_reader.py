"""Follow shell start-up files, and list what they assign."""

from __future__ import annotations

import glob
import itertools
import os
import re
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from ..knowledge.variables import PATH_LISTS
from .files import read_text
from .shell_syntax import UNKNOWN, Command, commands, expand

FILE_LIMIT = 200
COMMAND_LIMIT = 50_000
DEPTH_LIMIT = 20

_ASSIGNMENT = re.compile(r"([A-Za-z_]\w*)(\+?)=(.*)", re.DOTALL)
# The usual ways in which a script finds its own folder.
_OWN_FOLDER = re.compile(
    r'\$\(dirname "?\$\{?(BASH_SOURCE(\[0\])?|0)\}?"?\)|\(status dirname\)|\$\{0:A?:?h\}'
)
_KEYWORDS = {"if", "then", "else", "elif", "do", "!", "and", "or", "not", "builtin", "command"}
_DECLARES = {"export", "declare", "typeset", "readonly"}
_FISH_BLOCKS = {"if", "for", "while", "switch", "begin", "function"}


class Assignment(NamedTuple):
    name: str
    value: str | None  # None: unset. For a path list, UNKNOWN stands for its earlier entries
    path: str
    line: int
    text: str | None = None  # the line, if this assignment is all that it does


class _File(NamedTuple):
    path: str
    fish: bool
    lines: list[str]


class ShellReader:
    """Every branch of an `if` counts as taken: only a value that matches is blamed."""

    def __init__(self, env: Mapping[str, str], wanted: re.Pattern[str]) -> None:
        self.env = env
        self.wanted = wanted
        self.assignments: list[Assignment] = []
        self._values: dict[str, str] = {}
        self._loops: dict[str, list[str]] = {}
        self._functions: dict[str, tuple[_File, list[Command]]] = {}
        self._seen: set[str] = set()
        self._budget = COMMAND_LIMIT
        self._depth = 0

    def read(self, path: str) -> None:
        real = os.path.realpath(path)
        if real in self._seen or len(self._seen) >= FILE_LIMIT or not os.path.isfile(real):
            return
        self._seen.add(real)
        text = read_text(path)
        if not self.wanted.search(text):
            return
        file = _File(path, path.endswith(".fish"), text.split("\n"))
        self._run(file, commands(text, file.fish))

    def _run(self, file: _File, body: Iterable[Command]) -> None:
        if self._depth >= DEPTH_LIMIT:
            return
        self._depth += 1
        stream = iter(body)
        for command in stream:
            self._budget -= 1
            if self._budget < 0:
                break
            if command.words[0] == "function" and len(command.words) > 1:
                self._functions[command.words[1]] = (file, _body(command, stream, file.fish))
            else:
                self._step(file, command)
        self._depth -= 1

    def _step(self, file: _File, command: Command) -> None:
        pairs = list(zip(command.words, command.lines))
        pairs = list(itertools.dropwhile(lambda pair: pair[0] in (*_KEYWORDS, "{"), pairs))
        if not pairs:
            return
        verb, *rest = (word for word, _ in pairs)
        alone = len(pairs) == len(command.words)
        if verb in ("source", ".", "\\.") and rest:
            self._source(file, rest[0])
        elif verb == "for" and rest[1:2] == ["in"]:
            self._loops[rest[0]] = [p for word in rest[2:] for p in self._paths(file, word)]
        elif verb == "unset":
            for name in rest:
                self._assign(file, command.line, name, None)
        elif (verb == "set" and file.fish) or verb == "setenv":
            self._set(file, command, rest, alone)
        elif verb in _DECLARES or all(_ASSIGNMENT.fullmatch(word) for word, _ in pairs):
            alone = alone and len(pairs) == 1 + (verb in _DECLARES)
            for word, line in pairs:
                self._assign_word(file, word, line, command if alone else None)
        elif verb in self._functions:
            self._run(*self._functions.pop(verb))

    def _assign_word(self, file: _File, word: str, line: int, alone: Command | None) -> None:
        if word[0] in "'\"" and word[0] == word[-1]:  # export "A=b"
            word = word[1:-1].replace("=", "=" + word[0], 1) + word[0]
        if match := _ASSIGNMENT.fullmatch(word):
            name = match[1]
            value = self._expand(file, match[3], name)
            self._assign(file, line, name, UNKNOWN + value if match[2] else value, alone)

    def _set(self, file: _File, command: Command, words: list[str], alone: bool) -> None:
        flags = list(itertools.takewhile(lambda word: word.startswith("-"), words))
        letters = "".join(flag[2] if flag.startswith("--") and flag[2:] else flag for flag in flags)
        name, *values = words[len(flags) :] or [""]
        if "--export" in flags:
            letters = letters.replace("e", "", 1)
        if "q" in letters:
            return
        joiner = ":" if name.endswith("PATH") else " "
        value = joiner.join(self._expand(file, word, name) for word in values)
        self._assign(file, command.line, name, None if "e" in letters else value, alone and command)

    def _assign(
        self,
        file: _File,
        line: int,
        name: str,
        value: str | None,
        alone: Command | bool | None = None,
    ) -> None:
        if name not in PATH_LISTS:
            self._values[name] = value or ""
        text = file.lines[line - 1]
        whole_line = isinstance(alone, Command) and _is_whole_line(alone, text)
        self.assignments.append(
            Assignment(name, value, file.path, line, text if whole_line else None)
        )

    def _expand(self, file: _File, word: str, assigning: str = "") -> str:
        def lookup(name: str) -> str | None:
            if name == assigning and name in PATH_LISTS:
                return UNKNOWN
            return self._values.get(name, self.env.get(name))

        self._values["_folder"] = os.path.dirname(file.path)
        return expand(_OWN_FOLDER.sub("${_folder}", word), lookup, file.fish)

    def _paths(self, file: _File, word: str) -> list[str]:
        loop = re.fullmatch(r'"?\$\{?(\w+)\}?"?', word)
        if loop and loop[1] in self._loops:
            return self._loops[loop[1]]
        path = self._expand(file, word)
        if UNKNOWN in path:
            return []
        # A login shell starts in the home directory.
        path = os.path.join(self.env.get("HOME", ""), path)
        braces = re.search(r"\{([^{}]*,[^{}]*)\}", path)
        paths = [path.replace(braces[0], p) for p in braces[1].split(",")] if braces else [path]
        if "*" not in word:
            return paths
        matches = (match for pattern in paths[:20] for match in glob.iglob(pattern))
        return sorted(itertools.islice(matches, FILE_LIMIT)) if path.count("*") <= 2 else []

    def _source(self, file: _File, word: str) -> None:
        for path in self._paths(file, word):
            self.read(os.path.normpath(path))


def _is_whole_line(command: Command, text: str) -> bool:
    """Unindented, too: switching off the only line inside an `if` would break the file."""
    code = r"\s+".join(map(re.escape, command.words))
    return bool(re.fullmatch(rf"{code};?(\s+#.*|\s*)", text))


def _body(header: Command, stream: Iterable[Command], fish: bool) -> list[Command]:
    """Take a function's commands off the stream: they count only if it is called."""
    body = []
    first = [] if fish or "{" not in header.words else [header._replace(words=header.words[2:])]
    depth = 1 if fish else 0
    for command in itertools.chain(first, stream):
        if fish:
            depth += (command.words[0] in _FISH_BLOCKS) - (command.words[0] == "end")
        else:
            depth += command.words.count("{") - command.words.count("}")
        if depth <= 0:
            break
        body.append(command)
    return body
