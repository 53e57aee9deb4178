"""What tools/check_real_gpu.py promises to whoever lends a GPU, under the simulated driver."""

import os
import shutil
import signal
import subprocess
import sys
import time
import uuid
from pathlib import Path

import pytest
from real_gpu.anonymity import Identity, anonymous
from real_gpu.cases import CASES
from real_gpu.comparison import disagreements
from real_gpu.manners import choose, objection
from real_gpu.record import Answers, Attempt, Outcome, Reality, Run, SmiAnswer, loads
from real_gpu.stub import FUNCTIONS, MACHINES, stub_library

from jaxcheck.model.snapshot import Gpu, GpuUser
from staging import BUSY_3090, ROOT, cached, eventually, is_alive, need, write

SCRIPT = ROOT / "tools/check_real_gpu.py"
IDLE_A100 = ("--gpu", "NVIDIA A100:8.0:40960:0")
HANGS = "import time; time.sleep(100)"


def lend(user, python, *arguments, script=SCRIPT, env=None):
    done = user.run(python, script, *arguments, env=env)
    assert "Traceback" not in done.stderr
    return done, saved(user)


def saved(user):
    return loads((user.cwd / "gpu-run.json").read_text())


def only(*names):
    return [f"--case={name}" for name in names]


def files_in(folder):
    return {path: path.is_file() and path.stat().st_mtime_ns for path in folder.rglob("*")}


def holders(folder):
    """The memory-holding processes of a run whose temporary folder is in this one."""
    found = []
    for path in Path("/proc").glob("[0-9]*/cmdline"):
        try:
            words = path.read_bytes()
        except OSError:
            continue
        if b"\0hold\0" in words and bytes(folder) in words:
            found.append(int(path.parent.name))
    return found


@pytest.mark.cuda
@pytest.mark.parametrize(
    ("name", "devices"),
    [
        ("cuda13", {"healthy": "gpu", "second-process": "gpu", "stub-library": "cpu"}),
        ("torch", {"healthy": "gpu", "cpu-forced": "cpu"}),
    ],
)
def test_real_frameworks_agree_with_jaxcheck(gpu_user, name, devices):
    done, run = lend(gpu_user, cached(f"envs/{name}") / "bin/python", *only(*devices))
    assert (done.returncode, run.origin) == (0, "simulator"), done.stdout
    assert "SIMULATOR" in done.stdout
    assert {o.case: o.real.device for o in run.outcomes} == devices
    healthy, second = run.outcomes[:2]
    transfer, matmul, *_ = healthy.real.operations
    assert 0 < transfer.error < 1e-6 and not (matmul.error or 1) < 0.01
    assert healthy.real.pool_mib < healthy.real.taken_mib < 1024
    if name == "cuda13":
        assert second.real.pool_mib < second.real.free_before_mib < second.quick.reserves_mib
        assert run.outcomes[2].full.snapshot.driver.init.code == 34
    assert [*gpu_user.home.iterdir(), *gpu_user.tmp.iterdir(), *holders(gpu_user.tmp)] == []
    assert os.listdir(gpu_user.cwd) == ["gpu-run.json"]


def test_nothing_is_changed_but_the_one_file(gpu_user, scripted_jax, tmp_path):
    python = scripted_jax(
        "import os, pathlib, tempfile\n"
        "names = 'KERAS_HOME XDG_CACHE_HOME CUDA_CACHE_PATH JAX_COMPILATION_CACHE_DIR'.split()\n"
        "for place in ('~/.nv', '~/.keras', '.', *filter(None, map(os.getenv, names))):\n"
        "    os.makedirs(os.path.expanduser(place), exist_ok=True)\n"
        "    pathlib.Path(place, 'litter').expanduser().touch()\n"
        "tempfile.mkdtemp()\n"
        "raise SystemExit('littered')"
    )
    for part in ("tools", "inst/python"):
        ignore = shutil.ignore_patterns("__pycache__")
        shutil.copytree(ROOT / part, tmp_path / "checkout" / part, ignore=ignore)
    names = ("KERAS_HOME", "XDG_CACHE_HOME", "CUDA_CACHE_PATH", "JAX_COMPILATION_CACHE_DIR")
    env = {name: str(gpu_user.home / name) for name in names}
    env["SIMGPU_CACHE"] = str(tmp_path.parent / "simgpu")
    before = files_in(tmp_path)
    script = tmp_path / "checkout/tools" / SCRIPT.name
    _, run = lend(gpu_user, python, *only("healthy", "stub-library"), script=script, env=env)
    assert [o.real.output for o in run.outcomes] == ["littered"] * 2
    after = files_in(tmp_path)
    assert after.pop(gpu_user.cwd / "gpu-run.json") and after == before


