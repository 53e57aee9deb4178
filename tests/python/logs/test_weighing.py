"""What people really paste: the whole text is weighed, and an error is never "no problem"."""

import json
import re
from pathlib import Path

import pytest
from test_logs import PASTED, PIP_LIST, SMI, explain, ids

from jaxcheck.judge.catalog import known_messages
from jaxcheck.records.matching import Flattened, required_words

FIXTURES = Path(__file__).parents[1] / "fixtures"
FIELD_LOGS = json.loads((FIXTURES / "field-logs/index.json").read_text())
THREADS = {
    label.stem: (known["ids"], label.with_suffix(".log").read_text(encoding="utf-8"))
    for label in sorted(FIXTURES.glob("threads/*.json"))
    if (known := json.loads(label.read_text(encoding="utf-8")))["enough"] and known["ids"]
}
CPU = "[CpuDevice(id=0)]\n"
OOM = "XlaRuntimeError: RESOURCE_EXHAUSTED: Out of memory while trying to allocate 5.96GiB.\n"
CARD = SMI.format(driver="550.54", label="Driver Version", gpu="RTX 3090")


def first(text):
    return explain(text).findings[0]


@pytest.mark.parametrize("entry", FIELD_LOGS, ids=lambda entry: entry["log"])
def test_field_logs(entry):
    report = explain((FIXTURES / "field-logs" / entry["log"]).read_text())
    leading = json.dumps(report.to_dict()["findings"][:1])
    assert all(re.search(want, leading, re.IGNORECASE) for want in entry["want"])
    assert (report.status == "ok") == (not entry["want"])


@pytest.mark.parametrize("name", THREADS)
def test_public_threads_however_they_are_pasted(name):
    right, text = THREADS[name]
    for paste in ("crlf", "buildkit", "word wrapped"):
        assert first(PASTED[paste](text)).id in right, paste


def test_the_quick_search_loses_no_match():
    text = Flattened([p.read_text(encoding="utf-8") for p in FIXTURES.rglob("*.log")]).text
    patterns = [
        known.pattern.replace(" ?", "").replace(" ", "") for known in known_messages().values()
    ]
    matches = [(p, match[0]) for p in patterns for match in re.finditer(p, text)]
    assert len(matches) > 200
    assert [p for p, found in matches if not any(w in found for w in required_words(p))] == []


@pytest.mark.parametrize(
    ("error", "stage", "library"),
    [
        ("XlaRuntimeError: UNKNOWN: CUDNN_STATUS_BAD_PARAM_NEW", "compute", "cuDNN"),
        (
            'File "/v/site-packages/optax/a.py", line 1, in <module>\nKeyError: 3',
            "packages",
            "optax",
        ),
        ("Error in py_config() :\n  something new", "session", "py_config()"),
        ("F0000 00:00:1.2 71 new.cc:12] Check failed: nccl_ok", "compute", "NCCL"),
        ("Traceback (most recent call last):", "compute", "Something"),
    ],
)
@pytest.mark.parametrize(
    "beside", [PIP_LIST, CPU, "E0000 a.cc:1] Unable to register cuDNN factory\n"]
)
def test_an_unknown_error_is_quoted_and_leads(error, stage, library, beside):
    for text in (f"{error}\n{beside}", f"{beside}{error}\n"):
        found = first(text)
        assert (found.id, found.severity, found.stage) == ("unexplained-error", "error", stage)
        assert found.title.startswith(library) and error[-6:] in found.evidence[0]
        assert "jaxcheck" in found.fixes[0].command


NO_EXTRA = "WARNING: jax 0.4.23 does not provide the extra 'cuda12-pip'\n"


