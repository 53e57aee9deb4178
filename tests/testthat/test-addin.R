# The real rstudioapi, which finds an editor's functions in "tools:rstudio".
local_editor <- function(path, contents = readLines(path), ..., frame = parent.frame()) {
  need(nzchar(system.file(package = "rstudioapi")), "rstudioapi")
  seen <- new.env()
  api <- list(
    versionInfo = function() list(version = package_version("2024.4.2"), mode = "desktop"),
    getSourceEditorContext = function(id = NULL) {
      if (!is.null(path)) list(path = path, contents = contents, selection = list())
    },
    sendToConsole = function(code, ...) seen$typed <- code,
    ...
  )
  names(api) <- paste0(".rs.api.", names(api))
  attach(api, name = "tools:rstudio", warn.conflicts = FALSE)
  withr::defer(detach("tools:rstudio"), frame)
  replace_check <- function(check) utils::assignInNamespace("isAvailable", check, "rstudioapi")
  original <- rstudioapi::isAvailable
  replace_check(function(...) TRUE) # as Positron does
  withr::defer(replace_check(original), frame)
  withr::local_options(viewer = function(page) seen$page <- page, .local_envir = frame)
  seen
}

local_script <- function(name, text, frame = parent.frame()) {
  path <- file.path(normalizePath(withr::local_tempdir(.local_envir = frame)), name)
  writeBin(if (is.raw(text)) text else charToRaw(enc2utf8(text)), path)
  path
}

check_quickly <- function(...) diagnose_open_file(python = jax_python(), quick = TRUE, ...)

nonsense <- 'Sys.setenv(JAX_PLATFORMS = "nonsense")\n'

test_that("the addin that is registered types the call into the console", {
  addin <- read.dcf(system.file("rstudio", "addins.dcf", package = "jaxcheck"))[1, ]
  expect_equal(addin[["Interactive"]], "false") # or RStudio asks to install Shiny
  seen <- local_editor(NULL)
  getExportedValue("jaxcheck", addin[["Binding"]])()
  expect_error(eval(str2lang(seen$typed)), "No file is open", class = "jaxcheck_usage_error")
})

test_that("the report goes to the console, and as a whole page to the Viewer", {
  skip_if_not(l10n_info()[["UTF-8"]])
  path <- local_script("w\u00f6rk {x} <b>.R", nonsense)
  withr::local_envvar(HOME = dirname(path))
  seen <- local_editor(file.path("~", basename(path)))
  expect_no_message(expect_output(check_quickly(), "jax-platforms-invalid"))
  expect_equal(dirname(seen$page), tempdir())
  page <- read_text(seen$page)
  expect_match(page, '^<!DOCTYPE html>.*<meta charset="utf-8">.*class="jaxcheck.*</html>\n$')
  expect_match(page, "<title>jaxcheck: w\u00f6rk {x} &lt;b>.R</title>", fixed = TRUE)
  expect_match(page, "jax-platforms-invalid")
  expect_no_match(page, "<b>|unsaved")
})

test_that("unsaved changes are named in both places, and the file is left alone", {
  path <- local_script("train.R", nonsense)
  seen <- local_editor(path, "# mended")
  expect_message(
    expect_error(check_quickly(quiet = TRUE, error_on = "error"), class = "jaxcheck_failure"),
    "train.R has unsaved changes"
  )
  expect_match(read_text(seen$page), "train.R has unsaved changes.*jax-platforms-invalid")
  expect_equal(read_text(path), nonsense)
})

test_that("line ends, encodings and a notebook's cell are no unsaved change", {
  saved <- function(shown, text, name = "a.R") is_as_saved(shown, local_script(name, text))
  expect_true(saved(c("a", "\u00e9", ""), "\ufeffa\r\n\u00e9"))
  expect_true(saved("\u00e9", as.raw(c(0xe9, 10))))
  expect_true(saved("", raw()))
  expect_false(saved("\u00e8", "\u00e9"))
  expect_false(saved(c("", "a"), "a"))
  notebook <- '{"cells": [{"source": ["a\\n", "b"]}]}'
  expect_true(saved(c("a", "b"), notebook, "a.ipynb"))
  expect_false(saved(c("a", "c"), notebook, "a.ipynb"))
})

test_that("a document is checked in its own folder, and Python is read too", {
  document <- local_script("a.qmd", '```{r}\nsource("opening.R")\n```\n')
  writeLines(nonsense, file.path(dirname(document), "opening.R"))
  python <- local_script("a.py", 'import os\nos.environ["JAX_PLATFORMS"] = "no"\nimport jax\n')
  found_in <- function(path) {
    local_editor(path)
    ids(check_quickly(quiet = TRUE))
  }
  expect_true("jax-platforms-invalid" %in% found_in(document))
  expect_true("jax-platforms-invalid" %in% found_in(python))
})

test_that("what cannot be checked is refused in a sentence", {
  refusal <- function(path) {
    local_editor(path, "x")
    tryCatch(diagnose_open_file(), jaxcheck_usage_error = conditionMessage)
  }
  expect_match(refusal(""), "Save this file first") # RStudio
  expect_match(refusal("Untitled-1"), "Save this file first") # Positron
  expect_match(refusal("/gone/train.R"), "There is no file")
  expect_match(refusal(local_script("a.csv", "x")), "a.csv is not a .R, ")
  skip_if(rstudioapi::isAvailable())
  expect_error(diagnose_open_file(), "needs RStudio or Positron")
})

test_that("with no Viewer the page is named, and with no Python it holds the text", {
  local_editor(NULL)
  withr::local_options(viewer = NULL)
  report <- read_report(stored("dotfile"), judge = FALSE)
  attr(report, "texts") <- list(fields = c(report), rows = list(list(text = "a < b", indent = 0)))
  said <- conditionMessage(expect_message(show_in_viewer(report, "a.R", NULL), "no Viewer"))
  expect_match(read_text(trimws(sub(".*The page is", "", said))), "<pre>a &lt; b</pre>")
})

test_that("the page is dark where the editor is, or else where the system is", {
  style <- function(...) {
    local_editor(NULL, ...)
    page_style()
  }
  themed <- function(dark) style(getThemeInfo = function() list(dark = dark))
  expect_match(themed(TRUE), "} html { color-scheme: dark", fixed = TRUE)
  expect_no_match(themed(FALSE), "dark")
  expect_match(style(), "(prefers-color-scheme: dark) { html { color-scheme: dark", fixed = TRUE)
})
