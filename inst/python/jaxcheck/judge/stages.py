"""One line for each stage. A stage that could not be checked is skipped, never passed."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from jaxcheck.cuda import usage
from jaxcheck.cuda.case import Case
from jaxcheck.cuda.memory import bar, budgets
from jaxcheck.frameworks.jax.rules.option_values import unjudged
from jaxcheck.frameworks.keras.choice import backend_of, uses_keras
from jaxcheck.frameworks.torch import allocator
from jaxcheck.model.catalog import STAGES
from jaxcheck.model.report import Stage
from jaxcheck.model.snapshot import Gap
from jaxcheck.model.steps import OPERATIONS, Step
from jaxcheck.model.versions import shorten
from jaxcheck.records.hypothesis import Hypothesis
from jaxcheck.records.wording import listed, opening_of, place

State = tuple[str, str]  # status and summary, before any finding is counted

NOT_REACHED: State = ("skipped", "not reached")
NOT_NEEDED: State = ("skipped", "not needed on the CPU")


def stages_of(case: Case, findings: Sequence[Hypothesis], gaps: Sequence[Gap]) -> tuple[Stage, ...]:
    stages = []
    for name in STAGES:
        own = [f for f in findings if f.stage == name and f.severity != "note"]
        unchecked = [gap.reason for gap in gaps if gap.stage == name]
        status, summary = state_of(case, name)
        if own:
            status = "failed" if any(f.severity == "error" for f in own) else "warning"
            summary = own[0].title + (f", and {len(own) - 1} more" if own[1:] else "")
            if name == "memory" and (counted := usage.summary(case)):
                summary += f"; {counted}"
        if unchecked:
            summary = (f"{summary}; " if own else "") + f"could not check: {unchecked[0]}"
            status = status if own else "skipped"
        stages.append(Stage(name, status, summary))
    return tuple(stages)


def state_of(case: Case, stage: str) -> State:
    if case.snapshot.log:
        return "skipped", "not checked: this is a pasted text"
    return _STATES[stage](case)


def _session(case: Case) -> State:
    session, locks = case.session, case.locks
    if session is None:
        return "skipped", "not run from R"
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
    if session.opening:
        parts.append(f"checked as if you had run {opening_of(session)}"[:160])
    if session.not_copied:
        parts.append(f"could not check: could not copy {listed(session.not_copied)}")
    return "skipped" if session.not_copied else "passed", "; ".join(parts)


def _python(case: Case) -> State:
    python = case.python
    return (
        ("passed", f"{python.version} in {python.prefix or python.path}") if python else NOT_REACHED
    )


def _packages(case: Case) -> State:
    if case.snapshot.installation is None:
        return NOT_REACHED
    if case.version is None and not (case.python and case.backend in case.python.modules):
        return "failed", f"{case.label} is not installed"
    if case.package is None or case.lib_version is None:
        lacking = case.framework.binaries if case.package else case.backend
        return "skipped", f"could not check: {lacking} has no metadata here"
    build = case.installed.build(case.backend)
    is_read = build and (case.build or build.accelerator != "cuda")
    if case.backend != "jax" and not is_read:
        return (
            "skipped",
            f"could not check: {case.backend}'s files do not say what it was built for",
        )
    kind = f"for {case.vendor.name}'s hardware" if case.vendor else "for the CPU"
    if case.build:
        is_plugin = case.build.kind == "plugin"
        kind = f"with the CUDA {case.major} plugin" if is_plugin else f"for CUDA {case.major}"
    return "passed", f"{case.package.name} {case.version} {kind}"


def _settings(case: Case) -> State:
    if names := unjudged(case) * (Step.BACKEND not in case.passed) + allocator.unjudged(case):
        return "skipped", f"could not check: only {case.label} itself can judge {listed(names)}"
    return "passed", ""


def _off_the_gpu(case: Case) -> State | None:
    if case.vendor:
        return "skipped", f"not checked for {case.vendor.name}'s hardware"
    if not case.on_linux:
        return "skipped", f"not applicable on {case.host.system.replace('Darwin', 'macOS')}"
    return None if case.wants_gpu else NOT_NEEDED


def _driver(case: Case) -> State:
    if state := _off_the_gpu(case):
        return state
    if case.later:
        gpus, driver = case.options.target_gpu, case.options.target_driver
        targets = [gpus, driver and f"driver {driver}"]
        if any(targets) and case.build:
            return "passed", f"judged for {listed(filter(None, targets))}"
        return "skipped", "left for the machine with the GPU"
    if not case.local_gpus and case.driver.init and case.driver.init.uuids:
        return "passed", "CUDA starts; nvidia-smi gave no details"
    if not case.local_gpus:
        return "skipped", "could not check: nvidia-smi gave no answer"
    ceiling = f", runs CUDA up to {case.driver_cuda}" if case.driver_cuda else ""
    return "passed", f"{case.driver_version or 'version unknown'}{ceiling}"


def _libraries(case: Case) -> State:
    if state := _off_the_gpu(case):
        return state
    if case.build is None:
        return NOT_REACHED
    if case.snapshot.libraries is None:
        return "skipped", "could not check: this system cannot say which libraries would load"
    if not case.build.opens:
        return "skipped", f"could not check: this {case.label} carries CUDA's libraries its own way"
    files = {"cuBLAS": case.library("cublas"), "cuDNN": case.library("cudnn")}
    named = [
        f"{name} {shorten(lib.loaded.version)}".strip()
        for name, lib in files.items()
        if lib and lib.loaded
    ]
    own = all(lib and lib.through == "environment" for lib in files.values())
    return "passed", f"{listed(named)}, from the {'environment' if own else 'system'}"


def _not_run(case: Case) -> State:
    if case.options.quick:
        return "skipped", "not run in quick mode"
    if case.session_holds_gpu:
        return "skipped", "not run, as this session is using the GPU"
    return NOT_REACHED


def _when(case: Case) -> str:
    return "after a restart: " if case.settled else ""


def _backend(case: Case) -> State:
    seen, failure = case.rehearsal, case.failure
    if case.on_gpu_now:
        return "passed", f"running on {listed(case.started.devices)}"
    if failure and failure.name == Step.BACKEND:
        return "failed", f"{_when(case)}{case.label} does not start"
    if seen is None or seen.platform is None:
        return _not_run(case)
    if case.fell_back:
        return "failed", f"{_when(case)}{case.label} starts on the CPU"
    if seen.forced_cpu:
        return (
            "skipped",
            f"{case.label} starts on the CPU; CUDA is left for the machine with the GPU",
        )
    count = len(seen.devices)
    gpus = f"{count} GPU{'s' * (count > 1)}"
    where = gpus if seen.platform == "gpu" else f"the {seen.platform.upper()}"
    return "passed", f"{_when(case)}{case.label} starts on {where}"


def _memory(case: Case) -> State:
    if counted := usage.summary(case):
        return "passed", counted
    if state := _off_the_gpu(case):
        return state
    if case.later:
        return "skipped", "left for the machine with the GPU"
    if case.fell_back:
        return NOT_REACHED
    found = budgets(case)
    if not found and case.on_gpu_now:
        return "skipped", "this session has already taken its share"
    if not found:
        unreported = "skipped", "could not check: free memory is not reported"
        return unreported if case.gpus and case.build else NOT_REACHED
    tightest = min(found, key=lambda budget: budget.free - budget.reserved)
    share = case.framework.memory_share(case)
    amount = "nearly all" if share is None else f"{tightest.reserved} MiB"
    takes = "takes what it needs" if share == 0 else f"will reserve {amount}"
    return "passed", f"{bar(tightest)} {case.label} {takes} of {tightest.free} MiB free"


def _compute(case: Case) -> State:
    if case.failure and case.failure.name in OPERATIONS:
        return "failed", f"{_when(case)}a test calculation ({case.failure.name}) fails"
    if not set(OPERATIONS) <= case.passed:
        return _not_run(case)
    where = "" if case.rehearsal and case.rehearsal.platform == "gpu" else ", on the CPU"
    return (
        "passed",
        f"{_when(case)}{len(OPERATIONS)} test calculations give the right numbers{where}",
    )


def _keras(case: Case) -> State:
    version = case.installed.version("keras")
    if not case.options.keras:
        return "skipped", "left out, as you asked"
    if case.snapshot.installation is None:
        return NOT_REACHED
    if not uses_keras(case):
        return "skipped", "Keras 3 is not installed"
    if Step.KERAS in case.passed:
        selected = ", once that is selected" * (backend_of(case).name != case.backend)
        works = listed(step for step in (Step.DATA, Step.HUB) if step in case.passed)
        also = f"; {works} work{'s' * (' and ' not in works)}" * bool(works)
        return (
            "passed",
            f"{_when(case)}Keras {version} trains one step on {case.label}{selected}{also}",
        )
    if case.failure and case.failure.name == Step.KERAS:
        return "failed", f"{_when(case)}Keras {version} does not train"
    if case.backend not in (backend_of(case).name, case.options.backend):
        return "skipped", f"Keras {version} is not set to {case.label}"
    return _not_run(case)


_STATES: dict[str, Callable[[Case], State]] = {
    "session": _session,
    "python": _python,
    "packages": _packages,
    "settings": _settings,
    "driver": _driver,
    "libraries": _libraries,
    "backend": _backend,
    "memory": _memory,
    "compute": _compute,
    "keras": _keras,
}
