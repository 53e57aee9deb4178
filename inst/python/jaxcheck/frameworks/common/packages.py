"""Is the framework installed, whole, and the one that gets imported?"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator

from jaxcheck.cuda.case import Case
from jaxcheck.cuda.chooser import install_build, major_to_install
from jaxcheck.cuda.library_effects import MISSING_LIBRARIES
from jaxcheck.cuda.needs import Packaging
from jaxcheck.cuda.releases import COMPONENTS
from jaxcheck.cuda.wheels import wheel_requirements
from jaxcheck.frameworks.keras.choice import backend_of, is_given, uses_keras
from jaxcheck.model.backends import BACKENDS, LABELS
from jaxcheck.model.fix import Action, Do, Fix
from jaxcheck.model.kinds import Device, Severity, Stage
from jaxcheck.model.requirements import Requirement, requirements_of
from jaxcheck.model.snapshot import Package
from jaxcheck.model.steps import FROM_BACKEND, FROM_IMPORT, LOADING_OR_RUNNING, Step
from jaxcheck.model.versions import shorten
from jaxcheck.records.hypothesis import Hypothesis, propose, rule
from jaxcheck.records.remedies import build_fix, drop_entry, package_fix, use_python
from jaxcheck.records.signatures import Hint
from jaxcheck.records.wording import asking_about, listed, who_set

# Those that the probe looks for, so that their absence is known.
_LOCATED = ("numpy", "scipy", "ml-dtypes")


@rule(Stage.PACKAGES)
def framework_is_installed(case: Case) -> Iterator[Hypothesis]:
    python, label = case.python, case.label
    examined = python and python.search_path and case.snapshot.installation
    if python is None or not examined or case.version or case.finds(case.backend):
        return
    others = case.session.others_with.get(case.backend, ()) if case.session else ()
    evidence = [f"{python.path} has no package named {case.backend}."]
    evidence += backend_of(case).evidence if is_given(case) else ()
    evidence += [f"{other} has it." for other in others]
    evidence += [
        f"This Python has {LABELS[name]}. To check that instead: {asking_about(case, name)}"
        for name in BACKENDS
        if case.finds(name) and not (uses_keras(case) and case.options.backend == "auto")
    ]
    fixes = [install_build(case, f"Install {label} here.", major_to_install(case))]
    if python.externally_managed:
        fixes = [
            build_fix(case, f"The system's Python refuses pip. Build an environment for {label}.")
        ]
    elif python.environment == "system" and case.session:  # keras3 needs much else besides
        fixes = list(dict.fromkeys((build_fix(case), *fixes)))
    if others:
        fixes.insert(0, use_python(case, others[0], f"Use the environment that has {label}."))
    title = f"{label} is not installed"
    yield propose(f"{case.backend}-missing", title, *evidence, *fixes, device=Device.NONE)


def _core_of(case: Case) -> list[str]:
    """The framework's own packages, less any for the GPU alone."""
    own = case.package.name if case.package else case.backend
    return list(filter(None, (own, case.framework.binaries)))


@rule(Stage.PACKAGES)
def nothing_takes_its_place(case: Case) -> Iterator[Hypothesis]:
    python = case.python
    modules = filter(None, (case.backend, case.framework.binaries, "numpy", "scipy", "keras"))
    for name in modules if python else ():
        path = python.modules.get(name, "") if python else ""
        package = case.package if name == case.backend else case.installed.get(name)
        if not path.endswith(".py") or not (package or name == case.backend):
            continue
        is_package = path.endswith("__init__.py")
        folder = case.paths.dirname(case.paths.dirname(path) if is_package else path)
        on_pythonpath = [e for e in case.entries("PYTHONPATH") if case.same_path(e, folder)]
        in_cwd = python is not None and python.search_path[:1] == (folder,)
        # An editable install also lives away from its metadata, but on neither of these.
        if not (in_cwd or on_pythonpath) or (package.location == folder if package else is_package):
            continue
        impostor = case.paths.dirname(path) if is_package else path
        evidence = [f"`import {name}` finds {path} first."]
        if package:
            evidence.append(f"The real {name} {package.version} is in {package.location}.")
        fixes: tuple[Fix, ...] = (Fix(f"Rename {impostor}, or work in another folder."),)
        if on_pythonpath and not in_cwd:
            evidence += [
                "That folder is on PYTHONPATH.",
                *who_set(case, "PYTHONPATH", on_pythonpath[0]),
            ]
            fixes = drop_entry(case, "PYTHONPATH", on_pythonpath[0]) + fixes
        yield propose(
            "module-shadowed",
            f"Something else is imported in place of {name}",
            *evidence,
            *fixes,
            breaks=(Step.KERAS,) if name == "keras" else FROM_IMPORT,
            device=None if name == "keras" else Device.NONE,
        )


