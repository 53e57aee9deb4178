"""Can the script be followed, and does each of its set-up lines come in time?"""

from __future__ import annotations

import re

from jaxcheck.cuda.case import Case
from jaxcheck.frameworks.keras.choice import backend_of, keras3_is_loaded, meant_backend
from jaxcheck.frameworks.table import is_read_by
from jaxcheck.model.backends import KERAS_DEFAULT, LABELS, MISSING, backend_in
from jaxcheck.model.fix import Fix, When
from jaxcheck.model.kinds import Device, Severity, Stage
from jaxcheck.model.requirements import parse
from jaxcheck.model.script import BY_LAUNCH, BY_SESSION, Act, Line, Script, spelt, variable_of
from jaxcheck.model.variables import VISIBLE_DEVICES, is_understood
from jaxcheck.records.cause import At, Basis, Cause, Found, Hypothesis
from jaxcheck.records.script_edits import cut, move, replace
from jaxcheck.records.wording import Key, listed

from .keras_2 import HIDES_DEVICES

_DECIDING = r"KERAS_BACKEND|.*PYTHON(_ENV)?|JAX_PLATFORM.*|"
_SHOWN = 12


class OfScript(Cause, at=At.SESSION):
    def test(self, case: Case) -> Found:
        return self.test_in(case, case.snapshot.script) if case.snapshot.script else ()

    def test_in(self, case: Case, script: Script) -> Found:
        return ()


class ScriptUnreadable(OfScript, id="script-unreadable", at=At.INTERPRETER):
    title = "The script does not parse, at {place}"
    meaning = "R's or Python's own parser refuses the script, so it would stop there."
    advice = "Correct that line, or one just before it."
    stage = Stage.SESSION

    def test_in(self, case: Case, script: Script) -> Found:
        for line in script.doing(Act.ERROR)[:1]:
            said = f"{'R' if line.language == 'r' else 'Python'} says: {line.value}"
            rest = "The set-up lines of that file, chunk or cell were not read."
            yield self.found(said, rest, device=Device.UNKNOWN, place=line.place)._replace(
                unsettles=True
            )


class ScriptNotFollowed(OfScript, id="script-not-followed"):
    title = "jaxcheck cannot tell what {place} does"
    meaning = """A set-up line depends on something that only running the script would show, such as
    a command-line argument or a function's result. The diagnosis is made without that line. It is
    a note where the line sets nothing that jaxcheck judges."""
    advice = """Write the value in the script. Or give it to this diagnosis, with env, python or
    backend. To run all of the script, use run."""

    def test_in(self, case: Case, script: Script) -> Found:
        lines = [line for line in script.lines if line.unknown and line.act != Act.ERROR]
        lines += (
            Line(Act.OPTION, call.path, call.line, call.name, unknown="which devices it names")
            for call in script.calls
            if call.name == HIDES_DEVICES
        )
        weights = {line: _weight(case, line) for line in lines}
        ranked = sorted(filter(weights.get, weights), key=lambda line: -weights[line])
        if ranked:
            weight = weights[ranked[0]]
            found = self.found(
                *(f"{n.place}: {_about(n)} depends on {n.unknown}." for n in ranked[:_SHOWN]),
                f"The diagnosis is made without {'those lines' if ranked[1:] else 'that line'}.",
                severity=Severity.WARNING if weight > 1 else Severity.NOTE,
                place=ranked[0].place,
            )
            doubtful = (name for n in ranked if weights[n] > 2 for name in _left_open_by(n))
            yield found._replace(unsettles=weight > 2, softens=tuple(doubtful))


def _left_open_by(line: Line) -> tuple[str, ...]:
    if line.act == Act.PYTHON or "PYTHON" in line.name:
        return (*MISSING, "script-module-missing", "managed-env-not-built")
    return MISSING if variable_of(line) == "KERAS_BACKEND" else ()


