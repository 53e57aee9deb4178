"""Which Python reticulate picks, and its managed environment, with real uv."""

import shutil
from pathlib import Path

import pytest

from staging import cached, clone, cpu_python, empty_environment, write

pytestmark = pytest.mark.cuda


def test_the_managed_environment_is_built_only_on_request(uv_user, tmp_path):
    wanted = 'reticulate::py_require("jax")'
    report, _ = uv_user.report("keras = FALSE", wanted)
    assert report.serious == ["managed-env-not-built"] and "jax" in report.evidence
    assert not (tmp_path / "uv").exists() and list(uv_user.home.iterdir()) == []
    assert uv_user.report("keras = FALSE, install = TRUE", wanted)[0]["status"] == "ok"
    report, done = uv_user.report("keras = FALSE", wanted, "cat(reticulate::py_config()$python)")
    assert (report["status"], report["snapshot"]["python"]["path"]) == ("ok", done.stdout)
    other = uv_user.report("keras = FALSE", f'{wanted}; reticulate::py_require("optax")')[0]
    assert other.serious == ["managed-env-not-built"]


def test_quick_mode_only_reads_uvs_cache(uv_user, tmp_path):
    def cache():
        files = (tmp_path / "uv").rglob("*")
        return {(path, path.is_dir() or path.lstat().st_mtime_ns) for path in files}

    both, one = 'reticulate::py_require(c("six", "idna"))', 'reticulate::py_require("six")'
    built = uv_user.report("keras = FALSE, quick = TRUE, install = TRUE", both)[0]
    before = cache()
    found = uv_user.report("keras = FALSE, quick = TRUE", both)[0]
    assert found["snapshot"]["python"]["path"] == built["snapshot"]["python"]["path"]
    # uv has every wheel for this one, and would make it offline.
    assert uv_user.report("keras = FALSE, quick = TRUE", one)[0].serious == [
        "managed-env-not-built"
    ]
    changed = cache() ^ before
    assert not changed
    assert uv_user.report("keras = FALSE", one)[0]["snapshot"]["session"]["discovery"] == "found"


def test_a_late_py_require_is_no_late_change_of_the_loaders_path(uv_user):
    late = 'library(reticulate); py_require("jax"); py_config(); py_require("six"); import("six")'
    assert uv_user.report("keras = FALSE, quick = TRUE", late)[0].serious == []


def test_keras3_asks_for_the_cpu_where_it_sees_no_gpu(uv_user):
    uv_user.with_keras3()
    report, _ = uv_user.report('expect = "gpu-later"')
    assert report.serious == ["managed-env-cpu-only", "managed-env-not-built"]
    assert uv_user.report('expect = "gpu-later"', report.command)[0].serious == [
        "managed-env-not-built"
    ]


def test_unbuilt_requirements_are_judged_against_the_driver(uv_user):
    uv_user.gpu = ("--driver", "535.183.01", "--cuda", "12.2")
    wanted = 'reticulate::py_require("jax[cuda13]")'
    report, _ = uv_user.report("keras = FALSE", wanted)
    assert report.serious[0] == "managed-env-unfit"
    assert uv_user.report("keras = FALSE", f"{wanted}\n{report.command}")[0].serious == [
        "managed-env-not-built"
    ]


def test_opening_lines_that_start_python_download_nothing(uv_user):
    uv_user.env["PATH"] = "/usr/bin:/bin"
    report, _ = uv_user.report('setup = { reticulate::import("jax") }')
    assert report.serious == ["managed-env-not-built"] and list(uv_user.home.iterdir()) == []


def test_ignored_requirements_and_a_choice_that_falls_through(uv_user, tmp_path):
    broken = write(tmp_path / "old/bin/python", "#!/bin/sh\nexit 1\n", 0o755)
    uv_user.env.update(
        RETICULATE_PYTHON=str(broken), VIRTUAL_ENV=str(Path(cpu_python()).parents[1])
    )
    report, _ = uv_user.report(
        "keras = FALSE, quick = TRUE", 'reticulate::py_require("jax==0.4.30")'
    )
    assert report.serious == ["python-choice-fell-through", "requirements-ignored"]


def test_a_broken_activated_environment_is_laid_to_its_variable(uv_user, tmp_path):
    write(tmp_path / "old/pyvenv.cfg", "")
    write(tmp_path / "old/bin/python", "#!/bin/sh\nexit 1\n", 0o755)
    uv_user.env["VIRTUAL_ENV"] = str(tmp_path / "old")
    report, _ = uv_user.report("keras = FALSE, quick = TRUE")
    assert report["snapshot"]["session"]["chosen_by"] == "VIRTUAL_ENV"
    assert report["status"] == "error"


def test_a_conda_environment_without_conda_is_not_taken_on_trust(uv_user):
    uv_user.env["RETICULATE_PYTHON"] = str(cached("envs/torch-cpu/bin/python"))
    report, _ = uv_user.report('backend = "torch", keras = FALSE, quick = TRUE')
    assert report.serious == ["python-choice-failed"]
    assert "RETICULATE_CONDA" in report.first["fixes"][0]["summary"]


