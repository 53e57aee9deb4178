"""What follows for JAX from the file that a CUDA library resolves to."""

from __future__ import annotations

import os

from ..knowledge import cuda
from ..knowledge.catalog import FROM_BACKEND, NEVER_REHEARSED
from ..snapshot import Library
from ..versions import at_least, older, shorten
from .case import Case
from .wording import listed, versioned

Known = tuple[Library, cuda.Component]


def known_libraries(case: Case) -> list[Known]:
    pairs = ((lib, cuda.component_of(lib.soname)) for lib in case.snapshot.libraries or ())
    return [(lib, component) for lib, component in pairs if component and case.gpu_build]


def users_of(library: Library) -> list[cuda.Component]:
    return list(filter(None, (cuda.component_of(os.path.basename(p)) for p in library.wanted_by)))


def consequence(
    case: Case, unusable: list[cuda.Component]
) -> tuple[str, tuple[str, ...], str | None]:
    """Severity, steps broken and device, when these libraries cannot load."""
    if case.build and case.build.checks_libraries and any(c.checked for c in unusable):
        return "error", FROM_BACKEND[:-1], case.fallback
    if any(c.first_used not in ("solve", None) for c in unusable):
        return "error", FROM_BACKEND[:-1], None
    # Training seldom needs these, so they count only once an operation fails for want of them.
    return "note", tuple(c.first_used or NEVER_REHEARSED for c in unusable), None


def clues(components: list[cuda.Component]) -> str:
    return "|".join(component.clue for component in components)


def route_of(case: Case, library: Library) -> list[str]:
    if library.loaded is None:
        return []
    how = {
        "R": f", because R's launcher puts {library.entry} first on LD_LIBRARY_PATH",
        "loaded-earlier": ", which was in the process before JAX started",
        "system": ", from the system's library folders",
        "environment": "",
    }.get(library.through, f", through {library.through}")
    lines = [f"Loaded: {versioned(library.loaded)}{how}"]
    frameworks = case.rehearsal.imported if case.rehearsal else ()
    if library.through == "loaded-earlier" and frameworks:
        lines.append(
            f"{listed(frameworks)} was imported before JAX started, and probably loaded it."
        )
    return lines


def floor_of(case: Case, component: cuda.Component) -> str | None:
    if case.build and component.stem == "cudnn":
        return shorten(case.build.cudnn)
    return (
        cuda.FLOORS.get(component.stem)
        if case.build and case.build.major >= 12 and at_least(case.jaxlib, "0.4.26")
        else None
    )


def made_unusable(case: Case, library: Library, component: cuda.Component) -> list[cuda.Component]:
    """The libraries that fail because of the file that this one resolves to."""
    version = library.loaded.version if library.loaded else None
    other_cuda = case.build and library.built_for not in (None, case.build.major)
    if library.broken or other_cuda or older(version, floor_of(case, component)):
        return [cuda.BY_STEM["cusparse"] if component.stem == "nvJitLink" else component]
    return users_of(library)
