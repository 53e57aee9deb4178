"""The frozen reader of reports as 0.1.0 printed them, in text or Markdown, with no digest.

The text is someone else's, so its verdict, findings and facts are quoted, and its fixes are never
read. Pasting changes white space at will, so a space in these patterns stands for any.
"""

from __future__ import annotations

import html
import re
from collections.abc import Sequence
from typing import NamedTuple

from jaxcheck.judge.catalog import record_for
from jaxcheck.logs.stream import clean_lines
from jaxcheck.model.backends import BACKENDS, LABELS
from jaxcheck.model.kinds import Device, Severity, Source, Stage, State, Status
from jaxcheck.model.redaction import without_values
from jaxcheck.model.report import (
    FILE_SAYS,
    TEXT_SAYS,
    Finding,
    Report,
    StageState,
    status_of,
)
from jaxcheck.model.snapshot import Host, Log, Snapshot

from .from_json import general_remedy
from .migrating import SECOND_VERDICT

MOST_PARTS = 200  # verdicts, or findings of one report
_LONGEST = 600  # characters in a verdict or a title


def _loose(pattern: str) -> re.Pattern[str]:
    return re.compile(pattern.replace(" ", r"\s{1,40}"), re.DOTALL)


_MARKS = {
    **dict.fromkeys(("✔", "v", "√", "<U+2714>"), "ok"),
    **dict.fromkeys(("✖", "x", "×", "<U+2716>"), "error"),
    "!": "warning",
    "i": "note",
}
_MARK = rf"(?<!\S)(?:{'|'.join(map(re.escape, _MARKS))})(?=\s)"
_LABEL = "|".join(LABELS.values())
_SAYS = f"{FILE_SAYS}|{TEXT_SAYS}"
_FIX = "(?:Fix|What to do|Check|Or|Then|Tried, no help|All together|Best):"
_JOINT = (
    r"(?:For (?:the|notes and other) details,|For causes and fixes,|Start here:|Also found,"
    r"|Also in this text:|What the (?:test run|rehearsal) printed|The status is an error,)"
)
_SEVERITY = "(?:error|warning|note)"
_FENCE = r"(?:```|~~~)"
_BLANK = r"\n[^\S\n]*\n"

_VERDICT = _loose(
    rf"(?:(?P<mark>{_MARK}|-(?= (?:This text shows no|There is nothing rec))) "
    rf"(?:(?P<row>{'|'.join(BACKENDS)}) )?|(?P<bold>\*\*)|(?<![^\n]))"
    rf"(?P<words>(?:{_SAYS})?(?:Keras (?:is set to|works, on the)|(?:{_LABEL}) "
    r"(?:(?:is running|will run|should run|starts|will start|started) on the|will not start\."
    r"|is not installed yet\.)"
    rf"|jaxcheck could not tell wh|This installation (?:of (?:{_LABEL}) )?is (?:not )?ready"
    rf"|In this text, (?:{_LABEL})"
    r"|This (?:text shows|session has had)|There is nothing recognised))"
)
_VERDICT_ENDS = _loose(
    rf"\*\*|{_BLANK}|This comes from|For the details,"
    rf"|(?<=\.)(?:\s*\Z| (?:{_MARK}|-\s|{_FENCE}|{_SEVERITY}:))"
)
_STAGE = _loose(rf"{_MARK} (?:(?:Passed|Failed|Warning): )?(?:{'|'.join(Stage)})\b")
_ID = re.compile(r"(?<=\s)\[([a-z0-9][a-z0-9\s-]{0,100})\](?!,\s+above)")
_HEADING = re.compile(rf"(?<!\d\s){_MARK}|(?<!\S)jaxcheck:(?=\s)")  # the last is R's error
_EVIDENCE_ENDS = _loose(rf"{_BLANK}|(?<!\S)(?:{_FIX}|{_JOINT}|{_FENCE}|</details>)")
_PROSE = _loose(rf"\n\s{{0,8}}{_FENCE}|{_BLANK}(?!\s|{_MARK}|{_FIX}|{_JOINT})")
_FAILURE = re.compile(r"\n(?:Traceback |Error\b(?!: jaxcheck:)|[\w.]+Error: |[EFW]\d{4} |\d{4}-)")

_ITEM = _loose(
    rf"(?<!\S)({_SEVERITY}): ((?:(?!{_BLANK}|\s{_SEVERITY}:\s).){{1,2000}}?)"
    r" \((`?)([a-z0-9]+-[a-z0-9\s-]{1,100})\3\)(?=\s*(?:\Z|\n|[-*<]))"
)
_FOLD = _loose(
    r"(?:(?<![\w-])(?P<id>[a-z0-9-]{1,80}): evidence and fixes|Stages and facts \(jaxcheck \S+\))"
    r"(?:</summary>\s*`{3,}(?:text)?)?[^\S\n]*\n?"
)
_FOLDS_END = re.compile(r"</details>(?!\s*<details>\s*<summary>(?:What|Stages|[a-z0-9-]+:))")
_FACT = re.compile(r"(?m)^(\w[\w.+-]{0,80}(?: \w+){0,2}): (.+)")

