"""Fixes for a variable that an environment module has set."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence

from jaxcheck.model.fix import Action, Do, Fix, When
from jaxcheck.model.snapshot import Origin
from jaxcheck.model.variables import PATH_LISTS, entries_of

from .facts import Facts
from .wording import listed


def unloading(case: Facts, origins: Sequence[Origin]) -> tuple[Fix, ...]:
    """Nothing, unless modules alone are to blame, and the user can do without them."""
    modules = list(dict.fromkeys(origin.module or "" for origin in origins))
    if not modules or not all(modules) or _bring_python_or_r(case, modules):
        return ()
    actions = (*(Action(Do.UNLOAD, name) for name in modules), *_effects(case, modules))
    summary = f"Unload the module{'s' if len(modules) > 1 else ''} {listed(modules)}."
    lines = list(dict.fromkeys(filter(None, (origin.loaded_at for origin in origins))))
    lasting = f"To make it last, take it off the `module load` at {listed(lines)}."
    if not lines:
        lasting = "To make it last, do not load it in your job scripts."
    return (
        Fix(summary, actions, When.LAUNCH if case.session else When.NOW),
        Fix(lasting, when=When.LASTING),
    )


def _bring_python_or_r(case: Facts, modules: Sequence[str]) -> bool:
    origins = (origin for variable in case.snapshot.variables for origin in variable.origins)
    roots = {os.path.dirname(o.entry) for o in origins if o.module in modules and o.entry}
    is_r = case.session and any(name.lower().split("/")[0] == "r" for name in modules)
    return bool(is_r or (case.python and {case.python.prefix, case.python.base_prefix} & roots))


def _effects(case: Facts, modules: Sequence[str]) -> Iterator[Action]:
    for variable in case.snapshot.variables:
        theirs = {origin.entry for origin in variable.origins if origin.module in modules}
        entries = entries_of(variable.name, variable.value) if variable.name in PATH_LISTS else ()
        kept = ":".join(entry for entry in entries if entry not in theirs)
        if theirs:
            yield (
                Action(Do.SET, variable.name, (kept,)) if kept else Action(Do.UNSET, variable.name)
            )
