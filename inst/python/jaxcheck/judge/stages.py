"""One line for each stage. A stage that could not be checked is skipped, never passed."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

from jaxcheck.cuda import usage
from jaxcheck.cuda.case import Case
from jaxcheck.cuda.memory import bar, budgets
from jaxcheck.cuda.needs import Packaging
from jaxcheck.frameworks.keras.choice import backend_of, uses_keras
from jaxcheck.model.kinds import Outcome, Route, Severity, Stage, State, Takes
from jaxcheck.model.report import StageState
from jaxcheck.model.snapshot import Gap
from jaxcheck.model.steps import OPERATIONS, Step
from jaxcheck.model.versions import shorten
from jaxcheck.records.cause import Hypothesis
from jaxcheck.records.wording import counted, listed, opening_of, place


class Line(NamedTuple):
    """A stage's, before any finding is counted."""

    state: State
    summary: str
    doubt: str | None = None  # why it could not be checked


def _passed(summary: str) -> Line:
    return Line(State.PASSED, summary)


def _skipped(summary: str) -> Line:
    return Line(State.SKIPPED, summary)


def _unchecked(doubt: str, known: Sequence[str] = ()) -> Line:
    return Line(State.SKIPPED, "; ".join((*known, f"could not check: {doubt}")), doubt)


NOT_REACHED = _skipped("not reached")


def stages_of(
    case: Case, findings: Sequence[Hypothesis], gaps: Sequence[Gap]
) -> tuple[StageState, ...]:
    stages = []
    for name in Stage:
        own = [f for f in findings if f.stage == name and f.severity != Severity.NOTE]
        unchecked = [gap.reason for gap in gaps if gap.stage == name]
        status, summary, _ = state_of(case, name)
        if own:
            status = (
                State.FAILED if any(f.severity == Severity.ERROR for f in own) else State.WARNING
            )
            summary = own[0].title + (f", and {len(own) - 1} more" if own[1:] else "")
            if name == Stage.MEMORY and (used := usage.summary(case)):
                summary += f"; {used}"
        if unchecked:
            summary = (f"{summary}; " if own else "") + f"could not check: {unchecked[0]}"
            status = status if own else State.SKIPPED
        stages.append(StageState(name, status, summary))
    return tuple(stages)


def state_of(case: Case, stage: Stage) -> Line:
    if case.snapshot.log:
        return _skipped(f"not checked: this is {'one error' if case.session else 'a pasted text'}")
    return _STATES[stage](case)


def _session(case: Case) -> Line:
    session, locks = case.session, case.locks
    script = case.snapshot.script
    ran = (
        ["the script runs to its end"]
        if script and script.run and script.run.outcome == Outcome.PASSED
        else []
    )
    if session is None:
        return (
            _passed("; ".join(ran) or "the script's lines are in order")
            if script
            else _skipped("not run from R")
        )
    parts = [f"R {session.r_version}, reticulate {session.reticulate}"]
    variable = case.variable(session.chooser_variable)
    places = [f" ({place(o)})" for o in variable.origins if o.path] if variable else []
    if session.chosen_by:
        parts.append(f"Python chosen by {session.chosen_by}{''.join(places[:1])}")
    if locks:
        closed = {
            case.label: case.imported,
            "Keras's backend": locks.keras_backend,
            "the device": case.started.platform,
        }
        parts.append(f"settled until R restarts: {listed(['Python', *filter(closed.get, closed)])}")
    else:
        parts.append("Python has not started yet")
    parts += ran
    if session.opening and not (script and session.own_opening):
        parts.append(f"checked as if you had run {opening_of(session)}"[:160])
    if session.not_copied:
        return _unchecked(f"could not copy {listed(session.not_copied)}", parts)
    return _passed("; ".join(parts))


def _python(case: Case) -> Line:
    python = case.python
    return _passed(f"{python.version} in {python.prefix or python.path}") if python else NOT_REACHED


def _packages(case: Case) -> Line:
    if case.snapshot.installation is None:
        return NOT_REACHED
    if case.version is None and not (case.python and case.backend in case.python.modules):
        return Line(State.FAILED, f"{case.label} is not installed")
    if case.package is None or case.lib_version is None:
        lacking = case.framework.binaries if case.package else case.backend
        return _unchecked(f"{lacking} has no metadata here")
    build = case.installed.build(case.backend)
    is_read = build and (case.build or build.accelerator != "cuda")
    if not (is_read or case.framework.binaries):  # where its packages' names do not say
        return _unchecked(f"{case.backend}'s files do not say what it was built for")
    kind = f"for {case.vendor.name}'s hardware" if case.vendor else "for the CPU"
    if case.build:
        is_plugin = case.build.kind == Packaging.PLUGIN
        kind = f"with the CUDA {case.major} plugin" if is_plugin else f"for CUDA {case.major}"
    return _passed(f"{case.package.name} {case.version} {kind}")


def _settings(case: Case) -> Line:
    accepted = () if Step.BACKEND in case.passed else case.snapshot.accepted
    untried = (option.name for option in accepted if option.kind == Takes.UNKNOWN)
    if names := [*dict.fromkeys(untried), *case.framework.unjudged(case)]:
        return _unchecked(f"only {case.label} itself can judge {listed(names)}")
    return _passed("")


def _off_the_gpu(case: Case) -> Line | None:
    if case.vendor:
        return _skipped(f"not checked for {case.vendor.name}'s hardware")
    if not case.on_linux:
        return _skipped(f"not applicable on {case.host.system.replace('Darwin', 'macOS')}")
    return None if case.wants_gpu else _skipped("not needed on the CPU")


