"""check_model() against real training with the real GPU compiler, under the simulated driver."""

import json
from pathlib import Path

import pytest

from staging import CORE, ROOT, cached

pytestmark = pytest.mark.cuda
HERE = Path(__file__).parent
MIB = 1 << 20
FRACTION = "XLA_PYTHON_CLIENT_MEM_FRACTION"


def scene(user, name, used_mib, *arguments, **env):
    user.gpu = ("--gpu", f"NVIDIA T4:7.5:4096:{used_mib}")
    backend = "jax" if name == "cuda12" else name
    env.update(KERAS_BACKEND=backend, PYTHONPATH=f"{CORE}:{ROOT / 'tools'}")
    python = cached(f"envs/{name}") / "bin/python"
    done = user.run(python, HERE / "on_gpu.py", *arguments, env=env)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout), done.stderr


def test_memory_runs_out_above_the_largest_batch_and_not_at_it(gpu_user):
    """The pool grows on demand, on a card that is shared, beside another array."""
    on_demand = {"XLA_PYTHON_CLIENT_PREALLOCATE": "false"}
    found, log = scene(gpu_user, "cuda12", 1200, "edge", 300, 65536, **on_demand)
    assert (found["fits"], found["at"], found["above"]) == (False, True, False)
    assert found["limit"] // MIB == 4096 - 384 - 256 - 1200 - 300 - 1  # driver, context, others
    assert abs(found["needed"] - found["peak"]) < MIB and found["allocated"] < MIB
    assert "less 300 MiB" in found["text"] and log.startswith("checked")
    fits, lower_bound, note = found["after"]
    assert not fits and not lower_bound and "Create or load the model again" in note


def test_each_remedy_trains_in_a_new_session(gpu_user):
    half = {FRACTION: "0.5"}
    found, _ = scene(gpu_user, "cuda12", 0, "remedies", 36000, **half)
    kinds = [remedy["kind"] for remedy in found["remedies"]]
    assert (found["fits"], kinds) == (False, ["accumulation", "mixed-precision", "fraction"])
    for remedy in found["remedies"]:
        env = {FRACTION: str(remedy["fraction"] or 0.5)}
        real, _ = scene(gpu_user, "cuda12", 0, "follow", json.dumps(remedy), **env)
        assert real["trains"] and abs(real["peak"] - remedy["needed"]) < MIB, remedy


@pytest.mark.parametrize("backend", ["tensorflow", "torch"])
def test_the_other_backends_take_what_was_said(gpu_user, backend):
    found, _ = scene(gpu_user, backend, 0, "edge", 300, 131072)
    assert (found["fits"], found["at"]) == (False, True) and found["largest"] > 16384
    assert abs(found["needed"] / found["peak"] - 1) < 0.02
    assert "less 300 MiB" in found["text"] and "on the GPU" in found["text"]
    assert found["above"] or not found["after"][0]


@pytest.mark.parametrize("backend", ["tensorflow", "torch"])
def test_with_real_keras_on_the_cpu(user, backend):
    env = {"KERAS_BACKEND": backend, "PYTHONPATH": str(CORE)}
    python = cached(f"envs/{backend}-cpu") / "bin/python"
    done = user.run(python, HERE / "in_keras.py", "any_", f"{backend}_", env=env)
    assert (done.returncode, done.stdout) == (0, ""), done.stdout
