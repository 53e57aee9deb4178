"""What went wrong in the rehearsal. The judge keeps these only where no rule names a cause."""

from __future__ import annotations

import re
from collections.abc import Iterator

from jaxcheck.cuda.case import Case
from jaxcheck.frameworks.common.signatures import HARMLESS
from jaxcheck.frameworks.jax.signatures import NO_JAXLIB
from jaxcheck.model.fix import Fix
from jaxcheck.model.kinds import Outcome, Stage
from jaxcheck.model.steps import OPERATIONS, Step
from jaxcheck.records.hypothesis import Basis, Hypothesis, propose, rule
from jaxcheck.records.remedies import change_variable, drop_entry, longer_wait
from jaxcheck.records.signatures import find_messages
from jaxcheck.records.wording import Key, listed, quoted, setting, who_set

_STEPS = {
    Step.LAUNCH: ("launch-failed", "the start of jaxcheck's test run"),
    Step.OPENING: ("setup-failed", "the first lines of R code"),
    Step.PYTHON: ("python-embedding-failed", "Python's start inside R"),
    Step.SETUP: ("setup-failed", "the setup code"),
    Step.IMPORT: ("import-failed", "the import of {}"),
    Step.BACKEND: ("backend-failed", "the start of {}'s backend"),
    Step.KERAS: ("keras-failed", "a Keras training step"),
    Step.DATA: ("keras-failed", "a tf.data batch"),
    Step.HUB: ("keras-failed", "the import of keras-hub"),
    Step.TRANSFER: ("compute-failed", "a test copy of data to the device and back"),
    Step.MATMUL: ("compute-failed", "a test multiplication of matrices (matmul)"),
    Step.CONVOLUTION: ("compute-failed", "a test convolution"),
    Step.SOLVE: ("compute-failed", "a test solution of equations (solve)"),
}
_COMPLAINT = re.compile(
    r"^(\S*(Error|Exception)\b|[EF]\d{4} |\S+ \S+: [EF] |Could not load|"
    r".*(UserWarning: CUDA|Could not load dynamic library 'libcu|Cannot dlopen))"
)
_LOG_PREFIX = re.compile(r"^([EFWI]\d{4} |\d{4}-\d\d-\d\d \S+ [EFWI] ).*?\] |^.*UserWarning: ")
_NOISE = ("could not be translated", "Jax plugin configuration error")


def describe_step(case: Case, step: Step) -> str:
    return _STEPS[step][1].format(case.label)


def _is_noise(line: str) -> bool:
    return any(noise in line for noise in _NOISE) or bool(find_messages([line], HARMLESS))


def what_it_said(case: Case) -> tuple[str, ...]:
    """The line of the failure that users see and search for, and whether to believe it."""
    lines = [line for line in case.output.splitlines() if not _is_noise(line)]
    complaints = [_LOG_PREFIX.sub("", line) for line in lines if _COMPLAINT.match(line)]
    said = []
    if complaints:
        message = re.sub(r"^\S*(Error|Exception): ", "", complaints[-1]).partition(
            " (you may need to"
        )[0]
        said.append(f'The error that you would see: "{message[:300]}"')
    if NO_JAXLIB in case.output and case.build:
        said.append(f'JAX says that "a {NO_JAXLIB}". That is false: it is installed.')
    return tuple(said)


def crash(case: Case) -> list[str]:
    """A process that dies leaves no message, so how it died is all that users can search for."""
    failure = case.failure
    if failure is None or failure.outcome != Outcome.CRASHED:
        return []
    known_as = " That is a segfault (segmentation fault)." * ("SIGSEGV" in failure.detail)
    return [f"The process ended with {failure.detail}, in the step `{failure.name}`.{known_as}"]


def _last_words(case: Case) -> list[str]:
    """The last of what was logged, then the start of the exception."""
    failure = case.failure
    raised = failure.detail.splitlines() if failure and failure.outcome == Outcome.RAISED else []
    logged = case.rehearsal.output.splitlines() if case.rehearsal else []
    logged = [line for line in logged if not find_messages([line], HARMLESS)]
    if raised:
        logged = [line for line in logged if _COMPLAINT.match(line)]
    logged, raised = ([_LOG_PREFIX.sub("", x)[:300] for x in part] for part in (logged, raised))
    last = raised[:1] or logged[-1:]
    lines = dict.fromkeys((*logged[-5:], *raised[:3]))
    return [Key(line) if [line] == last else line for line in lines]


