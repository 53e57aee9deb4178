"""Does the interpreter run? Every framework needs that."""

from __future__ import annotations

import functools

from jaxcheck.cuda.case import Case
from jaxcheck.model.fix import Action, Do, Fix
from jaxcheck.model.kinds import Device, Severity, Stage
from jaxcheck.model.quoting import r_string
from jaxcheck.model.shells import dialect
from jaxcheck.model.snapshot import WORK, Interpreter, Unfinished
from jaxcheck.records.cause import At, Cause, Fixes, Found, Slots
from jaxcheck.records.checks import SEE_SESSION, Check, see_variables
from jaxcheck.records.messages import Guess, Proof, Vague
from jaxcheck.records.remedies import build_fix, change_variable, corrected, longer_wait, shell_fix
from jaxcheck.records.wording import who_set

_UNFINISHED = {
    Unfinished.NOT_BEGUN: f"No package was touched, but a copy in {WORK} takes up room.",
    Unfinished.HALF_MADE: f"Only some files are in place. The old ones are in {WORK}.",
    Unfinished.UNCHECKED: f"It was never checked. The old files are in {WORK}.",
}


class ChangeUnfinished(Cause, id="change-unfinished", at=At.INTERPRETER):
    title = "jaxcheck began to change this environment, and has not finished"
    meaning = """jaxcheck was building or repairing this environment, and either is still at it, or
    was cut short by a power cut or by a kill of all its processes. It wrote down every file that it
    meant to change, and kept the old ones."""
    advice = "Run jaxcheck fix, or apply_fixes() in R. It offers to put the old files back."

    def test(self, case: Case) -> Found:
        python = case.python
        if python is None or python.unfinished is None:
            return
        state = _UNFINISHED[python.unfinished]
        summary = "Unless that is still running, let jaxcheck undo it. It asks first."
        command = dialect(case.host.shell).line(("jaxcheck", "fix", "--python", python.path))
        undo = shell_fix(summary, command)
        if case.session:
            call = f"jaxcheck::apply_fixes(jaxcheck::diagnose({r_string(python.path)}))"
            undo = Fix(summary, (Action(Do.R, values=(call,)),))
        delete = Fix(f"To keep the environment as it is now, delete its folder {WORK}.")
        if python.unfinished == Unfinished.NOT_BEGUN:
            yield self.found(state, delete, severity=Severity.NOTE)
        elif python.unfinished == Unfinished.UNCHECKED:
            yield self.found(state, undo, delete, severity=Severity.WARNING)
        else:  # whatever else is wrong with the packages may be the half that is missing
            yield self.found(state, undo, delete, hides=(Stage.PACKAGES,))


class _DoesNotRun(Cause, at=At.INTERPRETER):
    device = Device.NONE
    check = SEE_SESSION

    def said(self, case: Case, python: Interpreter) -> tuple[str, ...]:
        chooser = case.session.chooser_variable if case.session else ""
        return *python.output.splitlines(), *who_set(case, chooser)

    def remedy(self, case: Case, slots: Slots) -> Fixes:
        chooser = case.session.chooser_variable if case.session else ""
        argument = "diagnose(python = )" if case.session else "--python"
        fixes: tuple[Fix, ...] = (Fix(f"Give {argument} the path of a working Python."),)
        runs = case.is_own_error and case.python and not case.python.failure
        if case.variable(chooser) and not runs:  # else the error is about another Python
            summary = f"Unset {chooser}, or point it at a working Python."
            fixes = change_variable(case, chooser, None, summary)
        elif not case.shows_absence:
            return ()
        if case.python and case.python.built_by_jaxcheck:
            return build_fix(case, "Build it again, in a new folder."), fixes[0]
        return *fixes, build_fix(case, "Or build a new environment.")


class PythonHomeWrong(_DoesNotRun, id="python-home-wrong"):
    title = "PYTHONHOME stops Python from starting"
    meaning = """PYTHONHOME tells Python where its standard library is. It is set, and the
    interpreter crashes as it starts. A value left by another Python installation has this
    effect."""
    advice = "Unset PYTHONHOME and remove the line that sets it."
    check = see_variables("PYTHONHOME")
    also_from = {"python-crashed": 2}

    def test(self, case: Case) -> Found:
        if case.python and case.python.failure == "crashed" and case.variable("PYTHONHOME"):
            effect = f"sends {case.python.path} there for its standard library."
            parts = corrected(
                case, "PYTHONHOME", effect, None, "Unset it. Python finds its own files."
            )
            yield self.found(*parts, *self.said(case, case.python)[-3:])


class PythonMissing(_DoesNotRun, id="python-missing"):
    title = "There is no Python at {path:the place that was asked for}"
    meaning = """Nothing exists at the interpreter's path. A virtual environment breaks this way
    when the Python that it was made from is removed or upgraded."""
    advice = "Name a Python that exists, or build a new environment."
    builds = True

    no_such_python = Proof(
        r"Specified version of python '.{0,300}?' does not exist|"
        r"is not a Python virtualenv|Unable to locate conda environment|"
        r"Python (?:conda |virtual )?environment '.{0,200}?' does not exist|"
        r"EnvironmentLocationNotFound|Could not find conda environment|"
        r"RETICULATE_PYTHON_(?:ENV|FALLBACK) \(.{0,300}?\) does not exist",
        "Specified version of python '/no/python' does not exist.",
    )
    python_gone = Proof(
        r"Python specified in RETICULATE_PYTHON \(.{0,300}?\) does not exist",
        "Python specified in RETICULATE_PYTHON (/no/python) does not exist",
        path="the path in RETICULATE_PYTHON",
    )

    def test(self, case: Case) -> Found:
        if case.python and case.python.failure == "missing":
            yield self.found(*self.said(case, case.python), path=case.python.path)


class PythonBroken(_DoesNotRun, id="python-broken"):
    title = "{python:This Python} {fails:is not a Python that runs}"
    meaning = """The file exists, but it is not a Python, crashes as it starts, or does not answer
    in time."""
    advice = """On a slow machine, raise the timeout. Otherwise name a working Python, or build a
    new environment."""
    builds = True

    no_ssl = Guess(
        r"the (?:ssl module in Python|SSL module) is not available|"
        r"No module named '_(?:ssl|ctypes)'",
        "the ssl module in Python is not available",
        check=Check('python -c "import ssl, ctypes"'),
        fails="lacks a part of its own library, such as ssl",
    )
    conda_no_ssl = Proof(
        r"CondaHTTPError.{0,1500}?the SSL module is not available|"
        r"OpenSSL appears to be unavailable",
        "CondaSSLError: OpenSSL appears to be unavailable on this machine.",
        python="conda's Python",
        fails="cannot load OpenSSL, as conda was not activated: start R from its prompt",
    )
    python_crashed = Guess(
        r"Error \d{1,5} occurred running|"
        r"Fatal Python error: (?:init_fs_encoding|initfsencoding|Py_Initialize)|"
        r"No module named '?encodings",
        "Error 1 occurred running C:/Python/Python312/python.exe:",
        vague=Vague.STEP,
        python="The Python that reticulate picked",
        fails="does not start",
    )

    def test(self, case: Case) -> Found:
        python = case.python
        if python is None or python.failure in (None, "missing"):
            return
        found = functools.partial(self.found, *self.said(case, python), python=python.path)
        if python.failure == "timeout":
            yield found(longer_wait(case), device=Device.UNKNOWN, fails="did not answer")
        elif python.failure == "not-python":
            yield found()
        elif not case.variable("PYTHONHOME"):
            yield found(fails="crashes as it starts")
