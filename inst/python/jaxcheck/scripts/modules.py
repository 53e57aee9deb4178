"""A Python module that is missing, whichever library says so, and why that Python was in use."""

from __future__ import annotations

import re

from jaxcheck.cuda.case import Case
from jaxcheck.model.fix import Action, Do, Fix, When
from jaxcheck.model.quoting import r_string
from jaxcheck.records.cause import At, Cause, Fixes, Slots
from jaxcheck.records.checks import SEE_SESSION, Check
from jaxcheck.records.messages import Guess, Proof, Said, Vague
from jaxcheck.records.remedies import install, root_fix, shell_fix

from .distributions import distribution_of

_MODULE = r"([A-Za-z]\w{0,40})"
_NOT_A_FRAMEWORK = r"(?!(?:jax|jaxlib|tensorflow|torch|keras)['.w])"


class ModuleMissing(Cause, id="module-missing", at=At.DEPENDENCIES):
    title = "The Python module {module:that the code imports} is not installed{package:}"
    meaning = """The Python that ran lacks a module. Either its package was never installed, or it
    went into another Python."""
    advice = "Install the package that provides it, into the Python that runs the code."
    check = Check('python -c "import sys; print(sys.executable)"', r="reticulate::py_config()")

    no_module = Proof(
        rf"No module named '{_NOT_A_FRAMEWORK}(google\.\w{{1,20}}|[A-Za-z]\w{{0,40}})'|"
        rf"Python module {_NOT_A_FRAMEWORK}{_MODULE} was not found",
        "ModuleNotFoundError: No module named 'sklearn'",
        vague=Vague.PLACE,
    )
    asks_for_module = Proof(
        rf"ImportError:.{{0,120}}?(?:Could not import {_MODULE}\.|"
        rf"(?:requires|need to have) (?:the )?[`']?{_MODULE}[`']? (?:module|package|installed|lib)|"
        rf"optional dependency '{_MODULE}'|must install {_MODULE} \(|requires (PIL|SciPy|h5py)|"
        r"`pip install ([A-Za-z][\w-]{0,40})`)",
        "ImportError: Could not import PIL.Image. The use of `load_img` requires PIL.",
        vague=Vague.PLACE,
    )

    def allows(self, case: Case, said: Said) -> object:
        return case.snapshot.trace is None  # which has a suspect of its own

    def slots_from(self, case: Case, said: Said) -> Slots:
        module = "".join(said.message.values)
        package = distribution_of(module) or distribution_of(module.lower())
        if package is None:
            return {"module": module}
        named = f": it comes from the package {package}" if package != module else ""
        return {"module": module, "package": named, "needed": package}

    def remedy(self, case: Case, slots: Slots) -> Fixes:
        if "needed" in slots:
            yield install(case, f"Install {slots['needed']}.", slots["needed"])
        if slots.get("needed") == "pydot" and "dot" not in case.host.tools:
            also = f"It draws with Graphviz, so install that too: {_getting_graphviz(case)}"
            yield Fix(also, when=When.LASTING)


def _getting_graphviz(case: Case) -> str:
    installers = {"Darwin": "brew", "Windows": "winget"}
    return f"{installers.get(case.host.system, 'sudo apt-get')} install graphviz"


class GraphvizMissing(Cause, id="graphviz-missing", at=At.DEPENDENCIES):
    title = "To draw a model, Keras needs the program Graphviz"
    meaning = """plot() draws a model through the Python package pydot, which runs Graphviz's
    program dot. No Python package brings that program. Training needs neither."""
    advice = "Install Graphviz, so that dot is on PATH, then restart R."

    no_graphviz = Proof(
        r"You must install graphviz|\"dot(?:\.exe)?\" not found in path",
        'FileNotFoundError: [Errno 2] "dot" not found in path.',
    )

    def remedy(self, case: Case, slots: Slots) -> Fixes:
        if case.python and case.python.environment == "conda":
            yield Fix("Install Graphviz here.", (Action(Do.CONDA, values=("graphviz",)),))
        else:
            fix = root_fix if case.on_linux else shell_fix
            yield fix(f"{self.advice} See graphviz.org/download.", _getting_graphviz(case))


def _is_bare(python: str | None) -> bool:
    """R's installers put packages into an environment, never into such a Python."""
    return bool(python) and not re.search(r"(?i)env|VIRTUA~|[/\\]uv[/\\]", python or "")


class OtherPythonChosen(Cause, id="other-python-chosen", at=At.SESSION):
    title = "R uses {python:a Python}{why:}, and the package is not in that one"
    meaning = """The text shows which Python reticulate took, and that something forced it, or that
    there is another environment that may hold the package."""
    advice = "Restart R, and choose the environment that has the package before anything else."
    check = SEE_SESSION
    also_from = dict.fromkeys(
        ("no-tensorflow", "tf-not-valid", "no-keras", "no-jax", "no-torch", "no-module"), 0
    )

    lacks_module = Guess(
        r"(?:tensorflow|keras): \[NOT FOUND\]",
        "python: /usr/bin/python3\ntensorflow: [NOT FOUND]\n"
        "NOTE: Python version was forced by RETICULATE_PYTHON",
        vague=Vague.STEP,
    )

    def allows(self, case: Case, said: Said) -> object:
        places = case.log.places
        is_ours = places.forced_by == "py_require()"  # that one holds what is asked for
        is_passed_over = places.forced_by or places.environments or _is_bare(places.python)
        return case.from_r and places.python and not is_ours and is_passed_over

    def is_likely(self, case: Case) -> object:
        return True

    def slots_from(self, case: Case, said: Said) -> Slots:
        places = case.log.places
        forced = f", because of {places.forced_by}" if places.forced_by else ""
        other = f", not the environment {places.environments[0]}" if places.environments else ""
        bare = ", which is no environment made for it" if _is_bare(places.python) else ""
        return {"python": places.python or "", "why": forced + other or bare}

    def remedy(self, case: Case, slots: Slots) -> Fixes:
        places = case.log.places
        if (name := places.forced_by or "").isupper():
            yield Fix(
                f"In a new R session, unset {name}, or point it at the Python that has the "
                "package. It may be set in .Renviron, .Rprofile, or RStudio's options for Python.",
                (Action(Do.UNSET, name),),
                When.RESTART,
            )
        for other in places.environments[:1]:
            line = (
                f"reticulate::use_virtualenv({r_string(other)}, required = TRUE)  # or use_condaenv"
            )
            yield Fix(self.advice, (Action(Do.R, values=(line,)),), When.RESTART)
        if not places.environments:
            yield Fix("If you installed it into an environment, name that in RETICULATE_PYTHON.")
        yield Fix("Or install the package into the Python that R uses.")
