"""Can this R process hold this Python?"""

from __future__ import annotations

import os
import re
from collections.abc import Iterator

from jaxcheck.cuda.case import Case
from jaxcheck.frameworks.tensorflow.tables import LEGACY_KERAS_ON
from jaxcheck.model.backends import MISSING
from jaxcheck.model.fix import Fix, When
from jaxcheck.model.kinds import Device, Severity, Stage
from jaxcheck.model.steps import FROM_IMPORT, Step
from jaxcheck.model.variables import LEGACY_KERAS
from jaxcheck.model.versions import at_least, older
from jaxcheck.r.tables import FIRST_FOR_NUMPY_2, FIRST_FOR_PYTHON, FIRST_FOR_UV
from jaxcheck.records.hypothesis import Hypothesis, propose, rule
from jaxcheck.records.remedies import build_fix, r_fix, variable_fix

from .session import why_chosen

_EMBEDDED = (Step.PYTHON, *FROM_IMPORT)


_UPDATE = 'install.packages("reticulate")'


@rule(Stage.SESSION)
def reticulate_is_recent(case: Case) -> Iterator[Hypothesis]:
    session, python = case.session, case.python
    if session is None:
        return
    update = Fix("Update reticulate.", r_fix(case, "", _UPDATE).actions, When.RESTART)
    numpy = case.installed.version("numpy")
    needed = [
        (f"Python {python.version}", first)
        for version, first in FIRST_FOR_PYTHON
        if python and at_least(python.version, version)
    ]
    if session.managed and at_least(session.uv_version, FIRST_FOR_UV[0]):
        needed.append((f"uv {session.uv_version}", FIRST_FOR_UV[1]))
    if unmet := [(what, first) for what, first in needed if older(session.reticulate, first)]:
        what, first = unmet[0]
        yield propose(
            "reticulate-too-old",
            f"reticulate {session.reticulate} is too old for {what}",
            f"That needs reticulate {first} or later.",
            *(why_chosen(case, session) if session.chosen else ()),
            update,
            breaks=(Step.PYTHON, Step.IMPORT),
            device=Device.NONE,
            hides=("python-choice-failed", "managed-env-not-built", *MISSING),
        )
    elif at_least(numpy, "2") and older(session.reticulate, FIRST_FOR_NUMPY_2):
        yield propose(
            "reticulate-too-old",
            f"reticulate {session.reticulate} cannot pass NumPy {numpy} arrays to or from R",
            f"{case.label} itself is unaffected. NumPy 2 needs reticulate {FIRST_FOR_NUMPY_2} or "
            "later.",
            update,
            severity=Severity.NOTE,
        )


@rule(Stage.SESSION)
def python_can_be_embedded(case: Case) -> Iterator[Hypothesis]:
    python = case.python
    if case.session and not case.locks and python and python.shared_library is False:
        yield propose(
            "libpython-missing",
            "This Python has no shared library, so R cannot load it",
            f"{python.path} works in a shell, but has no libpython*.so.",
            *why_chosen(case, case.session),
            Fix(
                "On Debian or Ubuntu, install libpython3-dev. Otherwise use a Python built "
                "with --enable-shared; reticulate::install_python() builds one."
            ),
            build_fix(case, "Let jaxcheck look for a Python that R can load, and build on it."),
            breaks=(Step.PYTHON,),
            device=Device.NONE,
            hides=("python-choice-failed",),
        )


@rule(Stage.SESSION)
def one_keras_package(case: Case) -> Iterator[Hypothesis]:
    if case.session and {"keras", "keras3"} <= set(case.session.packages_loaded):
        yield propose(
            "keras-and-keras3",
            "The R packages keras and keras3 are both loaded",
            'They register the same methods. Layers then fail with "Only input tensors may be '
            'passed".',
            Fix(
                "Restart R, and load keras3 alone. Remove library(keras) from your script.",
                when=When.RESTART,
            ),
            hides=("legacy-keras-missing",),
        )


@rule(Stage.SESSION)
def old_package_has_old_keras(case: Case) -> Iterator[Hypothesis]:
    session, version = case.session, case.installed.version("keras")
    if session is None or not case.options.keras or not at_least(version, "3"):
        return
    opened = re.search(r"""library\(["']?keras["']?[,)]""", " ".join(session.opening))
    in_use = opened or "keras" in session.packages_loaded
    has_keras_2 = case.installed.get("tf-keras") and case.value(LEGACY_KERAS) in LEGACY_KERAS_ON
    if in_use and "keras3" not in session.packages_loaded and not has_keras_2:
        yield propose(
            "r-keras-outdated",
            f"The old R package keras needs Keras 2, and this Python has Keras {version}",
            'Models then fail, as with "Only input tensors may be passed as positional arguments".',
            Fix(
                "Restart R, and write library(keras3) in place of library(keras).",
                when=When.RESTART,
            ),
            Fix(f"To keep old code, install tf-keras, and set {LEGACY_KERAS}=1 before loading."),
            hides=("legacy-keras-missing",),
        )


@rule(Stage.SESSION)
def libraries_of_r_suffice(case: Case) -> Iterator[Hypothesis]:
    clash = case.rehearsal.clash if case.rehearsal else None
    if clash is None:
        return
    name = os.path.basename(clash.loaded).partition(".so")[0]
    evidence = [
        f"R has {clash.loaded} loaded, which lacks {clash.lacks}.",
        f"{clash.needed_by} needs that.",
    ]
    fixes = [
        Fix(
            "Use an R from the same source as this Python, such as conda, or an older build of "
            "that package."
        )
    ]
    if re.match("libc10|libtorch", name):
        fixes = [
            Fix(
                "Restart R, and do not load R's torch package in a session that uses Python's.",
                when=When.RESTART,
            )
        ]
    elif clash.own:
        evidence.append(f"Outside R, Python would load {clash.own}.")
        value = ":".join(filter(None, (clash.own, case.value("LD_PRELOAD"))))
        fixes.insert(0, variable_fix(case, "LD_PRELOAD", value, "Start R with the newer copy."))
    title = f"The {name} that R has loaded is too old for this Python"
    yield propose(
        "r-library-clash",
        title,
        *evidence,
        *fixes,
        severity=Severity.ERROR if case.failure else Severity.NOTE,
        breaks=_EMBEDDED,
        device=Device.NONE,
    )
