"""The facts in a pasted text, as a Snapshot."""

from __future__ import annotations

import re
from collections.abc import Sequence

from jaxcheck.cuda import releases
from jaxcheck.frameworks.common.noise import HarmlessMessage
from jaxcheck.frameworks.common.systems import OtherVendor
from jaxcheck.frameworks.table import FRAMEWORKS
from jaxcheck.frameworks.torch.framework import TORCH
from jaxcheck.judge.catalog import causes_of, known_messages
from jaxcheck.judge.message_causes import bearing_on, device_shown
from jaxcheck.model.backends import KERAS_DEFAULT, PREFERRED
from jaxcheck.model.codec import map_text
from jaxcheck.model.kinds import Device, Severity
from jaxcheck.model.options import Options
from jaxcheck.model.redaction import without_credentials, without_values
from jaxcheck.model.script import Message
from jaxcheck.model.snapshot import (
    CudaInit,
    Driver,
    Host,
    Interpreter,
    Log,
    Quote,
    Smi,
    Snapshot,
    Variable,
)
from jaxcheck.records.matching import find_messages
from jaxcheck.records.messages import OF_A_GPU, Said

from .assignments import read_variables
from .failures import read_complaint, read_failure
from .listings import Listings
from .package_lists import read_packages
from .places import read_places
from .setting import CUDA_RAN, R_SIGN, is_of_r_torch, read_host
from .versions import read_python_version, read_r_packages, read_stated_versions

# Code that names a message in order to catch it.
_HANDLES_ERRORS = re.compile(
    r"""["'] (not )?in str\(|^\s*except |^(?!Error).{0,80}(tryCatch|grepl)\("""
)
_CUDA_OF_ITS_FILES = re.compile(r"(?:xla_cuda|jax[-_]cuda|\d\+cu)(1\d)")


def snapshot_of(lines: Sequence[str], is_whole: bool = False) -> Snapshot:
    """`is_whole`: the lines are one error, with all of its traceback."""
    lines = [line for line in lines if not _HANDLES_ERRORS.search(line)]
    listings, messages = Listings(lines), find_messages(lines, known_messages().values())
    host, knows_system = read_host(listings.lines, listings.note)
    driver, quotes = _driver(listings.smi(), messages, host)
    variables = read_variables(listings.lines, listings.note)
    text, table = "\n".join(listings.lines), known_messages().values()
    from_r, of_r_torch = any(map(R_SIGN.search, lines)), is_of_r_torch(text)
    named = TORCH.name if of_r_torch else _backend_of(lines, messages, variables)
    places, failure = read_places(text), read_failure(listings.lines, table, is_whole)
    stated = read_stated_versions(text, ("keras", "torch") if from_r else ())
    r_packages = read_r_packages(text, listings.note) if from_r else {}
    is_of_keras = any("keras" in line.lower() for line in lines)
    backend = named or (KERAS_DEFAULT if is_of_keras else PREFERRED)
    majors = {int(major) for line in lines for major in _CUDA_OF_ITS_FILES.findall(line)}
    elsewhere = any(message.kind == OtherVendor.on_other.kind for message in messages)
    snapshot = Snapshot(
        # Nobody pastes a log to ask for the CPU, but another make of accelerator is not ours.
        options=Options(expect="cpu" if elsewhere else "gpu"),
        host=host,
        python=_python(places.python, read_python_version(text)),
        installation=read_packages(listings.lines, stated, listings.note),
        variables=_in_force(variables, bearing_on(backend, messages)),
        driver=driver,
        libraries=listings.loaded_libraries(),
        backend=backend,
    )
    log = Log(
        messages,
        (*listings.quotes.values(), *quotes),
        from_r=from_r,
        failure=failure,
        complaint=None if failure else read_complaint(listings.lines, HarmlessMessage.messages()),
        r_packages=r_packages,
        of_r_torch=of_r_torch,
        places=places,
        knows_system=knows_system,
        knows_backend=named is not None,
        cuda=majors.pop() if len(majors) == 1 else None,
        mentions_gpu=any(map(OF_A_GPU.search, lines)),
        cuda_ran=any(map(CUDA_RAN.search, lines)),
    )
    return map_text(snapshot._replace(log=map_text(log, without_values)), without_credentials)


def _python(path: str | None, version: str | None) -> Interpreter | None:
    return Interpreter(path or "python", version=version) if path or version else None


def _backend_of(
    lines: Sequence[str], messages: Sequence[Message], variables: Sequence[Variable]
) -> str | None:
    """The framework that the text is about. JAX's users import the others too, so it leads."""
    known = (known_messages()[message.kind] for message in messages)
    speakers = [one.by for one in known if one.names_framework]
    values = {variable.name: variable.value for variable in variables}
    if PREFERRED in speakers or any(name.startswith(f"{PREFERRED.upper()}_") for name in values):
        return PREFERRED
    signs = {name: re.compile(FRAMEWORKS[name].sign) for name in FRAMEWORKS}
    mentioned = [name for name, sign in signs.items() if any(map(sign.search, lines))]
    mentioned.sort(key=KERAS_DEFAULT.__eq__)  # every backend reads data with that one
    candidates = (values.get("KERAS_BACKEND"), *reversed(speakers), *mentioned)
    return next((name for name in candidates if name in FRAMEWORKS), None)


def _in_force(variables: Sequence[Variable], said: Sequence[Said]) -> tuple[Variable, ...]:
    """People quote the workarounds that they have tried. The output shows which were not set."""
    if device_shown(said) == Device.GPU:
        return tuple(
            v for v in variables if not v.name.startswith(("JAX_PLATFORM", "CUDA_VISIBLE"))
        )
    blaming = (known for known, _ in said if causes_of(known.kind) and not known.vague)
    if any(known.severity != Severity.NOTE for known in blaming):
        return tuple(v for v in variables if (v.name, v.value) != ("JAX_PLATFORMS", "cpu"))
    return tuple(variables)


def _driver(smi: Smi | None, messages: Sequence[Message], host: Host) -> tuple[Driver, list[Quote]]:
    by_kind = {message.kind: message for message in messages}
    statuses = {"smi-mismatch": releases.SMI_MISMATCH, "smi-not-loaded": releases.SMI_NOT_LOADED}
    if by_kind.keys() & {"needs-open", "needs-closed", "needs-legacy"}:
        del statuses["smi-not-loaded"]
    if host.container and "other-dso" in by_kind:  # that library may be the image's own
        del statuses["smi-mismatch"]
        by_kind.pop("cuinit", None)
    if host.slurm:  # the job may be on a node with no GPU
        statuses.pop("smi-not-loaded", None)
    quotes = []
    for kind, status in statuses.items():
        if kind in by_kind:
            smi = Smi(status)
            quotes.append(Quote("kernel module", by_kind[kind].line))
    if smi and not {"pool-refused", "no-context"} & set(by_kind):
        # Memory in use may well be the very job's that the text is about.
        smi = smi._replace(gpus=tuple(gpu._replace(free_mib=None) for gpu in smi.gpus))
    init = None
    if message := by_kind.get("cuinit"):
        name, number = message.values
        codes = [
            code for code, error in releases.INIT_ERRORS.items() if name.startswith(error.name)
        ]
        code = int(number) if number else next(iter(codes), None)
        # These allow several causes, which the table of messages lists.
        if code not in (None, 100, 303, 803, 804):
            init = CudaInit(code)
            quotes.append(Quote("cuInit", message.line))
    return Driver(smi=smi, init=init), quotes
