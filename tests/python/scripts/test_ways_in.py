"""A script through the command, R, knitr, apply_fixes() and build."""

import json
import os

import pytest

from r_user import rscript
from staging import Report, cpu_python, write
from wheelhouse import add_jax, add_wheel, as_only_index

BAD = 'Sys.setenv(JAX_PLATFORMS = "CPU")'
ON_JAX = 'library(keras3); use_backend("jax")'
ASK = "report <- jaxcheck::diagnose(quick = TRUE, quiet = TRUE)"
TELL = 'cat("SAW", report$snapshot$script$first_line, as.data.frame(report)$id[1], "\\n")'
SECRET = "correct-horse-battery"


@pytest.fixture
def reader(r_user):
    r_user.with_keras3()
    r_user.env["RETICULATE_PYTHON"] = cpu_python()
    r_user.env["PATH"] = f"{os.path.dirname(rscript())}:{r_user.env['PATH']}"
    return r_user


def saw(text):
    return [line.partition("SAW ")[2].split() for line in text.splitlines() if "SAW " in line]


def test_a_bare_call_reads_on_from_its_own_line(reader):
    first = 'value <- paste0(rev(c("U", "CP")), collapse = "")'
    again = ["x <- 1", ASK, TELL, ON_JAX]
    lines = [first, ASK, TELL, "if (FALSE) library(absent)", "Sys.setenv(JAX_ENABLE_X64 = value)"]
    write(reader.cwd / "my dir/a.R", "\n".join((*lines, "", *again)))
    for command in (["my dir/a.R"], ["-e", 'source("my dir/a.R", chdir = TRUE)']):
        done = reader.run(rscript(), *command)
        assert saw(done.stdout) == [["2", "jax-switch-invalid"], ["8", "jax-switch-invalid"]]


def test_a_script_that_uses_no_keras_is_not_warned_about_it(reader):
    write(reader.cwd / "a.R", "library(tools)\n")
    report, _ = reader.report('script = "a.R", quick = TRUE')
    assert report["status"] == "ok"


def test_an_absent_default_is_no_error_if_the_script_may_choose_another_backend(user):
    code = 'import os, sys\nos.environ["{}"] = sys.argv[1]\nimport keras\n'
    for name, status in (("KERAS_BACKEND", "warning"), ("JAX_ENABLE_X64", "error")):
        path = write(user.cwd / "a.py", code.format(name))
        report = user.diagnose(cpu_python(), "--script", path, "--quick")
        assert report["status"] == status and "tensorflow-missing" in report.serious


def test_a_call_in_a_function_evaluates_no_argument_and_knows_its_turn(reader):
    look = f"look <- function(unused, ...) {{ {ASK}; {TELL} }}"
    lines = [look, 'look(stop("forced"))', BAD, "look()"]
    done = reader.r(*lines, "library(tools)")
    assert [words[-1] for words in saw(done.stdout)] == ["jax-platforms-invalid"] * 2, done.stderr


def test_a_sourced_file_that_is_too_large_is_named_and_stops_nothing(reader):
    write(reader.cwd / "data.R", "x <- 1\n" * 200_000)
    done = reader.r(ASK, TELL, ON_JAX, 'source("data.R")')
    assert saw(done.stdout)[0][-1] == "script-not-followed"


def test_it_can_be_turned_off(reader):
    done = reader.r(
        ASK.replace("(", "(script = FALSE, "), "cat(is.null(report$snapshot$script))", BAD
    )
    assert done.stdout == "TRUE"


def test_in_a_document_only_evaluated_chunks_count(reader):
    chunks = [("", f"{ASK}\n{TELL}"), (", eval = FALSE", "library(absent) oops"), ("", BAD)]
    text = "".join(f"```{{r{options}}}\n{code}\n```\n" for options, code in chunks)
    write(reader.cwd / "a.Rmd", text)
    assert reader.r('knitr::knit("a.Rmd", quiet = TRUE)').returncode == 0
    assert saw((reader.cwd / "a.md").read_text())[-1] == ["2", "jax-platforms-invalid"]