def test_the_file_tells_nothing_of_the_lender(gpu_user, scripted_jax, tmp_path):
    real_uuid = str(uuid.uuid5(uuid.NAMESPACE_OID, "simgpu0"))
    host, home = os.uname().nodename, gpu_user.home
    blurted = f"on {host} for wilhelmina in {home}/x and /home/bartholomew/y, uuid={real_uuid}: "
    python = scripted_jax(f"import os; raise SystemExit({blurted!r} + os.environ['MY_TOKEN'])")
    smi = """#!/bin/sh
        /usr/bin/nvidia-smi "$@" | sed 's|\\(, 4242, [0-9]*\\), .*|\\1, /srv/thesis, draft --x|'"""
    env = {
        "USER": "wilhelmina",
        "MY_TOKEN": "s3cr3t-value-123",
        "PATH": f"{write(tmp_path / 'bin/nvidia-smi', smi, 0o755).parent}:/opt/merger/bin:/bin",
        "LD_LIBRARY_PATH": f"{home}/lib:/data/wilhelmina/lib",
        "CUDA_VISIBLE_DEVICES": f"GPU-{real_uuid[:8]}",
    }
    gpu_user.gpu = BUSY_3090
    done, run = lend(gpu_user, python, *only("healthy"), env=env)
    text = (gpu_user.cwd / "gpu-run.json").read_text() + done.stdout
    private = ["wilhelmina", "bartholomew", "s3cr3t", "thesis", "draft", "merger", f"on {host} "]
    private += [real_uuid[:8], real_uuid[-12:], str(tmp_path), str(ROOT), f'"{host}"']
    assert [word for word in private if word in text] == []
    (outcome,) = run.outcomes
    assert outcome.real.output.startswith("on redacted for redacted in /home/user/x")
    (gpu,) = outcome.quick.snapshot.driver.smi.gpus
    assert gpu.users == (GpuUser(4242, "", 993),)
    assert gpu.uuid == run.answers.devices[0].uuid == run.answers.inits[0].visible_devices


