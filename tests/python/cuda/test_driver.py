"""The driver's faults, staged by the simulated driver and by scripts in nvidia-smi's place."""

import re
import time

import pytest

from staging import RTX_5080, compile_library, cpu_python, write

GTX_1080 = ("--gpu", "NVIDIA GeForce GTX 1080:6.1:8192:0")
SMI_ROW = "0, GPU-1, 470.82.01, [N/A], [Not Supported], Default, [N/A], Tesla T4, rev 2"


@pytest.mark.parametrize(
    ("simulated", "env", "expected"),
    [
        ((), {}, []),
        (RTX_5080, {}, []),
        (("--driver", "535.104.05", "--cuda", "12.2"), {}, []),
        (("--driver", "470.82.01", "--cuda", "11.4"), {}, ["driver-too-old"]),
        (("--nvml-error", "9"), {}, ["driver-not-loaded"]),
        (("--nvml-error", "18"), {}, ["driver-version-mismatch"]),
        (("--nvml-error", "9", "--driver", "590.48.01", *GTX_1080), {}, ["driver-unfit-for-gpu"]),
        ((*RTX_5080, "--module", "proprietary"), {}, ["kernel-module-wrong"]),
        (("--module", "open"), {}, []),
        (("--compute-mode", "prohibited"), {}, ["compute-mode-blocks"]),
        (("--mig",), {}, ["mig-without-instance"]),
        (("--gpu", "NVIDIA A100:8.0:40960:40900"), {}, ["gpu-memory-full"]),
        (("--gpu", "NVIDIA A100:8.0:40960:20000"), {}, ["memory-overcommitted"]),
        ((), {"CUDA_VISIBLE_DEVICES": "3"}, ["visible-devices-none"]),
    ],
)
def test_quick_mode(gpu_user, tiny_jax, simulated, env, expected):
    gpu_user.gpu = simulated
    report = gpu_user.diagnose(tiny_jax, "--quick", env=env)
    assert report.serious == expected
    assert expected or report["device"] == "gpu"


def test_cpu_jax_beside_a_gpu(gpu_user):
    report = gpu_user.diagnose(cpu_python())
    assert (report.serious, report["device"]) == (["jax-cpu-only"], "cpu")
    assert re.search(r"pip install 'jax\[cuda1[23]\][=>]=", report.command)


def test_a_stub_in_front_of_the_driver(gpu_user, tiny_jax, tmp_path):
    stub = compile_library(tmp_path / "lib64/stubs/libcuda.so.1")
    report = gpu_user.diagnose(tiny_jax, "--quick", env={"LD_LIBRARY_PATH": str(stub.parent)})
    assert (report.serious, report.command) == (["libcuda-stub"], "unset LD_LIBRARY_PATH")


def test_a_driver_that_never_answers(gpu_user, tiny_jax):
    gpu_user.gpu = ("--hang",)
    start = time.monotonic()
    report = gpu_user.diagnose(tiny_jax, "--timeout", "3")
    assert (report.serious, report["device"]) == (["driver-not-answering"], "unknown")
    assert "did not answer in 3 s" in report.evidence
    assert time.monotonic() - start < 20


def test_a_slow_driver_is_not_a_hung_one(gpu_user, tiny_jax):
    gpu_user.gpu = ("--delay", "3")
    assert gpu_user.diagnose(tiny_jax, "--quick").stage("driver")["status"] == "passed"


def diagnose_with_smi(user, python, script):
    write(user.home / "bin/nvidia-smi", f"#!/bin/sh\n{script}\n", 0o755)
    return user.diagnose(python, "--quick", env={"PATH": f"{user.home}/bin:/usr/bin:/bin"})


def test_an_old_nvidia_smi_loses_only_the_facts_that_it_lacks(user, tiny_jax):
    script = f"""case $1 in
      *compute_cap*) echo 'Field "compute_cap" is not a valid field to query.'; exit 2;;
      --query-gpu*) echo 'WARNING: infoROM is corrupted'; echo '{SMI_ROW}';;
    esac"""
    smi = diagnose_with_smi(user, tiny_jax, script)["snapshot"]["driver"]["smi"]
    gpu = smi["gpus"][0]
    assert (smi["version"], gpu["name"]) == ("470.82.01", "Tesla T4, rev 2")
    assert (gpu["capability"], gpu["total_mib"]) == (None, None)


@pytest.mark.parametrize("script", ["yes", "head -c 9999 /dev/urandom", "exit 0", "kill -9 $$"])
def test_an_nvidia_smi_that_prints_garbage(user, tiny_jax, script):
    report = diagnose_with_smi(user, tiny_jax, script)
    assert report["snapshot"]["driver"]["smi"]["gpus"] == []
    assert report.stage("driver")["status"] != "passed"
