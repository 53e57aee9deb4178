"""Follow shell start-up files, and list what they assign."""

from __future__ import annotations

import glob
import itertools
import os
import re
from collections.abc import Callable, Iterable, Mapping
from typing import NamedTuple

from jaxcheck.model.variables import PATH_LISTS
from jaxcheck.system.files import read_text

from .shell_syntax import EARLIER, UNKNOWN, Command, commands, expand

FILE_LIMIT = 200
COMMAND_LIMIT = 50_000
DEPTH_LIMIT = 20
UNFOLLOWED = "?"  # the name that is assigned by loading something that only running could find
LOADS = "module load "  # before the name of a module that a line loads

_ASSIGNMENT = re.compile(r"([A-Za-z_]\w*)(\+?)=(.*)", re.DOTALL)
# The usual ways in which a script finds its own folder.
_OWN_FOLDER = re.compile(
    r'\$\(dirname "?\$\{?(BASH_SOURCE(\[0\])?|0)\}?"?\)|\(status dirname\)|\$\{0:A?:?h\}'
)
# A file with no assignment and no `source` is not worth parsing.
_WORTH_READING = re.compile(r"=|\bset|\bunset|\bsource\b|\.\s|\bmodule\b|\bml\b")
_KEYWORDS = {"if", "then", "else", "elif", "do", "!", "and", "or", "not", "builtin", "command"}
_DECLARES = {"export", "declare", "typeset", "readonly"}
_FISH_BLOCKS = {"if", "for", "while", "switch", "begin", "function"}


class Assignment(NamedTuple):
    name: str
    value: str | None  # None: unset
    path: str
    line: int
    text: str | None = None  # the statement, if its line holds nothing else but a comment
    language: str = "plain"  # or bash, zsh, fish, tcsh, r, renviron
    exported: bool = True


class _File(NamedTuple):
    path: str
    fish: bool
    lines: list[str]


