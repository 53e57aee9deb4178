"""What the R packages that are loaded do to Python and to each other."""

from __future__ import annotations

import os
import re

from jaxcheck.cuda.case import Case
from jaxcheck.frameworks.keras.choice import select_backend
from jaxcheck.frameworks.tensorflow.builds import package_of
from jaxcheck.frameworks.tensorflow.tables import LEGACY_KERAS_ON
from jaxcheck.model.backends import LABELS
from jaxcheck.model.fix import Action, Do, Fix, When
from jaxcheck.model.kinds import Device, Severity
from jaxcheck.model.opening import selecting
from jaxcheck.model.snapshot import Clash, Session
from jaxcheck.model.steps import FROM_IMPORT, Step
from jaxcheck.model.variables import LEGACY_KERAS
from jaxcheck.model.versions import at_least, older
from jaxcheck.r.causes import InSession
from jaxcheck.r.tables import FIRST_R_KERAS_FOR_TENSORFLOW
from jaxcheck.records.cause import Fixes, Found, Hypothesis, Slots
from jaxcheck.records.checks import Check, see_r_package
from jaxcheck.records.messages import Guess, Proof, Said
from jaxcheck.records.remedies import variable_fix


class KerasBackendUnchosen(InSession, id="keras-backend-unchosen"):
    title = "Without {line}, Keras {outcome}"
    meaning = """Nothing has chosen a backend yet, so the verdict is about the one that you have
    installed, JAX first. But library(keras3) alone selects TensorFlow, and here that fails, or gets
    a worse device. If it could not be tried, because reticulate has not built its environment, this
    is a note. So it is for a script that loads no Keras."""
    advice = "Call use_backend() straight after library(keras3), or set KERAS_BACKEND in .Renviron."
    severity = Severity.WARNING

    def test_in(self, case: Case, session: Session) -> Found:
        default, outcome = case.snapshot.default, "will not work"
        if default is None:
            return
        given = LABELS[default.backend]
        if default.device == Device.UNKNOWN:
            outcome = "was not checked"
        elif case.later and default.device != Device.NONE:
            outcome = "is not ready for a GPU"
        elif default.device == Device.CPU and case.wants_gpu:
            outcome = "will run on the CPU"
        is_moot = default.device == Device.UNKNOWN or case.snapshot.script
        yield self.found(
            f"Nothing has chosen a backend, so library(keras3) gives Keras {given}.",
            *([f"{default.cause}."] if default.cause else []),
            *select_backend(case, case.backend, f"Begin your script by selecting {case.label}."),
            severity=Severity.NOTE if is_moot else None,
            line=selecting(case.backend),
            outcome=outcome,
        )


class KerasAndKeras3(InSession, id="keras-and-keras3"):
    title = "The R packages keras and keras3 are both loaded"
    meaning = """The R package keras is the predecessor of keras3. Both register methods for the
    same Python objects, and together they give confusing errors."""
    advice = "Restart R, and load keras3 alone. Remove library(keras) from your script."
    hides = ("legacy-keras-missing",)
    check = see_r_package("keras")

    other_helpers = Guess(
        r"module 'kerastools[\w.]{0,20}' has no attribute",
        "AttributeError: module 'kerastools.callback' has no attribute 'wrap_sig_self_logs'",
    )
    two_keras = Guess(
        r"Only input tensors may be passed as positional arguments",
        "Only input tensors may be passed as positional arguments.",
    )

    def allows(self, case: Case, said: Said) -> object:
        return not case.is_own_error  # its test has settled that

    def is_likely(self, case: Case) -> object:
        return {"keras", "keras3"} <= set(case.r_packages)

    def test_in(self, case: Case, session: Session) -> Found:
        effect = 'Layers then fail with "Only input tensors may be passed".'
        if {"keras", "keras3"} <= set(session.packages_loaded):
            fix = Fix(self.advice, when=When.RESTART)
            yield self.found(f"They register the same methods. {effect}", fix)


def keeping_keras_2(case: Case) -> Fix:
    """Its requirements have no solution on Python 3.13."""
    version = 'reticulate::py_require(python_version = "3.12")'
    summary = "To keep the code as it is, use the R package keras, 2.16 or later, and not keras3."
    if case.session and case.python and not case.session.managed:
        summary += " This Python needs tf-keras then, or leave the choice to reticulate."
    lines = ("library(keras)", "py_require_legacy_keras()", version)
    return Fix(f"{summary} Begin with these lines.", (Action(Do.R, values=lines),), When.RESTART)


