import shutil
from pathlib import Path

import pytest

from staging import cached, clone, cpu_python


@pytest.fixture
def working(user, tmp_path, installer_env):
    """A copy of a real environment with JAX and Keras, whose user has uv."""
    user.env.update(installer_env, KERAS_BACKEND="jax")
    user.env["PATH"] += f":{cached('tools/bin/uv').parent}"
    yield clone(Path(cpu_python()).parents[1], tmp_path / "an env")
    shutil.rmtree(tmp_path / "an env", ignore_errors=True)


@pytest.fixture
def change(user, working):
    def run(verb, *packages):
        exactly = ["--no-deps"] if verb == "install" else []
        done = user.run("uv", "pip", verb, *exactly, "--python", working, *packages)
        assert done.returncode == 0, done.stderr

    return run