def _driver(case: Case) -> Line:
    if state := _off_the_gpu(case):
        return state
    if case.later:
        gpus, driver = case.options.target_gpu, case.options.target_driver
        targets = [gpus, driver and f"driver {driver}"]
        if any(targets) and case.build:
            return _passed(f"judged for {listed(filter(None, targets))}")
        return _skipped("left for the machine with the GPU")
    if not case.local_gpus and case.driver.init and case.driver.init.uuids:
        return _passed("CUDA starts; nvidia-smi gave no details")
    if not case.local_gpus:
        return _unchecked("nvidia-smi gave no answer")
    ceiling = f", runs CUDA up to {case.driver_cuda}" if case.driver_cuda else ""
    return _passed(f"{case.driver_version or 'version unknown'}{ceiling}")


def _libraries(case: Case) -> Line:
    if state := _off_the_gpu(case):
        return state
    if case.build is None:
        return NOT_REACHED
    if case.snapshot.libraries is None:
        return _unchecked("this system cannot say which libraries would load")
    if not case.build.opens:
        return _unchecked(f"this {case.label} carries CUDA's libraries its own way")
    files = {"cuBLAS": case.library("cublas"), "cuDNN": case.library("cudnn")}
    named = [
        f"{name} {shorten(lib.loaded.version)}".strip()
        for name, lib in files.items()
        if lib and lib.loaded
    ]
    own = all(lib and lib.through == Route.ENVIRONMENT for lib in files.values())
    return _passed(f"{listed(named)}, from the {'environment' if own else 'system'}")


def _not_run(case: Case) -> Line:
    if case.options.quick:
        return _skipped("not run in quick mode")
    if case.session_holds_gpu:
        return _skipped("not run, as this session is using the GPU")
    return NOT_REACHED


def _when(case: Case) -> str:
    return "after a restart: " if case.settled else ""


def _backend(case: Case) -> Line:
    seen, failure = case.rehearsal, case.failure
    if case.on_gpu_now:
        return _passed(f"running on {listed(case.started.devices)}")
    if failure and failure.name == Step.BACKEND:
        return Line(State.FAILED, f"{_when(case)}{case.label} does not start")
    if seen is None or seen.platform is None:
        return _not_run(case)
    if case.fell_back:
        return Line(State.FAILED, f"{_when(case)}{case.label} starts on the CPU")
    if seen.forced_cpu:
        return _skipped(
            f"{case.label} starts on the CPU; CUDA is left for the machine with the GPU"
        )
    gpus = counted(len(seen.devices), "GPU")
    where = gpus if seen.platform == "gpu" else f"the {seen.platform.upper()}"
    return _passed(f"{_when(case)}{case.label} starts on {where}")


def _memory(case: Case) -> Line:
    if used := usage.summary(case):
        return _passed(used)
    if state := _off_the_gpu(case):
        return state
    if case.later:
        return _skipped("left for the machine with the GPU")
    if case.fell_back:
        return NOT_REACHED
    found = budgets(case)
    if not found and case.on_gpu_now:
        return _skipped("this session has already taken its share")
    if not found:
        unreported = _unchecked("free memory is not reported")
        return unreported if case.gpus and case.build else NOT_REACHED
    tightest = min(found, key=lambda budget: budget.free - budget.reserved)
    share = case.framework.memory_share(case)
    amount = "nearly all" if share is None else f"{tightest.reserved} MiB"
    takes = "takes what it needs" if share == 0 else f"will reserve {amount}"
    return _passed(f"{bar(tightest)} {case.label} {takes} of {tightest.free} MiB free")


def _compute(case: Case) -> Line:
    if case.failure and case.failure.name in OPERATIONS:
        return Line(State.FAILED, f"{_when(case)}a test calculation ({case.failure.name}) fails")
    if not set(OPERATIONS) <= case.passed:
        return _not_run(case)
    where = "" if case.rehearsal and case.rehearsal.platform == "gpu" else ", on the CPU"
    return _passed(
        f"{_when(case)}{len(OPERATIONS)} test calculations give the right numbers{where}"
    )


def _keras(case: Case) -> Line:
    version = case.installed.version("keras")
    if not case.options.keras:
        return _skipped(
            "not used by the script" if case.snapshot.script else "left out, as you asked"
        )
    if case.snapshot.installation is None:
        return NOT_REACHED
    if not uses_keras(case):
        return _skipped("Keras 3 is not installed")
    if Step.KERAS in case.passed:
        selected = ", once that is selected" if backend_of(case).name != case.backend else ""
        works = listed(step for step in (Step.DATA, Step.HUB) if step in case.passed)
        also = f"; {works} work{'s' if ' and ' not in works else ''}" if works else ""
        return _passed(
            f"{_when(case)}Keras {version} trains one step on {case.label}{selected}{also}"
        )
    if case.failure and case.failure.name == Step.KERAS:
        return Line(State.FAILED, f"{_when(case)}Keras {version} does not train")
    if case.backend not in (backend_of(case).name, case.options.backend):
        return _skipped(f"Keras {version} is not set to {case.label}")
    return _not_run(case)


_STATES: dict[Stage, Callable[[Case], Line]] = {
    Stage.SESSION: _session,
    Stage.PYTHON: _python,
    Stage.PACKAGES: _packages,
    Stage.SETTINGS: _settings,
    Stage.DRIVER: _driver,
    Stage.LIBRARIES: _libraries,
    Stage.BACKEND: _backend,
    Stage.MEMORY: _memory,
    Stage.COMPUTE: _compute,
    Stage.KERAS: _keras,
}
