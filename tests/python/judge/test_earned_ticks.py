"""A report is `ok` only if what the verdict rests on was checked, and no fault hides another."""

import functools
import itertools
import shutil
import sys

import pytest

import snapshots as m
from faults import CUDA11, FAULTS
from jaxcheck.api import checked
from jaxcheck.judge.judging import judge
from jaxcheck.model import snapshot as s
from jaxcheck.model.kinds import Stage
from jaxcheck.model.options import Options
from staging import LAUNCH, cpu_python, site_of, write

IMAGE = m.both(m.NO_GPU, m.LATER)
UNKNOWNS = {
    "jax has no metadata": m.without("jax"),
    "no loader": m.facts(libraries=None),
    "no list of packages": m.facts(installation=None),
    "a rehearsal that never ran": m.options(quick=False),
    "a session that could not be copied": m.session(not_copied=("reticulate's state",)),
    **{f"a gap in {stage}": m.facts(gaps=(s.Gap(stage, "OSError: no"),)) for stage in Stage},
}


def ids(report):
    return [finding.id for finding in report.findings if finding.severity != "note"]


@pytest.mark.parametrize("unknown", UNKNOWNS)
@pytest.mark.parametrize(
    ("place", "status"),
    [(IMAGE, "error"), (m.options(expect="gpu"), "error"), (m.both(), "warning")],
)
def test_what_was_not_checked_is_never_ok(place, status, unknown):
    report = judge(m.machine(place, UNKNOWNS[unknown]))
    assert (report.status, report.device, ids(report)) == (status, "unknown", ["not-checked"])
    assert "could not tell" in report.summary


@pytest.mark.parametrize("unknown", ["jax has no metadata", "no loader", "a gap in driver"])
def test_a_rehearsal_on_the_gpu_settles_what_files_could_not(unknown):
    assert judge(m.machine(UNKNOWNS[unknown], m.rehearsal())).status == "ok"
    on_cpu = m.rehearsal(platform="cpu", forced_cpu=True)
    assert judge(m.machine(IMAGE, UNKNOWNS[unknown], on_cpu)).status == "error"


def test_a_cuda_newer_than_the_tables_is_neither_a_tick_nor_an_error():
    plugins = (m.package(f"jax-cuda14-{half}", "0.10.2") for half in ("plugin", "pjrt"))
    gap = m.facts(gaps=(s.Gap("libraries", "CUDA 14 is not in jaxcheck's tables"),))
    assert judge(m.machine(IMAGE, m.CPU_ONLY, *plugins, gap)).status == "warning"


def test_an_image_whose_metadata_was_deleted(user, tiny_jax):
    arguments = (tiny_jax, "--quick", "--expect", "gpu-later")
    assert user.diagnose(*arguments)["status"] == "ok"
    for folder in site_of(tiny_jax).glob("jax*.dist-info"):
        shutil.rmtree(folder)
    report = user.diagnose(*arguments)
    assert (report.serious, report.first["stage"]) == (["not-checked"], "packages")


@pytest.mark.parametrize(
    ("sabotage", "mode"),
    [
        ("import jaxcheck.system.elf as e; e.loader_of = lambda _: '/dev/null'", "--quick"),
        ("import jaxcheck.collect.rehearsal as r; r.rehearse = None", "--no-trials"),
    ],
)
def test_a_silent_loader_or_a_lost_rehearsal(user, tiny_jax, sabotage, mode):
    launch = LAUNCH.replace("from jaxcheck", f"{sabotage}; from jaxcheck")
    done = user.run(sys.executable, "-c", launch, "--python", tiny_jax, "--expect=gpu-later", mode)
    assert done.returncode == 1 and "[not-checked]" in done.stdout


def canonical(snapshot):
    def by_name(items):
        return tuple(sorted(items, key=lambda item: item.name))

    installed = snapshot.installation
    installed = installed and installed._replace(packages=by_name(installed.packages))
    return snapshot._replace(variables=by_name(snapshot.variables), installation=installed)


# Each of these puts in a GPU that the other fault was the lack of.
CURES = [
    {"known-bad-library", "visible-devices-none"},
    {"known-bad-library", "gpu-too-old"},
    {"known-bad-library", "gpu-memory-full"},
    {"gpu-too-new", "gpu-too-old"},
    {"wheel-not-found", "python-changed-too-late"},  # this one takes the libraries away
]


