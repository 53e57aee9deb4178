"""`jaxcheck build` with the real uv and pip, on a folder of tiny wheels."""

import functools
import os
import shutil
import signal
import subprocess
import sys

import pytest

from interrupting import until_tidy
from jaxcheck.envs.tested import tested_version as version_tested
from staging import LAUNCH, cached, cpu_python, eventually, need, site_of, write
from wheelhouse import add_jax, add_torch, add_wheel, as_only_index

SMALL = ("--no-keras", "--expect", "cpu")
YES = ("build", "new/env", *SMALL, "--yes")


@pytest.fixture
def wheels(tmp_path):
    add_jax(tmp_path / "wheels", "0.10.2")
    return tmp_path / "wheels"


@pytest.fixture(params=["uv", "ensurepip"])
def builder(request, user, wheels):
    user.env.update(as_only_index(wheels))
    if request.param == "uv":
        user.env["RETICULATE_UV"] = str(cached("tools/bin/uv"))
    user.options = ("--python", cpu_python())
    return user


def build(builder, *more, **keywords):
    return builder.jaxcheck(*YES, *builder.options, *more, **keywords)


def test_it_builds_locks_and_leaves_renviron_alone_unless_told(builder, wheels):
    add_wheel(wheels, "extra", "1.0")
    done = build(builder, "--quick", "--with", "extra")
    assert done.returncode == 0, done.stderr
    python = builder.cwd / "new/env/bin/python"
    assert f"RETICULATE_PYTHON={python}" in done.stdout and not list(builder.home.glob(".Renv*"))

    add_wheel(wheels, "extra", "2.0")
    lock = builder.cwd / "new/env/jaxcheck-lock.txt"
    script = "\n".join(line[1:] for line in lock.read_text().splitlines()[1:3])
    script = script.replace("THIS_FILE", str(lock)).replace(script.split()[0], cpu_python(), 1)
    assert builder.run("sh", "-ec", script).returncode == 0
    first, second = (
        {p.name for p in site_of(builder.cwd / name).glob("[ej]*-info")}
        for name in ("new/env", "NEW")
    )
    assert first == second and "extra-1.0.dist-info" in second


def test_without_consent_it_shows_the_plan_and_makes_nothing(builder):
    done = builder.jaxcheck("build", "env", *SMALL, *builder.options)
    assert done.returncode == 1 and "jax 0.10.2" in done.stdout and "--yes" in done.stderr
    assert list(builder.cwd.iterdir()) == []


def test_the_next_candidate_is_tried_when_the_newest_fails_its_check(builder, wheels):
    add_wheel(wheels, "jax", "99.0")  # it has no jaxlib
    done = build(builder, "--quick")
    assert done.returncode == 0, done.stdout + done.stderr
    assert "fails its check" in done.stdout
    assert "jax==0.10.2" in (builder.cwd / "new/env/jaxcheck-lock.txt").read_text()


def test_the_fallback_takes_every_package_back_and_not_only_the_framework(builder, wheels):
    add_wheel(wheels, "jax", "0.10.3", requires=["jaxlib==0.10.3", "numpy"])
    add_wheel(wheels, "jaxlib", "0.10.3")
    add_wheel(wheels, "numpy", version_tested("numpy"))
    breaks = "import os, sys; 'jaxcheck-work' in sys.prefix or os._exit(1)\n"  # once in place
    add_wheel(wheels, "numpy", "99.0", more={"breaks.pth": breaks})
    done = build(builder, "--quick")
    assert done.returncode == 0 and "fails its check" in done.stdout, done.stdout + done.stderr
    assert (
        f"numpy=={version_tested('numpy')}"
        in (builder.cwd / "new/env/jaxcheck-lock.txt").read_text()
    )


def backends_in(folder):
    lines = (folder / "jaxcheck-lock.txt").read_text().splitlines()
    return [line.split()[-1] for line in lines if line.startswith("# Backend: ")]


