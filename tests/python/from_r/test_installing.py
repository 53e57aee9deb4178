"""jaxcheck installs outside the checkout, and runs from there."""

import subprocess
import sys

import pytest

from r_user import r_command
from staging import ROOT, cpu_python, write

pytestmark = pytest.mark.cuda


@pytest.fixture
def repository(tmp_path):
    """The working tree, as a git repository of its own."""
    copy = tmp_path / "repository"
    names = subprocess.check_output(
        ["git", "ls-files", "-co", "--exclude-standard"], cwd=ROOT, text=True
    )
    for name in filter(lambda name: (ROOT / name).is_file(), names.splitlines()):
        write(copy / name, (ROOT / name).read_bytes())
    identity = ("-c", "user.name=test", "-c", "user.email=test@example.org")
    for words in (("init",), ("add", "."), (*identity, "commit", "-m", "test")):
        subprocess.run(["git", *words], cwd=copy, check=True, capture_output=True)
    return copy


@pytest.mark.parametrize("source", ["tarball", "git"])
def test_the_r_package_installs_outside_the_checkout(r_user, repository, source):
    library = r_user.home / "library"
    library.mkdir()
    r_user.env.update(R_LIBS=f"{library}:{r_user.env['R_LIBS']}", RETICULATE_PYTHON=cpu_python())
    install = (
        f'remotes::install_git("file://{repository}", force = TRUE, upgrade = "never", git = '
        '"external")'
    )
    if source == "tarball":
        assert (
            r_user.run(r_command(), "CMD", "build", "--no-build-vignettes", repository).returncode
            == 0
        )
        install = 'install.packages(Sys.glob("jaxcheck_*.tar.gz"), repos = NULL)'
    report, done = r_user.report("keras = FALSE", install, 'cat(system.file(package = "jaxcheck"))')
    assert report["status"] == "ok" and done.stdout.endswith(f"{library}/jaxcheck")


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_the_command_installs_outside_the_checkout(user, repository, installer_env, source):
    user.env.update(installer_env)
    user.run(sys.executable, "-m", "venv", "tool")
    target = f"git+file://{repository}"
    if source == "wheel":
        user.run("tool/bin/pip", "wheel", repository)
        target = next(user.cwd.glob("jaxcheck-*.whl"))
    user.run("tool/bin/pip", "install", target)
    done = user.run("tool/bin/jaxcheck", "--python", cpu_python())
    assert done.returncode == 0 and "JAX will run on the CPU" in done.stdout
