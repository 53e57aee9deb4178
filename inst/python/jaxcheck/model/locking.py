"""Which of a script's lines come after the line that settles what they would change."""

from __future__ import annotations

import re
from collections.abc import Iterator

from .backends import BACKENDS, KERAS_DEFAULT
from .script import BY_LAUNCH, BY_SESSION, Act, Line, Script, spelt, starts_python, variable_of
from .snapshot import Locks
from .subject import LOADER_VARIABLES, Subject
from .variables import GROWTH, LEGACY_KERAS, READ_BY_C, VISIBLE_DEVICES, is_understood

# Each variable, with the event at which it is read. Source: running these lines in both orders.
_READ_AT = (
    ("KERAS_.*", "keras"),
    (LEGACY_KERAS, "tensorflow"),
    ("JAX_(?!SKIP).*", "jax"),
    ("XLA_(PYTHON_)?CLIENT.*|XLA_FLAGS", "jax runs"),
    (GROWTH, "tensorflow runs"),
    ("PYTORCH_.*", "torch runs"),
    (f"{VISIBLE_DEVICES}|CUDA_DEVICE_ORDER", "cuda"),
)
_IMPORTED_BY = {
    **dict.fromkeys(("keras_hub", "keras_nlp", "keras_cv", "keras_tuner"), "keras"),
    **dict.fromkeys(("flax", "optax", "equinox", "haiku", "numpyro"), "jax"),
    **dict.fromkeys(("torchvision", "torchaudio", "lightning", "pytorch_lightning"), "torch"),
    **dict.fromkeys(("tensorflow_text", "tensorflow_hub", "tf_keras"), "tensorflow"),
}


def framework_of(line: Line) -> str:
    return _IMPORTED_BY.get(line.module, line.module)


class _Course:
    def __init__(self, subject: Subject) -> None:
        session = subject.session
        self.variables = dict(subject.python_env or subject.env)
        self.events: dict[str, str] = {}  # each with the place at which it happens
        if session and "keras3" in session.packages_loaded:
            self.events["keras3"] = BY_SESSION
        if session and session.locks:
            self.events.update(dict.fromkeys(_in_session(session.locks), BY_SESSION))

    def follow(self, line: Line) -> Line:
        if line.unknown:
            return line
        if (lock := self._lock_on(line)) is not None:
            return line._replace(locked_by=lock)
        if line.act in (Act.SET, Act.BACKEND):
            self.variables[variable_of(line)] = line.value or ""
        for event in self._events_of(line):
            self.events.setdefault(event, line.place)
        return line._replace(locked_by=None)

    def _lock_on(self, line: Line) -> str | None:
        name = variable_of(line)
        if line.act in (Act.PYTHON, Act.REQUIRE):
            return self.events.get("python") if line.name != "install" else None
        if line.act == Act.CONFIGURE:
            return self.events.get("jax runs")
        if line.act not in (Act.SET, Act.BACKEND) or not is_understood(name):
            return None
        if name in LOADER_VARIABLES:
            return BY_LAUNCH
        # Python copies the variables as it starts. use_backend() changes that copy too.
        in_copy = line.act == Act.SET and line.language == "r" and name not in (*READ_BY_C, "PATH")
        read_at = (event for pattern, event in _READ_AT if re.fullmatch(pattern, name))
        return self.events.get("python" if in_copy else next(read_at, ""))

    def _events_of(self, line: Line) -> Iterator[str]:
        if line.act == Act.LOAD and line.name == "keras3" and not line.absent:
            yield "keras3"
        if starts_python(line):
            yield "python"
        module, hooked = framework_of(line), "keras3" in self.events
        if line.act not in (Act.IMPORT, Act.LIST, Act.USE) or module not in (*BACKENDS, "keras"):
            return
        yield module
        backend = self.variables.get("KERAS_BACKEND") or KERAS_DEFAULT
        # TensorFlow imports Keras. keras3 does so with any framework, and starts its backend.
        is_legacy = module == KERAS_DEFAULT and self.variables.get(LEGACY_KERAS)
        if (module in ("keras", KERAS_DEFAULT) or hooked) and not is_legacy:
            yield from ("keras", backend)
            yield from (f"{backend} runs", "cuda") if hooked else ()
        if line.act == Act.USE:
            yield f"{backend if module == 'keras' else module} runs"
        if line.act != Act.IMPORT:
            yield "cuda"


def _in_session(locks: Locks) -> Iterator[str]:
    yield from ("python", *locks.imported, *(["keras"] if locks.keras_backend else []))
    yield from (event for one in locks.started for event in (f"{one.backend} runs", "cuda"))


def following(subject: Subject, script: Script) -> Subject:
    """With this script, whose lines take the place of the opening ones and of setup code."""
    script = script._replace(lines=tuple(map(_Course(subject).follow, script.lines)))
    session = subject.session
    if session and session.own_opening:
        in_r = (line for line in script.in_force if line.language == "r" and _is_opening(line))
        session = session._replace(opening=tuple(dict.fromkeys(map(_spelling, in_r))))
    sure = (line for line in script.in_force if not (line.optional and line.code))
    modules = {framework_of(line) for line in sure if line.act in (Act.IMPORT, Act.LIST, Act.USE)}
    modules.update(line.module for line in script.doing(Act.IMPORT) if line.module == "keras_hub")
    setup = [f"import {name}" for name in (*BACKENDS, "keras", "keras_hub") if name in modules]
    if (line := script.setter_of("KERAS_BACKEND")) and line.language == "python":
        setup.insert(0, _spelling(line))
    return subject._replace(script=script, session=session, setup="\n".join(setup) or None)


def _spelling(line: Line) -> str:
    return spelt(line.act, line.language, line.name, line.value)


def _is_opening(line: Line) -> bool:
    if line.act == Act.LOAD:
        return (
            line.name in ("keras3", "keras", "tensorflow")
            and not line.absent
            and bool(line.value or line.name == "keras3")
        )
    is_judged = line.act == Act.SET and is_understood(line.name)
    is_wish = line.act == Act.REQUIRE and line.name != "install"
    return is_judged or is_wish or line.act in (Act.BACKEND, Act.PYTHON)
