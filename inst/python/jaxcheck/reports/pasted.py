"""A Report from jaxcheck's own text or Markdown, pasted among other text.

Its digest says what it found. The words are quoted where `printed.py` can still make them out.
"""

from __future__ import annotations

import re

from jaxcheck.judge.catalog import record_for
from jaxcheck.model.backends import LABELS
from jaxcheck.model.digest import Digest, digests_in
from jaxcheck.model.kinds import Device, Severity, Status
from jaxcheck.model.report import Report

from . import printed
from .printed import Pasted


def _gravity(report: Report) -> int:
    return list(Status).index(report.status)


def find_report(text: str) -> Pasted | None:
    """Of several, the last of the gravest."""
    digests = digests_in(printed.unquoted(text)) if "[jaxcheck" in text else []
    text = re.sub(r"\[jaxcheck:[^][]{0,2000}\]", "", text)
    read = printed.find_report(text)
    reports = [_by_digest(digest, read.report if read else None) for digest in digests]
    best = max(reversed(reports), key=_gravity, default=None)
    if best is None or (read and _gravity(read.report) > _gravity(best)):
        return read
    return Pasted(best, read.rest if read else text)


def _by_digest(digest: Digest, read: Report | None) -> Report:
    quoted = list(read.findings) if read else []
    findings = []
    for severity, name in digest.findings:
        same = next((f for f in quoted if (f.id, f.severity) == (name, severity)), None)
        quoted = [finding for finding in quoted if finding is not same]
        record = record_for(name)
        findings.append(same or printed.finding(name, severity, record.meaning if record else name))
    findings += (finding for finding in quoted if finding.severity == Severity.NOTE)
    backend, device, status, _ = digest
    summary = f"{LABELS[backend]}'s device is {device}."
    if read and read.status == status and read.device in (device, Device.UNKNOWN):
        summary = read.summary
    return printed.report(backend, device, status, summary, findings, read.facts if read else {})
