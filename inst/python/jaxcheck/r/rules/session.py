"""Which Python will reticulate pick, and is it the one that the user meant?"""

from __future__ import annotations

import os
import re
from collections.abc import Iterator

from jaxcheck.cuda.case import Case
from jaxcheck.frameworks.keras.choice import is_given
from jaxcheck.model.backends import MISSING
from jaxcheck.model.fix import Fix, When
from jaxcheck.model.kinds import Device, Discovery, Severity, Stage
from jaxcheck.model.requirements import parse
from jaxcheck.model.snapshot import Session
from jaxcheck.model.versions import at_least
from jaxcheck.r.tables import MANAGES_FROM
from jaxcheck.records.hypothesis import Hypothesis, propose, rule
from jaxcheck.records.remedies import (
    build_fix,
    change_variable,
    install,
    longer_wait,
    r_fix,
    use_python,
)
from jaxcheck.records.wording import listed, opening_of, quoted, who_set

from .building import failed_build

_OF_A_PYTHON_THAT_IS_NOT_FOUND = (
    "python-missing", "python-broken", "python-choice-failed", "python-choice-fell-through",
    "no-python", "managed-env-not-built",
)  # fmt: skip


def why_chosen(case: Case, session: Session) -> tuple[str, ...]:
    """The rule that picked the interpreter, and who set that rule."""
    return (
        f"reticulate picks {session.chosen}, because of {session.chosen_by}.",
        *who_set(case, session.chooser_variable),
    )


@rule(Stage.SESSION)
def python_is_named_in_full(case: Case) -> Iterator[Hypothesis]:
    if case.session is None or case.session.misnamed is None:
        return
    name, meant = case.session.misnamed.variable, case.session.misnamed.meant
    summary = "Give the interpreter's full path."
    yield propose(
        "python-misnamed",
        f"reticulate cannot use {name} as it is written",
        f"It is {quoted(case.value(name))}. reticulate does not search PATH, nor an environment's "
        "subfolders.",
        *who_set(case, name),
        use_python(case, meant, summary),
        *change_variable(case, name, meant, summary)[1:],
        device=Device.NONE,
        hides=(*MISSING, *_OF_A_PYTHON_THAT_IS_NOT_FOUND),
    )


@rule(Stage.SESSION)
def discovery_succeeds(case: Case) -> Iterator[Hypothesis]:
    session = case.session
    if session is None or (case.python and case.python.failure):
        return
    said = tuple(session.discovery_output.splitlines()[-8:])
    if session.discovery == Discovery.SETUP_FAILED:
        title = f"The script's first lines fail: {opening_of(session)}"[:120]
        title = title if session.opening else "A copy of this R session could not be started"
        fix = Fix(
            "Correct those lines, or the package that they load. To leave keras3 out: "
            "diagnose(keras = FALSE)"
        )
        yield propose("setup-failed", title, *said, fix, device=Device.UNKNOWN)
    elif session.discovery == Discovery.FAILED and session.managed:
        title, parts = failed_build(case, session)
        yield propose("python-choice-failed", title, *parts, device=Device.NONE)
    elif session.discovery in (Discovery.FAILED, Discovery.TIMEOUT):
        fixes: tuple[Fix, ...] = (
            (longer_wait(case),)
            if session.discovery == Discovery.TIMEOUT
            else (Fix("Name a working Python in RETICULATE_PYTHON."),)
        )
        named = [
            v.name
            for v in case.snapshot.variables
            if v.name.startswith("RETICULATE_PYTHON")
            and re.search(rf"\b{v.name}\b", session.discovery_output)
        ]
        if named:
            said += who_set(case, named[0])
            fixes = change_variable(
                case, named[0], None, "Unset it, or point it at a working Python."
            )
        if "Unable to find conda binary" in session.discovery_output:
            needs = "reticulate needs conda itself to use a conda environment."
            fixes = (Fix(f"{needs} Put it on PATH, or name its file in RETICULATE_CONDA."),)
        yield propose(
            "python-choice-failed",
            "reticulate cannot choose a Python"
            if session.discovery == Discovery.FAILED
            else "The script's first lines, or reticulate, did not answer",
            *said,
            *fixes,
            device=Device.NONE if session.discovery == Discovery.FAILED else Device.UNKNOWN,
        )
    elif session.discovery == Discovery.NO_PYTHON:
        then = f'reticulate::py_install("{case.backend}", pip = TRUE)'
        fix = r_fix(
            case, f"Install Python, then {case.label}.", "reticulate::install_miniconda()", then
        )
        fixes = (build_fix(case), fix)  # the core runs, so there is a Python to build from
        yield propose("no-python", "reticulate finds no Python", *said, *fixes, device=Device.NONE)