def test_each_backend_is_checked_and_its_pin_builds_them_all_again(builder, wheels):
    add_torch(wheels, "2.10.0")
    add_wheel(wheels, "extra", "1.0")
    done = build(builder, "--quick", "--backend", "torch", "--backend", "jax", "--with", "extra")
    assert done.returncode == 0, done.stdout + done.stderr
    assert "\nPyTorch should run on the CPU" in done.stdout
    assert "\nJAX should run on the CPU" in done.stdout
    assert builder.jaxcheck("pin", "--python", "new/env", "--quick", *SMALL).returncode == 0
    again = builder.jaxcheck("build", "again", "--pin", ".", "--quick", "--yes", *builder.options)
    assert again.returncode == 0 and "Checking JAX" in again.stdout, again.stdout + again.stderr
    assert backends_in(builder.cwd / "again") == ["torch", "jax"]
    assert "# With: extra\n" in (builder.cwd / "again/jaxcheck-lock.txt").read_text()
    more = builder.jaxcheck("build", "more", "--pin", ".", "--backend", "all", "--yes")
    assert more.returncode == 2 and "holds no tensorflow" in more.stderr


def test_a_later_backend_that_fails_its_check_brings_the_tested_releases(builder, wheels):
    add_torch(wheels, "2.10.0")
    add_wheel(wheels, "jax", "99.0")  # it has no jaxlib
    done = build(builder, "--quick", "--backend", "torch,jax")
    assert done.returncode == 0 and "fails its check" in done.stdout, done.stdout + done.stderr
    assert "jax==0.10.2" in (builder.cwd / "new/env/jaxcheck-lock.txt").read_text()


def test_a_later_backend_that_the_machine_stops_is_no_success(builder, wheels):
    add_torch(wheels, "2.10.0")
    done = build(builder, "--quick", "--backend", "torch,jax", env={"JAX_PLATFORMS": "nonsense"})
    assert done.returncode == 1 and "jax-platforms-invalid" in done.stdout
    assert "Built and checked" not in done.stdout


def test_two_cudnns_are_refused_before_anything_is_made(builder, wheels):
    for name, version, major in (("tensorflow", "2.22.0", 12), ("torch", "2.11.0", 13)):
        add_wheel(wheels, name, version, requires=[f"nvidia-cudnn-cu{major}"])
        add_wheel(wheels, f"nvidia-cudnn-cu{major}", "9.20")
    rtx_50 = ("--backend", "all", "--target-gpu", "12.0", "--no-keras", *builder.options)
    dry = builder.jaxcheck("build", "env", *rtx_50, "--dry-run")
    assert "PyTorch for the CPU, as" in dry.stdout.splitlines()[0]
    done = builder.jaxcheck("build", "env", *rtx_50, "--yes")
    assert done.returncode == 1 and "overwrite" in done.stderr, done.stdout + done.stderr
    assert list(builder.cwd.iterdir()) == []


def test_once_its_python_is_gone_the_printed_command_builds_it_again(builder, wheels):
    add_torch(wheels, "2.10.0")
    add_wheel(wheels, "extra", "1.0")
    assert build(builder, "--quick", "--backend", "torch,jax", "--with", "extra").returncode == 0
    (builder.cwd / "new/env/bin/python").unlink()
    report = builder.diagnose("new/env/bin/python", "--expect", "cpu")
    _, *words = report["findings"][0]["fixes"][0]["command"].split()
    done = builder.jaxcheck(*words, "--no-keras", "--quick", "--yes", *builder.options)
    assert done.returncode == 0, done.stdout + done.stderr
    (again,) = builder.home.glob(".virtualenvs/*")
    assert backends_in(again) == ["torch", "jax"] and (site_of(again) / "extra").exists()


@pytest.mark.parametrize("existed", [False, True])
def test_a_build_that_fails_leaves_things_as_they_were(builder, existed):
    if existed:
        (builder.cwd / "new/env").mkdir(parents=True)
    before = list(builder.cwd.rglob("*"))
    done = build(builder)  # this JAX is empty, so it cannot compute
    assert done.returncode == 1 and "No environment worked" in done.stderr
    assert list(builder.cwd.rglob("*")) == before and list(builder.tmp.iterdir()) == []


def test_a_fault_of_the_machine_does_not_condemn_the_environment(builder):
    done = build(builder, "--quick", env={"JAX_PLATFORMS": "nonsense"})
    assert done.returncode == 1 and "jax-platforms-invalid" in done.stdout
    assert (builder.cwd / "new/env/bin/python").exists()


def test_packages_that_conflict_are_named_before_anything_is_made(builder, wheels):
    add_wheel(wheels, "left", "1.0", requires=["right>1"])
    add_wheel(wheels, "right", "1.0")
    add_wheel(wheels, "right", "2.0")
    done = build(builder, "--with", "left", "--with", "right<2")
    assert "left and right<2 cannot be installed together" in done.stderr
    assert done.returncode == 1 and list(builder.cwd.iterdir()) == []


