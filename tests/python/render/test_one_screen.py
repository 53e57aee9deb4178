"""The default report is one screen that ends on the remedy, and the verbose one loses nothing."""

import json
import re

import pytest

import snapshots as m
from faults import FAULTS, FRACTION
from jaxcheck.model.fix import Fix
from jaxcheck.model.report import Finding
from jaxcheck.model.snapshot import Origin
from jaxcheck.render.text import Style, render, rows_of
from screens import DEEP, OPENING, REPORTS, height, report_of, squeezed
from staging import cpu_python, write

JARGON = re.compile(r"(?i)rehears|\btrials?\b|opening lines|locked(?!-)|fit itself")
BASHRC = Origin("file", "/home/ada/.bashrc", 3)
ON_THE_CPU = m.variable("JAX_PLATFORMS", "cpu", BASHRC)


def default(report):
    return render(report, Style())


def verbose(report):
    return render(report, Style(verbose=True))


def as_printed(text, report):
    home = report.snapshot.host.home
    return squeezed(text.replace(f"{home}/", "~/") if home else text)


@pytest.mark.parametrize("name", REPORTS)
def test_one_screen_that_ends_on_the_remedy(name):
    report = REPORTS[name]()
    text = default(report)
    assert height(text) < 24
    serious = [finding for finding in report.findings if finding.severity != "note"]
    if not serious or report.choice:
        return
    assert squeezed(report.summary) in squeezed(text)[: len(report.summary) + 20]
    assert all(f"[{finding.id}]" in text for finding in serious)
    before, _, last = text.rpartition(f"[{serious[0].id}]")
    assert "verbose" in before
    fixes = [report.plan] if report.plan else serious[0].fixes
    if report.plan is None:
        assert not re.search(r"(?m)^[✔✖!i-] ", last)
    first = next(fix for fix in fixes if fix.when != "check" or fix is fixes[-1])
    assert as_printed(first.summary, report) in as_printed(last, report)
    if first.command:
        lines = first.command.split("\n")
        assert [line[6:] for line in text.split("\n")[-len(lines) :]] == lines
    for index in serious[0].key_evidence[:1]:
        assert as_printed(serious[0].evidence[index], report)[-20:] in squeezed(last)


@pytest.mark.parametrize("name", [name for name in REPORTS if "schema-1" not in name])
def test_plain_words_and_nothing_lost(name):
    report = REPORTS[name]()
    assert not JARGON.search(default(report))
    whole = as_printed(verbose(report), report)
    for finding in report.findings:
        fixes = (part for fix in finding.fixes for part in (fix.summary, fix.command, fix.trial))
        for part in filter(None, (finding.title, *finding.evidence, *fixes)):
            assert as_printed(part.removeprefix("Or "), report) in whole


def test_the_wording():
    assert default(report_of(m.session(), ON_THE_CPU)).split("\n") == [
        "✖ JAX will run on the CPU. This machine has an NVIDIA GeForce RTX 3090.",
        "",
        "✔ Passed: session, python, packages, driver, libraries, memory",
        "✖ Failed: settings",
        "- Skipped: backend, compute, keras",
        "  For the details, add --verbose.",
        "  [jaxcheck:1; jax; cpu; error; error=jax-platforms-cpu]",
        "",
        "✖ JAX_PLATFORMS tells JAX to use the CPU  [jax-platforms-cpu]",
        '  JAX_PLATFORMS="cpu" makes the CPU JAX\'s default device. JAX obeys without a',
        "    message.",
        "  Set at ~/.bashrc:3",
        "",
        "  Fix: Unset it, so that JAX picks the best device itself. Run it before",
        "    anything starts Python. No restart is needed.",
        "    To make it last, remove the line at ~/.bashrc:3.",
        "    Paste this into R:",
        '      Sys.unsetenv("JAX_PLATFORMS")',
    ]


@pytest.mark.parametrize("filler", ["word ", "x", "漢"])
def test_no_amount_of_notes_or_machine_text_moves_the_remedy(filler):
    report = report_of(ON_THE_CPU)
    cause, long = report.findings[0], filler * 900
    cause = cause._replace(title=long, evidence=(*cause.evidence, *(long + c for c in "abcdefg")))
    notes = [Finding("harmless-message", "note", "backend", f"Note {n}") for n in range(40)]
    text = default(report._replace(summary=long, findings=(cause, *notes)))
    assert height(text) < 24 and text.endswith("\n      unset JAX_PLATFORMS")
    assert "Set at ~/.bashrc:3" in text and "[jax-platforms-cpu]" in text


def test_a_command_is_whole_even_where_it_cannot_fit():
    path = ":".join(f"{DEEP}/{n}" for n in range(30))
    report = report_of(FAULTS["library-shadowed"][1], m.variable("LD_LIBRARY_PATH", path))
    assert default(report).endswith(f"\n      export LD_LIBRARY_PATH={path}")


