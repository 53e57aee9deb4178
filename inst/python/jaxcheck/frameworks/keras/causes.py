"""Will Keras load, and with this framework as its backend?"""

from __future__ import annotations

import functools
import re

from jaxcheck.cuda.case import Case
from jaxcheck.cuda.chooser import install_build
from jaxcheck.frameworks.jax.framework import JAX
from jaxcheck.frameworks.tensorflow.framework import TENSORFLOW
from jaxcheck.frameworks.tensorflow.tables import FIRST_WITH_KERAS_3, LEGACY_KERAS_ON
from jaxcheck.model.backends import BACKENDS, KERAS_DEFAULT, LABELS
from jaxcheck.model.fix import Action, Do, Fix, When
from jaxcheck.model.kinds import Severity
from jaxcheck.model.opening import Opening, imports_in
from jaxcheck.model.snapshot import KerasFile, Session
from jaxcheck.model.steps import Step
from jaxcheck.model.variables import LEGACY_KERAS
from jaxcheck.model.versions import at_least, older
from jaxcheck.records.cause import At, Cause, Fixes, Found, Slots
from jaxcheck.records.checks import SEE_PACKAGES, see_variables
from jaxcheck.records.messages import Guess, Mention, Proof, Said, Vague
from jaxcheck.records.remedies import install
from jaxcheck.records.wording import listed, quoted

from .choice import (
    Backend,
    backend_of,
    keras3_is_loaded,
    meant_backend,
    needs_selecting,
    select_backend,
    unjudged_backend,
    uses_keras,
)
from .tables import JAX_WITHOUT_SCIPY_FROM, KERAS_BACKENDS, keras_cannot_fit

_RECENT = "keras>=3.10"


def _breaks_the_import(case: Case) -> tuple[Step, ...]:
    """keras3 imports Keras along with JAX or torch, so a Keras that cannot load stops that too."""
    blamed = case.failure and re.search("(?i)keras|tensorflow", case.output)
    return (Step.IMPORT, Step.BACKEND, Step.NEVER_REHEARSED) if blamed and case.session else ()


def _rewrite(case: Case, file: KerasFile) -> Fix:
    content = f'holding just {{"backend": "{case.backend}"}}'
    summary = f"Save {file.path} as UTF-8 without a BOM, {content}, or delete it."
    return Fix(summary, when=When.LASTING)


def _other_backend(case: Case) -> Backend | None:
    """Keras's, where that is not this framework, and not for an unread keras.json."""
    backend, file = backend_of(case), case.snapshot.keras_file
    unread = file and file.ignored and file.intended and not case.value("KERAS_BACKEND")
    return backend if uses_keras(case) and backend.name != case.backend and not unread else None


def _has_other_work(case: Case, session: Session) -> bool:
    """A script, or a framework that is imported by itself, may never use Keras."""
    imported = (*imports_in("\n".join(session.opening)), *session.imported_earlier)
    return bool(case.snapshot.script) or case.imported or case.backend in imported


def _exists(case: Case, backend: Backend) -> bool:
    return backend.name in KERAS_BACKENDS or bool(case.value("KERAS_ALLOW_UNOFFICIAL_BACKEND"))


class KerasJsonInvalid(Cause, id="keras-json-invalid", at=At.KERAS):
    title = "keras.json stops Keras from loading"
    meaning = """Keras reads keras.json when it is imported, and raises an error for what this one
    holds."""
    advice = "Correct the file, or delete it."
    breaks = (Step.KERAS,)

    keras_json = Proof(
        r"Invalid `(?:floatx|epsilon|image_data_format)` configuration",
        "ValueError: Invalid `floatx` configuration.",
    )

    def test(self, case: Case) -> Found:
        file = case.snapshot.keras_file
        if file and file.rejected and uses_keras(case):
            yield self.found(f"{file.path}: {file.rejected}.", _rewrite(case, file))


