"""What a new environment is to hold."""

import pytest

import snapshots as m
from jaxcheck.cuda.chooser import best_major, install_build, major_to_install
from jaxcheck.envs.build_messages import checked_extras
from jaxcheck.envs.recipes import for_the_administrator, python_versions, recipes
from jaxcheck.frameworks.table import case_of
from jaxcheck.model.backends import BACKENDS
from jaxcheck.model.errors import UsageError

DRIVER_535, DRIVER_470 = m.driver_version("535.183.01"), m.driver_version("470.256.02")
MACHINES = {
    "new": (m.both(), 13),
    "GTX 1080": (m.GTX_1080, 12),
    "driver 535": (DRIVER_535, 12),
    "no GPU": (m.NO_GPU, None),
    "an image for a V100": (m.both(m.NO_GPU, m.LATER, m.options(target_gpu="V100")), 12),
    "an image for 535": (m.both(m.NO_GPU, m.LATER, m.options(target_driver="535")), 12),
}


def case(backend, *changes):
    return case_of(m.machine(m.NO_PYTHON, m.facts(backend=backend), *changes))


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("name", MACHINES)
def test_the_choice_is_the_one_that_install_fixes_make(backend, name):
    change, major = MACHINES[name]
    here = case(backend, change)
    best = recipes(here)[0]
    assert best.major == (major and min(major, best_major(here)))
    fix = install_build(here, "", major_to_install(here))
    assert set(fix.actions[-1].values) <= {r.replace("-cpu", "") for r in best.requirements}


@pytest.mark.parametrize("backend", ["jax", "tensorflow"])
def test_a_gtx_1080_gets_a_cudnn_that_still_supports_it(backend):
    for recipe in recipes(case(backend, m.GTX_1080)):
        assert "nvidia-cudnn-cu12==9.10.2.*" in recipe.requirements


def test_driver_470_gets_cuda_11_or_the_truth():
    majors = {name: {r.major for r in recipes(case(name, DRIVER_470))} for name in BACKENDS}
    assert majors == {"jax": {11}, "torch": {11}, "tensorflow": set()}
    assert "from 470.256.02 to 525" in "".join(for_the_administrator(case("jax", DRIVER_470)))
    old = case("jax", DRIVER_470)
    assert "3.13" not in python_versions(old, recipes(old)[0])


def test_a_newer_driver_is_not_asked_for_where_the_gpu_is_too_old_for_it():
    assert for_the_administrator(case("jax", DRIVER_470, m.gpu(capability="3.5"))) == []


def test_an_old_reticulate_gets_a_python_and_a_numpy_that_it_can_use():
    old = case("jax", m.session(reticulate="1.28"))
    assert python_versions(old, recipes(old)[0]) == ("3.11", "3.10")
    assert {"numpy<2", "keras<3.16", "tensorflow-cpu<2.22"} <= set(recipes(old)[0].requirements)


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize(("cpu", "name"), [("x86_64", "tensorflow-cpu"), ("aarch64", "tensorflow")])
def test_the_cpu_build_of_tensorflow_is_taken_where_there_is_one(backend, cpu, name):
    names = recipes(case(backend, m.NO_GPU, m.host(machine=cpu)))[0].names
    assert [one for one in names if one.startswith("tensorflow")] == [name]


@pytest.mark.parametrize(
    "typed",
    [["a,b[x,y]>=1,<2"], ["a b[x,y]>=1,<2\r\n"], ["\ufeff'a'", '"b[x,y]>=1,<2"', "a"]],
)
def test_added_packages_as_people_type_them(typed):
    assert checked_extras(typed) == ("a", "b[x,y]>=1,<2")


@pytest.mark.parametrize("typed", [[""], ["--index-url=x"], ["a;\n-e ."], ["a"] * 101])
def test_what_is_no_package_is_refused(typed):
    with pytest.raises(UsageError):
        checked_extras(typed)


def test_the_administrator_is_told_the_last_driver_for_the_gpu():
    assert "580" in "".join(for_the_administrator(case("jax", DRIVER_470, m.GTX_1080)))
