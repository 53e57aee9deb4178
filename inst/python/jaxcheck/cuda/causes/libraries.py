"""Is each CUDA library there, and does it fit the framework and the others?"""

from __future__ import annotations

import os
import re

from jaxcheck.cuda import releases
from jaxcheck.cuda.case import Case
from jaxcheck.cuda.chooser import bring_own_cuda, install_wheel
from jaxcheck.cuda.library_effects import (
    MISSING_LIBRARIES,
    Known,
    about_libraries,
    consequence,
    floor_of,
    known_libraries,
    made_unusable,
    mention_of,
    route_of,
    users_of,
    with_effects,
)
from jaxcheck.cuda.needs import Packaging
from jaxcheck.cuda.releases import Component
from jaxcheck.cuda.wheels import (
    holders_of,
    upgrade_wheels,
    uses_wheels,
    wheel_for,
    wheel_requirements,
)
from jaxcheck.model.fix import Action, Do, Fix
from jaxcheck.model.kinds import Device, Route, Severity
from jaxcheck.model.snapshot import Library
from jaxcheck.model.steps import FROM_BACKEND, FROM_IMPORT, ON_DEVICE, RUNNING, Step
from jaxcheck.model.versions import at_least, older, shorten
from jaxcheck.records.cause import At, Cause, Fixes, Found, Hypothesis, Slots
from jaxcheck.records.checks import SEE_PACKAGES, SEE_PATH, Check
from jaxcheck.records.messages import VERSION, Guess, Mention, Proof, Said, Vague
from jaxcheck.records.remedies import build_for_all, install, reinstall, search_too
from jaxcheck.records.wording import Detail, listed, who_set


class WheelsOverwritten(Cause, id="wheels-overwritten", at=At.WHEELS):
    title = "Packages for another CUDA have overwritten libraries that {framework} uses"
    meaning = """NVIDIA's packages of cuDNN, NCCL and NVSHMEM for CUDA 12 and for CUDA 13 write the
    same files. Installing PyTorch beside TensorFlow or JAX can bring both, and the later one
    wins."""
    advice = "Reinstall this framework's package, or build one environment for all the backends."
    severity = Severity.WARNING
    breaks = (*FROM_IMPORT, Step.NEVER_REHEARSED)  # one GPU alone never needs NCCL
    hint = "nccl|nvshmem|cudnn"

    def test_for_gpu(self, case: Case) -> Found:
        pairs = [
            (own, twin)
            for need in wheel_requirements(case)
            if (own := case.installed.get(need.name)) and own.overwritten
            for twin in case.installed.packages
            if twin is not own and re.sub(r"\d+$", "", twin.name) == re.sub(r"\d+$", "", own.name)
        ]
        summary = f"Put {case.label}'s back. The other framework then loses its own."
        if pairs:
            yield self.found(
                *(
                    f"{new.name} has replaced {own.overwritten[0]}, of {own.name}."
                    for own, new in pairs
                ),
                "The two builds share a folder, so whichever was installed last wins.",
                reinstall(case, summary, [own for own, _ in pairs]),
                build_for_all(case),
            )


class WheelTooOld(Cause, id="wheel-too-old", at=At.WHEELS):
    title = "{wheel:An NVIDIA package} is older than {framework} asks for"
    meaning = """One of NVIDIA's packages is older than the framework asks for. Installing torch or
    tensorflow afterwards is the usual cause, as they pin exact versions."""
    advice = "Build a new environment, and name every backend that it is for."
    builds = True
    check = Check("uv pip tree --invert")

    nvidia_pin = Guess(
        r"(?:No solution found|conflict is caused by).{0,600}?"
        r"depends on nvidia-[a-z-]{3,30}(?:1\d)?(?:\{[^}]{0,120}\})?==",
        "No solution found when resolving dependencies\ntorch==2.4.1 depends on "
        "nvidia-cudnn-cu12{platform_machine == 'x86_64' and sys_platform == 'linux'}==9.1.0.70",
    )

    def test_for_gpu(self, case: Case) -> Found:
        for need in wheel_requirements(case):
            version, build = case.installed.version(need.name), case.build
            meant = [c for c in releases.COMPONENTS if case.wheel(c.wheel) == need.name][:1]
            stem = meant[0].stem if meant else ""
            library = case.library(stem)
            is_displaced = library and library.loaded and library.through != Route.ENVIRONMENT
            if build is None or is_displaced or not older(version, need.floor):
                continue
            floor = shorten(need.floor) if stem == "cudnn" else build.floors.get(stem)
            refused = floor is not None and not at_least(version, floor)
            yield self.found(
                f"{build.package.name} {build.package.version} needs {need.name}{need.specifier}.",
                *holders_of(case, need.name),
                *upgrade_wheels(case, need.name + need.specifier),
                severity=None if refused else Severity.NOTE,
                breaks=FROM_BACKEND if meant else ON_DEVICE,
                device=case.fallback if refused and stem != "cudnn" and build.checks else None,
                hides=MISSING_LIBRARIES if refused else (),
                hint=mention_of(meant) if meant else "ptx|nccl|nvrtc",
                about=about_libraries(meant),
                wheel=f"{need.name} {version}",
            )


