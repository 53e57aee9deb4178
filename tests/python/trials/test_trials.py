"""Fixes that are tried, and causes that no rule knows."""

import random

import pytest

from jaxcheck.model.subject import Subject
from jaxcheck.system.halving import OutOfTrialsError, smallest_that
from jaxcheck.trials.bisect import bisect_variables
from staging import cpu_python, write

NOISE = {f"NOISE_{n:03}": "1" for n in range(95)}


def failing_if(condition):
    return (
        "import os\nopen(os.path.expanduser('~/runs'), 'a').write('x')\nenv = os.environ\nif "
        f"{condition}: raise OSError('no')\nclass Device: platform = device_kind = 'cpu'\ndef "
        "devices(): return [Device]\n"
    )


def test_the_smallest_set_is_found():
    pick = random.Random(1)
    for _ in range(200):
        culprits = set(pick.sample(range(100), pick.randint(1, 3)))
        assert set(smallest_that(range(100), culprits.issubset)) == culprits


def test_one_culprit_among_100_takes_at_most_12_rehearsals(user, scripted_jax):
    write(user.home / ".profile", "export NOISE_041=1\n")
    report = user.diagnose(scripted_jax(failing_if("'NOISE_041' in env")), env=NOISE)
    assert report.first["id"] == "variable-breaks-jax" and ".profile:1" in report.evidence
    assert (report.command, report.first["fixes"][0]["verified"]) == ("unset NOISE_041", True)
    # This stand-in cannot compute, so one more rehearsal asks whether a variable is why.
    assert len((user.home / "runs").read_text()) - 1 <= 12


def test_two_that_fail_only_together_and_one_entry_of_a_path(user, scripted_jax):
    python = scripted_jax(failing_if("'MY_TOKEN' in env and '/bad' in env.get('PLUGIN_PATH', '')"))
    report = user.diagnose(
        python, env={"MY_TOKEN": "hunter2hunter2", "PLUGIN_PATH": "/a:/bad:/b", **NOISE}
    )
    assert report.first["title"] == "MY_TOKEN and PLUGIN_PATH make JAX fail"
    assert "export PLUGIN_PATH=/a:/b" in [
        fix["command"] for fix in report.first["fixes"] if fix["verified"]
    ]
    assert "hunter2" not in str(report)


def test_what_was_ruled_out_is_said(user, scripted_jax):
    report = user.diagnose(scripted_jax(failing_if("True")))
    assert report.serious == ["import-failed"]
    assert "OSError: no" in report.evidence and "Ruled out" in report.evidence


def test_no_trials(user, scripted_jax):
    user.diagnose(scripted_jax(failing_if("True")), "--no-trials")
    assert (user.home / "runs").read_text() == "x"


def test_a_fix_that_does_not_get_past_the_failure_is_not_verified(user, scripted_jax):
    python = scripted_jax("def devices(): raise OSError('no')")
    fix = user.diagnose(python, env={"JAX_PLATFORMS": "CPU"}).first["fixes"][0]
    assert fix["verified"] is None and "it stops at" in fix["trial"]


def test_an_assigned_gpu_is_never_got_round():
    env = {
        "CUDA_VISIBLE_DEVICES": "",
        "NVIDIA_VISIBLE_DEVICES": "none",
        "SLURM_JOB_ID": "1",
        "A": "1",
    }
    seen = []
    bisect_variables(Subject(env, env, "/", "python"), lambda s: seen.append(s.env) or "A" in s.env)
    assert seen and all({**tried, "A": "1"} == env for tried in seen)


def test_the_limit_leaves_the_remaining_suspects():
    budget = iter(range(4))

    def still_fails(subject):
        if next(budget, None) is None:
            raise OutOfTrialsError
        return "NOISE_041" in subject.env

    result = bisect_variables(Subject(NOISE, NOISE, "/", "python"), still_fails)
    names = [culprit.name for culprit in result.culprits]
    assert not result.complete and "NOISE_041" in names and len(names) < 15


@pytest.mark.parametrize("shell", ["bash", "fish"])
def test_layers_end_in_one_block_that_works_when_pasted(user, shell):
    env = {"JAX_PLATFORMS": "CPU", "XLA_FLAGS": "--xla_never_existed=1", "SHELL": f"/bin/{shell}"}
    report = user.diagnose(cpu_python(), env=env)
    assert set(report.serious) == {"jax-platforms-invalid", "xla-flags-invalid"}
    assert report["plan"]["verified"] is True
    assert user.real_device(cpu_python(), "", shell, env) == "none"
    assert user.real_device(cpu_python(), report["plan"]["command"], shell, env) == "cpu"
