"""The command, on real CPU JAX and on interpreters that are broken in every way."""

import json
import os
import pty
import subprocess
import sys
from pathlib import Path

import pytest

from staging import CORE, LAUNCH, cpu_python, empty_environment, site_of, write


def test_a_machine_without_a_gpu_is_ok_and_is_left_untouched(user):
    env = {
        "KERAS_BACKEND": "jax",
        "JAX_COMPILATION_CACHE_DIR": f"{user.home}/cache",
        "XLA_FLAGS": f"--xla_dump_to={user.home}/dump",
        "HF_TOKEN": "hunter2hunter2",
    }
    report = user.diagnose(cpu_python(), env=env)
    assert (report["status"], report["device"], report["findings"]) == ("ok", "cpu", [])
    verdict = "JAX will run on the CPU: this machine has no NVIDIA GPU. Keras trains there."
    assert report["summary"] == verdict
    assert [report.stage(name)["status"] for name in ("backend", "compute", "keras")] == [
        "passed"
    ] * 3
    assert [*user.home.iterdir(), *user.cwd.iterdir(), *user.tmp.iterdir()] == []
    assert "hunter2" not in json.dumps(report)


def test_no_jax_gets_the_command_that_installs_it(user, tmp_path):
    empty_environment(tmp_path / "bare", cpu_python())
    report = user.diagnose(tmp_path / "bare")
    assert (report.serious, report["device"]) == (["jax-missing"], "none")
    assert report.command.endswith("bare/bin/python -m pip install jax")


@pytest.mark.parametrize(
    ("script", "mode", "expected"),
    [
        (None, None, "no Python at"),
        ("notes", 0o644, "is not a Python"),
        ("#!/bin/sh\necho hello", 0o755, "is not a Python"),
        ("#!/bin/sh\nkill -SEGV $$", 0o755, "crashes"),
        ("#!/bin/sh\nsleep 100", 0o755, "did not answer"),
        ("#!/bin/sh\nyes", 0o755, "did not answer"),
    ],
)
def test_a_python_that_is_not_one(user, tmp_path, script, mode, expected):
    path = write(tmp_path / "thing", script, mode) if script else tmp_path / "thing"
    assert expected in user.diagnose(path, "--timeout", "1").first["title"]


def test_a_wrong_pythonhome(user):
    report = user.diagnose(cpu_python(), "--env", "PYTHONHOME=/nonexistent")
    assert (report.serious, report.first["fixes"][0]["verified"]) == (["python-home-wrong"], True)


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("import ctypes; ctypes.string_at(0)", "signal SIGSEGV, in the step `import`"),
        ("import os\ndef devices(): os.abort()", "signal SIGABRT, in the step `backend`"),
        ("import os; os._exit(0)", "exit status 0, in the step `import`"),
        ("input()", "EOFError"),
        ("import time; time.sleep(100)", "did not answer in 2 s"),
    ],
)
def test_a_crash_is_a_finding_that_names_the_step(user, scripted_jax, code, expected):
    report = user.diagnose(scripted_jax(code), "--timeout", "2", "--no-trials")
    assert report["status"] == "error" and expected in report.first["title"] + report.evidence


def test_an_unknown_xla_flag_is_dropped_and_the_others_kept(user):
    report = user.diagnose(
        cpu_python(), env={"XLA_FLAGS": "--xla_never_existed=1 --xla_cpu_enable_fast_math=false"}
    )
    assert report.serious == ["xla-flags-invalid"]
    assert report.command == "export XLA_FLAGS=--xla_cpu_enable_fast_math=false"
    assert report.first["fixes"][0]["verified"] is True


def test_a_local_file_in_jaxs_place(user):
    write(user.cwd / "jax.py", "")
    write(user.cwd / "json.py", "raise SystemExit")
    assert user.diagnose(cpu_python(), "--no-trials").serious == ["module-shadowed"]


@pytest.mark.parametrize("mode", [["--quick"], []])
def test_a_value_set_by_python_at_start_up(user, tmp_path, mode):
    hook = write(
        tmp_path / "hooks/sitecustomize.py", "import os\nos.environ['JAX_PLATFORMS'] = 'cpu'\n"
    )
    report = user.diagnose(
        cpu_python(), "--expect", "gpu", *mode, env={"PYTHONPATH": str(hook.parent)}
    )
    assert report.first["id"] == "jax-platforms-cpu" and f"{hook}:2" in report.evidence


def test_a_value_set_by_an_imported_package(user):
    package = write(
        user.cwd / "sampler.py", "import os\n\nos.environ.setdefault('JAX_PLATFORM_NAME', 'cpu')\n"
    )
    report = user.diagnose(cpu_python(), "--expect", "gpu", "--setup", "import sampler")
    assert report.first["id"] == "jax-platform-name-cpu" and f"{package}:3" in report.evidence


@pytest.mark.parametrize(
    "arguments",
    [
        ["--nope"],
        ["--expect", "tpu"],
        ["--timeout", "nan"],
        ["--target-gpu", "RTX 9090"],
        ["--target-driver", "12.4"],
        ["--env", "=1"],
        ["explain", "no-such-id"],
        ["explain", "gone.log"],
        ["compare", "one.json"],
    ],
)
def test_misuse_is_one_line_and_status_2(user, arguments):
    done = user.jaxcheck(*arguments)
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (2, "", 1)


@pytest.mark.parametrize(("level", "status"), [("never", 0), ("error", 0), ("warning", 1)])
def test_error_on(user, level, status):
    done = user.jaxcheck(
        "--quick", "--python", cpu_python(), "--error-on", level, env={"JAX_PLATFORM": "cpu"}
    )
    assert done.returncode == status and "[variable-not-read]" in done.stdout


def test_explain_a_finding(user):
    assert "cuSPARSE" in user.jaxcheck("explain", "[Library-Shadowed]").stdout


def test_the_python_api(user):
    code = (
        "import jaxcheck, sys; r = jaxcheck.diagnose(sys.argv[1], quick=True); print(r.status, "
        "r.device)"
    )
    assert (
        user.run(sys.executable, "-c", code, cpu_python(), env={"PYTHONPATH": str(CORE)}).stdout
        == "ok cpu\n"
    )


def test_a_slow_step_shows_on_a_terminal(user, scripted_jax):
    terminal, other_end = pty.openpty()
    command = [
        sys.executable,
        "-c",
        LAUNCH,
        "--no-trials",
        "--python",
        scripted_jax("import time; time.sleep(2)"),
    ]
    subprocess.run(command, env=user.env, stdout=subprocess.DEVNULL, stderr=other_end, timeout=60)
    assert b"jaxcheck: loading JAX" in os.read(terminal, 1 << 16)


def test_the_core_is_not_seen_through_the_users_environment(user, tmp_path):
    """Installed by pip, the core sits among packages that the other Python must not find."""
    site = empty_environment(tmp_path / "tool")
    (site / "jaxcheck").symlink_to(CORE / "jaxcheck")
    (site / "jax").symlink_to(site_of(Path(cpu_python()).parents[1]) / "jax")
    empty_environment(tmp_path / "bare", cpu_python())
    assert (
        "[jax-missing]"
        in user.run(
            tmp_path / "tool/bin/python", "-m", "jaxcheck", "--python", tmp_path / "bare"
        ).stdout
    )
