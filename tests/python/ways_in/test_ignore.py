"""`ignore` and the project's file, through the command, Python and R."""

import json
import os

import pytest

import jaxcheck
from r_user import rscript
from staging import BUSY_3090, Report, cached, cpu_python, need, write

FILE = ".jaxcheck-ignore"
# A warning on any machine: JAX never reads this name.
SLIP, UNREAD = {"JAX_PLATFORM": "cpu"}, "variable-not-read"


def ignorers(user, *arguments):
    report = user.diagnose(cpu_python(), "--quick", *arguments, env=SLIP)
    return report["status"], [f.get("ignored_by") for f in report["findings"] if f["id"] == UNREAD]


def test_an_ignored_warning_passes_a_strict_check_and_is_still_shown(user):
    strict = ("--python", cpu_python(), "--quick", "--error-on", "warning")
    assert user.jaxcheck(*strict, env=SLIP).returncode == 1
    done = user.jaxcheck(*strict, "--ignore", f"no-gpu,{UNREAD}", "--ignore", "", env=SLIP)
    assert done.returncode == 0 and done.stdout.startswith("i JAX should run on the CPU")
    assert f"(a warning, ignored by the argument) [{UNREAD}]" in " ".join(done.stdout.split())
    table = user.jaxcheck(*strict, "--ignore", UNREAD, "--backend", "all", env=SLIP).stdout
    assert table.startswith("i jax") and "ignored by the argument" in " ".join(table.split())


@pytest.mark.parametrize(
    "given",
    [
        " [Variable_Not_Read] ",
        "“variable not read”",
        "`no-gpu` 'variable-not-read'",
        ["no-gpu", UNREAD],
        {UNREAD},
    ],
)
def test_ids_as_people_paste_them(given):
    report = jaxcheck.diagnose(cpu_python(), quick=True, env=SLIP, ignore=given)
    assert [finding.id for finding in report.lowered] == [UNREAD]


def test_a_former_id_stands_for_todays():
    report = jaxcheck.diagnose(cpu_python(), quick=True, ignore="keras-backend-not-jax")
    assert report.snapshot.options.ignore == ("keras-backend-other",)


def test_an_unknown_id_is_refused_with_its_place_before_anything_is_built(user):
    done = user.jaxcheck("--ignore", "variable-not-red")
    assert done.returncode == 2 and f"Did you mean {UNREAD}" in done.stderr
    path = write(user.cwd / FILE, f"# ours\n{UNREAD}\nno-gpus\n")
    done = user.jaxcheck("build", "env", "--dry-run")
    assert done.returncode == 2 and f"{path}:3: there is no finding 'no-gpus'" in done.stderr


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_the_file_is_found_from_a_subfolder_and_the_argument_adds_to_it(user, encoding):
    text = f"# Décidé en mai\r\n\r\n{UNREAD}  # our launcher reads it\r\n{UNREAD}\r\n"
    path = write(user.cwd / FILE, text.encode(encoding))
    user.cwd = write(user.cwd / "tests/testthat/a.R", "").parent
    assert ignorers(user, "--ignore", "no-gpu") == ("ok", [f"{path}:3"])


@pytest.mark.parametrize("boundary", ["repository", "home", "temporary folder"])
def test_a_file_beyond_the_project_is_not_obeyed(user, tmp_path, boundary):
    outer = tmp_path / "outer"
    path = write(outer / FILE, UNREAD)
    user.cwd = write(outer / "inner/work/a.py", "").parent
    assert ignorers(user) == ("ok", [f"{path}:1"])
    if boundary == "repository":
        write(outer / "inner/.git", "gitdir: elsewhere")
    elif boundary == "home":
        user.env["HOME"] = str(outer / "inner")
    else:
        outer.chmod(0o1777)
    assert ignorers(user) == ("warning", [None])


def test_in_a_temporary_folder_only_your_own_file_is_obeyed(user):
    need(os.geteuid() == 0, "root")
    path = write(user.cwd / FILE, UNREAD)
    user.cwd.chmod(0o1777)
    assert ignorers(user) == ("ok", [f"{path}:1"])
    os.chown(path, 12345, 12345)
    assert ignorers(user) == ("warning", [None])


def test_a_file_that_is_too_large_or_would_block_is_refused(user):
    path = write(user.cwd / FILE, "#" * (64 << 10) + "\n")
    assert f"{path} is over 64 KiB" in user.jaxcheck("--quick").stderr
    path.unlink()
    os.mkfifo(path)
    assert f"{path} is not a file" in user.jaxcheck("--quick").stderr


def test_a_saved_report_keeps_its_own_list_whatever_the_readers_project_says(user):
    for name, ids in (("lax", UNREAD), ("strict", "")):
        report = user.diagnose(cpu_python(), "--quick", "--ignore", ids, env=SLIP)
        write(user.cwd / f"{name}.json", json.dumps(report))
    for text in (UNREAD, "no-such-id"):
        write(user.cwd / FILE, text)
        done = user.jaxcheck("compare", "lax.json", "strict.json", "--format", "json")
        groups = {
            group["members"][0]: group["status"] for group in json.loads(done.stdout)["groups"]
        }
        assert groups == {"lax.json": "ok", "strict.json": "warning"}


