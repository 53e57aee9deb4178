"""build_environment(), apply_fixes(install = TRUE) and .Renviron, in real R sessions."""

import os
import pty
import subprocess

import pytest

from jaxcheck.r.tables import KERAS3_NEEDS
from r_user import has_managed_environments, r_command
from staging import cached, cpu_python, write
from wheelhouse import add_jax, add_torch, add_wheel, as_only_index

STARTS = 'cat("\\nuses", reticulate::py_config()$python)'


@pytest.fixture
def builder(r_user, tmp_path):
    add_jax(tmp_path / "wheels", "0.10.2")
    add_wheel(tmp_path / "wheels", "numpy", "1.26.4")
    r_user.env.update(as_only_index(tmp_path / "wheels"), RETICULATE_UV=str(cached("tools/bin/uv")))
    return r_user


def build(folder="env", more=""):
    small = f'python = "{cpu_python()}", expect = "cpu", keras = FALSE, quick = TRUE'
    return f'report <- jaxcheck::build_environment("{folder}", {small}{more})'


def uses(done):
    return done.stdout.rpartition("uses ")[2]


def test_this_session_and_later_ones_use_what_was_built(builder):
    python = str(builder.cwd / "it's é/bin/python")
    agreed = ", ask = FALSE, renviron = TRUE"
    done = builder.r(build("it's é", agreed), "cat(report$status)", STARTS)
    assert done.stdout.endswith(f"ok\nuses {python}"), done.stdout + done.stderr
    assert builder.r('cat(Sys.getenv("RETICULATE_PYTHON"))').stdout == python


@pytest.mark.parametrize(
    "old",
    [
        b"A=1",
        b"A=1\r\nRETICULATE_PYTHON=/old\r\n",
        b"\xef\xbb\xbf# mine\nA=1\n",
        b"A=1\nB=\xe9\\\n",
    ],
)
def test_an_existing_renviron_keeps_all_that_it_had(builder, old):
    file = write(builder.home / ".Renviron", old)
    builder.r(build(more=", ask = FALSE, renviron = TRUE"))
    later = builder.r('cat(Sys.getenv(c("A", "RETICULATE_PYTHON")))').stdout
    assert later.endswith(f"1 {builder.cwd}/env/bin/python") and file.read_bytes().startswith(old)


def test_a_renviron_in_utf_16_is_named_and_left_alone(builder):
    file = write(builder.home / ".Renviron", "A=1\n".encode("utf-16"))
    done = builder.r(build(more=", ask = FALSE, renviron = TRUE"))
    assert "UTF-16" in done.stdout and file.read_bytes() == "A=1\n".encode("utf-16")
    assert "Sys.setenv(RETICULATE_PYTHON" in done.stdout


def test_with_nobody_to_ask_it_is_an_error(builder):
    done = builder.r(f"tryCatch({build()}, jaxcheck_install_error = conditionMessage)")
    assert "ask = FALSE" in done.stdout and list(builder.cwd.iterdir()) == []


@pytest.mark.parametrize(("answers", "made"), [("n", []), ("y n", ["env"]), ("y y", ["env", "R"])])
def test_at_a_console_it_asks_twice(builder, answers, made):
    keyboard, terminal = pty.openpty()
    os.write(keyboard, "\n".join((build(), *answers.split(), "q()", "")).encode())
    command = [r_command(), "--quiet", "--no-save", "--no-readline"]
    subprocess.run(command, stdin=terminal, cwd=builder.cwd, env=builder.env, timeout=120)
    os.close(keyboard)
    os.close(terminal)
    assert os.listdir(builder.cwd) + ["R"] * (builder.home / ".Renviron").exists() == made


def test_a_session_that_has_a_python_is_told_to_restart(builder):
    builder.env["RETICULATE_PYTHON"] = cpu_python()
    done = builder.r(STARTS, build(more=", ask = FALSE"), "cat(report$snapshot$python$path)")
    assert "Restart R" in done.stdout and done.stdout.endswith("env/bin/python"), done.stderr


def test_a_dry_run_returns_its_lines(builder):
    done = builder.r(build(more=", dry_run = TRUE"), 'writeLines(report, "build.sh")')
    assert (
        os.listdir(builder.cwd) == ["build.sh"]
        and builder.run("sh", "-e", "build.sh").returncode == 0
    )
    assert (builder.cwd / "env/bin/python").exists() and "RETICULATE_PYTHON=" in done.stdout


def test_each_backend_is_checked_after_its_own_opening_lines(builder, tmp_path):
    add_torch(tmp_path / "wheels", "2.10.0")
    for name in ("keras", "tensorflow-cpu", *KERAS3_NEEDS):
        add_wheel(tmp_path / "wheels", name, "3.15.0" if name == "keras" else "2.20.0")
    builder.with_keras3()
    call = build(more=', backend = c("torch", "jax"), ask = FALSE').replace("keras = FALSE, ", "")
    each = "for (one in c(list(report), report$others))"
    done = builder.r(call, f'{each} cat(one$backend, one$snapshot$session$opening[[2]], "")')
    assert done.stdout.endswith('torch use_backend("torch") jax use_backend("jax") '), done.stderr