class RKerasOutdated(InSession, id="r-keras-outdated"):
    title = "The old R package keras needs Keras 2, and this Python has Keras {version:3}"
    meaning = """The R package keras was written for Keras 2, and this Python has Keras 3. Its
    successor, keras3, is another package."""
    advice = """To keep old code, call py_require_legacy_keras(), which keras has from 2.16. Or load
    keras3 in its place, after diagnose(script = ) has listed the lines that need changes."""
    hides = ("legacy-keras-missing",)
    check = see_r_package("keras")
    also_from = {"two-keras": 2, "other-helpers": 2}

    old_r_keras = Guess(
        r"no applicable method for '\w{1,30}' applied to an object of class "
        r"\"c\('keras\.src\.(?:models|layers)",
        "no applicable method for 'compile' applied to an object of class "
        "\"c('keras.src.models.sequential.Sequential',",
    )

    def allows(self, case: Case, said: Said) -> object:
        return not case.is_own_error  # its test has settled that

    def is_likely(self, case: Case) -> object:
        return "keras3" not in case.r_packages

    def test(self, case: Case) -> Found:
        own, package = case.r_packages.get("keras"), package_of(case.installed)
        session = case.session
        in_use = "keras" in session.packages_loaded if session else "keras3" not in case.r_packages
        for tensorflow, first in FIRST_R_KERAS_FOR_TENSORFLOW if in_use else ():
            if package and at_least(package.version, tensorflow) and older(own, first):
                update = Action(Do.R, values=('install.packages("keras")',))
                yield self.found(
                    f"From {tensorflow}, TensorFlow needs the R package keras {first} or later.",
                    Fix("Update the R package keras.", (update,), When.RESTART),
                    *self.remedy(case, {}),
                    breaks=(Step.KERAS,),
                    title=f"The R package keras {own} is too old for TensorFlow {package.version}",
                )
                return
        yield from super().test(case)

    def test_in(self, case: Case, session: Session) -> Found:
        version = case.installed.version("keras") if case.options.keras else None
        opened = re.search(r"""library\(["']?keras["']?[,)]""", " ".join(session.opening))
        in_use = (
            opened or "keras" in session.packages_loaded
        ) and "keras3" not in session.packages_loaded
        has_keras_2 = case.installed.get("tf-keras") and case.value(LEGACY_KERAS) in LEGACY_KERAS_ON
        if at_least(version, "3") and in_use and not has_keras_2:
            effect = 'as with "Only input tensors may be passed as positional arguments".'
            yield self.found(f"Models then fail, {effect}", version=version)

    def remedy(self, case: Case, slots: Slots) -> Fixes:
        yield keeping_keras_2(case)
        switch = "Load keras3 in place of keras. Much old code then needs changes, which"
        yield Fix(f"{switch} diagnose(script = ) lists.", when=When.RESTART)


class RLibraryClash(InSession, id="r-library-clash"):
    title = "The {library:library} that R has loaded is too old for this Python"
    meaning = """A process holds one copy of each library. R loaded its copy of libstdc++, OpenSSL
    or torch first, and that copy is too old for something that Python imports. The same Python
    works in a shell."""
    advice = """Start R with the newer copy in LD_PRELOAD. For torch, do not load R's and Python's
    in one session. On Windows, update RStudio, or try R's own console."""
    breaks = (Step.PYTHON, *FROM_IMPORT)

    tf_dll = Guess(
        r"DLL load failed while importing _pywrap_tensorflow_internal",
        "DLL load failed while importing _pywrap_tensorflow_internal: A dynamic link library",
        by="tensorflow",
        shows=Device.NONE,
        severity=Severity.WARNING,
        check=Check('python -c "import tensorflow"'),
        library="C++ runtime",
    )
    old_symbols = Proof(
        r"[`'‘]((?:GLIBCXX|CXXABI|OPENSSL)_[\d.]{1,10})['’] not found",
        "`GLIBCXX_3.4.22' not found (required by",
        symbol="{0}",
    )
    other_blas = Guess(
        r"fails to pass (?:a |simple )sanity check",
        "RuntimeError: The current Numpy installation fails to pass simple sanity checks.",
        title="The BLAS that R has loaded clashes with NumPy's own",
    )
    two_torches = Proof(
        r"libtorch\w{0,20}\.so: undefined symbol(?!: (?:nccl|nvshmem|cu))",
        "/home/user/project/venv/lib/python3.9/site-packages/torch/lib/libtorch_python.so: "
        "undefined symbol:",
        library="libtorch",
    )

    def test_in(self, case: Case, session: Session) -> Found:
        clash = case.rehearsal.clash if case.rehearsal else None
        namesake = case.framework.has_r_namesake and case.backend in session.packages_loaded
        if clash:
            yield self._seen(case, clash)
        elif namesake and not (case.rehearsal or case.imported):  # quick mode has only this
            yield self.found(
                "Each brings a libtorch, and the first that is loaded serves both. That works only "
                "if they are the same version.",
                severity=Severity.WARNING,
                breaks=FROM_IMPORT,
                library="libtorch",
                title="R's torch package is loaded, and Python's torch cannot run beside it",
            )

    def _seen(self, case: Case, clash: Clash) -> Hypothesis:
        name = os.path.basename(clash.loaded).partition(".so")[0]
        parts: list[str | Fix] = [f"R has {clash.loaded} loaded, which lacks {clash.lacks}."]
        parts.append(f"{clash.needed_by} needs that.")
        if clash.own and not re.match("libc10|libtorch", name):
            value = ":".join(filter(None, (clash.own, case.value("LD_PRELOAD"))))
            parts.append(f"Outside R, Python would load {clash.own}.")
            parts.append(variable_fix(case, "LD_PRELOAD", value, "Start R with the newer copy."))
        parts += self.remedy(case, {"library": name})
        severity = None if case.failure else Severity.NOTE
        return self.found(*parts, severity=severity, device=Device.NONE, library=name)

    def remedy(self, case: Case, slots: Slots) -> Fixes:
        if re.match("libc10|libtorch", slots.get("library", "")):
            apart = "Restart R, and do not load R's torch package in a session that uses Python's."
            yield Fix(apart, when=When.RESTART)
        elif case.shows_absence:
            same = "Use an R from the same source as this Python, such as conda"
            yield Fix(f"{same}, or an older build of that package.")

    def allows(self, case: Case, said: Said) -> object:
        return case.from_r

    def is_likely(self, case: Case) -> object:
        return True
