"""Asks the driver what jaxcheck asks it, and keeps the answers as they came."""

from __future__ import annotations

import json
from collections.abc import Sequence
from typing import Any

from jaxcheck.cuda.facts.driver import DEADLINE, start_cuda
from jaxcheck.cuda.facts.libraries import resolve_driver_library
from jaxcheck.cuda.facts.smi import collect_smi
from jaxcheck.model.snapshot import Smi
from jaxcheck.model.subject import Subject
from jaxcheck.model.variables import VISIBLE_DEVICES
from jaxcheck.system.children import Children, Mailbox, Result
from jaxcheck.system.loader import find_loader
from jaxcheck.system.probing import new_file

from .record import CudaDevice, InitAnswer, SmiAnswer
from .workplace import run_child

# Values whose reading rests on PyTorch's imitation of the driver, or on NVIDIA's guide. None of
# them names a GPU other than the chosen one.
ODD_VALUES = ("", "-1", "{gpu}", "{gpu},{gpu}", "{gpu},-1", "-1,{gpu}", "{gpu},", " {gpu}")


class _Listening(Children):
    """Remembers the commands that it runs."""

    def __init__(self) -> None:
        super().__init__()
        self.heard: list[tuple[Sequence[str], Result]] = []

    def run(self, command: Sequence[str], *arguments: Any, **keywords: Any) -> Result:
        result = super().run(command, *arguments, **keywords)
        self.heard.append((command, result))
        return result


class Questions:
    def __init__(self, subject: Subject, children: Children) -> None:
        self.subject = subject
        self.children = children
        self.smi_program = ""
        loader = find_loader(subject, children, DEADLINE)
        loaded = resolve_driver_library(loader).loaded if loader else None
        self.libcuda = loaded.path if loaded else None

    def smi(self) -> tuple[Smi, tuple[SmiAnswer, ...]]:
        listening = _Listening()
        with listening:
            smi = collect_smi(self.subject, listening, DEADLINE) or Smi()
        censor, answers = self.subject.censor(), []
        for (self.smi_program, *arguments), (status, output, _) in sorted(listening.heard):
            answers.append(
                SmiAnswer(tuple(arguments), status, censor(output) if status else output)
            )
        return smi, tuple(answers)

    def init(self, visible_devices: str | None) -> tuple[InitAnswer, ...]:
        if self.libcuda is None:
            return ()
        subject = self.subject.relaunched({VISIBLE_DEVICES: visible_devices})
        init = start_cuda(self.libcuda, subject, self.children, DEADLINE)
        return (InitAnswer(visible_devices, init),)

    def devices(self, uuids: Sequence[str]) -> tuple[CudaDevice, ...]:
        with Mailbox(new_file(self.children.scratch, "devices")) as mailbox:
            run_child("libcuda.describe", (), self.subject, self.children, mailbox, DEADLINE)
            described = json.loads(mailbox.read() or "[]")
        return tuple(CudaDevice(uuid, *facts) for uuid, facts in zip(uuids, described))
