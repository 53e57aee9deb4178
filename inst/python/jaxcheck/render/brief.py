"""The default report: the verdict first, the remedy last, and between them what fits a screen."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from enum import IntEnum
from typing import NamedTuple

from jaxcheck.model.fix import Fix
from jaxcheck.model.kinds import Severity
from jaxcheck.model.report import Finding, Report, StageState
from jaxcheck.records.wording import opening_of

from . import full
from .glossary import explained
from .remedy import Remedy, follows_up, label_of, labelled, remedy_of, tried, where_to_paste
from .rows import Row
from .screen import ALWAYS, LINES, Piece, fitted, height

_FOLDS = {"passed": "Passed", "warning": "Warning", "failed": "Failed", "skipped": "Skipped"}


class Rank(IntEnum):
    """What gets room first, after the verdict, the cause, who set it and what to paste."""

    PASSED = 1
    PREMISE = 2
    NEXT_STEP = 3
    WHO_SET = 4
    EVIDENCE = 5  # and up, from its ends inwards
    GLOSSARY = 100
    STAGES = 101
    NOTE = 102


class _Passage(NamedTuple):
    rows: list[Row]
    key: bool


def diagnosis(report: Report, more: str) -> list[Row]:
    """`more` tells this reader how to get the whole report."""
    home, remedy = report.snapshot.host.home, remedy_of(report)
    stages = full.stages_shown(report)
    notes = [finding for finding in report.findings if finding.severity == Severity.NOTE]
    top = [Piece(full.verdict(report), quotes=True), Piece([Row()] if stages or notes else [])]
    ranks = (Rank.PREMISE if note.ignored_by else Rank.NOTE for note in notes)
    rest = [Piece([full.heading(n)], r if remedy else ALWAYS, True) for n, r in zip(notes, ranks)]
    if report.findings:
        what = "notes and other details" if remedy and notes else "the details"
        rest.append(Piece([Row(f"For {what}, {more}.", 2, 2)]))
    rest.append(Piece([full.digest(report)]))
    if remedy:
        return fitted([*top, *_folded(report, stages), *rest, *remedy_pieces(report, remedy)], home)
    # With nothing to fix, the stages are the news.
    table = [*top, Piece(list(full.stage_table(stages)), quotes=True), *rest]
    fits = height([row for piece in table for row in piece.rows], home) <= LINES
    return fitted(table if fits else [*top, *_folded(report, stages), *rest], home)


def _folded(report: Report, stages: Sequence[StageState]) -> Iterator[Piece]:
    for status, word in _FOLDS.items():
        if names := [stage.name for stage in stages if stage.status == status]:
            row = Row(f"{word}: {', '.join(names)}", 2, 4, status)
            yield Piece([row], Rank.PASSED if status == "passed" else Rank.STAGES)
    session = None if report.snapshot.log else report.snapshot.session
    if session and session.opening and not (session.own_opening and report.snapshot.script):
        code = "your setup code" if session.own_opening else opening_of(session)
        yield Piece([Row(f"Checked as if you had run {code}", 2, 4)], Rank.PREMISE, True)


def remedy_pieces(report: Report, remedy: Remedy) -> Iterator[Piece]:
    if remedy.others:
        yield Piece([Row(), Row(_others_heading(report), 0, 2)])
    for finding in remedy.others:
        yield Piece([full.heading(finding)], quotes=True)
        for passage in sorted(_passages(finding), key=lambda passage: not passage.key)[:1]:
            yield Piece(passage.rows, Rank.EVIDENCE, True)
    yield Piece([Row(), *([Row("Start here:")] if remedy.others else [])])
    for finding in remedy.causes:
        yield Piece([full.heading(finding)], quotes=True)
        yield from _evidence(finding, alone=len(remedy.causes) == 1)
    text = " ".join(line for f in remedy.causes for line in (f.title, *f.gist))
    yield from (Piece([Row(f"({line})", 2, 4)], Rank.GLOSSARY) for line in explained(text))
    yield Piece([Row()] if remedy.steps else [])
    yield from _steps(report, remedy)


def _others_heading(report: Report) -> str:
    is_pasted = report.snapshot.log and not report.snapshot.session
    return "Also in this text:" if is_pasted else "Also found, to deal with afterwards:"


def _passages(finding: Finding) -> list[_Passage]:
    """A key line, such as "Set at ...", comes with the one before it, which says what was set."""
    keys = [line for i, line in enumerate(finding.evidence) if i in finding.key_evidence]
    passages: list[_Passage] = []
    for line in finding.gist:
        before = passages.pop().rows if line in keys and passages and not passages[-1].key else []
        passages.append(_Passage([*before, Row(line, 2, 4)], line in keys))
    return passages


def _evidence(finding: Finding, alone: bool) -> Iterator[Piece]:
    """The first line says what is wrong, and the last often holds the machine's own words."""
    passages = _passages(finding)
    needed = [*passages[:1], *[passage for passage in passages if passage.key][:2]]
    for index, passage in enumerate(passages):
        depth = min(2 * index, 2 * (len(passages) - index) - 1)
        rank = min(Rank.EVIDENCE + depth, Rank.GLOSSARY - 1)
        if passage in needed:
            rank = ALWAYS if alone else Rank.WHO_SET if passage.key else rank
        yield Piece(passage.rows, rank, True)


def _steps(report: Report, remedy: Remedy) -> Iterator[Piece]:
    """Whatever goes with a fix stands before its command, so that the command is the last line."""
    spare = [fix for f in remedy.causes for fix in f.fixes if fix not in remedy.steps]
    spare = [fix for fix in spare if fix.verified is not False]
    for index, fix in enumerate(remedy.steps):
        yield Piece([Row(labelled(fix, label_of(fix, remedy.steps[:index])), 2, 4)])
        if fix is remedy.steps[-1]:
            lasting = (other.summary for other in spare if follows_up(other) and not other.command)
            for_others = (other.summary for other in spare[:1] if fix.needs_root and fix.command)
            for summary in dict.fromkeys((*lasting, *for_others)):
                yield Piece([Row(summary, 4, 4)], Rank.NEXT_STEP)
        yield Piece(_command(report, fix))
    if remedy.steps and not remedy.steps[-1].command:  # the next best may have something to paste
        for fix in [other for other in spare if not follows_up(other)][:1]:
            yield Piece([Row(labelled(fix, "Or"), 2, 4), *_command(report, fix)], Rank.NEXT_STEP)


def _command(report: Report, fix: Fix) -> list[Row]:
    if not fix.command:
        return []
    lead_in = Row(tried(report, fix) + where_to_paste(report, fix), 4, 4)
    return [lead_in, *(Row(line, 6) for line in fix.command.split("\n"))]
