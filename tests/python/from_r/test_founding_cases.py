"""The four founding cases from R. Each printed fix is then run in a real session."""

import pytest

from founding import forgotten_dotfile, keras3_memory, old_system_cuda, shadowed_library
from r_user import r_says
from staging import write

pytestmark = pytest.mark.cuda

DEVICE = 'cat("device", reticulate::import("jax")$devices()[[1]]$platform, "\\n")'
UNTOUCHED = (
    'stopifnot(!reticulate::py_available(), !isNamespaceLoaded("keras3"), identical(variables, '
    "Sys.getenv()))"
)
OPENING = 'library(keras3); use_backend("jax")'
LIMIT = """
bytes <- "str(__import__('jax').devices()[0].memory_stats()['bytes_limit'] >> 20)"
cat("limit", reticulate::py_eval(bytes))
"""


def staged(user, stage, *arguments):
    case = stage(user, *arguments)
    user.env["RETICULATE_PYTHON"] = str(case.python)
    return case


@pytest.mark.parametrize("stage", [forgotten_dotfile, shadowed_library])
def test_named_and_cured_without_a_restart(r_user, stage):
    case = staged(r_user, stage)
    assert "device cpu" in r_user.r(DEVICE).stdout
    report, done = r_user.report(
        "keras = FALSE",
        after=f"jaxcheck::apply_fixes(report, ask = FALSE, files = FALSE)\n{DEVICE}",
    )
    case.check(report)
    assert all(fix["verified"] for fix in report.first["fixes"] if fix["command"])
    assert "device gpu" in done.stdout


def test_the_shell_fix_keeps_the_other_entries_and_none_of_rs(r_user):
    staged(r_user, shadowed_library)
    report, _ = r_user.report("quick = TRUE")
    assert "export LD_LIBRARY_PATH=/opt/nccl/lib" in [
        fix["command"] for fix in report.first["fixes"]
    ]


def test_cudnn_built_for_another_cuda(r_user):
    case = staged(r_user, old_system_cuda, "cudnn-8.8-cuda12")
    case.check(r_user.report("quick = TRUE")[0])


@pytest.mark.parametrize("arguments", ["quick = TRUE", "trials = FALSE"])
@pytest.mark.parametrize("loaded", [False, True])
def test_keras3_takes_all_the_memory(r_user, loaded, arguments):
    r_user.with_keras3()
    case = staged(r_user, keras3_memory)
    r_user.env["KERAS_BACKEND"] = "jax"
    opening = OPENING if loaded else "variables <- Sys.getenv()"
    report, _ = r_user.report(arguments, opening, "" if loaded else UNTOUCHED)
    case.check(report)
    assert report["device"] == "gpu" and list(r_user.home.iterdir()) == []
    assert "use_backend" not in report.evidence
    lower = report.first["fixes"][1]["command"]
    assert f"limit {(24576 - 384) * 3 // 4}" in r_user.r(opening, lower, LIMIT).stdout


def test_its_fixes_are_verified_and_its_twin_is_healthy(r_user):
    r_user.with_keras3()
    staged(r_user, keras3_memory)
    r_user.env["KERAS_BACKEND"] = "jax"
    fixes = r_user.report()[0].first["fixes"]
    assert [fix["verified"] for fix in fixes] == [True, True]
    assert "MEM_FRACTION=0.75" in fixes[1]["trial"] and "calculated" in fixes[1]["trial"]
    for fix in fixes:
        assert r_user.report("trials = FALSE", fix["command"])[0].serious == []