def test_a_forgotten_r_tensorflow(uv_user):
    uv_user.with_keras3()
    empty_environment(uv_user.home / ".virtualenvs/r-tensorflow", cpu_python())
    assert uv_user.report("quick = TRUE")[0].serious == ["forgotten-environment"]


def test_jax_in_another_environment_is_named_and_tried(r_user, tmp_path):
    empty_environment(tmp_path / "bare", cpu_python())
    (r_user.home / ".virtualenvs").mkdir()
    other = clone(Path(cpu_python()).parents[1], r_user.home / ".virtualenvs/book")
    r_user.env["RETICULATE_PYTHON"] = str(tmp_path / "bare/bin/python")
    report, _ = r_user.report("keras = FALSE")
    assert report.command == f'Sys.setenv(RETICULATE_PYTHON = "{other}")'
    assert report.first["fixes"][0]["verified"] is True


@pytest.mark.parametrize(
    ("opening", "expected"), [("", "warning"), ('library(keras3); use_backend("jax")', "error")]
)
def test_a_python_without_keras_is_an_error_only_once_keras3_is_loaded(
    r_user, tmp_path, opening, expected
):
    python = clone(Path(cpu_python()).parents[1], tmp_path / "env")
    r_user.run(cached("tools/bin/uv"), "pip", "uninstall", "--python", python, "keras")
    r_user.with_keras3()
    r_user.env["RETICULATE_PYTHON"] = str(python)
    report, _ = r_user.report(before=opening)
    assert (report.serious, report["status"]) == (["keras-missing"], expected)


def ids_in(report):
    return {finding["id"]: finding for finding in report["findings"]}


def test_reticulate_deletes_its_own_uv_when_the_report_says_that_it_will(uv_user, tmp_path):
    own = uv_user.home / "cache/R/reticulate/uv/bin/uv"
    own.parent.mkdir(parents=True)
    shutil.copy(tmp_path / "bin/uv", own)  # no link: reticulate would delete what that leads to
    (tmp_path / "bin/uv").unlink()
    uv_user.env["R_USER_CACHE_DIR"] = str(uv_user.home / "cache")
    wanted, quick = 'reticulate::py_require("six")', "keras = FALSE, quick = TRUE"
    found = ids_in(uv_user.report(f"{quick}, install = TRUE", wanted)[0])["managed-env-expires"]
    assert "in 120 days, and download it again" in found["title"]
    overdue = f'{wanted}; options(reticulate.max_cache_age = as.difftime(1, units = "secs"))'
    image = uv_user.report(f'{quick}, expect = "gpu-later"', overdue)[0]
    found = ids_in(image)["managed-env-expires"]
    assert found["severity"] == "warning" and "at its next start" in found["title"]
    cured = f"{overdue}; {found['fixes'][0]['command']}"
    assert "managed-env-expires" not in ids_in(uv_user.report(quick, cured)[0])
    look_for_uv = "reticulate:::uv_binary(bootstrap_install = FALSE)"
    assert uv_user.r(cured, look_for_uv).returncode == 0 and own.exists()
    assert "Clearing" in uv_user.r(overdue, look_for_uv).stderr and not own.exists()


def test_the_lines_that_a_pin_prints_keep_reticulates_environment(uv_user):
    wanted = 'reticulate::py_require(c("jax", "six==1.16.0"))'
    report, _ = uv_user.report("keras = FALSE, quick = TRUE, install = TRUE", wanted)
    assert "managed-env-unpinned" in ids_in(report)
    said = uv_user.r(wanted, "jaxcheck::pin_environment(keras = FALSE, quick = TRUE)").stdout
    lines = said.partition("with:")[2]
    report, _ = uv_user.report("keras = FALSE, quick = TRUE, install = TRUE", lines)
    assert not {"managed-env-unpinned", "changed-since-pin"} & set(ids_in(report))
    assert report["status"] == "ok" and "six==1.16.0" in lines


def test_a_cure_for_reticulates_environment_is_a_line_for_the_script(uv_user):
    wanted = 'reticulate::py_require(c("jax==0.4.25", "jaxlib==0.4.25", "ml-dtypes==0.3.2"))'
    wanted += '; reticulate::py_require(python_version = "3.11")'
    search = "jaxcheck::apply_fixes(report, install = TRUE, ask = FALSE)"
    report, done = uv_user.report("keras = FALSE, install = TRUE", wanted, search)
    assert "likely too new" in report.first["title"]
    lines = done.stdout.partition("top of your script.")[2]
    assert "py_require(" in lines and "numpy==1." in lines, done.stdout
    assert uv_user.report("keras = FALSE, install = TRUE", f"{wanted}{lines}")[0]["status"] == "ok"
