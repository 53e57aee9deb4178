"""Which of several backends get CUDA in one environment, and the remedies that repeat its build."""

import itertools

import pytest

import snapshots as m
from faults import absent, script
from jaxcheck import explain_log
from jaxcheck.api import checked_backends
from jaxcheck.cuda.chooser import majors_that_run
from jaxcheck.envs.conflicts import smallest_conflict
from jaxcheck.envs.recipes import purpose, python_versions, recipes
from jaxcheck.fixes.commands import with_commands
from jaxcheck.frameworks.table import case_of
from jaxcheck.judge.judging import judge
from jaxcheck.model.backends import BACKENDS, LABELS, backend_in
from jaxcheck.model.errors import UsageError
from jaxcheck.model.snapshot import Build
from staging import write

ALL = "jax tensorflow torch"
MACHINES = {
    "new": m.both(),
    "driver 535": m.driver_version("535.183.01"),
    "driver 470": m.driver_version("470.256.02"),
    "driver 418": m.driver_version("418.87"),
    "GTX 1080": m.GTX_1080,
    "RTX 5080": m.RTX_5080,
    "an image for V100": m.both(m.NO_GPU, m.LATER, m.options(target_gpu="V100")),
    "an image for anything": m.both(m.NO_GPU, m.LATER),
    "ARM": m.host(machine="aarch64"),
    "Windows": m.host(system="Windows", machine="AMD64"),
    "Mac": m.both(m.NO_GPU, m.host(system="Darwin", machine="arm64", apple_silicon=True)),
    "no GPU": m.NO_GPU,
    "CPU wanted": m.options(expect="cpu"),
}


def planned(machine, backends):
    first, *others = backends.split()
    case = case_of(m.machine(m.NO_PYTHON, MACHINES[machine]), first)
    return case, recipes(case, (), others)


@pytest.mark.parametrize(
    ("machine", "backends", "major", "without_cuda"),
    [
        ("new", "jax tensorflow", 12, ""),
        ("new", "jax torch", 13, ""),
        ("new", "torch jax tensorflow", 12, ""),
        ("driver 535", "jax torch", 12, ""),
        ("driver 470", ALL, 11, "tensorflow torch"),
        ("driver 470", "tensorflow torch jax", 11, "tensorflow jax"),
        ("driver 418", ALL, None, ALL),
        ("GTX 1080", ALL, 12, ""),
        ("RTX 5080", "jax tensorflow", 12, ""),
        ("RTX 5080", ALL, 12, "torch"),
        ("RTX 5080", "jax torch tensorflow", 13, "tensorflow"),
        ("an image for V100", ALL, 12, ""),
        ("an image for anything", "jax torch", 12, ""),
        ("ARM", ALL, 13, "tensorflow"),
        ("Windows", ALL, 12, "jax tensorflow"),
        ("no GPU", ALL, None, ALL),
        ("CPU wanted", ALL, None, ALL),
    ],
)
def test_the_choice(machine, backends, major, without_cuda):
    best = planned(machine, backends)[1][0]
    assert (best.major, list(best.without_cuda)) == (major, without_cuda.split())


ORDERS = [" ".join(some) for n in (2, 3) for some in itertools.permutations(BACKENDS, n)]


@pytest.mark.parametrize("machine", MACHINES)
def test_in_any_order_every_fall_back_keeps_what_the_plan_promised(machine):
    for backends in ORDERS:
        case, (best, *later) = planned(machine, backends)
        assert {recipe.without_cuda for recipe in later} == {best.without_cuda}
        if case.wants_cuda and majors_that_run(case):
            assert case.backend not in best.without_cuda
        for recipe in (best, *later):
            named = list(filter(None, map(backend_in, set(recipe.names))))
            assert sorted(named) == sorted({*backends.split(), "tensorflow"})
            for name in set(recipe.backends) - set(recipe.without_cuda):
                assert recipe.major in majors_that_run(case_of(case.snapshot, name))
        assert all(LABELS[name] in purpose(case, best) for name in backends.split())


@pytest.mark.parametrize(
    ("machine", "words"),
    [
        ("new", "JAX, TensorFlow and PyTorch with CUDA 12 (for NVIDIA GeForce RTX 3090"),
        ("RTX 5080", "PyTorch for the CPU, as it needs other NVIDIA packages than TensorFlow."),
        ("driver 470", "TensorFlow for the CPU, as no CUDA build that Keras 3 can use runs on"),
        ("Windows", "JAX and TensorFlow for the CPU, as PyPI's cannot use the GPU on Windows"),
        ("Mac", "PyTorch for this Mac's GPU"),
    ],
)
def test_the_plan_says_which_gets_the_cpu_and_why(machine, words):
    case, found = planned(machine, ALL)
    assert words in purpose(case, found[0])


