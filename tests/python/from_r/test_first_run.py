"""The verdict from R, against really training on R's data."""

from pathlib import Path

import pytest

from r_user import rscript
from staging import ROOT, cpu_python

EXAMPLE = ROOT / "inst/examples/first-model.R"
USING_JAX = 'setup = reticulate::import("jax")'
WITHOUT_CHECK = [line for line in EXAMPLE.read_text().splitlines() if "diagnose(" not in line]


@pytest.fixture
def user(r_user):
    """For `altered`."""
    return r_user


def test_the_example_says_that_keras_trains_and_it_does(r_user):
    r_user.env.update(RETICULATE_PYTHON=cpu_python(), KERAS_BACKEND="jax")
    done = r_user.run(rscript(), EXAMPLE)
    assert "Keras trains there." in done.stdout.splitlines()[0], done.stdout + done.stderr
    assert int(done.stdout.partition("species of ")[2].partition("%")[0]) > 80


def test_keras_on_its_absent_default_is_no_mere_note(r_user):
    r_user.env["RETICULATE_PYTHON"] = cpu_python()
    report, _ = r_user.report("quick = TRUE")
    if report["snapshot"]["session"]["keras3"]:
        pytest.skip("the real keras3 is installed")
    assert "No module named 'tensorflow'" in r_user.r(*WITHOUT_CHECK).stderr
    assert (report["status"], report.serious) == ("warning", ["keras-backend-other"])
    assert report["summary"].endswith("Keras uses it with KERAS_BACKEND=jax.")
    for arguments in ({"before": 'reticulate::import("jax")'}, {"arguments": USING_JAX}):
        assert r_user.report(**arguments)[0]["status"] == "ok"  # such work needs no Keras


def test_with_numpy_2_the_verdict_is_whether_this_reticulate_can_train(r_user, altered):
    python = altered(Path(cpu_python()).parents[1].name, "install numpy==2.2.6")
    r_user.env.update(RETICULATE_PYTHON=str(python), KERAS_BACKEND="jax")
    trains = "Trained from R" in r_user.r(*WITHOUT_CHECK).stdout
    for arguments in ("quick = TRUE", "trials = FALSE"):
        report, _ = r_user.report(arguments)
        expected = ("ok", []) if trains else ("error", ["reticulate-too-old"])
        assert (report["status"], report.serious, report["device"]) == (*expected, "cpu")
    assert report.stage("keras")["status"] == ("passed" if trains else "failed")


@pytest.mark.cuda
def test_a_keras_that_trains_and_cannot_save_gets_no_tick(user, altered):
    python = altered("cuda12", "install keras==3.16.0")
    user.env["KERAS_BACKEND"] = "jax"
    report = user.diagnose(python, "--no-trials")
    assert report.serious == ["dependency-unmet"] and "numpy 1.26" in report["findings"][0]["title"]


@pytest.mark.cuda
def test_a_tensorflow_that_crashes_on_arrays_gets_no_tick_under_jax(user, altered):
    python = altered("tensorflow-cpu", "install jax==0.7.1 scipy numpy==1.26.4 keras<3.16")
    user.env["KERAS_BACKEND"] = "jax"
    report = user.diagnose(python, "--no-trials")
    assert report["status"] == "error" and "NumPy is older" in report["findings"][0]["title"]
