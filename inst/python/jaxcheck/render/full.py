"""The verbose report: every stage, every line of evidence and every fix."""

from __future__ import annotations

import itertools
from collections.abc import Iterator

from jaxcheck.model.digest import digest_of
from jaxcheck.model.fix import Fix
from jaxcheck.model.report import Finding, Report, StageState

from .attribution import provenance
from .remedy import Commands, label_of, labelled, verdict_mark
from .rows import Row

NAME_WIDTH = 10
PLAN = "All together"


def diagnosis(report: Report, commands: Commands) -> list[Row]:
    rows = verdict(report)
    if stages := stages_shown(report):
        rows += [Row(), *stage_table(stages)]
    rows.append(digest(report))
    if report.plan:
        commands.place_of(report.plan, f'"{PLAN}", below')
    for finding in report.findings:
        rows += [Row(), heading(finding), *_body(finding, commands)]
    if report.plan:
        rows += [Row(), *fix_rows(report.plan, PLAN, 0)]
    rehearsal = report.snapshot.rehearsal
    if rehearsal and rehearsal.output:
        lines = (Row(line, 2) for line in rehearsal.output.splitlines())
        rows += [Row(), Row("What the test run printed:"), *lines]
    return rows


def verdict(report: Report) -> list[Row]:
    from_file = (Row(line, 2, 2) for line in provenance(report))
    return [Row(report.summary, 2, 2, verdict_mark(report)), *from_file]


def digest(report: Report) -> Row:
    return Row(digest_of(report), 2, 2)


def heading(finding: Finding) -> Row:
    return Row(f"{finding.title}  [{finding.id}]", 2, 2, finding.severity)


def stages_shown(report: Report) -> tuple[StageState, ...]:
    if report.snapshot.log:  # of a pasted text, the stages would say nothing more
        return ()
    return report.stages if report.snapshot.session or report.snapshot.script else report.stages[1:]


def stage_table(stages: tuple[StageState, ...]) -> Iterator[Row]:
    for _, run in itertools.groupby(stages, lambda s: s.summary if s.status == "skipped" else s):
        first, *others = run
        if others:
            names = ", ".join(stage.name for stage in (first, *others))
            yield Row(f"{names}: {first.summary}", 2, 2, "skipped")
        else:
            text = f"{first.name:<{NAME_WIDTH}} {first.summary}"
            yield Row(text, 2, NAME_WIDTH + 3, first.status)


def _body(finding: Finding, commands: Commands) -> Iterator[Row]:
    yield from (Row(line, 2, 4) for line in finding.evidence)
    yield from [Row()] if finding.fixes else []
    for index, fix in enumerate(finding.fixes):
        place = None if fix.verified is False else commands.place_of(fix, f"[{finding.id}], above")
        yield from fix_rows(fix, label_of(fix, finding.fixes[:index]), 2, place)


def fix_rows(fix: Fix, label: str, indent: int, command_at: str | None = None) -> Iterator[Row]:
    yield Row(labelled(fix, label), indent, indent + 2)
    if command_at:
        yield Row(f"The command is under {command_at}.", indent + 2, indent + 2)
    elif fix.command and fix.verified is not False:
        yield from (Row(line, indent + 4) for line in fix.command.split("\n"))
    if fix.trial:
        yield Row(fix.trial, indent + 2, indent + 2)
