"""A useful report in bounded time, with no traceback and no process left."""

import ast
import json
import os
import shutil
import signal
import subprocess
import sys

import pytest

from r_user import rscript
from staging import (
    CORE,
    LAUNCH,
    STUBBORN,
    Report,
    compile_library,
    cpu_python,
    eventually,
    is_alive,
    need,
    write,
)


@pytest.mark.parametrize("detached", [False, True])
@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM, None])
def test_no_child_outlives_the_diagnosis(user, scripted_jax, ending, detached):
    python = scripted_jax(STUBBORN.format(detached=detached))
    command = [
        sys.executable,
        "-c",
        LAUNCH,
        "--python",
        python,
        "--timeout",
        "60" if ending else "2",
    ]
    process = subprocess.Popen(
        command,
        env=user.env,
        cwd=user.cwd,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    assert eventually((user.cwd / "pids").exists)
    if ending:
        process.send_signal(ending)
    assert process.communicate(timeout=20)[1] == b""
    assert process.returncode == (128 + ending if ending else 1)
    assert eventually(lambda: not any(map(is_alive, (user.cwd / "pids").read_text().split())))
    assert list(user.tmp.iterdir()) == []


@pytest.mark.parametrize("locale", ["C", "C.UTF-8"])
def test_odd_bytes_stay_text(user, locale):
    env = {
        "JAX_PLATFORMS": "c\udcffpu\x1b[2J\n{x}é",
        "LC_ALL": locale,
        "PYTHONUTF8": "0",
        "PYTHONCOERCECLOCALE": "0",
    }
    text = user.jaxcheck("--quick", "--python", cpu_python(), env=env).stdout
    assert "[jax-platforms-invalid]" in text and "\x1b" not in text
    assert "\\xff" in user.diagnose(cpu_python(), "--quick", env=env).evidence


def test_a_missing_home_and_path(user):
    user.env = {"HOME": "/nonexistent"}
    assert user.diagnose(cpu_python(), env={"KERAS_BACKEND": "jax"})["status"] == "ok"


def unshared(user):
    unshare = [
        need(shutil.which("unshare"), "unshare"),
        "--mount",
        "--net",
        *["--map-root-user"] * bool(os.geteuid()),
    ]
    need(user.run(*unshare, "true").returncode == 0, "root or user namespaces")
    return unshare


def in_namespace(user, preparation, *arguments):
    script = f'{preparation} && exec "$@"'
    done = user.run(
        *unshared(user),
        "sh",
        "-c",
        script,
        "sh",
        sys.executable,
        "-c",
        LAUNCH,
        "--python",
        cpu_python(),
        "--format",
        "json",
        *arguments,
    )
    assert done.stderr == ""
    return Report(json.loads(done.stdout))


@pytest.mark.parametrize(
    "preparation",
    [
        "mount -t tmpfs none /proc",
        'mount -t tmpfs -o ro none "$HOME"',
        'mount -t tmpfs -o size=8k none "$TMPDIR" && head -c 4096 /dev/zero > "$TMPDIR/full"',
    ],
)
def test_broken_file_systems(user, preparation):
    report = in_namespace(user, preparation)
    assert (report["status"], report.stage("compute")["status"]) == ("ok", "passed")


def test_r_says_that_its_temporary_folder_is_full_and_takes_no_other(r_user):
    r_user.env["RETICULATE_PYTHON"] = cpu_python()
    script = 'mount -t tmpfs -o size=256k none "$TMPDIR" && exec "$@"'
    command = (rscript(), "-e", "jaxcheck::diagnose()")
    done = r_user.run(*unshared(r_user), "sh", "-c", script, "sh", *command)
    assert done.returncode == 1 and f"{r_user.tmp}/Rtmp" in done.stderr and "full" in done.stderr


def test_no_network_connection_is_opened(user, tmp_path):
    source = """#define _GNU_SOURCE
    #include <fcntl.h>
    #include <sys/socket.h>
    #include <sys/syscall.h>
    #include <unistd.h>
    int socket(int family, int kind, int protocol) {
      if (family == AF_INET || family == AF_INET6) close(creat("LOG", 0600));
      return syscall(SYS_socket, family, kind, protocol);
    }""".replace("LOG", str(tmp_path / "opened"))
    env = {
        "LD_PRELOAD": str(compile_library(tmp_path / "libwatch.so", source)),
        "KERAS_BACKEND": "jax",
    }
    assert user.diagnose(cpu_python(), env=env).stage("keras")["status"] == "passed"
    assert not (tmp_path / "opened").exists()
    user.run(cpu_python(), "-c", "import socket; socket.socket()", env=env)
    assert (tmp_path / "opened").exists()


def test_ten_diagnoses_at_once(user):
    command = [
        sys.executable,
        "-c",
        LAUNCH,
        "--quick",
        "--format",
        "json",
        "--python",
        cpu_python(),
    ]
    running = [subprocess.Popen(command, env=user.env, stdout=subprocess.PIPE) for _ in range(10)]
    assert {json.loads(process.communicate()[0])["status"] for process in running} == {"ok"}


def test_shell_files_are_never_run(user):
    write(user.home / ".bashrc", "export JAX_PLATFORMS=$(touch ~/ran; echo CPU)\ntouch ~/ran\n")
    assert (
        ".bashrc:1" in user.diagnose(cpu_python(), "--quick", env={"JAX_PLATFORMS": "CPU"}).evidence
    )
    assert not (user.home / "ran").exists()


def test_the_probe_parses_on_python_3_8_and_the_core_has_no_dependencies():
    standard = getattr(sys, "stdlib_module_names", None)
    for path in CORE.rglob("*.py"):
        old = path.parent.name == "probe" or path == CORE / "jaxcheck/__init__.py"
        tree = ast.parse(path.read_text("utf-8"), feature_version=(3, 8 if old else 9))
        names = [
            a.name for node in ast.walk(tree) if isinstance(node, ast.Import) for a in node.names
        ]
        names += [n.module for n in ast.walk(tree) if isinstance(n, ast.ImportFrom) and not n.level]
        assert standard is None or {name.partition(".")[0] for name in names} <= {
            *standard,
            "jaxcheck",
        }
