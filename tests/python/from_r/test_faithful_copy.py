"""diagnose() predicts the interpreter, backend and device. Then the session really starts."""

import json
import os
from pathlib import Path

import pytest

from founding import shadowed_library
from staging import cached, clone, compile_library, cpu_python, empty_environment, write

pytestmark = pytest.mark.cuda

REALLY_START = """
real <- list(python = NA, backend = NA, device = "none")
try({
  jax <- reticulate::import("jax")
  real$device <- jax$devices()[[1]]$platform
})
if (reticulate::py_available()) {
  real$python <- reticulate::py_config()$python
  real$backend <- reticulate::py_eval(
    "getattr(__import__('sys').modules.get('keras.src.backend.config'), '_BACKEND', None)")
}
jsonlite::write_json(real, "real.json", auto_unbox = TRUE, null = "null")
"""
KERAS = 'library(keras3); use_backend("jax")'
GPU = 'Sys.setenv(RETICULATE_PYTHON = "{gpu}/bin/python")'

# name: the session's lines before diagnose(), files, variables, and the device it must come to.
SESSIONS = {
    "named outright": (GPU, {}, {}, "gpu"),
    "use_python": ('reticulate::use_python("{cpu}/bin/python", required = TRUE)', {}, {}, "cpu"),
    "use_virtualenv overruled": (
        'reticulate::use_virtualenv("{cpu}", required = TRUE)',
        {},
        {"RETICULATE_PYTHON": "{gpu}/bin/python"},
        "gpu",
    ),
    "environment by path": ("", {}, {"RETICULATE_PYTHON_ENV": "{gpu}"}, "gpu"),
    "activated": ("", {}, {"VIRTUAL_ENV": "{cpu}"}, "cpu"),
    "activated, and overruled": (
        'reticulate::use_python("{gpu}/bin/python", required = TRUE)',
        {},
        {"VIRTUAL_ENV": "{cpu}"},
        "gpu",
    ),
    "keras3 and an activated environment": ("", {}, {"VIRTUAL_ENV": "{gpu}"}, "gpu"),
    "fallback": ("", {}, {"RETICULATE_PYTHON_FALLBACK": "{cpu}/bin/python"}, "cpu"),
    "Renviron": (
        "",
        {".Renviron": "RETICULATE_PYTHON={gpu}/bin/python\nJAX_PLATFORMS=cpu"},
        {},
        "cpu",
    ),
    "Rprofile undone": (
        f'{GPU}; Sys.unsetenv("JAX_PLATFORMS")',
        {".Rprofile": 'Sys.setenv(JAX_PLATFORMS = "cpu")'},
        {},
        "gpu",
    ),
    "hidden GPU": (f'{GPU}; Sys.setenv(CUDA_VISIBLE_DEVICES = "")', {}, {}, "none"),
    "no JAX": ('Sys.setenv(RETICULATE_PYTHON = "{bare}/bin/python")', {}, {}, "none"),
    "no Python": ('Sys.setenv(RETICULATE_PYTHON = "/gone/python")', {}, {}, "none"),
    "jax.py": (f'{GPU}; dir.create("a"); writeLines("", "a/jax.py"); setwd("a")', {}, {}, "none"),
    "stale path at launch, unset since": (
        f'{GPU}; Sys.unsetenv("LD_LIBRARY_PATH")',
        {},
        {"LD_LIBRARY_PATH": "{stale}"},
        "cpu",
    ),
    "stale path set too late": (f'{GPU}; Sys.setenv(LD_LIBRARY_PATH = "{{stale}}")', {}, {}, "gpu"),
    "stale library loaded": (f'{GPU}; dyn.load("{{stale}}/libnvJitLink.so.12")', {}, {}, "cpu"),
    "Python started, then Sys.setenv": (
        f'{GPU}; reticulate::py_config(); Sys.setenv(JAX_PLATFORMS = "cpu")',
        {},
        {},
        "gpu",
    ),
    "Python started, then os.environ": (
        f"""{GPU}; reticulate::py_run_string("import os; os.environ['JAX_PLATFORMS'] = 'cpu'")""",
        {},
        {},
        "cpu",
    ),
    "jax imported, then config": (
        f'{GPU}; reticulate::import("jax")$config$update("jax_platforms", "cpu")',
        {},
        {},
        "cpu",
    ),
    "keras3 installed": (GPU, {}, {}, "gpu"),
    "keras3 and KERAS_PYTHON": (GPU, {}, {"KERAS_PYTHON": "{cpu}/bin/python"}, "cpu"),
    "keras3 loaded, two fractions": (
        f'{GPU}; {KERAS}; Sys.setenv(XLA_CLIENT_MEM_FRACTION = ".5")',
        {},
        {},
        "cpu",
    ),
    "keras3 loaded, fraction replaced": (
        f'{GPU}; {KERAS}; Sys.unsetenv("XLA_PYTHON_CLIENT_MEM_FRACTION"); '
        'Sys.setenv(XLA_CLIENT_MEM_FRACTION = ".5")',
        {},
        {},
        "gpu",
    ),
    "keras3 and a forgotten environment": ("", {}, {"WORKON_HOME": "{workon}"}, "cpu"),
}


