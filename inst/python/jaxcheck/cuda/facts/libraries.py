"""Which file each CUDA library resolves to, and which copy the environment holds."""

from __future__ import annotations

import glob
import os
import re
from collections.abc import Callable, Sequence

from jaxcheck.cuda import releases
from jaxcheck.cuda.needs import Needs, Packaging
from jaxcheck.model.kinds import Route
from jaxcheck.model.snapshot import Installation, Interpreter, Library, LibraryFile
from jaxcheck.model.subject import LOADER_VARIABLES
from jaxcheck.model.variables import entries_of
from jaxcheck.model.versions import at_least, release, shorten
from jaxcheck.system import elf
from jaxcheck.system.files import list_dir, same_file
from jaxcheck.system.loader import Loader, Trace

PLAIN_PROGRAM = "/bin/sh"  # a requester with no search path of its own
_TOOLKITS = ("/usr/local/cuda*/lib64", "/opt/cuda*/lib64", "/usr/lib/*-linux-gnu")
_DRIVER_FOLDERS = ("/usr/lib/wsl/lib", "/usr/local/nvidia/lib64", "/.singularity.d/libs")


def resolve_driver_library(loader: Loader) -> Library:
    soname = releases.DRIVER_LIBRARY
    trace = loader.trace(PLAIN_PROGRAM, [soname])
    path = trace.paths.get(soname)
    if path is None and not trace.finished:
        raise OSError(f"the loader stopped while it looked for {soname}")
    if path is None:
        copies = (os.path.join(folder, soname) for folder in _DRIVER_FOLDERS)
        return Library(soname, nearby=tuple(filter(os.path.exists, copies)))
    through, entry = _route(path, loader)
    library = Library(soname, LibraryFile(path, _version_in_name(path)), through, entry)
    if through == Route.SYSTEM:
        return library
    unaided = loader.subject.relaunched(dict.fromkeys(LOADER_VARIABLES))
    bare = Loader(loader.program, unaided, loader.children, loader.seconds)
    own = bare.trace(PLAIN_PROGRAM, [soname]).paths.get(soname)
    others = _next_entries(loader, soname, entry, lambda copy: not same_file(copy, own or ""))
    drivers = LibraryFile(own, _version_in_name(own)) if own else None
    return library._replace(own=drivers, next_entries=others if own else ())


