"""check_model() on the CPU, and the parts of it that need no framework."""

import sys
from pathlib import Path

import pytest

import jaxcheck
from jaxcheck.model_size.check import _LOST_WEIGHTS
from jaxcheck.model_size.footprint import Footprint
from jaxcheck.model_size.ram import Ram, on_linux
from jaxcheck.model_size.remedies import Remedy
from jaxcheck.model_size.room import Room
from jaxcheck.model_size.search import LARGEST_TRIED, MOST_TRIES, largest_batch
from jaxcheck.model_size.wording import rows, too_close
from jaxcheck.render.rows import width_of
from staging import CORE, cpu_python, write

MIB, GIB = 1 << 20, 1 << 30
T4 = Room("gpu", "NVIDIA T4", 10 * GIB, "fraction")


def test_with_real_keras(user):
    script = Path(__file__).with_name("in_keras.py")
    env = {"KERAS_BACKEND": "jax", "PYTHONPATH": str(CORE)}
    done = user.run(cpu_python(), script, "any_", "jax_", env=env)
    assert (done.returncode, done.stdout) == (0, ""), done.stdout + done.stderr


def test_what_is_no_model_loads_no_framework():
    with pytest.raises(jaxcheck.UsageError, match="Its type is str"):
        jaxcheck.check_model("model.keras")
    assert not {"keras", "jax"} & set(sys.modules)


def needing(working, state=GIB):
    return Footprint(state, 0, int(working), compiled=True)


def test_near_the_limit_there_is_no_tick():
    verdicts = [T4.holds(needing(gib * GIB)) for gib in (8, 8.9, 9.1)]
    assert verdicts == [True, None, False]
    assert T4.holds(needing(8 * GIB)._replace(more=GIB)) is None
    over = needing(9.5 * GIB)._replace(less=GIB)
    assert T4.holds(over) is None and "512 MiB over" in too_close(over, T4)
    assert T4._replace(doubt=GIB).holds(needing(8 * GIB)) is None
    assert [T4.holds(Footprint(gib * GIB)) for gib in (1, 11)] == [None, False]


CURVES = {
    "line": lambda n: n * MIB,
    "mostly gradients": lambda n: 8 * GIB + n * MIB,
    "large samples": lambda n: n * 3 * GIB,
    "recomputed near the limit": lambda n: max(min(n * MIB, 8.9 * GIB), n * MIB * 0.7),
    "square": lambda n: n * n * 1000,
}


@pytest.mark.parametrize("asked", [1, 32, 12000, 10**6])
@pytest.mark.parametrize("curve", CURVES)
def test_the_largest_batch_was_compiled_and_is_close(curve, asked):
    tried = []

    def measure(size):
        tried.append(size)
        return needing(CURVES[curve](size))

    found, settled = largest_batch(asked, measure(asked), T4, measure)
    assert found in tried and len(set(tried)) == len(tried) <= 1 + MOST_TRIES
    assert T4.holds(measure(found))
    assert settled or curve in ("square", "recomputed near the limit")
    assert not T4.holds(measure(int(found * (1.1 if settled else 2)) + 1))


def test_searches_that_find_no_edge():
    def search(working, asked=32):
        def measure(size):
            return None if working(size) is None else needing(working(size))

        return largest_batch(asked, measure(asked), T4, measure)

    assert search(lambda n: n * 10 * GIB) == (0, True)
    assert search(lambda n: 20 * GIB + n) == (0, True)
    assert search(lambda n: 8.9 * GIB + n) == (None, True)
    assert search(lambda n: 1000) == (LARGEST_TRIED, False)
    assert search(lambda n: MIB if n == 32 else None) == (32, False)


@pytest.mark.parametrize(
    ("listing", "folder", "limit", "use", "prefix"),
    [
        ("0::/job/step", "job", "memory.max", "memory.current", ""),
        ("0::/", "", "memory.max", "memory.current", ""),
        (
            "4:memory:/docker/1",
            "memory",
            "memory.limit_in_bytes",
            "memory.usage_in_bytes",
            "total_",
        ),
    ],
)
def test_a_cgroup_limits_the_ram(tmp_path, listing, folder, limit, use, prefix):
    write(tmp_path / "proc/meminfo", f"MemTotal: 1 kB\nMemAvailable: {8 * MIB} kB\n")
    write(tmp_path / "proc/self/cgroup", f"9:pids:/\n{listing}\n")
    group = tmp_path / "sys/fs/cgroup" / folder
    write(group / use, f"{3 * GIB}\n")
    write(group / "memory.stat", f"{prefix}anon 5\n{prefix}inactive_file {GIB}\n")
    write(group / limit, "max\n")
    assert on_linux(str(tmp_path)) == Ram(8 * GIB)
    write(group / limit, f"{4 * GIB}\n")
    assert on_linux(str(tmp_path)) == Ram(2 * GIB, capped=True)


def test_the_longest_answer_takes_one_screen():
    room = T4._replace(name="NVIDIA GeForce RTX 4070 Ti SUPER", others=GIB)
    answer = jaxcheck.ModelCheck(
        "a{name}\n" * 20, "jax", 4096, None, too_close(needing(8.9 * GIB), room),
        weights=GIB, optimizer=2 * GIB, working=int(6.9 * GIB), lower_bound=False, room=room,
        largest_batch=3072, larger_may_fit=True, notes=(_LOST_WEIGHTS, "`x` has 9 rows."),
        remedies=(
            Remedy("accumulation", 2048, GIB, steps=2),
            Remedy("mixed-precision", 4096, GIB),
            Remedy("fraction", 4096, GIB, fraction=0.9),
        ),
    )  # fmt: skip
    lines = str(answer).splitlines()
    assert len(lines) <= 23 and max(map(width_of, lines)) <= 80, answer
    assert "keras.config." in repr(answer) and "Sys.setenv" not in repr(answer)
    in_r = "\n".join(row.text for row in rows(answer, in_r=True))
    assert in_r.index("use_backend") < in_r.index("Sys.setenv") and "os.environ" not in in_r


@pytest.mark.parametrize(
    ("working", "bar"),
    [
        (GIB, "[#####==========+++++" + "." * 30 + "]"),
        (9 * GIB, "[#####==========" + "+" * 35 + "]" + "+" * 10),
        (697 * GIB, "[#]=" + "+" * 70),
    ],
)
def test_the_bar_sticks_out_of_the_limit(working, bar):
    answer = jaxcheck.ModelCheck("m", "jax", 1, True, None, GIB, 2 * GIB, working, False, room=T4)
    assert f"  {bar}" in str(answer).splitlines()
