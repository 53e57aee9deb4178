"""`fix --install` on real wheels that no longer fit."""

import shutil

import pytest

from jaxcheck.model.versions import at_least
from jaxcheck.system.packages import listed_on
from r_user import RUser
from staging import add_package, site_of, write

OLD_TYPING = "typing-extensions==4.4.0"


def versions(python):
    return {name: one.version for name, one in listed_on([str(site_of(python.parents[1]))]).items()}


def files(python):
    paths = (path for path in python.parents[1].rglob("*") if "__pycache__" not in path.parts)
    return {path: path.lstat().st_ino for path in paths}


def fix(user, python, *options, **keywords):
    done = user.jaxcheck("fix", "--install", "--python", python, *options, **keywords)
    return done.returncode, " ".join((done.stdout + done.stderr).split())


def test_two_faults_are_cured_and_nothing_else_changes(user, working, change):
    # The newer JAX is on Python 3.13, for which 0.3.2 has no wheel and takes minutes to compile.
    too_old = "0.5.0" if at_least(versions(working)["jax"], "0.12") else "0.3.2"
    change("install", OLD_TYPING, f"ml-dtypes=={too_old}", "rich==13.7.0")
    before = versions(working)
    status, said = fix(user, working, "--yes")
    changed = {name for name, version in versions(working).items() if before[name] != version}
    assert (status, changed) == (0, {"typing-extensions", "ml-dtypes"}), said
    assert "at most 25 trials" in said and "trains one step" in said


def test_every_package_that_is_missing_comes_back(user, working, change):
    before = set(versions(working))
    change("uninstall", "absl-py", "rich")
    status, said = fix(user, working, "--yes")
    assert (status, set(versions(working))) == (0, before), said


def test_an_unmet_requirement_that_breaks_nothing_raises_no_alarm(user, working):
    site = site_of(working.parents[1])
    add_package(site, "bystander", "1.0", ["numpy<1", "absent"])
    report = user.diagnose(working)
    assert report["status"] == "ok" and "bystander" not in str(report["findings"])


@pytest.mark.parametrize(
    ("options", "env", "words"),
    [
        (("--yes",), {"PATH": "/usr/bin:/bin"}, "needs uv"),
        (("--yes",), {"UV_OFFLINE": "1", "UV_CACHE_DIR": "empty"}, "could not be downloaded"),
        ((), {}, "nobody to ask"),
    ],
)
def test_without_uv_the_network_or_consent_nothing_changes(
    user, working, change, options, env, words
):
    if shutil.which("uv", path=env.get("PATH", "")):
        pytest.skip("this machine has a uv of its own")
    change("uninstall", "packaging")
    before = files(working)
    status, said = fix(user, working, "--no-trials", *options, env=env)
    assert status == 1 and words in said and "Nothing was changed" in said
    assert files(working) == before


def test_where_no_version_helps_it_says_what_was_tried(user, working):
    """The module that fails belongs to no index, so it is never asked of one."""
    site = site_of(working.parents[1])
    own = write(site / "inhouse/__init__.py", "import numpy; numpy.never_there")
    add_package(site, "inhouse", "1.0", files=[own])
    script = write(user.cwd / "train.py", "import inhouse\nimport jax\n")
    before = files(working)
    status, said = fix(user, working, "--yes", "--no-keras", "--script", script)
    assert status == 1 and "No versions that jaxcheck tried work" in said
    assert "as when jax" in said and "inhouse 1.0:" not in said.partition("Trial 1")[2]
    assert files(working) == before


def test_a_cure_that_would_break_another_package_is_not_applied(user, working, change):
    change("install", OLD_TYPING)
    add_package(site_of(working.parents[1]), "inhouse", "1.0", ["typing-extensions<4.5"])
    status, said = fix(user, working, "--yes")
    assert "inhouse would lack typing-extensions<4.5" in said
    assert versions(working)["typing-extensions"] == "4.4.0"
    assert (status == 0) == ("That helped" in said)


def test_a_system_python_gets_the_command_and_is_left_alone(user, working, change):
    change("install", OLD_TYPING)
    (working.parents[1] / "condabin").mkdir()  # as in conda's base environment
    before = files(working)
    status, said = fix(user, working, "--yes")
    assert status == 1 and "left alone" in said and files(working) == before
    command = said.rpartition("Run this yourself. ")[2]
    assert user.run("bash", "-c", command).returncode == 0
    assert user.diagnose(working)["status"] == "ok"


def test_from_r_the_printed_lines_cure_it(user, working, change, tmp_path):
    change("install", OLD_TYPING)
    r_user = RUser(tmp_path / "r")
    r_user.env.update(user.env, TMPDIR=str(r_user.tmp), RETICULATE_PYTHON=str(working))
    r_user.with_keras3()  # which imports Keras from R, so that the error passes through R
    report, _ = r_user.report()
    assert report.first["title"].startswith("typing-extensions 4.4.0 likely")
    done = r_user.r(report.command)
    assert "That helped" in done.stdout, done.stdout + done.stderr


def test_a_session_whose_keras_has_just_failed_gets_the_command(user, working, change, tmp_path):
    change("uninstall", "packaging")
    r_user = RUser(tmp_path / "r")
    r_user.env.update(user.env, TMPDIR=str(r_user.tmp), RETICULATE_PYTHON=str(working))
    r_user.with_keras3()
    failing = 'library(keras3); use_backend("jax"); try(op_ones(2))'
    search = "jaxcheck::apply_fixes(report, install = TRUE, ask = FALSE)"
    report, done = r_user.report("", failing, search)
    assert "likely needs packaging" in report.first["title"]
    assert "Restart R first" in done.stdout and "packaging==" in done.stdout
