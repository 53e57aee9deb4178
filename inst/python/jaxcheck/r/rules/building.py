"""Can reticulate build its environment: do the requirements resolve, and can uv get a Python?"""

from __future__ import annotations

from collections.abc import Iterator

from jaxcheck.cuda.case import Case
from jaxcheck.model.fix import Fix
from jaxcheck.model.kinds import Device, Discovery, Severity, Stage
from jaxcheck.model.quoting import r_string, r_vector
from jaxcheck.model.snapshot import Conflict, Session
from jaxcheck.r.conflicts import in_a_sentence, known_conflict, needs_override_off
from jaxcheck.records.hypothesis import Hypothesis, propose, rule
from jaxcheck.records.installer_failures import DISK, NETWORK, PYTHON, failure_in
from jaxcheck.records.remedies import build_fix, change_variable, r_fix
from jaxcheck.records.wording import listed, setting, who_set

_FOLLOW = ("managed-env-not-built", "python-choice-failed")
_UV_SETTINGS = ("UV_PYTHON_DOWNLOADS", "UV_PYTHON_PREFERENCE")


@rule(Stage.SESSION)
def requirements_resolve(case: Case) -> Iterator[Hypothesis]:
    session = case.session
    if not (
        session and session.managed and session.discovery in (Discovery.NOT_BUILT, Discovery.FAILED)
    ):
        return
    conflict = session.conflict or known_conflict(case.host, session)
    if conflict is None:
        return
    theirs = [line for line in conflict.culprits if line not in session.own_requirements]
    stopped_earlier = failure_in(session.discovery_output).kind in (DISK, PYTHON, NETWORK)
    asker = "keras3" if session.keras3 else "An R package"
    yield propose(
        "requirements-conflict",
        "The Python packages that are asked for do not fit together",
        in_a_sentence(conflict),
        *[f"{asker} asks for {listed(theirs)}."] * bool(theirs),
        *[f"Only releases up to {session.exclude_newer} count."] * bool(session.exclude_newer),
        _resolving(case, session, conflict)
        if conflict.solved
        else Fix("Take one of those out of your py_require(), or loosen its version."),
        *[build_fix(case)] * (len(theirs) == len(conflict.culprits)),
        device=Device.NONE,
        hides=(*(_FOLLOW[:1] if stopped_earlier else _FOLLOW), "managed-env-unfit"),
    )


def _resolving(case: Case, session: Session, conflict: Conflict) -> Fix:
    """After the lines that make the requirements, which would otherwise put them back."""
    require, lines = "reticulate::py_require", list(session.opening)
    if conflict.new_python:
        summary = f"Use Python {conflict.new_python}, on which they resolve."
        lines.append(f'{require}(python_version = "{conflict.new_python}", action = "set")')
    elif conflict.new_date is not None:
        date = conflict.new_date
        summary = f"Take only releases up to {date}." if date else "Allow newer releases."
        lines.append(f'{require}(exclude_newer = {r_string(date)}, action = "set")')
    else:
        old, new = listed(conflict.removed), listed(conflict.added)
        summary = f"Ask for {new} in place of {old}." if new else f"Do without {old}."
        lines.append(f'{require}({r_vector(conflict.removed)}, action = "remove")')
        lines += [f"{require}({r_vector(conflict.added)})"] * bool(new)
        after = [line for line in session.requirements if line not in conflict.removed]
        if needs_override_off((*after, *conflict.added)) > needs_override_off(session.requirements):
            lines.append('Sys.unsetenv("UV_OVERRIDE")')
    return r_fix(case, f"{summary} Keep these lines in your script.", *lines)


@rule(Stage.SESSION)
def uv_does_not_loop(case: Case) -> Iterator[Hypothesis]:
    session = case.session
    if not (session and session.uv_loops):
        return
    variables = [v for v in map(case.variable, _UV_SETTINGS) if v and v.value != "only-managed"]
    # A preference for installed Pythons is a choice, whose only price is the wait.
    chosen = case.value("UV_PYTHON_PREFERENCE") not in ("", "only-managed")
    stuck = not chosen and session.discovery == Discovery.NOT_BUILT
    causes = [line for v in variables for line in (setting(v), *who_set(case, v.name))]
    undo = "Let uv download its own Python."
    yield propose(
        "uv-python-loop",
        "reticulate loops at every start, because uv "
        + ("is told which Pythons to prefer" if chosen else "may not download a Python"),
        *(causes or ["uv offers no Python to download. Look for python-downloads in its uv.toml."]),
        "reticulate then calls itself until R runs out of room, which takes a minute or more.",
        build_fix(case, "Build an environment from a Python that is here, and use that one."),
        *(change_variable(case, variables[0].name, None, undo) if len(variables) == 1 else ()),
        severity=Severity.NOTE if chosen else Severity.ERROR if stuck else Severity.WARNING,
        device=Device.UNKNOWN if stuck else None,
        hides=_FOLLOW[:stuck],
    )


def failed_build(case: Case, session: Session) -> tuple[str, tuple[str | Fix, ...]]:
    """The title, evidence and fixes for a build by reticulate that failed."""
    failure = failure_in(session.discovery_output)
    lines = [line.strip() for line in session.discovery_output.splitlines() if line.strip()]
    headline = [line for line in lines if line.startswith(("error", "×"))][:1]
    said = list(dict.fromkeys((*headline, *lines[-1:])))
    if failure.kind == DISK:
        return "reticulate ran out of disk space", (*said[-1:], Fix(failure.explained()[0]))
    if failure.kind == PYTHON:
        title = "reticulate cannot build its environment: uv could not get a Python"
    elif failure.kind == NETWORK:
        what = "a download failed" if session.uv_version else "uv could not be downloaded"
        title = f"reticulate cannot build its environment: {what}"
    else:
        title = "reticulate cannot build its environment"
    instead = build_fix(case, "Build one with the Python that is here, and packages from PyPI.")
    again = Fix("If the network is at fault, check it (a proxy needs HTTPS_PROXY), and try again.")
    return title, (*said, instead, *[again] * (failure.kind in (PYTHON, NETWORK)))
