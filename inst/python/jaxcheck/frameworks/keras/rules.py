"""Will Keras load, and with this framework as its backend?"""

from __future__ import annotations

from collections.abc import Iterator

from jaxcheck.cuda.case import Case
from jaxcheck.cuda.chooser import install_build
from jaxcheck.frameworks.tensorflow.tables import FIRST_WITH_KERAS_3
from jaxcheck.model.backends import BACKENDS, LABELS
from jaxcheck.model.fix import Fix, When
from jaxcheck.model.kinds import Device, Severity, Stage
from jaxcheck.model.opening import Opening, selecting
from jaxcheck.model.steps import Step
from jaxcheck.model.versions import at_least, older
from jaxcheck.records.hypothesis import Hypothesis, propose, rule
from jaxcheck.records.remedies import install
from jaxcheck.records.signatures import Hint
from jaxcheck.records.wording import listed, quoted

from .choice import (
    backend_of,
    keras3_is_loaded,
    meant_backend,
    select_backend,
    unjudged_backend,
    uses_keras,
)
from .signatures import OF_KERAS
from .tables import JAX_WITHOUT_SCIPY_FROM, KERAS_BACKENDS, keras_cannot_fit

_STEPS = (Step.KERAS,)


def _breaks_the_import(case: Case) -> tuple[Step, ...]:
    """keras3 imports Keras along with JAX or torch, so a Keras that cannot load stops that too."""
    blamed = case.failure and OF_KERAS.is_in(case.output)
    return (Step.IMPORT, Step.BACKEND, Step.NEVER_REHEARSED) if blamed and case.session else ()


@rule(Stage.KERAS)
def keras_is_installed(case: Case) -> Iterator[Hypothesis]:
    session, version = case.session, case.installed.version("keras")
    if not (case.options.keras and session and session.keras3 and case.version) or uses_keras(case):
        return
    fix = install(case, "Install it.", "keras>=3.10")
    is_next = session.assumes or session.opening == Opening().lines()
    if case.backend == "tensorflow" and older(case.version, FIRST_WITH_KERAS_3):
        summary = f"TensorFlow {case.version} holds Keras at 2, so upgrade both."
        fix = install_build(
            case, summary, case.major if case.wants_cuda and case.on_linux else None
        )
    yield propose(
        "keras-missing",
        "The R package keras3 needs Keras 3, which this Python lacks",
        f"It has Keras {version}."
        if version
        else f"{case.label} is installed here, but not Keras.",
        fix,
        severity=Severity.ERROR
        if keras3_is_loaded(case)
        else Severity.WARNING
        if is_next
        else Severity.NOTE,
        breaks=_breaks_the_import(case),
    )


@rule(Stage.KERAS)
def backend_is_this_one(case: Case) -> Iterator[Hypothesis]:
    backend, file = backend_of(case), case.snapshot.keras_file
    if not uses_keras(case) or backend.name == case.backend:
        return
    if file and file.ignored and file.intended and not case.value("KERAS_BACKEND"):
        return  # the file's fault, below
    if backend.name not in KERAS_BACKENDS and not case.value("KERAS_ALLOW_UNOFFICIAL_BACKEND"):
        why = f"Keras takes {listed(list(KERAS_BACKENDS)[:4], last='or')}, exactly as written here."
        title = f"Keras has no backend called {quoted(backend.name)}"
        yield propose(
            "keras-backend-invalid",
            title,
            *backend.evidence,
            why,
            *select_backend(case, meant_backend(backend.name) or case.backend),
            breaks=_STEPS,
        )
        return
    module = KERAS_BACKENDS.get(backend.name)
    absent = (
        module in BACKENDS and case.python and case.python.search_path and not case.finds(module)
    )
    # Where a backend was asked about by name, the rehearsal selects it.
    in_force = backend.chosen and case.options.backend != case.backend
    breaks = _breaks_the_import(case) if absent else ()
    fails = absent and (in_force or (backend.chosen and breaks))
    yield propose(
        "keras-backend-other",
        f"Keras is set to {backend.name}, not {case.label}",
        *backend.evidence,
        *([f"{module} is not installed, so importing Keras fails."] if absent else []),
        *select_backend(case, case.backend),
        severity=Severity.ERROR
        if fails
        else Severity.WARNING
        if unjudged_backend(case)
        else Severity.NOTE,
        breaks=breaks,
    )


