"""A comparison as text, JSON or Markdown: a row for each cause, then what separates the groups."""

from __future__ import annotations

import json
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from jaxcheck.model.codec import encode
from jaxcheck.model.report import SCHEMA
from jaxcheck.reports.causes import Contrast, SharedCause
from jaxcheck.reports.comparison import NO_REPORT, Comparison, Difference, Group

from .markdown import anonymous, fenced
from .rows import Row, width_of, wrapped
from .screen import COLUMNS, height

LINES = 58  # Markdown's fence makes it 60
_FOR_FACTS = 6  # the lines that causes leave free
_FEW = 3
_ALL = 1 << 30


class _Detail(NamedTuple):
    """How much is said in each row. Names and advice are measured in lines."""

    names: int
    advice: int
    fixes: int = 1
    commands: bool = True
    spaced: bool = True


_WHOLE = _Detail(_ALL, _ALL, _ALL)
_DETAILS = (
    _Detail(4, 4, fixes=2),
    _Detail(3, 3),
    _Detail(2, 2),
    _Detail(2, 2, spaced=False),
    _Detail(1, 1, spaced=False),
    _Detail(1, 1, commands=False, spaced=False),
    _Detail(0, 1, commands=False, spaced=False),
)


def render(
    comparison: Comparison, style: str, verbose: bool = False, more: str = "add --verbose"
) -> str:
    if style == "json":
        names = ("groups", "differences", "causes", "contrasts")
        fields = {name: encode(getattr(comparison, name)) for name in names}
        return json.dumps({"schema": SCHEMA, **fields}, indent=2)
    rows = _whole(comparison) if verbose else _short(comparison, more)
    text = "\n".join(line for row in rows for line in wrapped(row, COLUMNS, None))
    if style == "markdown":
        for host in dict.fromkeys(comparison.hosts):
            text = anonymous(text, host)
        return fenced(text)
    return text


def _short(comparison: Comparison, more: str) -> list[Row]:
    """A command is never cut. To fit, it goes whole; last of all, the rarest causes go."""
    top = _headline(comparison)
    end = [Row(), Row(f"For every name, fix and difference, {more}.", 0, 2)]
    facts = _separating(comparison)
    room = LINES - height([*top, *end], None)
    for_rows = room - min(height(facts, None), _FOR_FACTS)
    for detail in _DETAILS:
        causes = [_cause_rows(cause, detail) for cause in comparison.causes]
        others = _without_cause(comparison, detail, _FEW)
        rows = [
            *([Row()] if not detail.spaced else []),
            *(row for part in causes for row in part),
            *others,
        ]
        if height(rows, None) <= for_rows:
            break
    else:
        spare, rows = for_rows - height(others, None) - 2, [Row()]
        while causes and height([*rows, *causes[0]], None) <= spare:
            rows += causes.pop(0)
        left = _listed([c.id for c in comparison.causes[-len(causes) :]], 2 * COLUMNS - 50)
        rows += ([Row(f"{len(causes)} more causes: {left}", 0, 4)] if causes else []) + others
    kept: list[Row] = []
    for row in facts:
        kept += [row] if height([*rows, *kept, row], None) <= room else []
    return [*top, *rows, *(kept if any(row.indent for row in kept) else []), *end]


def _whole(comparison: Comparison) -> list[Row]:
    rows = _headline(comparison)
    rows += [row for cause in comparison.causes for row in _cause_rows(cause, _WHOLE)]
    rows += _without_cause(comparison, _WHOLE, _ALL)
    rows += _titled("What separates them", list(map(_contrast_row, comparison.contrasts)))
    for group in comparison.groups:
        ids = f"  [{', '.join(group.findings)}]" if group.findings else ""
        rows += [Row(), Row(", ".join(group.members), 0, 0)]
        rows += [Row(f"{group.status}: {group.summary}{ids}", 2, 4)]
    for named, title in ((1, "Differences that a finding rests on"), (0, "Other differences")):
        differences = (d for d in comparison.differences if bool(d.findings) == named)
        rows += _titled(title, [r for d in differences for r in _values(d, comparison.groups)])
    return rows


def _headline(comparison: Comparison) -> list[Row]:
    groups = comparison.groups
    if len(groups) == 1 and not groups[0].odd:
        return [Row("These reports are alike.")]
    counts = Counter(group.status for group in groups for _ in group.members)
    words = {"error": "with an error", "warning": "with a warning", "ok": "with no problem"}
    words.update({status: status for status in NO_REPORT})
    tally = ", ".join(f"{counts[status]} {words[status]}" for status in words if counts[status])
    total = sum(counts.values())
    odd = [member for group in groups if group.odd for member in group.members]
    lead = Row(f"Odd one{'s' if len(odd) > 1 else ''} out: {_listed(odd, 2 * COLUMNS)}", 0, 2)
    stand_out = 0 < len(odd) <= _FEW and 2 * len(odd) < total
    return [*([lead] if stand_out else []), Row(f"Of {total}: {tally}.", 0, 2)]


def _row(count: int, text: str, members: Sequence[str], detail: _Detail) -> list[Row]:
    """With no lines for names, they take the place of `text`'s words."""
    if not detail.names:
        label = text[text.rfind("[") :] if text.endswith("]") else _clipped(text, 40)
        return [Row(f"{count:>3} {label} {_listed(members, COLUMNS - 5 - len(label))}", 0, 4)]
    names = Row(f"Who: {_listed(members, _columns(detail.names) - 5)}", 4, 6)
    return [*([Row()] if detail.spaced else []), Row(f"{count:>3} {text}", 0, 4), names]


