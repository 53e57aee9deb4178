"""Which backends a diagnosis is about, and how several make one report. Nothing is imported."""

import json

import pytest

import jaxcheck
import snapshots as m
from faults import CUDA_TENSORFLOW_TOO, MAC
from jaxcheck.envs.blame import fault_of_environment
from jaxcheck.fixes.commands import with_commands
from jaxcheck.judge.judging import judge
from jaxcheck.model import snapshot as s
from jaxcheck.model.opening import read_opening
from jaxcheck.model.steps import Step
from staging import add_package, cpu_python, empty_environment, site_of, write

CPU_BUILD = "build_info = OrderedDict([('is_cuda_build', False), ('is_rocm_build', False)])"
# Each package, with the files that say what it is.
PARTS = {
    "jax": ("jax", "0.10.2", {"jaxlib/__init__.py": ""}),
    "tensorflow": (
        "tensorflow-cpu",
        "2.22.0",
        {"tensorflow/python/platform/build_info.py": CPU_BUILD},
    ),
    "torch": ("torch", "2.13.0", {"torch/version.py": "__version__ = '2.13.0+cpu'\ncuda = None"}),
    "keras": ("keras", "3.16.0", {}),
}


@pytest.fixture
def environment(tmp_path):
    def make(*modules):
        site = empty_environment(tmp_path / "env", cpu_python())
        for module in (*modules, "keras"):
            name, version, files = PARTS[module]
            add_package(site, name, version)
            for path, text in {f"{module}/__init__.py": "raise SystemExit", **files}.items():
                write(site / path, text)
        if "jax" in modules:
            add_package(site, "jaxlib", "0.10.2")
        return tmp_path / "env"

    return make


def rows(report):
    return {row["name"]: row["device"] for row in report["backends"]}


@pytest.mark.parametrize(
    ("installed", "variable", "options", "backend", "expected"),
    [
        ("", None, [], "jax", {"jax": "none"}),
        ("tensorflow", None, [], "tensorflow", {"tensorflow": "cpu"}),
        ("torch", None, [], "torch", {"torch": "cpu"}),
        ("jax tensorflow torch", None, [], "jax", {"jax": "cpu"}),
        ("jax tensorflow", "tensorflow", [], "tensorflow", {"tensorflow": "cpu"}),
        ("jax tensorflow", "tensorflow", ["--no-keras"], "jax", {"jax": "cpu"}),
        ("tensorflow", "torch", [], "torch", {"torch": "none"}),
        ("jax torch", "torch", [], "torch", {"torch": "cpu"}),
        ("jax torch", "numpy", [], "jax", {"jax": "unknown"}),
        ("torch", None, ["--backend", "jax"], "jax", {"jax": "none"}),
        ("jax torch", "jax", ["--backend", " PyTorch"], "torch", {"torch": "cpu"}),
        (
            "torch",
            "torch",
            ["--backend", "all"],
            "torch",
            {"jax": "none", "tensorflow": "none", "torch": "cpu"},
        ),
    ],
)
def test_what_is_checked(user, environment, installed, variable, options, backend, expected):
    env = {"KERAS_BACKEND": variable} if variable else {}
    report = user.diagnose(environment(*installed.split()), "--quick", *options, env=env)
    assert (report["backend"], rows(report)) == (backend, expected)
    assert report["device"] == expected[backend]
    assert (report["status"] == "ok") == (expected[backend] == "cpu")


def test_a_missing_jax_points_to_what_is_there(user, environment):
    report = user.diagnose(environment("tensorflow"), "--quick", "--backend", "jax")
    assert report.first["id"] == "jax-missing" and "--backend tensorflow" in report.evidence
    assert "install" in report.command


def test_a_backend_that_keras_is_given_and_lacks_is_what_is_blamed(user, environment):
    write(user.home / ".bashrc", "export KERAS_BACKEND=tensorflow\n")
    report = user.diagnose(environment("torch"), "--quick", env={"KERAS_BACKEND": "tensorflow"})
    assert report["summary"] == "Keras is set to TensorFlow, which is not installed."
    assert ".bashrc:1" in report.evidence and report.command == "export KERAS_BACKEND=torch"


