"""The lines of R that load keras3 and choose its backend, written and read in one place."""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import NamedTuple

from .snapshot import Session


class Opening(NamedTuple):
    loads_keras3: bool = True
    backend: str | None = None
    gpu: bool | None = None

    def lines(self) -> tuple[str, ...]:
        choice = [selecting(self.backend, self.gpu)] if self.backend else []
        return ("library(keras3)", *choice) if self.loads_keras3 else tuple(choice)


def selecting(backend: str, gpu: bool | None = None) -> str:
    wish = "" if gpu is None else f", gpu = {str(gpu).upper()}"
    return f'use_backend("{backend}"{wish})'


def read_opening(lines: Iterable[str]) -> Opening:
    """From our own lines, or from the user's `setup`."""
    code = re.sub("#.*", "", "\n".join(lines)).replace("\n", "").replace("'", '"').replace(" ", "")
    chosen = re.findall(r'(?:use_backend\((?:backend=)?|KERAS_BACKEND["`]?\]?=)"(\w+)[-"]', code)
    gpu = re.search(r'(?:gpu=|use_backend\("\w+",)([TF])', code)
    return Opening("keras3" in code, chosen[-1] if chosen else None, gpu[1] == "T" if gpu else None)


def imports_in(code: str) -> set[str]:
    """The modules that Python or R code loads. R's packages keras and tensorflow load their own."""
    in_python = re.findall(r"(?m)(?:^|;)\s*(?:import ([\w., ]+)|from (\w+)\S* import)", code)
    names = {name for line in in_python for name in re.findall(r"(?<![\w.])\w+", " ".join(line))}
    names.update(re.findall(r"""\bimport\(["'](\w+)""", code))
    return names | set(re.findall(r"""(?:library|require)\(["']?(keras|tensorflow)\b""", code))


def after_restart(session: Session, variable: str | None) -> Opening:
    """What brings a new R back to this session's backend. `variable` is KERAS_BACKEND."""
    backend = (session.locks.keras_backend if session.locks else None) or variable or ""
    return Opening(backend=backend if re.fullmatch("[a-z]+", backend) else None)
