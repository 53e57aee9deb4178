"""Someone who runs real R sessions, with the R that `RSCRIPT` names."""

import functools
import json
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

from staging import ROOT, Report, User, need, write

SAVE = 'writeLines(format(report, "json"), file.path(Sys.getenv("TMPDIR"), "report.json"))'


@functools.cache
def rscript():
    return need(shutil.which(os.environ.get("RSCRIPT", "Rscript")), "R")


@functools.cache
def r_says(code):
    return subprocess.check_output([rscript(), "-e", f"cat({code})"], text=True)


def r_command():
    return Path(r_says('R.home("bin")'), "R")


def has_managed_environments():
    return r_says('packageVersion("reticulate") >= "1.41"') == "TRUE"


@functools.cache
def keras3_library():
    """The real keras3 where it is installed, else the stand-in."""
    library = tempfile.TemporaryDirectory()
    if not r_says('system.file(package = "keras3")'):
        stand_in = ROOT / "tests/testthat/fixtures/keras3"
        subprocess.run(
            [r_command(), "CMD", "INSTALL", "-l", library.name, stand_in],
            check=True,
            capture_output=True,
        )
    return library


class RUser(User):
    def __init__(self, folder):
        super().__init__(folder)
        self.env["R_LIBS"] = r_says('.libPaths(), sep = ":"')

    def with_keras3(self):
        self.env["R_LIBS"] += f":{keras3_library().name}"

    def r(self, *lines):
        return self.run(rscript(), write(self.tmp / "session.R", "\n".join(lines) + "\n"))

    def report(self, arguments="", before="", after=""):
        """The report, and what the session printed afterwards."""
        script = "" if "script" in arguments else "script = FALSE, "
        done = self.r(
            before,
            f"report <- jaxcheck::diagnose(quiet = TRUE, {script}{arguments})".replace(", )", ")"),
            SAVE,
            after,
        )
        assert done.returncode == 0, done.stderr
        return Report(json.loads((self.tmp / "report.json").read_text())), done