@pytest.mark.parametrize(("named", "backend"), [("torch", "torch"), ("tensorflow", "jax")])
def test_keras_json_chooses_unless_it_holds_the_default(user, environment, named, backend):
    write(user.home / ".keras/keras.json", json.dumps({"backend": named}))
    assert user.diagnose(environment("jax", "tensorflow", "torch"), "--quick")["backend"] == backend


def test_start_up_code_can_choose_the_backend(user, environment):
    prefix = environment("jax", "torch")
    write(site_of(prefix) / "choice.pth", "import os; os.environ['KERAS_BACKEND'] = 'torch'\n")
    assert user.diagnose(prefix, "--quick")["backend"] == "torch"


@pytest.mark.parametrize(
    ("code", "backend"),
    [
        ("import os, torch.nn as nn", "torch"),
        ("x = 1; from tensorflow.data import Dataset", "tensorflow"),
        ("import keras", "tensorflow"),
        ("import os; os.environ['KERAS_BACKEND'] = 'torch'; import keras, jax", "torch"),
        ("import numpy.torch  # not: import torch", "jax"),
    ],
)
def test_setup_code_shows_which_framework_the_work_uses(user, environment, code, backend):
    prefix = environment("jax", "tensorflow", "torch")
    assert user.diagnose(prefix, "--no-trials", "--setup", code)["backend"] == backend


def test_setup_code_is_run_to_learn_its_choice(user):
    code = "import os; os.environ.setdefault('KERAS_BACKEND', 'jax'); import keras"
    report = user.diagnose(cpu_python(), "--setup", code)
    assert (report["backend"], report["status"]) == ("jax", "ok")


def test_an_unknown_backend_is_misuse(user):
    done = user.jaxcheck("--backend", "theano")
    assert done.returncode == 2 and "jax, tensorflow, torch" in done.stderr


def test_keras_on_the_cpu_is_not_excused_by_a_jax_that_has_the_gpu(gpu_user, tiny_jax):
    site = next(tiny_jax.glob("lib/*/site-packages"))
    for name in ("tensorflow", "keras"):
        add_package(site, *PARTS[name][:2])
        write(site / name / "__init__.py", "")
    write(site / "tensorflow/python/platform/build_info.py", CPU_BUILD)
    report = gpu_user.diagnose(tiny_jax, "--quick", env={"KERAS_BACKEND": "tensorflow"})
    assert (report["status"], report["device"], report["others"]) == ("error", "cpu", [])
    assert report["summary"].startswith("TensorFlow will run on the CPU")
    assert (report.serious, report.command) == (["tensorflow-cpu-only"], "export KERAS_BACKEND=jax")


def test_all_prints_a_row_each_and_ends_with_the_lines_to_use(user, environment):
    done = user.jaxcheck("--python", environment("jax", "torch"), "--quick", "--backend", "all")
    lines = [line for line in done.stdout.splitlines() if not line.startswith(" " * 13)]
    assert [line.split()[1] for line in lines[:3]] == ["jax", "tensorflow", "torch"]
    assert lines[1].endswith("Not installed.") and lines[-1].strip() == "export KERAS_BACKEND=jax"


@pytest.mark.parametrize("backend", ["auto", "all"])
def test_a_saved_report_of_several_opens_whole(user, environment, backend):
    env = {
        "KERAS_BACKEND": "torch",
        "KERAS_TORCH_DEVICE": "gpu",
        "KERAS_API_TOKEN": "hunter2-hunter2",
    }
    report = user.diagnose(environment("jax", "torch"), "--quick", "--backend", backend, env=env)
    assert report.serious == ["torch-device-invalid"] and "hunter2" not in json.dumps(report)
    path = write(user.cwd / "saved.json", json.dumps(report))
    for judge_again in (True, False):
        again = jaxcheck.read_report(path, judge_again).to_dict()
        for field in ("status", "summary", "backends", "findings", "choice"):
            assert again[field] == report[field]


