"""Run the probe in a copy of the Subject, and read its journal."""

from __future__ import annotations

import json
import os
import re
import time
from collections.abc import Callable
from typing import Any, NamedTuple

from jaxcheck.cuda.releases import DRIVER_LIBRARY, component_of
from jaxcheck.frameworks.keras.choice import backend_of
from jaxcheck.frameworks.keras.tables import KERAS_BACKENDS
from jaxcheck.frameworks.table import case_of
from jaxcheck.model.backends import LABELS
from jaxcheck.model.encoding import text_of
from jaxcheck.model.kinds import Outcome
from jaxcheck.model.locking import framework_of
from jaxcheck.model.options import Options
from jaxcheck.model.progress import Progress
from jaxcheck.model.script import Act, Line, spelt
from jaxcheck.model.snapshot import Clash, Rehearsal, Snapshot, StepRun
from jaxcheck.model.steps import Step
from jaxcheck.model.subject import Subject
from jaxcheck.model.variables import READ_BY_C
from jaxcheck.system.children import Children, Mailbox, Result, describe_exit
from jaxcheck.system.files import read_text, same_file
from jaxcheck.system.loader import Loader
from jaxcheck.system.probing import CORE, new_file, probe_arguments, tail

STEP_DEADLINE = 120  # a first import from a cold disk can take a minute

_FRAME = re.compile(r'(?m)^  File "(.+)", line (\d+) in (.+)$')  # as faulthandler writes it
_LIBRARY_OPENED = re.compile(r"(?m)^.*\] Successfully opened dynamic library .*$")

# For the progress line. The other steps are the operations.
_DOING = {
    Step.OPENING: "starting a copy of R",
    Step.PYTHON: "starting Python",
    Step.SETUP: "running your setup code",
    Step.IMPORT: "loading {}",
    Step.BACKEND: "starting {}",
    Step.KERAS: "training a tiny Keras model",
    Step.DATA: "reading a batch of data",
    Step.HUB: "loading keras-hub",
}


class Aim(NamedTuple):
    backend: str
    want_gpu: bool
    force_cpu: bool
    keras: bool
    keras_file_backend: str | None
    select_for_keras: bool
    modules: tuple[str, ...]
    driver_compiles: bool  # the build has no machine code for the GPU


def aim_of(snapshot: Snapshot) -> Aim:
    case = case_of(snapshot)
    # A `gpu-later` check may use a GPU that is here, unless it is about another machine.
    gpu_here = case.driver.init and case.driver.init.uuids
    force_cpu = case.later and (case.options.has_target or not gpu_here)
    modules = tuple(snapshot.python.modules if snapshot.python else ())
    # A name that Keras does not know must be left to fail.
    is_sound = backend_of(case).name in KERAS_BACKENDS
    build = None if force_cpu else case.gpu_build
    return Aim(
        backend=case.backend,
        want_gpu=case.wants_gpu and not (force_cpu or case.system_bars_gpu),
        force_cpu=force_cpu,
        keras=snapshot.options.keras and "keras" in modules,
        keras_file_backend=snapshot.keras_file.backend if snapshot.keras_file else None,
        select_for_keras=case.options.backend == case.backend and is_sound,
        modules=modules,
        driver_compiles=any(build and not build.has_machine_code(g.capability) for g in case.gpus),
    )


class Observed(NamedTuple):
    rehearsal: Rehearsal
    facts: dict[str, Any]  # the variables at each point, and who set them


def rehearse(
    subject: Subject, options: Options, aim: Aim, children: Children, progress: Progress
) -> Observed:
    scratch = new_file(children.scratch, "rehearsal")
    os.mkdir(scratch)
    session = subject.session
    plan = {
        **aim._asdict(),
        "scratch": scratch,
        "journal": os.path.join(scratch, "journal"),
        "crash": os.path.join(scratch, "crash"),
        "all_gpus": options.all_gpus,
        "last_step": subject.last_step,
        "setup": None if subject.script else subject.setup,
        "has_script": subject.script is not None,
        **_script_lines(subject, aim),
        "core": os.path.dirname(CORE),
        "python": subject.python,
        "opening": session.opening
        if session and not (subject.script and session.own_opening)
        else (),
        "preload": subject.preload,
        "copy_libraries": subject.mapped if subject.python_env is None else (),
        "late_changes": dict(subject.late_changes),
        "session_loader_path": subject.env.get("LD_LIBRARY_PATH"),
    }
    command = subject.r_command or [subject.python or "", *probe_arguments("rehearse")]
    env = {**subject.child_env(), "TMPDIR": scratch}
    given = subject.r_input + json.dumps(plan).encode() + b"\n"

    def show(step: Step) -> None:
        progress(_DOING.get(step, "checking that {} computes").format(LABELS[aim.backend]))

    with Mailbox(os.path.join(scratch, "journal")) as mailbox:
        journal = _Journal(mailbox, options.deadline(STEP_DEADLINE), show)
        result = children.run(command, env, subject.cwd, journal.overdue, given)
        steps, facts = journal.read(result)
    if stack := _FRAME.findall(read_text(os.path.join(scratch, "crash"))):
        facts["traces"].append(_trace_of_crash(stack, result))
    censor = subject.censor(facts.get("opened_env", {}), facts.get("final_env", {}))
    mapped = (path for path in facts.get("mapped", ()) if _is_of_interest(os.path.basename(path)))
    rehearsal = Rehearsal(
        steps=tuple(step._replace(detail=tail(censor(step.detail), 8)) for step in steps),
        platform=facts.get("platform"),
        devices=tuple(facts.get("devices", ())),
        output=tail(censor(_LIBRARY_OPENED.sub("", result.output))),
        mapped=tuple(mapped),
        imported=tuple(facts.get("imported", ())),
        keras_backend=facts.get("keras_backend"),
        forced_cpu=aim.force_cpu,
        place=facts.get("place") or None,
        line_errors={place: tail(censor(text), 4) for place, text in facts["line_errors"].items()},
    )
    return Observed(rehearsal, facts)


