test_that("a diagnosis rehearses keras3 and leaves the session as it was", {
  seen <- in_session(keras3 = TRUE, {
    set.seed(1)
    state <- function() {
      list(
        Sys.getenv(), .Random.seed, Sys.getlocale(),
        list.files("~", all.files = TRUE, recursive = TRUE, include.dirs = TRUE),
        setdiff(list.files(tempdir(), full.names = TRUE), jaxcheck:::core_copy$folder)
      )
    }
    before <- state()
    printed <- capture.output(report <- diagnose())
    list(
      report = report, printed = printed, same = identical(state(), before),
      loaded = intersect(c("reticulate", "keras3"), loadedNamespaces())
    )
  })
  expect_equal(seen$report[c("status", "device")], list(status = "warning", device = "cpu"))
  expect_match(seen$printed[1], "JAX will run on the CPU: this machine has no NVIDIA GPU")
  expect_match(seen$report$summary, "use_backend..jax")
  expect_equal(seen$report$stages[[10]]$status, "passed")
  expect_true(seen$same)
  expect_equal(seen$loaded, character())
})

test_that("error_on raises a condition that carries the report", {
  bad <- c(JAX_PLATFORMS = "CPU")
  caught <- in_session(
    tryCatch(diagnose(quick = TRUE, error_on = "error"), jaxcheck_failure = identity),
    env = bad
  )
  expect_equal(ids(caught$report), "jax-platforms-invalid")
  expect_error(in_session(diagnose(quick = TRUE, error_on = "error"), env = bad), "halted")
})

test_that("R's own start-up files are named, and so is the session", {
  files <- list(.Renviron = "\nJAX_PLATFORMS=CPU", .Rprofile = "Sys.setenv(JAX_PLATFORM = 1)")
  reports <- in_session(files = files, {
    first <- diagnose(quick = TRUE, script = FALSE)
    Sys.setenv(JAX_PLATFORMS = "Cpu")
    list(first, diagnose(quick = TRUE), diagnose(quick = TRUE, env = c(JAX_PLATFORMS = NA)))
  })
  expect_match(evidence(reports[[1]]), ".Renviron:2", fixed = TRUE)
  expect_match(evidence(reports[[2]]), "Set in this R session")
  expect_equal(ids(reports[[3]]), "variable-not-read")
  expect_match(evidence(reports[[3]]), ".Rprofile:1", fixed = TRUE)
})

test_that("a Python that is missing, is not one, or crashes is a finding", {
  found <- in_session({
    writeLines(c("#!/bin/sh", "kill -SEGV $$"), "crash")
    Sys.chmod("crash")
    titles <- function(...) diagnose(...)$findings[[1]]$title
    given <- vapply(c("/gone/python", "/etc/passwd", "./crash"), titles, "")
    c(given, titles(env = c(RETICULATE_PYTHON = normalizePath("crash"))))
  })
  expect_true(all(mapply(grepl, c("no Python at", "not a Python", "crashes", "crashes"), found)))
})

test_that("with no Python at all, R says how to get one", {
  report <- in_session({
    assignInNamespace("supervisor_candidates", function(preferred) character(), "jaxcheck")
    diagnose(python = "/gone/python")
  })
  expect_equal(ids(report), "no-python")
  expect_match(as.data.frame(report)$command, "install_miniconda")
  saved <- withr::local_tempfile(lines = format(report, "json"))
  expect_equal(ids(read_report(saved)), "no-python")
})

test_that("every failure of the child is a finding, and the session is unharmed", {
  seen <- in_session({
    said <- function(...) toString(as.data.frame(diagnose(...))[1, c("title", "evidence")])
    c(
      said(setup = stop("my {mistake}")), said(setup = quit(status = 3)),
      said(setup = tools::pskill(Sys.getpid(), 11)), said(setup = Sys.sleep(100), timeout = 3),
      dir.exists(tempdir())
    )
  })
  expected <- c("my {mistake}", "status 3", "segfault", "did not answer in 3 s", "TRUE")
  expect_true(all(mapply(grepl, expected, seen, fixed = TRUE)))
})

test_that("setup replaces the opening lines, in their order", {
  report <- in_session(keras3 = TRUE, {
    lines <- quote({
      library(keras3)
      use_backend("jax")
      Sys.setenv(JAX_PLATFORMS = "CPU")
    })
    diagnose(setup = lines, trials = FALSE)
  })
  expect_equal(ids(report), "jax-platforms-invalid")
  expect_match(evidence(report), "setup code")
})

test_that("Ctrl-C ends every child", {
  session <- start_session(quote(diagnose(setup = {
    reticulate::py_config()
    writeLines(format(Sys.getpid()), "child")
    Sys.sleep(100)
  })))
  marker <- file.path(session$home, "child")
  for (attempt in 1:600) if (!isTRUE(file.size(marker) > 0)) Sys.sleep(0.1)
  child <- as.integer(readLines(marker))
  session$process$interrupt()
  session$process$wait(20000)
  expect_false(session$process$is_alive())
  expect_false(tools::pskill(child, 0))
})

test_that("bytes that are not text do not stop a diagnosis", {
  report <- in_session({
    Sys.setenv(JAX_PLATFORMS = rawToChar(as.raw(c(0x63, 0xff, 0x1b))))
    diagnose(quick = TRUE)
  })
  expect_match(evidence(report), "c\\xff", fixed = TRUE)
})

test_that("arguments that make no sense get one line", {
  refused <- function(...) expect_error(diagnose(...), class = "jaxcheck_usage_error")
  refused(expect = "tpu")
  refused(quick = NA)
  refused(timeout = -1)
  refused(env = "A=1")
  refused(targetgpu = "A100")
  refused(python = c("a", "b"))
  refused(quick = TRUE, setup = library(keras3))
  expect_error(in_session(diagnose(quick = TRUE, target_gpu = "RTX 9090")), "compute capability")
})
