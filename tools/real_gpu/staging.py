"""Sets one case up, and asks the three witnesses: quick mode, the diagnosis and the framework."""

from __future__ import annotations

import contextlib
import json
import os
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from jaxcheck.api import examine, published
from jaxcheck.cuda.releases import DRIVER_LIBRARY
from jaxcheck.model.codec import decode
from jaxcheck.model.options import Options
from jaxcheck.model.subject import Subject, changed
from jaxcheck.model.variables import FRACTION, VISIBLE_DEVICES
from jaxcheck.system.children import POLL_SECONDS, Background, Children, Mailbox
from jaxcheck.system.probing import new_file, tail

from .cases import HEALTHY, ON_DEMAND, Staged
from .comparison import said_by
from .manners import Choice
from .record import Attempt, Diagnosis, Reality
from .stub import stub_library
from .workplace import run_child

CASE_SECONDS = 150


def staged_subject(case: Staged, backend: str, subject: Subject, choice: Choice) -> Subject:
    changes = {VISIBLE_DEVICES: choice.visible_devices, "KERAS_BACKEND": backend}
    changes.update(ON_DEMAND[backend])
    changes.update({name: v and v.format(gpu=choice.entry) for name, v in case.env.items()})
    if case.stub:
        folder = Path(subject.cwd, "cuda", "lib64", "stubs")
        folder.mkdir(parents=True, exist_ok=True)
        (folder / DRIVER_LIBRARY).write_bytes(stub_library(os.uname().machine))
        entries = (str(folder), subject.env.get("LD_LIBRARY_PATH"))
        changes["LD_LIBRARY_PATH"] = ":".join(filter(None, entries))
    env = changed(subject.env, changes)
    return subject._replace(env=env, launch_env=env)


@contextlib.contextmanager
def memory_held(mib: int, subject: Subject, children: Children) -> Iterator[None]:
    """By a second process. It ends with the block, with this process, or by its own alarm."""
    if not mib:
        yield
        return
    done = threading.Event()
    with Mailbox(new_file(children.scratch, "holder")) as mailbox:

        def hold() -> str:
            arguments = (str(mib), str(CASE_SECONDS))
            result = run_child("libcuda.hold", arguments, subject, children, mailbox, done.is_set)
            done.set()
            return tail(result.output, 2)

        holder = Background(hold)
        try:
            while not mailbox.read() and not done.wait(POLL_SECONDS):
                pass
            if not done.is_set():
                yield
            if done.is_set():
                raise RuntimeError(f"the second process ended early: {holder.result()}")
        finally:
            done.set()
            holder.result()


def diagnosis(case: Staged, backend: str, subject: Subject, quick: bool) -> Diagnosis:
    # No trials: one that unsets CUDA_VISIBLE_DEVICES would reach GPUs that are not ours.
    keras = case.keras or case.name == HEALTHY
    options = Options(quick=quick, expect="gpu", keras=keras, trials=False, backend=backend)
    return said_by(published(examine(subject, options, lambda _: None), subject.env))


def reality(backend: str, subject: Subject, children: Children, smi: str, uuid: str) -> Reality:
    with Mailbox(new_file(children.scratch, "workload")) as mailbox:
        arguments = (backend, smi, uuid)
        # The caller keeps the time. With a function for a limit, the child may be talkative.
        result = run_child("workload.main", arguments, subject, children, mailbox, lambda: False)
        events = [json.loads(line) for line in mailbox.read().split(b"\n")[:-1]]
    if not events:
        raise RuntimeError(f"the workload did not start: {tail(result.output, 2)}")
    censor = subject.censor()
    facts: dict[str, Any] = {name: value for event in events for name, value in event.items()}
    operations = {e["operation"]["name"]: e["operation"] for e in events if "operation" in e}
    facts["operations"] = [
        {**operation, "detail": tail(censor(operation.get("detail", "")), 2, 300)}
        for operation in operations.values()
    ]
    facts.update(status=result.status, output=tail(censor(result.output), 12, 300))
    return decode(Reality, facts)


def attempts(model: str, pool: float, subject: Subject, children: Children) -> tuple[Attempt, ...]:
    subject = subject.relaunched({FRACTION: f"{pool:.3f}"})
    with Mailbox(new_file(children.scratch, "training")) as mailbox:
        result = run_child("training.main", (model,), subject, children, mailbox, lambda: False)
        lines = mailbox.read().split(b"\n")[:-1]
    if result.status != 0:
        raise RuntimeError(f"the training ended early: {tail(result.output, 2, 300)}")
    found = (decode(Attempt, json.loads(line)) for line in lines)
    return tuple(a._replace(reason=a.reason and subject.censor()(a.reason)) for a in found)
