"""What has come too late for a running R session."""

from __future__ import annotations

from collections.abc import Iterator

from jaxcheck.cuda.case import Case
from jaxcheck.frameworks.table import is_read_by
from jaxcheck.model.backends import CPU_ONLY, MISSING
from jaxcheck.model.fix import Action, Do, Fix, When
from jaxcheck.model.kinds import Device, Severity, Stage
from jaxcheck.model.steps import Step
from jaxcheck.model.variables import entries_of
from jaxcheck.records.hypothesis import Basis, Hypothesis, propose, rule
from jaxcheck.records.remedies import use_python, variable_fix
from jaxcheck.records.wording import listed, quoted


@rule(Stage.SESSION)
def loader_path_is_in_force(case: Case) -> Iterator[Hypothesis]:
    session, name = case.session, "LD_LIBRARY_PATH"
    if session is None or session.late_loader_path is None:
        return
    prefixes = (case.python.prefix, case.python.base_prefix) if case.python else ()

    def users_entries(value: str) -> list[str]:
        # As it starts Python, reticulate adds that Python's lib folders, and "NA" if it was unset.
        own = (*session.r_loader_path, *(f"{prefix}/lib" for prefix in prefixes), "NA", "")
        return [entry for entry in entries_of(name, value) if entry not in own]

    launched, now = users_entries(case.value(name)), users_entries(session.late_loader_path)
    added = [entry for entry in now if entry not in launched]
    removed = [entry for entry in launched if entry not in now]
    if not added and not removed:
        return
    evidence = ["It is read only once, as R starts. .Renviron and Sys.setenv() come after that."]
    evidence += [f"Added since, and not searched: {listed(added)}"] * bool(added)
    evidence += [f"Removed since, and still searched: {listed(removed)}"] * bool(removed)
    fix = Fix(
        "If you need the change, make it in the shell that starts R. If not, delete it.",
        when=When.LAUNCH,
    )
    if session.front_end == "rstudio-server":
        fix = Fix(
            "If you need the change, have it put in /etc/rstudio/rserver.conf, as "
            "rsession-ld-library-path.",
            when=When.LASTING,
        )
    yield propose(
        "loader-path-too-late",
        f"{name} was changed too late to affect this session",
        *evidence,
        fix,
        severity=Severity.WARNING,
    )


@rule(Stage.SESSION)
def python_sees_the_variables(case: Case) -> Iterator[Hypothesis]:
    for name, value in case.session.unseen_changes.items() if case.session else ():
        if not is_read_by(name, case.backend):
            continue
        old = case.variable(name)
        shown = ["unset" if v is None else quoted(v) for v in (value, old.value if old else None)]
        yield propose(
            "variable-too-late",
            f"{name} was changed after Python started",
            f"In R it is now {shown[0]}. For Python it is still {shown[1]}: Sys.setenv() no "
            "longer reaches it.",
            variable_fix(case, name, value, "Make the change where Python sees it."),
            severity=Severity.WARNING,
        )


@rule(Stage.SESSION)
def python_is_the_one_named(case: Case) -> Iterator[Hypothesis]:
    session = case.session
    if session is None or session.chosen_too_late is None or session.front_end == "radian":
        return
    falls_short = not case.version or (case.wants_cuda and not case.build)
    lacking = f", which has no {case.label}" * (not case.version)
    yield propose(
        "python-changed-too-late",
        "Another Python was chosen after this session had started one",
        f"This session runs {session.chosen}{lacking}.",
        f"reticulate's variable now names {session.chosen_too_late}. R holds one Python until "
        "it ends.",
        use_python(case, session.chosen_too_late, "Choose it before anything starts Python."),
        severity=Severity.ERROR if falls_short else Severity.WARNING,
        device=None if case.version else Device.NONE,
        hides=(*MISSING, *CPU_ONLY, "managed-env-cpu-only", "forgotten-environment"),
    )


@rule(Stage.SESSION)
def session_is_on_the_gpu(case: Case) -> Iterator[Hypothesis]:
    started, seen = case.started, case.rehearsal
    if started.platform != "cpu" or not case.wants_gpu or case.later:
        return
    evidence = [f"{case.label} chooses its device once, and in this session it has."]
    evidence += [f"Its CUDA backend said: {started.error[:300]}"] if started.error else []
    if seen and seen.platform == "gpu":
        evidence.append(
            "A fresh session gets the GPU, so the cause was something that has since changed."
        )
    fix = Fix("Restart R.", (Action(Do.RESTART),), When.RESTART)
    yield propose(
        "session-locked-on-cpu",
        f"This session has already started {case.label} on the CPU",
        *evidence,
        fix,
        breaks=(Step.BACKEND,),
        device=Device.CPU,
        basis=Basis.SYMPTOM,
    )
