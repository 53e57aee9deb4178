"""Each kind of miss, in other words and places than the field logs have."""

import pytest
from test_logs import PASTED, explain

IN_R = "Error in py_module_import(module, convert = convert) :\n  "
NO_TENSORFLOW = f"{IN_R}ModuleNotFoundError: No module named 'tensorflow'\n"
LANTERN = "Error in cpp_lantern_init(file.path(install_path(), 'lib')) :\n  /r/torch/lib/"
SMI = "| NVIDIA-SMI {0}   Driver Version: {0} |\n|   0  NVIDIA GeForce {1}    Off |\n"
NO_KERAS_VERSION = f"{IN_R}AttributeError: something new\n"


def first(text):
    return explain(text).findings[0]


def said(finding):
    fixes = (f"{fix.summary} {fix.command or ''}" for fix in finding.fixes)
    return " ".join((finding.title, *fixes))


LEADS = [
    # Versions, whatever the error says.
    (
        f"{NO_KERAS_VERSION}python: /opt/py/bin/python3.13\nversion: 3.13.1 (main)\n"
        " reticulate * 1.39.0 2024-09-05 [1] CRAN",
        "reticulate-too-old",
        "Python 3.13",
    ),
    (
        f"{NO_KERAS_VERSION}numpy_version:  2.1.3\n[1] reticulate_1.35.0",
        "reticulate-too-old",
        "NumPy 2.1.3",
    ),
    (
        f"{NO_KERAS_VERSION}[1] keras_2.15.0\nTensorFlow v2.18.0 (~/.virtualenvs/r-tensorflow)",
        "r-keras-outdated",
        "TensorFlow 2.18.0",
    ),
    (f"{NO_KERAS_VERSION}[1] keras3_1.0.0\ntensorflow==2.15.0", "keras-missing", "upgrade both"),
    (
        "### TensorFlow version\n\n2.15.0\n\nnumpy 2.0.1\nTypeError: something new",
        "dependency-unmet",
        "numpy<2",
    ),
    (
        "R Session Aborted, on Windows 11\n> library(torch)\n[1] torch_0.14.1",
        "r-torch-cannot-load",
        "RStudio",
    ),
    # What the text states.
    (
        f"{NO_TENSORFLOW}python: /usr/bin/python3\npython versions found:\n"
        " /home/a/.virtualenvs/book/bin/python",
        "other-python-chosen",
        'use_virtualenv("book"',
    ),
    (
        f"{IN_R}ModuleNotFoundError: No module named 'jax'\npython: /a/bin/python\n"
        "NOTE: Python version was forced by VIRTUAL_ENV",
        "other-python-chosen",
        'Sys.unsetenv("VIRTUAL_ENV")',
    ),
    (
        f"{NO_TENSORFLOW}python: C:/Users/a/ANACON~1/envs/R-TENS~1/python.exe\n"
        " C:/Users/a/Anaconda3/envs/r-tensorflow/python.exe",
        "tensorflow-missing",
        "TensorFlow",
    ),
    (
        "ImportError: libcusparse.so.12: cannot open shared object file\n"
        "/opt/cuda/lib64/libcusparse.so.12",
        "wheel-not-found",
        "/opt/cuda/lib64",
    ),
    (
        "ImportError: dlopen(/Users/a/x.so): Symbol not found\n (built for macOS 13.0 which is",
        "macos-too-old",
        "13.0",
    ),
    # Before Python starts.
    (
        "× Failed to fetch: `https://pypi.org/simple/jax/`\n╰─▶ invalid peer certificate: Unknown",
        "certificate-untrusted",
        "SSL_CERT_FILE",
    ),
    (
        "WARNING: Retrying after Failed to establish a new connection\n"
        "ERROR: No matching distribution found for tensorflow",
        "download-failed",
        "HTTPS_PROXY",
    ),
    (
        "ERROR: Could not find a version that satisfies the requirement tensorflow==2.10.* (from "
        "versions: 2.16.1)\nC:/Python312/python.exe",
        "requirements-conflict",
        "Python 3.10 or older",
    ),
    (
        "ERROR: Could not install packages due to an OSError: [WinError 5] Access is denied: 'C:",
        "install-not-permitted",
        "Close every other R",
    ),
    (
        "Error: package or namespace load failed for ‘keras3’:\n namespace ‘rlang’ 1.0.6 is "
        "already loaded, but >= 1.1.0 is required",
        "r-package-unfit",
        'install.packages("rlang")',
    ),
    (
        "CondaHTTPError: HTTP 000 CONNECTION FAILED\nSSLError(the SSL module is not available.)",
        "python-broken",
        "not activated",
    ),
    ("sh: 1: git: not found\nError: installation of pyenv failed", "program-missing", "git is not"),
    (
        "read.c:3:10: fatal error: png.h: No such file or directory\n"
        "ERROR: compilation failed for package ‘png’",
        "compiler-incomplete",
        "png.h",
    ),
    ('Error in k_argmax(x) : could not find function "k_argmax"', "keras-2-code", "op_argmax"),
    # A missing module.
    (f"{IN_R}ModuleNotFoundError: No module named 'cv2'", "module-missing", '"opencv-python'),
    (
        "ModuleNotFoundError: No module named 'google.protobuf'",
        "module-missing",
        "install protobuf",
    ),
    ("ImportError: `save_model` requires h5py.", "module-missing", "pip install h5py"),
    ("ImportError: You must install pydot (`pip install pydot`)", "module-missing", "pydot"),
    ("ImportError: Missing optional dependency 'openpyxl'.", "module-missing", "install openpyxl"),
    # R's own torch.
    (f"{LANTERN}lantern.dll - The specified module could not be found.", "r-torch-", "Visual C++"),
    ('install_torch()\nError: Unsupported CUDA version "13.0"', "r-torch-wrong-cuda", "/cu128/"),
    (
        "> library(torch)\nError: CUDA error: no kernel image is available for execution",
        "r-torch-wrong-cuda",
        "/cu128/",
    ),
    ("> library(torch)\nlibcudnn.so.9: cannot open shared object file", "r-torch-", "/cu128/"),
    # Containers and clusters.
    (
        "docker run --gpus all\ncuInit: CUDA_ERROR_SYSTEM_DRIVER_MISMATCH: system has unsupported",
        "libcuda-shadowed",
        "host's driver",
    ),
    (
        "In Docker, tensorflow: kernel version 535.183.1 does not match DSO version 550.54.15",
        "libcuda-shadowed",
        "compat",
    ),
    (
        "tensorflow: kernel version 535.1.1 does not match DSO version 550.5",
        "driver-version",
        "oot",
    ),
    ("srun nvidia-smi: it couldn't communicate with the NVIDIA driver.", "slurm-job", "--gres"),
    (
        "#SBATCH --gpus-per-task=1\nRuntimeError: CUDA error: invalid device ordinal",
        "slurm-task-gpu-renumbered",
        "--gpus-per-node",
    ),
]


