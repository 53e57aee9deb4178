"""Will what the script uses be there?"""

from __future__ import annotations

import re

from jaxcheck.cuda.case import Case
from jaxcheck.frameworks.common.misfits import DependencyUnmet
from jaxcheck.frameworks.keras.choice import keras3_is_loaded
from jaxcheck.model.backends import MISSING
from jaxcheck.model.fix import Action, Do, Fix, When
from jaxcheck.model.kinds import Device, Severity, Stage
from jaxcheck.model.quoting import r_vector
from jaxcheck.model.script import Act, Call, Line, Script
from jaxcheck.model.snapshot import Session
from jaxcheck.model.variables import LEGACY_KERAS
from jaxcheck.r.causes import why_chosen
from jaxcheck.r.causes.packages import keeping_keras_2
from jaxcheck.records.cause import At, Fixes, Found, Hypothesis, Slots
from jaxcheck.records.messages import Guess, Proof, Said
from jaxcheck.records.remedies import install
from jaxcheck.records.wording import Key, listed

from .distributions import distribution_of, provides
from .keras_2 import change_to_class, in_place_of, what_changed
from .order import OfScript

_SHOWN = 40


def _first_of_each(lines: list[Line]) -> dict[str, Line]:
    return {line.name: line for line in reversed(lines)}


