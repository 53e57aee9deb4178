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
    env.update(KERAS_BACKEND="jax", PYTHONPATH=f"{CORE}:{ROOT / 'tools'}")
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


def test_pytorch_is_held_against_the_whole_card(gpu_user):
    env = {"KERAS_BACKEND": "torch", "PYTHONPATH": str(CORE)}
    python = cached("envs/torch") / "bin/python"
    done = gpu_user.run(python, HERE / "in_keras.py", "other_", env=env)
    assert (done.returncode, done.stdout) == (0, "device gpu\n"), done.stdout


def test_tensorflow_gives_a_lower_bound(user):
    env = {"KERAS_BACKEND": "tensorflow", "PYTHONPATH": str(CORE)}
    python = cached("envs/tensorflow-cpu") / "bin/python"
    done = user.run(python, HERE / "in_keras.py", "other_", "tf_", env=env)
    assert (done.returncode, done.stdout) == (0, "device cpu\n"), done.stdout
