"""Which Python will reticulate pick, and can R work with it?"""

from __future__ import annotations

import os
import re
from collections.abc import Iterator

from ..knowledge.catalog import FROM_IMPORT
from ..knowledge.reticulate import FIRST_FOR_NUMPY_2, FIRST_FOR_PYTHON, FIRST_FOR_UV, MANAGES_FROM
from ..report import Finding, Fix
from ..requirements import parse
from ..snapshot import Session
from ..versions import at_least, older
from .case import Case
from .fixes import change_variable, r_fix, use_python, variable_fix
from .installs import install
from .python import longer_wait
from .wording import listed, who_set

_EMBEDDED = ("python", *FROM_IMPORT)
_UPDATE = 'install.packages("reticulate")'


def why_chosen(case: Case, session: Session) -> tuple[str, ...]:
    """The rule that picked the interpreter, and who set that rule."""
    return (f"reticulate picks {session.chosen}, because of {session.chosen_by}.", *who_set(case, session.chosen_by))


def discovery_succeeds(case: Case) -> Iterator[Finding]:
    session = case.session
    if session is None or (case.python and case.python.failure):
        return
    said = tuple(session.discovery_output.splitlines()[-8:])
    if session.discovery == "setup-failed":
        title = f"The opening lines fail: {'; '.join(session.opening)}"[:120]
        fix = Fix("Correct those lines, or the package that they load. To leave keras3 out: diagnose(keras = FALSE)")
        yield Finding("setup-failed", "error", title, said, (fix,), device="unknown")
    elif session.discovery in ("failed", "timeout"):
        fixes = (longer_wait(case),) if session.discovery == "timeout" else (Fix("Name a working Python in RETICULATE_PYTHON."),)
        named = [v.name for v in case.snapshot.variables if v.name.startswith("RETICULATE_PYTHON") and re.search(rf"\b{v.name}\b", session.discovery_output)]
        if named:
            said += who_set(case, named[0])
            fixes = change_variable(case, named[0], None, "Unset it, or point it at a working Python.")
        yield Finding("python-choice-failed", "error", "reticulate cannot choose a Python", said, fixes, device="none" if session.discovery == "failed" else "unknown")
    elif session.discovery == "no-python":
        lines = ("reticulate::install_miniconda()", 'reticulate::py_install("jax", pip = TRUE)')
        fix = r_fix(case, "Install Python, then JAX.", *lines)
        yield Finding("no-python", "error", "reticulate finds no Python", said, (fix,), device="none")


def reticulate_is_recent(case: Case) -> Iterator[Finding]:
    session, python = case.session, case.python
    if session is None:
        return
    update = Fix("Update reticulate.", r_fix(case, "", _UPDATE).actions, "restart")
    numpy = case.installed.version("numpy")
    needed = [(f"Python {python.version}", first) for version, first in FIRST_FOR_PYTHON if python and at_least(python.version, version)]
    if session.managed and at_least(session.uv_version, FIRST_FOR_UV[0]):
        needed.append((f"uv {session.uv_version}", FIRST_FOR_UV[1]))
    if unmet := [(what, first) for what, first in needed if older(session.reticulate, first)]:
        what, first = unmet[0]
        yield Finding(
            "reticulate-too-old",
            "error",
            f"reticulate {session.reticulate} is too old for {what}",
            (f"That needs reticulate {first} or later.", *(why_chosen(case, session) if session.chosen else ())),
            (update,),
            breaks=("python", "import"),
            device="none",
            hides=("python-choice-failed", "managed-env-not-built", "jax-missing"),
        )
    elif at_least(numpy, "2") and older(session.reticulate, FIRST_FOR_NUMPY_2):
        yield Finding(
            "reticulate-too-old",
            "note",
            f"reticulate {session.reticulate} cannot pass NumPy {numpy} arrays to R correctly",
            (f"JAX itself is unaffected. NumPy 2 needs reticulate {FIRST_FOR_NUMPY_2} or later.",),
            (update,),
        )


def python_can_be_embedded(case: Case) -> Iterator[Finding]:
    python = case.python
    if case.session and not case.locks and python and python.shared_library is False:
        yield Finding(
            "libpython-missing",
            "error",
            "This Python has no shared library, so R cannot load it",
            (f"{python.path} works in a shell, but has no libpython*.so.", *why_chosen(case, case.session)),
            (Fix("On Debian or Ubuntu, install libpython3-dev. Otherwise use a Python built with --enable-shared; reticulate::install_python() builds one."),),
            breaks=("python",),
            device="none",
            hides=("python-choice-failed",),
        )