@rule(Stage.PACKAGES)
def packages_are_this_pythons(case: Case) -> Iterator[Hypothesis]:
    own = shorten(case.python.version) if case.python else ""
    for entry in case.entries("PYTHONPATH"):
        named = re.search(r"(?i)[/\\]python3\.?(\d+)[/\\]", entry)  # Python311, on Windows
        other = f"3.{named[1]}" if named else own
        taken = [
            p.name
            for p in case.installed.packages
            if case.same_path(p.location, entry) and p.name in (_core_of(case)[-1], "numpy")
        ]
        if other != own and taken:
            yield propose(
                "module-shadowed",
                f"PYTHONPATH brings in packages that were built for Python {other}",
                f"{listed(taken)} would come from {entry}.",
                *who_set(case, "PYTHONPATH", entry),
                *drop_entry(case, "PYTHONPATH", entry),
                breaks=FROM_IMPORT,
                device=Device.NONE,
                hides=("plugins-conflict", "plugin-mismatch", "jaxlib-mismatch", "driver-too-old"),
            )


def _reinstall(case: Case, packages: list[Package]) -> Fix:
    pins = tuple(f"{package.name}=={package.version}" for package in packages)
    return package_fix(case, "Install the same version again.", Action(Do.REINSTALL, values=pins))


@rule(Stage.PACKAGES)
def framework_is_whole(case: Case) -> Iterator[Hypothesis]:
    yield from _damage(case, of_core=True)


@rule(Stage.PACKAGES, for_gpu=True)
def cuda_packages_are_whole(case: Case) -> Iterator[Hypothesis]:
    yield from _damage(case, of_core=False)


def _damage(case: Case, of_core: bool) -> Iterator[Hypothesis]:
    build = case.gpu_build
    needed = {*_core_of(case), *(requirement.name for requirement in wheel_requirements(case))}
    if build and build.kind == Packaging.WHEELS:  # torch asks for some through another package
        needed |= {case.wheel(c.wheel) for c in COMPONENTS if c.stem in build.checks}
    damaged = [
        package
        for package in case.installed.packages
        if package.damaged
        and (package.name in needed or (build and package.name.startswith(f"{case.backend}-cuda")))
    ]
    core = any(package.name in _core_of(case) for package in damaged)
    if not damaged or core != of_core:
        return
    yield propose(
        "package-damaged",
        f"{listed(p.name for p in damaged)} {'is' if len(damaged) == 1 else 'are'} damaged or "
        "half removed",
        *(f"{p.name} {p.version}: {listed(p.damaged, 2)}" for p in damaged),
        _reinstall(case, damaged),
        breaks=FROM_IMPORT if core or (build and build.links_libraries) else FROM_BACKEND,
        device=Device.NONE if core else case.device_without_library,
        hides=(*MISSING_LIBRARIES, "library-broken", "ptxas-missing", "libdevice-missing"),
    )


def unmet_dependencies(
    case: Case,
    imported: tuple[str, ...],
    is_fatal: Callable[[Requirement, str], bool] = lambda *_: False,
) -> Iterator[Hypothesis]:
    """For the rule of a framework that imports these packages as it loads."""
    package, label = case.package, case.label
    unmet: list[tuple[Requirement, str | None]] = []
    for need in requirements_of(package, case.python, case.host.system) if package else ():
        version = case.installed.version(need.name)
        located = need.name in _LOCATED and case.finds(case.backend)
        if need.name in imported and located and not case.finds(need.name.replace("-", "_")):
            unmet.append((need, None))
        elif need.name in imported and version and not need.allows(version):
            unmet.append((need, version))
    if not unmet or package is None:
        return
    files_gone = all(found is None and case.installed.get(need.name) for need, found in unmet)
    names = listed(dict.fromkeys(need.name for need, _ in unmet))
    absent = any(version is None for _, version in unmet)
    fatal = absent or any(is_fatal(need, version or "") for need, version in unmet)
    wanted = tuple(need.name + need.specifier for need, _ in unmet)
    action = Action(Do.REINSTALL if files_gone else Do.INSTALL, values=wanted)
    found = (version or "none" for _, version in unmet)
    yield propose(
        "dependency-unmet",
        f"{label} needs {names}" if absent else f"{label} needs another version of {names}",
        *(
            f"{package.name} {case.version} needs {n}; {v} is installed."
            for n, v in zip(wanted, found)
        ),
        package_fix(case, f"Install what {label} asks for.", action),
        severity=Severity.ERROR if fatal else Severity.WARNING,
        breaks=LOADING_OR_RUNNING,
        device=Device.NONE,
        hint=Hint("|".join(imported).replace("-", "_")),
    )
