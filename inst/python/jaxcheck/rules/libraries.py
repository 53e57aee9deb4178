"""Does each CUDA library resolve to a file that fits the others?"""

from __future__ import annotations

import os
from collections.abc import Iterator

from ..knowledge import cuda
from ..knowledge.catalog import FROM_BACKEND
from ..report import Action, Finding, Fix
from ..snapshot import Library, LibraryFile
from ..versions import at_least, older, shorten
from .case import Case
from .fixes import drop_entry, variable_fix
from .installs import best_major, install, install_jax
from .plugins import uses_wheels, wheel_requirements
from .wording import capitalised, listed, versioned, who_set

Known = tuple[Library, cuda.Component]


def _libraries(case: Case) -> list[Known]:
    pairs = ((lib, cuda.component_of(lib.soname)) for lib in case.snapshot.libraries or ())
    return [(lib, component) for lib, component in pairs if component and case.gpu_build]


def _users(library: Library) -> list[cuda.Component]:
    return list(filter(None, (cuda.component_of(os.path.basename(p)) for p in library.wanted_by)))


def _consequence(case: Case, unusable: list[cuda.Component]) -> tuple[str, tuple[str, ...], str | None]:
    """Severity, steps broken and device, when these libraries cannot load."""
    if case.build and case.build.checks_libraries and any(c.checked for c in unusable):
        return "error", FROM_BACKEND[:-1], case.fallback
    if any(c.first_used not in ("solve", None) for c in unusable):
        return "error", FROM_BACKEND[:-1], None
    # Training seldom needs these, so they count only once an operation fails for want of them.
    return "note", tuple(c.first_used or "an untried step" for c in unusable), None


def _clues(components: list[cuda.Component]) -> str:
    return "|".join(component.clue for component in components)


def _route(case: Case, library: Library) -> list[str]:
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
        lines.append(f"{listed(frameworks)} was imported before JAX started, and probably loaded it.")
    return lines


def _variable_of(library: Library) -> str:
    """The variable whose entry leads to the file. Other routes name none that is set."""
    earlier_through_path = library.through == "loaded-earlier" and library.entry is not None
    return "LD_LIBRARY_PATH" if earlier_through_path else library.through


def _displacement_fixes(case: Case, group: list[Library]) -> tuple[Fix, ...]:
    first = group[0]
    # A library's own dependencies must be in place before it.
    own = [lib.own.path for lib in reversed(group) if lib.own]
    variable = _variable_of(first)
    fixes = drop_entry(case, variable, first.entry or "")
    if first.through == "LD_PRELOAD":
        return fixes
    if case.session:
        loaded = first.through == "loaded-earlier" or (case.locks and case.locks.platform)
        summary = "Load the environment's own copy before JAX starts."
        return (Fix(summary, (Action("preload", values=tuple(own)),), "restart" if loaded else "now"), *fixes)
    if fixes:
        return fixes
    value = ":".join(filter(None, (*own, case.value("LD_PRELOAD"))))
    reorder = Fix("Or start JAX, with jax.devices(), before importing anything else that uses CUDA.")
    preload = variable_fix(case, "LD_PRELOAD", value, "Load the environment's own copy first.")
    return (preload, reorder) if first.through == "loaded-earlier" else (preload,)


def nothing_is_shadowed(case: Case) -> Iterator[Finding]:
    groups: dict[tuple[str, str | None], list[Known]] = {}
    for library, component in _libraries(case):
        if library.own and library.loaded and library.through != "environment":
            groups.setdefault((library.through, library.entry), []).append((library, component))
    for group in groups.values():
        group.sort(key=lambda known: not _unusable(case, *known))
        library = group[0][0]
        unusable = [c for known in group for c in _unusable(case, *known)]
        stale = any(lib.loaded and lib.own and older(shorten(lib.loaded.version), shorten(lib.own.version)) for lib, _ in group)
        severity, breaks, device = _consequence(case, unusable)
        if not unusable:
            # No symbol is missing, but NVIDIA supports cuBLAS only with its own cuBLASLt.
            mixed = stale and any(component.stem != "nvJitLink" for _, component in group)
            severity, breaks = "warning" if mixed else "note", FROM_BACKEND[:-1]
        evidence = [line for lib, _ in group[:3] for line in _displacement(case, lib)]
        name = library.soname.partition(".so")[0]
        yield Finding(
            "library-shadowed",
            severity,
            f"{'An old' if stale else 'Another'} {name} hides the one that JAX installed",
            (*evidence, *who_set(case, _variable_of(library), library.entry)),
            _displacement_fixes(case, sorted((lib for lib, _ in group), key=_link_order)),
            breaks=breaks,
            device=device,
            suspect=_clues([*unusable, *(c for _, c in group)]) if unusable or stale else None,
            hides=("cudnn-wrong-cuda", "library-too-old"),
        )