class KerasBackendInvalid(Cause, id="keras-backend-invalid", at=At.KERAS):
    title = "Keras has no backend called {name}"
    meaning = """KERAS_BACKEND or keras.json names a backend that Keras does not have. Names are
    case-sensitive."""
    advice = "Select jax, tensorflow or torch, in lower case."
    breaks = (Step.KERAS,)

    bad_backend = Proof(
        r"(?:Unsupported backend|Unable to import backend) ?: ?'?([A-Za-z]{1,12})",
        "ValueError: Unsupported backend : JAX",
        name='"{0}"',
    )

    def test(self, case: Case) -> Found:
        why = f"Keras takes {listed(list(KERAS_BACKENDS)[:4], last='or')}, exactly as written here."
        if (backend := _other_backend(case)) and not _exists(case, backend):
            fixes = select_backend(case, meant_backend(backend.name) or case.backend)
            yield self.found(*backend.evidence, why, *fixes, name=quoted(backend.name))


class KerasJsonIgnored(Cause, id="keras-json-ignored", at=At.KERAS):
    title = "Keras ignores your keras.json"
    meaning = """Keras passes over a keras.json that is not valid JSON in plain UTF-8, without a
    word, and uses TensorFlow. Windows editors often add the byte-order mark that causes this."""
    advice = "Save the file as UTF-8 without a BOM, or set KERAS_BACKEND."

    def test(self, case: Case) -> Found:
        file = case.snapshot.keras_file
        if not (file and file.ignored and uses_keras(case)):
            return
        why, rewrite = f"{file.path}: {file.ignored}.", _rewrite(case, file)
        if file.intended in (None, KERAS_DEFAULT) or case.value("KERAS_BACKEND"):
            yield self.found(why, rewrite, severity=Severity.NOTE)
            return
        effect = f"It names {file.intended}, but Keras will use TensorFlow without a word."
        fails = case.python and KERAS_DEFAULT not in case.python.modules
        fixes = (*select_backend(case, case.backend), rewrite)
        yield self.found(why, effect, *fixes, severity=None if fails else Severity.WARNING)


class KerasBackendOther(Cause, id="keras-backend-other", at=At.KERAS):
    formerly = "keras-backend-not-jax"
    title = "Keras is set to {other}, not {framework}"
    meaning = """Keras picks its backend once, when it is imported: KERAS_BACKEND, then keras.json,
    then TensorFlow. Here that is not the framework in question. If you asked about one by name, the
    test run selects it. jaxcheck cannot judge backends other than JAX, TensorFlow and PyTorch."""
    advice = """In R, call use_backend() straight after library(keras3). In Python, set
    KERAS_BACKEND before importing Keras."""
    check = see_variables("KERAS_BACKEND")

    no_tensorflow = Guess(
        r"No module named '?tensorflow(?![\w.]{1,60}')|"
        r"This requires the tensorflow module",
        "Error: ModuleNotFoundError: No module named 'tensorflow'",
        other="TensorFlow",
    )
    tf_not_valid = Guess(
        r"[Ii]nstallation of TensorFlow not found|"
        r"Python module tensorflow[\w.]{0,20} was not found",
        "Python module tensorflow.python.keras was not found.",
        vague=Vague.STEP,
        other="TensorFlow",
    )
    keras_locked = Proof(
        r"""(?:use_backend\((?:backend=)?["'](jax|tensorflow|torch).{0,60}?)?"""
        r"backend must be set before keras has",
        "The keras backend must be set before keras has inititialized.",
        title="Keras was imported before use_backend() ran",
        meant="{0}",
    )
    keras_3_frames = Mention(
        r"(keras.src.(?:backend.__init__|tree.optree_impl|backend.tensorf))",
        "'keras.src.backend.tensorflow.trainer.TensorFlowTrainer',",
    )

    def test(self, case: Case) -> Found:
        backend = _other_backend(case)
        if backend is None or not _exists(case, backend):
            return
        module, examined = KERAS_BACKENDS.get(backend.name), case.python and case.python.search_path
        absent = module in BACKENDS and examined and not case.finds(module)
        breaks = _breaks_the_import(case) if absent else ()
        # Where a backend was asked about by name, the rehearsal selects it.
        fails = absent and backend.chosen and (case.options.backend != case.backend or breaks)
        # With keras3, keras-backend-unchosen tries that import.
        is_next = case.session and not (case.session.keras3 or _has_other_work(case, case.session))
        stops_r = absent and is_next and needs_selecting(case)
        mild = Severity.WARNING if stops_r or unjudged_backend(case) else Severity.NOTE
        yield self.found(
            *backend.evidence,
            *([f"{module} is not installed, so importing Keras fails."] if absent else []),
            *select_backend(case, case.backend),
            severity=None if fails else mild,
            breaks=breaks,
            other=LABELS.get(backend.name, backend.name),
        )

    def slots_from(self, case: Case, said: Said) -> Slots:
        lacking = "Keras 3 runs on TensorFlow unless told otherwise, and that is not installed"
        if said.known is self.keras_locked:
            return {"late": "yes"}
        return {"title": lacking} if said.is_guess and case.backend == KERAS_DEFAULT else {}

    def allows(self, case: Case, said: Said) -> object:
        is_keras_3 = self.keras_3_frames.said_in(case)
        return case.backend != KERAS_DEFAULT or is_keras_3 or not said.is_guess

    def remedy(self, case: Case, slots: Slots) -> Fixes:
        if "late" in slots:
            lines = Opening(backend=slots.get("meant")).lines()
            summary = "Keras keeps its backend until R ends. Choose it before any other Keras call."
            if slots.get("meant") in BACKENDS and case.session:
                yield Fix(summary, (Action(Do.R, values=lines),), When.RESTART)
            else:
                restart = "Restart R, and call use_backend() straight after library(keras3)."
                yield Fix(restart, when=When.RESTART)


