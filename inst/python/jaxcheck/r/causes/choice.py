"""Which Python will reticulate pick, and is it the one that the user meant?"""

from __future__ import annotations

import os
import re
from collections.abc import Sequence

from jaxcheck.cuda.case import Case
from jaxcheck.frameworks.keras.choice import is_given
from jaxcheck.model.backends import MISSING
from jaxcheck.model.fix import Fix, When
from jaxcheck.model.kinds import Device, Discovery, Severity
from jaxcheck.model.snapshot import Session
from jaxcheck.model.versions import at_least
from jaxcheck.r.causes import InSession, why_chosen
from jaxcheck.r.tables import MANAGES_FROM
from jaxcheck.records.cause import Found, Hypothesis
from jaxcheck.records.checks import Check
from jaxcheck.records.installer_failures import DISK, NETWORK, PYTHON, failure_in
from jaxcheck.records.messages import Guess, Proof, Said
from jaxcheck.records.remedies import build_fix, change_variable, longer_wait, r_fix, use_python
from jaxcheck.records.wording import listed, who_set

_REPOINT = "Unset it, or point it at a working Python."


def _is_stopped_by(case: Case, session: Session, *outcomes: Discovery) -> bool:
    """And not by an interpreter that does not run, which has a record of its own."""
    return session.discovery in outcomes and not (case.python and case.python.failure)


class PythonChoiceFailed(InSession, id="python-choice-failed"):
    title = "reticulate cannot {fails:choose a Python}"
    meaning = """reticulate stopped with an error, or did not answer, when asked which Python it
    would use."""
    advice = "Name a working Python in RETICULATE_PYTHON, or build a new environment."
    builds = True
    device = Device.NONE

    system_python = Guess(
        r"could not find a Python environment for /(?:usr|bin)/",
        "Error: could not find a Python environment for /usr/bin/python",
        fails="install into the system's Python, which it is using",
    )
    conda_talks = Guess(
        r"lexical error: invalid char in json text.{0,200}?conda",
        "Error: lexical error: invalid char in json text. WARNING: The conda.compat module",
        check=Check("conda info --json"),
        fails="read past a warning that conda prints",
    )

    def test_in(self, case: Case, session: Session) -> Found:
        if not _is_stopped_by(case, session, Discovery.FAILED, Discovery.TIMEOUT):
            return
        output, is_slow = session.discovery_output, session.discovery == Discovery.TIMEOUT
        said: Sequence[str] = output.splitlines()[-8:]
        fixes: Sequence[Fix] = [longer_wait(case)] if is_slow else []
        choosers = (
            v.name for v in case.snapshot.variables if v.name.startswith("RETICULATE_PYTHON")
        )
        if name := next((name for name in choosers if re.search(rf"\b{name}\b", output)), None):
            said, fixes = (*said, *who_set(case, name)), change_variable(case, name, None, _REPOINT)
        if "Unable to find conda binary" in output:
            needs = "reticulate needs conda itself to use a conda environment."
            fixes = [Fix(f"{needs} Put it on PATH, or name its file in RETICULATE_CONDA.")]
        if is_slow:
            title = "The script's first lines, or reticulate, did not answer"
            yield self.found(*said, *fixes, device=Device.UNKNOWN, title=title)
        else:
            yield self._build(case, session) if session.managed else self.found(*said, *fixes)

    def _build(self, case: Case, session: Session) -> Hypothesis:
        failure = failure_in(session.discovery_output)
        lines = [line.strip() for line in session.discovery_output.splitlines() if line.strip()]
        if failure.kind == DISK:
            full = "reticulate ran out of disk space"
            return self.found(*lines[-1:], Fix(failure.explained()[0]), title=full)
        download = "a download failed" if session.uv_version else "uv could not be downloaded"
        why = {PYTHON: ": uv could not get a Python", NETWORK: f": {download}"}.get(
            failure.kind, ""
        )
        headline = [line for line in lines if line.startswith(("error", "×"))][:1]
        again = "If the network is at fault, check it (a proxy needs HTTPS_PROXY), and try again."
        return self.found(
            *dict.fromkeys((*headline, *lines[-1:])),
            build_fix(case, "Build one with the Python that is here, and packages from PyPI."),
            *([Fix(again)] if why else []),
            fails=f"build its environment{why}",
        )


