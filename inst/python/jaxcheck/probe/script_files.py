"""A file's Python, as units: all of a script, or each chunk of a document or cell of a notebook."""

from __future__ import annotations

import ast
import json
import os
import re
import warnings
from collections.abc import Iterator
from typing import NamedTuple

LARGEST_CODE, LARGEST_NOTEBOOK = 1 << 20, 50 << 20
# What IPython's own lines are turned into.
OS, INSTALL, UNKNOWN = "_jaxcheck_os", "_jaxcheck_install", "_jaxcheck_unknown"

_CHUNK = re.compile(r"(?m)^([\t >]*)(```+) *\{(\w+)(.*)\}.*\n")
_OFF = r"""eval *[=:] *["']?(false|no|f)\b"""


class RefusedError(ValueError):
    pass


class Unit(NamedTuple):
    path: str
    code: str
    offset: int = 0
    language: str = "python"


def units_in(path: str) -> list[Unit]:
    kind = os.path.splitext(path)[1].lower()
    if kind not in (".r", ".rmd", ".qmd", ".py", ".ipynb"):
        raise RefusedError(f"{path} is not a .R, .Rmd, .qmd, .py or .ipynb file")
    if not os.path.isfile(path):
        raise RefusedError(f"there is no file {path}")
    too_large = RefusedError(f"{path} is too large: the limit is 1 MiB, and 50 MiB for a notebook")
    if os.path.getsize(path) > (LARGEST_NOTEBOOK if kind == ".ipynb" else LARGEST_CODE):
        raise too_large
    with open(path, "rb") as file:
        data = file.read()
    encoding = "utf-16" if data[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig"
    text = re.sub("\r\n?", "\n", data.decode(encoding, "replace"))
    if kind in (".py", ".r"):
        return [Unit(path, text, 0, "python" if kind == ".py" else "r")]
    units = list(_cells(path, text) if kind == ".ipynb" else _chunks(path, text))
    if sum(len(unit.code) for unit in units) > LARGEST_CODE:
        raise too_large
    return units


def _cells(path: str, text: str) -> Iterator[Unit]:
    try:
        notebook = json.loads(text)
        about = notebook.get("metadata", {})
        named = about.get("language_info", {}).get("name", "python")
        language = about.get("kernelspec", {}).get("language", named).lower()
        codes = [
            cell["cell_type"] == "code" and "".join(cell["source"]) for cell in notebook["cells"]
        ]
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
        where = f" ({error})" if isinstance(error, json.JSONDecodeError) else ""
        raise RefusedError(f"{path} is not a whole notebook of format 4{where}") from None
    if language not in ("r", "python", "python3"):
        raise RefusedError(f"{path} is a notebook in neither R nor Python")
    for number, code in enumerate(codes, 1):
        if code:
            yield Unit(f"{path}:cell {number}", code, 0, language.rstrip("3"))


def _chunks(path: str, text: str) -> Iterator[Unit]:
    header = text[4:].partition("\n---")[0] if text.startswith("---\n") else ""
    all_off, position, offset = re.search(rf"(?im)^ +{_OFF}", header), 0, 0
    while start := _CHUNK.search(text, position):
        end = re.compile(rf"(?m)^[\t >]*{start[2]}[ \t]*$|\Z").search(text, start.end())
        stop = end.start() if end else len(text)
        code = re.sub(rf"(?m)^{start[1]}", "", text[start.end() : stop])
        options = "\n".join((start[4], *re.findall(r"(?m)^#\|.*", code))).lower()
        is_off = re.search(_OFF, options) or (all_off and "eval" not in options)
        offset += text.count("\n", position, start.end())
        if start[3].lower() == "r" or (start[3].lower() == "python" and not is_off):
            yield Unit(path, code, offset, start[3].lower())
        offset += text.count("\n", start.end(), stop)
        position = stop


def tree_of(unit: Unit) -> ast.Module:
    """Its lines are counted from the unit's start."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # they would quote the code
        try:
            return ast.parse(unit.code)
        except SyntaxError:
            if unit.path.lower().endswith(".py"):
                raise
        return ast.parse(_without_magics(unit.code))


def _without_magics(code: str) -> str:
    if re.match(r"\s*%%(?!time|capture|prun)", code):  # a cell in another language
        return "\n".join(_magic(line.lstrip()) for line in code.split("\n") if "pip " in line)
    code = re.sub(r"(?m)^[ \t]*(\?.*|[\w.]+\?+)$", "", code)
    magic = r"(?m)^([ \t]*)([\w, ]+= *)?[%!](?!=)((?:.*\\\n)*.*)"
    return re.sub(
        magic, lambda m: m[1] + (m[2] or "") + _magic(m[3]) + "\n" * m[3].count("\n"), code
    )


def _magic(text: str) -> str:
    if env := re.match(r"(?:set_)?env +(\w+) *[= ] *(.*)", text):
        value = UNKNOWN if re.search("[${]", env[2]) else repr(env[2].strip())
        return f"{OS}.environ[{env[1]!r}] = {value}"
    if installs := re.search(r"(?s)\b(?:pip3?|conda|mamba) +(?:-\S+ +)*install +(.*)", text):
        words = re.split(r"[#&|;]| >", installs[1].replace("\\\n", " "))[0].split()
        valued = r"-[icfnpt]|--(.*-url|find-links|channel|name|prefix|target|proxy|trusted-host)"
        words = [w for flag, w in zip(["", *words], words) if not re.fullmatch(valued, flag)]
        from_file = {"-r", "-e", "--requirement"} & set(words)
        packages = [""] if from_file else [w.strip("\"'") for w in words if w[0] != "-"]
        return f"{INSTALL}(*{packages!r})"
    if text.startswith("run "):
        return f"{UNKNOWN}.run()"
    return text[5:] if text.startswith("time ") else f"{UNKNOWN}.shell"