_QUOTING = r"(?: {0,8}(?:#>|##|>)(?![^\s>#]))+ ?"
_OPENING = re.compile(rf"(.{{0,100}}?)(?:{_MARK} |\*\*)(?:{_LABEL}|Keras|jax|This|The|In)")
_SIGNS = (" on the GPU", " on the CPU", "will not start", "ready for a GPU", "jaxcheck", "Passed:")
_BRACKETED = re.compile(r"[\[(`]([a-z0-9]+-[a-z0-9-]+)")


class Pasted(NamedTuple):
    report: Report
    rest: str  # the text around it


class _Part(NamedTuple):
    """One report, and where it ends."""

    report: Report
    end: int


def find_report(text: str) -> Pasted | None:
    """Of several, the gravest; of those, the last that is about the same backend as the first."""
    if not any(sign in text for sign in _SIGNS) and not any(
        map(record_for, set(_BRACKETED.findall(text)))
    ):
        return None  # spares a long log the rest
    text = unquoted(text)
    verdicts = list(filter(_is_no_title, _VERDICT.finditer(text)))
    verdicts = ([v for v in verdicts if v["mark"] or v["bold"]] or verdicts)[:MOST_PARTS]
    groups: list[list[re.Match[str]]] = [[]]  # the first is for findings that lost their verdict
    for verdict in verdicts:
        same_table = verdict["row"] and groups[-1] and groups[-1][-1]["row"]
        groups.append([*groups.pop(), verdict] if same_table else [verdict])
    starts = [0, *(group[0].start() for group in groups[1:]), len(text)]
    reports, rest = [], []
    for group, start, end in zip(groups, starts, starts[1:]):
        gravest = max(group, key=lambda v: _MARKS.get(v["mark"]) == "error", default=None)
        part = _read(text[start:end], gravest, start)
        reports += [part.report] if part else []
        rest.append(text[start + (part.end if group else 0) : end] if part else text[start:end])
    if not reports:
        return None

    def weight(report: Report) -> tuple[int, bool, bool]:
        same = report.backend == reports[0].backend
        return list(Status).index(report.status), bool(report.findings), same

    return Pasted(max(reversed(reports), key=weight), "\n".join(rest))


def unquoted(text: str) -> str:
    """What stands before a verdict and the next line, such as a time, stands before every line."""
    # The guard stops clean_lines() from taking a wrapped line's "12.8" for a prefix.
    guarded = "\n".join(f"§{line}" for line in re.split(r"\r*\n|\r", text.replace("\ufe0f", "")))
    lines = [line.removeprefix("§") for line in clean_lines(guarded)]
    prefix = re.compile(_QUOTING)
    for index, (line, following) in enumerate(zip(lines, [*lines[1:], ""])):
        if opening := _OPENING.match(line):
            words = opening[1].rstrip()
            shape = r"\d+".join(map(re.escape, re.split(r"\d+", words)))
            if re.match(shape, following):
                spaces = len(opening[1]) - len(words)
                prefix = re.compile(f"{shape} {{0,{spaces}}}" if opening[1] else _QUOTING)
        found = prefix.match(line) or re.match(_QUOTING, line)
        lines[index] = line[found.end() if found else 0 :].rstrip()
    return "\n".join(lines)


def _is_no_title(verdict: re.Match[str]) -> bool:
    ahead = verdict.string[verdict.start() : verdict.start() + _LONGEST]
    found = _ID.search(ahead)
    return not found or bool(_VERDICT_ENDS.search(ahead, 0, found.start()))


def _read(text: str, verdict: re.Match[str] | None, offset: int) -> _Part | None:
    """A verdict alone is no report: people write such sentences too."""
    is_text = bool(verdict and verdict["mark"])
    findings, end = ([], 0) if is_text else _from_markdown(text, bool(verdict))
    facts = {} if is_text else _facts(text)
    if not findings and not facts:
        findings, end = _from_text(text, is_text)
        if not findings and not (verdict and is_text and (verdict["row"] or _STAGE.search(text))):
            return None
    summary, marked = "Part of a report, without its verdict.", "ok"
    if verdict:
        words = text[verdict.start("words") - offset :][:_LONGEST]
        ends = _VERDICT_ENDS.search(words) or re.search(r"(?<=\.)\s|\Z", words)
        summary = _quoted(html.unescape(words[: ends.start() if ends else None]))
        marked = _MARKS.get(verdict["mark"], "ok").replace("note", "ok")
    findings.sort(key=lambda found: found.severity == Severity.NOTE)
    own = summary.rpartition(SECOND_VERDICT)[2]
    backend = next((name for name, label in LABELS.items() if label in own), "jax")
    status = max(Status(marked), status_of(findings), key=list(Status).index)
    return _Part(report(backend, _device(own), status, summary, findings, facts), end)


