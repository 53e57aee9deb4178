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


@pytest.mark.parametrize(
    "line",
    [
        "E0406 01:02:01.239070 1581469 cuda_executor.cc:1743] Could not get kernel mode driver "
        "version: [INVALID_ARGUMENT: Version does not match the format X.Y.Z]",
        "E0000 00:00:1771088664.719300 19386 meta_optimizer.cc:967] layout failed: "
        "INVALID_ARGUMENT: Size of values 0 does not match size of permutation 4",
        "2021-03-01 10:00:00.1: E tensorflow/core/grappler/optimizers/meta_optimizer.cc:563] "
        "remapper failed: Invalid argument: no such node",
        "E0000 00:00:1783254177.630883 13576 node_def_util.cc:682] NodeDef mentions attribute "
        "use_unbounded_threadpool which is not in the op definition",
    ],
)
def test_what_working_machines_log_as_an_error(line):
    assert (explain(line).status, ids(line)) == ("ok", ["harmless-message"])
    assert ids(f"{line}\nKeyError: 3")[0] == "unexplained-error"
