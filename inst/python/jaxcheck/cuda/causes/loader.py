"""Does the loader take the copy of each CUDA library that belongs to the framework?"""

from __future__ import annotations

import os
from collections.abc import Iterator

from jaxcheck.cuda import releases
from jaxcheck.cuda.case import Case
from jaxcheck.cuda.chooser import best_major, bring_own_cuda, install_cuda_build, offer_for
from jaxcheck.cuda.library_effects import (
    Known,
    about_libraries,
    known_libraries,
    made_unusable,
    mention_of,
    route_of,
    users_of,
    with_effects,
)
from jaxcheck.cuda.needs import Needs
from jaxcheck.cuda.wheels import uses_wheels, wheel_for
from jaxcheck.model.backends import backend_in
from jaxcheck.model.fix import Action, Do, Fix, When
from jaxcheck.model.kinds import Route, Severity
from jaxcheck.model.requirements import parse
from jaxcheck.model.shells import dialect
from jaxcheck.model.snapshot import Library, LibraryFile
from jaxcheck.model.steps import RUNNING
from jaxcheck.model.versions import older, shorten
from jaxcheck.records.cause import At, Cause, Fixes, Found, Slots
from jaxcheck.records.checks import SEE_PATH
from jaxcheck.records.messages import LAST_RESORT, Guess, Proof, Said, Vague
from jaxcheck.records.remedies import (
    build_for_all,
    drop_entry,
    load_first,
    search_too,
    shell_fix,
    variable_fix,
)
from jaxcheck.records.wording import Detail, listed, versioned, who_set


def _variable_of(library: Library) -> str:
    """The variable whose entry leads to the file. Other routes name none that is set."""
    earlier_through_path = library.through == Route.LOADED_EARLIER and library.entry is not None
    return Route.LD_LIBRARY_PATH if earlier_through_path else library.through


def _displacement(case: Case, library: Library) -> Iterator[str]:
    yield from route_of(case, library)
    yield Detail(f"Hidden: {versioned(library.own or LibraryFile(''))}, the environment's own")
    if library.next_entries:
        yield f"Such a copy is also in {listed(library.next_entries)}."
    if library.broken:
        yield f"The loaded file is unusable: {library.broken}."
    if library.lacks:
        users = listed(dict.fromkeys(user.label for user in users_of(library)))
        yield Detail(f"The loaded file lacks {listed(library.lacks, 3)}, so {users} cannot load.")


def _displacement_fixes(case: Case, known: list[Known]) -> tuple[Fix, ...]:
    group = [library for library, _ in sorted(known, key=lambda k: releases.COMPONENTS.index(k[1]))]
    first, is_taken = group[0], group[0].through == Route.LOADED_EARLIER
    # A library's own dependencies must be in place before it.
    own = [lib.own.path for lib in reversed(group) if lib.own]
    entries = (first.entry or "", *(entry for library in group for entry in library.next_entries))
    fixes = drop_entry(case, _variable_of(first), *entries, first=[*map(os.path.dirname, own)])
    if case.session and first.through != Route.LD_PRELOAD:
        return (load_first(case, own, taken=is_taken), *fixes)
    if fixes or first.through == Route.LD_PRELOAD:
        return fixes
    value = ":".join(filter(None, (*own, case.value("LD_PRELOAD"))))
    preload = variable_fix(case, "LD_PRELOAD", value, "Load the environment's own copy first.")
    reorder = (
        f"Or have {case.label} list its devices before importing anything else that uses CUDA."
    )
    return (preload, Fix(reorder)) if is_taken else (preload,)


