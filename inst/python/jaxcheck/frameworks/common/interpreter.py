"""Does the interpreter run? Every framework needs that."""

from __future__ import annotations

from collections.abc import Iterator

from jaxcheck.cuda.case import Case
from jaxcheck.model.catalog import catalog
from jaxcheck.model.fix import Action, Do, Fix
from jaxcheck.model.kinds import Device, Severity, Stage
from jaxcheck.model.quoting import r_string
from jaxcheck.model.shells import dialect
from jaxcheck.model.snapshot import WORK, Unfinished
from jaxcheck.records.hypothesis import Hypothesis, propose, rule
from jaxcheck.records.remedies import change_variable, longer_wait, shell_fix
from jaxcheck.records.wording import setting, who_set

_UNFINISHED = {
    Unfinished.NOT_BEGUN: (
        Severity.NOTE,
        f"No package was touched, but a copy in {WORK} takes up room.",
    ),
    Unfinished.HALF_MADE: (
        Severity.ERROR,
        f"Only some files are in place. The old ones are in {WORK}.",
    ),
    Unfinished.UNCHECKED: (Severity.WARNING, f"It was never checked. The old files are in {WORK}."),
}
_OF_THE_PACKAGES = tuple(entry.id for entry in catalog().values() if entry.stage == Stage.PACKAGES)


@rule(Stage.PYTHON)
def no_change_is_unfinished(case: Case) -> Iterator[Hypothesis]:
    python = case.python
    if python is None or python.unfinished is None:
        return
    severity, state = _UNFINISHED[python.unfinished]
    summary = "Unless that is still running, let jaxcheck undo it. It asks first."
    fix = shell_fix(
        summary, dialect(case.host.shell).line(("jaxcheck", "fix", "--python", python.path))
    )
    if case.session:
        call = f"jaxcheck::apply_fixes(jaxcheck::diagnose({r_string(python.path)}))"
        fix = Fix(summary, (Action(Do.R, values=(call,)),))
    delete = Fix(f"To keep the environment as it is now, delete its folder {WORK}.")
    yield propose(
        "change-unfinished",
        "jaxcheck began to change this environment, and has not finished",
        state,
        *((delete,) if severity == Severity.NOTE else (fix, delete)),
        severity=severity,
        # Whatever else is wrong with the packages may be the half that is missing.
        hides=_OF_THE_PACKAGES if severity == Severity.ERROR else (),
    )


@rule(Stage.PYTHON)
def interpreter_runs(case: Case) -> Iterator[Hypothesis]:
    python = case.python
    if python is None or python.failure is None:
        return
    evidence = tuple(python.output.splitlines())
    chooser = case.session.chooser_variable if case.session else ""
    evidence += who_set(case, chooser)
    argument = "diagnose(python = )" if case.session else "--python"
    fixes: tuple[Fix, ...] = (
        Fix(f"Give {argument} the path of a working Python, or build this environment again."),
    )
    if case.variable(chooser):
        summary = f"Unset {chooser}, or point it at a working Python."
        fixes = change_variable(case, chooser, None, summary)
    home = case.variable("PYTHONHOME")
    if python.failure == "crashed" and home:
        yield propose(
            "python-home-wrong",
            "PYTHONHOME stops Python from starting",
            f"{setting(home)} sends {python.path} there for its standard library.",
            *who_set(case, home.name),
            *evidence[-3:],
            *change_variable(case, home.name, None, "Unset it. Python finds its own files."),
            device=Device.NONE,
        )
    elif python.failure == "missing":
        title = f"There is no Python at {python.path}"
        yield propose("python-missing", title, *evidence, *fixes, device=Device.NONE)
    elif python.failure == "timeout":
        title = f"{python.path} did not answer"
        yield propose("python-broken", title, *evidence, longer_wait(case), device=Device.UNKNOWN)
    else:
        verb = (
            "crashes as it starts" if python.failure == "crashed" else "is not a Python that runs"
        )
        yield propose(
            "python-broken", f"{python.path} {verb}", *evidence, *fixes, device=Device.NONE
        )
