"""Is each CUDA library there, and does it fit the framework and the others?"""

from __future__ import annotations

import os
from collections.abc import Iterator
from dataclasses import replace

from jaxcheck.cuda import releases
from jaxcheck.cuda.case import Case
from jaxcheck.cuda.chooser import best_major, install_build
from jaxcheck.cuda.library_effects import (
    MISSING_LIBRARIES,
    about_libraries,
    consequence,
    floor_of,
    known_libraries,
    made_unusable,
    route_of,
    users_of,
    with_effects,
)
from jaxcheck.cuda.needs import Needs, Packaging
from jaxcheck.cuda.signatures import OF_OTHER_WHEELS, mention_of
from jaxcheck.cuda.wheels import holders_of, upgrade_wheels, uses_wheels, wheel_requirements
from jaxcheck.model.backends import LABELS, backend_in
from jaxcheck.model.fix import Action, Do, Fix, When
from jaxcheck.model.kinds import Route, Severity, Stage
from jaxcheck.model.shells import dialect
from jaxcheck.model.steps import FROM_BACKEND, ON_DEVICE, RUNNING
from jaxcheck.model.versions import at_least, older, shorten
from jaxcheck.records.hypothesis import Hypothesis, propose, rule
from jaxcheck.records.remedies import install, load_first, search_too, shell_fix
from jaxcheck.records.wording import Detail, capitalised, listed, who_set


def _wheel_for(case: Case, component: releases.Component) -> str:
    name = case.wheel(component.wheel)
    return next(
        (name + need.specifier for need in wheel_requirements(case) if need.name == name), name
    )


def _bring_own_cuda(case: Case) -> Fix:
    major = case.major if case.build and case.major >= 12 else best_major(case)
    return install_build(case, f"Install {case.label} together with its own CUDA libraries.", major)


@rule(Stage.LIBRARIES, for_gpu=True)
def nothing_is_missing(case: Case) -> Iterator[Hypothesis]:
    missing = [(lib, c) for lib, c in known_libraries(case) if not lib.loaded and not lib.own]
    if not missing or case.build is None:
        return
    components = [component for _, component in missing]
    evidence = [
        f"{case.label} for CUDA {case.build.major} needs "
        f"{listed((lib.soname for lib, _ in missing), 9)}. "
        "No copy can be found."
    ]
    nearby = [(lib, path) for lib, _ in missing for path in lib.nearby]
    unsearched = list(
        dict.fromkeys(os.path.dirname(p) for lib, p in nearby if p.endswith(lib.soname))
    )
    other = [path for lib, path in nearby if not path.endswith(lib.soname)]
    evidence += [
        f"There is a copy in {folder}, but that folder is not searched."
        for folder in unsearched[:2]
    ]
    evidence += [f"{path} is another major version, and cannot stand in." for path in other[:2]]
    if uses_wheels(case):
        finding_id = "wheel-missing"
        wheels = list(dict.fromkeys(_wheel_for(case, component) for component in components))
        evidence.append(
            f"{'It comes' if len(missing) == 1 else 'They come'} from {listed(wheels, 9)}."
        )
        fixes = [install(case, "Install what is missing.", *wheels)]
    else:
        finding_id, fixes = "library-missing", [_bring_own_cuda(case)]
        if case.build.kind == Packaging.WHEELS:
            evidence.append(f"None of the NVIDIA packages that {case.label} can use is installed.")
        if unsearched:
            fixes.insert(0, search_too(case, *unsearched[:2]))
        if unsearched and case.session and case.session.front_end == "rstudio-server":
            fixes.append(
                Fix(
                    "RStudio Server ignores the shell's path. Have "
                    f"`rsession-ld-library-path={unsearched[0]}` put in /etc/rstudio/rserver.conf."
                )
            )
    title = f"{capitalised(listed(c.label for c in components))} cannot be found"
    yield with_effects(case, propose(finding_id, title, *evidence, *fixes), components, components)


