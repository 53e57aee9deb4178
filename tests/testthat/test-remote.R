test_that("a pasted log and a saved report are judged", {
  need_any_python()
  report <- explain_log(text = "#> Unable to load cuSPARSE. Is it installed?", quiet = TRUE)
  expect_equal(ids(report)[1], "library-shadowed")
  expect_match(format(report, "markdown"), "<details>")
  expect_equal(ids(read_report(stored("dotfile"))), "jax-platforms-cpu")
})

test_that("a report that cannot be read says why, with or without Python", {
  need_any_python()
  for (judge in c(TRUE, FALSE)) {
    expect_error(read_report(withr::local_tempfile(lines = '{"schema": 2}'), judge), "newer")
    expect_error(read_report(withr::local_tempfile(lines = '{"schema": '), judge), "whole")
    expect_error(read_report("gone.json", judge), "no file")
  }
})

test_that("a comparison puts the cause first", {
  need_any_python()
  comparison <- compare_reports(good = stored("image"), bad = read_report(stored("dotfile")))
  expect_equal(comparison$differences[[1]]$fact, "JAX_PLATFORMS")
  expect_equal(as.data.frame(comparison)$machine, c("good", "bad"))
})

test_that("a folder of reports in any form is compared by cause", {
  need_any_python()
  folder <- withr::local_tempdir()
  report <- read_report(stored("dotfile"))
  for (form in c("json", "markdown", "text")) {
    writeLines(format(report, form), file.path(folder, form))
  }
  writeLines("Sorry, it would not run.", file.path(folder, "words"))
  comparison <- compare_reports(folder)
  expect_equal(unlist(comparison$causes[[1]]$members), c("json", "markdown", "text"))
  expect_equal(as.data.frame(comparison)$status, c(rep("error", 3), "unreadable"))
  expect_match(format(comparison), 'Sys.unsetenv("JAX_PLATFORMS")', fixed = TRUE)
  expect_no_match(format(comparison), "This machine has")
  expect_match(format(comparison, verbose = TRUE), "This machine has")
  expect_output(print(compare_reports(report, "gone.json", verbose = TRUE)), "This machine has")
})

test_that("workers that differ, die, hang or lack jaxcheck are rows", {
  withr::local_envvar(RETICULATE_PYTHON = jax_python(), KERAS_BACKEND = "jax")
  cl <- parallel::makePSOCKcluster(6)
  pids <- unlist(parallel::clusterCall(cl, Sys.getpid))
  withr::defer({
    tools::pskill(pids, tools::SIGKILL)
    for (node in cl) close(node$con)
  })
  parallel::clusterEvalQ(cl[3], Sys.setenv(JAX_PLATFORMS = "CPU"))
  tools::pskill(pids[4], tools::SIGKILL)
  tools::pskill(pids[5], tools::SIGSTOP)
  parallel::clusterEvalQ(cl[6], .libPaths(character(), include.site = FALSE))
  rows <- as.data.frame(diagnose_cluster(cl, quick = TRUE, wait = 15))
  expect_equal(rows$status, c("ok", "ok", "error", rep("unreachable", 3)))
  expect_equal(rows$odd, rep(c(FALSE, TRUE), c(2, 4)))
  expect_true(all(mapply(grepl, c("died", "did not answer", "not installed"), rows$summary[4:6])))
})

test_that("a request that itself asks the core is made before its own child starts", {
  need_any_python()
  inner <- function() {
    expect_null(reaper$process)
    stored("dotfile")
  }
  expect_match(need_core(list(task = "read", path = inner(), judge = TRUE))$json, "schema")
})