def test_what_py_require_adds_is_locked_and_comes_along_to_a_new_build(builder, tmp_path):
    if not has_managed_environments():
        pytest.skip("this reticulate has no py_require()")
    add_wheel(tmp_path / "wheels", "keras-tuner", "1.4")
    builder.r(build(more=", ask = FALSE, renviron = TRUE"))
    builder.env["PATH"] += f":{cached('tools/bin')}"
    report = 'jaxcheck::diagnose(quick = TRUE, expect = "cpu", keras = FALSE)'
    fix = f"jaxcheck::apply_fixes({report}, install = TRUE, ask = FALSE)"
    done = builder.r('reticulate::py_require("keras-tuner")', fix)
    lock = (builder.cwd / "env/jaxcheck-lock.txt").read_text()
    assert "\nkeras-tuner==1.4" in lock, done.stdout + done.stderr
    (builder.cwd / "env/bin/python").unlink()
    assert 'with = "keras-tuner"' in builder.r(report).stdout


def test_a_package_fix_runs_only_with_install(builder, tmp_path):
    add_wheel(tmp_path / "wheels", "jaxlib", "0.9.0")
    python = builder.cwd / "env/bin/python"
    builder.run(cpu_python(), "-m", "venv", "env")
    builder.run(python, "-m", "pip", "install", "--no-deps", "jax", "jaxlib==0.9.0")
    builder.env["RETICULATE_PYTHON"] = str(python)
    arguments, apply = "quick = TRUE, keras = FALSE", "jaxcheck::apply_fixes(report, ask = FALSE"
    report, done = builder.report(arguments, after=f"cat({apply}))")
    assert report.serious and done.stdout.endswith("apply_fixes(report, install = TRUE)\nFALSE")
    done = builder.report(arguments, after=f"cat({apply}, install = TRUE))")[1]
    assert done.stdout.endswith("TRUE") and builder.report(arguments)[0].serious == []


def test_a_session_fix_can_be_made_to_last(r_user):
    r_user.env.update(RETICULATE_PYTHON=cpu_python(), KERAS_BACKEND="Jax")
    apply = "jaxcheck::apply_fixes(report, ask = FALSE"
    report, done = r_user.report(after=f"{apply})")
    assert report.serious and "KERAS_BACKEND=jax" in done.stdout
    assert not (r_user.home / ".Renviron").exists()
    r_user.report(after=f"{apply}, renviron = TRUE)")
    assert r_user.report()[0].serious == []


@pytest.mark.cuda
@pytest.mark.parametrize("clash", ['"jaxlib<0.4.30"', '"no-such-package-anywhere"'])
def test_a_conflict_is_named_and_its_fix_builds(uv_user, clash):
    wanted = f'reticulate::py_require(c("jax>=0.6", {clash}))'
    report, _ = uv_user.report("keras = FALSE, install = TRUE", wanted)
    assert report.serious == ["requirements-conflict"] and clash.strip('"') in report.evidence
    after, _ = uv_user.report("keras = FALSE, install = TRUE", f"{wanted}\n{report.command}")
    assert after["status"] == "ok"


@pytest.mark.cuda
def test_a_date_that_leaves_no_solution(uv_user):
    wanted = 'reticulate::py_require("jax>=0.6", exclude_newer = "2024-06-01")'
    report, _ = uv_user.report("keras = FALSE, install = TRUE", wanted)
    assert "exclude_newer" in report.command
    after, _ = uv_user.report("keras = FALSE, install = TRUE", f"{wanted}\n{report.command}")
    assert after["status"] == "ok"


@pytest.mark.cuda
@pytest.mark.parametrize("where", [".Renviron", ".config/uv/uv.toml"])
def test_the_loop_is_named_at_once_and_its_fix_works(uv_user, tmp_path, where):
    del uv_user.env["UV_PYTHON_PREFERENCE"]
    ban = "UV_PYTHON_DOWNLOADS=never\n" if where == ".Renviron" else 'python-downloads = "never"\n'
    write(uv_user.home / where, ban)
    (tmp_path / "uv").mkdir()
    report, _ = uv_user.report("keras = FALSE, timeout = 30")
    assert report.serious == ["uv-python-loop"] and os.path.basename(where) in report.evidence
    done = uv_user.r(report.command.replace("ask =", "keras = FALSE, ask ="))
    assert uv_user.report("keras = FALSE")[0]["status"] == "ok", done.stdout + done.stderr


@pytest.mark.parametrize("backend", ['c("auto", "jax")', 'c("jax", NA)', "character()", '"jax,tf"'])
def test_what_is_no_list_of_backends_is_a_usage_error(builder, backend):
    call = build(more=f", backend = {backend}, dry_run = TRUE")
    assert "`backend" in builder.r(f"tryCatch({call}, jaxcheck_error = conditionMessage)").stdout