class ShellReader:
    """Every branch of an `if` counts as taken: only a value that matches is blamed."""

    def __init__(
        self,
        env: Mapping[str, str],
        shell: str = "bash",
        read: Callable[[str], str] = read_text,
        watched: str | None = None,
    ) -> None:
        """`watched` asks for a proof's caution. A command that depends on it assigns `$NAME`."""
        self.env = env
        self.shell = shell
        self.read_text = read
        self.watched = watched
        self.assignments: list[Assignment] = []
        self.patterns: list[str] = []  # the wildcards through which files are loaded
        self._values: dict[str, str] = {}
        self._loops: dict[str, list[str]] = {}
        self._functions: dict[str, tuple[_File, list[Command]]] = {}
        self._seen: set[str] = set()
        self._open: set[str] = set()
        self._budget = COMMAND_LIMIT
        self._depth = 0

    def read(self, path: str, again: bool = False) -> None:
        real = os.path.realpath(path)
        if (
            real in (self._open if again else self._seen)
            or len(self._seen) >= FILE_LIMIT
            or not os.path.isfile(real)
        ):
            return
        self._seen.add(real)
        text = self.read_text(path)
        if not _WORTH_READING.search(text):
            return
        file = _File(path, path.endswith(".fish"), text.split("\n"))
        self._open.add(real)
        self._run(file, commands(_as_setenv(text) if self.shell == "tcsh" else text, file.fish))
        self._open.discard(real)

    def _run(self, file: _File, body: Iterable[Command]) -> None:
        if self._depth >= DEPTH_LIMIT or self._budget < 0:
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
        if self.watched and verb not in ("alias", "unset", "unsetenv"):
            self._note_mention(file, command, verb, rest, self.watched)
        if verb in ("source", ".", "\\.") and rest:
            self._source(file, command, rest[0])
        elif verb == "export" and rest[:1] and rest[0].lstrip('"').startswith(("$(", "`")):
            self._note_unfollowed(file, command)
        elif verb == "for" and rest[1:2] == ["in"]:
            self._loops[rest[0]] = [p for word in rest[2:] for p in self._paths(file, word)]
            if any(UNKNOWN in self._expand(file, word) for word in rest[2:]):
                del self._loops[rest[0]]
        elif verb == "ml" or (verb == "module" and rest[:1] in (["load"], ["add"])):
            for word in rest:
                name = LOADS + self._expand(file, word)
                self.assignments.append(Assignment(name, "", file.path, command.line))
        elif verb == "set" and self.shell == "tcsh":
            if local := re.fullmatch(r"(\w+) ?= ?(.*)", " ".join(rest)):
                self._values[local[1]] = self._expand(file, local[2])
        elif verb == ("unsetenv" if self.shell == "tcsh" else "unset"):
            for name in rest:
                self._assign(file, command.line, name, None)
        elif (verb == "set" and file.fish) or verb == "setenv":
            self._set(file, command, rest, alone)
        elif verb in _DECLARES or all(_ASSIGNMENT.fullmatch(word) for word, _ in pairs):
            alone = alone and len(pairs) == 1 + (verb in _DECLARES)
            for word, line in pairs:
                self._assign_word(file, word, line, command if alone else None, verb == "export")
        elif verb in self._functions and verb not in self._open:  # no function calls itself
            self._open.add(verb)
            self._run(*(self._functions[verb] if self.watched else self._functions.pop(verb)))
            self._open.discard(verb)

    def _note_mention(
        self, file: _File, command: Command, verb: str, rest: list[str], name: str
    ) -> None:
        words = [verb, *rest]
        if verb in _DECLARES or all(map(_ASSIGNMENT.fullmatch, words)):
            words = [word for word in words if not re.match(rf"""["']?{name}(\+?=|$)""", word)]
        elif (
            verb == "setenv"
            and rest[:1] == [name]
            or (
                verb == "set"
                and name in rest[:3]
                and not any(re.match(r"-\w*q|--query", w) for w in rest)
            )
        ):
            words = []
        text = " ".join(words)
        if re.search(rf"\b{name}\b", text):
            may_assign = verb in ("eval", "read") or re.search(rf"\$\{{{name}:?=", text)
            mention = name if may_assign else f"${name}"
            self.assignments.append(Assignment(mention, UNKNOWN, file.path, command.line))

    def _assign_word(
        self, file: _File, word: str, line: int, alone: Command | None, exported: bool
    ) -> None:
        if word[0] in "'\"" and word[0] == word[-1]:  # export "A=b"
            word = word[1:-1].replace("=", "=" + word[0], 1) + word[0]
        if match := _ASSIGNMENT.fullmatch(word):
            name = match[1]
            before = (EARLIER if name in PATH_LISTS else UNKNOWN) if match[2] else ""
            value = before + self._expand(file, match[3], name)
            self._assign(file, line, name, value, alone, exported)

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
        # A universal variable is stored, and outlives the line that set it.
        lasting = any(re.match(r"-\w*U|--universal", flag) for flag in flags)
        statement = command if alone and not lasting else None
        exported = "x" in letters or "--export" in flags or not file.fish
        self._assign(
            file, command.line, name, None if "e" in letters else value, statement, exported
        )

    def _assign(
        self,
        file: _File,
        line: int,
        name: str,
        value: str | None,
        alone: Command | None = None,
        exported: bool = True,
    ) -> None:
        if name not in PATH_LISTS:
            # A proof cannot know which branch ran, so a variable that has had two values has none.
            others = {self._values.get(name), self.env.get(name)} - {None, value or ""}
            self._values[name] = UNKNOWN if self.watched and others else value or ""
        text = _statement(alone, file.lines[line - 1]) if alone else None
        language = "fish" if file.fish else "bash" if self.shell == "fish" else self.shell
        self.assignments.append(Assignment(name, value, file.path, line, text, language, exported))

    def _expand(self, file: _File, word: str, assigning: str = "") -> str:
        def lookup(name: str) -> str | None:
            if name == assigning:  # its present value is the outcome, and says nothing of before
                return EARLIER if name in PATH_LISTS else self._values.get(name)
            return self._values.get(name, self.env.get(name))

        self._values["_folder"] = os.path.dirname(file.path)
        return expand(_OWN_FOLDER.sub("${_folder}", word), lookup, file.fish)

    def _loop_of(self, word: str) -> str | None:
        loop = re.fullmatch(r'"?\$\{?(\w+)\}?"?', word)
        return loop[1] if loop and loop[1] in self._loops else None

    def _paths(self, file: _File, word: str) -> list[str]:
        if loop := self._loop_of(word):
            return self._loops[loop]
        path = self._expand(file, word)
        if UNKNOWN in path:
            return []
        # A login shell starts in the home directory.
        path = os.path.join(self.env.get("HOME", ""), path)
        braces = re.search(r"\{([^{}]*,[^{}]*)\}", path)
        paths = [path.replace(braces[0], p) for p in braces[1].split(",")] if braces else [path]
        if "*" not in word:
            return paths
        self.patterns += paths
        matches = (match for pattern in paths[:20] for match in glob.iglob(pattern))
        return sorted(itertools.islice(matches, FILE_LIMIT)) if path.count("*") <= 2 else []

    def _source(self, file: _File, command: Command, word: str) -> None:
        paths = self._paths(file, word)
        if not paths and UNKNOWN in self._expand(file, word) and not self._loop_of(word):
            self._note_unfollowed(file, command)
        for path in paths:
            self.read(os.path.normpath(path), again=self.watched is not None)

    def _note_unfollowed(self, file: _File, command: Command) -> None:
        """Only in the user's main files: every shell framework has such lines of its own."""
        if os.path.dirname(file.path) == self.env.get("HOME") or file.path.endswith("config.fish"):
            self.assignments.append(Assignment(UNFOLLOWED, UNKNOWN, file.path, command.line))


def _as_setenv(text: str) -> str:
    """In csh, `set path = (a b)` sets PATH."""

    def setenv(match: re.Match[str]) -> str:
        return "setenv PATH " + re.sub(r"\$\{?path\b\}?", "${PATH}", ":".join(match[1].split()))

    return re.sub(r"\bset +path *= *\(([^()\n]*)\)", setenv, text)


def _statement(command: Command, line: str) -> str | None:
    """The command as written, if it is all that the line does."""
    start = end = len(line) - len(line.lstrip())
    for word in command.words:
        end += len(line[end:]) - len(line[end:].lstrip())
        if not line.startswith(word, end):
            return None
        end += len(word)
    return line[start:end] if re.fullmatch(r";?(\s+#.*|\s*)", line[end:]) else None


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
