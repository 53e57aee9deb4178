"""Compares check_model() with the peak memory of a real fit() on the CPU, as a Markdown table.

KERAS_BACKEND=NAME python bench/model_size.py [tuning]

Run it on Linux, with a Python that has Keras and that backend. The largest case takes 9 GiB.
"""

from __future__ import annotations

import importlib
import json
import re
import subprocess
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "inst" / "python"))

from book_models import HELD_OUT, TUNING, Case, keras

import jaxcheck

STEPS, MIB = 3, 1 << 20
CASES = {case.make.__name__: case for case in (*TUNING, *HELD_OUT)}


def resident(field: str) -> int:
    match = re.search(rf"{field}:\s*(\d+) kB", Path("/proc/self/status").read_text())
    assert match
    return int(match[1]) * 1024


def measure(case: Case) -> dict[str, int | None]:
    """The growth of this process, from before the model is made to the peak of its training."""
    numpy = importlib.import_module("numpy")
    tiny = keras.Sequential([keras.Input((1,)), keras.layers.Dense(1)])
    tiny.compile("adam", "mse")
    tiny.fit(numpy.ones((3, 1)), numpy.ones(3), verbose=0)  # loads what any session would have
    before, model, rows = resident("VmRSS"), case.make(), STEPS * case.batch_size
    arrays = [numpy.ones((rows, *given.shape[1:]), given.dtype) for given in model.inputs]
    x = arrays if arrays[1:] else arrays[0]
    y = numpy.ones((rows, *case.target), "float32")
    Path("/proc/self/clear_refs").write_text("5")  # resets the peak
    model.fit(x, y, batch_size=case.batch_size, verbose=0)
    model.trainable_weights[0].numpy()  # JAX may still be working
    peak = resident("VmHWM") - before - sum(array.nbytes for array in (*arrays, y))
    answer = jaxcheck.check_model(case.make(), case.batch_size, x, y, search=False)
    assert not answer.lower_bound, answer
    return {"measured": peak, "needed": answer.needed, "margin": answer.margin}


def main(choice: str = "held-out") -> None:
    if choice in CASES:
        print(json.dumps(measure(CASES[choice])))
        return
    print("| Model | Batch | Said, MiB | Measured, MiB | Error | Within the margin |")
    print("|---|---|---|---|---|---|")
    for case in TUNING if choice == "tuning" else HELD_OUT:
        name = case.make.__name__
        found = json.loads(subprocess.check_output([sys.executable, __file__, name]))
        needed, measured = found["needed"], found["measured"]
        within = "yes" if measured <= needed + found["margin"] else "NO"
        sizes = (case.batch_size, needed // MIB, measured // MIB, f"{needed / measured - 1:+.0%}")
        print("|", " | ".join(map(str, (name, *sizes, within))), "|", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
