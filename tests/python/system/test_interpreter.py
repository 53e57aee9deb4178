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
    with Children(str(tmp_path)) as children:
        python = describe_python(path, subject, Options(), children).python
    assert python.base_prefix == str(prefix)
