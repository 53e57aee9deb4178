"""Breaks real environments, and scores the suspect and the repair. See vignettes/drift.Rmd."""

from __future__ import annotations

import argparse
import contextlib
import json
import os
import random
import re
import shutil
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from jaxcheck.envs.tested import tested_on
from jaxcheck.frameworks.common.release_days import TABLE
from jaxcheck.r.tables import KERAS3_NEEDS
from jaxcheck.system.packages import listed_on

TOOLS = Path(sys.executable).parent
FRAMEWORKS = {"jax": ("jax", "jaxlib"), "tensorflow": ("tensorflow-cpu",)}
DAYS = ("2024-09-01", "2025-09-01", tested_on())
TRAINS = (
    "import keras, numpy; m = keras.Sequential([keras.layers.Dense(1)]); m.compile('sgd', 'mse'); "
    "m.fit(numpy.ones((4, 2)), numpy.ones(4), verbose=0)"
)


class Breakage(NamedTuple):
    backend: str
    day: str  # of the index, for the healthy environment
    change: str  # for `uv pip`, or `remove FILES`
    culprit: str
    script: str = ""


NOW = DAYS[-1]
CHOSEN = (
    Breakage("tensorflow", NOW, "install numpy==2.6.0", "numpy"),
    Breakage("jax", "2024-04-01", "install numpy==2.1.3", "numpy"),
    Breakage("jax", NOW, "install h5py==3.10.0", "h5py"),
    Breakage("jax", "2025-09-01", "install pandas==2.1.4", "pandas"),
    Breakage("jax", NOW, "install keras==3.3.3", "keras"),
    Breakage("jax", NOW, "install typing-extensions==4.4.0", "typing-extensions"),
    Breakage("jax", NOW, "uninstall packaging", "packaging"),
    Breakage("jax", NOW, "install ml-dtypes==0.3.2", "ml-dtypes"),
    Breakage("jax", NOW, "install numpy==1.26.4", "numpy"),
    Breakage("tensorflow", NOW, "install protobuf==4.25.3", "protobuf"),
    Breakage("tensorflow", "2024-04-01", "uninstall setuptools", "setuptools"),
    Breakage("tensorflow", "2025-09-01", "install tf-keras==2.15.0", "tf-keras", "import tf_keras"),
    Breakage("jax", NOW, "remove jaxlib", "jaxlib"),
)


def run(*command: object, backend: str = "") -> subprocess.CompletedProcess[str]:
    env = {**os.environ, "KERAS_BACKEND": backend, "PATH": f"{TOOLS}:{os.environ['PATH']}"}
    return subprocess.run(list(map(str, command)), env=env, capture_output=True, text=True)


def site_of(folder: Path) -> Path:
    return next(folder.glob("lib/*/site-packages"))


def versions_in(folder: Path) -> dict[str, str]:
    return {name: entry.version for name, entry in listed_on([str(site_of(folder))]).items()}