@rule(Stage.SESSION)
def default_backend_is_as_good(case: Case) -> Iterator[Hypothesis]:
    default = case.snapshot.default
    if default is None:
        return
    line, unknown = selecting(case.backend), default.device == Device.UNKNOWN
    outcome = "will not work"
    if unknown:
        outcome = "was not checked"
    elif case.later and default.device != Device.NONE:
        outcome = "is not ready for a GPU"
    elif default.device == Device.CPU and case.wants_gpu:
        outcome = "will run on the CPU"
    yield propose(
        "keras-backend-unchosen",
        f"Without {line}, Keras {outcome}",
        f"Nothing has chosen a backend, so library(keras3) gives Keras {LABELS[default.backend]}.",
        *([f"{default.cause}."] if default.cause else []),
        *select_backend(case, case.backend, f"Begin your script by selecting {case.label}."),
        severity=Severity.NOTE if unknown else Severity.WARNING,
    )


@rule(Stage.KERAS)
def keras_file_is_read(case: Case) -> Iterator[Hypothesis]:
    file = case.snapshot.keras_file
    if file is None or not uses_keras(case):
        return
    rewrite = Fix(
        f'Save {file.path} as UTF-8 without a BOM, holding just {{"backend": "{case.backend}"}}, '
        "or delete it.",
        when=When.LASTING,
    )
    if file.rejected:
        evidence = (f"{file.path}: {file.rejected}.",)
        yield propose(
            "keras-json-invalid",
            "keras.json stops Keras from loading",
            *evidence,
            rewrite,
            breaks=_STEPS,
        )
    elif file.ignored:
        matters = file.intended not in (None, "tensorflow") and not case.value("KERAS_BACKEND")
        fails = matters and case.python and "tensorflow" not in case.python.modules
        yield propose(
            "keras-json-ignored",
            "Keras ignores your keras.json",
            f"{file.path}: {file.ignored}.",
            *(
                [f"It names {file.intended}, but Keras will use TensorFlow without a word."]
                if matters
                else []
            ),
            *(select_backend(case, case.backend) if matters else ()),
            rewrite,
            severity=Severity.ERROR if fails else Severity.WARNING if matters else Severity.NOTE,
        )


@rule(Stage.KERAS)
def keras_fits_jax(case: Case) -> Iterator[Hypothesis]:
    version = case.installed.version("keras")
    if case.backend == "jax" and case.options.keras and keras_cannot_fit(version, case.version):
        yield propose(
            "keras-too-old",
            f"Keras {version} is too old for JAX {case.version}",
            "fit() fails: Keras before 3.10 calls jax.spmd_mode, which JAX 0.6.1 removed.",
            install(case, "Upgrade Keras.", "keras>=3.10"),
            severity=Severity.ERROR if backend_of(case).name == "jax" else Severity.NOTE,
            breaks=_STEPS,
        )


@rule(Stage.KERAS)
def keras_has_scipy(case: Case) -> Iterator[Hypothesis]:
    """Where JAX itself asks for SciPy, its absence is JAX's finding."""
    applies = case.backend == "jax" and at_least(case.version, JAX_WITHOUT_SCIPY_FROM)
    if not (applies and uses_keras(case) and case.finds("keras")) or case.finds("scipy"):
        return
    in_use = "jax" in (backend_of(case).name, case.options.backend)
    yield propose(
        "keras-needs-scipy",
        "Keras needs SciPy to run on JAX, and it is not installed",
        f"Keras imports it through jax.experimental.sparse. From {JAX_WITHOUT_SCIPY_FROM}, "
        "installing JAX no longer brings it, and Keras does not ask for it.",
        install(case, "Install it.", "scipy"),
        severity=Severity.ERROR if in_use else Severity.NOTE,
        breaks=(*_STEPS, *_breaks_the_import(case)),
        hint=Hint("scipy"),
    )
