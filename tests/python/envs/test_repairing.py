"""`jaxcheck fix --install` with the real pip, on a folder of tiny wheels."""

import shutil
import signal
import subprocess
import sys
import tempfile

import pytest

from interrupting import ENDINGS, Bystander, contents, until_tidy
from r_user import RUser
from staging import LAUNCH, ROOT, cpu_python, eventually, site_of, write
from wheelhouse import add_jax, add_wheel, as_only_index

FIX = ("fix", "--quick", "--no-keras", "--expect", "cpu", "--python")


@pytest.fixture
def mismatched(user, tmp_path):
    """An environment whose jaxlib is older than its jax asks for."""
    wheels = tmp_path / "wheels"
    add_jax(wheels, "0.10.2")
    add_wheel(wheels, "jaxlib", "0.9.0")
    user.env.update(as_only_index(wheels))
    assert user.run(cpu_python(), "-m", "venv", "env").returncode == 0
    python = user.cwd / "env/bin/python"
    done = user.run(python, "-m", "pip", "install", "--no-deps", "jax", "jaxlib==0.9.0")
    assert done.returncode == 0, done.stderr
    return python


def files_of(python):
    paths = (p for p in python.parents[1].rglob("*") if p.is_file() and p.suffix != ".pyc")
    return {path: path.read_bytes() for path in paths}


def test_a_fix_that_helps_is_kept_and_the_old_versions_are_recorded(user, mismatched):
    done = user.jaxcheck(*FIX, mismatched, "--install", "--yes")
    assert done.returncode == 0 and "jaxlib 0.9.0 to 0.10.2" in done.stdout
    assert "jaxlib==0.9.0" in (user.cwd / "env/jaxcheck-before.txt").read_text()
    assert user.diagnose(mismatched, "--quick", "--no-keras")["status"] == "ok"
    assert not list(user.cwd.glob("env/.jaxcheck*"))


@pytest.mark.parametrize("options", [("--yes",), ("--install",)])
def test_nothing_is_installed_without_both_the_wish_and_consent(user, mismatched, options):
    before = files_of(mismatched)
    done = user.jaxcheck(*FIX, mismatched, *options)
    assert done.returncode == 1 and files_of(mismatched) == before
    assert ({"--yes", "--install"} - set(options)).pop() in done.stdout + done.stderr


def add_useless_jaxlib(wheels):
    """It installs, and then passes for one that is too new."""
    stray = {"jaxlib-0.11.0.egg-info/PKG-INFO": "Name: jaxlib\nVersion: 0.11.0\n"}
    add_wheel(wheels, "jaxlib", "0.10.2", more=stray)


@pytest.mark.parametrize("trouble", ["did not help", "installer failed"])
def test_a_fix_that_gains_nothing_is_undone(user, mismatched, tmp_path, trouble):
    add_useless_jaxlib(tmp_path / "wheels")
    if trouble == "installer failed":
        add_wheel(tmp_path / "wheels", "jaxlib", "0.10.2", requires=["absent"])
    before = files_of(mismatched)
    done = user.jaxcheck(*FIX, mismatched, "--install", "--yes")
    assert done.returncode == 1 and trouble in done.stderr and "put back" in done.stderr
    assert files_of(mismatched) == before


def test_a_system_python_is_refused(user):
    done = user.jaxcheck(*FIX, "/usr/bin/python3", "--install", "--yes")
    assert (
        done.returncode == 1 and "jaxcheck build" in done.stderr and "will run" not in done.stdout
    )


def cut_short(user, python, step, ending):
    """At that one of its changes to jaxlib's files in the environment itself."""
    in_place = "lambda what: 'os.link' not in what and 'jaxlib' in what.split('work/copy/')[-1]"
    hook = f"import sys; sys.path.append({str(ROOT / 'tests/python')!r}); import interrupting"
    code = f"{hook}; interrupting.end_at({step}, {ending!r}, {in_place}); {LAUNCH}"
    return user.run(sys.executable, "-c", code, *FIX, python, "--install", "--yes")


