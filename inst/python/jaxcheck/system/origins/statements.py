"""Rewrite one assignment of a start-up file. These are proposals, until they are proven."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence

from jaxcheck.model.fix import Goal
from jaxcheck.model.snapshot import Origin

SWITCHED_OFF = ""
_PARTS = (
    re.compile(r"(?P<head>Sys\.setenv\([^=]*=\s*)(?P<value>.*?)(?P<tail>\s*\))"),
    re.compile(r"(?P<head>set(?:env)?(?:\s+-\S+)*\s+\w+\s+)(?P<value>.*)(?P<tail>)"),
    re.compile(r"(?P<head>[^=]*=\s*)(?P<value>.*)(?P<tail>)"),
)


def _parts(statement: str) -> tuple[str, str, str]:
    match = next(filter(None, (pattern.fullmatch(statement) for pattern in _PARTS)), None)
    return (match["head"], match["value"], match["tail"]) if match else (statement, "", "")


def _separator(statement: str) -> str:
    return r"[:\s]" if re.match(r"set\s", statement) else ":"


def written_entries(statement: str, name: str) -> list[str]:
    """The entries that a statement adds to a path list, as it writes them."""
    name = re.escape(name)
    itself = rf"\$\{{{name}\b(?:[^{{}}]|\{{[^{{}}]*\}})*\}}|\${name}\b"
    value = re.sub(r"[\"']", "", re.sub(itself, "", _parts(statement)[1]))
    # A colon between braces or brackets belongs to the shell.
    return re.findall(rf"(?:\{{[^{{}}]*\}}|\([^()]*\)|(?!{_separator(statement)}).)+", value)


def by_line(origins: Iterable[Origin]) -> dict[tuple[str, int], list[Origin]]:
    lines: dict[tuple[str, int], list[Origin]] = {}
    for origin in origins:
        lines.setdefault((origin.path or "", origin.line or 0), []).append(origin)
    return lines


def rewritten(origins: Sequence[Origin], goal: Goal) -> str | None:
    """For the origins on one line: its new statement, SWITCHED_OFF, or None if none is known."""
    statement = origins[0].text
    if statement is None or not all(origin.certain for origin in origins):
        return None
    head, value, tail = _parts(statement)
    if goal.dropped:
        spellings = [origin.spelt for origin in origins if origin.spelt]
        if len(spellings) < len(origins):
            return None
        if set(written_entries(statement, goal.name)) <= set(spellings):
            return SWITCHED_OFF
        return head + _without(value, spellings, _separator(statement)) + tail
    if goal.value is None:
        return SWITCHED_OFF
    if re.search("[$`~]", value) and re.search(r"[\s/:]", goal.value):
        # What a variable in it holds today must not be frozen, so words can only be taken out.
        words = re.findall(r"""(?<![^\s:"'])[^\s:"'$`~]+(?![^\s:"'])""", value)
        gone = [word for word in words if word not in re.split(r"[\s:]", goal.value)]
        return head + _without(value, gone, r"[:\s]") + tail
    if re.search(r"""["'\\$`!\n]""", goal.value):
        return None
    needs_quotes = tail or not re.fullmatch(r"[\w.,:/=+-]+", goal.value)
    quote = value[0] if value[:1] in ("'", '"') else ('"' if needs_quotes else "")
    return f"{head}{quote}{goal.value}{quote}{tail}"


def _without(value: str, entries: Sequence[str], separator: str) -> str:
    for entry in map(re.escape, entries):
        entry = rf"""(?:{entry}|"{entry}"|'{entry}')"""
        start = rf"""(?:^|(?<=^["'])|(?<={separator})|(?<={separator}["'])|(?<=:\}}))"""
        value = re.sub(rf"{start}{entry}{separator}", "", value)
        value = re.sub(rf"""{separator}{entry}(?=["']?(?:$|\$\{{\w+:\+:))""", "", value)
    return value
