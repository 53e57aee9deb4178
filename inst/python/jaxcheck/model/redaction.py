"""What may be shown. A value is hidden unless something makes it known to be harmless."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping

from .variables import is_secret, is_understood

HIDDEN = "<hidden>"
SHORTEST_SECRET = 4  # anything shorter would blank out parts of ordinary words
LONG_SECRET = 12  # from here on, a match is no accident even inside a word or a path

_PLAIN_VALUE = re.compile(
    r"(?i)|[+-]?\d{0,3}([.,]\d{1,3})?|true|false|yes|no|on|off|none|auto|all|default|debug|info"
    r"|warning|error|cpu|gpu|tpu|cuda|rocm|jax|keras|tensorflow|torch|numpy|python3?"
)
_HARMLESS_NAME = re.compile(
    r"USER|LOGNAME|HOSTNAME|SHELL|TERM|LANG(UAGE)?|LC_[A-Z]+|TZ|MAKE|MPLBACKEND|CONDA_DEFAULT_ENV"
    r"|(OMP|MKL|OPENBLAS|NCCL|CUDA|CUDNN|TF(?!_VAR|_TOKEN)|LD|MALLOC|GLIBC)_\w+|PYTHON[A-Z]+"
    r"|SLURM_(JOB|STEP|GPUS|CPUS)\w+"
)
_HOLDS_PATHS = re.compile(r".*(PATH|DIRS?|HOME|ROOT|PREFIX|FILE)|(OLD)?PWD")

_URL = re.compile(r"""(?<=\w://)[^\s"'<>]+""")
# A folder may have such a name, so none of these counts inside a path.
_TOKEN = re.compile(
    r"(?<![\w/.-])(?:(?:gh[pousr]_|hf_|AKIA)[A-Za-z0-9]{16,}|github_pat_\w{20,}"
    r"|(?:glpat|sk|pypi|xox[abp])-(?=[\w-]{0,40}?[A-Za-z0-9]{16})[\w-]+)(?![\w/])"
    r"|(?i:(?<=bearer ))[\w.~+/=-]{8,}"
)
_QUOTED = r"""\"(?:[^"\\]|\\.)*"?|'(?:[^'\\]|\\.)*'?"""
_ASSIGNMENT = re.compile(
    rf"""(?<![\w/])(?P<name>[A-Za-z_][\w.]{{0,60}})["'`]?\]?"""
    rf"""(?:\s{{0,4}}(?:=|<-|(?<=["']):)\s{{0,4}}(?P<quoted>{_QUOTED})|=(?P<bare>[^\s&;,)"']+))"""
)
_NAMED = re.compile(
    r"(?i)((--)?\b[\w-]{0,30}(?:token|secret|password|[_-]key)(?(2) |: ))[^\s,;)\]}]+"
)
# Calls whose arguments say which Python, backend or file is meant, or why the code gave up.
_TELLING_CALL = re.compile(
    r"(?:library|require|use_(?:backend|python|virtualenv|condaenv)|py_require|import"
    r"|config[.$]update|devices|dyn\.load|CDLL|unsetenv|source|stop|Error|Exception)\([^()]*$"
)
_LITERAL = re.compile(rf"""(?s)(\"\"\"|\'\'\').*?(?:\1|$)|{_QUOTED}|#[^\n]*|(?<![\w.])\d{{5,}}""")


def may_show(name: str, value: str) -> bool:
    if is_understood(name):
        return True
    if is_secret(name):
        return False
    is_path = value.startswith(("/", "~")) and (
        _HOLDS_PATHS.fullmatch(name) or os.path.exists(value)
    )
    return bool(is_path or _PLAIN_VALUE.fullmatch(value) or _HARMLESS_NAME.fullmatch(name))


def _shown_url(match: re.Match[str]) -> str:
    """Its host and path. A password may hold any character, so a login ends at the last @."""
    login, at, rest = match[0].rpartition("@")
    if at and re.match(r"[\w-]+(\.[\w-]+)+/[^?#]*$", login):  # host/repository@branch
        at, rest = "", match[0]
    address, mark, _ = re.sub("#.*", "", rest).partition("?")
    if not re.match(r"([\w.-]*|\[[\w:]+\])(:\d*)?(/|\W*$)", address):  # cut short inside a login
        return HIDDEN
    address = re.sub(r"(?<=/)(hf_)?[A-Za-z0-9]{20,}(?![\w.])", HIDDEN, address)
    return (f"{HIDDEN}@" if at else "") + address + (f"?{HIDDEN}" if mark else "")


def without_credentials(text: str) -> str:
    """For any text, ours included: it changes no path and no ordinary word."""
    return _TOKEN.sub(HIDDEN, _URL.sub(_shown_url, text))


def _shown_assignment(match: re.Match[str]) -> str:
    name, group = match["name"], "quoted" if match["quoted"] else "bare"
    # XLA's messages are full of words such as device_id=0.
    is_xlas = group == "bare" and name != name.upper() and not is_secret(name)
    if is_xlas or may_show(name, match[group].strip("\"'")):
        return match[0]
    return match[0][: match.start(group) - match.start()] + HIDDEN


def without_values(text: str) -> str:
    """For someone else's text, such as a pasted line or what a child printed."""
    text = _NAMED.sub(rf"\1{HIDDEN}", text)
    return _ASSIGNMENT.sub(_shown_assignment, without_credentials(text))


def _private_literals(code: str) -> Iterator[re.Match[str]]:
    """Strings, long numbers and comments of R or Python code that do not bear on a diagnosis."""
    for literal in _LITERAL.finditer(code):
        before, value = (
            code[max(literal.start() - 200, 0) : literal.start()],
            literal[0].strip("\"'"),
        )
        owner = re.search(r"""(\w+)["'`]?\]?\s*[=,:]\s*$""", before)
        is_name = re.fullmatch(r"[A-Z][A-Z0-9_]*", value) and (
            is_understood(value) or re.match(r"\s*(\]\s*)?=", code[literal.end() :])
        )
        telling = (
            is_name or _TELLING_CALL.search(before) or may_show(owner[1] if owner else "", value)
        )
        if literal[0].startswith("#") or not telling:
            yield literal


def shown_code(code: str) -> str:
    for literal in reversed(list(_private_literals(code))):
        shown = "" if literal[0].startswith("#") else f'"{HIDDEN}"'
        code = code[: literal.start()] + shown + code[literal.end() :]
    return without_credentials(code)


def private_values(env: Mapping[str, str], code: Iterable[str] = ()) -> set[str]:
    values = [value for name, value in env.items() if not may_show(name, value)]
    values += [literal[0].strip("\"'") for part in code for literal in _private_literals(part)]
    # A program often prints one part of a connection string.
    values += [part for v in values for part in re.findall(r"(?<=[:=])[^\s/:;&=]+(?=@|[;&]|$)", v)]
    return {form for v in values for form in (v, repr(v)[1:-1], *v.splitlines())}


def hider(values: Collection[str]) -> Callable[[str], str]:
    """A function that blanks out these values, wherever a text repeats them."""
    wanted = [
        v for v in values if len(v.strip()) >= SHORTEST_SECRET and not _PLAIN_VALUE.fullmatch(v)
    ]
    wanted.sort(key=len, reverse=True)

    def hide(text: str) -> str:
        for value in (value for value in wanted if value in text):
            whole_word = rf"(?<![\w/]){re.escape(value)}(?![\w/])"
            text = (
                text.replace(value, HIDDEN)
                if len(value) >= LONG_SECRET
                else re.sub(whole_word, HIDDEN, text)
            )
        return text

    return hide
