"""What went wrong, where no other record says why."""

from __future__ import annotations

from jaxcheck.cuda.case import Case
from jaxcheck.model.fix import Fix
from jaxcheck.model.kinds import Device, Discovery, Outcome, Severity, Stage
from jaxcheck.model.snapshot import Failure, StepRun
from jaxcheck.model.steps import OPERATIONS, WITH_KERAS, Step
from jaxcheck.records.cause import About, At, Basis, Cause, Fixes, Found, Hypothesis, Slots
from jaxcheck.records.messages import Guess, Vague
from jaxcheck.records.remedies import change_variable, drop_entry, longer_wait, shell_fix
from jaxcheck.records.wording import Key, blamed, listed, opening_of, quoted, who_set

from .misfits import DependencyUnmet
from .test_run import ask_for_help, crash, describe_step, last_words, ruled_out


class VariableBreaksJax(Cause, id="variable-breaks-jax", at=At.EXPERIMENT):
    title = "{variables} {framework} fail"
    meaning = """No rule explained the failure, so jaxcheck ran again with fewer and fewer
    variables. The failure comes back with the ones in the report, and goes away without them."""
    advice = "Unset the variable or drop the entry, and remove the line that sets it."
    basis = Basis.EXPERIMENT

    def test(self, case: Case) -> Found:
        bisection = case.snapshot.bisection
        if bisection is None or not bisection.complete or not bisection.culprits:
            return
        step, culprits = case.failure.name if case.failure else Step.BACKEND, bisection.culprits
        evidence = [
            f"Found by experiment, in {bisection.rehearsals} test runs: "
            f"{describe_step(case, step)} fails with this, and works without it."
        ]
        if culprits[1:] or culprits[0].entries[1:]:
            evidence.append("These fail only together, so removing one is enough.")
        fixes: list[Fix] = []
        for name, entries in ((culprit.name, culprit.entries) for culprit in culprits):
            for entry in entries:
                evidence += [f"{name} holds {quoted(entry)}", *who_set(case, name, entry)]
                fixes += drop_entry(case, name, entry)
            if not entries:
                evidence += blamed(case, name) if case.variable(name) else [name]
                fixes += change_variable(case, name, None, f"Unset {name}.")
        spare = [fix for fix in fixes if fix.goal][1:]  # removing one is enough
        names = f"{listed(c.name for c in culprits)} {'make' if culprits[1:] else 'makes'}"
        kept = (fix for fix in fixes if fix not in spare)
        yield self.found(*evidence, *kept, breaks=(step,), variables=names)


class StepFailed(Cause):
    """A failure in one of `breaks`. The judge folds it into any cause that predicted it."""

    title = "An error stopped {doing}"
    advice = "Read the error in the report, and attach the JSON report when you ask for help."
    basis = Basis.SYMPTOM

    def claims(self, failure: StepRun) -> bool:
        return failure.outcome != Outcome.WRONG or failure.name not in OPERATIONS

    def test(self, case: Case) -> Found:
        failure = case.failure
        if not (failure and failure.name in self.breaks and self.claims(failure)):
            return
        doing, title = describe_step(case, failure.name), None
        parts: list[str | Fix] = [*crash(case), *last_words(case)]
        if case.rehearsal and case.rehearsal.place:
            parts.append(Key(f"The script was at {case.rehearsal.place}."))
        if failure.outcome == Outcome.WRONG:
            title = f"{case.label} gives wrong numbers for {doing}"
            parts = [f"Compared with NumPy's result, {failure.detail}."]
        elif failure.outcome == Outcome.TIMEOUT:
            title = f"jaxcheck's test run {failure.detail}, during {doing}"
            parts.append(longer_wait(case))
        elif failure.outcome == Outcome.CRASHED:
            title = f"The process crashed during {doing}"
        found = self.found(
            *parts, *ruled_out(case), breaks=(failure.name,), doing=doing, title=title
        )
        yield DependencyUnmet().traced(case, found)

    def remedy(self, case: Case, slots: Slots) -> Fixes:
        return [ask_for_help(case)] if case.shows_absence else [run_a_diagnosis(case)]


def run_a_diagnosis(case: Case) -> Fix:
    summary = "Run this on that machine, and send back what it prints."
    if case.is_own_error:
        summary = "Run a diagnosis, which tries the set-up in a copy of this session."
    if case.log.of_r_torch:
        return Fix(summary, command="torch::install_torch_sitrep(); sessionInfo()", language="r")
    summary += " If it finds nothing, look to the code or its data."
    if case.from_r:
        return Fix(summary, command="jaxcheck::diagnose()", language="r")
    return shell_fix(
        summary, f"jaxcheck --backend {case.backend}" if case.knows_backend else "jaxcheck"
    )


class SetupFailed(StepFailed, id="setup-failed", at=At.SESSION):
    meaning = """The first lines of the test run raised an error, crashed or hung. They are your
    setup code, or by default the lines that load keras3."""
    advice = "Correct those lines, or the package that they load, and try again."
    breaks = (Step.OPENING, Step.SETUP)

    def test(self, case: Case) -> Found:
        yield from super().test(case)
        session = case.session
        if (
            session
            and session.discovery == Discovery.SETUP_FAILED
            and not (case.python and case.python.failure)
        ):
            title = f"The script's first lines fail: {opening_of(session)}"[:120]
            title = "One of the script's set-up lines fails" if case.snapshot.script else title
            title = (
                title
                if session.opening or case.snapshot.script
                else "A copy of this R session could not be started"
            )
            leave = "" if case.snapshot.script else " To leave keras3 out: diagnose(keras = FALSE)"
            fix = Fix(self.advice + leave)
            said = session.discovery_output.splitlines()[-8:]
            found = self.found(*said, fix, breaks=(), device=Device.UNKNOWN, title=title)
            yield found._replace(basis=Basis.FACTS)

    def remedy(self, case: Case, slots: Slots) -> Fixes:
        raised = case.failure and case.failure.outcome == Outcome.RAISED
        return () if raised else super().remedy(case, slots)


