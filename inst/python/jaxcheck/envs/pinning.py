"""Writes the pin file of a set-up that works, and plans its rebuilding."""

from __future__ import annotations

import json
import os
import re
import tempfile
import textwrap
from collections.abc import Sequence
from pathlib import Path

from jaxcheck.collect.pin import NewerPinError, Pin, UnusablePinError, pin_of, read_pin, system_of
from jaxcheck.cuda.case import Case
from jaxcheck.frameworks.torch.tables import INDEX
from jaxcheck.model.backends import BACKENDS, backend_in
from jaxcheck.model.codec import encode
from jaxcheck.model.drift import PIN_FILE
from jaxcheck.model.errors import InstallError, UsageError
from jaxcheck.model.kinds import Device, Status
from jaxcheck.model.options import Options
from jaxcheck.model.quoting import r_string, r_vector
from jaxcheck.model.report import Report
from jaxcheck.model.versions import shorten
from jaxcheck.records.wording import counted, listed
from jaxcheck.system.inventory import Inventory

from .dialogue import Dialogue
from .recipes import Recipe

_NEW_FOLDER = "~/.virtualenvs/pinned"


def write_pin(report: Report, folder: str, dialogue: Dialogue) -> str:
    snapshot, path = report.snapshot, os.path.join(folder, PIN_FILE)
    python = snapshot.python
    if python is None or report.status == Status.ERROR or report.device == Device.NONE:
        raise InstallError("Nothing was pinned, as this set-up fails. Fix it, then pin it.")
    if report.device == Device.UNKNOWN and (report.status != Status.OK or report.lowered):
        raise InstallError("Nothing was pinned, as jaxcheck could not tell whether this works.")
    try:
        read_pin(path)
    except UnusablePinError as error:
        if isinstance(error, NewerPinError) or os.path.isdir(path):
            raise InstallError(f"{PIN_FILE} {error}, so it is left alone.") from error
    pin, inventory = pin_of(snapshot, report.device), Inventory(python, snapshot.host.system)
    own = [n for n in pin.packages if not inventory.is_from_an_index(n)]
    pin = pin._replace(not_from_an_index=tuple(own))
    # Never through a link, which a stranger's repository could aim at any file.
    with tempfile.TemporaryDirectory(prefix=".jaxcheck-", dir=folder) as beside:
        Path(beside, PIN_FILE).write_bytes(f"{json.dumps(encode(pin), indent=2)}\n".encode())
        os.replace(os.path.join(beside, PIN_FILE), path)
    dialogue.say(
        "",
        f"Pinned Python {pin.python} and {counted(len(pin.packages), 'package')} in {path}. Commit "
        "that file. A diagnosis in this folder now says what has changed since.",
        *(["Quick mode ran nothing, so these were only read."] if snapshot.options.quick else []),
        *_left_out(pin),
        *_lines_that_rebuild(pin, report, dialogue),
    )
    return path


def _left_out(pin: Pin) -> list[str]:
    names = listed(pin.not_from_an_index)
    return [f"These came from no index, so install them yourself: {names}."] if names else []


def _requirements(pin: Pin) -> list[str]:
    wanted = (name for name in pin.packages if name not in pin.not_from_an_index)
    return [f"{name}=={pin.packages[name]}" for name in wanted]


def _lines_that_rebuild(pin: Pin, report: Report, dialogue: Dialogue) -> list[str]:
    session = report.snapshot.session
    if session and session.managed:
        pins = textwrap.wrap(r_vector(_requirements(pin)), 74, break_on_hyphens=False)
        return [
            "reticulate takes newer releases as they come. To keep these, begin your script with:",
            "    reticulate::py_require(",
            f"      python_version = {r_string(shorten(pin.python))},",
            *(f"      {line}" for line in pins),
            "    )",
        ]
    command = f"jaxcheck build {_NEW_FOLDER} --pin {PIN_FILE}"
    call = f"jaxcheck::build_environment({r_string(_NEW_FOLDER)}, pin = {r_string(PIN_FILE)})"
    return ["To build it again, here or elsewhere:", f"    {call if dialogue.in_r else command}"]


def pin_to_build(path: str) -> Pin:
    try:
        pin = read_pin(os.path.join(path, PIN_FILE) if os.path.isdir(path) else path)
    except UnusablePinError as error:
        raise UsageError(f"{path} {error}") from error
    if not {pin.backend, *pin.backends} <= set(BACKENDS):
        raise UsageError(f"{path} is for a backend that jaxcheck does not know")
    return pin


def others_pinned(pin: Pin, options: Options, named: Sequence[str]) -> Sequence[str]:
    """The backends to check after the first."""
    held = set(map(backend_in, pin.packages))
    if lacking := [name for name in named if name not in held]:
        raise UsageError(f"the pin file holds no {listed(lacking, last='or')}")
    return named or (pin.backends if options.backend == "auto" else ())


def as_pinned(options: Options, pin: Pin) -> Options:
    """What the user has left open is checked as it was then."""
    on_cpu = pin.device == Device.CPU and len(pin.without_cuda) == len(pin.backends)
    return options._replace(
        backend=(*pin.backends, pin.backend)[0] if options.backend == "auto" else options.backend,
        expect="cpu" if options.expect == "auto" and on_cpu else options.expect,
        keras=options.keras and "keras" in pin.packages,
    )


def recipe_from(pin: Pin, case: Case, backends: tuple[str, ...], dialogue: Dialogue) -> Recipe:
    here = system_of(case.snapshot)
    if pin.system != here:
        dialogue.say(f"The pin is from {pin.system}, and its packages may not exist for {here}.")
    dialogue.say(*_left_out(pin))
    # Only PyTorch's own index has such builds. Its address is never taken from the file.
    build = re.fullmatch(r".*\+(cpu|cu\d{3})", pin.packages.get("torch", ""))
    indexes = [f"--extra-index-url={INDEX}{build[1]}"] if build else []
    lines = (*indexes, *_requirements(pin))
    return Recipe(lines, from_pin=True, backends=backends, without_cuda=pin.without_cuda)
