"""The pin file: a set-up that worked, as names and versions. It may come from a stranger."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from typing import NamedTuple, Optional

from jaxcheck.frameworks.table import case_of
from jaxcheck.model import codec
from jaxcheck.model.drift import Difference, Drift, Part
from jaxcheck.model.kinds import Device, Setter
from jaxcheck.model.redaction import HIDDEN
from jaxcheck.model.requirements import NAME, canonical
from jaxcheck.model.snapshot import Snapshot, Variable
from jaxcheck.model.variables import is_understood
from jaxcheck.system.files import SIZE_LIMIT, decode, read_bytes
from jaxcheck.system.packages import listed_on, read_package

SCHEMA = 1
A_PATH = "(a path)"
_VERSION = r"\d[A-Za-z0-9.!+_-]{0,79}"
_TEXT = r"[ -~]{0,200}"
# These say where this user's things are, or which GPU this job was given.
_OF_THIS_PLACE = re.compile(
    r"PATH|VIRTUAL_ENV|CONDA_PREFIX|KERAS_HOME|SLURM_.*|NVIDIA_.*|\w+_PYTHON(_\w+)?|RETICULATE_UV"
)


class Pin(NamedTuple):
    schema: int
    system: str
    python: str
    packages: dict[str, str]
    backend: str = "jax"
    device: Device = Device.UNKNOWN
    not_from_an_index: tuple[str, ...] = ()  # of those packages
    r_packages: dict[str, str] = {}  # and R itself
    driver: Optional[str] = None
    gpus: tuple[str, ...] = ()
    variables: dict[str, str] = {}
    backends: tuple[str, ...] = ()  # where `build` made the environment for several
    without_cuda: tuple[str, ...] = ()  # those of them that it gave a build for the CPU
    extras: tuple[str, ...] = ()  # what the user had it add


class UnusablePinError(Exception):
    """Its text goes on from the file's name."""


class NewerPinError(UnusablePinError):
    pass


def read_pin(path: str) -> Pin:
    data = read_bytes(path, SIZE_LIMIT + 1)
    if data is None or len(data) > SIZE_LIMIT:
        raise UnusablePinError("is larger than 1 MB" if data else "is not a file that can be read")
    try:
        fields = json.loads(decode(data))
        if isinstance(fields["schema"], int) and fields["schema"] > SCHEMA:
            raise NewerPinError("was written by a newer jaxcheck")
        pin = codec.decode(Pin, fields)
    except json.JSONDecodeError as error:
        raise UnusablePinError(f"is damaged: line {error.lineno} is not valid JSON") from error
    except (ValueError, TypeError, KeyError, RecursionError) as error:
        raise UnusablePinError("is damaged: it lacks what a pin file holds") from error
    pin = pin._replace(packages={canonical(name): v for name, v in pin.packages.items()})
    expected = {
        NAME: pin.packages,
        _VERSION: (pin.python, *pin.packages.values(), *pin.r_packages.values(), pin.driver or "0"),
        r"[\w.]{1,60}": (*pin.r_packages, *pin.variables, pin.backend),
        _TEXT: (pin.system, *pin.gpus, *pin.extras, *pin.variables.values()),
    }
    if not all(re.fullmatch(shape, text) for shape in expected for text in expected[shape]):
        raise UnusablePinError("is damaged: it holds something other than names and versions")
    return pin


def system_of(snapshot: Snapshot) -> str:
    return f"{snapshot.host.system} {snapshot.host.machine}".strip()


def pin_of(snapshot: Snapshot, device: Device = Device.UNKNOWN) -> Pin:
    python, session, driver = snapshot.python, snapshot.session, snapshot.driver
    listed = listed_on(python.search_path[1:] if python else ())
    packages = {name: one.version or read_package(one).version for name, one in listed.items()}
    in_r = {"R": session.r_version, "reticulate": session.reticulate} if session else {}
    in_r.update(session.r_packages if session else {})
    smi = driver.smi if driver else None
    settings = (v for v in snapshot.variables if is_understood(v.name) and _is_the_users(v))
    built_for = tuple(b for b in python.built_for if b in python.modules) if python else ()
    built_for = built_for if built_for[1:] else ()
    return Pin(
        SCHEMA,
        system_of(snapshot),
        python=(python.version if python else None) or "",
        packages={
            name: packages[name]
            for name in sorted(packages)
            if re.fullmatch(NAME, name) and re.fullmatch(_VERSION, packages[name])
        },
        backend=snapshot.backend,
        device=device,
        r_packages={name: in_r[name] for name in sorted(in_r) if in_r[name]},
        driver=(smi.version if smi else None) or (driver.module_version if driver else None),
        gpus=tuple(sorted({gpu.name for gpu in (smi.gpus if smi else ())})),
        variables={v.name: _shareable(v.value) for v in sorted(settings)},
        backends=built_for,
        extras=python.built_with if python else (),
        without_cuda=tuple(b for b in built_for if not case_of(snapshot, b).build),
    )


def _is_the_users(variable: Variable) -> bool:
    by_code = (origin.kind in (Setter.PYTHON, Setter.KERAS3) for origin in variable.origins)
    is_named_plainly = re.fullmatch(r"\w+", variable.name, re.ASCII)
    return bool(is_named_plainly) and not (_OF_THIS_PLACE.fullmatch(variable.name) or any(by_code))


def _shareable(value: str) -> str:
    if re.search(r"[/\\~]", value):
        return A_PATH
    return value if re.fullmatch(_TEXT, value) else HIDDEN


def collect_drift(path: str, snapshot: Snapshot) -> Drift:
    try:
        then = read_pin(path)
    except UnusablePinError as error:
        return Drift(unusable=str(error))
    now = pin_of(snapshot)
    if then.system != now.system:
        return Drift(unusable=f"is from another system: {then.system}, and this is {now.system}")
    device = then.device if then.backend == now.backend else Device.UNKNOWN
    return Drift(tuple(_differences(then, now)), device)


def _differences(then: Pin, now: Pin) -> Iterator[Difference]:
    def parts(pin: Pin) -> dict[Part, dict[str, str]]:
        """What only one of the two could see is no difference."""
        return {
            Part.DRIVER: {"The NVIDIA driver": pin.driver} if pin.driver else {},
            Part.GPU: {"The GPU": ", ".join(pin.gpus)} if pin.gpus else {},
            Part.PYTHON: {"Python": pin.python} if now.python else {},
            Part.VARIABLE: {n: v for n, v in pin.variables.items() if is_understood(n)},
            Part.R_PACKAGE: pin.r_packages if then.r_packages and now.r_packages else {},
            Part.PACKAGE: pin.packages if now.python else {},
        }

    for (part, old), new in zip(parts(then).items(), parts(now).values()):
        for name in sorted({*old, *new}):
            if old.get(name) != new.get(name):
                yield Difference(part, name, old.get(name), new.get(name))
