test_that("an ignored use_python() is a warning that says who overruled it", {
  report <- in_session(
    {
      suppressWarnings(reticulate::use_python("/usr/bin/python3", required = TRUE))
      diagnose(quick = TRUE)
    },
    files = list(.Renviron = paste0("RETICULATE_PYTHON=", jax_python())),
    env = c(RETICULATE_PYTHON = NA)
  )
  expect_equal(ids(report), "python-request-ignored")
  expect_match(evidence(report), ".Renviron:1", fixed = TRUE)
})

test_that("locks are reported without closing another", {
  seen <- in_session({
    reticulate::py_config()
    Sys.setenv(XLA_PYTHON_CLIENT_MEM_FRACTION = "0.5")
    first <- diagnose(quick = TRUE)
    imported <- reticulate::py_eval("'jax' in __import__('sys').modules")
    reticulate::import("jax")
    diagnose(quick = TRUE)
    list(first = first, imported = imported, second = diagnose(quick = TRUE))
  })
  expect_equal(ids(seen$first), "variable-too-late")
  expect_match(seen$first$findings[[1]]$fixes[[1]]$command, "os.environ")
  expect_false(seen$imported)
  expect_equal(seen$second$snapshot$session$locks$imported, list("jax"))
  expect_length(seen$second$snapshot$session$locks$started, 0)
})

test_that("LD_LIBRARY_PATH in .Renviron came too late", {
  files <- list(.Renviron = "LD_LIBRARY_PATH=/opt/cuda/lib64:${LD_LIBRARY_PATH}")
  expect_equal(ids(in_session(diagnose(quick = TRUE), files = files)), "loader-path-too-late")
})

test_that("private state of another shape is reported as not copied", {
  report <- in_session({
    assign("required_python_version", list(path = 1), asNamespace("reticulate")$.globals)
    diagnose(quick = TRUE)
  })
  expect_equal(report$stages[[1]]$status, "skipped")
  expect_match(report$stages[[1]]$summary, "could not copy reticulate's required_python_version")
})

test_that("has_gpu() is quiet, cached and never locks", {
  seen <- in_session({
    assignInNamespace("lacks_any_gpu", function() FALSE, "jaxcheck")
    printed <- capture.output(first <- has_gpu())
    assignInNamespace("rehearse_start", function(...) stop("not cached"), "jaxcheck")
    skipped <- tryCatch(skip_if_no_gpu(), skip = conditionMessage)
    explained <- grepl("No GPU. JAX will run on the CPU", skipped)
    list(printed, first, explained, reticulate::py_available())
  })
  expect_equal(seen, list(character(), FALSE, TRUE, FALSE))
})

test_that("has_gpu() asks again after a failure of its own", {
  seen <- in_session({
    assignInNamespace("lacks_any_gpu", function() FALSE, "jaxcheck")
    real <- jaxcheck:::core_folder
    reason <- function() tryCatch(skip_if_no_gpu(), skip = conditionMessage)
    assignInNamespace("core_folder", tempdir, "jaxcheck")
    first <- reason()
    assignInNamespace("core_folder", real, "jaxcheck")
    c(first, reason())
  })
  expect_match(seen[[1]], "jaxcheck itself failed")
  expect_match(seen[[2]], "JAX will run on the CPU")
})

test_that("conda's environment is found from an interpreter in its own folder, as on Windows", {
  pythons <- c("C:/envs/r-keras/python.exe", "C:/r-keras/Scripts/python.exe", "/r-keras/bin/python")
  for (python in pythons) expect_true(what_chose(list(), python, list())$chosen_by_name)
})

test_that("VIRTUAL_ENV is taken on trust only where nothing could outrank it", {
  venv <- withr::local_tempdir()
  file.create(file.path(venv, "pyvenv.cfg"))
  leads <- function(..., state = list()) {
    virtual_env_leads(list(env = changed(c(VIRTUAL_ENV = venv), c(...)), reticulate_state = state))
  }
  version <- packageVersion("reticulate")
  expect_equal(leads(), version >= "1.31" && version <= "1.46.0")
  expect_false(leads(RETICULATE_PYTHON = ""))
  expect_false(leads(RETICULATE_PYTHON_ENV = "other"))
  expect_false(leads(RETICULATE_USE_MANAGED_VENV = "yes"))
  expect_false(leads(VIRTUAL_ENV = dirname(venv)))
  expect_false(leads(state = list(required_python_version = "/other/python")))
})