def test_names_go_as_whole_words_and_uuids_stay_apart():
    first, second = (str(uuid.uuid5(uuid.NAMESPACE_OID, name)) for name in "ab")
    apps = SmiAnswer(("--query-compute-apps=x",), 0, f"GPU-{first}, 7, 9, sh -c a\nsecret\n")
    said = f"li links /data/li_x MIG-{second} GPU-{first[:6]} GPU-accelerated"
    run = Run(answers=Answers((apps,)), outcomes=(Outcome("c", "jax", real=Reality(output=said)),))
    run = anonymous(run, Identity({}, frozenset({"li"})))
    one, two = (f"0000000{n}-0000-0000-0000-000000000000" for n in (1, 2))
    assert run.answers.smi[0].output == f"GPU-{one}, 7, 9, <hidden>\n<hidden>\n"
    shown = f"redacted links /data/redacted_x MIG-{two} GPU-{one} GPU-accelerated"
    assert run.outcomes[0].real.output == shown


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_an_interrupt_leaves_the_file_and_no_process(gpu_user, scripted_jax, number):
    command = gpu_user.command(scripted_jax(HANGS), SCRIPT, *only("second-process", "hidden"))
    with subprocess.Popen(
        command,
        env=gpu_user.env,
        cwd=gpu_user.cwd,
        stdout=subprocess.DEVNULL,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        eventually(lambda: holders(gpu_user.tmp) or process.poll() is not None)
        held = holders(gpu_user.tmp)
        time.sleep(0.5)  # a child is in /proc a moment before the reaper hears of it
        process.send_signal(number)
        need(process.wait(20) != 125, "root or user namespaces")
    assert held and eventually(lambda: not any(map(is_alive, held)))
    assert eventually(lambda: not any(gpu_user.tmp.iterdir()))
    run = saved(gpu_user)
    assert run.origin == "simulator" and run.answers.devices
    assert {(o.state, o.reason) for o in run.outcomes} == {("left-out", "the run was interrupted")}


def test_the_time_limit_holds_while_a_framework_hangs(gpu_user, scripted_jax):
    python, started = scripted_jax(HANGS), time.monotonic()
    done, run = lend(gpu_user, python, "--seconds=8", *only("second-process", "hidden"))
    assert time.monotonic() - started < 20
    assert [(o.state, o.reason) for o in run.outcomes] == [("left-out", "no time was left")] * 2
    assert (done.returncode, holders(gpu_user.tmp)) == (2, [])


def test_a_case_that_fails_does_not_stop_the_next(gpu_user, scripted_jax):
    gpu_user.gpu = ("--compute-mode", "prohibited")  # the second process gets no context
    python = scripted_jax("import os; os.abort()")
    done, run = lend(gpu_user, python, *only("second-process", "hidden"))
    failed, crashed = run.outcomes
    assert failed.state == "failed" and "cuDevicePrimaryCtxRetain answered" in failed.reason
    assert (crashed.state, crashed.real.device, crashed.real.status) == ("ran", "none", -6)
    assert done.returncode == 1 and "FAILED" in done.stdout and "DISAGREE" in done.stdout


def test_a_schedulers_busy_gpu_is_neither_left_nor_filled(gpu_user, scripted_jax):
    gpu_user.gpu = (*IDLE_A100, *BUSY_3090)
    python = scripted_jax("import os; raise SystemExit(os.environ['CUDA_VISIBLE_DEVICES'])")
    cases = only("healthy", "fraction-1.00", "second-process")
    _, run = lend(gpu_user, python, *cases, env={"CUDA_VISIBLE_DEVICES": "1"})
    assert run.outcomes[0].real.output == "1"
    assert [o.reason for o in run.outcomes] == ["", *["others use the GPU"] * 2]
    (ours,) = run.answers.devices
    assert ours.name == run.gpu == "NVIDIA GeForce RTX 3090"
    assert {seen for answer in run.answers.inits for seen in answer.init.uuids} == {ours.uuid}


def test_a_job_with_no_gpu_takes_none_and_no_file_is_overwritten(gpu_user, scripted_jax):
    python = scripted_jax(HANGS)
    done, run = lend(gpu_user, python, env={"CUDA_VISIBLE_DEVICES": ""})
    assert (done.returncode, {o.reason for o in run.outcomes}) == (2, {"CUDA sees no GPU"})
    assert [answer.init.code for answer in run.answers.inits] == [100]
    done, again = lend(gpu_user, python)
    assert (done.returncode, again) == (2, run) and "--output" in done.stderr


def test_the_emptiest_gpu_that_is_ours_is_chosen():
    gpus = [Gpu(n, "A100", f"GPU-{n}", free_mib=free) for n, free in enumerate((900, 100, 500))]
    assert choose("2,1", ["GPU-2", "GPU-1"], gpus) == ("GPU-2", "2", "2")
    assert choose(None, ["GPU-1", "GPU-0", "GPU-2"], gpus).visible_devices == "GPU-0"


@pytest.mark.parametrize(
    ("gpu", "all_mine", "most"),
    [
        (Gpu(0, "A100", total_mib=40000, free_mib=39500), False, 1),
        (Gpu(0, "A100", total_mib=40000, free_mib=30000), False, 0.05),
        (Gpu(0, "A100", total_mib=40000, free_mib=39500, users=(GpuUser(1, ""),)), False, 0.05),
        (Gpu(0, "A100", total_mib=40000, free_mib=30000), True, 1),
        (Gpu(0, "A100", total_mib=40000, free_mib=1000), False, None),
        (Gpu(0, "A100", total_mib=40000, free_mib=40000, mig=True), True, 0),
        (Gpu(0, "NVIDIA GB10", total_mib=40000, free_mib=40000), True, 0),
        (None, True, 0),
    ],
)
def test_how_much_memory_a_case_may_take(gpu, all_mine, most):
    allowed = (case.takes for case in CASES if not objection(case, gpu, all_mine))
    assert max(allowed, default=None) == most


def test_the_stub_loads_and_answers_as_a_toolkits_does(tmp_path):
    need(sys.platform == "linux" and os.uname().machine in MACHINES, "Linux")
    path = write(tmp_path / "libcuda.so.1", stub_library(os.uname().machine))
    code = f"import ctypes; print({{ctypes.CDLL({str(path)!r})[name](0) for name in {FUNCTIONS}}})"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "{34}\n"


@pytest.mark.cuda
def test_check_model_is_held_against_real_training(gpu_user):
    gpu_user.gpu = ("--gpu", "NVIDIA T4:7.5:2048:0")
    done, run = lend(gpu_user, cached("envs/cuda13") / "bin/python", *only("fit-dense"))
    assert (done.returncode, run.origin) == (0, "simulator"), done.stdout
    largest, double = run.outcomes[0].attempts
    assert (largest.fits, largest.trained, double.fits, double.trained) == (
        True,
        True,
        False,
        False,
    )
    assert 0 <= largest.peak_mib - largest.needed_mib <= 128  # XLA leaves a smaller rest unsplit
    assert "/out of memory" in done.stdout


def test_without_keras_no_model_is_said_to_agree(gpu_user, scripted_jax):
    done, run = lend(gpu_user, scripted_jax(""), *only("fit-dense"))
    assert (done.returncode, run.outcomes[0].reason) == (2, "Keras is not installed")


@pytest.mark.parametrize(
    ("fits", "trained", "complaint"),
    [
        (True, False, "fits, but it ran out of memory"),
        (False, True, "does not fit, but it trained"),
        (None, None, "could not tell"),
        (None, False, ""),
        (True, True, ""),
    ],
)
def test_a_wrong_word_on_a_model_is_a_disagreement(fits, trained, complaint):
    outcome = Outcome("fit-dense", "jax", "ran", attempts=(Attempt(8, fits, trained=trained),))
    found = " ".join(disagreements(Run(outcomes=(outcome,)), outcome))
    assert complaint in found and bool(found) == bool(complaint)
