"""The one line of a printed report that a program reads. The manual gives its form."""

from __future__ import annotations

import itertools
import re
from typing import NamedTuple

from .backends import BACKENDS
from .kinds import Device, Severity, Status
from .report import Report

_MOST = 200
_HEAD = rf"\[jaxcheck:1;({'|'.join(BACKENDS)});({'|'.join(Device)});({'|'.join(Status)})"
_DIGEST = rf"{_HEAD}((?:;(?:error|warning)=[a-z0-9,-]{{1,2000}}){{0,{_MOST}}})\]"


class Digest(NamedTuple):
    backend: str
    device: Device
    status: Status
    findings: list[tuple[Severity, str]]


def digest_of(report: Report) -> str:
    runs = itertools.groupby(report.serious, lambda finding: finding.severity)
    lists = (f"{severity}={', '.join(f.id for f in run)}" for severity, run in runs)
    return f"[{'; '.join(('jaxcheck:1', report.backend, report.device, report.status, *lists))}]"


def digests_in(text: str) -> list[Digest]:
    """White space counts for nothing, so a digest may be wrapped anywhere."""
    digests = []
    for backend, device, status, lists in re.findall(_DIGEST, "".join(text.split()))[:_MOST]:
        runs = (run.split("=") for run in lists.split(";")[1:])
        findings = [
            (Severity(s), name[:80]) for s, names in runs for name in names.split(",") if name
        ]
        digests.append(Digest(backend, Device(device), Status(status), findings[:_MOST]))
    return digests
