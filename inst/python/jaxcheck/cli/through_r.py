"""A script in R is checked by R, as only R can say which Python it would get."""

from __future__ import annotations

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
from typing import Any

from jaxcheck.model import __version__
from jaxcheck.model.errors import UsageError
from jaxcheck.model.options import Options
from jaxcheck.model.report import Report
from jaxcheck.model.subject import Changes
from jaxcheck.reports.from_json import as_saved
from jaxcheck.reports.saved import SIZE_LIMIT
from jaxcheck.system.files import read_text

# The arguments come as JSON, so that no text of the user's is ever code.
_CALL = """
if (!requireNamespace("jaxcheck", quietly = TRUE)) quit(status = 3)
asked <- jsonlite::fromJSON(readLines(file("stdin")))
if (packageVersion("jaxcheck") != asked$version) quit(status = 3)
asked$arguments$env <- vapply(asked$arguments$env, function(x) c(x, NA_character_)[1], "")
tryCatch({
  report <- do.call(jaxcheck::diagnose, c(asked$arguments, quiet = !asked$fix))
  if (asked$fix) jaxcheck::apply_fixes(report, ask = FALSE, install = asked$install)
  writeLines(format(report, "json"), asked$answer, useBytes = TRUE)
}, jaxcheck_error = function(error) writeLines(conditionMessage(error), asked$refusal))
"""


def report_from_r(given: argparse.Namespace, options: Options, env: Changes) -> Report:
    rscript, fixes = shutil.which("Rscript"), given.command == "fix"
    if rscript is None:
        raise UsageError(f"{given.script} holds R code, which needs R, and Rscript is not on PATH")
    if fixes and not given.yes:
        raise UsageError("R makes the changes for a script in R, and cannot ask here. Pass --yes")
    python = given.python if given.command != "build" else None
    arguments: dict[str, Any] = {**options._asdict(), "python": python, "env": dict(env)}
    arguments.update(script=given.script, run=given.run, timeout=given.timeout)
    del arguments["project_ignores"]  # R finds that file by itself
    with tempfile.TemporaryDirectory(prefix="jaxcheck-") as folder:
        files = {name: os.path.join(folder, name) for name in ("answer", "refusal", "call.R")}
        with open(files["call.R"], "w", encoding="utf-8") as file:
            file.write(_CALL)
        request = {"arguments": arguments, "version": __version__, "fix": fixes, **files}
        request["install"] = fixes and given.install
        # Standard output is for the report, so what the script prints goes to the other.
        output, text = None if fixes else sys.stderr, f"{json.dumps(request)}\n".encode()
        status = subprocess.run([rscript, files["call.R"]], input=text, stdout=output).returncode
        if status == 3:
            raise UsageError(f"a script in R needs the R package jaxcheck {__version__} too")
        if not os.path.exists(files["answer"]):
            raise UsageError(read_text(files["refusal"]).strip() or "R could not check the script")
        return as_saved(json.loads(read_text(files["answer"], SIZE_LIMIT)), None)
