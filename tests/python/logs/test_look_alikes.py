"""Text that only looks like a sign of something, and signs in their less usual forms."""

import re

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
        ("Error in xlab(3) : unused argument", "xlab()"),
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


CUDA_13 = "jax 0.10.2\njaxlib 0.10.2\njax-cuda13-plugin 0.10.2\njax-cuda13-pjrt 0.10.2\n"
QUERY = """\
Driver Version                            : 535.154.05
CUDA Version                              : 12.2

Attached GPUs                             : 2
GPU 00000000:00:1E.0
    Product Name                          : NVIDIA A10G
    vGPU Software Licensed Product
        Product Name                      : NVIDIA Virtual Compute Server
    FB Memory Usage
        Total                             : 23028 MiB
    BAR1 Memory Usage
        Total                             : 32768 MiB
GPU 00000000:00:1F.0
    Product Name                          : Tesla T4
"""


@pytest.mark.parametrize("text", [QUERY, re.sub(" +", " ", QUERY)])
def test_the_long_form_of_nvidia_smi(text):
    smi = explain(text).snapshot.driver.smi
    gpus = [(gpu.index, gpu.capability, gpu.total_mib) for gpu in smi.gpus]
    assert (smi.version, gpus) == ("535.154.05", [(0, "8.6", 23028), (1, "7.5", None)])
    assert ids(text + CUDA_13) == ["driver-too-old"]


def test_the_driver_and_gpu_in_pytorchs_account_of_a_machine():
    text = "GPU models and configuration: GPU 0: NVIDIA L40S\nNvidia driver version: 565.57.01\n"
    smi = explain(text).snapshot.driver.smi
    assert (smi.version, [gpu.capability for gpu in smi.gpus]) == ("565.57.01", ["8.9"])


def test_a_computers_product_name_is_no_gpu():
    assert explain("\tProduct Name: ThinkPad P40 Yoga\n").snapshot.driver.smi is None
