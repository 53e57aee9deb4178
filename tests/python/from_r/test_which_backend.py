"""What a bare diagnose() says of Keras's backend, beside what op_ones(2) then really does."""

import shutil

import pytest

from r_user import r_command
from staging import ROOT, cached, cpu_python, site_of, write

LOAD, SELECT = "library(keras3)", 'library(keras3); use_backend("jax")'
REALLY = """
invisible(capture.output(ones <- try(op_ones(2), silent = TRUE)))
cat(if (inherits(ones, "try-error")) "fails" else reticulate::import("keras")$backend$backend())"""


@pytest.fixture
def reader(r_user):
    r_user.with_keras3()
    r_user.env["RETICULATE_PYTHON"] = cpu_python()
    return r_user


@pytest.fixture
def mixed(reader, altered, tmp_path):
    """tensorflow-cpu beside CUDA JAX, as install_keras() builds it."""
    reader.env["RETICULATE_PYTHON"] = str(altered("cuda12", "install tensorflow-cpu numpy>=2"))
    reader.gpu = ()
    return reader


@pytest.fixture
def user(r_user):
    """For `altered`."""
    return r_user


def test_only_jax_and_nothing_chosen(reader):
    report, done = reader.report("", "", f"{LOAD}{REALLY}")
    assert (report["status"], report["device"], done.stdout) == ("warning", "cpu", "fails")
    assert report.serious == ["keras-backend-unchosen"] and report.first["fixes"][0]["verified"]
    assert 'use_backend("jax")' in report["summary"]
    after, done = reader.report("quick = TRUE", report.command, REALLY)
    assert (after["status"], done.stdout) == ("ok", "jax")


def test_only_jax_after_keras3_has_loaded(reader):
    apply = "invisible(capture.output(jaxcheck::apply_fixes(report, ask = FALSE)))"
    report, done = reader.report("", LOAD, f"{apply}{REALLY}")
    assert report["summary"] == "Keras is set to TensorFlow, which is not installed."
    assert (report["device"], report.serious) == ("none", ["tensorflow-missing"])
    assert "keras3" in report.evidence and done.stdout == "jax"


def test_a_session_that_has_started_python_and_no_framework_has_chosen_nothing(reader):
    report, _ = reader.report("quick = TRUE", "invisible(reticulate::py_config())")
    assert report.serious == ["keras-backend-unchosen"]


def test_setup_that_chooses_nothing_leaves_the_default_to_be_checked(reader):
    report, _ = reader.report("setup = library(reticulate)")
    assert report.serious == ["keras-backend-unchosen"] and report.first["fixes"][0]["verified"]


def test_setup_that_computes_its_choice(reader):
    report, _ = reader.report('setup = { library(keras3); name <- "jax"; use_backend(name) }')
    assert (report["backend"], report["status"]) == ("jax", "ok")


def test_work_that_imports_jax_and_no_keras_is_about_jax(reader):
    report, _ = reader.report("quick = TRUE", 'invisible(reticulate::import("jax"))')
    assert (report["status"], report["snapshot"]["session"]["opening"]) == ("ok", [])


@pytest.mark.cuda
@pytest.mark.parametrize(
    ("environment", "backend", "lines"),
    [
        ("tensorflow-cpu", "tensorflow", [LOAD]),
        ("torch-cpu", "torch", [LOAD, 'use_backend("torch")']),
    ],
)
def test_without_jax_it_is_about_the_framework_that_is_there(reader, environment, backend, lines):
    python = cached(f"envs/{environment}/bin/python")
    report, done = reader.report(f'python = "{python}", quick = TRUE')
    assert (report["backend"], report["snapshot"]["session"]["opening"]) == (backend, lines)
    assert report.serious == ["keras-backend-unchosen"] * (backend == "torch")
    assert reader.diagnose(python)["status"] == "ok"