class NoPython(InSession, id="no-python"):
    title = "reticulate finds no Python"
    meaning = """reticulate found no Python at all, and this version of it does not build one by
    itself."""
    advice = """Run reticulate::install_miniconda(), then reticulate::py_install() with your
    backend. Or update reticulate, which from 1.41 downloads a Python by itself."""
    device = Device.NONE

    no_conda = Guess(
        r"Unable to find conda binary|Suitable Python installation for creating",
        "Error : Unable to find conda binary. Is Anaconda installed?",
    )

    def test_in(self, case: Case, session: Session) -> Found:
        if _is_stopped_by(case, session, Discovery.NO_PYTHON):
            then = f'reticulate::py_install("{case.backend}", pip = TRUE)'
            yield self.found(
                *session.discovery_output.splitlines()[-8:],
                build_fix(case),  # the core runs, so there is a Python to build from
                r_fix(
                    case,
                    f"Install Python, then {case.label}.",
                    "reticulate::install_miniconda()",
                    then,
                ),
            )


class PythonChoiceFellThrough(InSession, id="python-choice-fell-through"):
    title = "The Python that you chose does not run, so reticulate takes another"
    meaning = """The Python with the highest priority did not run. reticulate prints an error and
    goes on to the next candidate, so the session gets a Python that you did not choose."""
    advice = "Repair that environment, or remove the setting that names it."
    hides = (*MISSING, "python-request-ignored")

    def test_in(self, case: Case, session: Session) -> Found:
        if session.discovery != Discovery.FOUND or not session.passed_over:
            return
        named = [v.name for v in case.snapshot.variables if v.value == session.passed_over[0]]
        yield self.found(
            f"{listed(session.passed_over)} failed to start.",
            *(who_set(case, named[0]) if named else ()),
            *why_chosen(case, session),
            *(change_variable(case, named[0], None, _REPOINT) if named else ()),
            build_fix(case, "Or build a new environment, and use that one."),
            severity=Severity.WARNING if case.version else None,
        )


class PythonRequestIgnored(InSession, id="python-request-ignored"):
    title = "Your use_python() or use_virtualenv() is being ignored"
    meaning = """You called use_python(), use_virtualenv() or use_condaenv(), but a rule with higher
    priority picks another Python. Most often that rule is RETICULATE_PYTHON, which an IDE may have
    set."""
    advice = "Point RETICULATE_PYTHON at the Python that you want, or remove the line that sets it."
    hides = MISSING
    also_from = {"no-tensorflow": 3, "tf-not-valid": 3, "no-keras": 2}

    request_ignored = Proof(
        r"will be ignored because the environment variable RETICULATE_PYTHON|"
        r"will be ignored\. It is superseded by",
        "will be ignored because the environment variable RETICULATE_PYTHON is set",
        severity=Severity.WARNING,
    )

    def test_in(self, case: Case, session: Session) -> Found:
        wanted, chooser = session.requested_python, session.chooser_variable
        if session.discovery == Discovery.FOUND and wanted:
            yield self.found(
                f"You asked for {wanted}.",
                *why_chosen(case, session),
                use_python(case, wanted, "Choose it in the way that outranks the others."),
                *(change_variable(case, chooser, None, "")[1:] if case.variable(chooser) else ()),
                severity=Severity.WARNING if case.version else None,
            )

    def allows(self, case: Case, said: Said) -> object:
        return case.from_r or not said.is_guess


class ForgottenEnvironment(InSession, id="forgotten-environment"):
    title = "The environment {name} wins because of its name"
    meaning = """Once keras3 is loaded, reticulate prefers any environment named r-keras or
    r-tensorflow to the one that it would build. One left from an earlier project wins whatever the
    backend."""
    advice = 'Delete the old environment, or set RETICULATE_PYTHON to "managed".'
    hides = MISSING

    def test_in(self, case: Case, session: Session) -> Found:
        prefix = case.python.prefix if case.python else ""
        name = os.path.basename(prefix)
        if name not in ("r-tensorflow", "r-keras") or not session.chosen_by_name:
            return
        # install_keras() makes r-keras on purpose, so that one is suspect only if it falls short.
        # A backend that was given to Keras has a finding of its own for that.
        falls_short = case.wants_cuda and not case.build and not is_given(case)
        suspect = falls_short or name not in ("r-keras", f"r-{case.backend}")
        managed = "Let reticulate build the environment that keras3 asks for."
        lacking = "" if case.version else f" It has no {case.label}."
        yield self.found(
            f"Once keras3 is loaded, reticulate picks {prefix}, whatever the backend.",
            f"Nothing that keras3 or py_require() asks for is installed into it.{lacking}",
            *(
                [use_python(case, "managed", managed)]
                if at_least(session.reticulate, MANAGES_FROM)
                else []
            ),
            Fix(f"If you no longer need it, delete {prefix}.", when=When.LASTING),
            severity=None if not case.version else Severity.WARNING if suspect else Severity.NOTE,
            device=None if case.version else Device.NONE,
            name=name,
        )
