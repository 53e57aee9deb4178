"""Machines that work, and that are easily taken for broken ones."""

import sys
from pathlib import Path

import pytest

import snapshots as m
from faults import FAULTS, FRACTION, MAC, ROCM, locked
from jaxcheck.judge.judging import judge, weigh
from jaxcheck.model import snapshot as s
from staging import LAUNCH, add_package, cpu_python, empty_environment, site_of, write

EXCLUSIVE = {"compute_mode": "Exclusive_Process"}
HOSTS_PID = s.GpuUser(91234, "", 300)
HEALTHY = {
    "an allocator that grows, vmm": m.both(
        m.gpu(free_mib=3000), m.variable("XLA_PYTHON_CLIENT_ALLOCATOR", "vmm")
    ),
    "an allocator that grows, address": m.both(
        m.jax_version("0.12.1"),
        m.gpu(free_mib=3000),
        m.variable("XLA_PYTHON_CLIENT_ALLOCATOR", "Address"),
    ),
    "an MPS server and its client": m.gpu(
        **EXCLUSIVE, users=(s.GpuUser(5, "nvidia-cuda-mps-server"), s.GpuUser(6, "python"))
    ),
    "the session itself, from a container": m.both(
        m.host(container="docker"), m.gpu(**EXCLUSIVE, users=(HOSTS_PID,)), locked("gpu")
    ),
    "a session that has its pool": m.both(
        m.gpu(free_mib=10, users=(s.GpuUser(1, "R", 18700), HOSTS_PID)), locked("gpu")
    ),
}


@pytest.mark.parametrize("name", HEALTHY)
def test_healthy(name):
    report = judge(m.machine(HEALTHY[name]))
    assert (report.status, report.device) == ("ok", "gpu")


@pytest.mark.parametrize("fault", FAULTS)
def test_a_session_on_the_gpu_refutes_every_prediction_that_it_would_not_get_there(fault):
    place, change, _ = FAULTS[fault]
    alone = weigh(m.machine(place, change)).hypotheses[0]
    report = judge(m.machine(place, change, m.facts(rehearsal=None), locked("gpu")))
    predicted = alone.device in ("cpu", "none")
    assert not (predicted and fault in [f.id for f in report.findings if f.severity != "note"])


@pytest.mark.parametrize("value", ["nan", "inf", "-1"])
def test_a_fraction_that_takes_everything_still_reaches_the_gpu(value):
    report = judge(m.machine(m.variable(FRACTION, value)))
    assert (report.status, report.device) == ("warning", "gpu")


def test_the_drivers_reserve_is_not_memory_in_use(gpu_user, tiny_jax):
    gpu_user.gpu = ("--gpu", "NVIDIA GeForce GTX 1650:7.5:4096:0:379")
    report = gpu_user.diagnose(tiny_jax, "--quick")
    assert report["status"] == "ok" and "2788 MiB of 3717" in report.stage("memory")["summary"]


def test_device_files_that_nvidia_smi_makes(gpu_user, tiny_jax):
    script = (
        '#!/bin/sh\nsleep 0.3; touch /dev/nvidia0 /dev/nvidiactl\nexec /usr/bin/nvidia-smi "$@"\n'
    )
    write(gpu_user.home / "bin/nvidia-smi", script, 0o755)
    gpu_user.env["PATH"] = f"{gpu_user.home}/bin:/usr/bin:/bin"
    booted = ("sh", "-c", 'rm /dev/nvidia0 /dev/nvidiactl /dev/nvidia-uvm && exec "$@"', "sh")
    done = gpu_user.run(*booted, sys.executable, "-c", LAUNCH, "--quick", "--python", tiny_jax)
    assert (done.returncode, done.stderr) == (0, "") and "on the GPU" in done.stdout


@pytest.mark.parametrize("expect", ["auto", "gpu"])
def test_a_working_rocm_machine(expect):
    report = judge(m.machine(m.NO_GPU, m.CPU_ONLY, ROCM, m.options(expect=expect)))
    assert (report.status, report.device) == ("ok", "gpu") and "AMD" in report.summary
    assert [finding.id for finding in report.findings] == ["other-vendor"]


def test_a_rocm_machine_that_falls_back_gets_no_nvidia_advice():
    fallen = m.both(ROCM, m.rehearsal(platform="cpu"), m.options(expect="gpu"))
    report = judge(m.machine(m.NO_GPU, m.CPU_ONLY, fallen))
    assert [finding.id for finding in report.findings] == ["backend-on-cpu", "other-vendor"]


def test_a_session_on_metal():
    session = m.session(locks=s.Locks(1, ("jax",), started=(s.Started("jax", "gpu", ("Metal",)),)))
    report = judge(
        m.machine(MAC, m.package("jax-metal", "0.1.1"), session, m.options(expect="gpu"))
    )
    assert (report.status, report.summary) == ("ok", "JAX is running on the GPU (Apple Metal).")


@pytest.mark.parametrize(
    ("plugin", "platform", "kind", "vendor"),
    [
        ("jax-rocm7-plugin", "gpu", "Radeon RX 7900", "AMD"),
        ("jax-metal", "METAL", "Metal", "Apple"),
    ],
)
def test_another_vendors_device_is_rehearsed_to_the_end(
    user, tmp_path, plugin, platform, kind, vendor
):
    """Real JAX computes on the CPU, under the other device's name."""
    site = empty_environment(tmp_path / "env", cpu_python())
    write(site / "real.pth", str(site_of(Path(cpu_python()).parents[1])))
    add_package(site, plugin, "0.1.1")
    device = f"types.SimpleNamespace(platform={platform!r}, device_kind={kind!r})"
    setup = f"import jax, types; jax.devices = lambda: [{device}]"
    report = user.diagnose(tmp_path / "env", "--no-keras", "--expect", "gpu", "--setup", setup)
    assert (report["status"], report["device"]) == ("ok", "gpu") and vendor in report["summary"]
    assert report.stage("compute")["status"] == "passed"
