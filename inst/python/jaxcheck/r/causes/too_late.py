"""What has come too late for a running R session."""

from __future__ import annotations

from jaxcheck.cuda.case import Case
from jaxcheck.frameworks.table import is_read_by
from jaxcheck.model.fix import Action, Do, Fix, When
from jaxcheck.model.kinds import Device, Severity, Stage
from jaxcheck.model.snapshot import Session
from jaxcheck.model.steps import Step
from jaxcheck.model.variables import entries_of
from jaxcheck.r.causes import InSession
from jaxcheck.records.cause import At, Basis, Found
from jaxcheck.records.messages import Proof
from jaxcheck.records.remedies import variable_fix
from jaxcheck.records.wording import listed, quoted


class LoaderPathTooLate(InSession, id="loader-path-too-late", at=At.TOO_LATE):
    title = "LD_LIBRARY_PATH was changed too late to affect this session"
    meaning = """The loader reads LD_LIBRARY_PATH once, when R starts. A change in .Renviron or with
    Sys.setenv() shows in Sys.getenv(), and affects only child processes."""
    advice = "Set it in the shell that starts R, or in rserver.conf for RStudio Server."
    severity = Severity.WARNING

    def test_in(self, case: Case, session: Session) -> Found:
        if session.late_loader_path is None:
            return
        prefixes = (case.python.prefix, case.python.base_prefix) if case.python else ()
        # As it starts Python, reticulate adds that Python's lib folders, and "NA" if it was unset.
        own = (*session.r_loader_path, *(f"{prefix}/lib" for prefix in prefixes), "NA", "")
        launched, now = (
            [entry for entry in entries_of("LD_LIBRARY_PATH", value) if entry not in own]
            for value in (case.value("LD_LIBRARY_PATH"), session.late_loader_path)
        )
        changes = {
            "Added since, and not searched": [entry for entry in now if entry not in launched],
            "Removed since, and still searched": [entry for entry in launched if entry not in now],
        }
        where, when = "make it in the shell that starts R. If not, delete it.", When.LAUNCH
        if session.front_end == "rstudio-server":
            where = "have it put in /etc/rstudio/rserver.conf, as rsession-ld-library-path."
            when = When.LASTING
        if any(changes.values()):
            yield self.found(
                "It is read only once, as R starts. .Renviron and Sys.setenv() come after that.",
                *(f"{what}: {listed(entries)}" for what, entries in changes.items() if entries),
                Fix(f"If you need the change, {where}", when=when),
            )


class VariableTooLate(InSession, id="variable-too-late", at=At.TOO_LATE):
    title = "{name} was changed after {started:Python} started"
    meaning = """Python copies the variables when it starts, so a later Sys.setenv() does not reach
    Python code."""
    advice = "Change os.environ instead, or restart R and set it first."
    severity = Severity.WARNING

    tf_too_late = Proof(
        r"(?:Physical|Visible|Virtual) devices cannot be modified after",
        "RuntimeError: Visible devices cannot be modified after being initialized",
        by="tensorflow",
        name="A GPU setting",
        started="TensorFlow",
    )

    def test_in(self, case: Case, session: Session) -> Found:
        for name, value in session.unseen_changes.items():
            old = quoted(case.value(name)) if case.variable(name) else "unset"
            if is_read_by(name, case.backend):
                yield self.found(
                    f"In R it is now {'unset' if value is None else quoted(value)}. For Python it "
                    f"is still {old}: Sys.setenv() no longer reaches it.",
                    variable_fix(case, name, value, "Make the change where Python sees it."),
                    name=name,
                )


class SessionLockedOnCpu(InSession, id="session-locked-on-cpu", at=At.FAILURE):
    title = "This session has already started {framework} on the CPU"
    meaning = """A framework chooses its device once in a process, and this R session has done so.
    Nothing that you set now can change it."""
    advice = "Restart R, and run diagnose() before the first call of Keras or its backend."
    stage = Stage.SESSION
    basis = Basis.SYMPTOM
    breaks = (Step.BACKEND,)
    device = Device.CPU

    def test_in(self, case: Case, session: Session) -> Found:
        started, seen = case.started, case.rehearsal
        evidence = [f"{case.label} chooses its device once, and in this session it has."]
        evidence += [f"Its CUDA backend said: {started.error[:300]}"] if started.error else []
        if seen and seen.platform == "gpu":
            since = "so the cause was something that has since changed."
            evidence.append(f"A fresh session gets the GPU, {since}")
        if started.platform == "cpu" and case.wants_gpu and not case.later:
            yield self.found(*evidence, Fix("Restart R.", (Action(Do.RESTART),), When.RESTART))
