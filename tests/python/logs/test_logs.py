"""Pasted text. The logs are real output, from set-ups staged under the simulated driver."""

import io
import json
import re
import textwrap
import time
from pathlib import Path

import pytest

from jaxcheck import UsageError, explain_log

LOGS = Path(__file__).parents[1] / "fixtures" / "logs"
INDEX = json.loads((LOGS / "index.json").read_text())
CUSPARSE = "RuntimeError: Unable to load cuSPARSE. Is it installed?\n"
SILENT_CPU = ["jax-platforms-cpu", "device-files-missing"]
PIP_LIST = "jax  0.6.1\njax-cuda12-pjrt  0.6.1\njax-cuda12-plugin  0.6.1\njaxlib  0.6.1\n"
SMI = """\
| NVIDIA-SMI {driver}    {label}: {driver}      CUDA Version: 12.2     |
|   0  NVIDIA GeForce {gpu}        Off |   00000000:41:00.0 Off |                  N/A |
| 30%   35C    P8             20W /  350W |     993MiB /  24576MiB |      0%      Default |
"""


def each_line(template):
    return lambda text: "".join(template.format(line) + "\n" for line in text.splitlines()).encode()


def hard_wrapped(text):
    return "\n".join(
        line[at : at + 61] for line in text.splitlines() for at in range(0, len(line), 61)
    ).encode()


PASTED = {
    "crlf": lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
    "powershell": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "colour": each_line("\x1b[1;31m{}\x1b[0m"),
    "buildkit": each_line("#12 3.41 {}"),
    "timestamps": each_line("2026-12-25T05:15:18.0321234Z {}"),
    "reprex in a quote": each_line("> #> {}"),
    "hard wrapped": hard_wrapped,
    "word wrapped": lambda text: "\n".join(
        textwrap.fill(line, 70) for line in text.splitlines()
    ).encode(),
}


def explain(text):
    return explain_log(io.BytesIO(text if isinstance(text, bytes) else text.encode()))


def ids(text):
    return [finding.id for finding in explain(text).findings]


