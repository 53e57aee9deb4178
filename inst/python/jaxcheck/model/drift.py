"""The packages that had a part in a failure, and what has changed since a set-up was pinned."""

from __future__ import annotations

from typing import NamedTuple, Optional

from .kinds import Device, Kind

PIN_FILE = "jaxcheck-pin.json"


class Party(NamedTuple):
    name: str
    version: str
    damaged: tuple[str, ...] = ()  # files in its RECORD that are gone or cut short


class Unmet(NamedTuple):
    by: str
    name: str
    specifier: str
    found: Optional[str] = None  # None: it is not installed


class Trace(NamedTuple):
    """A traceback, in terms of distributions."""

    error: str  # the first of a chain, which the traceback may not show
    like_a_misfit: bool = True  # False: another release of a package would hardly fail so
    place: str = ""  # the innermost line of any package
    path: tuple[str, ...] = ()  # the one that raised, the one that was asking, and so on
    used: tuple[str, ...] = ()  # by the failing line, or named in the error
    missing: Optional[str] = None  # a module that no installed distribution has
    wanted: Optional[str] = None  # the requirement that would bring it
    parties: tuple[Party, ...] = ()
    unmet: tuple[Unmet, ...] = ()
    installed_last: tuple[str, ...] = ()  # with their versions, if well after all others
    script_line: Optional[str] = None  # where it is a line of the script that failed, and no step

    def version(self, name: str) -> str:
        return next((party.version for party in self.parties if party.name == name), "")


class Part(Kind):
    """Of a set-up."""

    PACKAGE = "package"
    PYTHON = "python"
    R_PACKAGE = "r-package"
    DRIVER = "driver"
    GPU = "gpu"
    VARIABLE = "variable"


class Difference(NamedTuple):
    part: Part
    name: str
    pinned: Optional[str]  # None: it was not there
    now: Optional[str]


class Drift(NamedTuple):
    """This set-up, beside the pin file in the working directory."""

    differences: tuple[Difference, ...] = ()
    device: Device = Device.UNKNOWN  # that this framework had
    unusable: Optional[str] = None  # why the file could not be compared