def _weight(case: Case, line: Line) -> int:
    """3: it may decide the device. 2: it may matter. 1: it is set, and nothing here judges it."""
    name = variable_of(line)
    if name == HIDES_DEVICES:
        return 3 if case.has_card and case.backend == KERAS_DEFAULT else 0
    if line.act == Act.LOAD and line.name and line.name != "keras3":
        return 0
    if line.act in (Act.SET, Act.CONFIGURE, Act.BACKEND):
        if (name and not is_understood(name)) or not is_read_by(name, case.backend):
            return 1
        is_chosen = name == "KERAS_BACKEND" and case.options.backend == case.backend
        hides_gpu = case.has_card and name in (VISIBLE_DEVICES, "KERAS_TORCH_DEVICE")
        return 3 if hides_gpu or (name and re.fullmatch(_DECIDING, name) and not is_chosen) else 2
    return 3 if line.act == Act.PYTHON else 1 if line.name == "sys.path" else 2


def _about(line: Line) -> str:
    words = {
        Act.BACKEND: "the backend",
        Act.PYTHON: "the choice of Python",
        Act.REQUIRE: "what py_require() asks for",
        Act.LOAD: f"loading {line.name or 'a package'}",
    }
    return words.get(line.act) or line.name or "a variable"


class ScriptLineTooLate(OfScript, id="script-line-too-late"):
    title = "{what} comes too late, at {place}"
    meaning = """The script chooses a backend, a variable, a Python or a requirement after the line
    that settles it. Python copies R's variables as it starts, Keras takes its backend as it is
    imported, and CUDA reads its variables as it is first asked for a device."""
    advice = "Move that line above the one that the report names."

    def test_in(self, case: Case, script: Script) -> Found:
        late = {line[3:5]: line for line in reversed(script.lines) if line.locked_by}
        for line in reversed(late.values()):
            if _changes_something(case, script, line):
                yield self._late(case, line)
        # Any package may import Keras, which only the rehearsal can see.
        chosen, seen = script.setter_of("KERAS_BACKEND"), case.rehearsal
        taken = seen.keras_backend if seen and case.options.backend == "auto" else None
        if chosen and taken and meant_backend(chosen.value) not in (None, taken):
            first = script.doing(Act.IMPORT, Act.START)[:1]
            yield from (self._late(case, chosen._replace(locked_by=f.place), taken) for f in first)

    def _late(self, case: Case, line: Line, taken: str | None = None) -> Hypothesis:
        name, lock = variable_of(line), line.locked_by or ""
        code = spelt(line.act, line.language, line.name, line.value)
        where = "This session has settled that" if lock == BY_SESSION else f"{lock} settles that"
        after_os = ", below `import os`" if code.startswith("os.") else ""
        why, fix = f"{where} first.", move(f"Move it up{after_os}.", line, lock)
        if name == "KERAS_BACKEND" and line.language == "r" and keras3_is_loaded(case):
            selects = line._replace(act=Act.BACKEND, name="") if line.act == Act.SET else line
            fix = move("Select it earlier, with use_backend().", line, lock, selects)
        if taken:
            why = f"Keras has been imported by then, at {lock} or later, along with a package."
        elif lock == BY_SESSION:
            fix = Fix("Restart R, and run the script from its top.", when=When.RESTART)
        elif lock == BY_LAUNCH:
            why = "The loader has read it already, as the process started."
            fix = Fix("Set it in the shell that starts the script, or take the line out.")
        effect = "The script stops there with an error."
        is_backend = name == "KERAS_BACKEND"
        absent = is_backend and case.python and not case.finds(case.backend)
        if line.act in (Act.SET, Act.CONFIGURE):
            stays = f"Keras stays on {taken or backend_of(case).name}" if is_backend else ""
            outcome = "which is not installed" if absent else "and nothing says so"
            effect = f"{stays or 'The line has no effect'}, {outcome}."
        return self.found(
            code,
            Key(why),
            effect,
            fix,
            severity=None
            if is_backend or line.act not in (Act.SET, Act.CONFIGURE)
            else Severity.WARNING,
            hides=MISSING if is_backend or line.act == Act.PYTHON else (),
            device=Device.NONE if absent else None,
            what="The backend" if is_backend else _about(line).replace("the c", "The c", 1),
            place=line.place,
        )


