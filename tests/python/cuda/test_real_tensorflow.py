"""Real TensorFlow wheels, with and without the simulated driver: real faults, and real cures."""

import pytest

from staging import RTX_5080, cached, site_of

pytestmark = pytest.mark.cuda

ITS = ("--backend", "tensorflow")
PARTS = "cublas cuda-cupti cuda-nvcc cuda-nvrtc cuda-runtime cudnn cufft curand cusolver cusparse"
CUDA_LIBRARIES = " ".join(
    f"nvidia-{name}-cu12" for name in (*PARTS.split(), "nccl", "nvjitlink", "nvshmem")
)


def python_of(name):
    return cached(f"envs/{name}/bin/python")


def device(user, python, before=""):
    return user.real_device(python, f"set -e\n{before}", backend="tensorflow")


def test_a_healthy_installation(gpu_user):
    gpu_user.env["TF_CPP_MIN_LOG_LEVEL"] = "2"
    python = python_of("tensorflow")
    for mode in ("--quick", "--no-trials"):
        report = gpu_user.diagnose(python, *ITS, mode)
        assert (report.serious, report["device"], report["backend"]) == ([], "gpu", "tensorflow")
    assert report.first["id"] == "compute-wrong-values"  # the simulator runs no kernel
    assert "Created device" in report["snapshot"]["rehearsal"]["output"]
    assert list(gpu_user.home.iterdir()) == []


@pytest.mark.parametrize("name", ["tensorflow-cpu", "tensorflow"])
def test_a_laptop_passes_every_stage(user, name):
    report = user.diagnose(python_of(name), env={"KERAS_BACKEND": "tensorflow"})
    assert (report["status"], report["device"], report["backend"]) == ("ok", "cpu", "tensorflow")
    assert [finding["id"] for finding in report["findings"]] == ["harmless-message"]
    assert report.stage("compute")["status"] == "passed"
    assert report.stage("keras")["summary"].endswith("on TensorFlow; tf.data works")


def test_an_image_is_judged_for_its_target(user):
    python = python_of("tensorflow")
    report = user.diagnose(python, *ITS, "--target-gpu", "A100", "--target-driver", "535")
    assert report["status"] == "ok" and "TensorFlow is ready for a GPU" in report["summary"]
    old = user.diagnose(python, *ITS, "--quick", "--target-gpu", "K80", "--target-driver", "470")
    assert old.serious == ["gpu-too-old"]  # a newer driver would not know it


@pytest.mark.parametrize(
    ("name", "damage", "expected", "before"),
    [
        ("tensorflow", "install --no-deps tensorflow-cpu==2.22.0", "tensorflow-cpu-only", "cpu"),
        ("tensorflow", f"uninstall {CUDA_LIBRARIES}", "library-missing", "cpu"),
        ("tensorflow", "uninstall nvidia-cudnn-cu12", "wheel-missing", "cpu"),
        ("tensorflow", "install --no-deps protobuf==5.28.3", "dependency-unmet", "none"),
    ],
)
def test_package_fixes_work_when_they_are_run(gpu_user, altered, name, damage, expected, before):
    python = altered(name, damage)
    quick, full = (gpu_user.diagnose(python, *ITS, mode) for mode in ("--quick", "--no-trials"))
    assert (quick.serious[0], quick["device"]) == (full.serious[0], full["device"])
    assert (full.serious[0], full["device"]) == (expected, before)
    assert device(gpu_user, python, full.command) == "gpu"
    assert gpu_user.diagnose(python, *ITS, "--quick").serious == []


def test_numpy_2_under_a_release_for_numpy_1(user, altered):
    python = altered("tensorflow-2.16", "install --no-deps numpy==2.2.4")
    assert user.diagnose(python, *ITS, "--quick").serious == ["dependency-unmet"]
    report = user.diagnose(python, *ITS, "--no-trials")
    assert (report.serious, report["device"]) == (["dependency-unmet"], "none")
    assert device(user, python, report.command) == "cpu"


def test_a_release_that_misses_its_own_wheels(gpu_user, altered):
    python = altered("tensorflow-2.16")
    report = gpu_user.diagnose(python, *ITS, "--no-trials")
    assert (report.serious, report["device"]) == (["wheel-not-found"], "cpu")
    for fix in report.first["fixes"]:
        assert device(gpu_user, python, fix["command"]) == "gpu"
    assert gpu_user.diagnose(python, *ITS, "--quick").serious == []


def test_no_code_for_an_rtx_50(gpu_user):
    gpu_user.gpu = RTX_5080
    old, new = (
        gpu_user.diagnose(python_of(name), *ITS, "--quick")
        for name in ("tensorflow-2.16", "tensorflow")
    )
    assert (old.first["id"], old["status"]) == ("gpu-code-missing", "error")
    assert "tensorflow[and-cuda]>=2.21,!=2.16.*,!=2.21.*" in old.command
    assert (new.serious, new["status"]) == (["gpu-code-missing"], "warning")