@pytest.mark.parametrize(
    ("name", "code"),
    [("wsl-no-driver", "`wsl --update`"), ("driver-not-answering", "diagnose(timeout = 600)")],
)
def test_code_in_a_sentence_stays_on_one_line(name, code):
    report = REPORTS[f"{name} (R)"]()
    assert all(code in render(report, Style(width=width)) for width in range(40, 81))


def test_the_error_of_an_unexplained_failure_outlasts_the_log():
    noise = "\n".join(f"E0101 x] step {n}: {'went wrong ' * 25}" for n in range(9))
    text = default(report_of(m.rehearsal("import", detail="OSError: the reason", output=noise)))
    assert height(text) < 24 and "OSError: the reason" in text


@pytest.mark.parametrize("form", [default, verbose, lambda report: report.to_markdown()])
def test_advice_is_not_called_a_fix(form):
    text = form(report_of(m.rehearsal("import")))
    assert "What to do: Ask for help" in text and "Fix:" not in text


def test_the_sums_and_the_other_fix_are_verbose():
    report = report_of(*FAULTS["keras3-takes-all-memory"][:2])
    for detail in ("1.00 x 24576", "[#===", '= "0.75"'):
        assert detail in verbose(report) and detail not in default(report)
    assert "JAX will ask for 24576 MiB, and the GPU has 23583 MiB free." in default(report)


@pytest.mark.parametrize(
    ("session", "blamed"),
    [
        ({"opening": OPENING}, False),  # jaxcheck's assumption
        ({"packages_loaded": ("keras3",)}, False),  # KERAS_BACKEND=jax would do it too
        ({"opening": OPENING[:1], "own_opening": True}, False),
        ({"opening": OPENING, "own_opening": True}, True),
    ],
)
def test_use_backend_is_blamed_only_if_it_was_seen(session, blamed):
    report = report_of(*FAULTS["keras3-takes-all-memory"][:2], m.session(**session))
    finding = report.findings[0]
    words = " ".join((finding.title, *finding.evidence, *(fix.summary for fix in finding.fixes)))
    assert FRACTION in words and ("use_backend" in words) == blamed


def test_a_long_command_is_printed_once():
    report = report_of(m.CPU_ONLY, m.python(path=f"{DEEP}/bin/python"))
    cause = report.findings[0]
    command = cause.fixes[0].command
    twice = report._replace(findings=(cause, cause._replace(id="jaxlib-mismatch")))
    planned = report._replace(plan=Fix("Both.", command=f"unset A\n{command}", language="bash"))
    for each in (twice, planned):
        assert default(each).count(command) == verbose(each).count(command) == 1


def test_an_untried_first_cause_is_not_displaced_by_the_plan_for_the_others():
    report = report_of(m.CPU_ONLY, m.variable("CUDA_VISIBLE_DEVICE", "0"))
    text = default(report._replace(plan=Fix("Both.", command="unset A\nunset B", language="bash")))
    assert text.endswith(report.findings[0].fixes[0].command) and "[variable-not-read]" in text


def test_a_real_run_with_two_causes_ends_on_the_block_that_cures_both(user):
    write(user.home / ".bashrc", "export JAX_PLATFORMS=CPU\n")
    env = {"JAX_PLATFORMS": "CPU", "XLA_FLAGS": "--xla_never_existed=1"}
    text = user.jaxcheck("--python", cpu_python(), "--no-keras", env=env).stdout
    block = text.rpartition("Paste this into a terminal:\n")[2]
    assert height(text) < 24 and "~/.bashrc:1" in text and text.count("unset XLA_FLAGS") == 1
    assert user.real_device(cpu_python(), block, env=env) == "cpu"


def test_a_real_run_from_r(r_user):
    r_user.with_keras3()
    write(r_user.home / ".Renviron", "JAX_PLATFORMS=CPU\n")
    r_user.env["RETICULATE_PYTHON"] = cpu_python()
    text = r_user.r("options(width = 200)", "jaxcheck::diagnose()").stdout
    assert height(text) < 24 and "Set at ~/.Renviron:1" in text and "verbose = TRUE" in text
    block = text.rpartition("Paste this into R:")[2].split()
    assert block == ['Sys.unsetenv("JAX_PLATFORMS")', "library(keras3)", 'use_backend("jax")']


def test_r_prints_the_same_lines_for_every_fault(r_user):
    reports = [REPORTS[name]() for name in REPORTS if "(R" in name]
    cases = [
        {"rows": [row._asdict() for row in rows_of(r) if row.brief], "home": r.snapshot.host.home}
        for r in reports
    ]
    path = write(r_user.tmp / "rows.json", json.dumps(cases))
    done = r_user.r(
        'loadNamespace("jaxcheck") -> ours; options(cli.unicode = TRUE, cli.width = 120)',
        f'for (case in jsonlite::read_json("{path}")) {{',
        "  fields <- list(snapshot = list(host = case['home']))",
        "  report <- structure(fields, texts = list(rows = case$rows, fields = fields))",
        "  writeLines(ours$format.jaxcheck_report(report))",
        "}",
    )
    expected = "\n".join(render(r, Style(more="add verbose = TRUE")) for r in reports)
    assert done.stdout.splitlines() == expected.splitlines(), done.stderr
