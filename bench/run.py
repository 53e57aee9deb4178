"""Time jaxcheck against the work that it cannot avoid, both sides in one run."""

from __future__ import annotations

import json
import os
import platform
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parents[1]
CACHE = Path(os.environ["JAXCHECK_CACHE"])
RSCRIPT = os.environ["RSCRIPT"]
RUNS = int(os.environ.get("RUNS", "10"))
CUDA, CPU = str(CACHE / "envs/cuda12/bin/python"), os.environ["JAXCHECK_TEST_PYTHON"]
SIMGPU = [sys.executable, str(ROOT / "tests/simgpu/simgpu"), "run", "--"]
OPENING = 'library(keras3); use_backend("jax")'
# What the probe does, done directly.
WORK = (
    "from jaxcheck.probe import operations as o, with_jax; p = with_jax.WithJax(None); "
    "p.transfer(); p.matmul(); p.convolution(); p.solve(); o.train_one_step()"
)
PEAK = (
    "import atexit, resource, runpy, sys; atexit.register(lambda: print(resource.getrusage("
    "resource.RUSAGE_SELF).ru_maxrss // 1024, file=sys.stderr)); runpy.run_module("
    "'jaxcheck', run_name='__main__')"
)
IN_R = """
# Model N
units <- 16 * N
build_N <- function(width) {
  keras_model_sequential(input_shape = 4) |>
    layer_dense(width, activation = "relu") |>
    layer_dense(1)
}
model <- build_N(units)
for (rate in c(0.1, 0.01)) fit(model, x[1:100, ], y[1:100], epochs = 2, verbose = 0)
"""
IN_PYTHON = """
# Model N
units = 16 * N
def build_N(width):
    layers = [keras.layers.Dense(width, activation="relu")]
    layers.append(keras.layers.Dense(1))
    return keras.Sequential(layers)
model = build_N(units)
for rate in (0.1, 0.01):
    model.fit(x[:100], y[:100], epochs=2, verbose=0)
"""
INSTALLER_VARIABLES = ("UV_", "SSL_", "HTTP_", "HTTPS_", "NO_PROXY")

Command = list[str]


class Pair(NamedTuple):
    name: str
    ours: Command
    baseline: Command
    goal: float
    env: dict[str, str]
    gpu: bool = False


def medians(commands: list[Command], env: dict[str, str], gpu: bool, runs: int) -> list[float]:
    """The simulated driver is set up once, outside the timing."""
    timer = [sys.executable, str(ROOT / "bench/take_turns.py"), str(runs), repr(commands)]
    return list(map(float, subprocess.check_output(SIMGPU * gpu + timer, env=env).split()))


def in_r(*lines: str) -> Command:
    return [RSCRIPT, "-e", "; ".join(lines)]


def diagnosis(arguments: str, check: str) -> Command:
    """A fast wrong answer must not count."""
    return in_r(f"r <- jaxcheck::diagnose({arguments})", f"stopifnot({check})")


def chosen(python: str) -> dict[str, str]:
    return {"VIRTUAL_ENV": str(Path(python).parents[1])}


def with_uv(scratch: Path) -> dict[str, str]:
    """uv is told that it could download just the Python that is here, so that it need not."""
    python, uv = Path(CPU).resolve(), CACHE / "tools/bin/uv"
    version = subprocess.check_output([python, "-V"], text=True).split()[1]
    entry = {
        **dict(zip(("major", "minor", "patch"), map(int, version.split(".")))),
        "name": "cpython",
        "os": "linux",
        "libc": "gnu",
        "url": python.as_uri(),
        "arch": {"family": platform.machine()},
    }
    (scratch / "pythons.json").write_text(json.dumps({"cpython": entry}))
    return {
        **{n: v for n, v in os.environ.items() if n.upper().startswith(INSTALLER_VARIABLES)},
        "UV_PYTHON_DOWNLOADS_JSON_URL": str(scratch / "pythons.json"),
        "UV_CACHE_DIR": subprocess.check_output([uv, "cache", "dir"], text=True).strip(),
        "PATH": f"{python.parent}:/usr/bin:/bin:{uv.parent}",
    }


