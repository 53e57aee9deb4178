#' Check the file that is open in the editor
#'
#' In RStudio or Positron, `diagnose_open_file()` runs [diagnose()] with the editor's file as
#' `script`, shows the report in the Viewer, and prints it in the console, where `file:line` is a
#' link. `diagnose_addin()` is the addin "Check this file for Keras". It types that call into the
#' console, where you can interrupt it.
#'
#' It reads the file as it was last saved, and never saves it. If the editor's text differs, the
#' page and the console both say so. A script is checked in the session's working directory, as
#' `source()` would run it, and a document in its own folder, as knitr would.
#'
#' @param ... Passed on to [diagnose()], such as `quick = TRUE`.
#' @return From `diagnose_open_file()`, a [jaxcheck_report], invisibly.
#' @export
#' @examples
#' \dontrun{
#' diagnose_open_file()
#' }
diagnose_open_file <- function(...) {
  recent_errors() # before asking the editor makes R forget its last error
  document <- open_document()
  path <- check_script(document$path)
  notice <- if (!is_as_saved(document$contents, path)) {
    paste(printable(basename(path)), "has unsaved changes. This report is about the saved file.")
  }
  report <- withCallingHandlers(
    diagnose(script = path, ...),
    jaxcheck_failure = function(failure) show_in_viewer(failure$report, path, notice)
  )
  show_in_viewer(report, path, notice)
  invisible(report)
}

# RStudio cannot interrupt a plain addin, and wants Shiny for one that is marked interactive.
#' @rdname diagnose_open_file
#' @export
diagnose_addin <- function() {
  need_editor()
  rstudioapi::sendToConsole("jaxcheck::diagnose_open_file()", focus = FALSE)
  invisible()
}

need_editor <- function() {
  if (!requireNamespace("rstudioapi", quietly = TRUE)) {
    stop_usage('To ask the editor for its file, first run install.packages("rstudioapi").')
  }
  if (!rstudioapi::isAvailable()) {
    stop_usage('This needs RStudio or Positron. Elsewhere, use diagnose(script = "FILE").')
  }
}

open_document <- function() {
  need_editor()
  # Not the active document, which in RStudio is the console while that has the focus.
  document <- rstudioapi::getSourceEditorContext()
  if (is.null(document)) stop_usage("No file is open in the editor. Open the one to check.")
  # For an untitled one, RStudio gives no path, and Positron its tab's name.
  if (!is_string(document$path) || !is_absolute(path.expand(document$path))) {
    stop_usage("Save this file first: its name says what it holds, and its folder where it runs.")
  }
  document
}

# rstudioapi does not tell. An editor may give one cell of a notebook, or decode a Windows file.
is_as_saved <- function(contents, path) {
  tidy <- function(text) trimws(gsub("\r\n?", "\n", text), "right")
  shown <- tidy(paste(enc2utf8(as.character(contents)), collapse = "\n"))
  saved <- read_text(path, largest_file)
  if (kind_of(path) == "ipynb") {
    cells <- or_null(lapply(jsonlite::parse_json(saved)$cells, `[[`, "source"))
    others <- vapply(cells, function(cell) paste(unlist(cell), collapse = ""), "")
  } else {
    others <- paste(iconv(readLines(path, warn = FALSE), "CP1252", "UTF-8"), collapse = "\n")
  }
  shown %in% tidy(c(saved, others))
}

show_in_viewer <- function(report, path, notice) {
  page <- tempfile("jaxcheck-report-", tempdir(check = TRUE), ".html") # the Viewer insists
  writeLines(enc2utf8(report_page(report, basename(path), notice)), page, useBytes = TRUE)
  viewer <- getOption("viewer")
  if (is.function(viewer)) viewer(page) else message("There is no Viewer. The page is ", page)
  if (!is.null(notice)) message(notice)
}

report_page <- function(report, name, notice) {
  element <- function(tag, text, attributes = "") {
    text <- gsub("<", "&lt;", gsub("&", "&amp;", text, fixed = TRUE), fixed = TRUE)
    sprintf("<%s%s>%s</%1$s>", tag, attributes, text)
  }
  as_text <- function() element("pre", paste(cli::ansi_strip(format(report)), collapse = "\n"))
  c(
    "<!DOCTYPE html>", '<html lang="en">', "<head>", '<meta charset="utf-8">',
    '<meta name="viewport" content="width=device-width, initial-scale=1">',
    element("title", paste("jaxcheck:", printable(name))),
    element("style", page_style()), "</head>", "<body>",
    element("p", notice, ' role="alert"'),
    laid_out(report)$html %||% as_text(), # with no Python, there is no HTML
    "</body>", "</html>"
  )
}

# Both colours are set, since a Viewer may put its own background behind a page that has none.
page_style <- function() {
  is_dark <- or_null(rstudioapi::getThemeInfo()$dark) # Positron does not tell
  light <- "html { color-scheme: light; color: #1f2328; background: #fff; }"
  dark <- "html { color-scheme: dark; color: #e6e6e6; background: #1e1f22; }"
  if (is.null(is_dark)) dark <- sprintf("@media (prefers-color-scheme: dark) { %s }", dark)
  paste(
    light, if (!isFALSE(is_dark)) dark,
    "body { margin: 0 .7em; font: 14px system-ui, sans-serif; }",
    "pre { white-space: pre-wrap; }",
    "[role=alert] { padding: .6em 1em; border-radius: 6px; background: #b87a0044; }"
  )
}