@rule(Stage.SESSION)
def no_choice_is_passed_over(case: Case) -> Iterator[Hypothesis]:
    session = case.session
    if session is None or session.discovery != Discovery.FOUND:
        return
    if session.passed_over:
        named = [v.name for v in case.snapshot.variables if v.value == session.passed_over[0]]
        fixes = (
            change_variable(case, named[0], None, "Unset it, or point it at a working Python.")
            if named
            else ()
        )
        yield propose(
            "python-choice-fell-through",
            "The Python that you chose does not run, so reticulate takes another",
            f"{listed(session.passed_over)} failed to start.",
            *(who_set(case, named[0]) if named else ()),
            *why_chosen(case, session),
            *fixes,
            Fix("Build that environment again."),
            severity=Severity.WARNING if case.version else Severity.ERROR,
            hides=MISSING,
        )
    elif session.requested_python:
        by_variable = case.variable(session.chooser_variable)
        fixes = (
            use_python(
                case, session.requested_python, "Choose it in the way that outranks the others."
            ),
        )
        if by_variable:
            fixes += change_variable(case, by_variable.name, None, "")[1:]
        yield propose(
            "python-request-ignored",
            "Your use_python() or use_virtualenv() is being ignored",
            f"You asked for {session.requested_python}.",
            *why_chosen(case, session),
            *fixes,
            severity=Severity.WARNING if case.version else Severity.ERROR,
            hides=MISSING,
        )


@rule(Stage.SESSION)
def no_forgotten_environment(case: Case) -> Iterator[Hypothesis]:
    session, python = case.session, case.python
    name = os.path.basename(python.prefix) if python else ""
    if (
        not (session and python)
        or name not in ("r-tensorflow", "r-keras")
        or not session.chosen_by_name
    ):
        return
    # install_keras() makes r-keras on purpose, so that one is suspect only if it falls short.
    falls_short = not case.version or (case.wants_cuda and not case.build)
    falls_short = falls_short and not is_given(case)  # else that has a finding of its own
    suspect = falls_short or (name == "r-tensorflow" and case.backend != "tensorflow")
    fixes = [Fix(f"If you no longer need it, delete {python.prefix}.", when=When.LASTING)]
    if at_least(session.reticulate, MANAGES_FROM):
        fixes.insert(
            0,
            use_python(
                case, "managed", "Let reticulate build the environment that keras3 asks for."
            ),
        )
    yield propose(
        "forgotten-environment",
        f"The environment {name} wins because of its name",
        f"Once keras3 is loaded, reticulate picks {python.prefix}, whatever the backend.",
        "Nothing that keras3 or py_require() asks for is installed into it."
        + f" It has no {case.label}." * (not case.version),
        *fixes,
        severity=Severity.ERROR
        if not case.version
        else Severity.WARNING
        if suspect
        else Severity.NOTE,
        device=None if case.version else Device.NONE,
        hides=MISSING,
    )


@rule(Stage.SESSION)
def requirements_count(case: Case) -> Iterator[Hypothesis]:
    session = case.session
    if session is None or session.managed or session.discovery != Discovery.FOUND:
        return

    def is_met(line: str) -> bool:
        need = parse(line)
        version = case.installed.version(need.name) if need else None
        lacks_cuda = need and any("cuda" in extra for extra in need.extras) and not case.build
        return bool(need and version and need.allows(version) and not lacks_cuda)

    if ignored := [line for line in session.own_requirements if not is_met(line)]:
        fixes = (
            use_python(case, "managed", "Let reticulate build an environment from them."),
            install(case, "Or install them here.", *ignored),
        )
        yield propose(
            "requirements-ignored",
            "Your py_require() has no effect on this Python",
            f"You asked for {listed(ignored)}. That counts only for the environment that "
            "reticulate builds itself.",
            *why_chosen(case, session),
            *fixes,
            severity=Severity.WARNING,
        )


@rule(Stage.SESSION)
def front_end_leaves_the_choice(case: Case) -> Iterator[Hypothesis]:
    session = case.session
    if session and session.front_end == "radian":
        yield propose(
            "radian-hosts-python",
            "radian has already fixed which Python this session uses",
            f"radian is a Python program, so reticulate must use its {session.chosen}.",
            Fix(
                f"Install radian into the environment that has {case.label}, and start that one. "
                "Or use "
                "plain R."
            ),
            severity=Severity.ERROR
            if not case.version
            else Severity.WARNING
            if session.requested_python
            else Severity.NOTE,
            device=None if case.version else Device.NONE,
            hides=(*MISSING, "python-request-ignored"),
        )
