"""What came of running all of the script."""

from __future__ import annotations

import os

from jaxcheck.cuda.case import Case
from jaxcheck.model.fix import Fix
from jaxcheck.model.kinds import Outcome, Severity, Stage
from jaxcheck.model.script import Run, Script
from jaxcheck.records.cause import AFTER_CAUSES, At, Found
from jaxcheck.records.wording import Detail, Key, listed

from .order import OfScript

_CRASHES = {
    "SIGSEGV": "That is a segfault: native code used memory that was not its own.",
    "SIGKILL": "Something ended it from outside. Most often the system does, when RAM runs out.",
    "SIGABRT": "A native library gave up. The last lines that it printed may say why.",
    "SIGILL": "A native library used an instruction that this processor lacks.",
}


def _state(run: Run) -> list[str]:
    frames = [f"Python was at {frame}" for frame in run.traceback[-1:]]
    frames += (Detail(f"called from {frame}") for frame in reversed(run.traceback[:-1]))
    latest = listed(map(os.path.basename, reversed(run.libraries)), 8)
    loaded = f"Native libraries then loaded, the latest first: {latest}."
    shown = loaded if run.outcome == Outcome.CRASHED else Detail(loaded)
    return [*frames, *([shown] if latest else [])]


class ScriptRunFailed(OfScript, id="script-run-failed", at=At.WORK):
    title = "The script {ended} {where}"
    meaning = """jaxcheck ran all of the script, and it raised an error or crashed. Any finding
    before this one may be the cause. The JSON report lists the native libraries then loaded."""
    advice = "Look at that line. To ask for help, attach this report as JSON."
    stage = Stage.SESSION

    def test_in(self, case: Case, script: Script) -> Found:
        run = script.run
        if run is None or run.outcome not in (Outcome.RAISED, Outcome.CRASHED):
            return
        first, *rest = run.detail.splitlines() or ["It gave no message."]
        if run.outcome == Outcome.CRASHED:
            first = f"It ended with {first}. {_CRASHES.get(first.split()[-1], '')}".strip()
        yield self.found(
            Key(first),
            *rest,
            *_state(run),
            ended="crashed" if run.outcome == Outcome.CRASHED else "stopped with an error",
            where=f"at {run.place}" if run.place else "before its first line",
        )._replace(doubt=AFTER_CAUSES)


class ScriptStillRunning(OfScript, id="script-still-running", at=At.WORK):
    title = "The script was still running after {seconds}, at {place:its start}"
    meaning = """jaxcheck ended the run when its time was up. That is no failure: the script may
    have been working. If it hangs, the report says where."""
    advice = "If that line should not take so long, it is where the script hangs."
    severity = Severity.NOTE
    stage = Stage.SESSION

    def test_in(self, case: Case, script: Script) -> Found:
        if script.run and script.run.outcome == Outcome.TIMEOUT:
            longer = Fix(f"{self.advice} Otherwise give it a longer timeout.")
            yield self.found(
                *_state(script.run), longer, seconds=script.run.detail, place=script.run.place
            )
