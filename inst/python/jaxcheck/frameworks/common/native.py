"""A compiled library that the system's loader cannot find, or refuses."""

from __future__ import annotations

from jaxcheck.model.kinds import Stage
from jaxcheck.records.cause import At, Cause
from jaxcheck.records.checks import SEE_PATH
from jaxcheck.records.messages import Guess, Proof, Vague


class MacosTooOld(Cause, id="macos-too-old", at=At.SYSTEM):
    title = "This macOS is too old: a library was built for {release:a later one}"
    meaning = "The library calls a part of macOS that this release of the system lacks."
    advice = "Update macOS, or install an older release of the package that the message names."
    without_python = True

    newer_macos = Proof(
        r"(?:which was built for Mac OS X|built for macOS) (\d\d\.\d{1,2})",
        "liblantern.dylib (which was built for Mac OS X 12.6)",
        release="macOS {0}",
    )


class ExecutableStackRefused(Cause, id="executable-stack-refused", at=At.SYSTEM):
    title = "{library:A library} asks for an executable stack, which this system refuses"
    meaning = """From 2.41, glibc no longer loads such a library into a running program. SELinux and
    WSL1 can refuse it too. The request is a slip in how the library was built."""
    advice = """Upgrade the package that holds it, as newer builds do not ask. Or clear the request:
    `patchelf --clear-execstack FILE`."""
    without_python = True

    no_execstack = Proof(
        r"(lib[\w.\+-]{1,50}?)?: cannot enable executable stack",
        "libtorch_cpu.so: cannot enable executable stack as shared object requires",
        library="{0}",
    )


class SystemLibraryMissing(Cause, id="system-library-missing", at=At.EARLY_FAILURE):
    title = "The library {library:that a package needs} cannot be found"
    meaning = """A package links to a library that it does not bring, and the system's loader finds
    none of that name and version."""
    advice = """Install the system package that holds it, as with apt or brew. If conda installed
    the package, make the environment again from conda-forge alone."""
    stage = Stage.PACKAGES

    no_system_library = Proof(
        r"(?<!dlerror:)(lib(?!cu|nv|nccl|tpu)[\w\+.-]{1,40}?\.so[\d.]{0,10}): cannot open shared|"
        r"Library not loaded: '?[^:]{0,200}?(lib[\w\+.-]{1,40}?\.dylib)",
        "ImportError: libGL.so.1: cannot open shared object file: No such file or directory",
        vague=Vague.PLACE,
        library="{0}{1}",
    )


class ForeignLibraryLoaded(Cause, id="foreign-library-loaded", at=At.EARLY_FAILURE):
    title = "{library:A library} from outside the environment does not fit the one inside"
    meaning = """The loader took a copy from another folder, which lacks a symbol that the package's
    own libraries want. LD_LIBRARY_PATH or a loaded module usually puts that folder first."""
    advice = "Take that folder off LD_LIBRARY_PATH, or unload its module, and start again."
    stage = Stage.LIBRARIES
    check = SEE_PATH

    foreign_symbol = Guess(
        r"Error: (/(?:opt|usr|lib|lib64|apps|software)/(?:(?!-packages)[^:]){0,200}?"
        r"lib[\w\+-]{1,40}\.so[\d.]{0,10}): undefined symbol",
        "ImportError: /opt/intel/mkl/lib/intel64_lin/libmkl_gf_lp64.so: undefined symbol:",
        vague=Vague.PLACE,
        library="{0}",
    )
