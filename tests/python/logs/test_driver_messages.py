"""What nvidia-smi and the kernel say of a card that the driver does not start."""

import pytest
from test_logs import SMI, explain, ids

NO_DEVICES = "$ nvidia-smi\nNo devices were found\n"
NOT_LOADED = "NVIDIA-SMI has failed because it couldn't communicate with the NVIDIA driver.\n"
NO_DEVICE = "failed call to cuInit: CUDA_ERROR_NO_DEVICE: no CUDA-capable device is detected\n"
KERNEL = {
    "NVRM: installed in this system requires use of the NVIDIA open kernel modules.": (
        "kernel-module-wrong"
    ),
    "NVRM: installed in this system is not supported by open\n"
    "NVRM: nvidia.ko because it does not include the required GPU": "kernel-module-wrong",
    "NVRM:  supported through the NVIDIA 580.xx Legacy drivers. Please": "driver-unfit-for-gpu",
}


@pytest.mark.parametrize("beside", ["", NO_DEVICES, NOT_LOADED, NO_DEVICES + NO_DEVICE])
@pytest.mark.parametrize("line", KERNEL)
def test_the_kernels_word_settles_it(line, beside):
    (finding,) = explain(beside + line).findings
    assert finding.id == KERNEL[line]
    assert not finding.title.startswith(("Probably", "Possibly"))


@pytest.mark.parametrize(
    ("beside", "first"),
    [
        ("", "nvidia-smi-failed"),
        (NO_DEVICE, "nvidia-smi-failed"),
        ("My card is an RTX 5090.\n", "kernel-module-wrong"),
        ("$ srun --pty bash\n", "slurm-job-without-gpu"),
    ],
)
def test_no_devices_were_found_is_only_a_guess(beside, first):
    findings = explain(beside + NO_DEVICES).findings
    assert (findings[0].id, findings[0].title.split()[0]) == (first, "Probably:")
    assert {"kernel-module-wrong", "driver-unfit-for-gpu"} <= {finding.id for finding in findings}
    assert any("dmesg" in finding.fixes[0].command for finding in findings)


@pytest.mark.parametrize(
    "text",
    [
        "$ nvidia-smi\nSegmentation fault\n",
        "|=========+======|\nSegmentation fault (core dumped)\n",
        "[1]    494 segmentation fault  nvidia-smi\n",
    ],
)
def test_a_crash_of_nvidia_smi_is_not_the_frameworks(text):
    assert (explain(text).status, ids(text)) == ("warning", ["nvidia-smi-failed"])


def test_a_remedy_from_a_message_stops_at_the_last_driver_for_the_gpu():
    card = SMI.format(driver="535.104.05", label="Driver Version", gpu="GTX 1080")
    finding = explain(card + "RuntimeError: cudaErrorInsufficientDriver").findings[0]
    assert "after the 580 series" in finding.fixes[0].summary


@pytest.mark.parametrize(
    "beside",
    [
        "RTX 5090\nNVRM: loading NVIDIA UNIX Open Kernel Module for x86_64  575.51.03\n",
        "RTX 5090 under WSL2\n",
        "RTX 5090\nC:\\Users\\ada> ",
    ],
)
def test_the_module_is_not_blamed_where_it_is_right_or_there_is_none(beside):
    findings = explain(beside + NO_DEVICES).findings
    assert [finding.id for finding in findings] == ["nvidia-smi-failed", "driver-unfit-for-gpu"]
    assert ("dmesg" in findings[0].fixes[0].command) == ("C:" not in beside)
