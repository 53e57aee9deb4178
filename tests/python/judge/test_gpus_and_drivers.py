"""What is known of a GPU from its name, and which drivers it can have."""

import pytest
from test_rules import report_of, serious

import snapshots as m
from jaxcheck.cuda.gpus import capability_of
from jaxcheck.cuda.targets import targets_in

IMAGE = m.both(m.NO_GPU, m.LATER)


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
    assert "gpu-too-old" in serious(report_of(k80))
