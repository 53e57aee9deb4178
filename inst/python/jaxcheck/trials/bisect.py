"""Find, by experiment, the smallest set of variables that brings a failure back."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence

from jaxcheck.model.locking import following
from jaxcheck.model.script import Act, Script
from jaxcheck.model.snapshot import Bisection, Culprit
from jaxcheck.model.subject import Subject
from jaxcheck.model.variables import GPU_ASSIGNMENT, PATH_LISTS, entries_of
from jaxcheck.system.halving import OutOfTrialsError, smallest_that

# What makes the rehearsal a rehearsal of this user's set-up, whatever else goes.
_OF_WINDOWS = ("SYSTEMROOT", "USERPROFILE", "TEMP", "TMP") if os.name == "nt" else ()
_KEPT = ("HOME", "R_HOME", "KERAS_BACKEND", *_OF_WINDOWS)


def bisect_variables(subject: Subject, still_fails: Callable[[Subject], bool]) -> Bisection:
    env = subject.child_env()
    # A GPU that a scheduler or a container hides is someone else's, so those variables stay.
    names = [
        name for name in sorted(env) if name not in _KEPT and not GPU_ASSIGNMENT.fullmatch(name)
    ]
    count = 0

    def fails(kept: Sequence[str], values: dict[str, str] | None = None) -> bool:
        nonlocal count
        gone: dict[str, str | None] = {name: None for name in names if name not in kept}
        if "PATH" in gone:
            gone["PATH"] = os.defpath
        failed = still_fails(
            subject.relaunched({**gone, **(values or {})})._replace(what_if=subject.what_if)
        )
        count += 1
        return failed

    found: list[str] = []
    try:
        # The driver or Python itself may be found only through the loader's path.
        needed = [name for name in ("LD_LIBRARY_PATH",) if name in names]
        base = next((kept for kept in ([], needed)[: 1 + len(needed)] if not fails(kept)), None)
        if base is None:
            return Bisection(len(names), count, works_without=False)
        found = smallest_that([n for n in names if n not in base], lambda kept: fails(base + kept))
        culprits = [
            Culprit(name, _entries(name, env[name], lambda values: fails(base + found, values)))
            for name in found
        ]
    except OutOfTrialsError as error:
        suspects = tuple(Culprit(str(name)) for name in found or error.suspects)
        return Bisection(len(names), count, count > 0 and bool(suspects), suspects, complete=False)
    return Bisection(len(names), count, True, tuple(culprits))


def _entries(name: str, value: str, fails: Callable[[dict[str, str]], bool]) -> tuple[str, ...]:
    if name not in PATH_LISTS and not (name.endswith(("PATH", "_DIRS")) and os.pathsep in value):
        return ()
    tail = [os.defpath] if name == "PATH" else []
    entries = list(dict.fromkeys(entries_of(name, value)))
    return tuple(smallest_that(entries, lambda kept: fails({name: os.pathsep.join(kept + tail)})))


def package_at_fault(subject: Subject, still_fails: Callable[[Subject], bool]) -> str | None:
    """Of the R packages that the script loads, the last one without which it does not fail."""
    script = subject.script or Script("")
    loaded = (line.name for line in reversed(script.doing(Act.LOAD)) if line.code)
    for name in (name for name in dict.fromkeys(loaded) if name not in ("keras3", "reticulate")):
        rest = tuple(line for line in script.lines if (line.act, line.name) != (Act.LOAD, name))
        if not still_fails(following(subject, script._replace(lines=rest))):
            return name
    return None