class _Missing(Cause):
    title = "{library:A CUDA library} cannot be found"

    def missing(self, case: Case) -> list[Known]:
        return [(lib, c) for lib, c in known_libraries(case) if not lib.loaded and not lib.own]

    def unsearched(self, case: Case) -> list[str]:
        copies = (p for lib, _ in self.missing(case) for p in lib.nearby if p.endswith(lib.soname))
        return list(dict.fromkeys(map(os.path.dirname, copies)))[:2]

    def lacking(self, case: Case, *parts: str | Fix) -> Hypothesis:
        libraries, meant = map(list, zip(*self.missing(case)))
        others = [path for lib in libraries for path in lib.nearby if not path.endswith(lib.soname)]
        sonames = listed((library.soname for library in libraries), 9)
        found = self.found(
            f"{case.label} for CUDA {case.major} needs {sonames}. No copy can be found.",
            *(
                f"There is a copy in {f}, but that folder is not searched."
                for f in self.unsearched(case)
            ),
            *(f"{path} is another major version, and cannot stand in." for path in others[:2]),
            *parts,
            library=listed(component.label for component in meant),
        )
        return with_effects(case, found, meant, meant)

    def remedy(self, case: Case, slots: Slots) -> Fixes:
        return [bring_own_cuda(case)] if case.on_linux else ()


class WheelMissing(_Missing, id="wheel-missing", at=At.WHEELS):
    meaning = """The framework takes CUDA from NVIDIA's packages here, and one of them is not
    installed."""
    advice = "Install the framework's CUDA build again, which brings whatever is missing."
    check = SEE_PACKAGES
    only_on_linux = True
    also_from = {"in-version-check": 2, "no-cusparse": 2, "no-cupti": 2}

    torch_lost = Guess(
        r"lib[\w.\*\[\]-]{1,30} not found in the system path",
        "ValueError: libcublas.so.*[0-9] not found in the system path",
        by="torch",
    )
    no_library = Guess(
        r"Unable to load (cuDNN|cuBLAS|cuFFT|cuSOLVER|CUDA)\.",
        "RuntimeError: Unable to load cuDNN. Is it installed?",
        library="{0}",
    )

    def test_for_gpu(self, case: Case) -> Found:
        missing = self.missing(case)
        wheels = list(dict.fromkeys(wheel_for(case, component) for _, component in missing))
        source = f"{'They come' if missing[1:] else 'It comes'} from {listed(wheels, 9)}."
        if missing and uses_wheels(case):
            yield self.lacking(case, source, install(case, "Install what is missing.", *wheels))

    def allows(self, case: Case, said: Said) -> object:
        label = said.slots(case).get("library", "?").lower()
        wheel = next((c.wheel for c in releases.COMPONENTS if label in c.wheel), "?")
        return not any(package.name.startswith(wheel) for package in case.installed.packages)


