"""All that code outside frameworks/ may know of a framework."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from enum import Enum, auto
from typing import TYPE_CHECKING, NamedTuple

from jaxcheck.model.fix import Fix
from jaxcheck.model.kinds import Device
from jaxcheck.model.requirements import Requirement
from jaxcheck.model.snapshot import Installation, Package, Snapshot

from .needs import Needs, Vendor

if TYPE_CHECKING:
    from .case import Case


class System(Enum):
    LINUX_X86 = auto()
    LINUX_ARM = auto()
    WINDOWS = auto()
    MACOS = auto()


LINUX = (System.LINUX_X86, System.LINUX_ARM)


class Offer(NamedTuple):
    """A build that is to be had. A framework lists them with the best first."""

    cuda: int | None  # None: for the CPU
    requirement: str  # {} stands for the CUDA major
    systems: tuple[System, ...] = tuple(System)
    first: str | None = None  # an installed release before this is upgraded
    capabilities: tuple[str, str] = ("0", "99")  # from the first, and before the second
    python: str | None = None  # the oldest
    own_index: str | None = None  # where PyPI has another build under that name
    beside: tuple[str, ...] = ()  # what it needs and does not ask for
    only_new: bool = False  # for a new environment, never for a repair
    clashes: tuple[str, ...] = ()  # backends that pin other NVIDIA packages, for the same CUDA


class Framework(NamedTuple):
    name: str  # its module, and its name as a backend of Keras
    causes: tuple[str, ...]  # the modules that hold its own records
    sign: str  # a pattern for a pasted line that is about it
    variables: str  # a pattern for the start of the names that it reads
    out_of_memory: str  # a pattern for its own wording of that

    package_of: Callable[[Installation], Package | None]
    needs_of: Callable[[Snapshot], Needs | None]
    offers: tuple[Offer, ...]
    cuda_asked_for: Callable[[Requirement], int | None]  # the major that PyPI answers it with
    conda: tuple[str, ...]  # its packages there, the compiled one last
    in_the_way: Callable[[Case, int | None], Sequence[str]]  # of a build for that CUDA

    vendors: tuple[Vendor, ...]
    # The share of a GPU's memory that it reserves: 0 for none, None for whatever is free.
    memory_share: Callable[[Case], float | None]
    raise_share: Callable[[Case, float, int], Sequence[str | Fix]]  # to this part of so many MiB

    binaries: str | None = None  # the package that holds its compiled half, if that is another
    imports: tuple[str, ...] = ()  # the packages that it imports as it loads
    refuses: Callable[[Case, Requirement, str], bool] = lambda *_: False  # that release of one
    keeps_release: bool = True  # False: each has one CUDA, so another CUDA means another release
    newest_known: str | None = None  # a later release's CUDA packages may not be out yet
    followers: tuple[str, ...] = ()  # each is built for one release of it. {} stands for its pin
    instead: Callable[[Case, Offer], Fix | None] = lambda *_: None  # of installing that

    fallback: Callable[[Case], Device] = lambda _: Device.CPU  # if its CUDA code does not start
    named_gpu: Callable[[Case], int | None] = lambda _: None  # the one that a setting picks
    on_demand: tuple[str, str] | None = None  # the setting with which it reserves no memory
    options: tuple[str, ...] = ()  # prefixes of the variables that its module `accepted` looks up
    unjudged: Callable[[Case], Sequence[str]] = lambda _: ()  # settings, beside those in `accepted`
    settles_on_import: bool = False  # it reads its settings then, not at its first use of a device
    live_settings: Mapping[str, str] = {}  # code that still changes a variable's effect after that
    needs_avx: bool = True
    uses_apple_gpu: bool = False
    has_r_namesake: bool = False  # an R package, whose libraries clash with its own