def _link_wheels(case: Case, build: Needs) -> Fix:
    """All of them: a library that is reached through a link looks for the others beside it."""
    site, shell = build.package.location, dialect(case.host.shell)
    present = (c.folder for c in releases.COMPONENTS if case.installed.get(case.wheel(c.wheel)))
    files = f"{shell.word(site)}/nvidia/{{{','.join(dict.fromkeys(present))}}}/lib/*.so*"
    folder = shell.word(os.path.dirname(os.path.join(site, build.requesters[0])))
    summary = "To make it last, link the libraries into a folder that it searches."
    return replace(shell_fix(summary, f"ln -sf {files} {folder}"), when=When.LASTING)


@rule(Stage.LIBRARIES, for_gpu=True)
def own_wheels_are_found(case: Case) -> Iterator[Hypothesis]:
    lost = {lib.own.path: c for lib, c in known_libraries(case) if lib.own and not lib.loaded}
    if not lost or case.build is None:
        return
    folders = list(dict.fromkeys(map(os.path.dirname, lost)))
    fixes = [search_too(case, *folders)]
    if case.session:
        fixes.insert(0, load_first(case, list(reversed(lost))))
    components = list(lost.values())
    found = propose(
        "wheel-not-found",
        f"{case.label} {case.version} cannot find the {listed(c.label for c in components)} "
        "installed beside it",
        Detail(f"Installed: {listed(lost, 3)}"),
        f"This release leaves {'that folder' if len(folders) == 1 else 'those folders'} off its "
        "own search path. The fault is in the release, not in your set-up.",
        *fixes,
        _link_wheels(case, case.build),
    )
    yield with_effects(case, found, components, components)


@rule(Stage.LIBRARIES, for_gpu=True)
def cudnn_is_for_this_cuda(case: Case) -> Iterator[Hypothesis]:
    build, cudnn = case.gpu_build, case.library("cudnn")
    if build is None or cudnn is None or cudnn.built_for in (None, build.major):
        return
    wheel = case.wheel("nvidia-cudnn")
    ceiling = f'"CUDA Version: {case.driver_cuda}"' if case.driver_cuda else '"CUDA Version"'
    fixes = [
        Fix(
            f"Replace it with the CUDA {build.major} build of cuDNN {build.cudnn_major}. NVIDIA "
            f"offers one download for each CUDA major; on PyPI it is {wheel}."
        ),
        _bring_own_cuda(case),
    ]
    if cudnn.through == Route.ENVIRONMENT and uses_wheels(case):
        twins = tuple(
            p.name for p in case.installed.packages if p.name.startswith("nvidia-cudnn-cu")
        )
        again = Action(Do.INSTALL, values=(_wheel_for(case, releases.BY_STEM["cudnn"]),))
        summary = "Remove both builds, which share a folder, and install the right one."
        fixes = [Fix(summary, (Action(Do.UNINSTALL, values=twins), again))]
        owners = (backend_in(p.name) for p in case.installed.packages)
        if others := {LABELS[name] for name in owners if name and name != case.backend}:
            fixes.append(
                Fix(
                    f"If {listed(sorted(others), last='or')} needs the other build, that takes it "
                    "away. To keep both working, give each an environment of its own."
                )
            )
    yield propose(
        "cudnn-wrong-cuda",
        f"This cuDNN was built for CUDA {cudnn.built_for}, and {case.label} for CUDA {build.major}",
        *route_of(case, cudnn),
        Detail(
            f"It opens libcublasLt.so.{cudnn.built_for}, which belongs to CUDA {cudnn.built_for}."
        ),
        f"{build.package.name} {build.package.version} uses CUDA {build.major}.",
        *who_set(case, cudnn.through, cudnn.entry),
        Detail(
            f"The {ceiling} that nvidia-smi shows is the driver's ceiling: the newest CUDA that "
            "it can run, not one that is installed."
        ),
        *fixes,
        breaks=RUNNING,
        about=about_libraries([releases.BY_STEM["cudnn"]]),
        hides=("library-too-old", "wheels-overwritten"),
    )