@pytest.mark.cuda
def test_tensorflow_for_the_cpu_beside_jax_for_the_gpu(mixed):
    then = f"cat(jaxcheck::has_gpu(), ''){REALLY}"
    report, done = mixed.report("", LOAD, then)
    assert (report["backend"], report["device"]) == ("tensorflow", "cpu")
    assert done.stdout == "FALSE tensorflow" and report.first["fixes"][0]["verified"]
    after, done = mixed.report("quick = TRUE", report.command, then)
    assert (after["status"], after["device"], done.stdout) == ("ok", "gpu", "TRUE jax")
    unchosen, _ = mixed.report("trials = FALSE")
    assert (unchosen["device"], unchosen.serious) == ("gpu", ["keras-backend-unchosen"])
    mixed.gpu = None  # with no GPU, TensorFlow does as well
    assert mixed.report("quick = TRUE")[0]["status"] == "ok"


@pytest.mark.cuda
def test_the_line_for_images_passes_though_nothing_has_chosen_a_backend(mixed):
    mixed.gpu = None
    for python in (mixed.env["RETICULATE_PYTHON"], cached("envs/cuda12/bin/python")):
        mixed.env["RETICULATE_PYTHON"] = str(python)
        done = mixed.r('jaxcheck::diagnose(expect = "gpu-later", error_on = "error")')
        assert done.returncode == 0 and "[keras-backend-unchosen]" in done.stdout, done.stdout


@pytest.mark.cuda
def test_a_dead_tf_data_is_an_error_under_jax(mixed):
    mixed.gpu = None
    module = site_of(mixed.home.parent / "env") / "tensorflow/python/data/ops/dataset_ops.py"
    source = module.read_text()
    module.unlink()  # a hard link
    write(module, f"{source}\nDatasetV2.batch = None\n")
    report, _ = mixed.report("trials = FALSE", SELECT)
    assert (report["status"], report.serious) == ("error", ["keras-failed"])
    image, _ = mixed.report('trials = FALSE, expect = "gpu-later"', SELECT)
    assert (image["status"], image.serious) == ("warning", ["keras-failed"])


@pytest.mark.cuda
def test_of_reticulates_own_environments_the_one_that_is_built_is_checked(uv_user):
    uv_user.with_keras3()
    uv_user.report("quick = TRUE, install = TRUE", LOAD)
    report, _ = uv_user.report("quick = TRUE")
    assert (report["backend"], report["status"]) == ("tensorflow", "ok")
    uv_user.report("quick = TRUE, install = TRUE")
    report, _ = uv_user.report("quick = TRUE")
    assert (report["backend"], report["status"]) == ("jax", "ok")
    assert report["snapshot"]["default"] is None and 'use_backend("jax")' in report["summary"]


def later_keras3(user, change):
    source = shutil.copytree(ROOT / "tests/testthat/fixtures/keras3", user.tmp / "keras3")
    for name, edit in {"DESCRIPTION": ("1.5.1", "1.9.0"), "R/effects.R": change}.items():
        write(source / name, (source / name).read_text().replace(*edit))
    (user.tmp / "library").mkdir()
    assert (
        user.run(r_command(), "CMD", "INSTALL", "-l", user.tmp / "library", source).returncode == 0
    )
    user.env["R_LIBS"] = f"{user.tmp / 'library'}:{user.env['R_LIBS']}"


@pytest.mark.parametrize(
    ("change", "serious"),
    [
        (('"TF_CPP_MIN_LOG_LEVEL", "2"', '"JAX_PLATFORMS", "CPU"'), ["jax-platforms-invalid"]),
        (('"KERAS_BACKEND", "tensorflow"', '"KERAS_BACKEND", "jax"'), []),
        (
            ('set_if_unset("TF_CPP', 'if (!nzchar(Sys.getenv("R_INSTALL_PKG"))) stop("TF_CPP'),
            ["not-checked"],
        ),
    ],
)
def test_quick_mode_asks_a_keras3_that_it_does_not_know(reader, change, serious):
    later_keras3(reader, change)
    report, _ = reader.report("quick = TRUE")
    assert report.serious == serious
    assert serious != ["jax-platforms-invalid"] or "keras3 1.9.0" in report.evidence
