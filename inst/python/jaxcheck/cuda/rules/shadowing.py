"""Does another copy of a CUDA library hide the one in the environment?"""

from __future__ import annotations

import os
from collections.abc import Iterator

from jaxcheck.cuda import releases
from jaxcheck.cuda.case import Case
from jaxcheck.cuda.library_effects import (
    Known,
    about_libraries,
    consequence,
    known_libraries,
    made_unusable,
    route_of,
    users_of,
)
from jaxcheck.cuda.signatures import mention_of
from jaxcheck.model.fix import Fix
from jaxcheck.model.kinds import Route, Severity, Stage
from jaxcheck.model.snapshot import Library, LibraryFile
from jaxcheck.model.steps import RUNNING
from jaxcheck.model.versions import older, shorten
from jaxcheck.records.hypothesis import Hypothesis, propose, rule
from jaxcheck.records.remedies import drop_entry, load_first, variable_fix
from jaxcheck.records.wording import Detail, listed, versioned, who_set


def _variable_of(library: Library) -> str:
    """The variable whose entry leads to the file. Other routes name none that is set."""
    earlier_through_path = library.through == Route.LOADED_EARLIER and library.entry is not None
    return "LD_LIBRARY_PATH" if earlier_through_path else library.through


def _displacement_fixes(case: Case, group: list[Library]) -> tuple[Fix, ...]:
    first = group[0]
    # A library's own dependencies must be in place before it.
    own = [lib.own.path for lib in reversed(group) if lib.own]
    variable = _variable_of(first)
    behind = (entry for library in group for entry in library.next_entries)
    fixes = drop_entry(
        case, variable, first.entry or "", *behind, first=[os.path.dirname(p) for p in own]
    )
    if first.through == Route.LD_PRELOAD:
        return fixes
    if case.session:
        return (load_first(case, own, taken=first.through == Route.LOADED_EARLIER), *fixes)
    if fixes:
        return fixes
    value = ":".join(filter(None, (*own, case.value("LD_PRELOAD"))))
    reorder = Fix(
        f"Or have {case.label} list its devices before importing anything else that uses CUDA."
    )
    preload = variable_fix(case, "LD_PRELOAD", value, "Load the environment's own copy first.")
    return (preload, reorder) if first.through == Route.LOADED_EARLIER else (preload,)


@rule(Stage.LIBRARIES, for_gpu=True)
def nothing_is_shadowed(case: Case) -> Iterator[Hypothesis]:
    groups: dict[tuple[str, str | None], list[Known]] = {}
    for library, component in known_libraries(case):
        if library.own and library.loaded and library.through != Route.ENVIRONMENT:
            groups.setdefault((library.through, library.entry), []).append((library, component))
    for group in groups.values():
        group.sort(key=lambda known: not made_unusable(case, *known))
        library = group[0][0]
        unusable = [c for known in group for c in made_unusable(case, *known)]
        stale = any(
            lib.loaded and lib.own and older(shorten(lib.loaded.version), shorten(lib.own.version))
            for lib, _ in group
        )
        severity, breaks, device = consequence(case, unusable)
        if not unusable:
            # No symbol is missing, but NVIDIA supports cuBLAS only with its own cuBLASLt.
            mixed = stale and any(component.stem != "nvJitLink" for _, component in group)
            severity, breaks = Severity.WARNING if mixed else Severity.NOTE, RUNNING
        evidence = [line for lib, _ in group[:3] for line in _displacement(case, lib)]
        name = library.soname.partition(".so")[0]
        yield propose(
            "library-shadowed",
            f"{'An old' if stale else 'Another'} {name} hides the one that {case.label} installed",
            *evidence,
            *who_set(case, _variable_of(library), library.entry),
            *_displacement_fixes(case, sorted((lib for lib, _ in group), key=_link_order)),
            severity=severity,
            breaks=breaks,
            device=device,
            about=about_libraries(c for _, c in group),
            hint=mention_of([*unusable, *(c for _, c in group)]) if unusable or stale else None,
            hides=("cudnn-wrong-cuda",),
        )


def _link_order(library: Library) -> int:
    return list(releases.BY_STEM).index(library.soname.partition(".so")[0].removeprefix("lib"))


def _displacement(case: Case, library: Library) -> list[str]:
    lines = [
        *route_of(case, library),
        Detail(f"Hidden: {versioned(library.own or LibraryFile(''))}, the environment's own"),
    ]
    if library.next_entries:
        lines.append(f"Such a copy is also in {listed(library.next_entries)}.")
    if library.broken:
        lines.append(f"The loaded file is unusable: {library.broken}.")
    if library.lacks:
        users = listed(dict.fromkeys(user.label for user in users_of(library)))
        lacks = f"The loaded file lacks {listed(library.lacks, 3)}, so {users} cannot load."
        lines.append(Detail(lacks))
    return lines