class LibraryMissing(_Missing, id="library-missing", at=At.LIBRARIES):
    meaning = """The framework takes CUDA from the system or from conda, and the loader cannot find
    a library of the major version that it needs. keras3's install_keras() leaves TensorFlow so: it
    asks for the extra and-gpu, which does not exist."""
    advice = """Add the library's folder to LD_LIBRARY_PATH before R or Python starts (on Windows,
    to PATH), or install a build that brings its own CUDA."""
    also_from = {"on-tf-cpu": 2, "other-cublas": 2}

    tf_no_file = Guess(
        r"Could not load dynamic library '(libcu(?!da\.)[a-zA-Z]{1,12}\.so[\d.]{0,8})'; "
        r"dlerror: \1: cannot open.{0,4000}?Cannot dlopen some GPU",
        "Could not load dynamic library 'libcudnn.so.8'; dlerror: libcudnn.so.8: cannot open "
        "shared object file\nCannot dlopen some GPU libraries.",
        by="tensorflow",
        shows=Device.CPU,
        library="{0}",
    )
    tf_no_dll = Guess(
        r"Could not load dynamic library '(cu\w{1,20}\.dll)'.{0,4000}?"
        r"Cannot dlopen some GPU|Could not find '?(cu(?:DNN |dnn64_|dart64_)\d{1,3})",
        "- Could not find cuDNN 6.",
        by="tensorflow",
        shows=Device.CPU,
        check=Check("where cudnn*"),
        library="CUDA's {0}{1}",
    )
    tf_no_libraries = Guess(
        r"Cannot dlopen some|Skipping registering GPU",
        "Cannot dlopen some GPU libraries.",
        by="tensorflow",
        shows=Device.CPU,
        vague=Vague.OUTCOME,
    )
    tf_one_library = Guess(
        r"Could not load dynamic library '((?:lib)?cu(?!da\.)\w{1,20}\.(?:so[\d.]{0,8}|dll))'",
        "Could not load dynamic library 'libcudnn.so.8'",
        by="tensorflow",
        shows=Device.CPU,
        vague=Vague.OUTCOME,
        unless=("tf-says-ignore",),
        library="{0}",
    )
    tf_says_ignore = Mention(
        r"Ignore above cudart dlerror", "Ignore above cudart dlerror if you do"
    )
    tf_no_cudart = Guess(
        r"Could not find cuda drivers on your machine",
        "Could not find cuda drivers on your machine, GPU will not be used.",
        by="tensorflow",
        shows=Device.CPU,
        vague=Vague.ASIDE,
        names_framework=False,
    )
    no_file = Proof(
        r"(?<!dlerror:)(lib(?:nccl|nvrtc|nvJitLink|cu(?!da\.|"
        r"blasLt)[a-zA-Z_]{1,20})\.so[\d.]{0,8}): cannot open shared object file",
        "libcudart.so.12: cannot open shared object file: No such file or directory",
        library="{0}",
    )
    cudnn_lost = Guess(
        r"SUBLIBRARY_LOADING_FAILED|SUBLIBRARY_UNAVAILABLE|"
        r"RUNTIME_PREREQUISITE_MISSING|Unable to load any of \{libcudnn|Could not locate "
        r"(?:zlibwapi|cudnn\w{1,24})\.dll",
        "Could not locate cudnn_graph64_9.dll",
        check=SEE_PATH,
        library="A part of cuDNN",
    )

    def test_for_gpu(self, case: Case) -> Found:
        if not (case.build and self.missing(case)) or uses_wheels(case):
            return
        folders = self.unsearched(case)
        parts: list[str | Fix] = [search_too(case, *folders)] if folders else []
        parts.append(bring_own_cuda(case))
        if case.build.kind == Packaging.WHEELS:
            parts.append(f"None of the NVIDIA packages that {case.label} can use is installed.")
        if folders and case.session and case.session.front_end == "rstudio-server":
            line = f"`rsession-ld-library-path={folders[0]}` put in /etc/rstudio/rserver.conf."
            parts.append(Fix(f"RStudio Server ignores the shell's path. Have {line}"))
        yield self.lacking(case, *parts)


class _Unsound(Cause, at=At.LIBRARIES):
    """Of a library that displaces nothing: a system CUDA's, or the environment's own."""

    check = SEE_PACKAGES

    def fault(self, case: Case, library: Library, component: Component, from_wheel: bool) -> Found:
        raise NotImplementedError

    def test_for_gpu(self, case: Case) -> Found:
        for library, component in known_libraries(case):
            is_own = library.through == Route.ENVIRONMENT
            if library.loaded and (is_own or not library.own):
                route = (*route_of(case, library), *who_set(case, library.through, library.entry))
                for found in self.fault(case, library, component, is_own and uses_wheels(case)):
                    yield found._replace(evidence=(*route, *found.evidence))

    def remedy(self, case: Case, slots: Slots) -> Fixes:
        yield bring_own_cuda(case)


class LibraryBroken(_Unsound, id="library-broken"):
    title = "{library} is damaged"
    meaning = "The file that the loader finds for a CUDA library is cut short or is not a library."
    advice = "Install it again."

    def fault(self, case: Case, library: Library, component: Component, from_wheel: bool) -> Found:
        again = Action(Do.REINSTALL, values=(wheel_for(case, component),))
        fixes = [Fix("Install it again.", (again,))] if from_wheel else []
        if library.broken:
            why = f"It cannot be loaded: {library.broken}."
            found = self.found(why, *fixes, library=component.label)
            yield with_effects(case, found, made_unusable(case, library, component), [component])


