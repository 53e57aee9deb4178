"""Compares check_model() with the peak memory of a real fit() on the CPU, as a Markdown table.

Run it on Linux, with a Python that has JAX and Keras. The largest case takes 4 GiB.
"""

from __future__ import annotations

import importlib
import json
import os
import re
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
sys.path[:0] = [str(ROOT / "inst" / "python"), str(ROOT / "tools")]

from real_gpu.models import MODELS, train  # noqa: E402

import jaxcheck  # noqa: E402

BATCH_SIZES = {
    "dense": (256, 4096, 32768),
    "convolutional": (32, 128, 512),
    "transformer": (8, 32, 96),
}
MIB = 1 << 20


def resident(field: str) -> int:
    match = re.search(rf"{field}:\s*(\d+) kB", Path("/proc/self/status").read_text())
    assert match
    return int(match[1]) * 1024


def measure(name: str, batch_size: int) -> dict[str, int | None]:
    """The growth of this process, from before the model is made to the peak of its training."""
    keras = importlib.import_module("keras")
    tiny = keras.Sequential([keras.Input((1,)), keras.layers.Dense(1)])
    tiny.compile("adam", "mse")
    train(tiny, 1)  # loads the compiler, which any session would have
    before = resident("VmRSS")
    model = MODELS[name]()
    Path("/proc/self/clear_refs").write_text("5")  # resets the peak
    train(model, batch_size)
    peak = resident("VmHWM") - before
    answer = jaxcheck.check_model(MODELS[name](), batch_size, search=False)
    return {"measured": peak, "needed": answer.needed, "margin": answer.margin}


def main() -> None:
    if sys.argv[1:]:
        print(json.dumps(measure(sys.argv[1], int(sys.argv[2]))))
        return
    env = {**os.environ, "KERAS_BACKEND": "jax", "JAX_PLATFORMS": "cpu"}
    print("| Model | Batch | Said, MiB | Measured, MiB | Error | Within the margin |")
    print("|---|---|---|---|---|---|")
    for name, sizes in BATCH_SIZES.items():
        for size in sizes:
            command = [sys.executable, __file__, name, str(size)]
            found = json.loads(subprocess.check_output(command, env=env))
            needed, measured = found["needed"], found["measured"]
            within = "yes" if measured <= needed + found["margin"] else "NO"
            cells = (name, size, needed // MIB, measured // MIB, f"{needed / measured - 1:+.0%}")
            print("|", " | ".join(map(str, cells)), f"| {within} |", flush=True)


if __name__ == "__main__":
    main()
