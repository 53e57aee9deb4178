"""What is known of a GPU from its name, and which drivers it can have."""

import pytest
from test_rules import report_of, serious

import snapshots as m
from faults import NO_DEVICES, WSL, WSL_LIBCUDA
from jaxcheck.cuda.gpus import capability_of
from jaxcheck.cuda.targets import targets_in
from jaxcheck.model.snapshot import Driver, Smi

IMAGE = m.both(m.NO_GPU, m.LATER)
NO_USE = "No current JAX supports this GPU. Use a newer one, or the CPU."
OLD_CUDNN = m.package("nvidia-cudnn-cu12", "9.10.2.21")
KEPLER, PASCAL, AMPERE, BLACKWELL = (
    m.driver(card_ids=(i,)) for i in ("102d", "1b80", "2204", "2b85")
)
NOT_LOADED = m.driver(module_version=None, device_files=(), smi=Smi(9))
PROPRIETARY, OPEN = m.driver(open_module=False), m.driver(open_module=True)


def advice(*changes):
    return " ".join(fix.summary for fix in report_of(*changes).findings[0].fixes)


@pytest.mark.parametrize(
    ("name", "capability"),
    [
        ("NVIDIA GeForce RTX 3050 A Laptop GPU", "8.9"),
        ("NVIDIA GeForce RTX 3050 Ti Laptop GPU", "8.6"),
        ("GeForce 920M", "3.5"),
        ("GeForce 920MX", "5.0"),
        ("GeForce 840M", "5.0"),
        ("Tesla K40c", "3.5"),
        ("Tesla K20Xm", "3.5"),
        ("GeForce GT 710", "3.5"),
        ("GeForce GTX 770", "3.0"),
        ("GeForce GTX 780M", "3.0"),
        ("Quadro K4000", "3.0"),
        ("GeForce GTX TITAN Black", "3.5"),
        ("GeForce GTX TITAN X", "5.2"),
        ("TITAN X (Pascal)", "6.1"),
    ],
)
def test_a_name_is_one_gpu_of_its_chips_generation(name, capability):
    assert [capability_of(target) for target in targets_in(name)] == [capability]


@pytest.mark.parametrize(("ptxas", "expected"), [("13.3.73", ["gpu-too-new"]), ("13.4.59", [])])
def test_capability_10_7_needs_the_compiler_of_13_4(ptxas, expected):
    cuda13 = m.both(m.CUDA13, m.package("nvidia-cuda-nvcc", ptxas))
    assert serious(report_of(cuda13, IMAGE, m.options(target_gpu="10.7"))) == expected


@pytest.mark.parametrize(
    ("cuda", "driver", "status"),
    [
        *(("12.8", driver, "ok") for driver in ("572.16", "576.02", "581.15", "610", "615", "700")),
        *(("12.8", driver, "error") for driver in ("565", "566.36", "551.76", "528.49")),
        ("13.4", "610.47", "error"),
        ("13.4", "615", "ok"),
        ("13.9", "700", "warning"),
    ],
)
def test_a_driver_counts_as_the_branch_below_it(cuda, driver, status):
    needs = m.variable("NVIDIA_REQUIRE_CUDA", f"cuda>={cuda}")
    assert report_of(IMAGE, needs, m.options(target_driver=driver)).status == status


@pytest.mark.parametrize(
    ("driver", "summary"), [("576.02", "576.02, runs CUDA up to 12.9"), ("700.1", "700.1")]
)
def test_no_ceiling_is_claimed_for_a_driver_beyond_the_table(driver, summary):
    stages = report_of(m.driver_version(driver)).stages
    assert next(stage.summary for stage in stages if stage.name == "driver") == summary


def test_the_name_stands_in_for_a_capability_that_an_old_driver_does_not_give():
    k80 = m.both(m.driver_version("470.256.02"), m.gpu(name="Tesla K80", capability=None))
    assert serious(report_of(k80)) == ["gpu-too-old"]
    for change in (m.both(), m.CPU_ONLY, m.NO_JAX):
        assert advice(k80, change) == NO_USE


@pytest.mark.parametrize(
    ("gpus", "driver", "fits"),
    [
        ("GTX 1080", "590", False),
        ("V100, A100", "610.43.02", False),
        ("GTX 980", "700", False),
        ("GTX 1080", "580.95.05", True),
        ("GTX 1080", "582.53", True),
        ("T4", "615", True),
        ("RTX 5090", "550", False),
        ("RTX 5090", "570", True),
        ("RTX 5090, A100", "535, 580", True),
    ],
)
def test_a_target_driver_must_support_the_target_gpu(gpus, driver, fits):
    report = report_of(IMAGE, OLD_CUDNN, m.options(target_gpu=gpus, target_driver=driver))
    assert serious(report) == ([] if fits else ["driver-unfit-for-gpu"])


def test_a_target_gpu_is_not_paired_with_this_machines_driver():
    target = m.options(expect="gpu", target_gpu="GTX 1080")
    assert serious(report_of(OLD_CUDNN, m.driver_version("590.48.01"), target)) == []