test_that("R's own part of the loader's path is told from the user's", {
  expect_equal(without_prefix("/r:/s:/r:/s:/mine:", "/r:/s"), "/mine:")
  expect_equal(without_prefix("/r:/s", "/r:/s"), NA_character_)
  expect_equal(without_prefix("/r:/sx", "/r:/s"), "/r:/sx")
})

test_that("a seeded session's children get marks of their own", {
  skip_on_os("windows")
  withr::local_seed(1)
  mark <- function(folder) {
    variables <- strsplit(run_child("env", c(A = "1"), 10)$output, "\n")[[1]]
    grep("=YES$", variables, value = TRUE)
  }
  marks <- sub("_[0-9]+=YES$", "", replicate(3, in_scratch_folder(mark)))
  expect_length(unique(marks), 3)
})

test_that("a session on a Python without JAX is told to restart, not to install", {
  bare <- file.path(withr::local_tempdir(), "bare")
  processx::run(jax_python(), c("-m", "venv", "--without-pip", bare))
  report <- in_session(env = c(RETICULATE_PYTHON = file.path(bare, "bin", "python")), {
    reticulate::py_config()
    Sys.setenv(RETICULATE_PYTHON = .(jax_python()))
    diagnose(keras = FALSE)
  })
  expect_equal(ids(report), "python-changed-too-late")
  fix <- report$findings[[1]]$fixes[[1]]
  expect_equal(fix[c("when", "verified")], list(when = "restart", verified = TRUE))
})

test_that("every target in a vector is judged", {
  report <- in_session(diagnose(quick = TRUE, target_gpu = c("V100", 8), target_driver = 580:570))
  targets <- report$snapshot$options[c("target_gpu", "target_driver")]
  expect_equal(targets, list(target_gpu = "V100, 8", target_driver = "570"))
})

test_that("a backend that is named is selected in the opening lines", {
  opening <- function(backend, variable = NULL, ...) {
    session <- list(env = c(KERAS_BACKEND = variable), keras3 = "1.5.1", backend = backend, ...)
    if (is.null(variable)) session$env <- character()
    paste(default_opening(session), collapse = "; ")
  }
  expect_equal(opening("torch"), 'library(keras3); use_backend("torch")')
  expect_equal(opening("torch", "torch-cpu"), "library(keras3)")
  expect_equal(opening("auto", "torch"), "library(keras3)")
  expect_equal(opening("auto"), 'library(keras3); use_backend("jax")')
  expect_equal(opening("auto", loaded = "tensorflow"), opening("auto"))
  expect_equal(opening("auto", older_attached = "tensorflow"), "")
  wants_torch <- list(python_requirements = list(packages = c("numpy", "torch>=2")))
  expect_match(opening("auto", reticulate_state = wants_torch), "use_backend..torch")
  expect_equal(opening("torch", "jax", loaded = "keras3"), 'library(keras3); use_backend("torch")')
  expect_equal(opening("torch", "torch", loaded = "keras3"), "")
  expect_equal(opening("torch", "jax", running = list(locks = list(keras_backend = "jax"))), "")
})

test_that("all backends get a row, and the best gets its opening lines", {
  seen <- in_session(keras3 = TRUE, {
    report <- diagnose(quick = TRUE, backend = "all", quiet = TRUE)
    list(report = report, text = format(report), loaded = isNamespaceLoaded("keras3"))
  })
  devices <- vapply(seen$report$backends, `[[`, "", "device")
  expect_equal(devices, c("cpu", "none", "none"))
  expect_equal(trimws(utils::tail(seen$text, 2)), c("library(keras3)", 'use_backend("jax")'))
  expect_equal(seen$report$others[[2]]$snapshot$session$opening[[2]], 'use_backend("torch")')
  expect_false(seen$loaded)
})

test_that("has_gpu() takes a backend's name in the first place", {
  expect_identical(has_gpu("torch"), has_gpu(backend = "torch"))
  expect_error(has_gpu("theano"), "backend", class = "jaxcheck_usage_error")
})