def report(
    backend: str,
    device: Device,
    status: Status,
    summary: str,
    findings: list[Finding],
    facts: dict[str, str],
) -> Report:
    stages = tuple(
        StageState(name, State.SKIPPED, "not read from a pasted report") for name in Stage
    )
    snapshot = Snapshot(host=Host(system=""), log=Log(), backend=backend)
    found = Report(status, device, summary, stages, tuple(findings), snapshot)
    return found._replace(from_file=Source.PASTED, facts=facts)


def _device(verdict: str) -> Device:
    where = re.search(r" on the (GPU|CPU)\b| not start\b|, which is not installed", verdict)
    return Device((where[1] or "none").lower()) if where else Device.UNKNOWN


def _quoted(text: str) -> str:
    return without_values(re.sub(f"^(?:{_SAYS})+", "", " ".join(text.split())))


def finding(name: str, severity: str, title: str, evidence: Sequence[str] = ()) -> Finding:
    entry = record_for(name)
    stage = entry.stage if entry else Stage.SESSION
    lines = tuple(without_values(line.strip()) for line in evidence if line.strip())
    found = Finding(name, Severity(severity), stage, _quoted(title), lines, general_remedy(name))
    lowered = re.search(r"\(an? (error|warning), [a-z ]{0,40}ignored ", found.title)
    return found._replace(would_be=Severity(lowered[1])) if lowered else found


def _is_id(name: str, sure: bool) -> bool:
    """A newer jaxcheck has ids that this one lacks."""
    return bool(record_for(name)) or (sure and "-" in name and len(name) <= 80)


def _before(ends: re.Pattern[str], text: str, start: int) -> str:
    found = ends.search(text, start)
    return text[start : found.start() if found else None]


def _from_markdown(text: str, has_verdict: bool) -> tuple[list[Finding], int]:
    folds = [fold for fold in _FOLD.finditer(text) if fold["id"]]
    listed = _before(_FOLD, text, 0)
    findings = []
    for item in list(_ITEM.finditer(listed))[:MOST_PARTS]:
        name = "".join(item[4].split())
        if _is_id(name, has_verdict and bool(item[3])) and (has_verdict or item[3]):
            fold = next((fold for fold in folds if fold["id"] == name), None)
            folds = [other for other in folds if other is not fold]
            fenced = fold and "`" in fold[0]
            evidence = _before(_EVIDENCE_ENDS, text, fold.end() - 1) if fold and fenced else ""
            findings.append(finding(name, item[1], html.unescape(item[2]), evidence.split("\n")))
    end = _FOLDS_END.search(text, len(listed))
    return findings, end.end() if end else len(text)


def _facts(text: str) -> dict[str, str]:
    fold = next((fold for fold in _FOLD.finditer(text) if not fold["id"]), None)
    block = _before(re.compile(f"{_FENCE}|</details>"), text, fold.end()) if fold else ""
    _, *facts = re.split(_BLANK, block.strip(), maxsplit=2)
    return dict(_FACT.findall(without_values(facts[0]))) if facts else {}


def _from_text(text: str, has_verdict: bool) -> tuple[list[Finding], int]:
    prose_from = len(_before(_PROSE, text, 0)) if has_verdict else 0
    headings: list[tuple[re.Match[str], re.Match[str], str]] = []
    after = 0
    for found in _ID.finditer(text):
        name = "".join(found[1].split())
        inside = found.start() < prose_from
        if not _is_id(name, inside) or len(headings) == MOST_PARTS:
            continue
        marks = list(_HEADING.finditer(text, max(after, found.start() - _LONGEST), found.start()))
        if not marks or _MARKS.get(marks[-1][0]) == "ok":
            continue
        mark, gap = marks[-1], text[found.start() - 2 : found.start()]
        as_printed = gap == "  " and not text[mark.start() - 1 : mark.start()].strip("\n")
        if (as_printed or inside) if mark[0] in _MARKS else not headings:
            headings.append((mark, found, name))
            after = found.end()
    last = _before(_PROSE, text, after)
    end = after + len(_before(_FAILURE, last, 0))
    # The short text puts the first cause last.
    start_here = re.search(r"Start\s+here:", text[:end])
    first: list[Finding] = []
    later: list[Finding] = []
    for (mark, found, name), stop in zip(headings, [*(h[0].start() for h in headings[1:]), end]):
        evidence = _rows(_before(_EVIDENCE_ENDS, text[found.end() : stop], 0))
        title = text[mark.end() : found.start()]
        group = later if start_here and mark.start() < start_here.start() else first
        group.append(finding(name, _MARKS.get(mark[0], "error"), title, evidence))
    return first + later, end


def _rows(text: str) -> list[str]:
    """A row starts two columns in, and a command six. The glossary's rows are in brackets."""
    rows = re.split(r"\n  (?=\S)", re.sub(r"\n {6}.*", "", text))
    joined = (" ".join(row.split()) for row in rows)
    return [row for row in joined if not re.fullmatch(r"\(.*\.\)", row)]