class Keras2Code(OfScript, id="keras-2-code"):
    title = "The script was written for Keras 2, and fails with keras3 at {place}"
    meaning = """The code uses functions, arguments or file formats that the R package keras had,
    and its successor keras3 has not. Mind that op_argmax() counts from 1, and k_argmax() from 0."""
    advice = """Change those lines as the report says. Or keep them, with the R package keras and
    its py_require_legacy_keras()."""
    hides = ("r-keras-outdated",)

    gone_function = Guess(
        r"could not find function \"([\w.%<>]{1,60})\"|"
        r"'(\w{1,60})' is not an exported object from 'namespace:keras3'",
        'could not find function "fit_generator"',
    )
    bare_layers = Proof(
        r"`layers` must be passed in as a named argument",
        "`layers` must be passed in as a named argument.",
    )
    unused_argument = Proof(
        r"Error in (?:keras3::)?(\w{1,60})\(.{0,300}?unused arguments? \((\w{1,30})="
        r"(?:.{0,80}?,(\w{1,30})=)?",
        "Error in to_categorical(y = labels) : unused argument (y = labels)",
    )
    unknown_keyword = Proof(
        r"Argument\(s\) not recognized: \{'(\w{1,30})'|"
        r"Unrecognized keyword arguments passed to (\w{1,40}): \{'(\w{1,30})'|"
        r"TypeError: (\w{1,40})(?:\.__init__)?\(\) got an unexpected keyword argument '(\w{1,30})'",
        "ValueError: Argument(s) not recognized: {'lr': 0.1}",
    )
    gone_attribute = Proof(
        r"(?:'(?:Sequential|Functional)' object|module '[\w.]{0,30}keras[\w.]{0,60}?(backend)?')"
        r" has no attribute '(\w{1,60})'",
        "AttributeError: 'Sequential' object has no attribute 'predict_classes'",
    )
    # Each of these is what a function that is gone would have written or read.
    saves_old_format = Proof(
        r"Invalid filepath extension for saving|filepath provided must end in `\.keras`|"
        r"`save_format` argument is deprecated",
        "ValueError: Invalid filepath extension for saving.",
        like="save_model_tf",
    )
    saves_old_weights = Proof(
        r"must end in `\.weights\.h5`",
        "ValueError: The filename must end in `.weights.h5`.",
        like="save_model_weights_hdf5",
    )
    loads_old_format = Proof(
        r"Keras 3 only supports V3 `\.keras` files",
        "File format not supported: filepath=model. Keras 3 only supports V3 `.keras` files",
        like="load_model_tf model_from_saved_model",
    )

    def _change(self, case: Case, said: Said) -> str | None:
        if said.known is self.bare_layers:
            return what_changed(Call("keras_model_sequential", "", 0, "list()"))
        if like := said.known.slots.get("like"):
            # Callbacks write such files too, so only the format is named.
            return re.sub(r"\w+\(\), with ", "", ", or ".join(map(in_place_of, like.split())))
        name, *others = filter(None, said.message.values)
        if said.known is self.unknown_keyword:
            # Only optimizers do not give their name.
            return change_to_class(*((name, others[0]) if others else ("OptimizerSGD", name)))
        if said.known is self.gone_attribute:
            words = re.sub("(?<=[a-z])(?=[A-Z])", "_", (name, *others)[-1]).lower()
            name, others = f"k_{words}" if others else words, []
        change = what_changed(Call(name, "", 0, " ".join(others), name in case.log.r_exports))
        op = f"op_{name.removeprefix('k_')}"  # the user's own k_folds() has none
        is_made_up = case.is_own_error and f"use {op}()" in (change or "")
        return None if is_made_up and said.is_guess and op not in case.log.r_exports else change

    def allows(self, case: Case, said: Said) -> object:
        has_only_old = "keras" in case.r_packages and "keras3" not in case.r_packages
        return not (case.shows_absence or has_only_old) and self._change(case, said)

    def is_settled(self, case: Case) -> object:
        return case.is_own_error and keras3_is_loaded(case)

    def slots_from(self, case: Case, said: Said) -> Slots:
        change = self._change(case, said) or ""
        if "like" in said.known.slots:
            return {"title": "Keras 3 does not take that file format", "change": change}
        return {"title": f"The code was written for Keras 2. In keras3, {change}", "change": change}

    def remedy(self, case: Case, slots: Slots) -> Fixes:
        yield Fix(f"Change the call: {slots['change'].split(': ', 1)[-1]}.")
        if case.from_r:
            yield Fix("diagnose(script = ) lists every such line of a script.", when=When.LASTING)

    def test_in(self, case: Case, script: Script) -> Found:
        old, changes = (
            script.loads("keras"),
            {c: why for c in script.calls if (why := what_changed(c))},
        )
        has_keras_2 = case.value(LEGACY_KERAS) or (
            case.installed.version("keras") or ""
        ).startswith("2")
        keeps_old = (
            old and not old.absent and not (keras3_is_loaded(case) and script.loads("keras3"))
        )
        if not changes or not (old or keras3_is_loaded(case) or script.loads("keras3")):
            return
        if keeps_old and (has_keras_2 or case.snapshot.installation is None):
            return
        places: dict[str, list[str]] = {}
        for call, why in changes.items():
            known = places.setdefault(why, [])
            same_file = known and known[0].startswith(f"{call.path}:")
            known.append(str(call.line) if same_file else f"{call.path}:{call.line}")
        evidence = [f"{listed(dict.fromkeys(at), 12)}: {why}." for why, at in places.items()]
        count = "that line" if len(changes) == 1 else f"those {len(changes)} calls"
        change = Fix(
            f"{'Load keras3 in place of keras, and c' if old else 'C'}hange {count}, as said above."
        )
        fixes = (keeping_keras_2(case), change) if old else (change, keeping_keras_2(case))
        yield self.found(
            *evidence[:_SHOWN],
            *([f"And {len(evidence) - _SHOWN} more."] if evidence[_SHOWN:] else []),
            *fixes,
            place=next(iter(places.values()))[0],
        )


class ScriptPackageMissing(OfScript, id="script-package-missing"):
    title = "The script {verb:needs} the R {packages}, which this R lacks"
    meaning = """The script loads an R package that is not installed. Where it installs that package
    itself, this is a note."""
    advice = "Install it with install.packages()."

    def test_in(self, case: Case, script: Script) -> Found:
        lines = [line for line in script.doing(Act.LOAD) if line.absent and not line.optional]
        if any(map(what_changed, script.calls)):  # which says how to get keras, or do without it
            lines = [line for line in lines if line.name != "keras"]
        installed = {line.name for line in script.doing(Act.INSTALL)}
        for by_itself in (False, True):
            first = _first_of_each(
                [n for n in lines if bool({"", n.name} & installed) == by_itself]
            )
            if names := list(reversed(first)):
                # Without these there is no telling what they would do to Python.
                untried = {"keras3", "keras", "tensorflow"} & set(names)
                mild = Severity.WARNING if untried else Severity.NOTE
                action = Action(Do.R, values=(f"install.packages({r_vector(names)})",))
                yield self.found(
                    *(f"{first[name].place} uses {name}." for name in names[:_SHOWN]),
                    Fix(f"Install {'them' if names[1:] else 'it'}.", (action,)),
                    severity=mild if by_itself else None,
                    verb="will install" if by_itself else None,
                    packages=f"package{'s' if names[1:] else ''} {listed(names)}",
                )


