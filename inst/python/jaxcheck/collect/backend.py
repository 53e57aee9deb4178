"""Which backend a diagnosis is about: the one that this work will get."""

from __future__ import annotations

from jaxcheck.frameworks.keras.choice import meant_backend
from jaxcheck.frameworks.keras.settings_file import collect_keras_file
from jaxcheck.model.backends import BACKENDS, KERAS_DEFAULT, PREFERRED, backend_in
from jaxcheck.model.opening import Opening, imports_in, read_opening
from jaxcheck.model.script import Act
from jaxcheck.model.snapshot import Session, Snapshot
from jaxcheck.model.subject import Subject
from jaxcheck.model.versions import at_least
from jaxcheck.r.tables import KERAS3_SELECTS_FROM, keras3_is_known


def leaves_out_keras(subject: Subject) -> bool:
    """The script imports a framework, and uses no Keras."""
    session = subject.session or Session()
    if subject.script is None or (subject.session and not session.own_opening):
        return False
    loaded = {*session.packages_loaded, *(line.name for line in subject.script.doing(Act.LOAD))}
    imported = set(_imported(subject, session))
    return bool(imported) and not {"keras", "keras3"} & (loaded | imported)


def backend_to_check(subject: Subject, snapshot: Snapshot) -> str:
    options, session = snapshot.options, subject.session or Session()
    if options.backend in BACKENDS:
        return options.backend
    if session.assumes and not session.own_opening:
        # reticulate's own environment holds what was assumed, and TensorFlow for its data.
        at_hand = [] if session.managed else _at_hand(session, snapshot)
        return next(iter(at_hand), read_opening(session.opening).backend or PREFERRED)
    imported = _imported(subject, session)
    given = _given_to_keras(subject, snapshot, imported) if options.keras else None
    frameworks = (name for name in imported if name in BACKENDS)
    return meant_backend(given) or next(
        iter((*frameworks, *_at_hand(session, snapshot))), PREFERRED
    )


def _given_to_keras(subject: Subject, snapshot: Snapshot, imported: list[str]) -> str | None:
    session = subject.session or Session()
    opening = read_opening((*session.opening, subject.setup or ""))
    locked = session.locks and session.locks.keras_backend
    chosen = locked or opening.backend or subject.env.get("KERAS_BACKEND")
    with_keras3 = opening.loads_keras3 or "keras3" in session.packages_loaded
    if with_keras3 and (chosen or at_least(session.keras3, KERAS3_SELECTS_FROM)):
        return (chosen or KERAS_DEFAULT).removesuffix("-cpu").removesuffix("-gpu")
    if chosen or not (snapshot.python and "keras" in snapshot.python.modules):
        return chosen
    file = collect_keras_file(subject.env, subject.cwd)
    in_file = (file and file.backend) or KERAS_DEFAULT
    if with_keras3 or "keras" in imported:
        return in_file
    # Keras writes its default into the file by itself, so that is nobody's choice.
    return None if in_file == KERAS_DEFAULT or set(imported) & set(BACKENDS) else in_file


def _imported(subject: Subject, session: Session) -> list[str]:
    """By the work so far. A framework that has chosen its device comes first."""
    names = imports_in("\n".join((*session.opening, subject.setup or "")))
    names.update(session.packages_attached)
    names.update(session.locks.imported if session.locks else ())
    started = [one.backend for one in session.locks.started] if session.locks else []
    return [*started, *(name for name in (*BACKENDS, "keras") if name in names)]


def _at_hand(session: Session, snapshot: Snapshot) -> list[str]:
    """Those that are installed, or else that reticulate will install."""
    modules = snapshot.python.modules if snapshot.python else {}
    installed = [name for name in BACKENDS if modules.get(name, "").endswith((".py", ".pyc"))]
    requested = set(map(backend_in, session.requirements))
    return installed or [name for name in BACKENDS if name in requested]


def opened_for(backend: str, session: Session) -> Session:
    """R assumes a backend before it knows what is installed, and that may be another."""
    opening = read_opening(session.opening)
    by_itself = backend == KERAS_DEFAULT and keras3_is_known(session.keras3)
    if session.assumes and session.own_opening:  # those lines may leave the choice open, too
        imports = imports_in("\n".join(session.opening)) & {"keras", *BACKENDS}
        is_settled = opening.loads_keras3 or opening.backend or imports or by_itself
        return session._replace(assumes=not (is_settled or session.managed))
    if not session.assumes or opening.backend == backend:
        return session
    opening = Opening(backend=None if by_itself else backend)
    return session._replace(opening=opening.lines(), assumes=not by_itself)


def backend_seen(snapshot: Snapshot) -> str | None:
    """The one that Keras turned out to be given, by code that only running could tell of."""
    if snapshot.options.backend in BACKENDS or not snapshot.options.keras:
        return None
    variable = next((v.value for v in snapshot.variables if v.name == "KERAS_BACKEND"), None)
    locks = snapshot.session.locks if snapshot.session else None
    imported_with = (locks and locks.keras_backend) or (
        snapshot.rehearsal and snapshot.rehearsal.keras_backend
    )
    return meant_backend(imported_with or variable)
