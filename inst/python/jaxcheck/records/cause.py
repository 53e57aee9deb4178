"""The record of a cause, and the hypotheses that its tests yield for the judge to weigh."""

from __future__ import annotations

import itertools
import re
import string
from collections.abc import Iterable, Mapping
from enum import Enum
from typing import Any, NamedTuple

from jaxcheck.model.fix import Fix
from jaxcheck.model.kinds import Device, Severity, Stage
from jaxcheck.model.report import Finding
from jaxcheck.model.steps import Step

from .checks import SEE_DIAGNOSIS
from .facts import Facts
from .messages import Mention, Said
from .remedies import build_fix, install, root_fix, shell_fix
from .wording import Detail, Key, capitalised


class At(Enum):
    """Where start-up meets a cause, and the stage of that. A report keeps this order."""

    INTERPRETER = 1, Stage.PYTHON
    SESSION = 2, Stage.SESSION
    SYSTEM = 3, Stage.PYTHON
    PACKAGES = 4, Stage.PACKAGES
    DEPENDENCIES = 5, Stage.PACKAGES
    SETTINGS = 6, Stage.SETTINGS
    BUILD = 7, Stage.PACKAGES
    GPU_SETTINGS = 8, Stage.SETTINGS
    DRIVER = 9, Stage.DRIVER
    LOADER = 10, Stage.LIBRARIES
    GPU = 11, Stage.DRIVER
    WHEELS = 12, Stage.PACKAGES
    LIBRARIES = 13, Stage.LIBRARIES
    MEMORY = 14, Stage.MEMORY
    EXPERIMENT = 15, Stage.SETTINGS
    KERAS = 16, Stage.KERAS
    TOO_LATE = 17, Stage.SESSION
    UNHEEDED = 18, Stage.SETTINGS
    DOUBT = 19, Stage.DRIVER
    EARLY_FAILURE = 20, Stage.BACKEND
    FAILURE = 21, Stage.BACKEND
    RESERVATION = 22, Stage.MEMORY
    WORK = 23, Stage.COMPUTE
    REMARK = 24, Stage.BACKEND


class Basis(Enum):
    FACTS = "predicted from the facts"
    EXPERIMENT = "shown by test runs"
    SYMPTOM = "a failure that was seen, rather than its cause"
    MESSAGE = "read from a message"


class About(NamedTuple):
    wheels: tuple[str, ...] = ()  # the libraries that are meant, by the wheel that holds them
    target: bool = False  # a GPU or driver elsewhere, so that nothing seen here bears on it
    choice: bool = False  # a setting that the framework obeys without a message
    slowness: bool = False  # it would explain a test run that does not end
    stage: Stage | None = None  # for a cause that can arise in any
    at: At | None = None  # where start-up meets it, if later than its record says


AFTER_CAUSES = 100  # a doubt that sorts after every cause of a message
Slots = Mapping[str, str]
Fixes = Iterable[Fix]
_DEFINED = itertools.count()