def long_script(path: Path, opening: str, block: str) -> str:
    blocks = (block.replace("N", str(n)) for n in range(1000 // block.count("\n")))
    path.write_text("".join((opening, *blocks)))
    return str(path)


def pairs(scratch: Path) -> Iterator[Pair]:
    devices = [CUDA, "-c", "import jax; jax.devices()"]
    yield Pair("jaxcheck --quick", [CUDA, "-m", "jaxcheck", "--quick"], devices, 0.18, {}, True)
    with_jax = {"KERAS_BACKEND": "jax"}
    yield Pair("jaxcheck", [CPU, "-m", "jaxcheck"], [CPU, "-c", WORK], 1.25, with_jax)

    config = in_r("reticulate::py_config()")
    quick = diagnosis("quick = TRUE", 'r$device == "gpu"')
    yield Pair("diagnose(quick = TRUE), VIRTUAL_ENV", quick, config, 0.8, chosen(CUDA), True)

    script = long_script(scratch / "a.R", OPENING, IN_R)
    reading = diagnosis(f'quick = TRUE, script = "{script}"', 'r$device == "gpu"')
    yield Pair("diagnose(quick = TRUE), 1,000 lines", reading, quick, 1.15, chosen(CUDA), True)
    bare = [CUDA, "-m", "jaxcheck", "--quick"]
    reading = [*bare, "--script", long_script(scratch / "a.py", "import jax, keras", IN_PYTHON)]
    yield Pair("jaxcheck --quick, 1,000 lines", reading, bare, 1.15, with_jax, True)

    managed = in_r(OPENING, "reticulate::py_config()")
    quick = diagnosis("quick = TRUE", 'r$snapshot$session$managed, r$device == "cpu"')
    yield Pair("diagnose(quick = TRUE), uv", quick, managed, 1.0, with_uv(scratch))

    no_gpu = in_r("stopifnot(!jaxcheck::has_gpu())")
    yield Pair("has_gpu(), no GPU", no_gpu, config, 0.3, chosen(CPU))
    start = in_r(OPENING, 'reticulate::import("jax")$devices()')
    yield Pair(
        "has_gpu(), GPU", in_r("stopifnot(jaxcheck::has_gpu())"), start, 1.2, chosen(CUDA), True
    )

    # The simulated driver cannot compute, so the healthy full diagnoses run on the CPU.
    healthy = diagnosis("", 'r$stages[[10]]$status == "passed"')
    work = in_r(OPENING, f"reticulate::py_run_string('{WORK}')")
    yield Pair("diagnose(), healthy", healthy, work, 1.2, chosen(CPU))
    tried = diagnosis("", "r$findings[[1]]$fixes[[1]]$verified")
    faulty = ["env", "JAX_PLATFORMS=cuda", *tried]
    yield Pair("diagnose(), one cause", faulty, healthy, 1.8, chosen(CPU))


def library_with_keras3(scratch: Path) -> str:
    """The real keras3 where it is installed, else the tests' stand-in."""
    stand_in = ROOT / "tests/testthat/fixtures/keras3"
    install = f'install.packages("{stand_in}", "{scratch}", NULL, type = "source", quiet = TRUE)'
    subprocess.run(in_r(f'if (!nzchar(system.file(package = "keras3"))) {install}'), check=True)
    return f"{os.environ['R_LIBS']}:{scratch}"


def peak_mib(arguments: list[str], env: dict[str, str]) -> str:
    command = [*SIMGPU, CUDA, "-c", PEAK, *arguments]
    return subprocess.run(command, env=env, capture_output=True, text=True).stderr.strip()


def crowded(folder: Path, times: int) -> Command:
    """A quick diagnosis with `times` the usual packages and path entries."""
    for number in range(300 * times):
        (folder / f"site/p{number}-1.0.dist-info").mkdir(parents=True, exist_ok=True)
    path = ":".join(f"/opt/{number}/lib" for number in range(20 * times))
    gpus = [
        word for _ in range(min(2 * times, 16)) for word in ("--gpu", "NVIDIA A100:8.0:40960:0")
    ]
    settings = [f"--env=PYTHONPATH={folder}/site", f"--env=LD_LIBRARY_PATH={path}"]
    return [*SIMGPU[:-1], *gpus, "--", CUDA, "-m", "jaxcheck", "--quick", *settings]


def other_figures(scratch: Path, env: dict[str, str]) -> None:
    environments = {"jax": "cuda12", "tensorflow": "tensorflow", "torch": "torch"}
    quick = [
        [CUDA, "-m", "jaxcheck", "--quick", f"--backend={name}", f"--python={CACHE}/envs/{folder}"]
        for name, folder in environments.items()
    ]
    for name, seconds in zip(environments, medians(quick, env, True, RUNS)):
        print(f"Quick mode for {name}: {seconds:.2f} s")

    usual, tenfold = medians([crowded(scratch / str(n), n) for n in (1, 10)], env, False, RUNS)
    print(f"Ten times the usual size: {tenfold:.2f} s against {usual:.2f} s")
    print(f"Peak memory of the core, quick mode: {peak_mib(['--quick'], env)} MiB")

    log = scratch / "training.log"
    with log.open("w") as file:
        while file.tell() < 100_000_000:
            file.write(f"step {file.tell()} on CUDA: loss 0.3117, error 0.0412, 1822 images/s\n")
    explain = ["explain", str(log), "--error-on=never"]
    (seconds,) = medians([[CUDA, "-m", "jaxcheck", *explain]], env, False, 3)
    print(f"A 100 MB log: {seconds:.2f} s, {peak_mib(explain, env)} MiB")


def main(scratch: Path, only: str) -> None:
    env = {"PATH": "/usr/bin:/bin", "HOME": str(scratch), "LANG": "C.UTF-8"}
    env.update(PYTHONPATH=str(ROOT / "inst/python"), R_LIBS=library_with_keras3(scratch))
    print("| Measure | Seconds | Baseline's | Ratio | Goal |\n|---|---|---|---|---|")
    for name, ours, baseline, goal, variables, gpu in pairs(scratch):
        if only in name:
            b, a = medians([baseline, ours], {**env, **variables}, gpu, RUNS)
            print(f"| {name} | {a:.2f} | {b:.2f} | {a / b:.2f} | {goal} |", flush=True)
    if not only:
        other_figures(scratch, env)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(temporary), " ".join(sys.argv[1:]))
