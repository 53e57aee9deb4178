"""explain_log() on a real session's errors, and on what R itself prints."""

import os

import pytest

from staging import ROOT, need

IDS = "ids <- function(...) cat('<', as.data.frame(jaxcheck::explain_log(...))$id[1], '>\\n')"
GO_ON = "options(error = expression(NULL))"  # as at the prompt
RUNNING = "cat('running:', isNamespaceLoaded('reticulate') && reticulate::py_available(), '\\n')"
# Only the traceback holds the first exception: R's message has the second.
FAIL = """fail <- function(why = "Unable to load cuSPARSE. Is it installed?") {
  reticulate::py_run_string(sprintf("raise ValueError('no luck') from RuntimeError('%s')", why))
}"""
CAUGHT = "tryCatch(stop('inside some package'), error = function(error) NULL)"
NO_JAX = "ModuleNotFoundError: No module named 'jax'"


def explained(r_user, *lines):
    r_user.env["RETICULATE_PYTHON"] = need(os.environ.get("JAXCHECK_TEST_PYTHON"), "a Python")
    done = r_user.r(IDS, GO_ON, FAIL, *lines)
    return [line[2:-2] for line in done.stdout.splitlines() if line.startswith("< ")], done


def test_with_no_error_it_says_so(r_user):
    found, done = explained(r_user, "library(reticulate)", CAUGHT, "ids()", "ids()", RUNNING)
    assert done.stderr.count("no Python or R error to explain") == 2
    assert found == [] and "running: FALSE" in done.stdout


def test_errors_of_r_start_no_python(r_user):
    found, done = explained(
        r_user,
        "library(reticulate)",
        f'ids(simpleError("{NO_JAX}"))',
        f'stop("{NO_JAX}")',
        "ids()",
        "ids()",
        'rlang::abort("Unable to load cuSPARSE. Is it installed?")',
        "ids()",
        RUNNING,
    )
    assert found == ["jax-missing"] * 3 + ["library-shadowed"], done.stderr
    assert f"Explaining: Error: {NO_JAX}" in done.stdout and "running: FALSE" in done.stdout


def test_errors_of_python_bring_their_traceback(r_user):
    found, done = explained(
        r_user,
        "error <- tryCatch(fail(), error = identity)",
        "ids(error)",
        "ids()",
        "ids(reticulate::py_last_error())",
        "ids(try(fail(), silent = TRUE))",
        "fail()",
        "ids()",
        f'stop("{NO_JAX}")',
        "ids()",
    )
    assert found == ["library-shadowed"] * 5 + ["jax-missing"], done.stderr


@pytest.mark.parametrize(
    "options", ["cli.num_colors = 256, cli.hyperlink = TRUE", "cli.unicode = FALSE"]
)
def test_what_r_prints_comes_back(r_user, options):
    _, done = explained(
        r_user,
        f"options({options}, cli.width = 50)",
        f'report <- jaxcheck::read_report("{ROOT}/inst/reports/shadowed.json")',
        "serious <- function(x) with(as.data.frame(x), id[severity != 'note'])",
        "for (verbose in c(FALSE, TRUE)) {",
        "  text <- paste('#>', capture.output(print(report, verbose = verbose)))",
        "  cat(serious(jaxcheck::explain_log(text, quiet = TRUE)), '\\n')",
        "}",
    )
    assert done.stdout == "library-shadowed compute-wrong-values \n" * 2, done.stderr


SHOW = """show <- function(...) {
  found <- as.data.frame(jaxcheck::explain_log(..., quiet = TRUE))[1, ]
  cat("<", gsub("\\n", " ", paste(found$id, found$title, found$evidence, found$command)), ">\\n")
}"""


def test_everyday_errors_with_real_keras(r_user):
    r_user.with_keras3()
    r_user.env["KERAS_BACKEND"] = "jax"
    found, done = explained(
        r_user,
        SHOW,
        "op_ones(1)",
        "show()",
        "library(keras3)",
        "k_ones(1)",
        "show()",
        "k_folds(1)",
        "show()",
        'show(tryCatch(log("s3cret-word"), error = identity))',
        RUNNING,
        'keras <- reticulate::import("keras")',
        "model <- keras$Sequential(list(keras$Input(list(3L)), keras$layers$Dense(1L)))",
        "model$predict(keras$ops$ones(list(2L, 5L)), verbose = 0L)",
        "show()",
        "show(tryCatch(keras$optimizers$Adam(lr = 0.1), error = identity))",
        'show(try(keras$layers$Dense(1L, activation = "rleu"), silent = TRUE))',
        'reticulate::import("sklearn")',
        "show()",
        "show(text = \"Error: ModuleNotFoundError: No module named 'sklearn'\")",
    )
    python = "/".join(r_user.env["RETICULATE_PYTHON"].split("/")[-3:])  # its folder may be a link
    expected = [
        ("r-package-not-attached", "library(keras3)"),
        ("keras-2-code The code", "op_ones()"),
        ("r-error This", "k_folds"),
        ("r-error This", "non-numeric"),
        ("model-error", "(2, 5)"),
        ("keras-2-code The code", "learning_rate"),
        ("call-refused", "rleu"),
        ("module-missing", python),
        ("module-missing", "py_install"),
    ]
    assert len(found) == len(expected), done.stderr
    for line, (start, words) in zip(found, expected):
        assert line.startswith(start) and words in line, line
    assert python not in found[-1] and "s3cret" not in done.stdout
    assert "running: FALSE" in done.stdout


def test_a_missing_torch_has_the_cure_of_a_diagnosis(r_user):
    r_user.with_keras3()
    r_user.env["KERAS_BACKEND"] = "torch"
    _, done = explained(
        r_user,
        "library(keras3)",
        "op_ones(1)",
        "own <- jaxcheck::explain_log(quiet = TRUE)$findings[[1]]",
        "whole <- jaxcheck::diagnose(quiet = TRUE, quick = TRUE, script = FALSE)$findings[[1]]",
        "cat(own$id, identical(own$fixes, whole$fixes))",
    )
    assert done.stdout == "torch-missing TRUE", done.stderr