@pytest.mark.parametrize("entry", INDEX, ids=lambda entry: entry["log"])
def test_real_logs_however_they_are_pasted(entry):
    text = (LOGS / entry["log"]).read_text()
    report = explain(text)
    first = json.dumps(report.to_dict()["findings"][:1])
    assert all(re.search(want, first, re.IGNORECASE) for want in entry["want"])
    assert ("The text says" in first) == bool(entry["want"])
    assert {"gpu": "gpu", "cpu-fallback": "cpu"}.get(
        entry["outcome"], report.device
    ) == report.device
    for name, paste in PASTED.items():
        assert ids(paste(text)) == ids(text), name


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (CUSPARSE + PIP_LIST + "nvidia-cusparse-cu12  12.5.9.5", ["library-shadowed"]),
        ("[CpuDevice(id=0)]\n" + PIP_LIST, ["jax-platforms-cpu", "device-files-missing"]),
        ("$ export JAX_PLATFORMS=cpu\n[CpuDevice(id=0)]", ["jax-platforms-cpu"]),
        (
            "Sys.setenv(XLA_PYTHON_CLIENT_PREALLOCATE = FALSE)\n" + PIP_LIST,
            ["preallocate-still-on"],
        ),
        ("# export JAX_PLATFORMS=cpu\n" + PIP_LIST, []),
        ("jax==0.6.1\njaxlib==0.6.1\nnumpy==2.2.0", ["jax-cpu-only"]),
        ("Successfully installed jax-0.6.1 jaxlib-0.6.1 numpy-2.2.0", ["jax-cpu-only"]),
        (
            "jax  0.4.4  pyhd8ed1ab_0  conda-forge\njaxlib  0.4.4  cpu_py311h7146453_1  "
            "conda-forge",
            ["jax-cpu-only"],
        ),
        ("jax:    0.6.1\njaxlib: 0.6.1\nnumpy:  2.2.0", []),
        (
            " + jax==0.6.2\n + jaxlib==0.6.2\n + jax-cuda12-plugin==0.6.1\n + "
            "jax-cuda12-pjrt==0.6.1",
            ["plugin-mismatch"],
        ),
        (PIP_LIST + "nvidia-cudnn-cu12  9.1.0.70", ["wheel-too-old"]),
        (
            PIP_LIST
            + "nvidia-cublas-cu12  12.4.5.8\n"
            + SMI.format(driver="610.10", label="KMD Version", gpu="RTX 5080"),
            ["gpu-too-new"],
        ),
        (
            PIP_LIST.replace("cuda12", "cuda13")
            + SMI.format(driver="535.183.01", label="Driver Version", gpu="RTX 3090"),
            ["driver-too-old"],
        ),
        (PIP_LIST + SMI.format(driver="535.183.01", label="Driver Version", gpu="RTX 3090"), []),
        ("python:  C:/Users/ada/python.exe\nversion:  3.11.9 (tags/v3.11.9)", []),
        ("python:  C:/Users/ada/python.exe\nIt does not use my GPU.", ["windows-no-cuda"]),
        ("[CpuDevice(id=0)]\nafter the fix:\n[CudaDevice(id=0)]", []),
        ("E0000 Unable to register cuDNN factory: Attempting to register", ["harmless-message"]),
        ("failed call to cuInit: CUDA_ERROR_UNKNOWN: unknown error", ["cuinit-failed"]),
        ("[[1]]\nCpuDevice(id=0)\nExpected: [CudaDevice(id=0)]\n" + PIP_LIST, SILENT_CPU),
        ("device info: cpu-1, 1 local devices\n" + PIP_LIST, SILENT_CPU),
        ('[CudaDevice(id=0)]\n>>> jax.devices("cpu")\n[CpuDevice(id=0)]', []),
        ("jax==0.6.1\njaxlib==0.6.1\njax-cuda12-plugin @ file:///plugin.whl", []),
        (
            "Successfully installed jax-0.6.1 jaxlib-0.6.1\njax-cuda12-pjrt-0.6.1 "
            "jax-cuda12-plugin-0.6.1",
            [],
        ),
        (
            PIP_LIST
            + (
                "Successfully uninstalled jax-cuda12-pjrt-0.6.1\nSuccessfully uninstalled "
                "jax-cuda12-plugin-0.6.1\n"
            )
            + PIP_LIST.replace("cuda12", "cuda13"),
            [],
        ),
        ("jax==0.6.1\njaxlib==0.6.1\n[TpuDevice(id=0)]", []),
        (
            "It works with\nJAX_PLATFORMS=cpu python a.py\n" + CUSPARSE,
            ["library-shadowed", "wheel-missing"],
        ),
        ("export JAX_PLATFORMS=cuda; python a.py", []),
        ("me@box:~$ export CUDA_VISIBLE_DEVICES=-1\n[CpuDevice(id=0)]", ["visible-devices-none"]),
        ("No module named 'tensorflow_datasets'", ["module-missing"]),
        ("RuntimeError: Unable to initialize backend 'cuda': something new", ["backend-failed"]),
        (PIP_LIST.replace("cuda12", "cuda13") + "Tesla T4, 535.104.05", ["driver-too-old"]),
        ("ImportError: `GLIBCXX_3.4.30' not found", ["system-library-too-old"]),
        ("Error: ImportError: `GLIBCXX_3.4.30' not found", ["r-library-clash"]),
        (
            "  71: calling init: /v/site-packages/nvidia/cusparse/lib/libcusparse.so.12\n  71: "
            "calling init: /opt/cuda/libnvJitLink.so.12\nundefined symbol: __nvJitLinkCreate_12_9",
            ["library-shadowed"],
        ),
    ],
)
def test_facts_go_through_the_same_rules(text, expected):
    assert ids(f"Hello, I have a problem.\n\n{text}\n\nThanks!") == expected
    assert ids(PASTED["buildkit"](text)) == expected


def test_jaxs_false_message_is_called_false():
    assert "is false here" in " ".join(explain_log(LOGS / "cudnn-missing.log").findings[0].evidence)


@pytest.mark.parametrize(
    "text", ["", "Dear all,\nmy model is slow.", '{"loss": 0.3}\n{"loss": 0.2}']
)
def test_nothing_recognised(text):
    report = explain(text)
    assert "nothing recognised" in report.summary and (report.device, report.findings) == (
        "unknown",
        (),
    )


@pytest.mark.parametrize(
    "data", [bytes(range(256)) * 9, b"\x1f\x8b\x08abc", b'{"schema": 1, "sta', b"[" * 100000]
)
def test_what_is_not_a_log_is_refused(data):
    with pytest.raises(UsageError):
        explain(data)


def test_one_line_in_the_middle_of_a_long_log_is_found():
    filler = "".join(f"step {n} loss 0.{n} error 0.1 CUDA ok\n" for n in range(150000))
    assert ids(filler + CUSPARSE + filler)[0] == "library-shadowed"


@pytest.mark.parametrize(
    "unit", ["cuInit", " ", "#1 ", "| 0  A", "jax-", "\x1b[", "xla_cuda12.initialize()", "export A"]
)
def test_a_long_line_takes_linear_time(unit):
    start = time.process_time()
    explain(unit * (900000 // len(unit)))
    assert time.process_time() - start < 10


def test_rs_catch_all_for_tensorflow_gives_way_to_the_real_error():
    said = "Error: Valid installation of TensorFlow not found.\nPython exception encountered:\n"
    assert "tensorflow-missing" in ids(said)
    assert ids(said + "A module that was compiled using NumPy 1.x cannot be run in") == [
        "dependency-unmet"
    ]