@pytest.mark.parametrize(("text", "finding_id", "words"), LEADS)
def test_the_cause_leads_with_its_remedy(text, finding_id, words):
    for pasted in (text, PASTED["powershell"](text), PASTED["reprex in a quote"](text)):
        finding = first(pasted)
        assert finding.id.startswith(finding_id) and words in said(finding)
    if finding_id.startswith("r-torch"):
        assert not {"pip", "py_require", "jax"} & set(said(finding).replace("(", " ").split())


@pytest.mark.parametrize(
    ("machine", "kind"),
    [
        (SMI.format("580.65.06", "RTX 5080"), "/cu128/"),
        (SMI.format("470.256.02", "RTX 3090"), "/cpu/"),
        (SMI.format("550.54.14", "GTX 1080"), "cuda12.6"),
        ("Platform: aarch64-apple-darwin20", "/cpu-m1/"),
        ("Platform: x86_64-apple-darwin20", "/cpu-intel/"),
    ],
)
def test_rs_torch_gets_the_build_that_fits(machine, kind):
    assert kind in said(first(f"> torch::cuda_is_available()\n[1] FALSE\n{machine}"))


@pytest.mark.parametrize(
    "text",
    [
        "make: *** [Makefile:12: all] Error 2",
        "  × Querying Python at `/usr/bin/python3` went wrong",
        "critical libmamba Something new",
        "installation of package ‘foo’ had non-zero exit status",
        "** testing if it loads *** arch - x64 Error: something new Execution halted",
        "R crashes on my Windows 11 laptop when I load it.",
        "libc++abi: terminating due to uncaught exception",
    ],
)
def test_a_text_that_shows_any_failure_is_never_clean(text):
    finding = first(text)
    assert finding.id == "unexplained-error" and "send back" in finding.fixes[0].summary
    assert "JAX" not in f"{explain(text).summary} {said(finding)}"


def test_a_fall_to_the_cpu_does_not_explain_another_error():
    fell = (
        "Could not load dynamic library 'libcudnn.so.8'; dlerror: libcudnn.so.8: cannot open\n"
        "Cannot dlopen some GPU libraries.\n"
    )
    assert first(fell).id == "library-missing"
    assert first(f"{fell}ModuleNotFoundError: No module named 'sklearn'").id == "module-missing"
    assert first(f"{fell}KeyError: 'label'").id == "unexplained-error"


def test_versions_that_do_not_fit_do_not_explain_a_failed_install():
    text = "Python 3.12.0\n[1] reticulate_1.32.0\nError: Error creating conda environment 'a'"
    assert first(text).id == "unexplained-error"


def test_versions_that_the_text_disagrees_on_are_not_used():
    text = "It worked with Python 3.11, and not with Python 3.12.\n[1] reticulate_1.32.0\nError: x"
    assert first(text).id == "unexplained-error"


def test_a_module_that_nobody_knows_gets_no_install_line():
    finding = first("ModuleNotFoundError: No module named 'my_helpers'")
    assert finding.id == "module-missing" and not any(fix.command for fix in finding.fixes)


def test_a_line_among_thousands_that_repeat_is_still_read():
    steps = "".join(f"step {n}: loss 0.{n}\n" for n in range(3000))
    assert (
        first(f"{steps}ModuleNotFoundError: No module named 'cv2'\n{steps}").id == "module-missing"
    )


def test_a_message_whose_causes_are_all_ruled_out_is_no_all_clear():
    assert first("> library(torch)\nPython module keras was not found").id == "unexplained-error"


def test_pips_remark_on_conflicts_is_not_the_failure():
    remark = "ERROR: pip's dependency resolver does not currently take into account all packages."
    assert first(f"tensorflow: Cannot dlopen some GPU libraries.\n{remark}").id == "library-missing"