def _trace_of_crash(stack: list[tuple[str, str, str]], result: Result) -> dict[str, object]:
    frames = [(file, int(line), function) for file, line, function in stack]
    errors = [describe_exit(result.status or 0)]
    return {"frames": frames, "used": [], "errors": errors, "kinds": [], "missing": None}


def _script_lines(subject: Subject, aim: Aim) -> dict[str, list[dict[str, object]]]:
    """Those that R runs before Python starts, and the rest."""
    early, later = subject.script.split_at_python() if subject.script else ([], [])

    def planned(line: Line, is_early: bool) -> dict[str, object]:
        language, code = line.language, line.code
        if line.act == Act.SET and line.name in READ_BY_C and not is_early:
            language = "python"  # to the same effect, and there the probe sees it
            code = f"import os; {spelt(line.act, language, line.name, line.value)}"
        is_import = line.act == Act.IMPORT and framework_of(line) in (aim.backend, "keras")
        fields = {"place": line.place, "optional": line.optional, "imports_backend": is_import}
        return {**fields, "language": language, "code": code}

    def is_due(line: Line) -> bool:
        return bool(line.code) and (line.act != Act.IMPORT or line.module in aim.modules)

    return {
        "early_lines": [planned(line, True) for line in early if is_due(line)],
        "lines": [planned(line, False) for line in later if is_due(line)],
    }


def find_clash(rehearsal: Rehearsal, loader: Loader) -> Clash | None:
    """From the loader's complaint: did R's copy of a library stand in for Python's own?"""
    said = "\n".join((rehearsal.output, *(step.detail for step in rehearsal.steps)))
    old = re.search(r"(/[^:\n]+): version [`'](\S+)' not found \(required by (/.+?)\)", said)
    lacking = re.search(r"(/[^:\n]+): undefined symbol: (\S+)", said)
    if not old and not lacking:
        return None
    needed_by, lacks = (
        (old[3], old[2]) if old else (lacking[1], lacking[2]) if lacking else ("", "")
    )
    outside_r = loader.subject._replace(session=None, preload=())
    alone = Loader(loader.program, outside_r, loader.children, loader.seconds).trace(needed_by, [])
    if any(unmet.symbol == lacks.rstrip(",") for unmet in alone.unmet):
        return Clash(old[1], needed_by, lacks) if old else None
    for soname, own in alone.paths.items():
        for loaded in [old[1]] if old else rehearsal.mapped:
            if os.path.basename(loaded).startswith(soname) and not same_file(loaded, own):
                return Clash(loaded, needed_by, lacks, own)
    return None


def _is_of_interest(name: str) -> bool:
    others = re.match(r"lib(stdc\+\+|crypto|ssl|c10|torch|python)", name)
    return bool(others or component_of(name) or name.startswith(DRIVER_LIBRARY[:-1]))


class _Journal:
    def __init__(self, mailbox: Mailbox, seconds: float, progress: Callable[[Step], None]) -> None:
        self.mailbox = mailbox
        self.seconds = seconds
        self.progress = progress
        self.size = 0
        self.since = time.monotonic()

    def _events(self) -> list[dict[str, Any]]:
        lines = self.mailbox.read().split(b"\n")
        return [json.loads(text_of(line)) for line in lines[:-1]]  # the last is unfinished

    def overdue(self) -> bool:
        """Each step has its own deadline, so a slow machine is not mistaken for a hung one."""
        size = len(self.mailbox.read())
        if size != self.size:
            self.size, self.since = size, time.monotonic()
            started = [event["start"] for event in self._events() if "start" in event]
            if started:
                self.progress(Step(started[-1]))
        return time.monotonic() - self.since > self.seconds

    def read(self, result: Result) -> tuple[tuple[StepRun, ...], dict[str, Any]]:
        steps: list[StepRun] = []
        facts: dict[str, Any] = {"line_errors": {}, "traces": []}
        unfinished: Step | None = Step.LAUNCH
        for event in self._events():
            facts.update(event.get("facts", {}))
            if "line_error" in event:
                facts["line_errors"][facts["place"]] = event["line_error"]
            elif "trace" in event:
                facts["traces"].append(event["trace"])
            elif "start" in event:
                unfinished = Step(event["start"])
            elif "end" in event:
                steps.append(
                    StepRun(Step(event["end"]), Outcome(event["outcome"]), event["detail"])
                )
                unfinished = None
        if unfinished is None and result.status != 0 and steps[-1].outcome == Outcome.PASSED:
            unfinished = steps.pop().name
        if unfinished and result.status is None and result.started:
            steps.append(
                StepRun(unfinished, Outcome.TIMEOUT, f"did not answer in {self.seconds:g} s")
            )
        elif unfinished:
            steps.append(StepRun(unfinished, Outcome.CRASHED, describe_exit(result.status or 0)))
        return tuple(steps), facts
