"""renv sets RETICULATE_PYTHON as it loads a project that names a Python, which is after .Renviron.

Source: renv_load_python() in renv 1.0.7 and 1.2.4. RENV_PYTHON, if set, outranks the lockfile.
"""

from __future__ import annotations

import os
import re

from jaxcheck.model.kinds import Setter
from jaxcheck.model.snapshot import Origin
from jaxcheck.model.subject import Subject
from jaxcheck.system.files import read_text

_LONGEST_LOCKFILE = 1 << 25


def project_of(subject: Subject) -> str:
    """The one that R has loaded; from a shell, the one that R would load here."""
    if subject.session:
        return subject.env.get("RENV_PROJECT", "")
    return subject.cwd if os.path.exists(os.path.join(subject.cwd, "renv", "activate.R")) else ""


def python_in_lockfile(subject: Subject) -> Origin | None:
    project = project_of(subject)
    if not project:
        return None
    path = os.path.join(project, "renv.lock")
    text = read_text(path, _LONGEST_LOCKFILE)
    if section := re.search(r'"Python"\s*:\s*\{', text):
        return Origin(Setter.RENV, path, text.count("\n", 0, section.start()) + 1)
    # A profile keeps its lockfile elsewhere.
    return (
        Origin(Setter.RENV, project) if subject.session and "RENV_PYTHON" in subject.env else None
    )
