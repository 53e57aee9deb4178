"""A child R skips Matrix as it loads reticulate. A broken Matrix must still be found."""

import shutil
from pathlib import Path

from r_user import r_says
from staging import cpu_python


def test_a_matrix_that_cannot_load_stops_the_rehearsal_as_it_would_the_session(r_user, tmp_path):
    broken = shutil.copytree(r_says('find.package("Matrix")'), tmp_path / "library/Matrix")
    Path(broken, "libs/Matrix.so").write_text("cut short")
    r_user.env["R_LIBS"] = f"{broken.parent}:{r_user.env['R_LIBS']}"
    r_user.env["RETICULATE_PYTHON"] = str(cpu_python())
    assert r_user.r("library(reticulate)").returncode != 0
    report, _ = r_user.report("keras = FALSE, trials = FALSE")
    assert report["status"] == "error" and "Matrix" in report.evidence