def no_choice_is_passed_over(case: Case) -> Iterator[Finding]:
    session = case.session
    if session is None or session.discovery != "found":
        return
    if session.passed_over:
        named = [v.name for v in case.snapshot.variables if v.value == session.passed_over[0]]
        fixes = change_variable(case, named[0], None, "Unset it, or point it at a working Python.") if named else ()
        yield Finding(
            "python-choice-fell-through",
            "warning" if case.jax else "error",
            "The Python that you chose does not run, so reticulate takes another",
            (f"{listed(session.passed_over)} failed to start.", *(who_set(case, named[0]) if named else ()), *why_chosen(case, session)),
            (*fixes, Fix("Build that environment again.")),
            hides=("jax-missing",),
        )
    elif session.requested_python:
        by_variable = case.variable(session.chosen_by)
        fixes = (use_python(case, session.requested_python, "Choose it in the way that outranks the others."),)
        if by_variable:
            fixes += change_variable(case, by_variable.name, None, "")[1:]
        yield Finding(
            "python-request-ignored",
            "warning" if case.jax else "error",
            "Your use_python() or use_virtualenv() is being ignored",
            (f"You asked for {session.requested_python}.", *why_chosen(case, session)),
            fixes,
            hides=("jax-missing",),
        )


def no_forgotten_environment(case: Case) -> Iterator[Finding]:
    session, python = case.session, case.python
    name = os.path.basename(python.prefix) if python else ""
    if not (session and python) or name not in ("r-tensorflow", "r-keras") or name not in session.chosen_by:
        return
    # install_keras() makes r-keras on purpose, so that one is suspect only if it falls short.
    falls_short = not case.jax or (case.wants_gpu and not case.build)
    fixes = [Fix(f"If you no longer need it, delete {python.prefix}.", when="lasting")]
    if at_least(session.reticulate, MANAGES_FROM):
        fixes.insert(0, use_python(case, "managed", "Let reticulate build the environment that keras3 asks for."))
    yield Finding(
        "forgotten-environment",
        "error" if not case.jax else "warning" if falls_short or name == "r-tensorflow" else "note",
        f"The environment {name} wins because of its name",
        (f"Once keras3 is loaded, reticulate picks {python.prefix}, even for the JAX backend.",
         "Nothing that keras3 or py_require() asks for is installed into it." + " It has no JAX." * (not case.jax)),
        tuple(fixes),
        device=None if case.jax else "none",
        hides=("jax-missing",),
    )  # fmt: skip


def requirements_count(case: Case) -> Iterator[Finding]:
    session = case.session
    if session is None or session.managed or session.discovery != "found":
        return

    def is_met(line: str) -> bool:
        need = parse(line)
        version = case.installed.version(need.name) if need else None
        lacks_cuda = need and any(e.startswith("cuda") for e in need.extras) and not case.build
        return bool(need and version and need.allows(version) and not lacks_cuda)

    if ignored := [line for line in session.own_requirements if not is_met(line)]:
        fixes = (use_python(case, "managed", "Let reticulate build an environment from them."), install(case, "Or install them here.", *ignored))
        yield Finding(
            "requirements-ignored",
            "warning",
            "Your py_require() has no effect on this Python",
            (f"You asked for {listed(ignored)}. That counts only for the environment that reticulate builds itself.", *why_chosen(case, session)),
            fixes,
        )


def one_keras_package(case: Case) -> Iterator[Finding]:
    if case.session and {"keras", "keras3"} <= set(case.session.packages_loaded):
        yield Finding(
            "keras-and-keras3",
            "error",
            "The R packages keras and keras3 are both loaded",
            ('They register the same methods. Layers then fail with "Only input tensors may be passed".',),
            (Fix("Restart R, and load keras3 alone. Remove library(keras) from your script.", when="restart"),),
        )


def front_end_leaves_the_choice(case: Case) -> Iterator[Finding]:
    session = case.session
    if session and session.front_end == "radian":
        yield Finding(
            "radian-hosts-python",
            "error" if not case.jax else "warning" if session.requested_python else "note",
            "radian has already fixed which Python this session uses",
            (f"radian is a Python program, so reticulate must use its {session.chosen}.",),
            (Fix("Install radian into the environment that has JAX, and start that one. Or use plain R."),),
            device=None if case.jax else "none",
            hides=("jax-missing", "python-request-ignored"),
        )


def libraries_of_r_suffice(case: Case) -> Iterator[Finding]:
    clash = case.rehearsal.clash if case.rehearsal else None
    if clash is None:
        return
    name = os.path.basename(clash.loaded).partition(".so")[0]
    evidence = [f"R has {clash.loaded} loaded, which lacks {clash.lacks}.", f"{clash.needed_by} needs that."]
    fixes = [Fix("Use an R from the same source as this Python, such as conda, or an older build of that package.")]
    if re.match("libc10|libtorch", name):
        fixes = [Fix("Restart R, and do not load R's torch package in a session that uses Python's.", when="restart")]
    elif clash.own:
        evidence.append(f"Outside R, Python would load {clash.own}.")
        value = ":".join(filter(None, (clash.own, case.value("LD_PRELOAD"))))
        fixes.insert(0, variable_fix(case, "LD_PRELOAD", value, "Start R with the newer copy."))
    title = f"The {name} that R has loaded is too old for this Python"
    yield Finding("r-library-clash", "error" if case.failure else "note", title, tuple(evidence), tuple(fixes), _EMBEDDED, "none")


RULES = (
    discovery_succeeds, reticulate_is_recent, python_can_be_embedded, no_choice_is_passed_over,
    no_forgotten_environment, requirements_count, one_keras_package, front_end_leaves_the_choice,
    libraries_of_r_suffice,
)  # fmt: skip
