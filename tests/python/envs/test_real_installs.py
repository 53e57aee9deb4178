"""Builds and repairs with the real packages, under the simulated driver."""

import json
import os
import shutil
import subprocess

import pytest

import snapshots as m
from jaxcheck.cuda.chooser import best_major, install_build
from jaxcheck.fixes.commands import spell
from jaxcheck.frameworks.table import case_of
from jaxcheck.model.backends import LABELS
from staging import cached, need

pytestmark = pytest.mark.cuda

GTX_1080 = ("--gpu", "NVIDIA GeForce GTX 1080:6.1:8192:0")
DRIVER_535 = ("--driver", "535.183.01", "--cuda", "12.2")
DRIVER_470 = ("--driver", "470.256.02", "--cuda", "11.4", "--gpu", "Tesla T4:7.5:15360:0")


@pytest.fixture
def builder(user, installer_env):
    user.env.update(installer_env, RETICULATE_UV=str(cached("tools/bin/uv")))
    yield user
    shutil.rmtree(user.cwd / "env", ignore_errors=True)


@pytest.mark.parametrize(
    ("machine", "pin"),
    [
        ((*GTX_1080, *DRIVER_535), "nvidia-cudnn-cu12==9.10.2"),
        (DRIVER_470, "jax-cuda11-plugin==0.4.25"),
    ],
)
def test_an_old_machine_gets_a_jax_that_starts_on_its_gpu(builder, machine, pin):
    builder.gpu = machine
    # Quick, since the simulated driver fails every computation.
    done = builder.jaxcheck("build", "env", "--quick", "--no-keras", "--yes")
    assert done.returncode == 0, done.stdout + done.stderr
    assert pin in (builder.cwd / "env/jaxcheck-lock.txt").read_text()
    assert builder.real_device(builder.cwd / "env/bin/python") == "gpu"


def test_jax_and_tensorflow_both_start_on_the_gpu_from_one_environment(builder):
    builder.gpu = ()  # on which JAX alone would get a newer CUDA than TensorFlow has
    # The Python and the release of a cached environment, whose wheels uv then links.
    shared = ("--python", cached("envs/tensorflow/bin/python"), "--with", "tensorflow==2.22.0")
    done = builder.jaxcheck("build", "env", "--backend=jax,tensorflow", *shared, "--quick", "--yes")
    assert done.returncode == 0, done.stdout + done.stderr
    lock = (builder.cwd / "env/jaxcheck-lock.txt").read_text()
    assert lock.count("nvidia-cudnn-") == 1 and "tensorflow-cpu" not in lock
    assert "reticulate may warn that tensorflow-cpu" in done.stdout
    python = builder.cwd / "env/bin/python"
    for backend in ("jax", "tensorflow"):
        assert f"{LABELS[backend]} should run on the GPU" in done.stdout
        assert builder.real_device(python, backend=backend) == "gpu"
        report = builder.diagnose(python, "--backend", backend, "--no-trials")
        assert report.serious == [] and report["device"] == "gpu"


def test_where_no_build_runs_it_says_so(builder):
    builder.gpu = DRIVER_470
    done = builder.jaxcheck("build", "env", "--backend", "tensorflow", "--yes")
    assert done.returncode == 1 and "Could you upgrade the NVIDIA driver" in done.stderr
    assert "--backend jax" in done.stderr.replace("\n", " ") and not list(builder.cwd.iterdir())


def test_keras_hub_is_added_without_a_second_tensorflow(builder):
    done = builder.jaxcheck("build", "env", "--with", "keras-hub", "--yes")
    assert done.returncode == 0 and " MB" in done.stdout, done.stdout + done.stderr
    lock = (builder.cwd / "env/jaxcheck-lock.txt").read_text()
    assert "\ntensorflow-cpu==" in lock and "\ntensorflow==" not in lock
    imported = builder.run("env/bin/python", "-c", "import keras_hub", env={"KERAS_BACKEND": "jax"})
    assert imported.returncode == 0, imported.stderr


def test_keras_hub_with_numpy_1_gets_a_tensorflow_that_takes_its_arrays(builder):
    wish = (
        "build",
        "env",
        "--with",
        "keras-hub,numpy<2",
        "--python",
        cached("envs/cuda12/bin/python"),
    )
    planned = builder.jaxcheck(*wish)
    assert "keras 3.15" in planned.stdout and "Pass --yes" in planned.stderr, planned.stderr
    typed = builder.jaxcheck(*wish, "--dry-run").stdout
    assert "'tensorflow==2.21.*'" in typed and "'tensorflow-cpu==2.21.*'" in typed