class Cause:
    """Each subclass with an id is one record. CONTRIBUTING.md shows how to write one.

    Its messages are attributes too: Proof, Guess and Mention, each named for its kind.
    """

    id = ""
    formerly: str | None = None  # another id that stored reports have for it
    at: At
    stage: Stage
    position: int  # among the records of its module
    backend: str | None = None  # the one framework that it is about

    title: str  # {framework}, and {slot:default} for what a test or a message may know
    meaning: str
    advice: str  # what to do, when nothing is known
    command: str | None = None  # for a person, with the advice
    needs_root = False
    builds = False  # the advice ends on the call that builds an environment

    severity = Severity.ERROR
    basis = Basis.FACTS
    breaks: tuple[Step, ...] = ()  # the steps in which it would show
    device: Device | None = None  # where the framework ends up because of it
    hides: tuple[str, ...] = ()  # ids that follow from it, if they are about the same thing
    hint: str | None = None  # a pattern. If one of its steps fails with such words, this is why
    loses_gpu = False  # a message that allows it is about a GPU that the framework did not get
    of_system = False  # no package or setting changes it
    is_setting = False  # though of the driver's stage
    is_absence = False  # of the framework itself
    is_doubt = False  # it says that its stage could not be checked

    also_from: Mapping[str, int] = {}  # others' messages, each with its place among their causes
    akin: str | None = None  # an id whose finding accounts for its messages
    check = SEE_DIAGNOSIS  # settles a guess
    only_on_linux = False
    without_python = False  # it, and its remedy, also hold for R's own torch package

    def __init_subclass__(cls, id: str = "", at: At | None = None) -> None:
        cls.id, cls.position = id, next(_DEFINED)
        if at:
            cls.at, cls.stage = at, vars(cls).get("stage", at.value[1])
        for name in {"meaning", "advice"} & vars(cls).keys():
            setattr(cls, name, " ".join(getattr(cls, name).split()))

    @classmethod
    def messages(cls) -> list[Mention]:
        return [value for value in vars(cls).values() if isinstance(value, Mention)]

    def test(self, case: Any) -> Found:
        return ()

    def test_for_gpu(self, case: Any) -> Found:
        """For what does no harm on the CPU."""
        return ()

    def remedy(self, case: Any, slots: Slots) -> Fixes:
        """The best first. With none, the advice stands in."""
        if "wanted" in slots:
            yield install(case, "Install a release that fits.", *slots["wanted"].split())

    def allows(self, case: Any, said: Said) -> object:
        """Whether the facts leave it as a cause of that message."""
        return True

    def slots_from(self, case: Any, said: Said) -> Slots:
        """What the facts add to a message."""
        return {}

    def is_likely(self, case: Any) -> object:
        """Whether they put it ahead of a message's other causes."""
        return False

    def is_settled(self, case: Any) -> object:
        """Whether they leave no doubt of a guess that it allows."""
        return False

    def found(
        self,
        *parts: str | Fix,
        severity: Severity | None = None,
        breaks: tuple[Step, ...] | None = None,
        device: Device | None = None,
        hides: tuple[str, ...] | None = None,
        hint: str | None = None,
        about: About | None = None,
        **slots: object,
    ) -> Hypothesis:
        """`parts` are lines of evidence, and any fixes that take the place of the remedy."""
        return Hypothesis(
            self,
            severity or self.severity,
            self.breaks if breaks is None else breaks,
            device or self.device,
            self.hides if hides is None else hides,
            hint or self.hint,
            self.basis,
            about or About(),
            {name: str(value) for name, value in slots.items() if value is not None},
            evidence=tuple(part for part in parts if isinstance(part, str)),
            fixes=tuple(part for part in parts if isinstance(part, Fix)),
        )


class _Titles(string.Formatter):
    def get_value(self, key: int | str, args: Any, kwargs: Mapping[str, Any]) -> Any:
        return kwargs.get(str(key))

    def format_field(self, value: Any, format_spec: str) -> str:
        return format_spec if value is None else str(value)


class Hypothesis(NamedTuple):
    cause: Cause
    severity: Severity
    breaks: tuple[Step, ...]
    device: Device | None
    hides: tuple[str, ...]
    hint: str | None
    basis: Basis
    about: About
    slots: Slots  # "title" takes the place of the record's
    title: str = ""
    evidence: tuple[str, ...] = ()
    fixes: tuple[Fix, ...] = ()
    doubt: int = 0  # lower comes first; of the causes that a message allows, 1 is the likeliest
    exclusive: bool = False  # of those that are, only the first stands
    unsettles: bool = False  # the device cannot be told because of it
    softens: tuple[str, ...] = ()  # ids that may be untrue because of it
    ignored_by: str | None = None  # these two are as in a Finding
    would_be: Severity | None = None

    @property
    def id(self) -> str:
        return self.cause.id

    @property
    def stage(self) -> Stage:
        return self.about.stage or self.cause.stage

    def hedged(self) -> Hypothesis:
        """Versions in a text that do not fit, where its failure may yet be another's."""
        return self._replace(
            slots={**self.slots, "title": f"Probably: {self.slots['title']}"}, doubt=1
        )

    def is_hinted_in(self, output: str) -> bool:
        return bool(self.hint and re.search(self.hint, output, re.IGNORECASE))

    def worded(self, case: Facts) -> Hypothesis:
        """With its title and fixes, which are the same whether a test or a message found it."""
        cause, slots = self.cause, self.slots
        title = slots.get("title") or _Titles().format(cause.title, framework=case.label, **slots)
        title = re.sub(r"(?i)\b(this|a) the framework", r"\1 framework", title)  # a text names none
        advice = (root_fix if cause.needs_root else shell_fix)(cause.advice, cause.command)
        advice = build_fix(case, cause.advice) if cause.builds else advice
        fixes = self.fixes or tuple(cause.remedy(case, slots)) or (advice,)
        return self._replace(title=capitalised(title), fixes=fixes)

    def finding(self) -> Finding:
        def places(kind: type[str]) -> tuple[int, ...]:
            return tuple(i for i, line in enumerate(self.evidence) if isinstance(line, kind))

        return Finding(
            *(self.id, self.severity, self.stage, self.title),
            evidence=tuple(map(str, self.evidence)),
            fixes=self.fixes,
            key_evidence=places(Key),
            detail_evidence=places(Detail),
            ignored_by=self.ignored_by,
            would_be=self.would_be,
        )


Found = Iterable[Hypothesis]
