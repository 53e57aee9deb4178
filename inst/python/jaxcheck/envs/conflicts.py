"""Which requirements conflict, and what would resolve. Both are found by asking a resolver."""

from __future__ import annotations

import datetime
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

from jaxcheck.model.requirements import parse
from jaxcheck.model.snapshot import Conflict
from jaxcheck.model.subject import Subject, changed
from jaxcheck.model.versions import older, shorten
from jaxcheck.r.conflicts import needs_override_off
from jaxcheck.records.installer_failures import CONFLICT, Failure
from jaxcheck.system.children import Children

from .installing import Runner
from .pythons import Base
from .recipes import GOOD_PYTHONS
from .tools import ONLY_BINARY, Uv, pins_in

SECONDS_TO_RESOLVE = 90
DAYS_BACK = (30, 180, 365)
_STANDS_IN = {"tensorflow-cpu": "tensorflow"}


class Question(NamedTuple):
    requirements: tuple[str, ...]
    python: str
    exclude_newer: str | None = None


# The pins by name, or None where there is no solution.
Resolver = Callable[[Question], "dict[str, str] | None"]


class _NoAnswerError(Exception):
    """uv failed for another reason, such as the network, so nothing can be concluded."""


def uv_resolver(uv: str, runner: Runner, *options: str) -> Resolver:
    env, runner.seconds = runner.env, SECONDS_TO_RESOLVE

    def resolve(question: Question) -> dict[str, str] | None:
        off = needs_override_off(question.requirements)
        runner.env = changed(env, {"UV_OVERRIDE": None} if off else {})
        date = ("--exclude-newer", question.exclude_newer) if question.exclude_newer else ()
        base = Base(question.python)
        answer = Uv(uv, runner).compile(base, question.requirements, *date, *options)
        if isinstance(answer, Failure) and answer.kind != CONFLICT:
            raise _NoAnswerError
        return None if isinstance(answer, Failure) else pins_in(answer)

    return resolve


def with_conflict(subject: Subject, uv: str, uv_env: Mapping[str, str]) -> Subject:
    """After reticulate has failed to build. `uv_env` is what the script's first lines had set."""
    session = subject.session
    if session is None or session.uv_python is None:
        return subject
    asked = Question(
        session.requirements, shorten(session.uv_python), session.exclude_newer or None
    )
    with Children() as children:
        env = changed(subject.child_env(), {**uv_env, "VIRTUAL_ENV": None, "NO_COLOR": "1"})
        resolve = uv_resolver(uv, Runner(env, children.scratch, children), *ONLY_BINARY)
        try:
            if resolve(asked) is not None:
                return subject
            conflict = search(asked, resolve, datetime.date.today())
        except _NoAnswerError:
            return subject
    return subject._replace(session=session._replace(conflict=conflict))


def smallest_conflict(
    requirements: Sequence[str], resolves: Callable[[Sequence[str]], bool]
) -> tuple[str, ...]:
    """Some that do not resolve together, and do without any one of them."""
    kept = list(requirements)
    for line in requirements:
        rest = [other for other in kept if other != line]
        has_package = any(not other.startswith("-") for other in rest)
        if has_package and not line.startswith("-") and not resolves(rest):
            kept = rest
    return tuple(line for line in kept if not line.startswith("-"))


def search(asked: Question, resolve: Resolver, today: datetime.date) -> Conflict:
    culprits = smallest_conflict(
        asked.requirements,
        lambda some: resolve(asked._replace(requirements=tuple(some))) is not None,
    )
    found = Conflict(culprits, asked.python)
    for other in _nearby(asked, culprits, today):
        pins = resolve(other)
        # A resolver that is left free will also go back to Keras 2, which keras3 cannot use.
        if pins is None or older(pins.get("keras", "").partition("==")[2], "3"):
            continue
        new = [line for line in other.requirements if line not in asked.requirements]
        return Conflict(
            culprits,
            asked.python,
            solved=True,
            new_python=other.python if other.python != asked.python else None,
            removed=tuple(line for line in asked.requirements if line not in other.requirements),
            added=tuple(_pinned(line, pins) for line in new),
            new_date=(other.exclude_newer or "") if other[2] != asked.exclude_newer else None,
        )
    return found


def _nearby(asked: Question, culprits: Sequence[str], today: datetime.date) -> Iterator[Question]:
    """The smallest changes first: those that keep every package as it was asked for."""
    pythons = (version for version in (*GOOD_PYTHONS, "3.10") if version != asked.python)
    yield from (asked._replace(python=version) for version in pythons)
    if asked.exclude_newer:
        yield asked._replace(exclude_newer=None)

    def swapped(old: str, *new: str) -> Question:
        kept = (line for line in asked.requirements if line != old)
        return asked._replace(requirements=(*kept, *new))

    for line in reversed(culprits):  # the user's own come last
        need = parse(line)
        if need and (need.bounds or need.name in _STANDS_IN):
            extras = f"[{','.join(need.extras)}]" if need.extras else ""
            yield swapped(line, _STANDS_IN.get(need.name, need.name) + extras)
    for days in DAYS_BACK:  # a new release that fails to build stops the resolver
        yield asked._replace(exclude_newer=str(today - datetime.timedelta(days)))
    yield from (swapped(line) for line in reversed(culprits))


def _pinned(line: str, pins: dict[str, str]) -> str:
    need = parse(line)
    return f"{line}=={pins.get(need.name if need else '', '').partition('==')[2]}".rstrip("=")