class LibraryShadowed(Cause, id="library-shadowed", at=At.LOADER):
    title = "{copy:Another CUDA library} hides the one that {framework} installed"
    meaning = """The framework installs its own CUDA libraries, but the loader takes another copy
    first: from LD_LIBRARY_PATH or LD_PRELOAD, or one that is already in the process. An older
    libnvJitLink gives "Unable to load cuSPARSE. Is it installed?"."""
    advice = """Take the other CUDA's folder off LD_LIBRARY_PATH, in the shell that starts R or
    Python; `unset LD_LIBRARY_PATH` is the quickest test. In R, loading its own copy with dyn.load()
    works without a restart."""
    hides = ("cudnn-wrong-cuda",)
    check = SEE_PATH
    only_on_linux = True
    also_from = {
        "cuda-failed": 2,
        "plugin-raised": 2,
        "segfault": 2,
        "tf-no-libraries": 3,
        "torch-nccl": 2,
        "older-than-build": 2,
        "no-library": 2,
        "cudnn-lost": 2,
        "no-cublas": 3,
        "cudnn-run": 2,
        "no-fft": 3,
        "no-jaxlib": LAST_RESORT,
    }

    in_version_check = Guess(
        r"xla_cuda\d\d.__init__\.py\", line \d{1,4}, in _version_check",
        '"/home/user/venv/lib/python3.13/site-packages/jax_plugins/xla_cuda12/__init__.py", '
        "line 135, in _version_check",
        by="jax",
        vague=Vague.PLACE,
    )
    torch_other_cudnn = Proof(
        r"Looks like your LD_LIBRARY_PATH contains incompatible version",
        "Looks like your LD_LIBRARY_PATH contains incompatible version of cudnn.",
        by="torch",
    )
    nvjitlink = Proof(
        r"undefined symbol: __nvJitLink",
        "undefined symbol: __nvJitLinkAddData_12_1, version libnvJitLink.so.12",
        copy="An old libnvJitLink",
    )
    no_cusparse = Guess(
        r"Unable to load cuSPARSE|The cuSPARSE library was not found",
        "RuntimeError: Unable to load cuSPARSE. Is it installed?",
        copy="An old libnvJitLink",
        library="cuSPARSE",
    )
    outdated = Guess(
        r"Outdated (\w{1,10}) installation",
        "Outdated cuBLAS installation",
        copy="An older {0}",
        library="The installed {0}",
    )
    cudnn_parts = Guess(
        r"SUBLIBRARY_VERSION_MISMATCH|libcudnn\w{0,30}\.so\.\d: undefined sym",
        "CUDNN_STATUS_SUBLIBRARY_VERSION_MISMATCH",
    )
    cublas_parts = Guess(
        r"libcublas\.so\.\d\d: (?:undefined )?symbol:? cublasLt",
        "libcublas.so.11: undefined symbol: cublasLtGetStatusString",
    )

    def test_for_gpu(self, case: Case) -> Found:
        groups: dict[tuple[str, str | None], list[Known]] = {}
        for library, component in known_libraries(case):
            if library.own and library.loaded and library.through != Route.ENVIRONMENT:
                groups.setdefault((library.through, library.entry), []).append((library, component))
        for group in groups.values():
            group.sort(key=lambda known: not made_unusable(case, *known))
            library, meant = group[0][0], [component for _, component in group]
            unusable = [c for known in group for c in made_unusable(case, *known)]
            stale = any(
                lib.loaded
                and lib.own
                and older(shorten(lib.loaded.version), shorten(lib.own.version))
                for lib, _ in group
            )
            found = self.found(
                *(line for lib, _ in group[:3] for line in _displacement(case, lib)),
                *who_set(case, _variable_of(library), library.entry),
                *_displacement_fixes(case, group),
                copy=f"{'An old' if stale else 'Another'} {library.soname.partition('.so')[0]}",
            )
            found = with_effects(case, found, unusable, meant)
            found = found._replace(hint=mention_of(unusable + meant) if unusable or stale else None)
            # With no symbol missing: NVIDIA supports cuBLAS only with its own cuBLASLt.
            mixed = stale and any(component.stem != "nvJitLink" for component in meant)
            severity = Severity.WARNING if mixed else Severity.NOTE
            yield found if unusable else found._replace(severity=severity, breaks=RUNNING)


class CudnnWrongCuda(Cause, id="cudnn-wrong-cuda", at=At.LOADER):
    title = "This cuDNN was built for CUDA {built_for}, and {framework} for {cuda:another CUDA}"
    meaning = """Each cuDNN release comes in one build for each CUDA major, under the same file
    names. The one that loads was built for another CUDA than the framework. People often pick it by
    nvidia-smi's "CUDA Version", which is only the newest CUDA that the driver can run."""
    advice = """Install the cuDNN build for the framework's CUDA major, or a build that brings its
    own."""
    breaks = RUNNING
    hides = ("library-too-old", "wheels-overwritten")

    other_cublas = Guess(
        r"Could not load library libcublas(?:Lt)?\.so\.(\d\d)",
        "Could not load library libcublasLt.so.12. Error",
        built_for="{0}",
        library="cuBLAS {0}",
    )

    def test_for_gpu(self, case: Case) -> Found:
        build, cudnn = case.gpu_build, case.library("cudnn")
        if build is None or cudnn is None or cudnn.built_for in (None, build.major):
            return
        other, component = cudnn.built_for, releases.BY_STEM["cudnn"]
        ceiling = f'"CUDA Version: {case.driver_cuda}"' if case.driver_cuda else '"CUDA Version"'
        by_hand = Fix(
            f"Replace it with the CUDA {build.major} build of cuDNN {build.cudnn_major}. NVIDIA "
            f"offers one download for each CUDA major; on PyPI it is {case.wheel(component.wheel)}."
        )
        from_wheel = cudnn.through == Route.ENVIRONMENT and uses_wheels(case)
        yield self.found(
            *route_of(case, cudnn),
            Detail(f"It opens libcublasLt.so.{other}, which belongs to CUDA {other}."),
            f"{build.package.name} {build.package.version} uses CUDA {build.major}.",
            *who_set(case, cudnn.through, cudnn.entry),
            Detail(
                f"The {ceiling} that nvidia-smi shows is the driver's ceiling: the newest CUDA "
                "that it can run, not one that is installed."
            ),
            *(self._one_twin(case) if from_wheel else (by_hand, bring_own_cuda(case))),
            about=about_libraries([component]),
            built_for=other,
            cuda=f"CUDA {build.major}",
        )

    def _one_twin(self, case: Case) -> Iterator[Fix]:
        names = [package.name for package in case.installed.packages]
        twins = tuple(name for name in names if name.startswith("nvidia-cudnn-cu"))
        again = Action(Do.INSTALL, values=(wheel_for(case, releases.BY_STEM["cudnn"]),))
        summary = "Remove both builds, which share a folder, and install the right one."
        yield Fix(summary, (Action(Do.UNINSTALL, values=twins), again))
        if set(map(backend_in, names)) - {None, case.backend}:
            yield build_for_all(case)


