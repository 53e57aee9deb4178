"""The stages, and every finding id with its explanation.

`findings.dcf` is the one source: R reads it too, and `docs/findings.md` is made from it. Its
order is the order in which a framework meets the causes, and so the order of a report.
"""

from __future__ import annotations

import functools
import os
import re
from typing import NamedTuple

from .errors import UsageError
from .kinds import Stage


class Entry(NamedTuple):
    id: str
    stage: Stage
    rank: int
    meaning: str
    remedy: str
    formerly: str | None  # another id that stored reports have for it


@functools.cache
def catalog() -> dict[str, Entry]:
    with open(os.path.join(os.path.dirname(__file__), "findings.dcf"), encoding="utf-8") as file:
        records = re.sub(r"\n +", " ", file.read()).strip().split("\n\n")
    entries = {}
    for rank, record in enumerate(records):
        fields = dict(line.split(": ", 1) for line in record.splitlines())
        name = fields["Id"]
        entries[name] = Entry(
            name,
            Stage(fields["Stage"]),
            rank,
            fields["Meaning"],
            fields["Remedy"],
            fields.get("Formerly"),
        )
    return entries


@functools.cache
def _by_former_id() -> dict[str | None, Entry]:
    return {entry.formerly: entry for entry in catalog().values()}


def entry_for(stored_id: str) -> Entry | None:
    return catalog().get(stored_id) or _by_former_id().get(stored_id)


def explain_finding(finding_id: str) -> str:
    """What a finding id means, and what to do about it."""
    name = finding_id.strip(" \t\r\n[]`\"'").lower().replace("_", "-")
    entry = entry_for(name)
    if entry is None:
        import difflib

        close = difflib.get_close_matches(name[:80], catalog(), n=3)
        hint = f" Did you mean {' or '.join(close)}?" if close else ""
        raise UsageError(f"there is no finding {finding_id[:80]!r}.{hint}")
    return f"{entry.id} (stage: {entry.stage})\n\n{entry.meaning}\n\nWhat to do: {entry.remedy}"