def _cause_rows(cause: SharedCause, detail: _Detail) -> list[Row]:
    title = _clipped(cause.title, _columns(detail.advice + 1) - len(cause.id) - 20)
    text = f"{cause.severity}: {title}  [{cause.id}]"
    rows = _row(len(cause.members), text, cause.members, detail)
    for fix in cause.fixes[: detail.fixes]:
        command = (fix.command or "").splitlines() * detail.commands
        for_some = fix.members != cause.members and bool(detail.names)
        whose = f" for {_listed(fix.members, detail.names * 24)}" if for_some else ""
        rows.append(Row(_clipped(f"Fix{whose}: {fix.summary}", _columns(detail.advice)), 4, 6))
        rows += [Row(line, 8) for line in command]
    return rows


def _without_cause(comparison: Comparison, detail: _Detail, most: int) -> list[Row]:
    """Those with no problem, and those with no report. Past `most` rows, reasons are left out."""
    troubled = {member for cause in comparison.causes for member in cause.members}
    places = {"gpu": ", on the GPU", "cpu": ", on the CPU"}
    reasons = {group.summary for group in comparison.groups if group.status in NO_REPORT}
    alike: dict[str, list[str]] = {}
    for group in comparison.groups:
        if group.status in NO_REPORT:
            text = f"{group.status}: {group.summary if len(reasons) <= most else 'several reasons'}"
        elif group.status == "ok":
            text = f"no problem{places.get(group.device, '')}"
        else:
            text = f"{group.status}: the report was cut before its findings"
        for member in group.members:
            if member not in troubled:
                alike.setdefault(text, []).append(member)
    return [
        row
        for text, members in alike.items()
        for row in _row(
            len(members), _clipped(text, _columns(detail.advice)), sorted(members), detail
        )
    ]


def _separating(comparison: Comparison) -> list[Row]:
    """Where no cause divides the reports, their differences are all that there is to show."""
    groups = [group for group in comparison.groups if group.status not in NO_REPORT]
    if len({frozenset(group.findings) for group in groups}) > 1:
        # One missing package takes a dozen facts with it, so each cause shows only its first few.
        by_cause = ([c for c in comparison.contrasts if c.cause == x.id] for x in comparison.causes)
        ranked = [(i, c) for of in by_cause for i, c in enumerate(of[:_FEW])]
        ranked.sort(key=lambda pair: pair[0])
        return _titled("What separates them", [_contrast_row(c, 60) for _, c in ranked])
    return _titled("What differs", [_difference_row(d, groups) for d in comparison.differences])


def _contrast_row(contrast: Contrast, columns: int = _ALL) -> Row:
    values, otherwise = (_listed(v, columns) for v in (contrast.values, contrast.otherwise))
    return Row(f"{contrast.fact}: {values} with [{contrast.cause}]; otherwise {otherwise}", 2, 4)


def _holders(difference: Difference, groups: Sequence[Group]) -> dict[str, list[str]]:
    holders: dict[str, list[str]] = {}
    for group, value in zip(groups, difference.values):
        holders.setdefault(value, []).extend(group.members)
    return dict(sorted(holders.items(), key=lambda pair: -len(pair[1])))


def _difference_row(difference: Difference, groups: Sequence[Group]) -> Row:
    holders = _holders(difference, groups)
    parts = [f"{_clipped(value, 60)} in {_listed(who, 30)}" for value, who in holders.items()]
    rest = [f"{len(parts) - _FEW} more"] if len(parts) > _FEW else []
    return Row(f"{difference.fact}: {'; '.join(parts[:_FEW] + rest)}", 2, 4)


def _values(difference: Difference, groups: Sequence[Group]) -> Iterator[Row]:
    ids = f"  [{', '.join(difference.findings)}]" if difference.findings else ""
    yield Row(difference.fact + ids, 2, 4)
    for value, who in _holders(difference, groups).items():
        yield Row(f"{_listed(who, 30)}: {value}", 4, 6)


def _titled(title: str, rows: list[Row]) -> list[Row]:
    return [Row(), Row(title), *rows] if rows else []


def _columns(lines: int) -> int:
    """Less the indentation, and what wrapping wastes at each break."""
    return (COLUMNS - 4) + (lines - 1) * (COLUMNS - 16)


def _listed(names: Sequence[str], columns: int) -> str:
    if width_of(text := ", ".join(names)) <= columns:
        return text
    shown = [_clipped(names[0], max(columns, 40))]
    for name in names[1:]:
        if width_of(", ".join((*shown, name))) + len(f" and {len(names)} more") > columns:
            break
        shown.append(name)
    rest = len(names) - len(shown)
    return ", ".join(shown) + (f" and {rest} more" if rest else "")


def _clipped(text: str, columns: int) -> str:
    """Between words or folders, since Markdown can hide only the whole of a user's name."""
    if len(text) <= columns:
        return text
    kept = text[: columns - 3]
    if kept.count("`") % 2:  # half a command is worse than none
        kept = kept.rpartition("`")[0]
    return (re.sub(r"[\w.-]+$", "", kept) or kept) + "..."
