import json

import pytest

import snapshots as m
from faults import BY_OUTCOME, FAULTS, FRACTION, TWO_GPUS, WSL, WSL_LIBCUDA
from jaxcheck.api import published
from jaxcheck.fixes.commands import with_commands
from jaxcheck.judge.catalog import catalog
from jaxcheck.judge.judging import judge
from jaxcheck.model import snapshot as s
from jaxcheck.model.codec import decode, encode
from jaxcheck.model.kinds import Stage
from jaxcheck.reports.saved import parse_report
from screens import in_full


def report_of(*changes):
    report = published(with_commands(judge(m.machine(*changes))), {})
    assert not [stage.summary for stage in report.stages if "the test of" in stage.summary]
    return report


def serious(report):
    return [finding.id for finding in report.findings if finding.severity != "note"]


def test_every_finding_has_a_fault_and_a_twin():
    assert set(FAULTS) == set(catalog())
    assert {entry.stage for entry in catalog().values()} == set(Stage)


@pytest.mark.parametrize("finding_id", FAULTS)
def test_the_fault_leads_the_report_alone(finding_id):
    place, fault, _ = FAULTS[finding_id]
    report = report_of(place, fault)
    first = report.findings[0]
    assert first.id == finding_id
    assert first.fixes
    assert finding_id in BY_OUTCOME[first.severity, report.device]
    guesses = {f.id for f in report.findings if f.title.startswith("Possibly")}
    assert set(serious(report)) - guesses <= {finding_id, "managed-env-not-built"}
    assert "None" not in str(report) + in_full(report)[0]
    saved = parse_report(report.to_json(), "saved")
    assert saved.to_dict() == {**report.to_dict(), "from_file": "judged"}


@pytest.mark.parametrize("finding_id", FAULTS)
def test_the_twin_is_healthy(finding_id):
    place, _, twin = FAULTS[finding_id]
    report = report_of(place, twin)
    assert report.status == "ok"
    assert finding_id not in [finding.id for finding in report.findings]


HEALTHY = {
    "driver minor behind the wheels": m.driver_version("525.60.13"),
    "JAX newer than the tables": m.jax_version("1.4.0"),
    "driver and GPU newer than the tables": m.both(
        m.driver_version("700.1"), m.gpu(capability="14.0")
    ),
    "WSL": m.both(WSL, WSL_LIBCUDA),
    "memory not reported": m.gpu(total_mib=None, free_mib=None),
    "capability not reported": m.gpu(capability=None),
    "MIG UUID": m.both(
        m.gpu(mig=True, mig_instances=("MIG-12",)), m.variable("CUDA_VISIBLE_DEVICES", "MIG-12")
    ),
    "Slurm's numbering": m.both(
        m.host(slurm="job"), m.gpu(index=3), m.variable("CUDA_VISIBLE_DEVICES", "0")
    ),
    "forward compatibility": m.both(
        m.CUDA13,
        m.driver_version("535.104.05"),
        m.gpu(name="NVIDIA H100"),
        m.on_path("libcuda.so.1", "/usr/local/cuda/compat", "580.65.06"),
    ),
    "a newer nvJitLink on the path": m.on_path("libnvJitLink.so.12", "/opt/cuda", "12.9"),
    "a deliberate end to the list": m.both(TWO_GPUS, m.variable("CUDA_VISIBLE_DEVICES", "0,-1,1")),
    "an old display card beside the real one": m.smi(
        gpus=(m.GPU._replace(capability="3.5", total_mib=None), m.SECOND_GPU)
    ),
    "a pair of versions that jax itself asks for": m.both(
        m.jax_version("0.4.35"),
        m.package("jaxlib", "0.4.34"),
        m.installation(minimum_jaxlib="0.4.34"),
        m.package("jax", requires=('jaxlib==0.4.34; extra == "cuda12"',)),
    ),
    "Keras never chosen": m.both(m.KERAS, m.keras_file(backend="tensorflow")),
    "cuSOLVER short of a symbol": m.library(
        "libcublas.so.12", lacks=("cublasX",), wanted_by=("/x/libcusolver.so.11",)
    ),
}