# has_gpu() takes short cuts of its own.
ASKED_TOO = ("keras3 installed", "hidden GPU", "stale library loaded", "Renviron")


@pytest.mark.parametrize("name", SESSIONS)
def test_the_prediction_comes_true(r_user, tmp_path, name):
    lines, files, variables, device = SESSIONS[name]
    shadowed_library(r_user)
    places = {
        "gpu": cached("envs/cuda12"),
        "cpu": Path(cpu_python()).parents[1],
        "bare": empty_environment(tmp_path / "bare", cpu_python()).parents[2],
        "stale": r_user.env.pop("LD_LIBRARY_PATH").partition(":")[0],
        "workon": tmp_path / "environments",
    }
    if "activated" in name:  # reticulate 1.28 goes by PATH alone
        r_user.env["PATH"] = variables["VIRTUAL_ENV"].format(**places) + "/bin:/usr/bin:/bin"
    if "forgotten" in name:
        places["workon"].mkdir()
        clone(places["cpu"], places["workon"] / "r-keras")
    if "keras3" in name:
        r_user.with_keras3()
    for file, text in files.items():
        write(r_user.home / file, text.format(**places) + "\n")
    r_user.env.update({key: value.format(**places) for key, value in variables.items()})
    opening = "eval(parse(text = as.character(report$snapshot$session$opening)))"
    arguments = f"trials = FALSE, keras = {str('keras3' in name).upper()}"
    asked = 'cat(jaxcheck::has_gpu(backend = "jax"));' if name in ASKED_TOO else ""
    report, done = r_user.report(arguments, lines.format(**places), asked + opening + REALLY_START)
    assert not asked or done.stdout.startswith(str(device == "gpu").upper())
    real = json.loads(next(r_user.cwd.rglob("real.json")).read_text())
    assert report["device"] == real["device"] == device
    if real["python"]:
        assert os.path.dirname(report["snapshot"]["python"]["path"]) == os.path.dirname(
            real["python"]
        )
    rehearsal = report["snapshot"]["rehearsal"] or {}
    assert rehearsal.get("keras_backend") == real.get("backend")


def test_a_library_of_rs_that_is_too_old_for_python(r_user, tmp_path, scripted_jax):
    def libssl(folder, *versions):
        script = write(
            tmp_path / f"{folder}.map",
            "".join(f"{v} {{ global: f{n}; }};" for n, v in enumerate(versions)),
        )
        source = "".join(f"void f{n}(void) {{}}" for n in range(len(versions)))
        return compile_library(
            tmp_path / folder / "libssl.so.99", source, flags=[f"-Wl,--version-script={script}"]
        )

    old, new = libssl("old", "OPENSSL_3.0.0"), libssl("new", "OPENSSL_3.0.0", "OPENSSL_3.3.0")
    extension = compile_library(
        tmp_path / "ext.so",
        "void f1(void); void g(void) { f1(); }",
        [new],
        [f"-Wl,-rpath,{new.parent}"],
    )
    r_user.env["RETICULATE_PYTHON"] = str(
        scripted_jax(f"import ctypes; ctypes.CDLL('{extension}')", cpu_python())
    )
    report, _ = r_user.report("keras = FALSE, trials = FALSE", f'dyn.load("{old}")')
    assert report.serious == ["r-library-clash"] and "OPENSSL_3.3.0" in report.evidence
    assert report.command == f"export LD_PRELOAD={new}"
