"""Ways of naming a Python that do not do what they seem to. Each fix is then tried in a new R."""

import json
import os

import pytest

from r_user import r_says
from staging import cpu_python, empty_environment, write

USES = 'cat("\\nuses", try(reticulate::py_config()$python, silent = TRUE))'


def uses(user):
    return user.r(USES).stdout.rpartition("uses ")[2]


@pytest.mark.parametrize("arguments", ["", "setup = { x <- 1 }"], ids=["short cut", "asked"])
@pytest.mark.parametrize("form", ["folder", "bare name"])
def test_reticulate_takes_only_an_interpreters_full_path(r_user, form, arguments):
    folder = os.path.dirname(cpu_python())
    r_user.env.update(PATH=f"{folder}:/usr/bin:/bin", RETICULATE_USE_MANAGED_VENV="no")
    value = os.path.dirname(folder) if form == "folder" else "python"
    write(r_user.home / ".Renviron", f"RETICULATE_PYTHON={value}\n")
    apply = "jaxcheck::apply_fixes(report, ask = FALSE)"
    report, _ = r_user.report(f"keras = FALSE, {arguments}", after=apply)
    assert (report["status"], report.serious) == ("error", ["python-misnamed"])
    assert cpu_python() in report.command and report.first["fixes"][0]["verified"]
    assert r_user.report("keras = FALSE, quick = TRUE")[0]["status"] == "ok"
    assert uses(r_user) == cpu_python()


def test_a_folder_that_holds_the_interpreter_will_do(r_user):
    r_user.env.update(RETICULATE_PYTHON=os.path.dirname(cpu_python()) + "/", KERAS_BACKEND="jax")
    assert r_user.report("quick = TRUE")[0]["status"] == "ok" and uses(r_user) == cpu_python()


@pytest.fixture
def in_renv(r_user):
    """A project whose lockfile names a Python without JAX. Another environment has it."""
    if not r_says('system.file(package = "renv")'):
        pytest.skip("Debian has no renv; CI runs this on conda-forge's R")
    empty_environment(r_user.cwd / "bare", cpu_python())
    (r_user.home / ".virtualenvs").mkdir()
    (r_user.home / ".virtualenvs/book").symlink_to(os.path.dirname(os.path.dirname(cpu_python())))
    version = r_user.run(cpu_python(), "-V").stdout.split()[1]
    python = {"Version": version, "Type": "virtualenv", "Name": "./bare"}
    lock = {"R": {"Version": r_says("format(getRversion())")}, "Python": python, "Packages": {}}
    write(r_user.cwd / "renv.lock", json.dumps(lock, indent=2))
    write(r_user.cwd / "renv/activate.R", "")
    loading = 'if (!nzchar(Sys.getenv("RENV_PROJECT"))) renv::load(getwd(), quiet = TRUE)\n'
    write(r_user.cwd / ".Rprofile", loading)
    r_user.env.update(
        RENV_CONFIG_EXTERNAL_LIBRARIES=r_user.env["R_LIBS"],
        RENV_CONFIG_SANDBOX_ENABLED="FALSE",
        RENV_CONFIG_SYNCHRONIZED_CHECK="FALSE",
    )
    return r_user


KEEP = "jaxcheck::apply_fixes(report, ask = FALSE, renviron = TRUE)"


@pytest.mark.cuda
@pytest.mark.parametrize("has_file", [True, False])
def test_in_a_renv_project_the_lasting_fix_lasts(in_renv, has_file):
    if has_file:
        write(in_renv.cwd / ".Renviron", "A=1\n")
    report, done = in_renv.report("keras = FALSE", after=KEEP)
    assert (
        report.serious == ["jax-missing"]
        and "renv.lock:5" in report.stage("session")["summary"] + report.evidence
    )
    assert uses(in_renv) == cpu_python(), done.stdout
    assert not (in_renv.home / ".Renviron").exists()


@pytest.mark.cuda
def test_the_users_own_renviron_is_left_alone_for_a_renv_project(in_renv):
    own = write(in_renv.home / ".Renviron", "A=1\n")
    report, done = in_renv.report("keras = FALSE", after=KEEP)
    call = f'renv::use_python("{cpu_python()}")'
    assert call in report.first["fixes"][0]["summary"] and call in done.stdout
    assert own.read_text() == "A=1\n" and not (in_renv.cwd / ".Renviron").exists()


@pytest.mark.cuda
def test_under_renv_py_require_has_no_effect_even_where_it_is_met(in_renv):
    in_renv.env["RENV_PYTHON"] = cpu_python()
    for package, severity in (("jax", "note"), ("optax", "warning")):
        wanted = f'reticulate::py_require("{package}")'
        report, _ = in_renv.report("keras = FALSE, quick = TRUE", wanted)
        (found,) = (f for f in report["findings"] if f["id"] == "requirements-ignored")
        assert found["severity"] == severity and found["title"].endswith("which renv chooses")
        assert "renv::snapshot()" in found["fixes"][0]["summary"]
