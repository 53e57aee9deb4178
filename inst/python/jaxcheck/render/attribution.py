"""The words that a saved file supplied, and no rule wrote, say so."""

from __future__ import annotations

from jaxcheck.model.backends import LABELS
from jaxcheck.model.fix import Fix
from jaxcheck.model.kinds import Source
from jaxcheck.model.report import FILE_SAYS, TEXT_SAYS, Finding, Report

_SAVED = "This comes from a saved file. Commands are rebuilt from its data; none was tried here."
_PASTED = "This comes from a pasted report. Its commands are left out, and the advice is general."


def provenance(report: Report) -> list[str]:
    lines = [_PASTED if report.from_file == Source.PASTED else _SAVED] if report.from_file else []
    if script := report.snapshot.script:
        start = f", from line {script.first_line} on" if script.first_line > 1 else ""
        lines.append(
            f"This comes from {'running' if script.run else 'reading'} {script.path}{start}."
        )
    return lines


def _whose(finding: Finding) -> str:
    label = LABELS.get(finding.backend or "", "")
    return "" if label in finding.title else f"With {label}: "


def attributed(report: Report) -> Report:
    if report.from_file is None:
        return report
    if report.from_file == Source.PASTED:  # its fixes are the catalog's
        quotes = tuple(f._replace(title=TEXT_SAYS + f.title) for f in report.findings)
        return report._replace(summary=TEXT_SAYS + report.summary, findings=quotes)
    as_saved = report.from_file == Source.AS_SAVED

    def attribute(fix: Fix, quoted: bool) -> Fix:
        trial = fix.trial and FILE_SAYS + fix.trial
        return fix._replace(summary=(FILE_SAYS if quoted else "") + fix.summary, trial=trial)

    findings = tuple(
        f._replace(
            title=(FILE_SAYS if quoted else "") + _whose(f) + f.title,
            fixes=tuple(attribute(x, quoted) for x in f.fixes),
        )
        for f in report.findings
        for quoted in [as_saved or f.revealed]
    )
    plan = report.plan and attribute(report.plan, True)
    choice = report.choice and attribute(report.choice, as_saved)
    summary = (FILE_SAYS if as_saved else "") + report.summary
    return report._replace(summary=summary, findings=findings, plan=plan, choice=choice)