class KerasMissing(Cause, id="keras-missing", at=At.KERAS):
    title = "{who:The R package keras3} needs Keras 3, which this Python lacks"
    meaning = """The R package keras3 is installed, but the chosen Python has no Keras 3. Until you
    load keras3, this is only a warning."""
    advice = "Install keras into that environment."
    check = SEE_PACKAGES

    keras_2_classes = Guess(
        r"<(?:class ')?keras\.(?:src\.)?engine\.",
        "library(keras3)\nGot '<keras.src.engine.sequential.Sequential object at 0x7a1ff4324cd0>'",
        vague=Vague.STEP,
    )
    no_keras = Guess(
        r"No module named '?keras(?![\w.]{1,60}')|Python module keras was not found",
        "Error: Python module keras was not found.",
        vague=Vague.STEP,
        title="This Python has no Keras: it was never installed, or into another Python",
    )

    def test(self, case: Case) -> Found:
        session, version = case.session, case.installed.version("keras")
        has_keras_2 = case.backend == TENSORFLOW.name and older(case.version, FIRST_WITH_KERAS_3)
        if (
            not session
            and "keras3" in case.r_packages
            and has_keras_2
            and not at_least(version, "3")
        ):
            yield self.found(f"TensorFlow {case.version} brings Keras 2.", breaks=(Step.KERAS,))
        is_due = case.options.keras and case.version and not uses_keras(case)
        if not (is_due and session and session.keras3):
            return
        is_next = session.assumes or session.opening == Opening().lines()
        mild = Severity.WARNING if is_next else Severity.NOTE
        absent = f"{case.label} is installed here, but not Keras."
        yield self.found(
            f"It has Keras {version}." if version else absent,
            severity=None if keras3_is_loaded(case) else mild,
            breaks=_breaks_the_import(case),
        )

    def allows(self, case: Case, said: Said) -> object:
        return said.known is not self.keras_2_classes or "keras3" in case.r_packages

    def remedy(self, case: Case, slots: Slots) -> Fixes:
        if case.backend == TENSORFLOW.name and older(case.version, FIRST_WITH_KERAS_3):
            summary = f"TensorFlow {case.version} holds Keras at 2, so upgrade both."
            major = case.major if case.wants_cuda and case.on_linux else None
            return [install_build(case, summary, major)]
        return [install(case, "Install it.", _RECENT)]


