"""`make reports`: record inst/reports, which the vignettes and examples print."""

import json
import os
import subprocess
import tempfile
from pathlib import Path

from founding import forgotten_dotfile, keras3_memory, old_system_cuda, shadowed_library
from r_user import RUser
from staging import CACHE, ROOT, cached, clone, cpu_python, write

HOME = "/home/user"


def as_install_keras_builds_it(user):
    user.gpu = ()
    user.with_keras3()
    python = clone(cached("envs/cuda12"), user.home / "r-keras")
    command = (
        cached("tools/bin/uv"),
        "pip",
        "install",
        "--python",
        python,
        "tensorflow-cpu",
        "numpy>=2",
    )
    subprocess.run(command, check=True, capture_output=True)
    return python


def with_a_forgotten_dotfile(user):
    forgotten_dotfile(user)
    return cached("envs/cuda13/bin/python")


def with_jax_selected(user):
    user.with_keras3()
    user.env["KERAS_BACKEND"] = "jax"
    return keras3_memory(user).python


def with_a_late_choice(user):
    user.with_keras3()
    lines = ("library(keras3)", "x <- op_ones(2)", 'Sys.setenv(KERAS_BACKEND = "jax")')
    write(user.cwd / "chapter.R", "\n".join(lines))
    return cpu_python()


def recordings():
    cuda12 = cached("envs/cuda12/bin/python")
    later = 'expect = "gpu-later", keras = FALSE'
    return {
        "dotfile": (with_a_forgotten_dotfile, "keras = FALSE, quick = TRUE"),
        "cudnn": (
            lambda user: old_system_cuda(user, "cudnn-8.8-cuda12").python,
            "keras = FALSE, quick = TRUE",
        ),
        "shadowed": (lambda user: shadowed_library(user).python, "keras = FALSE"),
        "keras3": (with_jax_selected, "quick = TRUE"),
        "backends": (as_install_keras_builds_it, 'quick = TRUE, backend = "all"'),
        "script": (with_a_late_choice, 'script = "chapter.R"'),
        "first-day": (lambda user: user.with_keras3(), ""),
        "image": (lambda user: cuda12, later),
        "image-cpu-only": (lambda user: cpu_python(), later),
        "image-for-target": (
            lambda user: cached("envs/cuda13/bin/python"),
            f'{later}, target_driver = "535"',
        ),
    }


def record(stage, arguments):
    with tempfile.TemporaryDirectory() as folder:
        user = RUser(Path(folder))
        if python := stage(user):
            user.env["RETICULATE_PYTHON"] = str(python)
        report, _ = user.report(arguments)
        # Where this was recorded is no part of the example.
        places = {
            user.home: HOME,
            user.cwd: f"{HOME}/project",
            **dict.fromkeys((CACHE / "envs", (CACHE / "envs").resolve()), f"{HOME}/envs"),
            **dict.fromkeys((CACHE / "wheels", (CACHE / "wheels").resolve()), "/opt"),
            CACHE: "/opt",
            Path.home(): "/opt",
        }
        report["snapshot"]["host"].update(name="workstation", user=None)
        text = json.dumps(report, indent=1)
        for real, shown in places.items():
            text = text.replace(os.fspath(real), shown)
        return text + "\n"


if __name__ == "__main__":
    for name, (stage, arguments) in recordings().items():
        (ROOT / "inst" / "reports" / f"{name}.json").write_text(record(stage, arguments))
