test_that("fixes are applied only with consent, to the session and the file, once", {
  seen <- in_session(files = list(.Renviron = "JAX_PLATFORMS=CPU"), {
    report <- diagnose(keras = FALSE)
    state <- function() c(Sys.getenv("JAX_PLATFORMS"), readLines("~/.Renviron"))
    apply_fixes(report)
    unasked <- state()
    apply_fixes(report, ask = FALSE)
    apply_fixes(report, ask = FALSE)
    device <- reticulate::import("jax")$default_backend()
    list(unasked, state(), device, length(list.files("~", "backup", all.files = TRUE)))
  })
  expect_equal(seen, list(
    c("CPU", "JAX_PLATFORMS=CPU"), c("", "# jaxcheck: JAX_PLATFORMS=CPU"), "cpu", 1L
  ))
})

test_that("a report from a file is refused", {
  report <- read_report(stored("dotfile"), judge = FALSE)
  expect_error(apply_fixes(report, ask = FALSE), "not from a file")
})
