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

test_that("no copy of the variables is kept, and a hidden fix still gets its true value", {
  secret <- "hunter2-hunter2"
  env <- c(KERAS_API_TOKEN = secret, XLA_FLAGS = paste0("--xla_dump_to=", secret, " --xla_none"))
  seen <- in_session(env = env, {
    assignInNamespace("lacks_any_gpu", function() FALSE, "jaxcheck")
    report <- diagnose(keras = FALSE)
    has_gpu()
    stores <- Filter(is.environment, as.list(asNamespace("jaxcheck")))
    kept <- c(unlist(lapply(stores, as.list)), unlist(report), unlist(attributes(report)))
    apply_fixes(report, ask = FALSE)
    list(kept = as.character(kept), flags = Sys.getenv("XLA_FLAGS"))
  })
  decoded <- lapply(grep("^[A-Za-z0-9+/=\n]{40,}$", seen$kept, value = TRUE), jsonlite::base64_dec)
  expect_false(any(grepl(secret, seen$kept, fixed = TRUE)))
  expect_length(grepRaw(secret, as.raw(unlist(decoded)), fixed = TRUE), 0)
  expect_equal(seen$flags, paste0("--xla_dump_to=", secret))
})

test_that("what is kept for a report goes when the report does", {
  answer <- list(json = paste(readLines(stored("dotfile")), collapse = "\n"))
  report <- remember(answer, list(setup = "secret"), list())
  invisible(gc())
  before <- length(diagnoses)
  expect_equal(kept_for(report)$asked$setup, "secret")
  expect_length(grepRaw("secret", serialize(attr(report, "ticket"), NULL)), 0)
  rm(report)
  invisible(gc())
  expect_equal(length(diagnoses), before - 1)
})
