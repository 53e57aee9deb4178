"""What follows for a framework from the file that a CUDA library resolves to."""

from __future__ import annotations

import os
from collections.abc import Iterable

from jaxcheck.model.kinds import Device, Route, Severity
from jaxcheck.model.snapshot import Library
from jaxcheck.model.steps import LOADING_OR_RUNNING, RUNNING, Step
from jaxcheck.model.versions import older, shorten
from jaxcheck.records.cause import About, Hypothesis
from jaxcheck.records.wording import listed, versioned

from . import releases
from .case import Case

MISSING_LIBRARIES = ("wheel-missing", "library-missing", "wheel-not-found")
Known = tuple[Library, releases.Component]


def known_libraries(case: Case) -> list[Known]:
    pairs = ((lib, releases.component_of(lib.soname)) for lib in case.snapshot.libraries or ())
    return [(lib, component) for lib, component in pairs if component and case.gpu_build]


def users_of(library: Library) -> list[releases.Component]:
    return list(
        filter(None, (releases.component_of(os.path.basename(p)) for p in library.wanted_by))
    )


def consequence(
    case: Case, unusable: list[releases.Component]
) -> tuple[Severity, tuple[Step, ...], Device | None]:
    """Severity, steps broken and device, when these libraries cannot load."""
    if case.build and any(c.stem in case.build.checks for c in unusable):
        steps = LOADING_OR_RUNNING if case.build.links_libraries else RUNNING
        return Severity.ERROR, steps, case.device_without_library
    if any(c.first_used not in (Step.SOLVE, None) for c in unusable):
        return Severity.ERROR, RUNNING, None
    # Training seldom needs these, so they count only once an operation fails for want of them.
    return Severity.NOTE, tuple(c.first_used or Step.NEVER_REHEARSED for c in unusable), None


def route_of(case: Case, library: Library) -> list[str]:
    if library.loaded is None:
        return []
    how = {
        "R": f", because R's launcher puts {library.entry} first on LD_LIBRARY_PATH",
        "loaded-earlier": f", which was in the process before {case.label} started",
        "system": ", from the system's library folders",
        "environment": "",
    }.get(library.through, f", through {library.through}")
    lines = [f"Loaded: {versioned(library.loaded)}{how}"]
    frameworks = case.rehearsal.imported if case.rehearsal else ()
    if library.through == Route.LOADED_EARLIER and frameworks:
        lines.append(
            f"{listed(frameworks)} was imported before {case.label} started, and probably loaded "
            "it."
        )
    return lines


def floor_of(case: Case, component: releases.Component) -> str | None:
    floors = {**case.build.floors, "cudnn": shorten(case.build.cudnn)} if case.build else {}
    return floors.get(component.stem)


def made_unusable(
    case: Case, library: Library, component: releases.Component
) -> list[releases.Component]:
    """The libraries that fail because of the file that this one resolves to."""
    version = library.loaded.version if library.loaded else None
    other_cuda = case.build and library.built_for not in (None, case.build.major)
    if library.broken or other_cuda or older(version, floor_of(case, component)):
        return [releases.BY_STEM["cusparse"] if component.stem == "nvJitLink" else component]
    return users_of(library)


def about_libraries(components: Iterable[releases.Component]) -> About:
    return About(wheels=tuple(component.wheel for component in components))


def mention_of(components: Iterable[releases.Component]) -> str:
    """JAX writes cuSOLVER's functions as gpusolver*, so the `cu` is left off."""
    stems = "|".join(component.stem.removeprefix("cu") for component in components)
    return f"(?<![a-z])(lib)?(cu|gpu)?({stems})"  # not oneDNN, nor the pti of "option"


def with_effects(
    case: Case,
    found: Hypothesis,
    unusable: list[releases.Component],
    meant: list[releases.Component],
) -> Hypothesis:
    severity, breaks, device = consequence(case, unusable)
    about, hint = about_libraries(meant), mention_of(meant)
    return found._replace(severity=severity, breaks=breaks, device=device, about=about, hint=hint)
