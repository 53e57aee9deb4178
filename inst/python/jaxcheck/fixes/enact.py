"""A copy of the Subject with a Fix applied, at the point where the user could apply it."""

from __future__ import annotations

from jaxcheck.frameworks.keras.choice import meant_backend
from jaxcheck.frameworks.table import FRAMEWORKS
from jaxcheck.model.fix import ON_SCRIPT, ON_VARIABLES, Do, Fix, When
from jaxcheck.model.kinds import Discovery
from jaxcheck.model.locking import following
from jaxcheck.model.opening import after_restart, read_opening
from jaxcheck.model.script import Act
from jaxcheck.model.subject import Subject, changed

from .script_edits import edited

_ENACTABLE = (Do.SET, Do.UNSET, Do.UNLOAD, Do.OPENING, Do.PRELOAD, Do.R, Do.RESTART, *ON_SCRIPT)


def _chooses(variable: str) -> bool:
    return variable.startswith(("RETICULATE_", "UV_")) or variable.endswith("_PYTHON")


def can_try(fix: Fix, subject: Subject) -> bool:
    """Not what installs anything, nor what makes reticulate choose afresh."""
    for action in fix.actions:
        if action.kind in ON_SCRIPT:
            act, _, name = action.values[:3]
            is_managed = subject.session and subject.session.managed
            asks = act in (Act.BACKEND, Act.REQUIRE) or name == "KERAS_BACKEND"
            if act == Act.PYTHON or _chooses(name) or (asks and is_managed):
                return False
        elif action.kind not in _ENACTABLE or (
            _chooses(action.name) and action.values in ((), ("managed",))
        ):
            return False
        if action.kind == Do.R:
            selects_backend = read_opening(action.values).backend
            session = subject.session
            if not selects_backend or (
                session and session.managed and session.opening != action.values
            ):
                return False
    return bool(fix.actions)


def backend_selected(fix: Fix) -> str | None:
    for action in fix.actions:
        if action.kind in (Do.BEFORE, Do.AFTER):
            act, _, name, *value = action.values
            return (
                meant_backend(value[0]) if act == Act.BACKEND or name == "KERAS_BACKEND" else None
            )
        if action.kind == Do.R:
            return read_opening(action.values).backend
        if action.kind == Do.SET and action.name == "KERAS_BACKEND":
            return action.values[0]
    return None


def enact(fix: Fix, subject: Subject) -> Subject:
    if (live := subject.session) and live.locks and live.locks.imported:
        imported = tuple(dict.fromkeys((*live.imported_earlier, *live.locks.imported)))
        subject = subject._replace(session=live._replace(imported_earlier=imported))
    if fix.when != When.NOW:
        subject = restarted(subject)
    late = False
    for action in fix.actions:
        change = {action.name: action.values[0] if action.values else None}
        if action.kind == Do.OPENING:
            late = True
        elif action.kind == Do.PRELOAD:
            subject = subject._replace(preload=(*subject.preload, *action.values))
        elif action.kind == Do.R and (session := subject.session):
            own = session.opening if session.own_opening and session.assumes else ()
            session = session._replace(opening=(*own, *action.values), assumes=False)
            subject = subject._replace(session=session)
        elif action.kind in ON_VARIABLES and late and subject.session and subject.session.opening:
            subject = subject._replace(late_changes={**subject.late_changes, **change})
        elif action.kind in ON_VARIABLES:
            subject = _with_variable(subject, change, relaunch=fix.when == When.LAUNCH)
    edits = [action for action in fix.actions if action.kind in ON_SCRIPT]
    return following(subject, edited(subject.script, edits)) if subject.script else subject


def restarted(subject: Subject) -> Subject:
    session = subject.session
    if session is None:
        return subject
    opening = session.opening
    if "keras3" in session.packages_loaded and not opening:
        opening = after_restart(session, subject.env.get("KERAS_BACKEND")).lines()
    fresh = session._replace(
        locks=None,
        opening=opening,
        chosen_too_late=None,
        unseen_changes={},
        late_loader_path=None,
    )
    return subject._replace(session=fresh, python_env=None, mapped=())


def _with_variable(subject: Subject, change: dict[str, str | None], relaunch: bool) -> Subject:
    session = subject.session
    if relaunch or session is None:
        return subject.relaunched(change)
    unseen = {name: v for name, v in session.unseen_changes.items() if name not in change}
    session = session._replace(unseen_changes=unseen)
    python = change.get("RETICULATE_PYTHON")
    if python:
        session = session._replace(
            chosen=python,
            chosen_by="RETICULATE_PYTHON",
            chooser_variable="RETICULATE_PYTHON",
            chosen_by_name=False,
            managed=False,
            requested_python=None,
            misnamed=None,
            passed_over=(),
        )
    if python or "PYTHONHOME" in change:
        session = session._replace(discovery=Discovery.FOUND, passed_over=())
    imported = session.locks.imported if session.locks else ()
    others = tuple(name for name in imported if not FRAMEWORKS[name].settles_on_import)
    if session.locks and others != imported:
        # Nothing else is fixed before XLA starts, so a rehearsal can stand for the live session.
        env = changed(subject.env, session.locks.configured)
        subject = subject._replace(env=env, python_env=None)
        session = session._replace(locks=session.locks._replace(imported=others))
    env = changed(subject.env, change)
    return subject._replace(
        env=env,
        session=session,
        python=python or subject.python,
        what_if=subject.what_if | set(change),
    )