def _adds_packages(line: Line, session: Session | None) -> bool:
    """reticulate adds one to its own environment even after Python has started."""
    is_later = session and session.managed and (line.locked_by or line.unknown)
    return line.act == Act.REQUIRE and bool(line.name == "install" or is_later)


def _importing(line: Line) -> str:
    package = distribution_of(line.module)
    return (
        f"{line.place} imports {line.module}{f', from the package {package}' if package else ''}."
    )


class ScriptModuleMissing(OfScript, id="script-module-missing", at=At.DEPENDENCIES):
    title = "The script imports {modules}, which this Python lacks"
    meaning = """The script imports a Python module that is not installed. An import that it guards,
    or a package that it installs first, is no fault."""
    advice = (
        "Install the package that provides it. In reticulate's own environment, py_require() it."
    )
    stage = Stage.SESSION

    def test_in(self, case: Case, script: Script) -> Found:
        python, session = case.python, case.session
        if python is None or not python.search_path:
            return
        kernel = ["IPython"] if script.path.lower().endswith(".ipynb") else []
        present = (*python.modules, case.backend, "jaxcheck", *kernel)
        adding: list[str] = []
        first: dict[str, Line] = {}
        is_sure = False
        for line in script.lines:
            if _adds_packages(line, session) or (line.act, line.name) == (Act.READ, "sys.path"):
                adding.append(line.value or "")
            is_needed = line.act == Act.IMPORT and not (line.optional or line.module in present)
            if is_needed and not any(provides(added, line.module) for added in adding):
                first.setdefault(line.module, line)
                is_sure |= not adding
        if first:
            yield self._lacking(case, first, is_sure)

    def _lacking(self, case: Case, first: dict[str, Line], is_sure: bool) -> Hypothesis:
        parts: list[str | Fix] = [_importing(line) for line in list(first.values())[:_SHOWN]]
        known = list(dict.fromkeys(filter(None, map(distribution_of, first))))
        if not is_sure:
            parts.append("A package that the script installs first may bring that along.")
        session = case.session
        ignored = session.own_requirements if session and not session.managed else ()
        if session and any(provides(need, module) for need in ignored for module in first):
            parts.append("py_require() counts only for the environment that reticulate builds.")
            parts += why_chosen(case, session)
        if unknown := listed(module for module in first if not distribution_of(module)):
            doubt = f"{unknown} may be your own, or come from a package of the same name."
            parts.append(doubt if known else Fix(f"Find out where it comes from. {doubt}"))
        parts += [install(case, f"Install {listed(known, 9)}.", *known)] if known else []
        return self.found(
            *parts,
            severity=None if is_sure else Severity.WARNING,
            hides=("requirements-ignored", "keras-missing"),
            modules=listed(first),
        )


class ScriptLineFails(OfScript, id="script-line-fails", at=At.WORK):
    title = "The script's line at {place} fails"
    meaning = "One of the script's set-up lines raises an error."
    advice = "Correct that line, or the package that it loads."
    stage = Stage.SESSION

    def test_in(self, case: Case, script: Script) -> Found:
        for line in [n for n in script.lines if n.absent and n.act != Act.LOAD][:1]:
            yield self.found(
                "R cannot find that line's function: the script attaches its package only later.",
                Fix("Move that package's library() line above it."),
                hides=(*MISSING, "script-not-followed"),
                device=Device.NONE,
                place=line.place,
            )
        errors = case.rehearsal.line_errors if case.rehearsal else {}
        # The step that failed meets the same error, and other records know its causes.
        theirs = ("keras", "keras_hub", "tensorflow") if case.failure else ()
        lines = (n for n in script.in_force if n.place in errors and n.module not in theirs)
        for line in list(lines)[:1]:
            first, *rest = errors[line.place].splitlines() or ["It gave no message."]
            found = self.found(Key(first), *rest, place=line.place)
            trace = case.snapshot.trace
            is_traced = trace and trace.script_line == line.place
            yield DependencyUnmet().traced(case, found) if is_traced else found
