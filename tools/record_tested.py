"""`make tested DAY=YYYY-MM-DD`: move the day whose packages the tests and builds fall back on."""

from __future__ import annotations

import datetime
import itertools
import json
import re
import subprocess
import sys
import urllib.request
from pathlib import Path

from jaxcheck.envs.recipes import GOOD_PYTHONS
from jaxcheck.envs.tested import CEILINGS
from jaxcheck.envs.tools import ONLY_BINARY, pins_in
from jaxcheck.frameworks.common.release_days import TABLE, series_of
from jaxcheck.model.versions import release
from jaxcheck.r.tables import KERAS3_NEEDS

UV = str(Path(sys.executable).with_name("uv"))
SETS = (
    ("jax",),
    ("jax[cuda12]",),
    ("jax[cuda13]",),
    ("tensorflow[and-cuda]",),
    ("torch",),
    ("keras", "tensorflow-cpu", *KERAS3_NEEDS),
    ("keras-hub",),
)

ALSO_DATED = (
    "setuptools", "tf-keras", "tensorboard", "keras-tuner", "matplotlib", "scikit-learn",
    "torchvision", "torchaudio", "markdown", "werkzeug", "dm-tree", "pyarrow", "orbax-checkpoint",
)  # fmt: skip
UNDATED = re.compile(r"nvidia-|cuda-|jax-cuda|tensorflow-cpu")  # these follow a framework
FIRST_DATED = "2021"  # of what is older, the last series stands for all


def main(day: datetime.date) -> None:
    versions: dict[str, list[str]] = {}
    for requirements, python in itertools.product(SETS, GOOD_PYTHONS):
        options = (f"--python-version={python}", f"--exclude-newer={day}T00:00:00Z", *ONLY_BINARY)
        command = (UV, "pip", "compile", "-", "--quiet", "--no-annotate", *options)
        pinned = subprocess.check_output(command, input="\n".join(requirements), text=True)
        for name, pin in pins_in(pinned).items():
            versions.setdefault(name, []).append(pin.partition("==")[2])
    lines = (f"{name}<={max(found, key=release)}\n" for name, found in sorted(versions.items()))
    CEILINGS.write_text(f"# PyPI as {day} began. Made by `make tested`.\n{''.join(lines)}", "ascii")
    names = sorted(name for name in {*versions, *ALSO_DATED} if not UNDATED.match(name))
    rows = (f"{name} {days}\n" for name in names if (days := release_days(name, day)))
    TABLE.write_text(f"# From PyPI, by `make tested`, up to {day}\n{''.join(rows)}", "ascii")


def release_days(name: str, last: datetime.date) -> str:
    accept = {"Accept": "application/vnd.pypi.simple.v1+json"}
    request = urllib.request.Request(f"https://pypi.org/simple/{name}/", headers=accept)
    with urllib.request.urlopen(request) as reply:
        files = json.load(reply)["files"]
    days: dict[str, str] = {}
    for file in sorted(files, key=lambda file: file["upload-time"]):
        final = re.search(r"-(\d[\d.]*?)(-|\.tar|\.post)", file["filename"])
        if final and file["upload-time"] < str(last):
            days.setdefault(series_of(final[1]), file["upload-time"][:10])
    ordered = sorted(days, key=release)
    first = max((i for i, series in enumerate(ordered) if days[series] < FIRST_DATED), default=0)
    return " ".join(f"{series}={days[series]}" for series in ordered[first:])


if __name__ == "__main__":
    main(datetime.date.fromisoformat(sys.argv[1]))
