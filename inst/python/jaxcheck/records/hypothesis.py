"""What a rule yields. The judge weighs hypotheses, and makes findings of those that stand."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from enum import Enum
from typing import Any, NamedTuple

from jaxcheck.model.catalog import catalog
from jaxcheck.model.fix import Fix
from jaxcheck.model.kinds import Device, Severity, Stage
from jaxcheck.model.report import Finding
from jaxcheck.model.steps import Step

from .signatures import Hint
from .wording import Detail, Key


class Basis(Enum):
    FACTS = "predicted from the facts"
    SYMPTOM = "a failure that was seen, rather than its cause"
    MESSAGE = "read from a message"


class About(NamedTuple):
    wheels: tuple[str, ...] = ()  # the libraries that are meant, by the wheel that holds them
    target: bool = False  # a GPU or driver elsewhere, so that nothing seen here bears on it
    choice: bool = False  # a setting that the framework obeys without a message
    stage: Stage | None = None  # for an id that can arise in any


@dataclass(frozen=True)
class Hypothesis:
    id: str
    severity: Severity
    title: str
    evidence: tuple[str, ...] = ()
    fixes: tuple[Fix, ...] = ()
    breaks: tuple[Step, ...] = ()  # the steps in which it would show
    device: Device | None = None  # where the framework ends up because of it
    about: About = About()
    hides: tuple[str, ...] = ()  # ids that follow from it, if they are about the same thing
    hint: Hint | None = None  # if one of its steps fails with such words, this is why
    basis: Basis = Basis.FACTS
    doubt: int = 0  # lower comes first; of the causes that a message allows, 1 is the likeliest

    def __post_init__(self) -> None:
        if unknown := {self.id, *self.hides} - catalog().keys():
            raise LookupError(f"findings.dcf lacks {unknown}")

    @property
    def stage(self) -> Stage:
        return self.about.stage or catalog()[self.id].stage

    def finding(self) -> Finding:
        def places(kind: type[str]) -> tuple[int, ...]:
            return tuple(i for i, line in enumerate(self.evidence) if isinstance(line, kind))

        return Finding(
            *(self.id, self.severity, self.stage, self.title),
            evidence=tuple(map(str, self.evidence)),
            fixes=self.fixes,
            key_evidence=places(Key),
            detail_evidence=places(Detail),
        )


def propose(
    finding_id: str,
    title: str,
    *parts: str | Fix,
    severity: Severity = Severity.ERROR,
    breaks: tuple[Step, ...] = (),
    device: Device | None = None,
    about: About | None = None,
    hides: tuple[str, ...] = (),
    hint: Hint | None = None,
    basis: Basis = Basis.FACTS,
) -> Hypothesis:
    """`parts` are its lines of evidence and its fixes, the best first."""
    evidence = tuple(part for part in parts if isinstance(part, str))
    fixes = tuple(part for part in parts if isinstance(part, Fix))
    how = breaks, device, about or About(), hides, hint, basis
    return Hypothesis(finding_id, severity, title, evidence, fixes, *how)


class Rule(NamedTuple):
    stage: Stage  # the one that is unchecked if the rule itself fails
    for_gpu: bool  # its causes do no harm on the CPU
    apply: Callable[[Any], Iterator[Hypothesis]]


def rule(
    stage: Stage, for_gpu: bool = False
) -> Callable[[Callable[[Any], Iterator[Hypothesis]]], Rule]:
    return functools.partial(Rule, stage, for_gpu)
