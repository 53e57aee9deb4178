"""What a rehearsal did and said, in words for a finding."""

from __future__ import annotations

import re
from collections.abc import Iterator

from jaxcheck.cuda.case import Case
from jaxcheck.model.fix import Fix
from jaxcheck.model.kinds import Outcome
from jaxcheck.model.steps import Step
from jaxcheck.records.matching import find_messages
from jaxcheck.records.wording import Key, listed

from .noise import HarmlessMessage

_DOING = {
    Step.LAUNCH: "the start of jaxcheck's test run",
    Step.OPENING: "the first lines of R code",
    Step.PYTHON: "Python's start inside R",
    Step.SETUP: "the setup code",
    Step.IMPORT: "the import of {}",
    Step.BACKEND: "the start of {}'s backend",
    Step.KERAS: "a Keras training step",
    Step.DATA: "a tf.data batch",
    Step.HUB: "the import of keras-hub",
    Step.TRANSFER: "a test copy of data to the device and back",
    Step.MATMUL: "a test multiplication of matrices (matmul)",
    Step.CONVOLUTION: "a test convolution",
    Step.SOLVE: "a test solution of equations (solve)",
}
_COMPLAINT = re.compile(
    r"^(\S*(Error|Exception)\b|[EF]\d{4} |\S+ \S+: [EF] |Could not load|"
    r".*(UserWarning: CUDA|Could not load dynamic library 'libcu|Cannot dlopen))"
)
_LOG_PREFIX = re.compile(r"^([EFWI]\d{4} |\d{4}-\d\d-\d\d \S+ [EFWI] ).*?\] |^.*UserWarning: ")
_NOISE = ("could not be translated", "Jax plugin configuration error")


def describe_step(case: Case, step: Step) -> str:
    return _DOING[step].format(case.label)


def _telling(output: str) -> list[str]:
    harmless = HarmlessMessage.messages()
    return [line for line in output.splitlines() if not find_messages([line], harmless)]


def what_it_said(case: Case) -> Iterator[str]:
    """The line of the failure that users see and search for."""
    lines = (line for line in _telling(case.output) if not any(n in line for n in _NOISE))
    for line in [line for line in lines if _COMPLAINT.match(line)][-1:]:
        message = re.sub(r"^\S*(Error|Exception): ", "", _LOG_PREFIX.sub("", line))
        yield f'The error that you would see: "{message.partition(" (you may need to")[0][:300]}"'


def crash(case: Case) -> Iterator[str]:
    """A process that dies leaves no message, so how it died is all that users can search for."""
    failure = case.failure
    if failure and failure.outcome == Outcome.CRASHED:
        known_as = (
            " That is a segfault (segmentation fault)." if "SIGSEGV" in failure.detail else ""
        )
        yield f"The process ended with {failure.detail}, in the step `{failure.name}`.{known_as}"


def last_words(case: Case) -> list[str]:
    """The last of what was logged, then the start of the exception."""
    failure = case.failure
    raised = failure.detail.splitlines() if failure and failure.outcome == Outcome.RAISED else []
    logged = _telling(case.rehearsal.output if case.rehearsal else "")
    if raised:
        logged = [line for line in logged if _COMPLAINT.match(line)]
    logged, raised = ([_LOG_PREFIX.sub("", x)[:300] for x in part] for part in (logged, raised))
    last = raised[:1] or logged[-1:]
    lines = dict.fromkeys((*logged[-5:], *raised[:3]))
    return [Key(line) if [line] == last else line for line in lines]


def ruled_out(case: Case) -> Iterator[str]:
    bisection = case.snapshot.bisection
    if bisection and bisection.works_without:
        suspects = listed((culprit.name for culprit in bisection.culprits), 8)
        stopped = f"The search stopped with these still suspect: {suspects}."
        yield f"It works without your environment variables. {stopped}"
    elif bisection:
        count = bisection.candidates
        yield f"Ruled out: your {count} environment variables. It fails without them too."


def ask_for_help(case: Case) -> Fix:
    how = 'format = "json"' if case.session else "--format json"
    again = f"Run it again with {how}, and attach what it prints."
    return Fix(f"Ask for help, as jaxcheck could not tell why. {again}")