@pytest.mark.parametrize("name", HEALTHY)
def test_no_false_alarm(name):
    report = report_of(HEALTHY[name])
    assert (serious(report), report.device) == ([], "gpu")


def test_expecting_the_cpu_silences_gpu_faults_but_not_fatal_ones():
    cpu = m.options(expect="cpu")
    report = report_of(
        cpu, m.variable("JAX_PLATFORMS", "cpu"), m.variable("CUDA_VISIBLE_DEVICES", "")
    )
    assert (report.status, report.device) == ("ok", "cpu")
    assert serious(report_of(cpu, m.variable("JAX_PLATFORMS", "CPU"))) == ["jax-platforms-invalid"]


@pytest.mark.parametrize(
    "value", ["", "-1", "0,0", "all", "none", '"0"', "[0]", "2", "GPU-ffff", "GPU-"]
)
def test_values_that_hide_every_gpu(value):
    assert serious(report_of(TWO_GPUS, m.variable("CUDA_VISIBLE_DEVICES", value))) == [
        "visible-devices-none"
    ]


@pytest.mark.parametrize("value", ["0, 1", "1gpu2", "1,0", "0,", "GPU-bb"])
def test_values_that_the_driver_accepts(value):
    assert serious(report_of(TWO_GPUS, m.variable("CUDA_VISIBLE_DEVICES", value))) == []


@pytest.mark.parametrize("place", [{"slurm": "job"}, {"container": "docker"}])
def test_no_way_round_an_assigned_gpu_is_offered(place):
    report = report_of(m.host(**place), m.variable("CUDA_VISIBLE_DEVICES", "-1"))
    assert not [a for fix in report.findings[0].fixes for a in fix.actions if a.kind != "shell"]


def test_a_working_rehearsal_turns_a_prediction_into_a_note():
    report = report_of(m.package("nvidia-cudnn-cu12", "9.7.1.26"), m.rehearsal())
    assert [(f.id, f.severity) for f in report.findings] == [("wheel-too-old", "note")]


def test_a_rehearsal_on_the_cpu_refutes_nothing_about_the_gpu():
    old_wheels = m.both(m.RTX_5080, m.package("nvidia-cuda-nvcc-cu12", "12.4.131"))
    report = report_of(old_wheels, m.variable("JAX_PLATFORMS", "cpu"), m.rehearsal(platform="cpu"))
    assert serious(report) == ["jax-platforms-cpu", "gpu-too-new"]


def test_a_suspect_is_blamed_only_if_the_failure_points_to_it():
    suspect = HEALTHY["cuSOLVER short of a symbol"]
    assert serious(report_of(suspect, m.rehearsal("solve", detail="cuSolver internal error"))) == [
        "libraries-mismatched"
    ]
    for other in ("disk full", "the resolver gave up"):
        assert serious(report_of(suspect, m.rehearsal("solve", detail=other))) == ["compute-failed"]


def test_the_package_that_pins_a_wheel_is_named():
    torch = m.package(
        "torch", "2.7.0", requires=('nvidia-cudnn-cu12==9.5.1.17; platform_system == "Linux"',)
    )
    report = report_of(torch, m.package("nvidia-cudnn-cu12", "9.5.1.17"))
    assert "torch 2.7.0 holds it at ==9.5.1.17." in report.findings[0].evidence


