"""compare on a class's reports."""

import json
import os
import re

import pytest

import snapshots as m
from faults import FAULTS
from jaxcheck import UsageError, compare_reports
from jaxcheck.judge.catalog import catalog
from jaxcheck.render.comparison import render
from jaxcheck.reports.gathering import MOST_FILES
from screens import height, report_of
from staging import write

HEALTHY = m.both()
ON_CPU = m.variable("JAX_PLATFORMS", "cpu")
CLASS = [HEALTHY] * 8 + [m.CPU_ONLY] * 6 + [ON_CPU] * 4 + [m.driver_version("470.1")] * 2


def student(number, *changes):
    name = f"student{number:03}"
    own = m.both(
        m.host(user=name, name=f"{name}-pc", home=f"/home/{name}"),
        m.variable("PATH", f"/home/{name}/bin:/opt/tool-{number}"),
        m.gpu(name=f"NVIDIA RTX A{number % 3 + 4}000"),
    )
    return report_of(own, *changes)


def class_of(size):
    return {f"s{n:03}": student(n, CLASS[n % len(CLASS)]) for n in range(size)}


@pytest.fixture
def handed_in(user):
    """In three forms, one in a folder of its own, with some files that hold no report."""
    folder = user.cwd / "class"
    for number, (name, report) in enumerate(class_of(20).items()):
        forms = {"json": report.to_json, "md": report.to_markdown, "txt": report.__str__}
        suffix = list(forms)[number % 3]
        write(folder / f"{'late/' * (number == 19)}{name}.{suffix}", forms[suffix]())
    write(folder / "cut.json", report_of().to_json()[:900])
    write(folder / "photo.png", b"\x89PNG" + bytes(100))
    write(folder / ".DS_Store", bytes(100))
    return folder


def test_a_folder_gives_a_row_for_each_cause(user, handed_in):
    os.mkfifo(handed_in / "pipe")
    done = user.jaxcheck("compare", "class")
    text = " ".join(done.stdout.split())
    assert done.returncode == 1 and height(done.stdout) <= 60
    assert text.startswith("Of 22: 12 with an error, 8 with no problem, 2 unreadable.")
    assert re.findall(r"(\d+) error: [^[]*\[(.*?)\]", text) == [
        ("6", "jax-cpu-only"),
        ("4", "jax-platforms-cpu"),
        ("2", "driver-too-old"),
    ]
    assert "Who: s014.txt, s015.json, s016.md, s017.txt Fix" in text and "late/s019.md" in text
    assert "unset JAX_PLATFORMS" in text and "It is not text" in text and "cut short" in text
    facts = text.partition("What separates them")[2]
    assert "JAX_PLATFORMS: cpu with [jax-platforms-cpu]; otherwise (none)" in facts
    assert "driver: 470.1 with [driver-too-old]" in facts
    assert "PATH" not in facts and "GPUs" not in facts
    assert "/opt/tool-18" in user.jaxcheck("compare", "class", "--verbose").stdout


def test_json_keeps_its_fields_and_adds_the_causes(user, handed_in):
    data = json.loads(user.jaxcheck("compare", "class", "--format", "json").stdout)
    assert set(data["groups"][0]) == {"members", "status", "device", "summary", "findings", "odd"}
    assert set(data["differences"][0]) == {"fact", "values", "findings"}
    assert sum(len(group["members"]) for group in data["groups"]) == 22
    assert data["causes"][1]["fixes"][0]["members"] == ["s015.json"]
    assert data["causes"][1]["fixes"][1]["summary"] == catalog()["jax-platforms-cpu"].advice


@pytest.mark.parametrize("size", [20, 200])
@pytest.mark.parametrize("kind", ["a class", "every fault", "all healthy", "all unreachable"])
def test_sixty_lines_in_all(size, kind):
    faults = [fault[:2] for fault in FAULTS.values()]
    names = [f"a-rather-long-name-of-student-{n:03}.json" for n in range(size)]
    changes = {"a class": [(fault,) for fault in CLASS], "every fault": faults}.get(kind, [()])
    reports = {name: student(n, *changes[n % len(changes)]) for n, name in enumerate(names)}
    failures = {f"worker {n}": f"Reason {n}. " * 40 for n in range(size)}
    comparison = compare_reports({}, failures) if "unreach" in kind else compare_reports(reports)
    assert height(render(comparison, "text")) <= 58
    assert len(render(comparison, "markdown").splitlines()) <= 60
    whole = render(comparison, "text", verbose=True)
    assert all(cause.id in whole for cause in comparison.causes)
    assert "unreach" in kind or all(name in whole for name in names)
    if size == 20:
        assert all(f"[{cause.id}]" in render(comparison, "text") for cause in comparison.causes)


def test_a_command_goes_only_to_those_whom_it_fits():
    in_fish = m.host(shell="fish")
    reports = {"a": report_of(ON_CPU), "b": report_of(ON_CPU), "c": report_of(ON_CPU, in_fish)}
    text = render(compare_reports(reports), "text")
    assert re.search(r"Fix for a, b: .*\n +unset JAX_PLATFORMS\n +Fix for c: .*\n +set -e", text)


def test_healthy_reports_show_what_differs():
    reports = {"today": report_of(m.driver_version("590.1")), "before": report_of()}
    assert "driver: 590.1 in today; " in render(compare_reports(reports), "text")


def test_a_text_report_states_no_facts_and_so_differs_in_none(tmp_path):
    report = report_of()
    comparison = compare_reports(
        {"a": report, "b": report, "c": write(tmp_path / "c", str(report))}
    )
    assert comparison.differences == () and not any(group.odd for group in comparison.groups)


def test_markdown_names_no_user():
    reports = {"a": student(1, m.variable("XLA_FLAGS", "/scratch/student001/x")), "b": student(2)}
    for verbose in (False, True):
        text = render(compare_reports(reports), "markdown", verbose)
        assert "/scratch/<user>/x" in text and "student0" not in text


def test_exit_statuses(user):
    for name in ("a.json", "b.json"):
        write(user.cwd / name, report_of().to_json())
    assert user.jaxcheck("compare", "a.json", "b.json").returncode == 0
    done = user.jaxcheck("compare", "a.json", "b.json", "gone.json")
    assert done.returncode == 1 and "No such file" in done.stdout
    done = user.jaxcheck("compare", "gone.json", "lost.json")
    assert (done.returncode, done.stdout) == (2, "") and "no report to compare" in done.stderr


def test_an_empty_or_huge_folder_is_refused(tmp_path):
    with pytest.raises(UsageError, match="no report"):
        compare_reports(tmp_path)
    for number in range(MOST_FILES + 1):
        (tmp_path / str(number)).touch()
    with pytest.raises(UsageError, match="too many"):
        compare_reports(tmp_path)
