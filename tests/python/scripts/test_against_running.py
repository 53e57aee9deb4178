"""Each script is diagnosed, and then really run."""

import sys

import pytest

from staging import REAL_DEVICE, cached, cpu_python, write

JAX = 'os.environ["KERAS_BACKEND"] = "jax"'
X64 = 'os.environ["JAX_ENABLE_X64"] = "1"'
LATE, ABSENT, FAILS = "script-line-too-late", "script-module-missing", "script-line-fails"
TELL = "import jax.numpy as jnp; print(jnp.arange(1.0).dtype)"

# The Python has JAX and Keras, and no TensorFlow.
IN_PYTHON = [
    (f"{JAX}\nimport keras", []),
    (f"{JAX}\nimport keras\n{JAX}", []),
    ('b = "jax"\nos.environ.setdefault("KERAS_BACKEND", b)\nfrom keras import layers', []),
    (f"def main():\n    {JAX}\n    import keras\nmain()", []),
    ("def never():\n    import absent\nimport jax", []),
    ("try:\n    import absent\nexcept ImportError:\n    pass\nimport jax", []),
    (f"{X64}\nimport jax", []),
    ('import jax\nos.environ["JAX_PLATFORMS"] = "cuda"', [LATE]),
    (f"import jax\n{X64}", [LATE]),
    (f"{JAX}\nimport keras\n{X64}", [LATE]),
    (f"import keras\n{JAX}", [LATE]),
    ("import keras", ["tensorflow-missing"]),
    ("import jax\nfrom PIL import Image", [ABSENT]),
    ("import torch", [ABSENT]),
    (f"{JAX}\nfrom keras.preprocessing.text import Tokenizer", [FAILS]),
    ('os.environ["JAX_PLATFORMS"] = "CPU"\nimport jax', ["jax-platforms-invalid"]),
    ('os.environ["JAX_ENABLE_X64"] = "maybe"\nimport jax', ["jax-switch-invalid"]),
    ('import jax\njax.config.update("jax_platforms", "cuda")', ["jax-platforms-no-gpu"]),
    ('os.environ["XLA_FLAGS"] = "--xla_no_such"\nimport jax', ["xla-flags-invalid"]),
    ("import jax\nprint 1", ["script-unreadable"]),
]

ON_JAX = 'library(keras3); use_backend("jax")'
X64_IN_R = 'Sys.setenv(JAX_ENABLE_X64 = "1")'
IN_R = [
    (f"{ON_JAX}\nx <- op_ones(2)", []),
    (f'{ON_JAX}\nx <- op_ones(2)\nuse_backend("jax")', []),
    (f'b <- "jax"; {X64_IN_R}\nSys.setenv(KERAS_BACKEND = b)\nlibrary(keras3)', []),
    (f"{ON_JAX}\nk_sum <- sum\nx <- k_sum(1)\nf <- function() k_mean(1)", []),
    (f"{ON_JAX}\nif (require(absent)) absent::f()", []),
    (f'{ON_JAX}\nnp <- reticulate::import("numpy")\n{X64_IN_R}', [LATE]),
    (f'{ON_JAX}\nx <- op_ones(2)\nuse_backend("torch")', [LATE]),
    (f'{ON_JAX}\nx <- op_ones(2)\nreticulate::use_python("{sys.executable}", TRUE)', [LATE]),
    ("library(keras3)\nx <- op_ones(2)", ["tensorflow-missing"]),
    (f"{ON_JAX}\nlibrary(absent)", ["script-package-missing"]),
    (f'{ON_JAX}\nreticulate::import("sklearn")', [ABSENT]),
    (f"{ON_JAX}\nk_argmax(op_ones(2))", ["keras-2-code"]),
    ('use_backend("jax")\nlibrary(keras3)', [FAILS]),
    (f'Sys.setenv(JAX_PLATFORMS = "CPU")\n{ON_JAX}', ["jax-platforms-invalid"]),
]


def compare(report, done, expected):
    assert report.serious == expected
    assert (report["status"] == "error") == (done.returncode != 0), done.stderr
    if done.returncode == 0:
        in_force = "JAX_ENABLE_X64" in [v["name"] for v in report["snapshot"]["variables"]]
        assert (report["backend"], report["device"]) == ("jax", "cpu")
        assert done.stdout.split()[-1] == ("float64" if in_force else "float32")


@pytest.mark.parametrize(("code", "expected"), IN_PYTHON, ids=range(len(IN_PYTHON)))
def test_in_python(user, code, expected):
    path = write(user.cwd / "train.py", f"import os\n{code}\n{TELL}\n")
    report = user.diagnose(cpu_python(), "--script", path, "--no-trials")
    compare(report, user.run(cpu_python(), path), expected)


@pytest.mark.parametrize(("code", "expected"), IN_R, ids=range(len(IN_R)))
def test_in_r(r_user, code, expected):
    r_user.with_keras3()
    r_user.env["RETICULATE_PYTHON"] = cpu_python()
    text = f'{code}\nreticulate::py_run_string("{TELL}")\n'
    if "use_python" in code:  # which the variable would outrank
        text = f'reticulate::use_python("{r_user.env.pop("RETICULATE_PYTHON")}", TRUE)\n{text}'
    write(r_user.cwd / "train.R", text)
    report, _ = r_user.report('script = "train.R", trials = FALSE')
    compare(report, r_user.r('source("train.R")'), expected)


HIDE = 'os.environ["CUDA_VISIBLE_DEVICES"] = "-1"'
STARTS = {
    "jax": ("cuda12", "import jax", "jax.devices()"),
    "tensorflow": ("tensorflow", "import tensorflow as tf", "tf.config.list_physical_devices()"),
    "torch": ("torch", "import torch", "torch.cuda.is_available()"),
}


@pytest.mark.cuda
@pytest.mark.parametrize("position", range(3))
@pytest.mark.parametrize("backend", STARTS)
def test_where_a_line_that_hides_the_gpu_still_counts(gpu_user, backend, position):
    environment, *lines = STARTS[backend]
    lines.insert(position, HIDE)
    python = cached(f"envs/{environment}/bin/python")
    path = write(gpu_user.cwd / "a.py", "\n".join(("import os", *lines, "")))
    report = gpu_user.diagnose(python, "--script", path, "--quick")
    done = gpu_user.run(python, "-c", f"{path.read_text()}{REAL_DEVICE[backend]}; print(device)")
    assert report.serious == [LATE if position == 2 else "visible-devices-none"]
    assert f"a.py:{position + 2}" in report.first["title"] + report.evidence
    assert report["device"] == (done.stdout.split()[-1] if done.returncode == 0 else "none")
