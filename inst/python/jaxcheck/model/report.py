"""What a diagnosis says: findings, their fixes, and the state of each stage."""

from __future__ import annotations

import json
from collections.abc import Iterable
from typing import Any, NamedTuple, Optional, TypeVar, cast

from . import __version__
from .backends import BACKENDS
from .codec import encode
from .fix import Fix
from .kinds import Device, Discovery, Severity, Source, Stage, State, Status
from .snapshot import Snapshot

F = TypeVar("F")
SCHEMA = 1
FILE_SAYS = "The file says: "
TEXT_SAYS = "The report says: "


class Finding(NamedTuple):
    id: str
    severity: Severity
    stage: Stage
    title: str
    evidence: tuple[str, ...] = ()
    fixes: tuple[Fix, ...] = ()
    backend: Optional[str] = None  # only 0.1.0 stored findings on another than the report's
    # Places in `evidence`: what a short report must show, and what it leaves to a long one.
    key_evidence: tuple[int, ...] = ()
    detail_evidence: tuple[int, ...] = ()
    revealed: bool = False  # by a trial, so it does not follow from the report's own snapshot
    ignored_by: Optional[str] = None  # "the argument", or path:line
    would_be: Optional[Severity] = None  # of one that is a note only because something is ignored

    @property
    def is_to_be_fixed(self) -> bool:
        """An ignored setting is wanted, even where it remains an error."""
        return self.severity != Severity.NOTE and not self.ignored_by

    def stored(self) -> dict[str, Any]:
        rare = ("ignored_by", "would_be")
        return {name: value for name, value in self._asdict().items() if value or name not in rare}

    @property
    def details(self) -> tuple[str, ...]:
        return tuple(line for i, line in enumerate(self.evidence) if i in self.detail_evidence)

    @property
    def gist(self) -> tuple[str, ...]:
        return tuple(line for line in self.evidence if line not in self.details)


class StageState(NamedTuple):
    name: Stage
    status: State
    summary: str


class Backend(NamedTuple):
    """Where one framework will run, and if not on the GPU, why."""

    name: str
    device: Device
    status: Status
    summary: str


class Report(NamedTuple):
    status: Status
    device: Device
    summary: str
    stages: tuple[StageState, ...]
    findings: tuple[Finding, ...]
    snapshot: Snapshot
    plan: Optional[Fix] = None  # the tried fixes together, where it took more than one
    from_file: Optional[Source] = None
    others: tuple[Report, ...] = ()  # on the other backends that were asked about
    choice: Optional[Fix] = None  # the lines that select the best of them
    facts: dict[str, str] = {}  # those that a pasted report lists
    stored_rows: tuple[Backend, ...] = ()  # `backends`, as a file has them

    @property
    def backend(self) -> str:
        return self.snapshot.backend

    @property
    def backends(self) -> tuple[Backend, ...]:
        reports = sorted((self, *self.others), key=lambda report: BACKENDS.index(report.backend))
        return self.stored_rows or tuple(report._row() for report in reports)

    @property
    def serious(self) -> tuple[Finding, ...]:
        """The errors and warnings."""
        return tuple(finding for finding in self.findings if finding.severity != Severity.NOTE)

    @property
    def lowered(self) -> tuple[Finding, ...]:
        """The notes that would be errors or warnings if nothing were ignored."""
        return tuple(finding for finding in self.findings if finding.would_be)

    @property
    def compares_backends(self) -> bool:
        return self.snapshot.options.backend == "all" and bool(self.others)

    @property
    def absent(self) -> tuple[str, ...]:
        """The backends that were asked about, and that their Python does not have."""
        return tuple(report.backend for report in (self, *self.others) if report._is_absent())

    def _is_absent(self) -> bool:
        session, python = self.snapshot.session, self.snapshot.python
        unbuilt = session is not None and session.discovery == Discovery.NOT_BUILT
        examined = python is not None and bool(python.search_path)
        return unbuilt or bool(examined and python and self.backend not in python.modules)

    def _row(self) -> Backend:
        status = status_of(self.findings)
        if self._is_absent():
            return Backend(self.backend, Device.NONE, status, "Not installed.")
        why = "".join(f" {first.title}." for first in (*self.serious, *self.lowered)[:1])
        return Backend(self.backend, self.device, status, self.summary + why)

    def to_dict(self) -> dict[str, Any]:
        fields = {
            "schema": SCHEMA,
            "version": __version__,
            "status": self.status,
            "device": self.device,
            "summary": self.summary,
            "backend": self.backend,
            "backends": self.backends,
            "stages": self.stages,
            "findings": [finding.stored() for finding in self.findings],
            "plan": self.plan,
            "choice": self.choice,
            "snapshot": self.snapshot,
            "others": [other.to_dict() for other in self.others],
            **({"from_file": self.from_file} if self.from_file else {}),
            **({"facts": self.facts} if self.facts else {}),
        }
        return {name: encode(value) for name, value in fields.items()}

    def to_json(self) -> str:
        return json.dumps(self.to_dict(), indent=2)


def as_note(found: F, why: str) -> F:
    """A Finding or a Hypothesis. Its title says it all, since a short report shows no more."""
    finding: Any = found
    was = "an error" if finding.severity == Severity.ERROR else "a warning"
    changes = {"title": f"{finding.title} ({was}, {why})", "would_be": finding.severity}
    return cast(F, finding._replace(severity=Severity.NOTE, **changes))


def status_of(findings: Iterable[Finding]) -> Status:
    severities = {finding.severity for finding in findings}
    return next((Status(level) for level in ("error", "warning") if level in severities), Status.OK)
