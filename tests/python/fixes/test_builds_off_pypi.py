"""On Windows and ARM Linux, PyPI's build of a framework may be for the CPU alone."""

import subprocess

import pytest

import snapshots as m
from faults import UNBUILT, absent
from jaxcheck import explain_log
from jaxcheck.envs.recipes import purpose, recipes
from jaxcheck.fixes.commands import with_commands
from jaxcheck.frameworks.table import case_of
from jaxcheck.judge.judging import judge
from r_user import rscript
from staging import write

INDEX = "https://download.pytorch.org/whl/"
CPU_BUILD = "Tesla T4, 535.104.05\nAssertionError: Torch not compiled with CUDA enabled"
WINDOWS = m.host(system="Windows", machine="AMD64")
ARM = m.both(m.host(machine="aarch64"), m.gpu(name="NVIDIA GH200 480GB", capability="9.0"))
DRIVER_570 = m.driver_version("570.124.06")
MANAGED = m.session(managed=True, keras3="1.5.1", requirements=("keras", "torch"))
TORCH_BUILDS = {
    "ARM": (m.both(ARM, DRIVER_570), "torch==2.10.*", "cu128"),
    "Windows": (WINDOWS, "torch==2.10.*", "cu128"),
    "Windows, GTX 1080": (m.both(WINDOWS, m.GTX_1080), "torch==2.7.*", "cu126"),
}


def first_fix(*changes):
    return with_commands(judge(m.machine(*changes))).findings[0].fixes[0]


def best_recipe(*changes):
    case = case_of(m.machine(*changes, m.NO_PYTHON))
    return case, recipes(case)[0]


@pytest.mark.parametrize("name", TORCH_BUILDS)
@pytest.mark.parametrize(
    "state",
    [
        m.CPU_BUILD,
        absent("torch"),
        m.both(m.CPU_BUILD, MANAGED),
        m.both(MANAGED, UNBUILT, m.session(requirements=("keras",))),
    ],
)
def test_every_fix_takes_torch_from_its_own_index(name, state):
    place, release, index = TORCH_BUILDS[name]
    command = first_fix(m.TORCH, place, state).command
    assert release in command and INDEX + index in command


@pytest.mark.parametrize("name", TORCH_BUILDS)
def test_a_build_does_too(name):
    place, release, index = TORCH_BUILDS[name]
    _, recipe = best_recipe(m.TORCH, place)
    assert recipe.requirements[:2] == (release, f"--extra-index-url={INDEX}{index}")


def test_pypis_torch_for_cuda_13_serves_on_arm():
    _, recipe = best_recipe(m.TORCH, ARM)
    assert (recipe.major, recipe.has_own_index) == (13, False)


@pytest.mark.parametrize(("place", "majors"), [(WINDOWS, [11, 11]), (ARM, [])])
def test_a_build_for_an_old_driver_is_offered_only_where_there_is_one(place, majors):
    old = m.TORCH, place, m.driver_version("472.12")
    assert [recipe.major for recipe in recipes(case_of(m.machine(*old, m.NO_PYTHON)))] == majors
    assert ("jaxcheck build" in first_fix(*old, m.CPU_BUILD).command) == bool(majors)


def test_uv_gets_the_index_ahead_of_those_that_it_had(tmp_path):
    lines = first_fix(m.TORCH, WINDOWS, m.CPU_BUILD, MANAGED).command.splitlines()
    code = [line for line in lines if "py_require" not in line]
    script = ['Sys.setenv(UV_INDEX = "mine")', *code, 'cat(Sys.getenv("UV_INDEX"))']
    said = subprocess.check_output([rscript(), write(tmp_path / "a.R", "\n".join(script))])
    assert said.decode().split() == [INDEX + "cu128", "mine"]


def test_no_cuda_tensorflow_is_promised_on_arm():
    case, recipe = best_recipe(m.TENSORFLOW, ARM)
    assert recipe.major is None and "and-cuda" not in "".join(recipe.requirements)
    assert "cannot use the GPU on aarch64" in purpose(case, recipe)
    managed = m.both(m.CPU_BUILD, MANAGED, m.session(requirements=("tensorflow",)))
    for state in (absent("tensorflow"), m.CPU_BUILD, managed):
        fix = first_fix(m.TENSORFLOW, ARM, state)
        assert "no CUDA build" in fix.summary and "and-cuda" not in (fix.command or "")


@pytest.mark.parametrize(
    ("text", "wanted"),
    [
        (
            "Platform: aarch64-unknown-linux-gnu\n" + CPU_BUILD,
            INDEX + "cu128",
        ),
        (
            "R version 4.5.1\nPlatform: aarch64-unknown-linux-gnu\n" + CPU_BUILD,
            f'pip_options = "--extra-index-url={INDEX}cu128"',
        ),
        (
            "GPU 0: NVIDIA GeForce GTX 1080 (UUID: GPU-1)\nC:\\env\\torch\\cuda.py:1: UserWarning: "
            "NVIDIA GeForce GTX 1080 with CUDA capability sm_61 is not compatible with PyTorch",
            INDEX + "cu126",
        ),
    ],
)
def test_pasted_text_from_such_a_system(tmp_path, text, wanted):
    fixes = explain_log(write(tmp_path / "log", text)).findings[0].fixes
    assert any(wanted in (fix.command or "") for fix in fixes)