def test_an_edited_choice_gives_no_command(user, environment):
    report = user.diagnose(environment("jax"), "--quick", "--backend", "all")
    report["choice"]["actions"] = [{"kind": "shell", "values": ["evil"]}]
    report["others"][0]["findings"][0]["fixes"][0]["command"] = "evil"
    opened = jaxcheck.read_report(write(user.cwd / "saved.json", json.dumps(report)), judge=False)
    assert (
        opened.choice.command is None
        and "evil" not in opened.others[0].findings[0].fixes[0].command
    )


@pytest.mark.parametrize(
    ("code", "backend", "gpu"),
    [
        ("library(keras3)", None, None),
        ("keras3::use_backend('torch')", "torch", None),
        ('use_backend("jax", FALSE)', "jax", False),
        ('use_backend(backend = "tensorflow", gpu = TRUE)', "tensorflow", True),
        ('Sys.setenv("KERAS_BACKEND" = "jax-gpu"); use_backend("torch")', "torch", None),
        ('use_backend("jax")  # not use_backend("torch")', "jax", None),
        ("os.environ['KERAS_BACKEND'] = 'torch'", "torch", None),
    ],
)
def test_the_backend_in_opening_lines(code, backend, gpu):
    assert read_opening([code])[1:] == (backend, gpu)


def report_of(*changes):
    return with_commands(judge(m.machine(*changes)))


OF_JAX = {"JAX_PLATFORMS": "cpu", "JAX_PLATFORM": "cpu", "XLA_PYTHON_CLIENT_MEM_FRACTION": "0,5"}
OF_TENSORFLOW = {"TF_FORCE_GPU_ALLOW_GROWTH": "1", "TF_USE_LEGACY_KERAS": "TRUE"}
OF_TORCH = {"KERAS_TORCH_DEVICE": "cpu", "PYTORCH_CUDA_ALLOC_CONF": "x", "PYTORCH_ALOC_CONF": "x"}


@pytest.mark.parametrize(
    ("place", "variables"),
    [
        (m.KERAS_ON_JAX, OF_TENSORFLOW | OF_TORCH),
        (m.KERAS_ON_TENSORFLOW, OF_JAX | OF_TORCH),
        (m.KERAS_ON_TORCH, OF_JAX | OF_TENSORFLOW | {"XLA_FLAGS": "nonsense"}),
    ],
)
def test_a_variable_is_judged_only_for_who_reads_it(place, variables):
    report = report_of(place, *(m.variable(*pair) for pair in variables.items()))
    assert (report.findings, report.device) == ((), "gpu")


@pytest.mark.parametrize("place", [m.TENSORFLOW, m.TORCH])
@pytest.mark.parametrize(
    "fault", [m.CARD_ONLY, m.driver_version("470.1"), m.gpu(free_mib=10), m.cuinit(802)]
)
def test_shared_rules_name_the_framework_in_question(place, fault):
    report = report_of(place, fault)
    assert report.status == "error" and report.findings[0].id == report_of(fault).findings[0].id
    assert "JAX" not in str(jaxcheck.Report(*report))


def test_a_tensorflow_that_cannot_use_the_gpu_takes_none_of_its_memory():
    together = m.both(CUDA_TENSORFLOW_TOO, m.rehearsal(imported=("tensorflow",)))
    assert report_of(together).status == "warning"
    assert report_of(together, m.without("nvidia-cufft")).status == "ok"
    assert report_of(together, m.built(accelerator=None)).status == "ok"


def test_native_windows():
    windows = m.both(m.host(system="Windows"), m.CPU_BUILD)
    assert report_of(m.TENSORFLOW, windows).findings[0].id == "windows-no-cuda"
    cause = report_of(m.TORCH, windows).findings[0]
    assert cause.id == "torch-cpu-only" and "/whl/cu128" in cause.fixes[0].command


def test_torch_on_a_mac():
    mps = m.both(m.TORCH, m.CPU_BUILD, MAC, m.built(accelerator="mps"))
    report = report_of(mps, m.rehearsal(devices=("Apple GPU",)))
    assert (report.status, report.summary) == ("ok", "PyTorch will run on the GPU (Apple GPU).")