@rule(Stage.LIBRARIES, for_gpu=True)
def files_in_use_are_sound(case: Case) -> Iterator[Hypothesis]:
    """For libraries that displace nothing: a system CUDA, or the environment's own."""
    for library, component in known_libraries(case):
        loaded = library.loaded
        if loaded is None or (library.own and library.through != Route.ENVIRONMENT):
            continue
        route = (*route_of(case, library), *who_set(case, library.through, library.entry))
        wheel = _wheel_for(case, component)
        from_wheel = library.through == Route.ENVIRONMENT and uses_wheels(case)
        label, floor = capitalised(component.label), floor_of(case, component)
        fix = _bring_own_cuda(case)
        if library.broken:
            if from_wheel:
                fix = Fix("Install it again.", (Action(Do.REINSTALL, values=(wheel,)),))
            why = [f"It cannot be loaded: {library.broken}."]
            found = propose("library-broken", f"{label} is damaged", *route, *why, fix)
            yield with_effects(case, found, made_unusable(case, library, component), [component])
        elif older(loaded.version, floor) and not from_wheel:  # wheels have their own rule
            device = None if component.stem == "cudnn" else consequence(case, [component])[2]
            yield propose(
                "library-too-old",
                f"{label} {shorten(loaded.version)} is too old for this {case.label}",
                *route,
                f"{case.label} {case.lib_version} needs {floor} or later.",
                fix,
                breaks=RUNNING,
                device=device,
                about=about_libraries([component]),
            )
        elif library.lacks:
            users = users_of(library)
            if from_wheel:
                fix = install(
                    case, "Upgrade it.", f"{case.wheel(component.wheel)}>{loaded.version}"
                )
            title = f"{label} is too old for {listed(user.label for user in users)}"
            lacks = f"It lacks {listed(library.lacks, 3)}, which {listed(library.wanted_by)} needs."
            why = [Detail(lacks)]
            if consequence(case, users)[0] == Severity.NOTE:
                title += ", which training seldom needs"
                why.append("Only linear algebra, such as solve() or qr(), is affected.")
            found = propose("libraries-mismatched", title, *route, *why, fix)
            yield with_effects(case, found, users, users)


@rule(Stage.LIBRARIES, for_gpu=True)
def wheels_are_new_enough(case: Case) -> Iterator[Hypothesis]:
    for need in wheel_requirements(case):
        version = case.installed.version(need.name)
        if not older(version, need.floor) or case.build is None:
            continue
        wheels = (c for c in releases.COMPONENTS if case.wheel(c.wheel) == need.name)
        component = next(wheels, None)
        library = case.library(component.stem) if component else None
        if library and library.loaded and library.through != Route.ENVIRONMENT:
            continue  # another copy is the one that counts
        stem = component.stem if component else ""
        floor = shorten(need.floor) if stem == "cudnn" else case.build.floors.get(stem)
        refused = floor is not None and not at_least(version, floor)
        yield propose(
            "wheel-too-old",
            f"{need.name} {version} is older than {case.label} asks for",
            f"{case.build.package.name} {case.build.package.version} needs "
            f"{need.name}{need.specifier}.",
            *holders_of(case, need.name),
            *upgrade_wheels(case, need.name + need.specifier),
            severity=Severity.ERROR if refused else Severity.NOTE,
            breaks=FROM_BACKEND if component else ON_DEVICE,
            device=case.fallback if refused and stem != "cudnn" and case.build.checks else None,
            hint=mention_of([component]) if component else OF_OTHER_WHEELS,
            about=about_libraries([component] if component else []),
            hides=MISSING_LIBRARIES if refused else (),
        )