@pytest.mark.parametrize("backend", ["tensorflow", "jax"])
def test_whatever_has_been_released_since_the_build_reads_data(builder, backend):
    for name in ("UV_EXCLUDE_NEWER", "PIP_UPLOADED_PRIOR_TO"):
        builder.env.pop(name, None)
    python = cached("python-3.13/bin/python")
    done = builder.jaxcheck("build", "env", "--backend", backend, "--python", python, "--yes")
    assert done.returncode == 0, done.stdout + done.stderr
    code = "import tensorflow as tf; print(int(next(iter(tf.data.Dataset.range(3, 4)))))"
    assert builder.run("env/bin/python", "-c", code).stdout == "3\n"


def test_a_missing_wheel_is_put_back(gpu_user, altered):
    python = altered("cuda12", "uninstall nvidia-cudnn-cu12")
    assert gpu_user.real_device(python) != "gpu"
    done = gpu_user.jaxcheck("fix", "--install", "--yes", "--no-keras", "--python", python)
    assert "That helped" in done.stdout, done.stdout + done.stderr
    assert gpu_user.real_device(python) == "gpu"


@pytest.fixture
def conda_user(user, installer_env, tmp_path):
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/micromamba").symlink_to(need(shutil.which("micromamba"), "micromamba"))
    info = json.loads(subprocess.check_output(["micromamba", "info", "--json"]))
    settings = {k: v for k, v in os.environ.items() if k.startswith(("CONDA_", "MAMBA_", "CURL_"))}
    user.env.update(installer_env, **settings, CONDA_PKGS_DIRS=info["package cache"][0])
    user.env["PATH"] += f":{tmp_path}/bin"
    yield user
    shutil.rmtree(user.cwd, ignore_errors=True)


def test_the_conda_fix_takes_jax_to_the_gpu_on_driver_580(conda_user):
    conda_user.env["CONDA_PKGS_DIRS"] = str(conda_user.cwd / "packages")  # 6 GB, needed only here
    create = ("create", "-qy", "-p", conda_user.cwd / "env", "-c", "conda-forge")
    made = conda_user.run("micromamba", *create, "python=3.12", "jax", "jaxlib=*=cpu*")
    assert made.returncode == 0, made.stderr
    conda_user.gpu = ("--driver", "580.65.06", "--cuda", "13.0")
    conda_user.env["CONDA_OVERRIDE_CUDA"] = "13.0"  # conda cannot read the simulated nvidia-smi
    done = conda_user.jaxcheck("fix", "--install", "--yes", "--quick", "--python", "env")
    assert "That helped" in done.stdout, done.stdout + done.stderr
    assert conda_user.real_device(conda_user.cwd / "env/bin/python") == "gpu"


def test_a_cure_for_what_conda_installed_is_applied_by_conda(conda_user):
    conda_user.env["RETICULATE_UV"] = str(cached("tools/bin/uv"))
    place = ("-qy", "-p", conda_user.cwd / "env", "-c", "conda-forge")
    for words in (
        ("create", "python=3.12", "jax=0.10", "jaxlib=*=cpu*"),
        ("install", "--no-deps", "ml_dtypes=0.3.2"),
    ):
        done = conda_user.run("micromamba", *words, *place)
        assert done.returncode == 0, done.stderr
    done = conda_user.jaxcheck("fix", "--install", "--yes", "--python", "env")
    assert "conda-forge 'ml_dtypes>0.3.2,<=" in done.stdout, done.stdout + done.stderr
    assert done.returncode == 0 and "That helped" in done.stdout, done.stdout + done.stderr


CONDA_MACHINES = {
    "driver 580": m.both(),
    "driver 535": m.driver_version("535.183.01"),
    "GTX 1080": m.GTX_1080,
}


@pytest.mark.parametrize("machine", CONDA_MACHINES)
@pytest.mark.parametrize(
    ("framework", "owner"), [(m.both(), "jaxlib"), (m.TORCH, "torch"), (m.TENSORFLOW, "tensorflow")]
)
def test_printed_conda_fixes_solve(conda_user, machine, framework, owner):
    prefix = cached("envs/torch-cpu")
    place = m.python(prefix=str(prefix), environment="conda"), m.host(tools=("micromamba",))
    changes = framework, m.package(owner, installer="conda"), CONDA_MACHINES[machine], *place
    case = case_of(m.machine(*changes))
    command = spell(install_build(case, "", best_major(case)), case.snapshot).command
    sees = {"CONDA_OVERRIDE_CUDA": case.driver_cuda}
    done = conda_user.run("sh", "-c", f"{command} --dry-run", env=sees)
    assert "micromamba install" in command and done.returncode == 0, command + done.stderr
    assert "cuda" in done.stdout