def test_a_fix_is_tried_and_shown_and_the_script_is_left_alone(reader):
    text = f'Sys.setenv(TOKEN_A = "{SECRET}", PIN = 4711)\n{BAD}\n{ON_JAX}\nfile.create("ran")\n'
    path = write(reader.cwd / "a.R", text)
    after = "jaxcheck::apply_fixes(report, ask = FALSE); print(report, verbose = TRUE)"
    report, done = reader.report('script = "a.R"', after=after)
    fix = report.first["fixes"][0]
    assert (fix["verified"], fix["command"]) == (True, f"# at {path}:2\n- {BAD}")
    assert path.read_text() == text and os.listdir(reader.cwd) == ["a.R"]
    shown = json.dumps(report) + done.stdout + done.stderr
    assert (
        SECRET not in shown
        and '"4711"' not in shown
        and f"reading {path}" in done.stdout.replace("\n ", "")
    )


def test_a_late_backend_is_moved_in_the_form_that_reticulate_hears_of(reader):
    write(reader.cwd / "a.R", 'library(keras3)\nop_ones(2)\nSys.setenv(KERAS_BACKEND = "jax")')
    report, _ = reader.report('script = "a.R"')
    assert '+ keras3::use_backend("jax")' in report.command
    assert report.first["fixes"][0]["verified"]


def test_no_file_of_the_users_runs_even_if_it_shadows_a_package(user):
    path = write(user.cwd / "jax.py", 'import jax, helper\nopen("ran", "w")\n')
    write(user.cwd / "helper.py", 'open("ran", "w")\n')
    assert user.diagnose(cpu_python(), "--script", path).serious == ["module-shadowed"]
    assert user.diagnose(cpu_python(), "--script", path.rename(user.cwd / "a.py")).serious == []
    assert not (user.cwd / "ran").exists()


def test_the_command_hands_r_code_to_r(reader):
    write(reader.cwd / "it's.r", f"{ON_JAX}\n")
    options = ("--quick", "--format", "json", "--env", "JAX_PLATFORMS=CPU", "--env", "UNSET")
    done = reader.jaxcheck("--script", "it's.r", *options)
    report = Report(json.loads(done.stdout))
    assert (done.returncode, report.serious) == (1, ["jax-platforms-invalid"])
    assert report["snapshot"]["session"]["keras3"]
    done = reader.jaxcheck("--script", "it's.r", env={"PATH": "/nowhere"})
    assert done.returncode == 2 and "needs R" in done.stderr


def test_r_hands_python_code_to_the_core(reader):
    write(reader.cwd / "a.py", "import jax\nimport yaml_of_mine\n")
    report, _ = reader.report('script = "a.py", quick = TRUE')
    assert report.serious == ["script-module-missing"] and report.command is None


@pytest.mark.parametrize("name", ["a.py", "a.R"])
def test_build_installs_what_the_script_needs(reader, tmp_path, name):
    wheels = tmp_path / "wheels"
    add_jax(wheels, "0.10.2")
    add_wheel(wheels, "tqdm", "1.0")
    reader.env.update(as_only_index(wheels))
    write(reader.cwd / "a.py", "import json, jax, tqdm, mine\n")
    write(reader.cwd / "a.R", 'for (m in c("json", "jax", "tqdm", "mine")) reticulate::import(m)\n')
    options = ("--no-keras", "--quick", "--yes", "--python", cpu_python())
    done = reader.jaxcheck("build", "env", "--script", name, *options)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "tqdm==1.0" in (reader.cwd / "env/jaxcheck-lock.txt").read_text()
    assert "which package has mine." in done.stdout


def test_a_backend_that_is_set_after_keras3_has_asked_for_another(uv_user):
    uv_user.with_keras3()
    lines = ['ok <- vapply("keras3", requireNamespace, NA)', 'Sys.setenv(KERAS_BACKEND = "jax")']
    write(uv_user.cwd / "a.R", "\n".join((*lines, "library(keras3)")))
    report, _ = uv_user.report('script = "a.R", quick = TRUE')
    assert (report.first["id"], report["device"]) == ("script-backend-unrequested", "none")
    assert report.command.endswith('+ keras3::use_backend("jax")')
    write(uv_user.cwd / "a.R", "\n".join((lines[0], 'keras3::use_backend("jax")')))
    report, _ = uv_user.report('script = "a.R", quick = TRUE')
    assert "script-backend-unrequested" not in report.about_cuda
    assert "jax[cpu]" in report["snapshot"]["session"]["requirements"]