class KerasTooOld(Cause, id="keras-too-old", at=At.KERAS):
    title = "{keras:This Keras} is too old for {user:the code}"
    meaning = """Keras does not declare which JAX it needs. Releases before 3.10 call a function
    that JAX 0.6.1 removed. TensorFlow 2.16 and later need Keras 3."""
    advice = "Upgrade Keras."
    breaks = (Step.KERAS,)
    check = SEE_PACKAGES

    keras_2 = Guess(
        r"cannot import name '(?:ops|tree|random)' from 'keras' |"
        r"module 'keras(?:\.api\._v2\.keras)?' has no attribute '(?:ops|tree|config)'|"
        r"Keras loaded from .{0,200}?however version",
        "AttributeError: module 'keras' has no attribute 'config'",
    )
    spmd_mode = Proof(
        r"has no attribute 'spmd_mode'",
        "module 'jax' has no attribute 'spmd_mode'",
        user="this JAX",
    )

    def test(self, case: Case) -> Found:
        version = case.installed.version("keras") if case.options.keras else None
        found = functools.partial(
            self.found, keras=f"Keras {version}", user=f"{case.label} {case.version}"
        )
        if case.backend == JAX.name and keras_cannot_fit(version, case.version):
            why = "fit() fails: Keras before 3.10 calls jax.spmd_mode, which JAX 0.6.1 removed."
            yield found(why, severity=None if backend_of(case).name == JAX.name else Severity.NOTE)
        is_tried = case.failure and case.failure.name == Step.KERAS and not case.session
        if is_tried and case.backend != TENSORFLOW.name and older(version, "3"):
            yield found("Keras 2 runs only on TensorFlow.")
        wants_3 = case.backend == TENSORFLOW.name and at_least(case.version, FIRST_WITH_KERAS_3)
        if wants_3 and older(version, "3") and case.value(LEGACY_KERAS) not in LEGACY_KERAS_ON:
            yield found(
                f"From {FIRST_WITH_KERAS_3}, TensorFlow needs Keras 3. Keras 2 lives on as the "
                f"package tf-keras, which {LEGACY_KERAS}=1 selects.",
                hides=("keras-missing",),
            )

    def remedy(self, case: Case, slots: Slots) -> Fixes:
        yield install(case, self.advice, _RECENT)


class KerasNeedsScipy(Cause, id="keras-needs-scipy", at=At.KERAS):
    title = "Keras needs SciPy to run on JAX, and it is not installed"
    meaning = """Keras's JAX backend imports a part of JAX that needs SciPy. From 0.12.2 JAX no
    longer installs SciPy, and Keras never has."""
    advice = "Install scipy."
    hint = "scipy"

    keras_scipy = Proof(
        r"keras.{0,400}?No module named 'scipy'|requires the scipy module",
        "This requires the scipy module.",
    )

    def test(self, case: Case) -> Found:
        """Where JAX itself asks for SciPy, its absence is JAX's finding."""
        applies = case.backend == JAX.name and at_least(case.version, JAX_WITHOUT_SCIPY_FROM)
        if applies and uses_keras(case) and case.finds("keras") and not case.finds("scipy"):
            yield self.found(
                f"Keras imports it through jax.experimental.sparse. From {JAX_WITHOUT_SCIPY_FROM}, "
                "installing JAX no longer brings it, and Keras does not ask for it.",
                severity=severity_if_in_use(case),
                breaks=(Step.KERAS, *_breaks_the_import(case)),
            )

    def remedy(self, case: Case, slots: Slots) -> Fixes:
        yield install(case, "Install it.", "scipy")


def severity_if_in_use(case: Case) -> Severity:
    """Whoever checks a framework that Keras does not run on has no use for what Keras needs."""
    on_this = case.backend in (backend_of(case).name, case.options.backend)
    return Severity.ERROR if uses_keras(case) and on_this else Severity.NOTE