class Bench:
    def __init__(self, folder: Path, python: str) -> None:
        self.folder, self.base_python = folder, python
        self.env = folder / f"broken-{os.getpid()}"
        self.python = self.env / "bin/python"

    def healthy(self, backend: str, day: str) -> Path:
        folder = self.folder / f"{backend}-{day}"
        if not folder.exists():
            run("uv", "venv", "--python", self.base_python, folder).check_returncode()
            wanted = (*FRAMEWORKS[backend], "keras>=3", *KERAS3_NEEDS, "packaging")
            options = ("--compile-bytecode", f"--exclude-newer={day}", "--python", folder)
            run("uv", "pip", "install", *options, *wanted).check_returncode()
            run(folder / "bin/python", "-c", TRAINS, backend=backend).check_returncode()
        return folder

    def fails(self, case: Breakage, code: str = TRAINS) -> bool:
        whole = f"{case.script}\n{code}"
        return bool(run(self.python, "-c", whole, backend=case.backend).returncode)

    def stage(self, case: Breakage) -> bool:
        shutil.rmtree(self.env, ignore_errors=True)
        run("cp", "-al", self.healthy(case.backend, case.day), self.env).check_returncode()
        verb, what = case.change.split()
        if verb == "remove":
            shutil.rmtree(site_of(self.env) / what)
        else:
            options = ("--no-deps", "--only-binary=:all:") if verb == "install" else ()
            if run("uv", "pip", verb, *options, "--python", self.python, what).returncode:
                return False
        for info in site_of(self.env).glob("*-info"):  # or the time of its install would tell
            os.utime(info, (0, 0))
        return True

    def at_random(self, seed: int) -> Iterator[Breakage]:
        """One package that Keras loads gets another series, until an import fails."""
        chance = random.Random(seed)
        rows = dict(row.split(" ", 1) for row in TABLE.read_text().splitlines()[1:])
        seen = set()
        while True:
            backend, day = chance.choice(list(FRAMEWORKS)), chance.choice(DAYS)
            name = chance.choice(sorted(self.loaded(backend, day) & set(rows) - {backend}))
            series = chance.choice(re.findall(r"([\d.]+)=", rows[name]))
            case = Breakage(backend, day, f"install {name}=={series}.*", name)
            is_new = (backend, day, name) not in seen
            if is_new and self.stage(case) and self.fails(case, "import keras"):
                seen.add((backend, day, name))
                yield case

    def loaded(self, backend: str, day: str) -> set[str]:
        folder = self.healthy(backend, day)
        if not (kept := folder / "loaded.txt").exists():
            code = (
                "import keras, sys, importlib.metadata as m; d = m.packages_distributions(); "
                "print(*{name for module in list(sys.modules) for name in d.get(module, ())})"
            )
            kept.write_text(run(folder / "bin/python", "-c", code, backend=backend).stdout)
        return set(kept.read_text().lower().replace("_", "-").split())

    def jaxcheck(self, case: Breakage, *words: str) -> tuple[str, float]:
        (script := self.env / "script.py").write_text(f"{case.script}\nimport keras\n")
        options = ("--python", self.python, *(("--script", script) if case.script else ()))
        began = time.monotonic()
        done = run(sys.executable, "-m", "jaxcheck", *words, *options, backend=case.backend)
        return done.stdout + done.stderr, time.monotonic() - began

    def score(self, case: Breakage, repairs: bool) -> dict[str, Any]:
        report = json.loads(self.jaxcheck(case, "--format=json", "--no-trials")[0])
        title = next((finding["title"] for finding in report["findings"]), "")
        row: dict[str, Any] = {"case": " ".join(case[:3]), "title": title}
        row.update(named=case.culprit in re.findall(r"[\w-]+", title.lower()))
        if repairs:
            before = versions_in(self.env)
            said, seconds = self.jaxcheck(case, "fix", "--install", "--yes")
            after, trains = versions_in(self.env), not self.fails(case)
            changed = {n: after.get(n) for n in {*before, *after} if before.get(n) != after.get(n)}
            row.update(trains=trains, changed=changed, seconds=round(seconds, 1))
            row.update(times=seconds / self.jaxcheck(case)[1], trials=said.count("  Trial "))
            row.update({} if trains else {"said": said})
        return row


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="for the environments")
    parser.add_argument("--python", default="3.12")
    parser.add_argument("--seed", type=int, help="break at random; else as in CHOSEN")
    parser.add_argument("--count", type=int, default=len(CHOSEN))
    parser.add_argument("--no-repairs", dest="repairs", action="store_false")
    given = parser.parse_args()
    bench, rows = Bench(given.folder.resolve(), given.python), []
    chosen = (case for case in CHOSEN if bench.stage(case) and bench.fails(case))
    cases = chosen if given.seed is None else bench.at_random(given.seed)
    for _, case in zip(range(given.count), cases):
        rows.append(bench.score(case, given.repairs))
        print(json.dumps(rows[-1]), flush=True)
    shutil.rmtree(bench.env)
    for name in ("named", "trains"):
        print(f"{name}: {sum(bool(row.get(name)) for row in rows)} of {len(rows)}")
    with contextlib.suppress(statistics.StatisticsError):
        cured = [row for row in rows if row.get("trains")]
        print("median packages changed:", statistics.median(len(r["changed"]) for r in cured))
        print(f"median time: {statistics.median(r['times'] for r in cured):.1f} full diagnoses")


if __name__ == "__main__":
    main()