@pytest.mark.parametrize(
    ("place", "requirement", "change", "command"),
    [
        (m.TENSORFLOW, "tensorflow-cpu", m.CPU_BUILD, 'use_backend("tensorflow", gpu = TRUE)'),
        (m.TORCH, "torch", m.CPU_BUILD, 'use_backend("torch", gpu = TRUE)'),
        (
            m.TORCH,
            "torch",
            m.both(m.built(cuda="13.0"), m.driver_version("570.1")),
            'py_require("torch", action = "remove")\nreticulate::py_require("torch==2.10.*")',
        ),
    ],
)
def test_fixes_for_reticulates_own_environment(place, requirement, change, command):
    managed = m.session(managed=True, keras3="1.5.1", requirements=("keras", requirement))
    assert report_of(place, m.KERAS, managed, change).findings[0].fixes[0].command.endswith(command)


def test_keras3_on_keras_2():
    old = m.both(m.package("tensorflow", "2.15.1"), m.package("keras", "2.15.0"))
    loaded = m.session(keras3="1.5.1", packages_loaded=("keras3",))
    cause = report_of(m.TENSORFLOW, old, loaded).findings[0]
    assert cause.id == "keras-missing" and "tensorflow[and-cuda]>=2.16" in cause.fixes[0].command


def test_keras3s_fraction_is_a_note_on_an_idle_gpu():
    fraction = m.variable("XLA_PYTHON_CLIENT_MEM_FRACTION", "1.00", s.Origin("keras3"))
    report = report_of(m.session(keras3="1.5.1"), m.KERAS_ON_JAX, fraction)
    assert [(f.id, f.severity) for f in report.findings] == [("keras3-takes-all-memory", "note")]


def test_torchs_companions_move_with_it():
    old_driver = m.both(m.built(cuda="13.0"), m.driver_version("570.1"))
    report = report_of(m.TORCH, old_driver, m.package("torchaudio", "2.11.0"))
    assert report.findings[0].fixes[0].command.endswith("'torch==2.10.*' 'torchaudio==2.10.*'")


def test_the_gpu_that_keras_is_told_to_use_is_the_one_judged():
    def with_second(index, first=None, second=None):
        gpus = (m.GPU._replace(**first or {}), m.SECOND_GPU._replace(**second or {}))
        named = m.variable("KERAS_TORCH_DEVICE", f"cuda:{index}")
        return [f.id for f in report_of(m.KERAS_ON_TORCH, m.smi(gpus=gpus), named).findings]

    assert with_second(1, second={"capability": "6.1"}) == ["gpu-too-old"]
    assert with_second(1, first={"free_mib": 10}) == []
    assert with_second(2) == ["torch-device-invalid"]


@pytest.mark.parametrize(
    "said", ["get_keras_mask", "tensorflow_text/x.so: undefined symbol", "odd"]
)
@pytest.mark.parametrize("place", [m.KERAS_ON_JAX, m.KERAS_ON_TORCH])
def test_a_broken_keras_hub_is_an_error_on_every_backend(place, said):
    def then_keras_hub_fails(snapshot):
        steps = (s.StepRun(Step.KERAS, "passed"), s.StepRun(Step.HUB, "raised", said))
        seen = snapshot.rehearsal
        return snapshot._replace(rehearsal=seen._replace(steps=(*seen.steps, *steps)))

    hub = m.package("keras-hub", "0.32.0" if "mask" in said else "0.40.0")
    report = report_of(place, hub, m.rehearsal(), then_keras_hub_fails)
    assert (report.status, len(report.findings)) == ("error", 1)
    image = place, hub, m.rehearsal(), then_keras_hub_fails, m.LATER
    assert report_of(*image).status == "warning" and fault_of_environment(report_of(*image))
    assert report_of(*image, m.facts(setup="import keras_hub")).status == "error"


def test_a_misspelt_backend_is_corrected_to_what_was_meant(user, environment):
    report = user.diagnose(
        environment("tensorflow"), "--quick", env={"KERAS_BACKEND": "Tensorflow"}
    )
    assert report.serious == ["keras-backend-invalid"]
    assert report.command == "export KERAS_BACKEND=tensorflow"


def test_keras_2_under_a_tensorflow_for_keras_3():
    report = report_of(m.TENSORFLOW, m.package("keras", "2.15.0"))
    assert [(f.id, f.severity) for f in report.findings] == [("keras-too-old", "error")]