class LaunchFailed(StepFailed, id="launch-failed", at=At.EARLY_FAILURE):
    meaning = "The test run's process ended or hung before its first step."
    breaks = (Step.LAUNCH,)


class PythonEmbeddingFailed(StepFailed, id="python-embedding-failed", at=At.EARLY_FAILURE):
    meaning = "reticulate could not start this Python inside R, for a reason that no rule explains."
    advice = "Read the error in the report. Updating reticulate often helps."
    stage = Stage.SESSION
    breaks = (Step.PYTHON,)


class ImportFailed(StepFailed, id="import-failed", at=At.EARLY_FAILURE):
    meaning = """The framework's import raised an error, crashed or hung, for a reason that no rule
    explains."""
    advice = "Read the error in the report. A fresh environment often helps."
    stage = Stage.PACKAGES
    breaks = (Step.IMPORT,)

    tf_runtime = Guess(
        r"Failed to load the native TensorFlow runtime",
        "Failed to load the native TensorFlow runtime.",
        by="tensorflow",
        vague=Vague.STEP,
        doing="the import of TensorFlow",
    )


class BackendFailed(StepFailed, id="backend-failed", at=At.FAILURE):
    meaning = """The framework raised an error, crashed or hung while starting its backend, for a
    reason that no rule explains."""
    breaks = (Step.BACKEND,)

    no_backend = Guess(
        r"RuntimeError: Unable to initialize backend '",
        "RuntimeError: Unable to initialize backend 'cuda'",
        by="jax",
        shows=Device.NONE,
        vague=Vague.END,
        doing="the start of JAX's backend",
    )


class BackendOnCpu(StepFailed, id="backend-on-cpu", at=At.FAILURE):
    title = "{framework} falls back to the CPU"
    meaning = """The framework started on the CPU although a GPU is expected, for a reason that no
    rule explains."""
    breaks = (Step.BACKEND,)

    def test(self, case: Case) -> Found:
        if case.fell_back and not case.failure:
            yield self.found(*(last_words(case) or ["It gave no message."]), *ruled_out(case))


class ComputeWrongValues(StepFailed, id="compute-wrong-values", at=At.WORK):
    meaning = """A small computation on the device gave other numbers than NumPy, by more than 1%.
    Rounding does not explain that. Faulty hardware, a bad compiler release or a simulated driver
    can."""
    advice = "Do not trust results from this device. Try a fresh environment, then another GPU."
    breaks = OPERATIONS

    def claims(self, failure: StepRun) -> bool:
        return failure.outcome == Outcome.WRONG


class ComputeFailed(StepFailed, id="compute-failed", at=At.WORK):
    meaning = """The framework started, but a transfer, a matrix product, a convolution or a solve
    raised an error, crashed or hung, for a reason that no rule explains."""
    breaks = OPERATIONS


class KerasFailed(StepFailed, id="keras-failed", at=At.WORK):
    meaning = """The backend works, but Keras could not load or train one step, or tf.data or
    keras-hub failed, for a reason that no rule explains."""
    advice = "Read the error in the report. Upgrading Keras often helps."
    stage = Stage.KERAS
    breaks = WITH_KERAS


class UnexplainedError(Cause, id="unexplained-error", at=At.WORK):
    title = "{what} failed{when:}, and the {source:text} does not show why"
    meaning = """No message in jaxcheck's table explains this error. Its stage is a guess from the
    error's words."""
    advice = "Run `jaxcheck`, or jaxcheck::diagnose(), where the error arose."
    basis = Basis.MESSAGE
    without_python = True

    def of(self, case: Case, failure: Failure) -> Hypothesis:
        when = {
            Stage.SESSION: " while R chose its Python",
            Stage.PACKAGES: " while packages were loaded",
            Stage.BACKEND: " as the GPU was started",
            Stage.MEMORY: " for want of memory",
        }
        return self.found(
            f"The {case.source} says: {failure.line}",
            *(failure.explanation[1:] if case.is_own_error else ()),
            source=case.source,
            severity=None if failure.fatal else Severity.WARNING,
            about=About(stage=failure.stage),
            what=failure.library or "Something",
            when=" while packages were installed"
            if failure.installing
            else when.get(failure.stage),
        )

    def remedy(self, case: Case, slots: Slots) -> Fixes:
        yield run_a_diagnosis(case)


class NotChecked(Cause, id="not-checked", at=At.WORK):
    title = "jaxcheck could not check: {stages}"
    meaning = """No fault was found, but something that the verdict rests on could not be checked.
    The finding takes the stage of the first such thing. It is an error where a GPU is demanded (gpu
    or gpu-later), and otherwise a warning. A CUDA that is only newer than jaxcheck's tables is
    always a warning."""
    advice = """After a quick diagnosis, run a full one. Otherwise the evidence says what was in the
    way."""
    stage = Stage.BACKEND
    device = Device.UNKNOWN

    def remedy(self, case: Case, slots: Slots) -> Fixes:
        why = f"It starts {case.label}, and may settle this."
        full = Fix(f"Run a full diagnosis, without quick mode. {why}")
        yield full if case.options.quick else ask_for_help(case)
