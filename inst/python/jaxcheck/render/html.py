"""The report for knitr and Quarto: one element that carries its own style and loads nothing."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator, Sequence

from jaxcheck.model.backends import LABELS
from jaxcheck.model.fix import Fix
from jaxcheck.model.kinds import Severity
from jaxcheck.model.report import Finding, Report

from .attribution import attributed, provenance
from .full import PLAN, stages_shown
from .markup import code, escaped, tag
from .memory_bar import MemoryBars
from .remedy import (
    Commands,
    backend_mark,
    first_steps,
    label_of,
    labelled,
    tried,
    verdict_mark,
    where_to_paste,
)
from .rows import SYMBOLS, as_prose

# Where a page may not write to the clipboard, the command is left selected.
_COPY = (
    "getSelection().selectAllChildren(this.previousSibling);"
    "if(document.execCommand('copy'))this.textContent='Copied'"
)
# The last two keep MathJax from typesetting what looks like a formula.
_CLASSES = "jaxcheck tex2jax_ignore mathjax_ignore"


def render(report: Report) -> str:
    page = _Page(report, Commands())
    body = page.comparison() if report.compares_backends else page.diagnosis()
    return tag("div", tag("style", _style()), *body, attributes=f'class="{_CLASSES}"')


def _style() -> str:
    with open(os.path.join(os.path.dirname(__file__), "report.css"), encoding="ascii") as file:
        return " ".join(re.sub(r"/\*.*?\*/", "", file.read()).split())


def _mark(status: str) -> str:
    label = f'role="img" aria-label="{status}"'
    return tag("span", escaped(SYMBOLS[status]), kind=f"mark {status}", attributes=label)


def _folded(summary: str, content: Iterable[str]) -> str:
    inside = "".join(content)
    return tag("details", tag("summary", summary), inside) if inside else ""


class _Page:
    def __init__(self, report: Report, commands: Commands) -> None:
        self.unattributed = report
        self.report = attributed(report)
        self.commands = commands
        self.bars = MemoryBars(report)

    def prose(self, text: str) -> str:
        return escaped(as_prose(text, self.report.snapshot.host.home))

    def comparison(self) -> Iterator[str]:
        report = self.report
        yield from self.provenance()
        yield self.table(
            (backend_mark(report, b), b.name, b.summary) for b in self.unattributed.backends
        )
        for whole in (self.unattributed, *report.others):
            if whole.backend not in report.absent or (not report.choice and whole.others):
                yield _folded(LABELS[whole.backend], _Page(whole, self.commands).diagnosis())
        if report.choice:
            yield self.fix(report.choice, "Best")

    def diagnosis(self) -> Iterator[str]:
        report = self.report
        yield tag("p", _mark(verdict_mark(report)), self.prose(report.summary), kind="verdict")
        yield from self.provenance()
        stages = stages_shown(report)
        yield self.table((s.status, s.name, self.bars.without_typed(s.summary)) for s in stages)
        yield self.bars.html()
        if report.plan:
            self.commands.place_of(report.plan, f'"{PLAN}", below')
        yield from map(self.finding, report.findings)
        if report.plan:
            yield self.fix(report.plan, PLAN)
            yield _folded("How it was tried", self.paragraphs([report.plan.trial]))
        rehearsal = report.snapshot.rehearsal
        if rehearsal and rehearsal.output:
            yield _folded("What the test run printed", [tag("pre", code(rehearsal.output))])

    def provenance(self) -> list[str]:
        return self.paragraphs(provenance(self.report))

    def paragraphs(self, texts: Iterable[str | None]) -> list[str]:
        return [tag("p", self.prose(text), kind="quiet") for text in texts if text]

    def table(self, rows: Iterable[tuple[str, str, str]]) -> str:
        cells = [
            tag("th", _mark(status), self.prose(name), attributes='scope="row"')
            + tag("td", self.prose(text))
            for status, name, text in rows
        ]
        body = tag("tbody", *(tag("tr", row) for row in cells))
        # Quarto would otherwise parse the table, and read its text as Markdown.
        untouched = 'data-quarto-disable-processing="true"'
        return tag("table", body, attributes=untouched) if cells else ""

    def finding(self, finding: Finding) -> str:
        name = tag("span", escaped(f" [{finding.id}]"), kind="quiet")
        title = _mark(finding.severity) + tag("strong", self.prose(finding.title)) + name
        steps = first_steps(finding)
        front: list[str] = []
        back = [self.bullets(finding.details)]
        for index, fix in enumerate(finding.fixes):
            label = label_of(fix, finding.fixes[:index])
            leads = fix in steps or (label == "Then" and not fix.command)
            place = f"[{finding.id}], above"
            shown_at = None if fix.verified is False else self.commands.place_of(fix, place)
            (front if leads else back).append(self.fix(fix, label, shown_at))
            back += self.paragraphs([fix.trial])
        body = [self.bullets(finding.gist), *front, _folded("Details and other fixes", back)]
        if finding.severity == Severity.NOTE:
            return tag("div", _folded(title, body), kind="finding note")
        return tag("div", tag("p", title), *body, kind=f"finding {finding.severity}")

    def bullets(self, lines: Sequence[str]) -> str:
        drawn = (line for line in lines if self.bars.without_typed(line) == line)
        items = [tag("li", self.prose(line)) for line in drawn]
        return tag("ul", *items) if items else ""

    def fix(self, fix: Fix, label: str, command_at: str | None = None) -> str:
        summary = labelled(fix, label).removeprefix(f"{label}:")
        words = tag("strong", f"{label}:") + self.prose(summary)
        if command_at:
            return tag("p", words, escaped(f" The command is under {command_at}."))
        if not fix.command or fix.verified is False:
            return tag("p", words)
        button = tag("button", "Copy", attributes=f'type="button" onclick="{_COPY}"')
        block = tag("div", tag("pre", tag("code", code(fix.command))), button, kind="code")
        return (
            tag(
                "p", words, escaped(f" {tried(self.report, fix)}{where_to_paste(self.report, fix)}")
            )
            + block
        )