def _link_order(library: Library) -> int:
    return list(cuda.BY_STEM).index(library.soname.partition(".so")[0].removeprefix("lib"))


def _displacement(case: Case, library: Library) -> list[str]:
    lines = [*_route(case, library), f"Hidden: {versioned(library.own or LibraryFile(''))}, the environment's own"]
    if library.broken:
        lines.append(f"The loaded file is unusable: {library.broken}.")
    if library.lacks:
        users = listed(dict.fromkeys(user.label for user in _users(library)))
        lines.append(f"The loaded file lacks {listed(library.lacks, 3)}, so {users} cannot load.")
    return lines


def _floor(case: Case, component: cuda.Component) -> str | None:
    if case.build and component.stem == "cudnn":
        return shorten(case.build.cudnn)
    return cuda.FLOORS.get(component.stem) if case.build and case.build.major >= 12 and at_least(case.jaxlib, "0.4.26") else None


def _unusable(case: Case, library: Library, component: cuda.Component) -> list[cuda.Component]:
    """The libraries that fail because of the file that this one resolves to."""
    version = library.loaded.version if library.loaded else None
    other_cuda = case.build and library.built_for not in (None, case.build.major)
    if library.broken or other_cuda or older(version, _floor(case, component)):
        return [cuda.BY_STEM["cusparse"] if component.stem == "nvJitLink" else component]
    return _users(library)


def _wheel_for(case: Case, component: cuda.Component) -> str:
    name = cuda.wheel_name(component.wheel, case.build.major if case.build else 12)
    return next((name + need.specifier for need in wheel_requirements(case) if need.name == name), name)


def _bring_own_cuda(case: Case) -> Fix:
    major = case.build.major if case.build and case.build.major >= 12 else best_major(case)
    return install_jax(case, "Install JAX together with its own CUDA libraries.", major)


def nothing_is_missing(case: Case) -> Iterator[Finding]:
    missing = [(lib, c) for lib, c in _libraries(case) if lib.loaded is None]
    if not missing or case.build is None:
        return
    components = [component for _, component in missing]
    severity, breaks, device = _consequence(case, components)
    evidence = [f"JAX for CUDA {case.build.major} needs {listed((lib.soname for lib, _ in missing), 9)}. The loader finds none."]
    nearby = [(lib, path) for lib, _ in missing for path in lib.nearby]
    unsearched = list(dict.fromkeys(os.path.dirname(p) for lib, p in nearby if p.endswith(lib.soname)))
    other = [path for lib, path in nearby if not path.endswith(lib.soname)]
    evidence += [f"There is a copy in {folder}, which the loader does not search." for folder in unsearched[:2]]
    evidence += [f"{path} is another major version, and cannot stand in." for path in other[:2]]
    if uses_wheels(case):
        finding_id = "wheel-missing"
        wheels = list(dict.fromkeys(_wheel_for(case, component) for component in components))
        evidence.append(f"{'It comes' if len(missing) == 1 else 'They come'} from {listed(wheels, 9)}.")
        fixes = [install(case, "Install what is missing.", *wheels)]
    else:
        finding_id, fixes = "library-missing", [_bring_own_cuda(case)]
        if unsearched:
            path = ":".join(filter(None, (case.value("LD_LIBRARY_PATH"), *unsearched[:2])))
            fixes.insert(0, variable_fix(case, "LD_LIBRARY_PATH", path, "Add that folder to LD_LIBRARY_PATH."))
        if unsearched and case.session and case.session.front_end == "rstudio-server":
            fixes.append(Fix(f"RStudio Server ignores the shell's path. Have `rsession-ld-library-path={unsearched[0]}` put in /etc/rstudio/rserver.conf."))
    title = f"{capitalised(listed(c.label for c in components))} cannot be found"
    yield Finding(finding_id, severity, title, tuple(evidence), tuple(fixes), breaks, device, suspect=_clues(components))


def cudnn_is_for_this_cuda(case: Case) -> Iterator[Finding]:
    build, cudnn = case.gpu_build, case.library("cudnn")
    if build is None or cudnn is None or cudnn.built_for in (None, build.major):
        return
    wheel = cuda.wheel_name("nvidia-cudnn", build.major)
    ceiling = f'"CUDA Version: {case.driver_cuda}"' if case.driver_cuda else '"CUDA Version"'
    fixes = [Fix(f"Replace it with the CUDA {build.major} build of cuDNN {build.cudnn_major}. NVIDIA offers one download for each CUDA major; on PyPI it is {wheel}."), _bring_own_cuda(case)]
    if cudnn.through == "environment" and uses_wheels(case):
        twins = tuple(p.name for p in case.installed.packages if p.name.startswith("nvidia-cudnn-cu"))
        again = Action("install", values=(_wheel_for(case, cuda.BY_STEM["cudnn"]),))
        fixes = [Fix("Remove both builds, which share a folder, and install the right one.", (Action("uninstall", values=twins), again))]
    yield Finding(
        "cudnn-wrong-cuda",
        "error",
        f"This cuDNN was built for CUDA {cudnn.built_for}, and JAX for CUDA {build.major}",
        (*_route(case, cudnn),
         f"It opens libcublasLt.so.{cudnn.built_for}, which belongs to CUDA {cudnn.built_for}.",
         f"{build.package.name} {build.package.version} uses CUDA {build.major}.",
         *who_set(case, cudnn.through, cudnn.entry),
         f"The {ceiling} that nvidia-smi shows is the driver's ceiling: the newest CUDA that it can run, not one that is installed."),
        tuple(fixes),
        breaks=FROM_BACKEND[:-1],
        hides=("library-too-old",),
    )  # fmt: skip


