"""A Snapshot, with the readings of it that rules of every kind share."""

from __future__ import annotations

import ntpath
import posixpath

from jaxcheck.model.backends import LABELS
from jaxcheck.model.kinds import Outcome
from jaxcheck.model.snapshot import Installation, Locks, Log, Snapshot, Variable
from jaxcheck.model.variables import entries_of


class Facts:
    def __init__(self, snapshot: Snapshot) -> None:
        self.snapshot = snapshot
        self.options = snapshot.options
        self.host = snapshot.host
        self.session = snapshot.session
        self.backend = snapshot.backend
        self.log = snapshot.log or Log()
        self.from_r = bool(snapshot.session or self.log.from_r)
        self.knows_backend = self.log.knows_backend
        self.label = LABELS[snapshot.backend] if self.knows_backend else "the framework"
        self.locks = snapshot.session.locks if snapshot.session else None
        locks = self.locks or Locks()
        self.started = locks.start_of(self.backend)
        self.session_holds_gpu = locks.holds_gpu
        self.imported = self.backend in locks.imported
        session = snapshot.session
        self.r_packages = (
            {"reticulate": session.reticulate, **session.r_packages}
            if session
            else self.log.r_packages
        )
        self.python = snapshot.python
        self.rehearsal = snapshot.rehearsal
        self.installed = snapshot.installation or Installation()
        self.shows_absence = snapshot.log is None  # else what is not mentioned may still be there
        self.is_own_error = bool(snapshot.log and session)  # of the session that asks
        self.source = "test run" if self.shows_absence else "error" if session else "text"
        self.later = snapshot.options.expect == "gpu-later"
        self.on_gpu_now = self.started.platform == "gpu"
        self.on_linux = snapshot.host.system == "Linux"
        self.on_windows = snapshot.host.system == "Windows"
        self.paths = ntpath if self.on_windows else posixpath  # a report may be read elsewhere
        steps = self.rehearsal.steps if self.rehearsal else ()
        self.passed = {step.name for step in steps if step.outcome == Outcome.PASSED}
        self.failure = next((step for step in steps if step.outcome != Outcome.PASSED), None)
        self._variables = {variable.name: variable for variable in snapshot.variables}

    def variable(self, name: str) -> Variable | None:
        return self._variables.get(name)

    def value(self, name: str) -> str:
        """Empty when unset, which is how most of them are read."""
        variable = self.variable(name)
        return variable.value if variable else ""

    def entries(self, name: str) -> list[str]:
        return entries_of(name, self.value(name), self.paths.pathsep)

    def same_path(self, a: str, b: str) -> bool:
        return len({self.paths.normcase(self.paths.normpath(path)) for path in (a, b)}) == 1

    @property
    def output(self) -> str:
        """Everything that the rehearsal said."""
        failure = self.failure
        said = self.rehearsal.output if self.rehearsal else ""
        return f"{said}\n{failure.detail}" if failure else said