class Resolver:
    def __init__(
        self, loader: Loader, python: Interpreter, installation: Installation, build: Needs
    ) -> None:
        self.loader = loader
        self.python = python
        self.installation = installation
        self.build = build
        numbers = {**releases.MAJORS[build.major].sonames, "cudnn": build.cudnn_major}
        self.sonames = {
            f"lib{c.stem}.so.{number}": c
            for c in releases.COMPONENTS
            if (number := numbers.get(c.stem, build.major))
        }
        self.requester = self._find_requester()

    def resolve(self, mapped: Sequence[str]) -> tuple[Library, ...]:
        """What is really mapped in a process outranks the search: it wins by soname."""
        searched = self._resolve([])
        predicted = {lib.soname: lib.loaded.path for lib in searched if lib.loaded}
        earlier = [
            path
            for path in mapped
            if (soname := self._soname_of(path))
            and not same_file(path, predicted.get(soname, ""))
            and not self._is_another_majors_wheel(path, soname)
        ]
        return self._resolve(earlier) if earlier else searched

    def _is_another_majors_wheel(self, path: str, soname: str) -> bool:
        """JAX's plugin itself opens both wheels' libcusparse.so.12, where both are installed."""
        wheels = tuple(os.path.join(site, "nvidia", "") for site in self.python.search_path)
        return path.startswith(wheels) and not same_file(path, self._own_copy(soname) or "")

    def _resolve(self, earlier: list[str]) -> tuple[Library, ...]:
        names = [self._request(s) for s, c in self.sonames.items() if c.stem in self.build.opens]
        trace, broken = self._trace([*earlier, *names])
        libraries = []
        for soname, component in self.sonames.items():
            path = broken.get(soname) or trace.paths.get(soname)
            if path or component.stem in self.build.opens or soname in trace.not_found:
                libraries.append(self._describe(soname, path, trace, earlier))
        return tuple(libraries)

    def _soname_of(self, path: str) -> str | None:
        name = os.path.basename(path) + "."
        return next((s for s in self.sonames if name.startswith(s.removesuffix(".0") + ".")), None)

    def _find_requester(self) -> str:
        objects = self.build.requesters
        paths = (os.path.join(site, name) for name in objects for site in self.python.search_path)
        usable = (path for path in paths if os.path.isfile(path) and not elf.damage(path))
        return next(usable, PLAIN_PROGRAM)

    def _request(self, soname: str) -> str:
        """Some open the wheel's copy by its path, before asking for the name."""
        by_path = self.build.opens_wheels_by_path
        own = self._own_copy(soname) if by_path or self.requester == PLAIN_PROGRAM else None
        return own or soname

    def _trace(self, names: list[str]) -> tuple[Trace, dict[str, str]]:
        """The loader stops at a damaged file, so set aside whatever leads to one."""
        trace = self.loader.trace(self.requester, names, bind=not self.build.slow_to_bind)
        if self.build.slow_to_bind and trace.finished:
            found = [path for path in trace.paths.values() if self._soname_of(path)]
            bound = self.loader.trace(PLAIN_PROGRAM, found)
            trace = trace._replace(finished=bound.finished, unmet=bound.unmet)
        if trace.finished and "invalid ELF" not in trace.output and "too short" not in trace.output:
            return trace, {}
        broken, sound = {}, []
        for name in names:
            culprit = name if os.path.isabs(name) and elf.damage(name) else None
            culprit = culprit or self.loader.file_that_stopped(self.requester, [name])
            if culprit:
                broken[os.path.basename(culprit)] = culprit
            else:
                sound.append(name)
        trace = self.loader.trace(self.requester, sound)
        if not trace.finished:
            raise OSError(f"the loader gave no answer: {trace.output.strip()[-200:]}")
        # These are present: only what they link to is damaged.
        for name in set(names) - set(sound):
            soname = os.path.basename(name)
            trace.paths.setdefault(soname, self._own_copy(soname) or name)
        return trace, broken

    def _describe(self, soname: str, path: str | None, trace: Trace, earlier: list[str]) -> Library:
        own_path = self._own_copy(soname)
        own = LibraryFile(own_path, self._version(own_path, soname)) if own_path else None
        if path is None:
            return Library(soname, own=own, nearby=self._nearby(soname))
        if own and same_file(path, own.path):
            loaded, through, entry = own, Route.ENVIRONMENT, None
        else:
            loaded = LibraryFile(path, self._version(path, soname))
            through, entry = _route(path, self.loader)
            if through != Route.LD_PRELOAD and any(same_file(path, other) for other in earlier):
                entry = entry if through == Route.LD_LIBRARY_PATH else None
                through = Route.LOADED_EARLIER

        def is_stale(copy: str) -> bool:
            if own is None or same_file(copy, own.path):
                return False
            version = shorten(self._version(copy, soname))
            return same_file(copy, path) or not at_least(version, shorten(own.version) or "0")

        component = self.sonames[soname]
        unmet = [u for u in trace.unmet if _provider(u.symbol, u.provider) == component]
        unmet = [u for u in unmet if self._soname_of(u.requester)]
        return Library(
            soname=soname,
            loaded=loaded,
            through=through,
            entry=entry,
            next_entries=_next_entries(self.loader, soname, entry, is_stale),
            own=own,
            broken=elf.damage(path) if os.path.isabs(path) else None,
            lacks=tuple(sorted({u.symbol for u in unmet}))[:50],
            wanted_by=tuple(sorted({u.requester for u in unmet})),
            built_for=_cudnn_built_for(path) if component.stem == "cudnn" else None,
        )

    def _own_copy(self, soname: str) -> str | None:
        folders = (f"cu{self.build.major}", self.sonames[soname].folder)
        sites = self.python.search_path
        paths = [os.path.join(s, "nvidia", f, "lib", soname) for s in sites for f in folders]
        if self.build.kind == Packaging.CONDA:
            paths.append(os.path.join(self.python.prefix, "lib", soname))
        return next(filter(os.path.exists, paths), None)

    def _version(self, path: str, soname: str) -> str | None:
        component = self.sonames[soname]
        wheel = self.installation.get(releases.wheel_name(component.wheel, self.build.major))
        if wheel and path.startswith(os.path.join(wheel.location, "nvidia", "")):
            return wheel.version
        if version := _version_in_name(path):
            return version
        # nvJitLink 12.N exports its functions under every suffix from _12_0 to _12_N.
        suffixes = elf.search(path, ".dynstr", rb"__nvJitLinkCreate_(\d+_\d+)\0")
        versions = [suffix.decode().replace("_", ".") for suffix in suffixes]
        return max(versions, key=release) if versions and component.stem == "nvJitLink" else None

    def _nearby(self, soname: str) -> tuple[str, ...]:
        subject = self.loader.subject
        folders = entries_of("LD_LIBRARY_PATH", subject.loader_path())
        folders += entries_of("LD_LIBRARY_PATH", subject.env.get("LD_LIBRARY_PATH", ""))
        for site in self.python.search_path:
            folders += glob.glob(os.path.join(glob.escape(site), "nvidia", "*", "lib"))
        roots = (self.python.prefix, *(subject.env.get(n) for n in ("CUDA_HOME", "CUDA_PATH")))
        folders += [os.path.join(root, lib) for root in roots if root for lib in ("lib", "lib64")]
        folders += [folder for pattern in _TOOLKITS for folder in glob.glob(pattern)]
        wanted = re.compile(re.escape(soname.partition(".so")[0]) + r"\.so\.(\d+|11\.0)")
        unique = {os.path.realpath(folder): folder for folder in reversed(folders)}
        found = (os.path.join(f, n) for f in unique.values() for n in list_dir(f))
        return tuple(sorted(p for p in found if wanted.fullmatch(os.path.basename(p))))[:8]