@pytest.mark.parametrize("ending", ENDINGS)
@pytest.mark.parametrize("linked", [False, True])
def test_a_repair_that_is_cut_short_loses_nothing(user, mismatched, tmp_path, ending, linked):
    prefix = mismatched.parents[1]
    site = site_of(prefix)
    if linked:
        site.symlink_to(shutil.move(site, tmp_path / "elsewhere"))
    before = contents(prefix)
    with Bystander(prefix, prefix / "bin", site) as bystander:
        assert cut_short(user, mismatched, 12, ending).returncode in (130, -ENDINGS[ending])
        if ending == "power cut":
            report = user.diagnose(mismatched, "--quick", "--no-keras")
            assert (report["status"], report.serious) == ("error", ["change-unfinished"])
            unasked = user.jaxcheck(*FIX, mismatched)
            assert "cut short" in unasked.stdout and "--yes" in unasked.stderr
            assert "put back" in user.jaxcheck(*FIX, mismatched, "--yes").stdout
        until_tidy(prefix)
    assert contents(prefix) == before and not bystander.lost()


def test_site_packages_on_another_disk_ends_with_one_jaxlib(user, mismatched):
    site = site_of(mismatched.parents[1])
    with tempfile.TemporaryDirectory(dir="/dev/shm") as elsewhere:
        site.symlink_to(shutil.move(site, elsewhere))
        assert "0.9.0 to 0.10.2" in user.jaxcheck(*FIX, mismatched, "--install", "--yes").stdout
        assert [path.name for path in site.glob("jaxlib-*")] == ["jaxlib-0.10.2.dist-info"]


def test_r_offers_to_finish_the_undo(user, mismatched, tmp_path):
    before, r_user = contents(mismatched.parents[1]), RUser(tmp_path / "r")
    cut_short(user, mismatched, 12, "power cut")
    r_user.env["RETICULATE_PYTHON"] = str(mismatched)
    report, _ = r_user.report("quick = TRUE")
    done = r_user.r(report.command[:-1] + ", ask = FALSE)")
    assert contents(mismatched.parents[1]) == before, done.stdout + done.stderr


@pytest.fixture
def paused(user, mismatched, tmp_path):
    """A repair that has installed a jaxlib that does not help, and is about to check it."""
    add_useless_jaxlib(tmp_path / "wheels")
    wait = (
        "import os; os.path.isdir('env/.jaxcheck-work/old') and not os.path.exists('began') "
        "and open('began', 'w') and os.system('until [ -e go ]; do sleep 0.1; done')"
    )
    write(site_of(mismatched.parents[1]) / "wait.pth", wait + "\n")
    command = [sys.executable, "-c", LAUNCH, *FIX, mismatched, "--install", "--yes"]
    with subprocess.Popen(command, cwd=user.cwd, env=user.env) as process:
        assert any(eventually((user.cwd / "began").exists) for _ in range(3))
        yield process
        process.kill()


def test_a_package_that_is_installed_meanwhile_stays(user, mismatched, tmp_path, paused):
    add_wheel(tmp_path / "wheels", "extra", "1.0")
    assert user.run(mismatched, "-m", "pip", "install", "extra").returncode == 0
    write(user.cwd / "go", "")
    assert paused.wait(60) == 1
    frozen = user.run(mismatched, "-m", "pip", "freeze").stdout.split()
    assert frozen == ["extra==1.0", "jax==0.10.2", "jaxlib==0.9.0"]


def test_a_second_repair_is_refused_while_the_first_runs(user, mismatched, paused):
    second = user.jaxcheck(*FIX, mismatched, "--install", "--yes")
    assert second.returncode == 1 and "Another jaxcheck is changing" in second.stderr
    paused.send_signal(signal.SIGTERM)
    assert paused.wait(60) != 0
    assert "jaxlib==0.9.0" in user.run(mismatched, "-m", "pip", "freeze").stdout


LOCK = "# To build it again\njax==0.10.2\njaxlib==0.9.0\n"


@pytest.mark.parametrize("helps", [True, False])
def test_the_lock_file_follows_the_environment(user, mismatched, tmp_path, helps):
    lock = write(user.cwd / "env/jaxcheck-lock.txt", LOCK)
    if not helps:
        add_useless_jaxlib(tmp_path / "wheels")
    user.jaxcheck(*FIX, mismatched, "--install", "--yes")
    assert lock.read_text().startswith(LOCK.replace("0.9.0", "0.10.2") if helps else LOCK)
