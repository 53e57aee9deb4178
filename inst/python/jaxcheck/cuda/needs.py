"""What a framework asks of CUDA. The rules in this folder know nothing else of it."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

from jaxcheck.model.kinds import Kind
from jaxcheck.model.requirements import Requirement
from jaxcheck.model.snapshot import Package
from jaxcheck.model.versions import at_least, release


class Packaging(Kind):
    PLUGIN = "plugin"
    MONOLITHIC = "monolithic"
    CONDA = "conda"
    WHEELS = "wheels"  # one package, with NVIDIA's beside it


class Needs(NamedTuple):
    major: int
    kind: Packaging
    package: Package  # the one that holds the CUDA code
    cudnn: str  # the oldest cuDNN that it accepts
    wheels: tuple[Requirement, ...]  # NVIDIA's packages, if it takes CUDA from them
    requesters: tuple[str, ...]  # the files that ask for the libraries, from site-packages
    opens: tuple[str, ...]  # the stems of the libraries that it asks for itself
    checks: tuple[str, ...]  # those that must load at start-up, rather than at first use
    floors: Mapping[str, str] = {}  # the oldest of other libraries, by stem
    majors: tuple[int, ...] = ()  # every CUDA that it has a plugin for
    oldest_capability: str | None = None  # where its code starts later than its CUDA's
    blackwell_from: str | None = None  # the release with code for those GPUs, if this has none
    oldest_ptxas: str | None = None
    opens_wheels_by_path: bool = False  # before it asks the loader for a name
    obeys_cuda_root: bool = False
    raises_without_driver: bool = False  # rather than falling back
    raises_on_old_driver: bool = True
    slow_to_bind: bool = False  # its requester has so many symbols that the loader takes long
    links_libraries: bool = False  # so that without one of `checks`, its import fails
    compiles: bool = True  # with ptxas and libdevice
    compiles_late: bool = False  # only for Keras's fit()
    architectures: tuple[str, ...] = ()  # the capabilities that it has machine code for, if known
    ptx: str | None = None  # from this capability on, the driver can compile its code
    ptx_fails_from: str | None = None  # and from this one on, that is known to go wrong

    @property
    def cudnn_major(self) -> int:
        return release(self.cudnn)[0]

    def has_machine_code(self, capability: str | None) -> bool:
        """It runs on the same major version, from its own minor on. True if either is unknown."""
        family = [a for a in self.architectures if release(a)[:1] == release(capability)[:1]]
        unknown = not (self.architectures and capability)
        return unknown or any(at_least(capability, architecture) for architecture in family)


class Vendor(NamedTuple):
    """A maker of accelerators other than NVIDIA."""

    name: str
    platforms: tuple[str, ...]  # as the framework names them
    packages: str  # a pattern for the names of its plugin, or for a build such as torch+rocm
    devices: str  # a pattern for what the framework calls its devices