def _route(path: str, loader: Loader) -> tuple[Route, str | None]:
    """The user's variable and entry through which the loader reached a file."""
    subject = loader.subject
    for entry in entries_of("LD_PRELOAD", subject.launch_env.get("LD_PRELOAD", "")):
        if same_file(os.path.join(subject.cwd, entry), path):
            return Route.LD_PRELOAD, entry
    for entry in entries_of("LD_LIBRARY_PATH", loader.subject.loader_path()):
        if same_file(os.path.join(subject.cwd, entry), os.path.dirname(path)):
            by_r = subject.session and entry in subject.session.r_loader_path
            return Route.R if by_r else Route.LD_LIBRARY_PATH, entry
    return Route.SYSTEM, None


def _next_entries(
    loader: Loader, soname: str, entry: str | None, is_stale: Callable[[str], bool]
) -> tuple[str, ...]:
    """/usr/local/cuda and /usr/local/cuda-12.1 are often both on the path."""
    subject = loader.subject
    entries = entries_of("LD_LIBRARY_PATH", subject.launch_env.get("LD_LIBRARY_PATH", ""))
    copies = {
        other: os.path.join(subject.cwd, other, soname) for other in entries if other != entry
    }
    return tuple(
        e
        for e, copy in copies.items()
        if entry in entries and os.path.exists(copy) and is_stale(copy)
    )


def _provider(symbol: str, symbol_version: str) -> releases.Component | None:
    """NVIDIA names symbol versions after the soname; failing that, symbols after the library."""
    if component := releases.component_of(symbol_version):
        return component
    owners = [c for c in releases.COMPONENTS if symbol.lstrip("_").startswith(c.stem)]
    return max(owners, key=lambda c: len(c.stem), default=None)


def _version_in_name(path: str) -> str | None:
    match = re.search(r"\.so\.(\d+\.\d[\d.]*)$", os.path.realpath(path))
    return match[1] if match and match[1] not in ("1.1", "11.0") else None  # those are sonames


def _cudnn_built_for(path: str) -> int | None:
    """cuDNN opens cuBLASLt by name at run time, so only a string in one of its parts tells."""
    suffix = os.path.basename(path).partition(".so")[2].split(".")[1:2]
    for part in ("", "_ops_infer", "_adv", "_ops", "_cnn_infer", "_engines_precompiled"):
        folder = os.path.dirname(path)
        file = os.path.join(folder, ".".join([f"libcudnn{part}.so", *suffix])) if part else path
        for section in (".dynstr", ".rodata"):
            majors = elf.search(file, section, rb"libcublas(?:Lt)?\.so\.(\d\d)\0")
            if len(majors) == 1:
                return int(majors.pop())
    return None
