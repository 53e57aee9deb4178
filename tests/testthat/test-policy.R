test_that("nothing is written into the installed package", {
  library <- withr::local_tempdir()
  file.copy(system.file(package = "jaxcheck"), library, recursive = TRUE)
  files <- function() list.files(library, recursive = TRUE, all.files = TRUE, include.dirs = TRUE)
  unlink(file.path(library, grep("__pycache__$", files(), value = TRUE)), recursive = TRUE)
  before <- files()
  withr::local_libpaths(library, "prefix")
  seen <- in_session({
    status <- diagnose(quiet = TRUE, script = FALSE)$status
    keras <- reticulate::import("keras")
    model <- keras$Sequential(list(keras$Input(list(4L)), keras$layers$Dense(1L)))
    model$compile("sgd", "mse")
    list(
      status, diagnose(quick = TRUE, quiet = TRUE, script = FALSE)$status,
      check_model(model, 8, quiet = TRUE)$fits, system.file(package = "jaxcheck")
    )
  })
  expect_equal(seen, list("ok", "ok", TRUE, normalizePath(file.path(library, "jaxcheck"))))
  expect_equal(files(), before)
})

test_that("a session outlives the loss of its temporary folder", {
  statuses <- in_session({
    first <- diagnose(quick = TRUE, quiet = TRUE, script = FALSE)$status
    unlink(tempdir(), recursive = TRUE)
    c(first, diagnose(quick = TRUE, quiet = TRUE, script = FALSE)$status)
  })
  expect_equal(statuses, c("ok", "ok"))
})