def _ruled_out(case: Case) -> list[str]:
    bisection = case.snapshot.bisection
    if bisection is None:
        return []
    if not bisection.works_without:
        return [
            f"Ruled out: your {bisection.candidates} environment variables. It fails without "
            "them too."
        ]
    suspects = listed((culprit.name for culprit in bisection.culprits), 8)
    return [
        "It works without your environment variables. The search stopped with these still "
        f"suspect: {suspects}."
    ]


@rule(Stage.BACKEND)
def variables_are_harmless(case: Case) -> Iterator[Hypothesis]:
    bisection = case.snapshot.bisection
    if bisection is None or not bisection.complete or not bisection.culprits:
        return
    step = case.failure.name if case.failure else Step.BACKEND
    evidence = [
        f"Found by experiment, in {bisection.rehearsals} test runs: {describe_step(case, step)} "
        "fails with this, and works without it."
    ]
    if len(bisection.culprits) > 1 or len(bisection.culprits[0].entries) > 1:
        evidence.append("These fail only together, so removing one is enough.")
    fixes: list[Fix] = []
    for name, entries in ((culprit.name, culprit.entries) for culprit in bisection.culprits):
        variable = case.variable(name)
        for entry in entries:
            evidence += [f"{name} holds {quoted(entry)}", *who_set(case, name, entry)]
            fixes += drop_entry(case, name, entry)
        if not entries:
            evidence += [setting(variable) if variable else name, *who_set(case, name)]
            fixes += change_variable(case, name, None, f"Unset {name}.")
    spare = [fix for fix in fixes if fix.goal][1:]  # removing one is enough
    fixes = [fix for fix in fixes if fix not in spare]
    names = [culprit.name for culprit in bisection.culprits]
    title = f"{listed(names)} {'makes' if len(names) == 1 else 'make'} {case.label} fail"
    yield propose(
        "variable-breaks-jax",
        title,
        *evidence,
        *fixes,
        breaks=(step,),
    )


def ask_for_help(case: Case) -> Fix:
    how = 'format = "json"' if case.session else "--format json"
    return Fix(
        f"Ask for help, as jaxcheck could not tell why. Run it again with {how}, and attach what "
        "it prints."
    )


@rule(Stage.BACKEND)
def rehearsal_succeeds(case: Case) -> Iterator[Hypothesis]:
    failure = case.failure
    if failure is None:
        if case.fell_back:
            title = f"{case.label} falls back to the CPU"
            evidence = [*(_last_words(case) or ["It gave no message."]), *_ruled_out(case)]
            yield propose(
                "backend-on-cpu",
                title,
                *evidence,
                ask_for_help(case),
                breaks=(Step.BACKEND,),
                basis=Basis.SYMPTOM,
            )
        return
    finding_id, doing = _STEPS[failure.name][0], describe_step(case, failure.name)
    fix, evidence = ask_for_help(case), _last_words(case)
    if failure.outcome == Outcome.WRONG:
        finding_id = "compute-wrong-values" if failure.name in OPERATIONS else finding_id
        title, evidence = (
            f"{case.label} gives wrong numbers for {doing}",
            [f"Compared with NumPy's result, {failure.detail}."],
        )
    elif failure.outcome == Outcome.TIMEOUT:
        title, fix = f"jaxcheck's test run {failure.detail}, during {doing}", longer_wait(case)
    elif failure.outcome == Outcome.CRASHED:
        title = f"The process crashed during {doing}"
        evidence = [*crash(case), *evidence]
    else:
        title = f"An error stopped {doing}"
    if finding_id == "setup-failed" and failure.outcome == Outcome.RAISED:
        fix = Fix("Correct those lines, or the package that they load, and try again.")
    evidence += _ruled_out(case)
    yield propose(
        finding_id,
        title,
        *evidence,
        fix,
        breaks=(failure.name,),
        basis=Basis.SYMPTOM,
    )
