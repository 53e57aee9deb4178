"""`make tested DAY=YYYY-MM-DD`: move the day whose packages the tests and builds fall back on."""

from __future__ import annotations

import datetime
import itertools
import subprocess
import sys
from pathlib import Path

from jaxcheck.envs.recipes import GOOD_PYTHONS
from jaxcheck.envs.tested import CEILINGS
from jaxcheck.envs.tools import ONLY_BINARY, pins_in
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


if __name__ == "__main__":
    main(datetime.date.fromisoformat(sys.argv[1]))
