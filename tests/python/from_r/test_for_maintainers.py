"""The snippets of the vignette for maintainers, as they stand there, in a real package."""

import re
import shutil
import textwrap
from pathlib import Path

import pytest

from r_user import RUser, r_command, r_says, rscript
from staging import ROOT, cpu_python, empty_environment, write

DESCRIPTION = """\
Package: yourpackage
Title: Built on Keras
Version: 1.0
Author: Nobody
Maintainer: Nobody <nobody@example.org>
Description: Stands for a package that is built on Keras.
License: GPL-3
Imports: keras3, reticulate
Suggests: jaxcheck
"""
# Prints what a caller can learn of the error.
CATCH = """
error <- tryCatch(%s("yourmodule"), error = identity)
writeLines(c(class(error), conditionMessage(error), reticulate::py_last_error()$type))
"""
EXPLAINED = CATCH % "yourpackage:::import_explained"


def snippet(heading, language):
    text = (ROOT / "vignettes/for-maintainers.Rmd").read_text()
    return re.search(rf"(?ms)^## {heading}$.*?^```{language}\n(.*?)^```$", text)[1]


def install(source, library):
    library.mkdir(exist_ok=True)
    user = RUser(source.parent / "installer")
    user.with_keras3()
    done = user.run(r_command(), "CMD", "INSTALL", "--no-test-load", "-l", library, source)
    assert done.returncode == 0, done.stderr


@pytest.fixture(scope="module")
def package(tmp_path_factory):
    source = tmp_path_factory.mktemp("maintainer") / "yourpackage"
    write(source / "DESCRIPTION", DESCRIPTION)
    write(source / "NAMESPACE", "importFrom(keras3, op_ones)\n")
    write(source / "R/import.R", snippet("When an import fails", "r"))
    install(source, source.parent / "library")
    return source


@pytest.fixture
def user(tmp_path, package):
    user = RUser(tmp_path)
    user.with_keras3()
    user.env["R_LIBS"] += f":{package.parent / 'library'}"
    empty_environment(user.home / "env", cpu_python())
    user.env["RETICULATE_PYTHON"] = str(user.home / "env/bin/python")
    return user


def add_module(user):
    user.env["PYTHONPATH"] = str(write(user.home / "python/yourmodule.py", "answer = 42\n").parent)


def remove_jaxcheck(user):
    """Its library may hold other packages too."""
    own = Path(r_says('dirname(find.package("jaxcheck"))'))
    others = user.home / "library"
    others.mkdir()
    for path in own.iterdir():
        if path.name != "jaxcheck":
            (others / path.name).symlink_to(path)
    libraries = user.env["R_LIBS"].split(":")
    user.env["R_LIBS"] = ":".join(str(others) if Path(x) == own else x for x in libraries)


def test_the_issue_template_gives_a_report_that_the_maintainer_can_read(user):
    code = snippet("In your issue template", "r")
    failing = user.r(code).stdout
    assert failing.startswith("**Keras is set to TensorFlow, which is not installed.**")
    assert str(user.home) not in failing
    issue = write(user.tmp / "issue.md", f"It does not work.\n\n{failing}")
    assert "[tensorflow-missing]" in user.r(f'jaxcheck::explain_log("{issue}")').stdout

    user.env["RETICULATE_PYTHON"] = cpu_python()
    passing = user.r(re.sub(r"# Add .* such as (.*)\.", r"\1", code))
    assert "on the CPU" in passing.stdout.splitlines()[0]
    assert "- error" not in passing.stdout


def test_loading_is_silent_and_starts_nothing_and_a_module_that_is_there_is_imported(user):
    add_module(user)
    done = user.r(
        "library(yourpackage)",
        'cat(reticulate::py_available(), "")',
        'cat(yourpackage:::import_explained("yourmodule")$answer, isNamespaceLoaded("jaxcheck"))',
    )
    assert (done.stdout, done.stderr) == ("FALSE 42 FALSE", "")


def test_a_failed_import_is_explained_and_its_error_is_kept(user):
    plain = user.r("library(yourpackage)", CATCH % "reticulate::import")
    assert "No module named 'yourmodule'" in plain.stdout

    explained = user.r("invisible(reticulate::py_config())", "library(yourpackage)", EXPLAINED)
    assert explained.stdout == plain.stdout
    assert "The Python module yourmodule is not installed" in explained.stderr

    spoil = 'assignInNamespace("need_core", function(...) stop("spoilt"), "jaxcheck")'
    spoilt = user.r(spoil, EXPLAINED)
    assert (spoilt.stdout, spoilt.stderr) == (plain.stdout, plain.stderr)

    remove_jaxcheck(user)
    absent = user.r('stopifnot(!nzchar(system.file(package = "jaxcheck")))', EXPLAINED)
    assert (absent.stdout, absent.stderr) == (plain.stdout, plain.stderr)


def test_it_explains_once_when_jaxcheck_itself_runs_the_package(user):
    write(
        user.cwd / "train.R", 'library(yourpackage)\nyourpackage:::import_explained("yourmodule")\n'
    )
    done = user.r('jaxcheck::diagnose(script = "train.R", run = TRUE, trials = FALSE)')
    assert done.stderr.count("The Python module yourmodule is not installed") == 1
    assert "train.R:2" in done.stdout


def test_the_package_passes_r_cmd_check_without_jaxcheck(user, package):
    remove_jaxcheck(user)
    user.env["PATH"] = f"{Path(rscript()).parent}:{user.env['PATH']}"
    # With no repository to ask, the check stays off the network.
    write(user.home / "repository/src/contrib/PACKAGES", "")
    write(user.home / ".Rprofile", f'options(repos = c(CRAN = "file://{user.home}/repository"))\n')
    # The check loads it many times, which is quick without keras3.
    source = shutil.copytree(package, user.tmp / "yourpackage")
    write(source / "DESCRIPTION", DESCRIPTION.replace("keras3, ", ""))
    write(source / "NAMESPACE", "")
    assert user.run(r_command(), "CMD", "build", source).returncode == 0
    check = (r_command(), "CMD", "check", "--no-manual", "yourpackage_1.0.tar.gz")
    done = user.run(*check, env={"_R_CHECK_FORCE_SUGGESTS_": "false"})
    assert "suggested but not available for checking" in done.stdout
    complaints = re.findall(r"(?m)^\* checking (.*) \.\.\..* (?:NOTE|WARNING|ERROR)$", done.stdout)
    assert set(complaints) <= {"package dependencies"}, done.stdout
    assert done.returncode == 0


def test_the_ci_step_fails_without_the_module_and_passes_with_it(user):
    step = snippet("In CI", "yaml")
    user.env["RETICULATE_PYTHON"] = cpu_python()
    user.env.update(re.findall(r"(?m)^    ([A-Z_]+): (.*)$", step))
    code = textwrap.dedent(step.partition("run: |\n")[2])
    failing = user.r(code)
    assert failing.returncode == 1
    assert "No module named 'yourmodule'" in failing.stdout

    add_module(user)
    passing = user.r(code)
    assert passing.returncode == 0, passing.stdout + passing.stderr
    assert "on the CPU" in passing.stdout.splitlines()[0]
