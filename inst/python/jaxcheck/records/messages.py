"""What machines print, as a cause's record lists it.

A pattern is matched against text with all white space removed, so that a line wrapped anywhere
still matches. Its own spaces are only for reading. Every repeat is bounded, to keep the search
linear.
"""

from __future__ import annotations

import re
from enum import IntEnum
from typing import Any, NamedTuple

from jaxcheck.model.kinds import Device, Severity
from jaxcheck.model.script import Message

from .checks import Check
from .facts import Facts

VERSION = r"(\d{1,4}\.\d{1,4}(?:\.\d{1,4})?)"
OF_A_GPU = re.compile(r"(?i)gpu|(?<!barra)cuda|cudnn|nvidia|(?<![a-z])[rg]tx|CpuDevice")
LAST_RESORT = 99  # a place among a message's causes, which counts only if no other is left


class Vague(IntEnum):
    """Such a message counts only where nothing else explains the text, and the least vague."""

    PART = 1  # it names the part that failed
    STATUS = 2  # a library's code for a failure
    PLACE = 3  # where in a package it failed
    STEP = 4  # only which step did
    END = 5  # the last of a chain of errors
    HINT = 6  # from here on they are no errors, so they never lead while one stands unexplained
    OUTCOME = 7
    ASIDE = 8


class Mention:
    """A message that supplies a fact, and names no cause."""

    def __init__(
        self,
        pattern: str,
        example: str,  # as a real machine printed it
        by: str | None = None,  # the one framework that it counts for; "" in a framework's record
        shows: Device | None = None,
        vague: Vague | None = None,
        severity: Severity = Severity.ERROR,
        check: Check | None = None,  # in place of its record's
        unless: tuple[str, ...] = (),  # kinds that say more of the same
        lists_devices: bool = False,  # then the last one that was really printed counts
        names_framework: bool = True,  # False: `by` is not the only one to print it
        remark: str = "",  # added to the causes that it allows
        misleads: str = "",  # added to any error, once the facts rule out its own cause
        **slots: str,  # for the title and the remedy. {0} and {1} are the pattern's groups
    ) -> None:
        self.pattern, self.example, self.by, self.shows = pattern, example, by, shows
        self.vague, self.severity, self.check, self.unless = vague, severity, check, unless
        self.lists_devices, self.names_framework = lists_devices, names_framework
        self.remark, self.misleads, self.slots = remark, misleads, slots

    def __set_name__(self, record: Any, name: str) -> None:
        self.record, self.kind = record, name.replace("_", "-")
        self.by = record.backend if self.by is None else self.by

    def said_in(self, case: Facts) -> Message | None:
        return next((message for message in case.log.messages if message.kind == self.kind), None)


class Proof(Mention):
    """It has no other cause, or the facts leave only one."""


class Guess(Mention):
    """Its record is its likeliest cause. Only a pasted text gets one: in a test run, facts tell."""


class Harmless(Proof):
    def __init__(self, pattern: str, example: str) -> None:
        super().__init__(pattern, example, severity=Severity.NOTE)


class Said(NamedTuple):
    known: Mention
    message: Message

    @property
    def is_guess(self) -> bool:
        return isinstance(self.known, Guess)

    def slots(self, case: Facts) -> dict[str, str]:
        values, slots = self.message.values, self.known.slots.items()
        return {name: text.format(*values, framework=case.label) for name, text in slots}
