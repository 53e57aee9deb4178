"""The folder of a new environment, which must hold nothing yet."""

from __future__ import annotations

import itertools
import os

from jaxcheck.model.errors import UsageError
from jaxcheck.system.workspace import nearest_existing

from .planning import lock_in
from .tools import python_in


def check_free(folder: str) -> None:
    there = nearest_existing(folder)
    if not os.path.isdir(there):
        raise UsageError(f"{there} is not a folder")
    if there == folder and os.listdir(folder):
        names = (f"{folder}-{number}" for number in itertools.count(2))
        free = next(name for name in names if not os.path.lexists(name))
        ours = f" It was built earlier; R uses it with RETICULATE_PYTHON={python_in(folder)}."
        raise UsageError(
            f"{folder} is not empty, so it is left alone. Name another folder, such as {free}."
            + (ours if os.path.exists(lock_in(folder)) else "")
        )
    if not os.access(there, os.W_OK | os.X_OK):
        raise UsageError(f"you may not write in {there}. Name a folder of your own")