@pytest.mark.parametrize("before", ["", OPENING])
def test_the_applied_fix_survives_the_opening_lines(r_user, before):
    r_user.with_keras3()
    staged(r_user, keras3_memory)
    again = 'cat(as.data.frame(jaxcheck::diagnose(trials = FALSE, quiet = TRUE))$stage, "\\n")'
    apply = "invisible(capture.output(jaxcheck::apply_fixes(report, ask = FALSE)))"
    report, done = r_user.report("", before, f"{apply}\n{OPENING}\n{again}\n{DEVICE}")
    assert report.serious == ["keras-backend-unchosen"] * (not before) + ["keras3-takes-all-memory"]
    lasting, late = next(f for f in report["findings"] if f["stage"] == "memory")["fixes"]
    assert "FRACTION=1.00, XLA_PYTHON_CLIENT_PREALLOCATE=false" in lasting["trial"]
    assert late["verified"] and "FRACTION=0.75" in late["trial"]
    assert "memory" not in done.stdout and "device gpu" in done.stdout


def test_the_obvious_fix_that_loses_the_gpu(r_user):
    r_user.with_keras3()
    staged(r_user, keras3_memory)
    write(r_user.home / ".Renviron", "XLA_CLIENT_MEM_FRACTION=.75\n")
    apply = "jaxcheck::apply_fixes(report, ask = FALSE)"
    report, done = r_user.report(after=f"{apply}\n{OPENING}\n{DEVICE}")
    assert report.serious == [
        "memory-fraction-conflict",
        "keras-backend-unchosen",
        "keras3-takes-all-memory",
    ]
    assert report["device"] == "cpu" and report["plan"]["verified"]
    assert "keras3" in report.evidence and ".Renviron:1" in report.evidence
    assert "device gpu" in done.stdout


def test_a_session_on_the_cpu_is_told_why_even_after_the_variable_is_gone(r_user):
    staged(r_user, forgotten_dotfile)
    report, _ = r_user.report(before=f'{DEVICE}\nSys.unsetenv("JAX_PLATFORMS")')
    assert (report.first["id"], report["device"]) == ("jax-platforms-cpu", "cpu")
    assert ".bashrc:3" in report.evidence and report.first["fixes"][0]["when"] == "restart"
    assert "after a restart" in report.stage("backend")["summary"]
    assert "keras-backend-other" not in report.serious  # it has used JAX alone


@pytest.mark.parametrize("lock", ["reticulate::py_config()", 'reticulate::import("jax")'])
def test_a_fix_goes_where_the_half_locked_session_still_takes_it(r_user, lock):
    staged(r_user, forgotten_dotfile)
    report, done = r_user.report(
        before=f"invisible({lock})",
        after=f"jaxcheck::apply_fixes(report, ask = FALSE, files = FALSE)\n{DEVICE}",
    )
    unchosen = [] if "import" in lock else ["keras-backend-other"]
    assert report.serious == ["jax-platforms-cpu", *unchosen] and "device gpu" in done.stdout


def test_a_session_that_holds_the_gpu_is_not_rehearsed(r_user):
    staged(r_user, keras3_memory)
    report, _ = r_user.report(before='invisible(reticulate::import("jax")$numpy$ones(2L))')
    assert (report["status"], report["device"], report["snapshot"]["rehearsal"]) == (
        "ok",
        "gpu",
        None,
    )


def test_a_stuck_driver_is_named_although_keras3_waits_for_it(r_user):
    r_user.with_keras3()
    r_user.gpu = ("--hang",)
    assert r_user.report("timeout = 3")[0].serious == ["driver-not-answering"]


def test_a_stale_library_in_a_folder_that_r_itself_puts_first(r_user):
    if not r_says('Sys.getenv("LD_LIBRARY_PATH")'):
        pytest.skip("this R's launcher adds no folders; CI runs this on Debian's R")
    staged(r_user, shadowed_library)
    stale = r_user.env.pop("LD_LIBRARY_PATH").partition(":")[0]
    r_user.env["R_LD_LIBRARY_PATH"] = f"{r_says('R.home()')}/lib:{stale}"
    report, _ = r_user.report("keras = FALSE")
    assert "R's launcher" in report.evidence and report.command.startswith("dyn.load(")
    assert report.first["fixes"][0]["verified"] is True
