"""Takes the cases in turn, within the time. `run` is whole at every moment, to be saved."""

from __future__ import annotations

import importlib.util
import os
import time
from collections.abc import Iterator, Sequence
from typing import Any

from jaxcheck.model import __version__
from jaxcheck.model.snapshot import Gpu
from jaxcheck.model.subject import Subject
from jaxcheck.model.variables import VISIBLE_DEVICES
from jaxcheck.system.children import Children

from .answers import ODD_VALUES, Questions
from .cases import Staged
from .clock import TimeIsUp, at_most
from .manners import Choice, choose, is_shared, objection
from .origin import simulator_marks
from .record import Outcome, Run
from .staging import CASE_SECONDS, attempts, diagnosis, memory_held, reality, staged_subject
from .stub import MACHINES

DRIVER_SECONDS = 90
SETTLE_SECONDS = 0.5
MODEL_POOL_MIB = 4096  # so that the batches that fill it are quick to make
NO_TIME, INTERRUPTED = "no time was left", "the run was interrupted"

Plan = Sequence[tuple[Staged, str]]


class Runner:
    def __init__(self, plan: Plan, seconds: float, all_mine: bool) -> None:
        self.plan = plan
        self.deadline = time.monotonic() + seconds
        self.all_mine = all_mine
        self.run = Run(
            version=__version__,
            date=time.strftime("%Y-%m-%d"),
            outcomes=tuple(Outcome(c.name, b, reason=INTERRUPTED, cause=c.cause) for c, b in plan),
        )
        self.learn(simulator_marks=simulator_marks(None))

    def left(self) -> float:
        return self.deadline - time.monotonic()

    def learn(self, **answers: Any) -> None:
        self.run = self.run._replace(answers=self.run.answers._replace(**answers))

    def note(self, place: int, **facts: Any) -> None:
        outcomes = list(self.run.outcomes)
        outcomes[place] = outcomes[place]._replace(**facts)
        self.run = self.run._replace(outcomes=tuple(outcomes))

    def go(self, subject: Subject, children: Children) -> Iterator[int | None]:
        """Pauses after the driver's answers, and then after each case, with its place."""
        choice, why = None, "CUDA sees no GPU"
        try:
            with at_most(min(self.left(), DRIVER_SECONDS)):
                questions = Questions(subject, children)
                choice = self.ask_driver(questions)
        except TimeIsUp:
            why = "the driver did not answer in time"
        except Exception as error:
            why = subject.censor()(f"the driver could not be asked: {error}")
        yield None
        for place in range(len(self.plan)):
            if choice:
                self.attempt(place, questions, choice)
            else:
                self.note(place, reason=why)
            yield place

    def ask_driver(self, questions: Questions) -> Choice | None:
        self.learn(simulator_marks=simulator_marks(questions.libcuda))
        smi, raw = questions.smi()
        self.learn(smi=raw)
        given = questions.subject.env.get(VISIBLE_DEVICES)
        self.learn(inits=(first := questions.init(given)))
        uuids = first[0].init.uuids if first else ()
        if not uuids:
            return None
        self.learn(devices=(devices := questions.devices(uuids)))
        choice = choose(given, uuids, smi.gpus)
        self.run = self.run._replace(
            gpu=next((d.name for d in devices if d.uuid == choice.uuid), "")
        )
        # On a node without persistence mode each start is slow, and the cases matter more.
        enough = time.monotonic() + DRIVER_SECONDS / 5
        for value in (v.format(gpu=choice.entry) for v in ODD_VALUES):
            if value != given and time.monotonic() < enough:
                self.learn(inits=self.run.answers.inits + questions.init(value))
        return choice

    def attempt(self, place: int, questions: Questions, choice: Choice) -> None:
        started, seconds = time.monotonic(), min(self.left(), CASE_SECONDS)
        try:
            with at_most(seconds):
                self.stage(place, questions, choice)
        except TimeIsUp:
            if seconds < CASE_SECONDS:
                self.note(place, reason=NO_TIME)
            else:
                self.note(place, state="failed", reason=f"it took over {CASE_SECONDS} s")
        except Exception as error:
            reason = questions.subject.censor()(f"{type(error).__name__}: {error}")
            self.note(place, state="failed", reason=reason)
        self.note(place, seconds=round(time.monotonic() - started, 1))

    def stage(self, place: int, questions: Questions, choice: Choice) -> None:
        case, backend = self.plan[place]
        gpu = _read(questions, choice)  # afresh: someone may have started work meanwhile
        if case.takes and is_shared(gpu):  # or the driver still lists our last process
            time.sleep(SETTLE_SECONDS)
            gpu = _read(questions, choice)
        self.note(place, shared=is_shared(gpu))
        if why := _lacks(case) or objection(case, gpu, self.all_mine):
            self.note(place, reason=why)
            return
        subject = staged_subject(case, backend, questions.subject, choice)
        if case.model and gpu and gpu.total_mib:
            pool = min(case.takes, MODEL_POOL_MIB / gpu.total_mib)
            found = attempts(case.model, pool, subject, questions.children)
            self.note(place, attempts=found, state="ran", reason="")
            return
        held = int(case.held * (gpu.free_mib or 0)) if gpu else 0
        with memory_held(held, subject, questions.children):
            self.note(place, quick=diagnosis(case, backend, subject, quick=True))
            self.note(place, full=diagnosis(case, backend, subject, quick=False))
            real = reality(backend, subject, questions.children, questions.smi_program, choice.uuid)
        self.note(place, real=real, state="ran", reason="")


def _read(questions: Questions, choice: Choice) -> Gpu | None:
    return next((gpu for gpu in questions.smi()[0].gpus if gpu.uuid == choice.uuid), None)


def _lacks(case: Staged) -> str | None:
    if case.keras and not is_installed("keras"):
        return "Keras is not installed"
    if case.stub and os.uname().machine not in MACHINES:
        return "there is no stub for this processor"
    return None


def is_installed(module: str) -> bool:
    spec = importlib.util.find_spec(module)
    return bool(spec and spec.origin)  # a bare folder has none
