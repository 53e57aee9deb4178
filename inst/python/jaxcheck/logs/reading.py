"""The facts in a pasted text, as a Snapshot."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import replace

from jaxcheck.cuda import releases
from jaxcheck.cuda.signatures import REFUSALS
from jaxcheck.frameworks.common.signatures import HARMLESS
from jaxcheck.judge.signatures import TABLE, bearing_on, device_shown
from jaxcheck.model.codec import map_text
from jaxcheck.model.options import Options
from jaxcheck.model.redaction import without_credentials, without_values
from jaxcheck.model.snapshot import (
    CudaInit,
    Driver,
    Log,
    Message,
    Quote,
    Smi,
    Snapshot,
    Variable,
)
from jaxcheck.records.signatures import find_messages

from .assignments import read_variables
from .failures import read_failure
from .listings import Listings
from .package_lists import read_packages
from .setting import CUDA_RAN, OF_A_GPU, R_SIGN, read_host

# Code that names a message in order to catch it.
_HANDLES_ERRORS = re.compile(
    r"""["'] (not )?in str\(|^\s*except |^(?!Error).{0,80}(tryCatch|grepl)\("""
)
_SIGNS = {
    "jax": re.compile("(?i)(?<![a-z])(lib)?jax"),
    "torch": re.compile(
        r"-packages[/\\]torch[/\\]|^\W*torch[ =]+\d|_TORCH_|PYTORCH_|PyTorch|\btorch[.:]"
    ),
    "tensorflow": re.compile(r"(?i)tensorflow|cudart_stub\.cc"),
}
# JAX's table has these, but they do not show that JAX printed them.
_ANYONES = ("segfault", "pool-refused", "tf-no-cudart")


def snapshot_of(lines: Sequence[str]) -> Snapshot:
    lines = [line for line in lines if not _HANDLES_ERRORS.search(line)]
    listings, messages = Listings(lines), find_messages(lines, TABLE.values())
    driver, quotes = _driver(listings.smi(), messages)
    variables = read_variables(listings.lines, listings.note)
    backend = _backend_of(lines, messages, variables)
    host, knows_system = read_host(listings.lines, listings.note)
    snapshot = Snapshot(
        # Nobody pastes a log to ask for the CPU, but another make of accelerator is not ours.
        options=Options(expect="cpu" if any(m.kind == "on-other" for m in messages) else "gpu"),
        host=host,
        python=listings.python(),
        installation=read_packages(listings.lines, listings.note),
        variables=_in_force(variables, bearing_on(backend, messages)),
        driver=driver,
        libraries=listings.loaded_libraries(),
        backend=backend,
    )
    log = Log(
        messages,
        (*listings.quotes.values(), *quotes),
        from_r=any(map(R_SIGN.search, lines)),
        failure=read_failure(listings.lines, TABLE.values()),
        knows_system=knows_system,
        mentions_gpu=any(map(OF_A_GPU.search, lines)),
        cuda_ran=any(map(CUDA_RAN.search, lines)),
    )
    return map_text(replace(snapshot, log=map_text(log, without_values)), without_credentials)


def _backend_of(
    lines: Sequence[str], messages: Sequence[Message], variables: Sequence[Variable]
) -> str:
    """The framework that the text is about. JAX's users import the others too, so it leads."""
    speakers = [TABLE[m.kind].backend for m in messages if m.kind not in _ANYONES]
    values = {variable.name: variable.value for variable in variables}
    speakers += ["jax"] * any(message.kind == "older-than-build" for message in messages)
    if "jax" in speakers or any(name.startswith("JAX_") for name in values):
        return "jax"
    mentioned = [name for name, sign in _SIGNS.items() if any(map(sign.search, lines))]
    of_keras = ["tensorflow"] * any("keras" in line.lower() for line in lines)  # its default
    candidates = (values.get("KERAS_BACKEND"), *reversed(speakers), *mentioned, *of_keras, "jax")
    return next(name for name in candidates if name in _SIGNS)


def _in_force(variables: Sequence[Variable], messages: Sequence[Message]) -> tuple[Variable, ...]:
    """People quote the workarounds that they have tried. The output shows which were not set."""
    kinds = {message.kind for message in messages}
    if device_shown(messages) == "gpu":
        return tuple(
            v for v in variables if not v.name.startswith(("JAX_PLATFORM", "CUDA_VISIBLE"))
        )
    if any(
        known.kind in kinds and known.causes and not known.vague
        for known in TABLE.values()
        if known not in HARMLESS
    ):
        return tuple(v for v in variables if (v.name, v.value) != ("JAX_PLATFORMS", "cpu"))
    return tuple(variables)


def _driver(smi: Smi | None, messages: Sequence[Message]) -> tuple[Driver, list[Quote]]:
    by_kind = {message.kind: message for message in messages}
    statuses = {"smi-mismatch": releases.SMI_MISMATCH, "smi-not-loaded": releases.SMI_NOT_LOADED}
    if any(refusal.kind in by_kind for refusal in REFUSALS):
        del statuses["smi-not-loaded"]
    quotes = []
    for kind, status in statuses.items():
        if kind in by_kind:
            smi = Smi(status)
            quotes.append(Quote("kernel module", by_kind[kind].line))
    if smi and not {"pool-refused", "no-context"} & set(by_kind):
        # Memory in use may well be the very job's that the text is about.
        smi = replace(smi, gpus=tuple(replace(gpu, free_mib=None) for gpu in smi.gpus))
    init = None
    if message := by_kind.get("cuinit"):
        name, number = message.values
        codes = [
            code for code, error in releases.INIT_ERRORS.items() if name.startswith(error.name)
        ]
        code = int(number) if number else next(iter(codes), None)
        # These two allow several causes, which the table of messages lists.
        if code not in (None, 100, 303):
            init = CudaInit(code)
            quotes.append(Quote("cuInit", message.line))
    return Driver(smi=smi, init=init), quotes
