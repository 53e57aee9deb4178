"""Where the system itself has no CUDA, and paths and variables as Windows has them."""

import io

import pytest

import snapshots as m
from faults import locked
from jaxcheck.api import explain_log
from jaxcheck.collect.rehearsal import aim_of
from jaxcheck.fixes.commands import with_commands
from jaxcheck.judge.judging import judge
from jaxcheck.model import snapshot as s
from jaxcheck.model.steps import Step
from jaxcheck.model.variables import REGISTRY_KEYS
from jaxcheck.records.facts import Facts
from jaxcheck.records.remedies import change_variable, drop_entry
from jaxcheck.render.markdown import anonymous
from jaxcheck.system.children import describe_exit

USERS_KEY, MACHINES_KEY = REGISTRY_KEYS
WINDOWS = m.both(
    m.host(system="Windows", shell="powershell"),
    m.CPU_ONLY,
    m.facts(driver=s.Driver(smi=m.HEALTHY.driver.smi), libraries=None),
)
MACOS = m.both(m.host(system="Darwin"), m.CPU_ONLY, m.NO_GPU, m.options(expect="gpu"))
ALL_PASSED = tuple(s.StepRun(Step(name), "passed") for name in (*m.STEPS, "keras"))
TRAINED = m.both(
    m.KERAS_ON_JAX, m.options(quick=False), m.facts(rehearsal=s.Rehearsal(ALL_PASSED, "cpu"))
)
KEPLER = m.gpu(name="NVIDIA GeForce GT 710", capability="3.5")


def serious(*changes):
    report = with_commands(judge(m.machine(*changes)))
    return [finding for finding in report.findings if finding.severity != "note"]


@pytest.mark.parametrize(("system", "cause"), [(WINDOWS, "windows"), (MACOS, "macos")])
def test_the_cpu_is_checked_to_the_end_and_there_is_one_finding(system, cause):
    assert not aim_of(m.machine(system)).want_gpu
    assert judge(m.machine(system, TRAINED)).summary.startswith("Keras works, on the CPU")
    for session in (m.both(), locked("cpu")):
        assert [f.id for f in serious(system, TRAINED, session)] == [f"{cause}-no-cuda"]


def test_torch_on_windows_is_still_expected_on_the_gpu():
    assert aim_of(m.machine(WINDOWS, m.TORCH)).want_gpu


def test_keras_is_not_said_to_work_unless_it_did():
    failed = (*ALL_PASSED[:-1], s.StepRun(Step.KERAS, "raised", "no"))
    changes = WINDOWS, TRAINED, m.facts(rehearsal=s.Rehearsal(failed, "cpu"))
    assert "Keras works" not in judge(m.machine(*changes)).summary
    assert [f.id for f in serious(*changes)] == ["windows-no-cuda", "keras-failed"]


@pytest.mark.parametrize(
    ("change", "offered"),
    [
        (m.both(), True),
        (m.GTX_1080, True),
        (m.gpu(capability=None), True),
        (m.smi(gpus=(m.GPU._replace(capability="3.5"), m.SECOND_GPU)), True),
        (m.both(KEPLER, m.LATER), True),
        (KEPLER, False),
        (m.facts(driver=s.Driver()), False),
    ],
)
def test_wsl_is_offered_only_for_a_card_that_would_work(change, offered):
    cause = serious(WINDOWS, m.options(expect="gpu"), change)[0]
    assert cause.id == "windows-no-cuda"
    assert (cause.fixes[0].command == "wsl --install") == offered


TF_DLL = "ImportError: DLL load failed while importing _pywrap_tensorflow_internal: introuvable"


@pytest.mark.parametrize(
    ("framework", "message"),
    [
        (m.TENSORFLOW, TF_DLL),
        (m.TENSORFLOW, "ImportError: Could not find the DLL(s) 'msvcp140_1.dll'."),
        (m.TORCH, 'OSError: [WinError 126] Module introuvable. Error loading "C:\\c10.dll"'),
    ],
)
def test_a_library_that_does_not_load_has_one_cause(framework, message):
    failing = m.options(expect="cpu"), m.rehearsal("import", detail=message)
    found = serious(framework, m.CPU_BUILD, WINDOWS, *failing)
    assert [finding.id for finding in found] == ["windows-dll-missing"]


def test_in_a_log_tensorflows_dll_may_be_the_hosts_fault():
    plain, from_r = (
        [finding.id for finding in explain_log(io.BytesIO(text.encode())).findings]
        for text in (TF_DLL, f"Error in py_module_import():\n{TF_DLL}")
    )
    assert (plain, from_r) == (["windows-dll-missing"], ["windows-dll-missing", "r-library-clash"])


def test_packages_of_another_python_leave_pythonpath_whole():
    other = r"C:\Python39\Lib\site-packages"
    path = m.variable("PYTHONPATH", rf"C:\a;{other.lower()}\;D:\b")
    (cause,) = serious(WINDOWS, m.options(expect="cpu"), path, m.package("numpy", location=other))
    assert "Python 3.9" in cause.title
    assert cause.fixes[0].command == r"$env:PYTHONPATH = 'C:\a;D:\b'"


def test_system32_never_leaves_path():
    case = Facts(m.machine(WINDOWS, m.variable("PATH", r"C:\WINDOWS\system32;C:\a")))
    assert not drop_entry(case, "PATH", r"C:\WINDOWS\system32")[0].actions


def test_a_new_value_for_the_machines_variable_needs_no_administrator():
    stored = m.variable("KERAS_BACKEND", "Jax", s.Origin("registry", MACHINES_KEY))
    _, lasting = change_variable(Facts(m.machine(WINDOWS, stored)), "KERAS_BACKEND", "jax", "")
    assert lasting.actions[0].values[0].endswith("('KERAS_BACKEND', 'jax', 'User')")
    assert "administrator" not in lasting.summary


def test_r_names_the_key_that_chose_its_python():
    stored = m.variable("RETICULATE_PYTHON", "/venv/bin/python", s.Origin("registry", USERS_KEY))
    assert f"({USERS_KEY})" in judge(m.machine(WINDOWS, m.session(), stored)).stages[0].summary


@pytest.mark.parametrize("slash", ["\\", "\\\\", "/"])
def test_the_profile_folder_is_hidden_however_it_is_spelt(slash):
    host = s.Host(system="Windows", home=r"C:\Users\Ada Lovelace")
    assert anonymous(slash.join(("C:", "Users", "Ada Lovelace", "env")), host) == f"~{slash}env"


def test_a_crash_has_the_number_that_windows_shows():
    assert describe_exit(3221225477) == "exit status 0xC0000005"


def test_r_cannot_load_the_microsoft_stores_python():
    store = m.python(
        base_prefix="C:/Program Files/WindowsApps/PythonSoftwareFoundation.Python.3.10"
    )
    first = judge(m.machine(m.session(), store)).findings[0]
    assert first.id == "python-cannot-be-loaded" and "Microsoft Store" in first.title


def test_a_certificate_that_stops_reticulates_uv_is_named():
    said = "error: Failed to fetch\n  Caused by: invalid peer certificate: UnknownIssuer"
    failed = m.session(discovery="failed", discovery_output=said, managed=True, chosen=None)
    assert judge(m.machine(m.NO_PYTHON, failed)).findings[0].id == "certificate-untrusted"