def test_an_old_library_on_the_path(gpu_user):
    stale = cached("wheels/nvjitlink-12.1") / "nvidia/nvjitlink/lib"
    gpu_user.env["LD_LIBRARY_PATH"] = str(stale)
    report = gpu_user.diagnose(python_of("tensorflow"), *ITS)
    assert (report.serious, report["device"]) == (["library-shadowed"], "cpu")
    assert (report.command, report.first["fixes"][0]["verified"]) == ("unset LD_LIBRARY_PATH", True)


def test_a_system_cuda_that_only_the_shell_has_on_its_path(gpu_user, altered):
    python, toolkit = altered("tensorflow", f"uninstall {CUDA_LIBRARIES}"), gpu_user.home / "cuda"
    (toolkit / "lib64").mkdir(parents=True)
    for library in site_of(cached("envs/tensorflow")).glob("nvidia/*/lib/*.so.*"):
        (toolkit / "lib64" / library.name).symlink_to(library)
    gpu_user.env["CUDA_HOME"] = str(toolkit)
    report = gpu_user.diagnose(python, *ITS, "--no-trials")
    assert (report["device"], report.command) == ("cpu", f"export LD_LIBRARY_PATH={toolkit}/lib64")
    assert device(gpu_user, python, report.command) == "gpu"


def test_fit_needs_the_compiler(gpu_user, altered):
    python = altered("tensorflow", "uninstall nvidia-cuda-nvcc-cu12")
    report = gpu_user.diagnose(python, *ITS, "--quick")
    if report["snapshot"]["compiler"]["through"] == "system":
        pytest.skip("this machine has a CUDA toolkit, which TensorFlow would use")
    assert report.serious == ["ptxas-missing"] and "fit()" in report.evidence
    gpu_user.run("bash", "-c", report.command)
    assert gpu_user.diagnose(python, *ITS, "--quick").serious == []


def test_growth_as_r_writes_it(gpu_user):
    python, env = python_of("tensorflow"), {"TF_FORCE_GPU_ALLOW_GROWTH": "TRUE"}
    report = gpu_user.diagnose(python, *ITS, "--quick", env=env)
    done = gpu_user.run(python, "-c", "import tensorflow as tf; tf.identity([1.0])", env=env)
    assert report.serious == ["growth-still-off"] and "could not be parsed" in done.stderr


def test_keras_hub_and_what_it_imports(user, altered):
    python = altered(
        "tensorflow-cpu", "install keras-hub==0.32.0", "install --no-deps tensorflow-text==2.19.0"
    )
    user.env["KERAS_BACKEND"] = "tensorflow"
    report = user.diagnose(python)
    assert report.serious == ["tensorflow-text-mismatch", "keras-hub-mismatch"]
    assert report["snapshot"]["rehearsal"]["steps"][-1]["outcome"] == "raised"
    assert "undefined symbol" in user.run(python, "-c", "import tensorflow_text").stderr
    for finding in report["findings"][:2]:
        assert user.run("bash", "-c", finding["fixes"][0]["command"]).returncode == 0
    cured = user.diagnose(python)
    assert cured["status"] == "ok" and "keras-hub work" in cured.stage("keras")["summary"]


def test_triton_after_tensorflow(user, altered):
    python = altered("tensorflow-cpu", "install tensorflow-cpu==2.21.0 triton==3.7.0")
    setup = "import tensorflow, triton"
    report = user.diagnose(python, *ITS, "--setup", setup, "--no-trials")
    assert report.serious == ["import-order-crash"] and "SIGSEGV" in report.evidence
    assert user.run("bash", "-c", f"{report.command} && {python} -c '{setup}'").returncode == 0


def test_the_environment_that_install_keras_builds(gpu_user, altered):
    python = altered("cuda12", "install tensorflow-cpu==2.22.0")
    gpu_user.env["KERAS_BACKEND"] = "tensorflow"
    report = gpu_user.diagnose(python, "--backend", "all", "--no-trials")
    rows = [(row["name"], row["device"]) for row in report["backends"]]
    assert rows == [("jax", "gpu"), ("tensorflow", "cpu"), ("torch", "none")]
    assert (report["backend"], report["device"]) == ("tensorflow", "cpu")
    cause = next(f for f in report["findings"] if f["id"] == "tensorflow-cpu-only")
    assert "no download" in cause["fixes"][0]["summary"]
    assert report["choice"]["command"] == cause["fixes"][0]["command"] == "export KERAS_BACKEND=jax"