@pytest.mark.parametrize("content", ["env/pyvenv.cfg", "env/.hidden", "env"])
def test_a_folder_that_holds_anything_is_left_alone(user, content):
    mine = write(user.cwd / content, "mine")
    done = user.jaxcheck("build", "env", "--yes")
    assert done.returncode == 2 and [p for p in user.cwd.rglob("*") if p.is_file()] == [mine]


def interrupt_a_build(builder, wheels, how, meanwhile=lambda: None):
    add_jax(wheels, "0.10.3", "import time; open('began', 'w').close(); time.sleep(100)")
    command = [sys.executable, "-c", LAUNCH, "build", "env", *SMALL, "--yes", *builder.options]
    # A test run in the background has Ctrl-C switched off, and would pass that on.
    listening = functools.partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    process = subprocess.Popen(command, cwd=builder.cwd, env=builder.env, preexec_fn=listening)
    try:
        assert any(eventually((builder.cwd / "began").exists) for _ in range(5))
        meanwhile()
        process.send_signal(how)
        assert process.wait(30) != 0
    finally:
        process.kill()


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGKILL])
def test_an_interrupted_build_leaves_the_users_folder_and_files(builder, wheels, how):
    folder = builder.cwd / "env"
    folder.mkdir()
    saved = [folder / "notes.txt", folder / "bin/mine.sh"]
    interrupt_a_build(builder, wheels, how, lambda: [write(path, "mine") for path in saved])
    until_tidy(folder)
    assert set(folder.rglob("*")) == {*saved, folder / "bin"}


def test_what_is_built_does_not_know_that_it_was_moved(builder):
    assert build(builder, "--quick").returncode == 0
    prefix = builder.cwd / "new/env"
    scripts = (p for p in (*prefix.glob("bin/*"), prefix / "pyvenv.cfg") if not p.is_symlink())
    assert not [path for path in scripts if b".jaxcheck" in path.read_bytes()]
    active = '. new/env/bin/activate; echo "$VIRTUAL_ENV" $PS1; python -c "import jax"'
    assert builder.run("bash", "-ec", active).stdout.split() == [str(prefix), "(env)"]


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_an_interrupted_build_leaves_nothing(builder, wheels, how):
    interrupt_a_build(builder, wheels, how)
    assert eventually(lambda: not (builder.cwd / "env").exists())
    assert eventually(lambda: list(builder.tmp.iterdir()) == [])


def isolated(user, preparation, *arguments):
    """With no network."""
    unshare = [need(shutil.which("unshare"), "unshare"), "--mount", "--net"]
    unshare += ["--map-root-user"] * bool(os.geteuid())
    need(user.run(*unshare, "true").returncode == 0, "root or user namespaces")
    script = f'{preparation}; "$@"; status=$?; ls -A new; exit $status'
    return user.run(*unshare, "sh", "-c", script, "sh", sys.executable, "-c", LAUNCH, *arguments)


def test_a_full_disk_is_named(builder, wheels):
    add_jax(wheels, "0.10.3", ballast=60_000_000)
    small_disk = "mkdir new; mount -t tmpfs -o size=40m none new"
    done = isolated(builder, small_disk, *YES, *builder.options)
    assert done.returncode == 1 and "disk is full" in done.stderr
    assert "env" not in done.stdout.splitlines()


def test_no_network_is_named_and_a_dry_run_needs_none(builder):
    online = {k: v for k, v in builder.env.items() if k not in ("UV_CONFIG_FILE", "PIP_NO_INDEX")}
    offline, builder.env = builder.env, {**online, "PIP_FIND_LINKS": "", "UV_HTTP_RETRIES": "0"}
    done = isolated(builder, "mkdir new", *YES, *builder.options)
    assert done.returncode == 1 and "Check the network" in done.stderr

    dry = isolated(builder, "true", "build", "my $env's", *SMALL, "--dry-run", *builder.options)
    assert dry.returncode == 0 and os.listdir(builder.cwd) == ["new"]
    builder.env = offline
    ran = builder.run("sh", "-ec", dry.stdout + '"$RETICULATE_PYTHON" -c "import jax"')
    assert ran.returncode == 0, ran.stderr