def test_a_second_fault_never_lowers_the_status():
    """Compatible faults each show in the place of both, and neither undoes the other's facts."""
    gravity = ("ok", "warning", "error").index
    compatible, lowered = 0, []
    judged = functools.cache(lambda *changes: judge(m.machine(*changes)))
    for pair in itertools.combinations(FAULTS, 2):
        (here, one, _), (there, other, _) = map(FAULTS.get, pair)
        try:
            together, reversed_ = (
                m.machine(here, there, one, other),
                m.machine(there, here, other, one),
            )
        except (AttributeError, IndexError, StopIteration, TypeError):
            continue  # one removes what the other changes
        if together.log and together.session:
            continue  # a pasted text has no session
        names = [variable.name for variable in together.variables]
        if canonical(together) != canonical(reversed_) or len(set(names)) < len(names):
            continue
        alone = [judged(here, there, fault) for fault in (one, other)]
        if all(name in ids(report) for name, report in zip(pair, alone)) and set(pair) not in CURES:
            compatible += 1
            if gravity(judge(together).status) < max(gravity(report.status) for report in alone):
                lowered.append(pair)
    assert lowered == [] and compatible > 2500


def test_an_old_runtime_does_not_hide_a_cudnn_for_another_cuda():
    def add_runtime(snapshot):
        old, own = (s.LibraryFile(f"/{v}/libcudart.so.11.0", v) for v in ("11.2", "11.8"))
        runtime = s.Library("libcudart.so.11.0", old, "LD_LIBRARY_PATH", "/11.2", own=own)
        return snapshot._replace(libraries=(*snapshot.libraries, runtime))

    report = judge(m.machine(CUDA11, FAULTS["cudnn-wrong-cuda"][1], add_runtime))
    assert ids(report) == ["cudnn-wrong-cuda", "library-shadowed"]


def test_a_segfault_is_still_called_one_when_its_variable_is_found(user, tmp_path):
    code = "import ctypes, os\nif 'ODD' in os.environ: ctypes.string_at(0)\n"
    write(user.cwd / "fragile.py", code)
    report = user.diagnose(cpu_python(), "--setup", "import fragile", env={"ODD": "1"})
    assert report.serious == ["variable-breaks-jax"]
    assert "SIGSEGV" in report.evidence and "segfault" in report.evidence


@pytest.mark.parametrize(
    ("text", "targets"),
    [
        *((f"V100{between}A100", "V100, A100") for between in (",", " ", "; ", "/", " and ", "\n")),
        ("RTX 5080 Tesla V100", "RTX 5080, V100"),
        ("7.0,8.6", "7.0, 8.6"),
        ("sm_70 sm_80", "sm_70, sm_80"),
        ("8,6", "8.6"),
        ("NVIDIA A100-SXM4-80GB", "NVIDIA A100-SXM4-80GB"),
        ("Quadro RTX 4000", "Quadro RTX 4000"),
    ],
)
def test_ways_to_list_targets(text, targets):
    assert checked(Options(target_gpu=text)).target_gpu == targets


@pytest.mark.parametrize("targets", ["V100, A100", "A100, V100"])
def test_every_target_is_judged(targets):
    report = judge(m.machine(IMAGE, m.CUDA13, m.options(target_gpu=targets)))
    assert [finding.title for finding in report.findings] == ["The V100 is too old for CUDA 13"]


@pytest.mark.parametrize(
    ("flag", "bad", "good", "expected"),
    [
        ("--target-gpu", "K80", "A100", "gpu-too-old"),
        ("--target-driver", "470", "580", "driver-too-old"),
    ],
)
def test_a_flag_given_twice(user, tiny_jax, flag, bad, good, expected):
    assert user.diagnose(tiny_jax, "--quick", flag, bad, flag, good).serious == [expected]


@pytest.mark.parametrize(
    ("target", "expected"),
    [({"target_driver": "470"}, "driver-too-old"), ({"target_gpu": "RTX 5080"}, "gpu-too-new")],
)
def test_this_machine_does_not_overrule_a_target(target, expected):
    here = m.both(m.package("nvidia-cuda-nvcc-cu12", "12.6.85"), m.cuinit(0), m.rehearsal())
    report = judge(m.machine(here, m.options(expect="gpu", **target)))
    assert (ids(report), report.device) == ([expected], "gpu")
    assert report.summary.endswith("a problem on the target.")


def test_a_target_does_not_overrule_this_machine():
    wanted = m.options(expect="gpu", target_gpu="A100", target_driver="580")
    report = judge(m.machine(m.CUDA13, m.GTX_1080, m.driver_version("535.104.05"), wanted))
    assert ids(report) == ["driver-too-old", "gpu-too-old"]


def test_a_target_that_is_not_judged_is_not_passed():
    assert ids(judge(m.machine(m.options(expect="cpu", target_gpu="K80")))) == ["not-checked"]