def files_in_use_are_sound(case: Case) -> Iterator[Finding]:
    """For libraries that displace nothing: a system CUDA, or the environment's own."""
    for library, component in _libraries(case):
        loaded = library.loaded
        if loaded is None or (library.own and library.through != "environment"):
            continue
        route = (*_route(case, library), *who_set(case, library.through, library.entry))
        wheel = _wheel_for(case, component)
        from_wheel = library.through == "environment" and uses_wheels(case)
        label, floor = capitalised(component.label), _floor(case, component)
        if library.broken:
            again = Fix("Install it again.", (Action("reinstall", values=(wheel,)),)) if from_wheel else _bring_own_cuda(case)
            severity, breaks, device = _consequence(case, _unusable(case, library, component))
            yield Finding("library-broken", severity, f"{label} is damaged", (*route, f"The loader cannot use it: {library.broken}."), (again,), breaks, device, suspect=component.clue)
        elif older(loaded.version, floor):
            fix = install(case, "Upgrade it.", wheel) if from_wheel else _bring_own_cuda(case)
            device = None if component.stem == "cudnn" else _consequence(case, [component])[2]
            yield Finding("library-too-old", "error", f"{label} {shorten(loaded.version)} is too old for this JAX", (*route, f"JAX {case.jaxlib} needs {floor} or later."), (fix,), FROM_BACKEND[:-1], device)
        elif library.lacks:
            users = _users(library)
            severity, breaks, device = _consequence(case, users)
            name = cuda.wheel_name(component.wheel, case.build.major if case.build else 12)
            fix = install(case, "Upgrade it.", f"{name}>{loaded.version}") if from_wheel else _bring_own_cuda(case)
            lacking = f"It lacks {listed(library.lacks, 3)}, which {listed(library.wanted_by)} needs."
            limit = ("Only linear algebra, such as solve() or qr(), is affected.",) if severity == "note" else ()
            yield Finding("libraries-mismatched", severity, f"{label} is too old for {listed(user.label for user in users)}", (*route, lacking, *limit), (fix,), breaks, device, suspect=_clues(users))


def no_bad_combination(case: Case) -> Iterator[Finding]:
    """The releases that JAX's plugin itself refuses or warns about, in _check_cuda_versions()."""
    versions = {c.stem: lib.loaded.version for lib, c in _libraries(case) if lib.loaded}
    cudnn, cublas = versions.get("cudnn"), versions.get("cublas")
    major = case.build.major if case.build else 12
    several = len(case.gpus) > 1 and older(cudnn, "9.10.1") and at_least(cublas, "12.9")
    if at_least(case.jaxlib, "0.6.2") and (several or shorten(cudnn, 3) == "9.10.0"):
        why = "with cuBLAS 12.9 or later it multiplies wrongly on several GPUs" if several else "it broke compatibility with earlier releases"
        fix = install(case, "Move to a later cuDNN.", f"{cuda.wheel_name('nvidia-cudnn', major)}>=9.10.2,<10")
        yield Finding("known-bad-library", "error", f"JAX refuses cuDNN {shorten(cudnn, 3)}", (f"JAX's plugin does not start with it, because {why}.",), (fix,), ("backend",), case.fallback)
    affected = [g for g in case.judged_gpus if at_least(g.capability, "10") and older(g.capability, "12")]
    if affected and at_least(cublas, "12.8") and older(cublas, "13.2"):
        fix = install(case, "Move to cuBLAS 13.2.", "nvidia-cublas>=13.2") if major >= 13 else install_jax(case, "Move to JAX's CUDA 13 build, which needs driver 580.", 13)
        yield Finding("known-bad-library", "warning", f"cuBLAS {shorten(cublas)} can corrupt results on the {affected[0].name}", ("JAX warns of this for cuBLAS 12.8 to 13.1, when work runs on several streams at once.",), (fix,))


RULES = (nothing_is_shadowed, nothing_is_missing, cudnn_is_for_this_cuda, files_in_use_are_sound, no_bad_combination)
