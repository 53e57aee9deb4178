"""Every record. A diagnosis loads only those that can bear on it."""

from __future__ import annotations

import functools
import importlib
import itertools
import re
from collections.abc import Iterable, Iterator

from jaxcheck.frameworks.table import FRAMEWORKS
from jaxcheck.model.errors import UsageError
from jaxcheck.records.cause import Cause
from jaxcheck.records.messages import Guess, Mention, Proof

_OF_R = [
    f"r.causes.{name}"
    for name in ("embedding", "choice", "managed", "requirements", "packages", "too_late")
] + ["r.causes.r_torch", "frameworks.common.installers"]
_ONLY_MESSAGES = ["r.causes.r_packages", "frameworks.common.native", "scripts.modules"]
_ONLY_MESSAGES += ["scripts.own_code"]
_OF_SCRIPTS = [f"scripts.{name}" for name in ("order", "needs", "running")]
_SHARED = [
    *(f"frameworks.common.{name}" for name in ("interpreter", "systems", "packages")),
    *(f"frameworks.common.{name}" for name in ("misfits", "bad_releases", "settings")),
    *(f"cuda.causes.{name}" for name in ("obstacles", "clusters", "containers", "libcuda")),
    *(f"cuda.causes.{name}" for name in ("driver", "start", "driver_age", "fit")),
    *(f"cuda.causes.{name}" for name in ("loader", "libraries", "compiler", "memory")),
    *("frameworks.keras.causes", "frameworks.keras.companions"),
]
_LAST = [f"frameworks.common.{name}" for name in ("two_frameworks", "failures", "noise", "pinned")]
_OWN = {f.name: [f"frameworks.{f.name}.{name}" for name in f.causes] for f in FRAMEWORKS.values()}
_MODULES = [*_OF_SCRIPTS, *_OF_R, *_SHARED, *itertools.chain(*_OWN.values()), *_LAST]
_MODULES += _ONLY_MESSAGES


@functools.cache
def _records_in(name: str) -> list[Cause]:
    module = importlib.import_module(f"jaxcheck.{name}")
    classes = (v for v in vars(module).values() if isinstance(v, type) and issubclass(v, Cause))
    return [record() for record in classes if record.id and record.__module__ == module.__name__]


def rank(cause: Cause) -> tuple[int, ...]:
    """The order in which start-up meets causes."""
    module = type(cause).__module__.removeprefix("jaxcheck.")
    return cause.at.value[0], _MODULES.index(module), cause.position


def _records(modules: Iterable[str]) -> list[Cause]:
    return sorted((record for name in modules for record in _records_in(name)), key=rank)


@functools.cache
def records_for(backend: str, in_r: bool, with_script: bool) -> list[Cause]:
    own = (*(_OF_SCRIPTS if with_script else ()), *(_OF_R if in_r else ()))
    return _records((*own, *_SHARED, *_OWN[backend], *_LAST))


@functools.cache
def catalog() -> dict[str, Cause]:
    return {record.id: record for record in _records(_MODULES)}


@functools.cache
def known_messages() -> dict[str, Mention]:
    return {known.kind: known for record in catalog().values() for known in record.messages()}


@functools.cache
def causes_of(kind: str) -> dict[Cause, int]:
    """Each with its place, the likeliest first."""
    known = known_messages()[kind]
    places = {c: c.also_from[kind] for c in catalog().values() if kind in c.also_from}
    own = {catalog()[known.record.id]: 1} if isinstance(known, (Proof, Guess)) else {}
    return {**own, **dict(sorted(places.items(), key=lambda pair: pair[1]))}


def record_for(stored_id: str) -> Cause | None:
    renamed = (record for record in catalog().values() if record.formerly == stored_id)
    return catalog().get(stored_id) or next(renamed, None)


def _words_in(text: str) -> list[str]:
    """An id gets pasted with the brackets, quotes or list mark that stood around it."""
    return re.findall(r"[^\W_]+(?:-+[^\W_]+)*", text.lower().replace("_", "-"))


def record_named(finding_id: str, where: str = "") -> Cause:
    name = "-".join(_words_in(finding_id))
    record = record_for(name)
    if record is None:
        import difflib

        close = difflib.get_close_matches(name[:80], catalog(), n=3)
        hint = f" Did you mean {' or '.join(close)}?" if close else ""
        raise UsageError(f"{where}there is no finding {finding_id.strip()[:80]!r}.{hint}")
    return record


def ids_in(text: str, where: str) -> Iterator[str]:
    """Those of a list as people write one, in today's spelling. `where` begins a refusal."""
    for entry in filter(str.strip, re.split("[,;\n]", text)):
        words = _words_in(entry)
        names = words if words and all(map(record_for, words)) else [entry]
        yield from (record_named(name, where).id for name in names)


def explain_finding(finding_id: str) -> str:
    """What a finding id means, and what to do about it."""
    record = record_named(finding_id)
    return f"{record.id} (stage: {record.stage})\n\n{record.meaning}\n\nWhat to do: {record.advice}"