@pytest.mark.parametrize("start", [m.both(), m.cuinit(100)])
@pytest.mark.parametrize(
    ("card", "driver", "state", "expected", "words"),
    [
        (PASCAL, "590.48.01", NOT_LOADED, "driver-unfit-for-gpu", "after the 580 series"),
        (PASCAL, "580.65.06", NOT_LOADED, "driver-not-loaded", "proprietary"),
        (PASCAL, "580.65.06", m.both(NO_DEVICES, OPEN), "kernel-module-wrong", "proprietary"),
        (KEPLER, "535.104.05", NOT_LOADED, "driver-unfit-for-gpu", NO_USE),
        (AMPERE, "590.48.01", NOT_LOADED, "driver-not-loaded", "Secure Boot"),
        (BLACKWELL, "550.54.14", m.both(NO_DEVICES, OPEN), "driver-unfit-for-gpu", "570 or later"),
        (BLACKWELL, "580.65.06", m.both(NO_DEVICES, PROPRIETARY), "kernel-module-wrong", "-open"),
    ],
)
def test_a_card_that_no_driver_lists(card, driver, state, expected, words, start):
    changes = card, m.driver_version(driver), state, start
    assert serious(report_of(*changes)) == [expected]
    assert words in advice(*changes)


def test_a_reboot_is_not_advised_into_a_driver_that_drops_the_card():
    upgraded = m.driver_version("590.48.01"), m.driver(module_version="580.65.06", smi=Smi(18))
    assert serious(report_of(PASCAL, *upgraded)) == ["driver-unfit-for-gpu"]
    assert serious(report_of(AMPERE, *upgraded)) == ["driver-version-mismatch"]


@pytest.mark.parametrize("start", [m.both(), m.cuinit(100)])
@pytest.mark.parametrize("card", [m.both(BLACKWELL, OPEN), m.both(AMPERE, PROPRIETARY), m.both()])
def test_no_devices_for_no_known_reason_leads_to_the_kernels_log(card, start):
    (finding,) = report_of(card, NO_DEVICES, start).findings
    assert finding.id in ("nvidia-smi-failed", "cuinit-failed")
    assert "dmesg" in finding.fixes[0].command
    assert "Above 4G" in advice(card, NO_DEVICES, start)


@pytest.mark.parametrize(
    "fault",
    [
        m.both(m.GTX_1080, m.driver_version("470.256.02")),
        m.both(m.GTX_1080, m.cuinit(35)),
        m.both(m.GTX_1080, m.cuinit(804)),
        m.both(m.GTX_1080, m.cuinit(1)),
        m.both(m.CARD_ONLY, PASCAL),
        m.both(
            IMAGE,
            m.variable("NVIDIA_REQUIRE_CUDA", "cuda>=12.8"),
            m.options(target_gpu="GTX 1080", target_driver="535"),
        ),
    ],
)
def test_advice_to_change_the_driver_stops_at_the_last_for_the_gpu(fault):
    assert "after the 580 series" in advice(OLD_CUDNN, fault)


def test_no_upgrade_is_advised_past_the_last_driver_for_the_gpu():
    needs = m.variable("NVIDIA_REQUIRE_CUDA", "cuda>=13.1")
    target = m.options(target_gpu="GTX 1080", target_driver="580")
    assert "Upgrade" not in advice(IMAGE, OLD_CUDNN, needs, target)


@pytest.mark.parametrize("status", [-11, 139, 255])
def test_a_crashed_nvidia_smi_under_wsl_does_not_show_that_there_is_no_gpu(status):
    crashed = WSL, WSL_LIBCUDA, m.driver(smi=Smi(status))
    report = report_of(*crashed)
    assert (serious(report), report.device) == (["nvidia-smi-failed"], "unknown")
    assert "Windows" in advice(*crashed)
    assert report_of(*crashed, m.cuinit(0), m.rehearsal()).status == "ok"


def test_a_crashed_nvidia_smi_proves_no_card_either():
    report = report_of(m.CPU_ONLY, m.host(wsl=True), m.facts(driver=Driver(smi=Smi(-11))))
    assert report.summary.endswith("may have an NVIDIA GPU.")


def test_a_crashed_nvidia_smi_is_no_card_where_the_system_lists_none():
    report = report_of(m.NO_GPU, m.driver(smi=Smi(-11)))
    assert (report.status, report.device) == ("ok", "cpu")


def test_no_upgrade_is_advised_for_a_cuda_that_has_dropped_the_gpu():
    assert "Upgrade" not in advice(m.CUDA13, m.GTX_1080, m.driver_version("535.104.05"))


@pytest.mark.parametrize(
    ("build", "gpu", "driver", "expected"),
    [
        (m.both(), "K80", "590", ["gpu-too-old"]),
        (m.both(), "RTX 5090", "470", ["driver-unfit-for-gpu"]),
        (m.CUDA13, "RTX 5090", "535", ["driver-unfit-for-gpu", "driver-too-old"]),
    ],
)
def test_only_what_one_fix_leaves_is_a_second_finding(build, gpu, driver, expected):
    target = m.options(target_gpu=gpu, target_driver=driver)
    assert serious(report_of(build, IMAGE, target)) == expected