@pytest.mark.parametrize(
    ("text", "leads", "never"),
    [
        (NO_EXTRA + "uname_result(system='Linux')", "jax-cpu-only", "windows-no-cuda"),
        ("I am on Windows 11.\n" + CPU, "windows-no-cuda", "device-files-missing"),
        ("Platform: x86_64-w64-mingw32/x64\n" + CPU, "windows-no-cuda", "device-files-missing"),
        ("Windows 11, under WSL2.\n" + CPU, "jax-platforms-cpu", "windows-no-cuda"),
        ("On Windows 11:\nNo module named 'jax'", "jax-missing", "windows-no-cuda"),
        ("It runs in Docker.\n" + CPU, "container-without-gpu", "slurm-job-without-gpu"),
        ("In my sbatch job:\n" + CPU, "slurm-job-without-gpu", "container-without-gpu"),
        ("No module named 'tensorflow'", "tensorflow-missing", "keras-backend-other"),
        ("I use jax.\nNo module named 'tensorflow'", "keras-backend-other", None),
        ("in xla_cuda12.py\n" + CPU, "jax-platforms-cpu", "jax-cpu-only"),
        ("The docs show [CudaDevice(id=0)]. Mine:\n" + CPU, "jax-platforms-cpu", None),
        (CPU + "My colleague has [CudaDevice(id=0)]", "jax-platforms-cpu", None),
        (CPU + "> [CudaDevice(id=0)]", "jax-platforms-cpu", None),
        (">>> jax.default_backend()\n'cpu'", "jax-platforms-cpu", None),
        ('> jax$default_backend()\n[1] "cpu"', "jax-platforms-cpu", None),
        ("Fine on my Mac, but not on Linux:\n" + CPU, "jax-platforms-cpu", "macos-no-cuda"),
        (
            "I had: jaxlib is version 0.4.20, but this version of jax requires version >= 0.4.27\n"
            "jaxlib: 0.4.30\n" + OOM,
            "work-too-large",
            "jaxlib-mismatch",
        ),
        ('if "CUDA_ERROR_NO_DEVICE" in str(e):\n' + OOM, "work-too-large", "visible-devices-none"),
        ("[CudaDevice(id=0)]\nThe Kernel crashed while executing", "unexplained-error", None),
        ("# Erreur dans f(x) :\n" + CPU, "unexplained-error", None),
        ("R Session Aborted\n" + CPU, "unexplained-error", None),
        (OOM, "work-too-large", None),
        (
            OOM + "export XLA_PYTHON_CLIENT_MEM_FRACTION=.2\n" + CARD,
            "memory-fraction-too-low",
            None,
        ),
        (
            OOM.replace("5.96", "40.1") + "export XLA_PYTHON_CLIENT_MEM_FRACTION=.2\n" + CARD,
            "work-too-large",
            None,
        ),
        (
            "Created device /job:localhost/replica:0/task:0/device:GPU:0 with 212 MB memory\n"
            "OOM when allocating tensor with shape[64,64]",
            "gpu-memory-full",
            "memory-fraction-too-low",
        ),
        (
            "torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 20.00 MiB (GPU 0; 23.69 "
            "GiB total capacity; 1.10 GiB already allocated; 7.00 MiB free; 1.2 GiB reserved)",
            "gpu-memory-full",
            None,
        ),
        (
            "CUDA out of memory. Tried to allocate 2.00 GiB. GPU 0 has a total capacity of 23.69 "
            "GiB of which 1.00 GiB is free. Of the allocated memory 21.00 GiB is allocated",
            "work-too-large",
            "gpu-memory-full",
        ),
        (
            "Allocator (GPU_0_bfc) ran out of memory trying to allocate 2.1GiB with freed_by_count"
            "=0. The caller indicates that this is not a failure, but",
            "harmless-message",
            "work-too-large",
        ),
        (
            "Program with .target 'sm_90a' cannot be compiled to future architecture",
            "gpu-too-new",
            None,
        ),
        ("UNIMPLEMENTED: default_memory_space is not supported.", "jax-metal-abandoned", None),
        ("Python shared library '/a/libpython3.so' not found", "libpython-missing", None),
        (
            "failed to create cublas handle: the library was not initialized",
            "memory-overcommitted",
            None,
        ),
        (
            'File "/v/jax/_src/lib/__init__.py", line 72, in check_jaxlib_version',
            "jaxlib-mismatch",
            None,
        ),
    ],
)
def test_the_facts_rule_causes_in_and_out(text, leads, never):
    found = ids(text)
    assert found[0] == leads and never not in found


def test_a_windows_user_is_given_no_unix_command():
    for kind_of_text in (
        "Torch not compiled with CUDA enabled",
        OOM,
        "No module named 'tensorflow'",
    ):
        report = explain(f"System: Windows 11\n{kind_of_text}")
        commands = [fix.command or "" for finding in report.findings for fix in finding.fixes]
        assert report.findings and not re.search(r"grep|/dev/|LD_LIB", " ".join(commands))


def test_the_check_for_a_variable_sees_what_an_import_has_set(user):
    check = first(CPU).fixes[0]
    script = f"import os; os.environ['JAX_PLATFORM_NAME'] = 'cpu'\n{check.command}"
    assert check.language == "python" and user.run("python3", "-c", script).stdout == "None cpu\n"


@pytest.mark.parametrize(
    ("said", "command"),
    [
        ("", "pip install 'numpy<2'"),
        ("Error in py_module_import():\n", 'reticulate::py_install("numpy<2", pip = TRUE)'),
    ],
)
def test_a_known_cure_is_a_command_for_that_user(said, command):
    assert first(f"{said}AttributeError: _ARRAY_API not found").fixes[0].command == command


def test_what_the_text_leaves_open_is_not_stated_as_the_cause():
    assert first("built using AVX instructions").title.startswith("Probably")
    assert first("It fails on Windows 10.").id == "unexplained-error"
