import os
import sys

import pytest

from jaxcheck.model.options import Options
from jaxcheck.model.subject import Subject
from jaxcheck.system.children import Children
from jaxcheck.system.interpreter import describe_python
from staging import write


@pytest.mark.parametrize("layout", ["bin/python", "Scripts/python.exe", "python.exe"])
def test_the_base_is_the_environment_wherever_its_python_lies(tmp_path, layout):
    prefix = tmp_path / "envs/r-keras"
    path = str(write(prefix / layout, f'#!/bin/sh\nexec "{sys.executable}" "$@"\n', 0o755))
    subject = Subject(env=dict(os.environ), launch_env={}, cwd=str(tmp_path), python=path)
    with Children() as children:
        python = describe_python(path, subject, Options(), children).python
    assert python.base_prefix == str(prefix)


def test_a_lock_file_that_an_editor_has_saved_keeps_its_backends(user, tmp_path):
    user.run(sys.executable, "-m", "venv", "--without-pip", tmp_path / "env")
    lines = "# Backend: jax ", "# Backend: torch", "# With: keras-hub\t", "jax==0.10.2"
    (tmp_path / "env/jaxcheck-lock.txt").write_bytes("\r\n".join(lines).encode("utf-16"))
    python = user.diagnose(tmp_path / "env", "--quick")["snapshot"]["python"]
    assert (python["built_for"], python["built_with"]) == (["jax", "torch"], ["keras-hub"])
