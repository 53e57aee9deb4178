"""Real tracebacks through small packages: who is named, and when nobody may be."""

import os

import pytest

from staging import add_package, site_of, write


@pytest.fixture
def stack(user, scripted_jax):
    """`import jax` runs that code, beside packages given as name=(version, code, *requirements)."""

    def diagnose(code, *options, **packages):
        python = scripted_jax(code)
        site = site_of(python.parents[1])
        for name, (version, source, *requires) in packages.items():
            add_package(site, name, version, requires, [write(site / name / "__init__.py", source)])
        diagnose.site = site
        diagnose.again = lambda: user.diagnose(python, "--no-keras", "--no-trials", *options)
        return diagnose.again()

    return diagnose


MARKS = "def mark(function):\n    function.names = ()\n"


def test_a_traceback_that_never_leaves_the_framework_names_what_the_line_uses(stack):
    code = f"import numpy as np\n{MARKS}marked = mark(\n    np.issubdtype\n)"
    report = stack(code, numpy=("99.1.0", "issubdtype = len"))
    assert report.first["title"] == "numpy 99.1.0 is likely too new for jax 0.10.2"
    assert "The failing line uses numpy 99.1.0" in report.evidence
    assert report.command.startswith("jaxcheck fix --install --python ")
    assert "numpy==2." in report.first["fixes"][1]["command"]


def test_of_a_pair_the_one_that_is_out_of_step_with_the_framework_is_named(stack):
    report = stack("import h5py", h5py=("3.1.0", "import numpy; numpy.float"), numpy=("2.4.0", ""))
    assert report.first["title"] == "h5py 3.1.0 is likely too old for numpy 2.4.0"
    assert "arose in h5py 3.1.0, which jax 0.10.2 was using" in report.evidence


def test_an_error_that_is_swallowed_and_misreported_is_found(stack):
    hides = (
        "try:\n    import optree\nexcept ImportError:\n    pass\nraise ImportError('Get optree')"
    )
    report = stack(
        hides,
        optree=("0.19.0", "from typing_extensions import TypeIs", "typing-extensions>=4.6"),
        typing_extensions=("4.4.0", ""),
    )
    assert report.first["title"] == "typing-extensions 4.4.0 likely does not fit optree 0.19.0"
    assert "asks for typing-extensions>=4.6, and 4.4.0 is installed" in report.evidence
    assert "cannot import name 'TypeIs'" in report.evidence


def test_an_error_that_was_merely_being_handled_is_no_cause(stack):
    code = "import rich\ntry:\n    import absent\nexcept ImportError:\n    rich.gone"
    assert stack(code, rich=("10.0.0", "")).first["title"].startswith("rich 10.0.0 is likely")


def test_a_missing_module_is_named_by_the_requirement_that_brings_it(stack):
    report = stack("import rich", rich=("14.0.0", "import markdown_it", "markdown-it-py>=2.2"))
    assert "likely needs markdown-it-py, which is not installed" in report.first["title"]


def test_a_missing_module_that_nobody_declares_gets_no_install_line(stack):
    report = stack("import somebodys_own")
    assert report.first["id"] == "import-failed"
    assert not any("somebodys" in (fix["command"] or "") for fix in report.first["fixes"])


def test_files_that_are_gone_are_named(stack):
    stack("import rich.table", rich=("15.0.0", ""))
    table = write(stack.site / "rich/table.py", "")
    add_package(stack.site, "rich", "15.0.0", files=[table, stack.site / "rich/__init__.py"])
    table.unlink()
    report = stack.again()
    assert report.first["title"] == "rich 15.0.0 is likely damaged"
    assert "rich/table.py is gone" in report.evidence


def test_an_unknown_package_is_a_suspect_once_it_was_installed_last(stack):
    assert stack("import inhouse; inhouse.gone", inhouse=("2.0", "")).first["id"] == "import-failed"
    for info in stack.site.glob("jax*-info"):
        os.utime(info, (0, 0))
    report = stack.again()
    assert report.first["title"] == "inhouse 2.0 likely does not fit jax 0.10.2"
    assert "Installed last: inhouse 2.0." in report.evidence


def test_a_crash_has_a_suspect_too(stack):
    report = stack("import h5py", h5py=("3.1.0", "import ctypes; ctypes.string_at(0)"))
    assert report.first["title"].startswith("h5py 3.1.0 is likely too old")
    assert "segfault" in report.evidence


@pytest.mark.parametrize(
    "error",
    [
        "PermissionError(13, 'denied')",
        "MemoryError",
        "ImportError('x.so: cannot open shared object')",
    ],
)
def test_a_fault_of_the_system_is_not_laid_to_a_package_for_its_age(stack, error):
    report = stack("import h5py", h5py=("3.1.0", f"raise {error}"))
    assert "likely" not in report.first["title"] and "arose in h5py 3.1.0" in report.evidence


def test_a_mistake_in_the_setup_code_is_the_users_own(stack):
    setup = "import rich; rich.work(1)"
    report = stack("", "--setup", setup, rich=("10.0.0", "def work(x): x.wrong"))
    assert report.serious == ["setup-failed"] and report["snapshot"]["trace"] is None


def test_a_variable_that_is_found_by_experiment_outranks_a_suspect(user, stack):
    stack("import os, rich\nif os.getenv('ODD'): rich.gone", rich=("10.0.0", ""))
    python = stack.site.parents[2] / "bin/python"
    report = user.diagnose(python, "--no-keras", env={"ODD": "1"})
    assert report.first["id"] == "variable-breaks-jax"
    assert "dependency-unmet" not in report.serious


def test_a_secret_in_the_error_stays_out_of_the_report(user, stack):
    user.env["MY_TOKEN"] = "abcdefgh12345678"
    report = stack("import os; raise ImportError(os.environ['MY_TOKEN'])")
    assert report["snapshot"]["trace"] and "abcdefgh" not in str(report)