def _is_too_old(case: Case, library: Library, component: Component, from_wheel: bool) -> bool:
    """The version of a wheel is judged as a package's."""
    version = library.loaded.version if library.loaded else None
    return older(version, floor_of(case, component)) and not from_wheel


class LibraryTooOld(_Unsound, id="library-too-old"):
    title = "{library:A CUDA library} is too old for this {framework}"
    meaning = "A CUDA library is older than the framework accepts."
    akin = "wheel-too-old"
    advice = "Upgrade it, or let the framework bring its own CUDA."
    breaks = RUNNING
    also_from = {"outdated": 2, "cudnn-not-ready": 3, "no-cudnn-handle": 3}

    torch_cudnn = Proof(
        r"cuDNN version incompatibility(?!.{0,600}?Looks like your LD_)",
        "cuDNN version incompatibility:",
        by="torch",
        library="The cuDNN that is loaded",
    )
    older_than_build = Guess(
        r"Found (\w{3,8}) version (\d{1,6}), but JAX was built against version (\d{1,6})",
        "Found cuBLAS version 120103, but JAX was built against version 120205, which is newer.",
        by="jax",
        library="The {0} that is loaded, {1},",
    )
    old_cudnn = Proof(
        rf"Loaded runtime CuDNN library: {VERSION} but source was compiled with: {VERSION}",
        "Loaded runtime CuDNN library: 9.1.0 but source was compiled with: 9.8.0.",
        title="cuDNN {0} is loaded, and this {framework} needs {1}",
    )
    other_cudnn = Proof(
        r"Loaded runtime CuDNN library: (\d{4}) \(compat.{0,60}?with (\d{4})",
        "Loaded runtime CuDNN library: 6021 (compatibility version 6000) but source was compiled "
        "with 5105",
        title="cuDNN {0} is loaded, and this {framework} needs {1}",
    )
    no_dnn = Guess(
        r"DNN library (?:initialization failed|is not found)|No DNN in stream exec",
        "RuntimeError: Unimplemented: DNN library is not found.",
        vague=Vague.STATUS,
        library="cuDNN",
    )

    def fault(self, case: Case, library: Library, component: Component, from_wheel: bool) -> Found:
        if _is_too_old(case, library, component, from_wheel) and not library.broken:
            yield self.found(
                f"{case.label} {case.lib_version} needs {floor_of(case, component)} or later.",
                device=None if component.stem == "cudnn" else consequence(case, [component])[2],
                about=about_libraries([component]),
                library=f"{component.label} {shorten(case.version_loaded(component.stem))}",
            )


class LibrariesMismatched(_Unsound, id="libraries-mismatched"):
    title = "{library:One of NVIDIA's libraries} is too old for {users:another}"
    meaning = """One CUDA library wants functions that another lacks, because they come from
    different CUDA releases. Where only cuSOLVER is affected, training works and linear algebra does
    not."""
    advice = """Install the framework again with all of its libraries, and take other CUDA folders
    off LD_LIBRARY_PATH."""
    also_from = {"cudnn-parts": 2, "cublas-parts": 2, "no-handle": 3}

    torch_nccl = Guess(
        r"libtorch_cuda\.so: undefined symbol: (?:nccl|cu)",
        "ImportError: libtorch_cuda.so: undefined symbol: ncclDevCommDestroy",
        by="torch",
    )
    cusolver = Guess(
        r"cuSolver internal error",
        "cuSolver internal error",
        vague=Vague.STATUS,
        library="cuBLAS",
        users="cuSOLVER",
        wheel="nvidia-cublas",
    )

    def fault(self, case: Case, library: Library, component: Component, from_wheel: bool) -> Found:
        if not library.lacks or library.broken or _is_too_old(case, library, component, from_wheel):
            return
        users = users_of(library)
        names = listed(user.label for user in users)
        lacks = f"It lacks {listed(library.lacks, 3)}, which {listed(library.wanted_by)} needs."
        parts: list[str | Fix] = [Detail(lacks)]
        if consequence(case, users)[0] == Severity.NOTE:
            names += ", which training seldom needs"
            parts.append("Only linear algebra, such as solve() or qr(), is affected.")
        if from_wheel:
            newer = f">{case.version_loaded(component.stem)}"
            parts.append(install_wheel(case, "Upgrade it.", component.wheel, newer))
        found = self.found(*parts, library=component.label, users=names)
        yield with_effects(case, found, users, users)

    def remedy(self, case: Case, slots: Slots) -> Fixes:
        if "wheel" in slots:
            return [install_wheel(case, "Upgrade it.", slots["wheel"])]
        return super().remedy(case, slots)
