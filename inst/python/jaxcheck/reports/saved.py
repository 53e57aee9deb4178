"""Saved and pasted reports. Reading one never runs anything."""

from __future__ import annotations

import itertools
import json
import re
from collections.abc import Iterable, Iterator
from typing import IO

from jaxcheck.fixes.commands import with_commands
from jaxcheck.judge.judging import judge
from jaxcheck.logs.reading import snapshot_of
from jaxcheck.logs.stream import clean_lines, excerpt, text_chunks
from jaxcheck.model.errors import UsageError
from jaxcheck.model.kinds import Severity, Status
from jaxcheck.model.quoting import printable
from jaxcheck.model.report import SCHEMA, TEXT_SAYS, Report, status_of

from .from_json import restored
from .pasted import find_report

SIZE_LIMIT = 20 << 20


def report_of_text(file: IO[bytes], name: str) -> Report:
    """From a pasted log, or from a report in any form among other output."""
    first, chunks = _opened(file, name)
    if looks_like_report(first):
        return read_chunks(chunks, name)
    text = excerpt(chunks)
    pasted = find_report(text)
    if pasted and pasted.report.status == Status.ERROR:
        return pasted.report  # found on the machine, so better than a guess
    of_log = with_commands(judge(snapshot_of(clean_lines(pasted.rest if pasted else text))))
    return _joined(pasted.report, of_log) if pasted else of_log


def _joined(pasted: Report, of_log: Report) -> Report:
    """A report with no error does not excuse a failure that stands beside it."""
    known = {finding.id for finding in pasted.findings}
    if all(finding.id in known for finding in of_log.serious):
        return pasted
    quoted = (f._replace(title=TEXT_SAYS + f.title) for f in pasted.findings)
    own = (finding for finding in of_log.findings if finding.id not in known)
    findings = sorted((*own, *quoted), key=lambda finding: finding.severity == Severity.NOTE)
    return of_log._replace(status=status_of(findings), findings=tuple(findings))


def report_in(file: IO[bytes], name: str, judge: bool = True) -> Report:
    """A report in any form, and never a log."""
    first, chunks = _opened(file, name)
    if looks_like_report(first) or first.lstrip().startswith("{"):
        return read_chunks(chunks, name, judge)
    if pasted := find_report(excerpt(chunks)):
        return pasted.report
    raise UsageError(f"{name} is not a whole jaxcheck report, in JSON, Markdown or text")


def _opened(file: IO[bytes], name: str) -> tuple[str, Iterator[str]]:
    """The first chunk, and all of them."""
    rest = text_chunks(file, name)
    first = next(rest, "")
    return first, itertools.chain([first], rest)


def looks_like_report(start: str) -> bool:
    """A log of JSON lines starts with a brace too, but has none of our keys."""
    start = _unwrapped(start)
    keys = re.search(r'"(schema|snapshot|findings)"\s*:', start)
    return bool(
        (start.startswith("{") and keys) or re.match(r'(\s*(\[|\{\s*"\w*"\s*:)){50}', start)
    )


def _unwrapped(text: str) -> str:
    """From the opening brace on: a code fence, or a job's other output, may come before it."""
    start = re.search(r'\{\s*"schema"\s*:', text)
    is_ours = start and '"stages"' in text and not text.lstrip().startswith("{")
    return text[start.start() :] if start and is_ours else text.lstrip()


def _number(text: str) -> float:
    """Tools that rewrite JSON turn 1 into 1.0."""
    return int(float(text)) if float(text).is_integer() else float(text)


def read_chunks(chunks: Iterable[str], name: str, judge: bool = True) -> Report:
    text = ""
    for chunk in chunks:
        text += chunk
        if len(text) > SIZE_LIMIT:
            raise UsageError(f"{name} is over {SIZE_LIMIT >> 20} MB, too large for a report")
    return parse_report(text, name, judge)


def parse_report(text: str, name: str, judge: bool = True) -> Report:
    try:
        data, _ = json.JSONDecoder(parse_float=_number).raw_decode(_unwrapped(text))
    except RecursionError:
        raise UsageError(f"{name} is nested too deeply to be a jaxcheck report") from None
    except ValueError as error:
        raise UsageError(
            f"{name} is not a whole JSON report: it is cut short or was edited ({error})"
        ) from None
    if not isinstance(data, dict) or type(data.get("schema")) is not int:
        raise UsageError(f"{name} is not a jaxcheck report: it has no schema number")
    if data["schema"] > SCHEMA:
        raise UsageError(
            f"{name} has schema {data['schema']}, from a newer jaxcheck. This one reads schema "
            f"{SCHEMA}: please upgrade."
        )
    try:
        return restored(data, judge)
    except (
        KeyError,
        TypeError,
        ValueError,
        AttributeError,
        IndexError,
        RecursionError,
        OverflowError,
    ) as error:
        why = printable(f"{type(error).__name__}: {error}"[:120])
        raise UsageError(f"{name} is a damaged jaxcheck report ({why})") from None