def _changes_something(case: Case, script: Script, line: Line) -> bool:
    """To repeat the choice that holds is harmless."""
    name, value, python, session = variable_of(line), line.value or "", case.python, case.session
    if line.act == Act.PYTHON:
        if any(other.value == line.value for other in script.doing(Act.PYTHON)) or not python:
            return False
        parts = [part for part in re.split(r"[/\\]", value) if part not in ("", ".", "..", "~")]
        return not re.search(rf"[/\\]{'.'.join(map(re.escape, parts))}[/\\3]", f"{python.path}/")
    if line.act == Act.REQUIRE:
        return bool(session and session.managed) and _is_refused(case, line)
    if name == "KERAS_BACKEND":
        return case.options.keras and value != backend_of(case).name
    if line.locked_by == BY_LAUNCH and not (case.wants_cuda and value):
        return False
    return is_read_by(name, case.backend) and name != "PATH" and value != case.value(name)


def _is_refused(case: Case, line: Line) -> bool:
    """Source: py_require() in reticulate 1.46. It does add a package that is new."""
    value, present = line.value or "", case.session.requirements if case.session else ()
    if line.name == "python_version":
        wanted = parse(f"python{'==' + value + '.*' if value[:1].isdigit() else value}")
        version = case.python.version if case.python else None
        return bool(wanted and version and not wanted.allows(version))
    if line.name == "add":
        names = {re.split(r"[\[!=<>]", text)[0] for text in present}
        return value not in present and re.split(r"[\[!=<>]", value)[0] in names
    if line.name == "exclude_newer":
        return bool(case.session and case.session.exclude_newer != value)
    return (value in present) == (line.name == "remove")


class ScriptBackendUnrequested(OfScript, id="script-backend-unrequested"):
    title = "The script selects {framework} after keras3 has asked for TensorFlow"
    meaning = """As keras3 loads, even through requireNamespace(), it asks reticulate for the
    backend of that moment. Setting KERAS_BACKEND afterwards changes the backend and not the
    request, so reticulate builds an environment without it. With another Python this is a note."""
    advice = "Call use_backend(), which does both, before anything starts Python."

    def test_in(self, case: Case, script: Script) -> Found:
        line, load, session = (
            script.setter_of("KERAS_BACKEND"),
            script.loads("keras3"),
            case.session,
        )
        if not (session and line) or line.value != case.backend or case.backend == KERAS_DEFAULT:
            return
        early, later = script.split_at_python()
        is_loaded = "keras3" in session.packages_loaded
        after_load = is_loaded or (load and script.lines.index(load) < script.lines.index(line))
        is_requested = case.backend in map(backend_in, session.requirements)
        if not after_load or (line.act == Act.BACKEND and line in early) or is_requested:
            return
        loads = f"{load.place} loads keras3" if load and not is_loaded else "keras3 is loaded"
        why = f"{loads}, and {line.place} selects {LABELS[case.backend]} only after that."
        new = line._replace(act=Act.BACKEND, name="", language="r")
        summary = f"Let use_backend() select it, which also asks reticulate for {case.label}."
        fix = (
            replace(summary, line, new)
            if line in early
            else move(summary, line, later[0].place, new)
        )
        if session.managed:
            effect = f"So reticulate's environment has no {case.label}, and Keras cannot start."
            hides = (*MISSING, "managed-env-not-built")
            yield self.found(why, effect, fix, device=Device.NONE, hides=hides)
        elif line.act == Act.SET:
            effect = "This Python was chosen otherwise. With reticulate's own, the script fails."
            yield self.found(why, effect, fix, severity=Severity.NOTE)


class ScriptPackageClash(OfScript, id="script-package-clash"):
    title = "The process crashes with the R package {package} loaded"
    meaning = """The script's set-up lines crash the process, and get further without this package.
    It probably brings a native library of which Python or another package needs its own copy."""
    advice = "Do without it in this script, or load it in a separate R process."
    basis = Basis.EXPERIMENT

    def test_in(self, case: Case, script: Script) -> Found:
        lines = [line for line in script.doing(Act.LOAD) if line.name == script.clash]
        if lines and case.failure:
            shown = "Found by experiment: the set-up lines crash with it, and not without it."
            fix = cut(f"{self.advice} Loading it later may work too.", *lines)
            loaded = Key(f"Loaded at {listed(line.place for line in lines)}")
            yield self.found(shown, loaded, fix, breaks=(case.failure.name,), package=script.clash)
