"""`run`: the one mode in which the user's code runs."""

import json
import sys

import pytest

from r_user import r_command
from staging import LAUNCH, Report, compile_library, cpu_python, write

ONLY_JAX = ("--no-trials", "--no-keras")
SECRET = "correct-horse-battery"


def run(user, code, *options):
    path = write(user.cwd / "a.py", code)
    arguments = ("--python", cpu_python(), "--script", path, "--run", "--format", "json")
    done = user.run(sys.executable, "-c", LAUNCH, *arguments, *ONLY_JAX, *options)
    report = Report(json.loads(done.stdout))
    return report, report["snapshot"]["script"]["run"], done.stderr


def test_a_sound_script_runs_once_as_main_and_is_heard(user):
    code = (
        'import sys\nprint(__name__, len(sys.argv), file=open("log", "a"))\nprint("a\\nb", end="")'
    )
    report, ran, printed = run(user, code, "--backend", "all")
    assert (report["status"], ran["outcome"], printed) == ("ok", "passed", "a\nb\n")
    assert (user.cwd / "log").read_text() == "__main__ 1\n"


def test_a_crash_has_its_line_its_signal_and_the_libraries(user):
    library = compile_library(user.cwd / "libbad.so", "void f(void) { *(volatile int *)0 = 1; }")
    code = f'import ctypes\nbad = ctypes.CDLL("{library}")\ndef go():\n    bad.f()\ngo()\n'
    report, ran, _ = run(user, code)
    assert report.first["title"] == f"The script crashed at {user.cwd}/a.py:4"
    assert "SIGSEGV" in report.evidence and "first: libbad.so" in report.evidence
    assert [frame.partition("a.py:")[2] for frame in ran["traceback"]] == [
        "5 in <module>",
        "4 in go",
    ]


def test_an_error_is_explained_by_the_same_records_and_repeats_no_value(user):
    code = f'key = "{SECRET}"\nprint(key)\nimport numpy\nassert numpy.ones(2**50), key\n'
    report, _, printed = run(user, code)
    assert report.serious == ["host-memory-full", "script-run-failed"]
    report, ran, printed = run(user, code.replace("numpy.ones(2**50)", "False"))
    assert ran["detail"] == "AssertionError: <hidden>" and ran["place"].endswith("a.py:4")
    assert SECRET in printed and SECRET not in json.dumps(report)


def test_a_script_that_is_still_working_has_not_failed(user):
    report, ran, _ = run(
        user, "import time\ndef wait():\n    time.sleep(60)\nwait()", "--timeout=2"
    )
    assert (report["status"], report.about_cuda) == ("ok", ["script-still-running"])
    assert ran["place"].endswith("a.py:3")


@pytest.mark.parametrize(
    ("last", "outcome", "detail"),
    [
        ("tools::pskill(Sys.getpid(), tools::SIGKILL)", "crashed", "SIGKILL"),
        ('reticulate::py_run_string("def f(): 1 / 0\\nf()")', "raised", "ZeroDivisionError"),
        ("stopifnot(length(commandArgs(TRUE)) == 0)", "passed", ""),
    ],
)
def test_in_r(r_user, last, outcome, detail):
    r_user.env["RETICULATE_PYTHON"] = cpu_python()
    write(r_user.cwd / "a.R", f'try(stop("caught"), silent = TRUE)\n1 + 1\n{last}\n')
    report, done = r_user.report('script = "a.R", run = TRUE, trials = FALSE')
    ran = report["snapshot"]["script"]["run"]
    assert ran["outcome"] == outcome and detail in ran["detail"] and "[1] 2" in done.stderr
    assert "py_last_error" not in ran["detail"]
    assert outcome == "passed" or ran["place"].endswith("a.R:3")


def install_package(user, name, on_load):
    source, library = user.tmp / name, user.tmp / "library"
    write(source / "DESCRIPTION", f"Package: {name}\nVersion: 1.0\n")
    write(source / "NAMESPACE", "")
    write(source / "R/load.R", f".onLoad <- function(...) {on_load}\n")
    library.mkdir(exist_ok=True)
    assert user.run(r_command(), "CMD", "INSTALL", "-l", library, source).returncode == 0
    user.env["R_LIBS"] += f":{library}"


def test_after_a_crash_each_package_is_left_out_in_turn(r_user):
    """The module uses a library only if one of that name is loaded, and R's copy aborts."""
    theirs = compile_library(r_user.tmp / "r/libshared.so", "void abort(); void f() { abort(); }")
    is_loaded = 'if "libshared" in open("/proc/self/maps").read()'
    real = f'import ctypes\n{is_loaded}: ctypes.CDLL("libshared.so").f()'
    install_package(r_user, "clashing", f'dyn.load("{theirs}")')
    install_package(r_user, "bystander", "NULL")
    r_user.env["RETICULATE_PYTHON"] = cpu_python()
    r_user.env["PYTHONPATH"] = str(write(r_user.tmp / "site/native.py", real).parent)
    lines = ("library(clashing)", "library(bystander)", 'reticulate::import("native")')
    write(r_user.cwd / "a.R", "\n".join(lines))
    r_user.env["JAX_PLATFORM"] = "cpu"  # a warning, whose fix is tried first
    report, _ = r_user.report('script = "a.R", run = TRUE')
    assert report.serious == ["script-package-clash", "script-run-failed", "variable-not-read"]
    assert "clashing" in report.first["title"] and report.first["fixes"][0]["verified"]
