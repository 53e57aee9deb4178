"""The book's opening lines, on a healthy machine. Then the session really starts."""

import json

import pytest

from r_user import has_managed_environments
from staging import REAL_DEVICE, cached, cpu_python

pytestmark = pytest.mark.cuda

FRACTION = 'Sys.setenv("XLA_PYTHON_CLIENT_MEM_FRACTION" = "1.00")'
# chapter: its lines, the environment, and the backend and device that they come to.
OPENINGS = {
    2: ('keras3::use_backend("tensorflow")', "tensorflow", "tensorflow", "gpu"),
    3: ('library(keras3); use_backend("torch")', "torch", "torch", "gpu"),
    4: ("library(keras3)", "tensorflow", "tensorflow", "gpu"),
    7: ('Sys.setenv("KERAS_BACKEND" = "jax"); library(keras3)', "cuda12", "jax", "gpu"),
    13: ('library(keras3); use_backend("jax")', "cuda12", "jax", "gpu"),
    20: (
        'Sys.setenv("CUDA_VISIBLE_DEVICES" = ""); library(keras3); use_backend("jax", FALSE)',
        None,
        "jax",
        "cpu",
    ),
}


def really_start(backend):
    code = f"import keras; backend = keras.backend.backend(); {REAL_DEVICE[backend]}"
    return f"""
    real <- reticulate::py_run_string({json.dumps(code)})
    cat(real$backend, real$device)"""


@pytest.fixture
def reader(r_user):
    r_user.gpu = ()
    r_user.with_keras3()
    return r_user


@pytest.mark.parametrize("chapter", OPENINGS)
def test_no_warning_and_the_prediction_comes_true(reader, chapter):
    lines, environment, backend, device = OPENINGS[chapter]
    python = cached(f"envs/{environment}/bin/python") if environment else cpu_python()
    reader.env["RETICULATE_PYTHON"] = str(python)
    arguments = "trials = FALSE" + ', expect = "cpu"' * (device == "cpu")
    report, done = reader.report(arguments, lines, really_start(backend))
    assert (report.serious, report["backend"], report["device"]) == ([], backend, device)
    assert done.stdout == f"{backend} {device}"


def test_chapter_16s_own_fraction_is_not_laid_to_keras3(reader):
    reader.env["RETICULATE_PYTHON"] = str(cached("envs/cuda12/bin/python"))
    setup = f'setup = {{ library(keras3); use_backend("jax"); {FRACTION} }}'
    report, _ = reader.report(f"trials = FALSE, {setup}")
    finding = next(f for f in report["findings"] if f["stage"] == "memory")
    assert report.serious == ["memory-overcommitted"] and "keras3" not in json.dumps(
        finding["evidence"]
    )


@pytest.mark.parametrize("backend", ["tensorflow", "torch"])
def test_a_session_that_has_started_is_judged_by_its_own_facts(reader, backend):
    reader.env.update(
        RETICULATE_PYTHON=str(cached(f"envs/{backend}/bin/python")), KERAS_BACKEND=backend
    )
    start = f"library(keras3)\n{really_start(backend)}"
    report, done = reader.report("", start, "cat('', jaxcheck::has_gpu())")
    assert (report["status"], report["snapshot"]["rehearsal"]) == ("ok", None)
    assert "is running on the GPU (NVIDIA GeForce RTX 3090)" in report["summary"]
    assert done.stdout == f"{backend} gpu TRUE"


def test_a_session_that_settled_for_the_cpu(reader):
    reader.env.update(RETICULATE_PYTHON=str(cached("envs/tensorflow/bin/python")))
    hidden = (
        f'Sys.setenv(CUDA_VISIBLE_DEVICES = "-1"); library(keras3)\n{really_start("tensorflow")}'
    )
    report, done = reader.report("trials = FALSE", hidden)
    assert (done.stdout, report["device"]) == ("tensorflow cpu", "cpu")
    assert (report.first["id"], report.first["fixes"][0]["when"]) == (
        "visible-devices-none",
        "restart",
    )


def test_r_loads_the_wheels_that_tensorflow_misses(r_user):
    r_user.gpu = ()
    r_user.env["RETICULATE_PYTHON"] = str(cached("envs/tensorflow-2.16/bin/python"))
    apply = "eval(parse(text = report$findings[[1]]$fixes[[1]]$command))"
    code = json.dumps(REAL_DEVICE["tensorflow"])
    really = f"{apply}; cat(reticulate::py_run_string({code})$device)"
    report, done = r_user.report('backend = "tensorflow", keras = FALSE, quick = TRUE', "", really)
    assert (report.serious, report["device"], done.stdout) == (["wheel-not-found"], "cpu", "gpu")


def test_a_requirement_that_is_installed_is_met(reader):
    if not has_managed_environments():
        pytest.skip("this reticulate has no py_require()")
    reader.env["RETICULATE_PYTHON"] = str(cached("envs/cuda12/bin/python"))
    for package, expected in {"Rich": [], "keras-tuner": ["requirements-ignored"]}.items():
        opening = f'library(keras3); use_backend("jax"); reticulate::py_require("{package}")'
        assert reader.report("quick = TRUE", opening)[0].serious == expected


def test_a_device_that_is_named_after_keras_was_imported_is_too_late(reader):
    reader.env.update(RETICULATE_PYTHON=str(cached("envs/torch/bin/python")), KERAS_BACKEND="torch")
    late = "import keras, os; os.environ['KERAS_TORCH_DEVICE'] = 'cpu'"
    really = 'cat(reticulate::py_eval("keras.ops.convert_to_tensor([1.]).device.type"))'
    report, done = reader.report("quick = TRUE", f'reticulate::py_run_string("{late}")', really)
    assert (report.serious, report["device"], done.stdout) == (["variable-too-late"], "gpu", "cuda")


def test_a_crash_in_rs_blas_is_foreseen_and_cured(reader):
    """R 4.5 from conda-forge has an OpenBLAS that does this, and Debian's has not."""
    reader.gpu = None
    reader.env.update(RETICULATE_PYTHON=str(cached("envs/torch/bin/python")), KERAS_BACKEND="torch")
    stacks = "import torch; a = torch.ones(4, 128, 32); print(int((a @ a.mT).sum()))"
    really = f'reticulate::py_run_string("{stacks}")'
    crashes = "2097152" not in reader.r(really).stdout
    report, _ = reader.report('backend = "torch"')
    assert report.serious == ["r-blas-clash"] * crashes
    for fix in report.first["fixes"] if crashes else ():
        assert fix["verified"] and "2097152" in reader.r(f"{fix['command']}\n{really}").stdout
