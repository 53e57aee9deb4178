test_that("an ignored warning passes a strict check, by the argument or the project's file", {
  seen <- in_session(env = c(JAX_PLATFORM = "cpu"), {
    strict <- function(...) {
      tryCatch(
        diagnose(quick = TRUE, keras = FALSE, error_on = "warning", script = FALSE, ...),
        jaxcheck_error = identity
      )
    }
    seen <- list(plain = strict(), named = strict(ignore = "Variable_Not_Read"))
    seen$slip <- strict(ignore = c("no-gpu", "variable-not-red"))
    writeLines(c("# Our launcher reads it", "variable-not-read"), ".jaxcheck-ignore")
    dir.create("tests")
    setwd("tests")
    c(seen, list(project = strict()))
  })
  expect_s3_class(seen$plain, "jaxcheck_failure")
  expect_equal(seen$named$findings[[1]][c("severity", "would_be", "ignored_by")], list(
    severity = "note", would_be = "warning", ignored_by = "the argument"
  ))
  expect_match(conditionMessage(seen$slip), "Did you mean variable-not-read")
  expect_match(seen$project$findings[[1]]$ignored_by, "home/.jaxcheck-ignore:2$")
  expect_error(diagnose(ignore = NA), "must be ids", class = "jaxcheck_error")
})

test_that("apply_fixes() leaves an ignored setting in the session and in its file", {
  lines <- c("JAX_PLATFORMS=CPU", "JAX_ENABLE_X64=maybe")
  files <- list(.Renviron = lines, `.jaxcheck-ignore` = "jax-platforms-invalid")
  seen <- in_session(files = files, {
    apply_fixes(diagnose(keras = FALSE, script = FALSE), ask = FALSE)
    list(platforms = Sys.getenv("JAX_PLATFORMS"), file = readLines("~/.Renviron"))
  })
  expect_equal(seen$platforms, "CPU")
  expect_equal(seen$file == lines, c(TRUE, FALSE))
})

test_that("a slip in the project's file does not cost has_gpu() its answer", {
  answer <- in_session(files = list(`.jaxcheck-ignore` = "no-such-id"), {
    assignInNamespace("lacks_any_gpu", function() FALSE, "jaxcheck")
    jaxcheck:::where_it_starts(FALSE, "jax")
  })
  expect_equal(answer$device, "cpu")
})

test_that("a cluster's workers ignore what the call names", {
  withr::local_envvar(RETICULATE_PYTHON = jax_python(), JAX_PLATFORM = "cpu")
  withr::local_envvar(KERAS_BACKEND = "jax")
  cl <- parallel::makePSOCKcluster(1)
  withr::defer(parallel::stopCluster(cl))
  status <- function(...) as.data.frame(diagnose_cluster(cl, quick = TRUE, ...))$status
  expect_equal(c(status(), status(ignore = "variable-not-read")), c("warning", "ok"))
})

test_that("ignoring earns no tick where R lays the report out by itself", {
  report <- in_session(env = c(JAX_PLATFORM = "cpu"), {
    diagnose(quick = TRUE, quiet = TRUE, ignore = "variable-not-read")
  })
  expect_equal(c(report$status, rows_without_core(report)[[1]]$mark), c("ok", "note"))
})