def test_beside_cuda_torch_for_the_cpu_never_comes_from_pypi():
    assert all(recipe.has_own_index for recipe in planned("RTX 5080", ALL)[1])
    assert not all(recipe.has_own_index for recipe in planned("no GPU", ALL)[1])


def test_the_cudnn_of_an_old_gpu_is_held_once_and_left_to_torch_where_that_pins_it():
    def held(backends):
        return sum("cudnn" in line for line in planned("GTX 1080", backends)[1][0].requirements)

    assert (held("jax tensorflow"), held(ALL)) == (1, 0)


def test_an_index_alone_is_never_taken_for_the_conflict():
    lines = ("jax", "torch", "--extra-index-url=own")
    assert smallest_conflict(lines, lambda some: "jax" in some and "torch" not in some) == (
        "torch",
    )


def test_an_old_build_limits_the_python_even_if_it_is_not_the_first():
    case, found = planned("driver 470", "tensorflow jax")
    assert "3.13" not in python_versions(case, found[0])


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        (["jax,tensorflow"], "jax tensorflow"),
        (["TensorFlow, PyTorch,", "jax", "torch"], "tensorflow torch jax"),
        (["all"], ALL),
        (["torch", "all"], "torch jax tensorflow"),
    ],
)
def test_backends_as_people_type_them(typed, meant):
    assert checked_backends(typed) == meant.split()


@pytest.mark.parametrize("typed", ["", ",", "jax,numpy", "auto,jax"])
def test_what_is_no_list_of_backends_is_refused(typed):
    with pytest.raises(UsageError):
        checked_backends([typed])


def built_for(*backends):
    return m.python(built_by_jaxcheck=True, built_for=backends, built_with=("keras-hub",))


def first_command(*changes):
    return with_commands(judge(m.machine(*changes))).findings[0].fixes[0].command


def test_a_built_environment_whose_python_is_gone_is_built_again_as_it_was():
    gone = m.both(built_for("tensorflow", "jax"), m.python(failure="missing", search_path=()))
    gone = m.both(gone, m.facts(installation=None))
    assert first_command(gone).endswith("--backend tensorflow,jax --with keras-hub")
    chosen = m.session(chooser_variable="RETICULATE_PYTHON"), m.variable("RETICULATE_PYTHON", "/v")
    assert 'backend = c("tensorflow", "jax")' in first_command(gone, *chosen)


TENSORFLOW_FOR_CPU = m.both(
    m.facts(backend="tensorflow"),
    m.package("tensorflow-cpu", "2.22.0"),
    m.module("tensorflow", f"{m.SITE}/tensorflow/__init__.py"),
    m.installation(builds=(Build("tensorflow"),)),
    m.only_the_driver,
)


def test_no_fix_puts_one_backends_nvidia_packages_over_anothers():
    ours = built_for("jax")
    assert "--backend tensorflow,jax" in first_command(m.CUDA13, TENSORFLOW_FOR_CPU, ours)
    assert "--backend torch,jax" in first_command(m.facts(backend="torch"), absent("torch"), ours)
    assert "and-cuda" in first_command(TENSORFLOW_FOR_CPU, ours)  # the same CUDA, in ranges
    asked = m.session(own_requirements=("torch",))
    assert 'backend = c("jax", "torch")' in first_command(asked, ours)
    imports = script(("import", "torch"), ("import", "sklearn"))
    assert first_command(imports, ours).endswith("jax,torch --with keras-hub --with scikit-learn")


def test_what_a_script_imports_is_added_with_the_lock():
    command = first_command(m.session(), script(("import", "sklearn")), built_for("jax"))
    assert 'py_require("scikit-learn")' in command and 'script = "/a.R"' in command
    assert "apply_fixes(report, install = TRUE" in command


def test_a_script_that_imports_its_missing_backend_is_not_told_to_switch():
    def summary(*modules):
        lines = script(*(("import", module) for module in modules))
        chosen = (
            m.KERAS_ON_JAX,
            m.variable("KERAS_BACKEND", "torch"),
            m.facts(backend="torch"),
            absent("torch"),
        )
        return judge(m.machine(*chosen, lines)).findings[0].fixes[0].summary

    assert summary("keras").startswith("Use JAX")
    assert summary("keras", "torch").startswith("Install PyTorch")


@pytest.mark.parametrize(
    "text",
    [
        "Specified version of python '/no/python' does not exist.",
        "incompatible architecture (have 'x86_64', need 'arm64')",
        "Your current architecture is 64bit; however, this version of Python is compiled for",
        "jax==0.7.2 depends on Python>=3.11",
    ],
)
def test_advice_to_build_ends_on_the_call(tmp_path, text):
    command = explain_log(write(tmp_path / "log", text)).findings[0].fixes[0].command
    assert command.startswith(("jaxcheck build ~", 'jaxcheck::build_environment("~'))
