"""The example Dockerfile under buildah, and Apptainer. The base image is made from a folder."""

import json
import os
import platform
import shutil
import subprocess

import pytest

from staging import CORE, LAUNCH, ROOT, Report, cached, need, write

pytestmark = pytest.mark.platforms

CHECK = next(
    line
    for line in (ROOT / "inst/docker/Dockerfile").read_text().splitlines()
    if line.startswith("RUN") and "diagnose(" in line
)
TRAIN = "Rscript /src/jaxcheck/inst/examples/first-model.R"
SPOIL = "/opt/keras/bin/pip uninstall -y nvidia-cudnn-cu12"


@pytest.fixture
def buildah(tmp_path):
    need(shutil.which("buildah") and os.geteuid() == 0, "buildah and root")
    storage = ("--root", tmp_path / "images", "--runroot", tmp_path / "run")

    def run(*words):
        command = ["buildah", *storage, "--storage-driver", "vfs", *words]
        return subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)

    yield run
    shutil.rmtree(tmp_path / "images", ignore_errors=True)


def test_the_example_passes_its_check_and_trains_until_a_step_spoils_it(buildah, tmp_path):
    base = buildah("from", "scratch").stdout.strip()
    buildah("add", base, cached("debian"), "/")
    # CRAN is out of reach, so keras3 is the stand-in. uv spares the test a download.
    buildah("copy", base, ROOT / "tests/testthat/fixtures/keras3", "/keras3")
    buildah("copy", base, cached("tools/bin/uv"), "/usr/bin/uv")
    variables = ["PATH=/usr/sbin:/usr/bin", "UV_CACHE_DIR=/uv-cache"]
    variables += ["SSL_CERT_FILE=/etc/ssl/certs/ca-certificates.crt"]
    variables += [f"{name}={os.environ[name]}" for name in os.environ.keys() & {"UV_EXCLUDE_NEWER"}]
    buildah("config", *(f"--env={variable}" for variable in variables), base)
    stand_in = buildah("run", "--isolation", "chroot", base, "R", "CMD", "INSTALL", "/keras3")
    assert stand_in.returncode == 0, stand_in.stdout
    buildah("commit", "--rm", "--disable-compression", base, "base")

    # One build shows both, which spares installing 5 GB twice.
    example = (ROOT / "inst/docker/Dockerfile").read_text()
    spoilt = f"{example}RUN {TRAIN} && echo SOUND && {SPOIL}\n{CHECK}\n"
    cache = subprocess.check_output([cached("tools/bin/uv"), "cache", "dir"], text=True).strip()
    shared = (f"{cache}:/uv-cache", "/etc/ssl/certs:/etc/ssl/certs:ro")
    done = buildah(
        *("bud", "--isolation", "chroot", "--from", "localhost/base"),
        *(f"--volume={volume}" for volume in shared),
        *("--file", write(tmp_path / "Dockerfile", spoilt), ROOT),
    )
    sound, _, broken = done.stdout.partition("\nSOUND\n")
    assert "library(keras3)" in sound and "Built" in sound and broken, done.stdout[-3000:]
    assert "Trained from R, on jax" in sound
    assert done.returncode != 0 and "[wheel-missing]" in broken


# An image that Apptainer has built sets the first path itself. A bare folder does not.
@pytest.mark.parametrize(
    ("nv", "path", "found"),
    [
        (False, "/.singularity.d/libs", ["apptainer-without-nv"]),
        (True, "/.singularity.d/libs", []),
        (True, "/opt/mine", ["libcuda-missing"]),
    ],
)
def test_apptainer(gpu_user, nv, path, found):
    environment = cached("envs/cuda12")
    gpu_user.env["PATH"] = f"{cached('apptainer/bin')}:/usr/bin:/usr/sbin"
    base = (environment / "bin/python").resolve().parents[1]
    binds = [folder for folder in (CORE, environment, base) if str(folder) != "/usr"]
    # The simulated driver reads its GPUs from a file beside its libraries.
    profile = f"/usr/lib/{platform.machine()}-linux-gnu/simgpu.profile"
    binds += [f"{profile}:/.singularity.d/libs/simgpu.profile"] * nv
    options = ("--userns", *["--nv"] * nv, *(f"--bind={bind}" for bind in binds))
    command = (environment / "bin/python", "-c", LAUNCH, "--quick", "--no-keras", "--format=json")
    inside = ("env", f"LD_LIBRARY_PATH={path}", *command)
    done = gpu_user.run("apptainer", "exec", *options, cached("debian"), *inside)
    assert done.stdout, done.stderr
    report = Report(json.loads(done.stdout))
    assert (report.serious, report["device"] == "gpu") == (found, not found)