def test_fix_leaves_an_ignored_setting_alone_even_if_it_stays_an_error(user):
    profile = write(user.home / ".profile", "export JAX_PLATFORMS=CPU\n")
    fix = ("fix", "--yes", "--python", cpu_python(), "--quick")
    done = user.jaxcheck(*fix, "--ignore", "jax-platforms-invalid", env={"JAX_PLATFORMS": "CPU"})
    assert (done.returncode, profile.read_text()) == (1, "export JAX_PLATFORMS=CPU\n")
    assert done.stdout.startswith("✖ JAX will not start.")
    user.jaxcheck(*fix, env={"JAX_PLATFORMS": "CPU"})
    assert profile.read_text() != "export JAX_PLATFORMS=CPU\n"


def test_a_strict_pin_accepts_an_ignored_warning(user):
    pin = ("pin", "--python", cpu_python(), "--quick", "--error-on", "warning")
    assert user.jaxcheck(*pin, env=SLIP).returncode == 1
    write(user.cwd / FILE, UNREAD)
    assert user.jaxcheck(*pin, env=SLIP).returncode == 0
    assert (user.cwd / "jaxcheck-pin.json").exists()


def test_the_joint_plan_leaves_the_ignored_setting_out(user):
    env = {**SLIP, "JAX_PLATFORMS": "CPU", "JAX_ENABLE_X64": "maybe"}
    report = user.diagnose(cpu_python(), "--no-keras", "--ignore", UNREAD, env=env)
    assert report["plan"]["verified"]
    assert {a["name"] for a in report["plan"]["actions"]} == {"JAX_PLATFORMS", "JAX_ENABLE_X64"}
    (ignored,) = (finding for finding in report["findings"] if finding["id"] == UNREAD)
    assert not any(fix["trial"] for fix in ignored["fixes"])


def test_trials_still_show_what_lies_behind_an_ignored_cause(user):
    site = write(user.home / "site/sitecustomize.py", BREAKS_WITHOUT_IT).parent
    env = {**SLIP, "PYTHONPATH": str(site)}
    report = user.diagnose(cpu_python(), "--no-keras", "--ignore", UNREAD, env=env)
    behind = report["findings"][-1]
    assert (report["status"], report["plan"], behind["revealed"]) == ("ok", None, True)
    assert (behind["severity"], behind["would_be"]) == ("note", "error")


BREAKS_WITHOUT_IT = """import os
if "JAX_PLATFORM" not in os.environ: os.environ["JAX_ENABLE_X64"] = "maybe"
"""


def test_a_cause_that_only_trials_find_is_not_lost_with_its_symptom(user, scripted_jax):
    python = scripted_jax("import os\nif 'ODD' in os.environ: raise OSError('no')")
    symptom = user.diagnose(python, "--no-trials", env={"ODD": "1"}).first["id"]
    report = user.diagnose(python, "--ignore", symptom, env={"ODD": "1"})
    assert (report["status"], report.first["id"]) == ("error", "variable-breaks-jax")


def test_the_command_hands_both_lists_to_r(r_user):
    path = write(r_user.cwd / FILE, "no-gpu\n")
    write(r_user.cwd / "a.R", 'reticulate::import("jax")\n')
    r_user.env["PATH"] = f"{os.path.dirname(rscript())}:{r_user.env['PATH']}"
    env = {**SLIP, "RETICULATE_PYTHON": cpu_python()}
    options = ("--script", "a.R", "--quick", "--format", "json", "--ignore", UNREAD)
    report = Report(json.loads(r_user.jaxcheck(*options, env=env).stdout))
    assert [f["id"] for f in report["findings"] if f.get("would_be")] == [UNREAD]
    assert report["snapshot"]["options"]["project_ignores"] == {"no-gpu": f"{path}:1"}


@pytest.mark.cuda
def test_a_chosen_fraction_and_a_chosen_cpu_on_a_gpu(gpu_user):
    gpu_user.gpu, python = BUSY_3090, cached("envs/cuda12/bin/python")
    write(gpu_user.cwd / FILE, "memory-overcommitted\njax-platforms-cpu\n")
    report = gpu_user.diagnose(python, "--quick", env={"XLA_PYTHON_CLIENT_MEM_FRACTION": "0.98"})
    assert (report["status"], report["device"]) == ("ok", "gpu")
    assert report.stage("memory")["status"] == "warning"
    env = {"JAX_PLATFORMS": "cpu", "XLA_PYTHON_CLIENT_PREALOCATE": "false"}
    report = gpu_user.diagnose(python, "--no-keras", env=env)
    assert (report.serious, report["device"]) == ([UNREAD], "cpu")
    assert report.first["fixes"][0]["verified"] and report.stage("backend")["status"] == "failed"
