"""The report for an issue tracker: the verdict first, the details folded, nobody named."""

from __future__ import annotations

import re
from collections.abc import Sequence

from jaxcheck.model import __version__
from jaxcheck.model.codec import map_text
from jaxcheck.model.digest import digest_of
from jaxcheck.model.fix import Fix
from jaxcheck.model.quoting import printable
from jaxcheck.model.report import Report
from jaxcheck.model.snapshot import Host
from jaxcheck.reports.facts import facts_of

from .attribution import attributed, provenance
from .remedy import label_of, labelled

_FOLDER_END = r"(?![\w.-]*\w)"


def anonymous(text: str, host: Host) -> str:
    """Whole components only: a user called `ann` must not change `/opt/anna` or `cannot`."""
    home = (host.home or "").rstrip("/\\")
    if len(home) > 1:
        # On Windows, R turns the slashes round, and doubles backslashes in a string.
        spellings = r"[/\\]{1,2}".join(map(re.escape, home.split("\\")))
        text = re.sub(rf"(?<![\w.-]){spellings}{_FOLDER_END}", "~", text)
    text = re.sub(r"(?<![\w.~-])(?:/home/|/Users/|[A-Z]:[/\\]Users[/\\])[\w.-]+", "~", text)
    folder = re.split(r"[/\\]", home)[-1]
    names = {host.user: "<user>", folder: "<user>", host.name: "<host>"}
    names.setdefault((host.name or "").partition(".")[0], "<host>")
    for name, label in names.items():
        if name:
            # Only in a path, an address or a value: the name may be a word of our own, like root.
            before, after = r"""(?<=[/\\@="'])""", r"(?=[/\\@])"
            word = re.escape(name)
            pattern = rf"{before}{word}{_FOLDER_END}|(?<![\w.-]){word}{after}"
            if not re.fullmatch(
                "root|user|gpu|cpu|jax|cuda|nvidia|keras|python|docker|host|home|ubuntu",
                name,
                re.IGNORECASE,
            ):
                pattern = rf"(?<![\w.-]){word}{_FOLDER_END}" if len(name) > 3 else pattern
            text = re.sub(pattern, label, text)
    return text


def fenced(text: str, language: str = "text") -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}{language}\n{text}\n{fence}"


def _inline(text: str) -> str:
    """Text that no Markdown, HTML, mention or issue reference can come out of."""
    return re.sub(
        r"[\\`*\[\]<>&|~@#$!]|(?<!\w)_|_(?!\w)|:(?=//)",
        lambda m: f"&#{ord(m[0])};",
        printable(text),
    )


def _block(lines: list[str]) -> str:
    return fenced("\n".join(map(printable, lines)))


def _fix_lines(fix: Fix, earlier: Sequence[Fix] = ()) -> list[str]:
    command = [f"    {line}" for line in (fix.command or "").splitlines()]
    trial = [f"  {fix.trial}"] if fix.trial else []
    return [labelled(fix, label_of(fix, earlier)), *command, *trial]


def _folded(title: str, body: str) -> str:
    return f"<details><summary>{title}</summary>\n\n{body}\n\n</details>"


def render(report: Report) -> str:
    host = report.snapshot.host
    report = map_text(attributed(report), lambda text: anonymous(text, host))
    parts = [f"**{_inline(report.summary)}**", *map(_inline, provenance(report))]
    if report.others:
        parts.append("\n".join(f"- **{b.name}**: {_inline(b.summary)}" for b in report.backends))
    if report.choice:
        parts.append(_block(_fix_lines(report.choice)))
    if report.findings:
        parts.append(
            "\n".join(f"- {f.severity}: {_inline(f.title)} (`{f.id}`)" for f in report.findings)
        )
    for finding in report.findings:
        lines = [*finding.evidence, ""]
        for index, fix in enumerate(finding.fixes):
            lines += _fix_lines(fix, finding.fixes[:index])
        parts.append(_folded(f"{finding.id}: evidence and fixes", _block(lines)))
    stages = [f"{stage.status:<8} {stage.name:<10} {stage.summary}" for stage in report.stages]
    facts = [f"{name}: {value}" for name, value in facts_of(report).items()]
    parts.append(
        _folded(f"Stages and facts (jaxcheck {__version__})", _block([*stages, "", *facts]))
    )
    if report.snapshot.rehearsal and report.snapshot.rehearsal.output:
        parts.append(
            _folded(
                "What the test run printed", _block(report.snapshot.rehearsal.output.splitlines())
            )
        )
    return "\n\n".join((*parts, f"`{digest_of(report)}`"))