@pytest.mark.parametrize(
    ("change", "command"),
    [
        (m.both(), "/venv/bin/python -m pip install 'jax[cuda13]==0.10.2'"),
        (m.driver_version("535.104.05"), "/venv/bin/python -m pip install 'jax[cuda12]==0.10.2'"),
        (
            m.GTX_1080,
            "/venv/bin/python -m pip install 'jax[cuda12]==0.10.2' 'nvidia-cudnn-cu12==9.10.2.*'",
        ),
        (
            m.both(m.python(environment="uv"), m.host(tools=("uv",))),
            "uv pip install --python /venv/bin/python 'jax[cuda13]==0.10.2'",
        ),
        (
            m.package("jaxlib", installer="conda", conda_build="cpu_py312"),
            "conda install -y -p /venv --override-channels -c conda-forge jax 'jaxlib=*=cuda*' "
            "'cuda-version<14'",
        ),
        (m.driver_version("470.256.02"), "jaxcheck build ~/.virtualenvs/keras-jax --backend jax"),
    ],
)
def test_the_install_command_fits_driver_gpu_and_installer(change, command):
    assert report_of(m.CPU_ONLY, change).findings[0].fixes[0].command == command


def test_an_image_is_judged_for_its_target():
    image = m.both(m.NO_GPU, m.LATER, m.package("nvidia-cuda-nvcc-cu12", "12.6.85"))
    sound = report_of(image)
    assert (
        "driver 525.60.13 or later" in sound.summary
        and "7.5" in sound.summary
        and "9.0" in sound.summary
    )
    assert serious(report_of(image, m.options(target_gpu="RTX 5080"))) == ["gpu-too-new"]
    assert serious(report_of(image, m.options(target_driver="470"))) == ["driver-too-old"]
    assert serious(report_of(image, m.options(target_gpu="A100", target_driver="525"))) == []


def test_the_memory_arithmetic_is_shown():
    evidence = " ".join(
        report_of(m.gpu(free_mib=23583), m.variable(FRACTION, "1.00")).findings[0].evidence
    )
    assert "1.00 x 24576 = 24576 MiB" in evidence and "24576 - 993 in use = 23583 MiB" in evidence


def test_the_session_is_not_counted_as_another_user_of_its_gpu():
    holding = m.gpu(free_mib=6000, users=(s.GpuUser(7, "R", 18576),))
    locks = s.Locks(7, ("jax",), started=(s.Started("jax", "gpu"),))
    assert serious(report_of(holding, m.session(locks=locks))) == []


def test_a_test_that_throws_costs_only_its_own_stage(monkeypatch):
    monkeypatch.setattr(catalog()["variable-not-read"], "test", lambda case: 1 / 0)
    report = judge(m.machine(m.CPU_ONLY))
    stage = next(stage for stage in report.stages if stage.name == "settings")
    assert stage.status == "skipped" and "could not check" in stage.summary
    assert serious(report) == ["jax-cpu-only"]


def test_a_snapshot_round_trips_and_tolerates_new_fields():
    snapshot = m.machine(m.session(), m.rehearsal("solve"))._replace(gaps=(s.Gap("driver", "why"),))
    data = json.loads(json.dumps(encode(snapshot)))
    assert decode(s.Snapshot, {**data, "from_the_future": 1}) == snapshot


def test_another_pythons_packages_on_pythonpath():
    other = "/other/lib/python3.13/site-packages"
    report = report_of(
        m.variable("PYTHONPATH", other), m.package("jaxlib", "0.12.1", location=other)
    )
    assert (serious(report), report.findings[0].fixes[0].command) == (
        ["module-shadowed"],
        "unset PYTHONPATH",
    )


def test_quotes_that_became_part_of_xla_flags():
    report = report_of(m.variable("XLA_FLAGS", "'--xla_dump_to=/tmp/x'"))
    assert report.findings[0].fixes[0].command == "export XLA_FLAGS=--xla_dump_to=/tmp/x"


def test_a_broken_cuda_on_a_machine_with_no_gpu_is_a_note():
    report = report_of(m.NO_GPU, m.KERAS, FAULTS["library-shadowed"][1])
    assert (report.status, report.device, report.findings[0].id) == (
        "ok",
        "cpu",
        "library-shadowed",
    )


def test_onednn_is_no_sign_of_cudnn():
    failure = m.rehearsal("convolution", output="oneDNN custom operations are on.")
    assert "compute-failed" in serious(report_of(m.GTX_1080, failure))
