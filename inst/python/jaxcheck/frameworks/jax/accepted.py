"""Which values the installed JAX takes, read from its own files. Only what is set is looked up."""

from __future__ import annotations

import ast
import os
import re
from collections.abc import Iterator, Mapping

from jaxcheck.model.kinds import Takes
from jaxcheck.model.snapshot import Accepted, Snapshot
from jaxcheck.model.variables import JUDGED_BY_NAME, OPTION_PREFIXES, xla_flags_in
from jaxcheck.system import elf
from jaxcheck.system.files import files_in, read_text

from .tables import DOUBTFUL, LASTING_FLAGS

# JAX's ways to define an option. Source: jax/_src/config.py, 0.4 to 0.12.
_DEFINERS = {
    **dict.fromkeys(("bool_state", "bool_env"), Takes.SWITCH),
    **dict.fromkeys(("int_state", "int_env"), Takes.INTEGER),
    **dict.fromkeys(("enum_state", "optional_enum_state", "enum_class_state"), Takes.CHOICE),
    **dict.fromkeys(("string_state", "optional_string_state", "string_flag"), Takes.TEXT),
    "float_state": Takes.NUMBER,
}
# What these read counts even inside their functions.
_READ_AT_START = ("xla_bridge.py", "xla_client.py", "cloud_tpu_init.py")
# The types of protobuf's FieldDescriptorProto.
_FIELD_TYPES = {
    1: Takes.NUMBER,
    2: Takes.NUMBER,
    3: Takes.INTEGER,
    5: Takes.INTEGER,
    8: Takes.SWITCH,
    9: Takes.TEXT,
}
_XLA_LIBRARIES = ("libjax_common.so", "xla_extension.so")


def collect_accepted(snapshot: Snapshot, env: Mapping[str, str], cwd: str) -> Iterator[Accepted]:
    modules = snapshot.python.modules if snapshot.python else {}
    if "jax" not in modules:
        return
    jax, jaxlib = (os.path.dirname(modules.get(name, "/")) for name in ("jax", "jaxlib"))
    names = [n for n in env if n.startswith(OPTION_PREFIXES) and n not in JUDGED_BY_NAME]
    folders = (os.path.join(jax, "_src"), os.path.join(jax, "_src", "interpreters"))
    sources = [path for folder in folders for path in files_in(folder, ".py")]
    sources.append(os.path.join(jaxlib, "xla_client.py"))
    doubtful = (name for name in names if re.fullmatch(DOUBTFUL, f"{name}={env[name]}"))
    yield from (Accepted(name, Takes.UNKNOWN) for name in doubtful)
    yield from _options(names, sources if names else [])
    yield from xla_flags(env.get("XLA_FLAGS"), _xla_library(jaxlib), cwd)


def _options(names: list[str], sources: list[str]) -> Iterator[Accepted]:
    for path in sources:
        file = os.path.basename(path)
        text = "" if file.startswith("test_") else read_text(path)
        for name in names:
            if name not in text and name.lower() not in text:
                continue
            for mention in re.finditer(
                rf"""["']({re.escape(name)}|{re.escape(name.lower())})["']""", text
            ):
                statement = _statement_at(text, mention.start())
                if isinstance(statement, (ast.Assign, ast.AnnAssign, ast.Expr)):
                    yield from _definitions(name, statement, text)
                elif file in _READ_AT_START and mention[1] == name:
                    yield Accepted(name, Takes.UNKNOWN)


def _statement_at(text: str, position: int) -> ast.stmt | None:
    """One statement, as the whole file may have syntax that is newer than this Python."""
    starts = [match.start() for match in re.finditer(r"^[A-Za-z_@]", text, re.MULTILINE)]
    start = max((at for at in starts if at <= position), default=0)
    end = min((at for at in starts if at > position), default=len(text))
    try:
        return ast.parse(text[start:end]).body[0]
    except (SyntaxError, ValueError, IndexError):
        return None


def _definitions(name: str, statement: ast.stmt, text: str) -> Iterator[Accepted]:
    for call in (node for node in ast.walk(statement) if isinstance(node, ast.Call)):
        function = ast.unparse(call.func).rpartition(".")[2].removeprefix("define_")
        given = dict(zip(("name", "second"), call.args))
        given.update({keyword.arg or "": keyword.value for keyword in call.keywords})
        # A state reads the variable of its own name. A flag reads only what its default asks for.
        wanted = name.lower() if function.endswith("_state") else name
        if function == "string_flag" and repr(name) in ast.unparse(call):
            yield Accepted(name, Takes.TEXT)
            return
        if getattr(given.get("name"), "value", None) != wanted:
            continue
        kind = _DEFINERS.get(function, Takes.UNKNOWN)
        listing = given.get("enum_values") or given.get("enum_class") or given.get("second")
        choices = _choices(listing, text) if kind == Takes.CHOICE else ()
        checks = " ".join(ast.unparse(given[key]) for key in given if "validator" in key)
        if checks and "not_initialized" not in checks:  # that one looks at the time, not the value
            yield Accepted(name, Takes.UNKNOWN)
        yield Accepted(
            name, Takes.UNKNOWN if kind == Takes.CHOICE and not choices else kind, choices
        )
        return


def _choices(listing: ast.expr | None, text: str) -> tuple[str, ...]:
    """The strings in a list, or in an enum that holds nothing else."""
    parts: list[object] = [None]
    if isinstance(listing, (ast.List, ast.Tuple)):
        parts = list(listing.elts)
    elif isinstance(listing, ast.Name):
        enum = _statement_at(text, text.find(f"\nclass {listing.id}(") + 1)
        body = enum.body if isinstance(enum, ast.ClassDef) else []
        parts = [getattr(line, "value", None) for line in body if not isinstance(line, ast.Expr)]
    values = [part.value for part in parts if isinstance(part, ast.Constant)]
    choices = tuple(value for value in values if isinstance(value, str))
    return choices if len(choices) == len(parts) else ()


def _xla_library(jaxlib: str) -> str:
    return next(filter(os.path.isfile, (os.path.join(jaxlib, n) for n in _XLA_LIBRARIES)), "")


def xla_flags(value: str | None, library: str, cwd: str) -> Iterator[Accepted]:
    """A flag's name is a string in XLA's library, and its type is in the DebugOptions message."""
    if not value:
        return
    if not value.lstrip().startswith("-"):
        yield Accepted(
            "XLA_FLAGS",
            Takes.UNKNOWN if os.path.exists(os.path.join(cwd, value)) else Takes.NOTHING,
        )
        return
    strings, messages = (elf.section(library, name) for name in (".rodata", "protodesc_cold"))
    readable = b"xla_dump_to\0" in strings
    for flag in dict.fromkeys(flag.partition("=")[0] for flag in xla_flags_in(value)):
        name = os.fsencode(flag.removeprefix("--"))
        field = re.search(rb"(?s)\n." + re.escape(name) + rb"\x18.{1,2} .\((.)", messages)
        if not readable:
            kind = LASTING_FLAGS.get(flag, Takes.UNKNOWN)
        elif not flag.startswith("--") or b"_" not in name:
            kind = Takes.NOTHING
        elif name + b"\0" in strings:
            kind = _FIELD_TYPES.get(field[1][0], Takes.UNKNOWN) if field else Takes.UNKNOWN
        else:  # the compiler may have taken a name apart, but its field stays whole
            kind = Takes.UNKNOWN if field else Takes.NOTHING
        yield Accepted(flag, kind)
