"""The conflicts that are predicted offline, against what uv resolves for each system."""

import datetime
import os

import pytest

import snapshots as m
from jaxcheck.envs.conflicts import Question, search, uv_resolver
from jaxcheck.envs.installing import Runner
from jaxcheck.envs.recipes import python_versions, recipes
from jaxcheck.envs.tools import ONLY_BINARY
from jaxcheck.frameworks.table import case_of
from jaxcheck.model.backends import BACKENDS
from jaxcheck.model.snapshot import Host, Session
from jaxcheck.r.conflicts import known_conflict
from jaxcheck.system.children import Children
from staging import cached

pytestmark = pytest.mark.cuda

KERAS3 = ("numpy", "keras", "pydot", "scipy", "pandas", "Pillow", "ipython")
HOSTS = {
    "x86_64-pc-windows-msvc": Host(system="Windows", machine="AMD64"),
    "x86_64-apple-darwin": Host(system="Darwin", machine="x86_64"),
    "aarch64-apple-darwin": Host(system="Darwin", machine="arm64", apple_silicon=True),
    "aarch64-manylinux_2_28": Host(system="Linux", machine="aarch64"),
    "x86_64-manylinux_2_28": Host(system="Linux", machine="x86_64"),
}
WINDOWS, INTEL_MAC, APPLE_SILICON, ARM, LINUX = HOSTS
# What keras3 1.5.1 adds on each, and whether that conflicts on Python 3.13.
ASKED = [
    (WINDOWS, ("tensorflow", "numpy<2"), True),
    (WINDOWS, ("tensorflow", "jax"), False),
    (INTEL_MAC, ("tensorflow",), True),
    (INTEL_MAC, ("tensorflow", "jax"), True),
    (APPLE_SILICON, ("tensorflow",), False),
    (APPLE_SILICON, ("tensorflow", "tensorflow-metal"), True),
    (ARM, ("tensorflow-cpu", "jax[cpu]"), True),
    (LINUX, ("tensorflow-cpu", "jax[cpu]"), False),
]


@pytest.fixture
def resolver_for(tmp_path):
    with Children() as children:
        yield lambda platform: uv_resolver(
            str(cached("tools/bin/uv")),
            Runner({**os.environ, "MACOSX_DEPLOYMENT_TARGET": "14.0"}, str(tmp_path), children),
            *ONLY_BINARY,
            f"--python-platform={platform}",
        )


@pytest.mark.parametrize(("platform", "added", "conflicts"), ASKED)
def test_the_prediction_is_right_and_its_fix_resolves(resolver_for, platform, added, conflicts):
    resolve, asked = resolver_for(platform), Question((*KERAS3, *added), "3.13")
    session = Session(reticulate="1.46.0", requirements=asked.requirements)
    predicted = known_conflict(HOSTS[platform], session)
    assert (predicted is not None, resolve(asked) is None) == (conflicts, conflicts)
    if predicted:
        kept = [line for line in asked.requirements if line not in predicted.removed]
        assert resolve(Question((*kept, *predicted.added), predicted.new_python or "3.13"))
        found = search(asked, resolve, datetime.date.today())
        assert (found.new_python, found.removed) == (predicted.new_python, predicted.removed)
    on_3_12 = known_conflict(HOSTS[platform], session._replace(uv_python="3.12.4"))
    assert (on_3_12 is None) == (resolve(asked._replace(python="3.12")) is not None)


def test_a_date_that_is_too_early_is_lifted(resolver_for):
    asked = Question(("jax>=0.5",), "3.12", "2024-06-01")
    assert search(asked, resolver_for(LINUX), datetime.date.today()).new_date == ""


@pytest.mark.parametrize("capability", ["6.1", "8.6", "12.0"])
@pytest.mark.parametrize("backends", [("jax", "tensorflow"), ("jax", "torch"), BACKENDS])
def test_the_backends_that_share_cuda_have_a_solution_with_one_cudnn(
    resolver_for, capability, backends
):
    case = case_of(m.machine(m.NO_PYTHON, m.gpu(capability=capability)))
    sharing = [name for name in backends if name not in recipes(case, (), backends)[0].without_cuda]
    pins = resolver_for(LINUX)(Question(recipes(case, (), sharing)[0].requirements, "3.12"))
    assert pins and sum(name.startswith("nvidia-cudnn") for name in pins) == 1


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("platform", HOSTS)
def test_a_build_has_a_solution_on_every_system(resolver_for, platform, backend):
    case = case_of(m.machine(m.NO_PYTHON, m.NO_GPU, m.facts(backend=backend, host=HOSTS[platform])))
    recipe = next(recipe for recipe in recipes(case) if not recipe.has_own_index)
    pins = resolver_for(platform)(Question(recipe.requirements, python_versions(case, recipe)[0]))
    assert pins and backend in "".join(pins)
