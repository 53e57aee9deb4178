"""Real things to test on: a throw-away home, compiled libraries, environments and processes."""

import json
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
CORE = ROOT / "inst" / "python"
SIMGPU = ROOT / "tests" / "simgpu" / "simgpu"
CACHE = Path(os.environ.get("JAXCHECK_CACHE", "/nonexistent"))
LAUNCH = f"import sys; sys.path[0] = {str(CORE)!r}; from jaxcheck.cli import main; sys.exit(main())"
RTX_5080 = ("--gpu", "NVIDIA GeForce RTX 5080:12.0:16303:0")
BUSY_3090 = ("--gpu", "NVIDIA GeForce RTX 3090:8.6:24576:993")
# Python that finds out as a user would, and leaves the answer in `device`.
REAL_DEVICE = {
    "jax": "import jax; device = jax.devices()[0].platform",
    "tensorflow": "import tensorflow as tf; device = tf.identity([1.0]).device[-5:-2].lower()",
    "torch": 'import torch; device = "gpu" if torch.cuda.is_available() else "cpu"; '
    'torch.tensor([1.0]).to(device.replace("gpu", "cuda"))',
}


def need(present, what):
    if os.environ.get("JAXCHECK_FAST"):
        pytest.skip(f"needs {what}")
    if not present:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {what}")
    return present


def cached(relative):
    return need((CACHE / relative).exists() and CACHE / relative, f"{relative}: run make test-cuda")


def cpu_python():
    path = os.environ.get("JAXCHECK_TEST_PYTHON", "")
    return need(os.path.exists(path) and path, "a Python with JAX: run make test")


def site_of(prefix):
    return next(Path(prefix).glob("lib/python3*/site-packages"))


def write(path, text, mode=None):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    if mode:
        path.chmod(mode)
    return path


def compile_library(path, source="", links=(), flags=()):
    path.parent.mkdir(parents=True, exist_ok=True)
    command = [
        need(shutil.which("cc"), "a C compiler"),
        "-shared",
        "-fPIC",
        "-x",
        "c",
        "-",
        "-x",
        "none",
    ]
    command += [
        f"-Wl,-soname,{path.name}",
        "-Wl,--no-as-needed",
        *map(str, links),
        *flags,
        "-o",
        path,
    ]
    subprocess.run(command, input=source, text=True, check=True)
    return path


def toolkit_compiler(root):
    """Variables that give XLA a CUDA 11.8 compiler, whatever toolkit this machine has."""
    write(root / "bin/ptxas", "#!/bin/sh\necho release 11.8, V11.8.89\n", 0o755)
    write(root / "nvvm/libdevice/libdevice.10.bc", "")
    return {"XLA_FLAGS": f"--xla_gpu_cuda_data_dir={root}"}


def add_package(site, name, version, requires=(), files=()):
    info = site / f"{name.replace('-', '_')}-{version}.dist-info"
    headers = [f"Name: {name}", f"Version: {version}", *(f"Requires-Dist: {r}" for r in requires)]
    write(info / "METADATA", "\n".join(headers) + "\n")
    write(info / "RECORD", "".join(f"{f.relative_to(site)},,{f.stat().st_size}\n" for f in files))


def empty_environment(prefix, base=sys.executable):
    subprocess.run([base, "-m", "venv", "--without-pip", prefix], check=True)
    return site_of(prefix)


def clone(source, prefix):
    """An environment of hard links where it can be: installers replace files, never edit them."""
    if subprocess.run(["cp", "-al", source, prefix], capture_output=True).returncode:
        shutil.rmtree(prefix, ignore_errors=True)
        subprocess.run(["cp", "-a", source, prefix], check=True)
    return prefix / "bin" / "python"


class Report(dict):
    """The JSON report, with the questions that tests ask of it."""

    @property
    def serious(self):
        """Under the simulated driver every kernel gives garbage, so `compute` always fails."""
        return [
            f["id"] for f in self["findings"] if f["severity"] != "note" and f["stage"] != "compute"
        ]

    @property
    def about_cuda(self):
        """Notes too, but not the one that an old Python under test earns."""
        return [f["id"] for f in self["findings"] if f["stage"] != "python"]

    @property
    def first(self):
        return self["findings"][0]

    @property
    def evidence(self):
        return "\n".join(self.first["evidence"])

    @property
    def command(self):
        return self.first["fixes"][0]["command"]

    def stage(self, name):
        return next(stage for stage in self["stages"] if stage["name"] == name)


class User:
    """Someone with an empty home directory and a plain environment."""

    def __init__(self, folder):
        self.home = folder / "home"
        self.cwd = folder / "project"
        self.tmp = folder / "tmp"
        for path in (self.home, self.cwd, self.tmp):
            path.mkdir(parents=True)
        self.env = {
            "HOME": str(self.home),
            "PATH": "/usr/bin:/bin",
            "LANG": "C.UTF-8",
            "TMPDIR": str(self.tmp),
        }
        self.gpu = None  # simgpu's options, or None for no driver

    def command(self, *words):
        simgpu = [] if self.gpu is None else [sys.executable, SIMGPU, "run", *self.gpu, "--"]
        return [str(word) for word in (*simgpu, *words)]

    def run(self, *words, env=None, **keywords):
        keywords.setdefault("stdin", None if "input" in keywords else subprocess.DEVNULL)
        done = subprocess.run(
            self.command(*words),
            env={**self.env, **(env or {})},
            cwd=self.cwd,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=600,
            **keywords,
        )
        need(done.returncode != 125 or "simgpu:" not in done.stderr, "root or user namespaces")
        return done

    def jaxcheck(self, *arguments, **keywords):
        done = self.run(sys.executable, "-c", LAUNCH, *arguments, **keywords)
        assert "Traceback" not in done.stderr
        return done

    def diagnose(self, python, *arguments, **keywords):
        done = self.jaxcheck("--python", python, "--format", "json", *arguments, **keywords)
        assert done.returncode in (0, 1), done.stderr
        report = Report(json.loads(done.stdout))
        assert done.returncode == (report["status"] == "error")
        return report

    def real_device(self, python, before="", shell="bash", env=None, backend="jax"):
        """Where the real framework ends up, after running some lines in a real shell."""
        code = f'{REAL_DEVICE[backend]}; print("device", device)'
        done = self.run(shell, "-c", f"{before}\n'{python}' -c '{code}'", env=env)
        return done.stdout.split()[-1] if done.returncode == 0 else "none"


STUBBORN = """
import os, signal, subprocess, time
signal.signal(signal.SIGTERM, signal.SIG_IGN)
child = subprocess.Popen(["sleep", "100"], start_new_session={detached})
with open("pids.part", "w") as file:
    file.write(f"{{os.getpid()}} {{child.pid}}")
os.rename("pids.part", "pids")
time.sleep(100)
"""


def is_alive(pid):
    try:
        return ") Z " not in Path(f"/proc/{pid}/stat").read_text()
    except OSError:
        return False


def eventually(condition):
    deadline = time.monotonic() + 20
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.05)
    return condition()
