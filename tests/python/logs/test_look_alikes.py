"""Text that only looks like a sign of something, and signs in their less usual forms."""

import pytest
from test_logs import explain, ids

NO_KERNEL = "RuntimeError: CUDA error: no kernel image is available for execution on the device\n"


@pytest.mark.parametrize(
    "prose",
    [
        "It has integrated graphics too.",
        "INTEGRATED GPU: no",
        "Error in integrate(f, 0, 1)",
        "library(jetpack)",
        "lossBatch <- 0",
        "The matrix is near a singularity.",
        "BAREMETAL=1",
        "OS: machine image 7",
        "I train on windows of 30 days.",
    ],
)
def test_a_word_inside_another_shows_no_place(prose):
    assert explain(f"{prose}\n{NO_KERNEL}").snapshot.host == explain(NO_KERNEL).snapshot.host


@pytest.mark.parametrize(
    "sign", ["5.15.136-tegra", "cat /etc/nv_tegra_release", "tegrastats", "JetPack 6.1", "jetson_1"]
)
def test_a_jetson_is_still_known(sign):
    assert ids(f"{sign}\n{NO_KERNEL}")[0] == "jetson-needs-own-build"


@pytest.mark.parametrize("sign", ["singularity exec a.sif R", "Singularity> R", "with Singularity"])
def test_singularity_is_still_known(sign):
    assert explain(f"{sign}\n{NO_KERNEL}").snapshot.host.container == "apptainer"


def test_mathjax_is_not_jax():
    assert explain(f"pandoc --mathjax\ntorch 2.10.0\n{NO_KERNEL}").snapshot.backend == "torch"


@pytest.mark.parametrize(
    ("error", "library"),
    [
        ("Error in xlab(3) : unused argument", None),
        ("KeyError: 'barracuda'", None),
        ("XlaRuntimeError: something new", "XLA"),
        ("OSError: libcudart is odd", "CUDA"),
        ("OSError: libcublasLt is odd", "cuBLAS"),
    ],
)
def test_the_library_that_an_error_names(error, library):
    assert explain(error).snapshot.log.failure.library == library
