"""A fix as data. The same value is printed as code, tried in a trial, and applied."""

from __future__ import annotations

from typing import NamedTuple, Optional

from .kinds import Kind


class Do(Kind):
    SET = "set"
    UNSET = "unset"
    UNLOAD = "unload"  # the module that it names; the actions after it are what that does
    PRELOAD = "preload"
    OPENING = "opening"  # the session's opening lines, which later actions must follow
    R = "r"
    SHELL = "shell"  # for a person: jaxcheck never runs it
    RESTART = "restart"
    EDIT = "edit"
    INSTALL = "install"
    REINSTALL = "reinstall"
    UNINSTALL = "uninstall"
    CONDA = "conda"
    # In the user's script, at the place that it names. The values are a Line's act, language, name
    # and value.
    CUT = "cut"
    BEFORE = "before"
    AFTER = "after"
    BUILD = "build"  # a new environment for the backends that it lists, with these packages too
    SEARCH = "search"  # for versions that work, in a copy of the environment


ON_VARIABLES = (Do.SET, Do.UNSET)
ON_SCRIPT = (Do.CUT, Do.BEFORE, Do.AFTER)
ON_PACKAGES = (Do.INSTALL, Do.REINSTALL, Do.UNINSTALL, Do.CONDA)


class When(Kind):
    NOW = "now"
    RESTART = "restart"  # of R
    LAUNCH = "launch"  # in the shell that starts R
    LASTING = "lasting"  # in a file
    CHECK = "check"  # it settles a doubt


class Action(NamedTuple):
    kind: Do
    name: str = ""
    values: tuple[str, ...] = ()


class Goal(NamedTuple):
    """What a change to start-up files must bring about."""

    name: str
    value: Optional[str] = None  # None, with nothing dropped: it is unset
    dropped: tuple[str, ...] = ()  # entries that leave a path list, whose others stay


class Fix(NamedTuple):
    summary: str
    actions: tuple[Action, ...] = ()  # none: a step for a person
    when: When = When.NOW
    command: Optional[str] = None
    language: Optional[str] = None  # of the command: r, diff, or a name in shells.py
    verified: Optional[bool] = None
    trial: Optional[str] = None  # how far the trial got
    goal: Optional[Goal] = None  # of a lasting fix
    needs_root: bool = False
