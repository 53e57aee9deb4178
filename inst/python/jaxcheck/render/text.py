"""The report for a terminal. It is laid out here once, as rows, which R wraps and colours too."""

from __future__ import annotations

import sys
from typing import NamedTuple

from jaxcheck.model.backends import LABELS
from jaxcheck.model.kinds import Status
from jaxcheck.model.report import Report

from . import brief, full
from .attribution import attributed, provenance
from .remedy import Commands, backend_mark, remedy_of
from .rows import SYMBOLS, Row, wrapped
from .screen import COLUMNS, Piece, fitted

_ASCII = {"✔": "v", "✖": "x"}
_COLOURS = {"✔": 32, "!": 33, "✖": 31, "-": 2, "i": 36}


class Style(NamedTuple):
    width: int = 100
    unicode: bool = True
    colour: bool = False
    verbose: bool = False
    more: str = "add --verbose"  # how this reader gets the whole report


def takes_unicode(stream: object) -> bool:
    """On Windows a pipe or a file does not, and printing a mark there would raise."""
    return (getattr(stream, "encoding", None) or "utf-8").lower().startswith("utf")


def rows_of(report: Report) -> list[Row]:
    """Both views, for R."""
    more = "print it with verbose = TRUE" if report.from_file else "add verbose = TRUE"
    short = (row._replace(brief=True) for row in _brief(report, more))
    return [*short, *(row._replace(detail=True) for row in _full(report))]


def _brief(report: Report, more: str) -> list[Row]:
    shown = attributed(report)
    if not report.compares_backends:
        return brief.diagnosis(shown, more)
    pieces = [Piece([*_backends(report), full.digest(report)], quotes=True), Piece(_choice(report))]
    if report.choice is None and (remedy := remedy_of(shown)):  # no backend can be used as it is
        pieces += brief.remedy_pieces(shown, remedy)
    return fitted(pieces, report.snapshot.host.home)


def _full(report: Report) -> list[Row]:
    commands = Commands()
    if not report.compares_backends:
        return full.diagnosis(attributed(report), commands)
    rows = _backends(report)
    for whole in (report, *report.others):
        if whole.backend not in report.absent or (whole is report and report.choice is None):
            rows += [Row(), *full.diagnosis(attributed(whole), commands)]
    return rows + _choice(report)


def _backends(report: Report) -> list[Row]:
    rows = [row for line in provenance(report) for row in (Row(line, 0, 0), Row())]
    for backend in report.backends:
        text = f"{backend.name:<{full.NAME_WIDTH}} {backend.summary}"
        rows.append(Row(text, 2, full.NAME_WIDTH + 3, backend_mark(report, backend)))
    return rows


def _choice(report: Report) -> list[Row]:
    rows = []
    troubled = (b.name for b in report.backends if b.status != Status.OK)
    if name := next((name for name in troubled if name not in report.absent), None):
        how = f'diagnose(backend = "{name}")' if report.snapshot.session else f"--backend {name}"
        rows += [Row(), Row(f"For causes and fixes, check one alone: {how}", 0, 2)]
    choice = attributed(report).choice
    if choice and report.backend in report.absent:
        missing = f"The status is an error, as it is about {LABELS[report.backend]} unless you name"
        rows += [Row(), Row(f"{missing} another backend.", 0, 2)]
    return rows + ([Row(), *full.fix_rows(choice, "Best", 0)] if choice else [])


def render(report: Report, style: Style | None = None) -> str:
    style = style or Style(unicode=takes_unicode(sys.stdout), more="print report.to_markdown()")
    rows = _full(report) if style.verbose else _brief(report, style.more)
    # Output that is piped or pasted is read on a narrower screen than it was written on.
    width = style.width if style.verbose else min(style.width, COLUMNS)
    lines = []
    for row in rows:
        first, *rest = wrapped(row, width, report.snapshot.host.home)
        lines += [_symbol(row.mark, style) + first[1:] if row.mark else first, *rest]
    return "\n".join(lines)


def _symbol(mark: str, style: Style) -> str:
    symbol = SYMBOLS[mark]
    shown = symbol if style.unicode else _ASCII.get(symbol, symbol)
    return f"\x1b[{_COLOURS[symbol]}m{shown}\x1b[0m" if style.colour else shown
