"""Assignments in the files that are not shell scripts."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Iterator, Mapping

from jaxcheck.model.variables import PATH_LISTS
from jaxcheck.system.files import read_text

from .shell_reader import UNFOLLOWED, Assignment
from .shell_syntax import EARLIER, UNKNOWN, expand

_R_STRING = r"""(?:"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*')"""
_R_TOKEN = re.compile(rf"{_R_STRING}|`[^`]*`|#[^\n]*|[\w.]+|\S")
_PAIR = re.compile(r"\s*([^#=\s][^=]*?)\s*=\s*(.*?)\s*")


Read = Callable[[str], str]


def _lines(path: str, read: Read = read_text) -> Iterator[tuple[int, str]]:
    return ((n, line) for n, line in enumerate(read(path).split("\n"), 1) if len(line) < 8192)


def read_renviron(
    path: str, env: Mapping[str, str], read: Read = read_text
) -> Iterator[Assignment]:
    values = dict(env)
    for number, line in _lines(path, read):
        if (match := _PAIR.fullmatch(line)) and match[2]:
            name = match[1]
            value = _renviron_value(
                match[2], {**values, name: EARLIER} if name in PATH_LISTS else values
            )
            values[name] = value.replace(EARLIER, values.get(name, ""))
            yield Assignment(name, value, path, number, line.strip(), "renviron")


def _renviron_value(text: str, values: Mapping[str, str]) -> str:
    """R expands ${NAME} and ${NAME-default}, then drops quotes. $NAME and # are plain text."""

    def substitute(match: re.Match[str]) -> str:
        value = values.get(match[1])
        return value if value or (value == "" and not match[2]) else match[3] or ""

    def unquote(match: re.Match[str]) -> str:
        return match[2].replace("\\" + match[1], match[1]) if match[1] else match[3] or ""

    # R expands nothing after a $ that has no brace.
    head, *rest = re.split(r"(\$(?!\{))", text, maxsplit=1)
    text = re.sub(r"\$\{([^}:-]*)(?:(:?)-([^}]*))?\}", substitute, head) + "".join(rest)
    return re.sub(r"""(?<!\\)(['"])(.*?)(?:(?<!\\)\1|$)|(\\(?=\\))|\\""", unquote, text)


def read_pairs(path: str, env: Mapping[str, str], read: Read = read_text) -> Iterator[Assignment]:
    """/etc/environment, environment.d and .pam_environment."""
    for number, line in _lines(path, read):
        code = line.split(" #")[0].strip()
        if pair := re.match(r"(?:export\s+)?(\w+)(?:\s+(?:DEFAULT|OVERRIDE))?=(.*)", code):
            name = pair[1]
            value = expand(pair[2], {**env, name: EARLIER if name in PATH_LISTS else UNKNOWN}.get)
            yield Assignment(name, value, path, number, code)


def read_rprofile(path: str, read: Read = read_text) -> Iterator[Assignment]:
    """The arguments of Sys.setenv(), in a profile and in the files that it sources."""
    pending, seen = [path], set[str]()
    while pending and len(seen) < 20:
        path = pending.pop(0)
        seen.add(path)
        text = read(path)
        tokens = [token for token in _R_TOKEN.finditer(text) if not token[0].startswith("#")]
        for index, token in enumerate(tokens):
            if token[0] == "Sys.setenv":
                yield from _setenv_arguments(path, text, tokens[index + 1 : index + 500])
            elif token[0] == "readRenviron" or (
                token[0] == "source" and _is_computed(tokens, index)
            ):
                line = text.count("\n", 0, token.start()) + 1
                yield from [Assignment(UNFOLLOWED, UNKNOWN, path, line)] if len(seen) == 1 else []
            elif token[0] == "source" and tokens[index + 2 : index + 3]:
                folder = path.rpartition("/")[0]
                other = _r_literal(tokens[index + 2][0]).replace("~", folder, 1)
                other = other if other.startswith("/") else f"{folder}/{other}"
                pending += [other] if other not in seen and UNKNOWN not in other else []


def _is_computed(tokens: list[re.Match[str]], call: int) -> bool:
    return any(_r_literal(token[0]) == UNKNOWN for token in tokens[call + 2 : call + 3])


def _setenv_arguments(path: str, text: str, tokens: list[re.Match[str]]) -> Iterator[Assignment]:
    depth = 0
    argument: list[re.Match[str]] = []
    for token in tokens:
        depth += (token[0] in ("(", "[", "{")) - (token[0] in (")", "]", "}"))
        if depth > 1 or (depth == 1 and token[0] != "," and token is not tokens[0]):
            argument.append(token)
            continue
        if len(argument) >= 3 and argument[1][0] == "=":
            value = _r_literal(argument[2][0]) if len(argument) == 3 else UNKNOWN
            number = text.count("\n", 0, argument[0].start()) + 1
            line = text.split("\n", number)[number - 1]
            alone = re.fullmatch(
                rf"""\s*(Sys\.setenv\((?:{_R_STRING}|[^(),;#"'])*\));?\s*(#.*)?""", line
            )
            yield Assignment(
                argument[0][0].strip("\"'`"), value, path, number, alone[1] if alone else None, "r"
            )
        argument = []
        if depth <= 0:
            return


def _r_literal(token: str) -> str:
    if re.fullmatch(_R_STRING, token):
        return re.sub(r"\\(.)", r"\1", token[1:-1])
    try:
        return f"{float(token.removesuffix('L')):.15g}"
    except ValueError:
        return token if token in ("TRUE", "FALSE") else UNKNOWN


def read_fish_universal(path: str) -> Iterator[Assignment]:
    for number, line in _lines(path):
        if match := re.match(r"SETUVAR --export (?:--path )?(\w+):(.*)", line):
            value = re.sub(r"\\x([0-9a-f]{2})", lambda code: chr(int(code[1], 16)), match[2])
            yield Assignment(match[1], value.replace("\x1e", ":").replace("\x1d", ""), path, number)


def read_conda_state(path: str) -> Iterator[Assignment]:
    """What `conda env config vars set` stored."""
    text = read_text(path)
    try:
        stored = json.loads(text)
        pairs = list(stored.get("env_vars", stored).items())
    except (ValueError, AttributeError, RecursionError):
        return
    for name, value in pairs:
        yield Assignment(name, str(value), path, text.count("\n", 0, text.find(f'"{name}"')) + 1)