class WheelNotFound(Cause, id="wheel-not-found", at=At.LIBRARIES):
    title = "{framework}{release:} cannot find the {library:CUDA libraries} installed beside it"
    meaning = """The NVIDIA library is installed, but its folder is missing from the search path
    that is built into the framework. TensorFlow 2.16 and 2.21 have this fault, and fall back to the
    CPU."""
    advice = """Upgrade TensorFlow, link the files into its folder, or put their folders on
    LD_LIBRARY_PATH. In R, dyn.load() them first."""
    only_on_linux = True
    also_from = {"tf-no-file": 2, "tf-no-libraries": 2, "on-tf-cpu": 3, "no-file": 0}

    def _found_at(self, case: Case, said: Said) -> str | None:
        name = "".join(said.message.values[:1])
        return next((p for p in case.log.places.libraries if name and p.endswith(name)), None)

    def slots_from(self, case: Case, said: Said) -> Slots:
        path, sites = self._found_at(case, said), case.log.places.site_folders
        if path is None:
            return {"release": f" {case.version}"} if case.version else {}
        folder = os.path.dirname(path)
        is_split = "-packages/" in path and sites and not path.startswith(sites)
        other = f"in another site-packages than the framework's, {sites[-1]}" if is_split else ""
        where = other or "off the search path"
        return {"title": f"{os.path.basename(path)} is there, but {where}", "folder": folder}

    def test_for_gpu(self, case: Case) -> Found:
        lost = {lib.own.path: c for lib, c in known_libraries(case) if lib.own and not lib.loaded}
        if not lost or case.build is None:
            return
        folders, meant = list(dict.fromkeys(map(os.path.dirname, lost))), list(lost.values())
        found = self.found(
            Detail(f"Installed: {listed(lost, 3)}"),
            f"This release leaves {'those folders' if folders[1:] else 'that folder'} off its "
            "own search path. The fault is in the release, not in your set-up.",
            *([load_first(case, list(reversed(lost)))] if case.session else []),
            search_too(case, *folders),
            self._link(case, case.build),
            release=f" {case.version}",
            library=listed(component.label for component in meant),
        )
        yield with_effects(case, found, meant, meant)

    def _link(self, case: Case, build: Needs) -> Fix:
        """All of them: a library that is reached through a link looks for the others beside it."""
        site, shell = build.package.location, dialect(case.host.shell)
        present = (c.folder for c in releases.COMPONENTS if case.installed.get(case.wheel(c.wheel)))
        files = f"{shell.word(site)}/nvidia/{{{','.join(dict.fromkeys(present))}}}/lib/*.so*"
        folder = shell.word(os.path.dirname(os.path.join(site, build.requesters[0])))
        summary = "To make it last, link the libraries into a folder that it searches."
        return shell_fix(summary, f"ln -sf {files} {folder}")._replace(when=When.LASTING)

    def remedy(self, case: Case, slots: Slots) -> Fixes:
        if "folder" in slots:
            folder = dialect(case.host.shell).word(slots["folder"])
            summary = "Add its folder to LD_LIBRARY_PATH, in the shell that starts R or Python."
            yield shell_fix(summary, f'export LD_LIBRARY_PATH={folder}":$LD_LIBRARY_PATH"')
        else:
            yield install_cuda_build(case, "Move to a release that finds them.")

    def _is_of_such_a_release(self, case: Case) -> bool:
        """The offers leave out just those."""
        offered = parse(offer_for(case, best_major(case)).requirement)
        avoided = [bound for sign, bound in offered.bounds if sign == "!="] if offered else []
        return f"{shorten(case.version)}.*" in avoided

    def allows(self, case: Case, said: Said) -> object:
        if said.known.kind == "no-file":
            return self._found_at(case, said)
        is_open = case.version is None and said.known.kind != "on-tf-cpu"
        return is_open or self._is_of_such_a_release(case)

    def is_likely(self, case: Case) -> object:
        return case.log.places.libraries or self._is_of_such_a_release(case)
