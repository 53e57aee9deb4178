"""Real sessions that use memory and run out of it, on the simulated driver and on the CPU."""

import json
import re

import pytest

from r_user import r_says
from staging import Report, cached, cpu_python

CARD = "NVIDIA T4:7.5:8192"  # CUDA gets 7808 MiB of it
FRACTION = "XLA_PYTHON_CLIENT_MEM_FRACTION"
ALLOCATORS = {
    "jax": "import jax, numpy\nget = lambda n: jax.device_put(numpy.zeros(n, 'f4'))",
    "tensorflow": "import tensorflow as tf\nget = lambda n: tf.ones((n,))",
    "torch": "import torch\nget = lambda n: torch.empty(n, device='cuda')",
}
HELPERS = """
python <- reticulate::py_run_string
take <- function(mib) python(sprintf("kept.append(get(%d << 18))", mib))
look <- function(...) {
  report <- jaxcheck::diagnose(quiet = TRUE, quick = TRUE, backend = backend, ...)
  cat(gsub("\\n", "", format(report, "json")), "\\n", file = "reports", append = TRUE)
  print(report)
}
"""


def live(user, backend, environment, *lines, used=0):
    """The reports of each `look()`, in a session that starts with 100 MiB on the GPU."""
    user.gpu = ("--gpu", f"{CARD}:{used}")
    user.env["RETICULATE_PYTHON"] = str(cached(f"envs/{environment}") / "bin/python")
    start = json.dumps(f"{ALLOCATORS[backend]}\nkept = []")
    return looks(user, backend, f"python({start})", "take(100)", *lines)


def looks(user, backend, *lines):
    done = user.r(HELPERS, f'backend <- "{backend}"', *lines)
    print(done.stdout)
    assert done.returncode == 0, done.stderr[-2000:]
    saved = user.cwd / "reports"
    reports = [Report(json.loads(line)) for line in saved.read_text().splitlines()]
    saved.unlink()
    return reports


def figures(report):
    return [int(n) for n in re.findall(r"(\d+) MiB", report.stage("memory")["summary"])]


@pytest.mark.cuda
@pytest.mark.parametrize("environment", ["cuda12", "cuda13"])
def test_jax_tells_its_share_from_the_card(r_user, environment):
    if environment == "cuda13" and r_says('packageVersion("reticulate") < "1.40"') == "TRUE":
        pytest.skip("this reticulate cannot start Python 3.13; CI runs this on conda-forge's R")
    r_user.env[FRACTION] = ".25"
    healthy, share, again, card, past = live(
        *(r_user, "jax", environment),
        *("take(300)", 'python("kept.pop().block_until_ready().delete()")', "look()"),
        *("try(take(2500))", "look()", "look()"),
        *("tryCatch(take(9000), error = identity)", "look()"),
        *('try(stop("a typo"))', "look()"),
    )
    assert (healthy["status"], healthy.stage("memory")["status"]) == ("ok", "passed")
    assert figures(healthy) == figures(share) == [100, 400, 1952]
    assert share.serious == again.serious == ["memory-fraction-too-low"]
    assert card.serious == ["work-too-large"] and card["device"] == "gpu"
    assert "check_model" in card.first["fixes"][0]["summary"]
    assert past["status"] == "ok" and "work-too-large" in past.about_cuda

    (cured,) = looks(
        *(r_user, "jax", share.command),
        f"python({json.dumps(ALLOCATORS['jax'])}); python('kept = []')",
        *("take(100)", "take(2500)", "look()"),
    )
    assert cured["status"] == "ok" and figures(cured)[0] == 2600


@pytest.mark.cuda
def test_another_process_is_named(r_user):
    r_user.env["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
    (report,) = live(r_user, "jax", "cuda12", "try(take(2500))", "look()", used=6000)
    assert report.serious == ["gpu-memory-full"]
    assert "pid 4242, 6000 MiB" in report.evidence


@pytest.mark.cuda
@pytest.mark.parametrize("environment", ["torch", "torch-2.4"])
def test_torch_is_read_without_taking_anything(r_user, environment):
    smi = 'system2("nvidia-smi", c("--query-gpu=memory.used", "--format=csv"), stdout = TRUE)'
    healthy, card, share = live(
        *(r_user, "torch", environment),
        *(f"before <- {smi}", "look()", f"stopifnot(identical(before, {smi}))"),
        *("try(take(9000))", "look()"),
        *('python("torch.cuda.set_per_process_memory_fraction(0.25)")', "try(take(2500))"),
        "look()",
    )
    assert figures(healthy)[:2] == [100, 100] and card.serious == ["work-too-large"]
    if environment == "torch-2.4":  # which does not tell its fraction
        assert share.serious == ["out-of-memory"]
    else:
        assert share.serious == ["memory-fraction-too-low"] and figures(share)[2] == 1952
        assert "set_per_process_memory_fraction" in share.first["fixes"][0]["summary"]


@pytest.mark.cuda
def test_tensorflow_is_limited_by_what_it_took(r_user):
    healthy, card = live(r_user, "tensorflow", "tensorflow", "look()", "try(take(7200))", "look()")
    in_use, peak, limit = figures(healthy)
    assert in_use == peak == 100 and 6000 < limit < 7200
    assert card.serious == ["work-too-large"] and "7200 MiB more" in card.evidence


def test_an_error_that_jax_has_not_raised_yet_is_found(r_user):
    r_user.env["RETICULATE_PYTHON"] = str(cpu_python())
    work = "jax.jit(lambda x: jax.numpy.sort(jax.numpy.tile(x, 1 << 20), 0)[::1 << 20])"
    lines = f"import jax, time; y = {work}(jax.numpy.ones((1 << 14, 1 << 10))); time.sleep(1)"
    (report,) = looks(r_user, "jax", f'python("{lines}")', "look()")
    assert report.serious == ["host-memory-full"]


def test_on_the_cpu_it_is_ordinary_memory(r_user):
    r_user.env.update(RETICULATE_PYTHON=str(cpu_python()))
    started = "'jax._src.xla_bridge'"
    before, other, after = looks(
        *(r_user, "jax", 'python("import jax, sys")', "look()"),
        f'python("assert not sys.modules[{started}]._backends")',
        *('try(python("1 / 0"))', "look()"),
        'try(python("jax.numpy.ones(1 << 46).block_until_ready()"))',
        "look()",
    )
    assert before.serious == other.serious == []
    assert after.serious == ["host-memory-full"] and after["status"] == "warning"


def test_of_an_error_only_its_line_on_memory_is_kept(r_user):
    r_user.env.update(RETICULATE_PYTHON=str(cpu_python()), API_TOKEN="hunter2-hunter2")
    error = "patient 17\\ncannot allocate vector of size 9 Gb for hunter2-hunter2"
    other, report = looks(
        *(r_user, "jax", 'try(stop("patient 17 is unknown"))', "look()"),
        *(f'try(stop("{error}"))', "look()"),
    )
    assert report.serious == ["host-memory-full"]
    assert not re.search("patient|hunter2", json.dumps([other, report]))
