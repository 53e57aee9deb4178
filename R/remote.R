#' Explain an error, or another machine's output
#'
#' `explain_log()` takes whatever someone has pasted: a traceback, XLA's log, an R error, a build
#' log, a package list, `nvidia-smi`, or a whole issue with several of these. Where the text allows
#' several causes, the likeliest comes first, each with the command that would settle it.
#'
#' jaxcheck's own report, in text or Markdown, gives its findings back. Its commands are left out,
#' as anyone could have edited them.
#'
#' With no input, `explain_log()` explains this session's last error, with its traceback if it came
#' from Python. For an error that you caught, pass the condition. Both are read beside the facts of
#' a quick [diagnose()], so an install line suits this session's Python. A Keras 2 name gets its
#' replacement. An error in your model, your data or plain R code is called that. A text or a file
#' may come from anywhere, and gets none of this session's facts.
#'
#' `read_report()` opens a report saved with `writeLines(format(report, "json"), path)`, or one in
#' text or Markdown.
#'
#' Neither runs your code, starts Python in this session, changes anything, or needs JAX. Any Python
#' 3.9 or later on `PATH` will do.
#'
#' @param file A file's path. For `explain_log()`, also text with line breaks, a condition, what a
#'   failed [try()] gave, or [reticulate::py_last_error()].
#' @param text The text itself, in place of `file`.
#' @param quiet If `TRUE`, print nothing.
#' @param verbose If `TRUE`, print the whole report, and not only what to do first.
#' @param judge If `TRUE`, judge the saved facts again with this version's rules. If `FALSE`, give
#'   the findings as they were saved. Either way, commands are rebuilt from the fixes' data, never
#'   taken from the file. With `FALSE` and no Python, they are left out.
#' @return A [jaxcheck_report]; from `explain_log()`, invisibly.
#' @export
#' @examples
#' saved <- system.file("reports", "shadowed.json", package = "jaxcheck")
#' read_report(saved, judge = FALSE)
#'
#' if (nzchar(Sys.which("python3"))) {
#'   explain_log(text = "RuntimeError: Unable to load cuSPARSE. Is it installed?")
#'   explain_log(simpleError("ModuleNotFoundError: No module named 'jax'"))
#' }
explain_log <- function(file = NULL, text = NULL, quiet = FALSE, verbose = FALSE) {
  check_flag(quiet, "quiet")
  check_flag(verbose, "verbose")
  is_last <- missing(file) && missing(text)
  if (is_last) {
    text <- last_error_text() %||% stop_usage(paste(
      "This session has no Python or R error to explain.",
      "Give explain_log() a file, a text or a condition, or run diagnose()."
    ))
    if (!quiet) writeLines(c(paste("Explaining:", first_words(text)), ""))
  }
  error <- Find(is_error_object, list(file, text))
  if (!is.null(error)) {
    text <- error_text(error)
  } else if (is.character(file) && (length(file) > 1 || any(grepl("\n", file, useBytes = TRUE)))) {
    text <- file
  }
  request <- if (is.character(text)) {
    bytes <- lapply(paste0(enc2utf8(text), "\n"), charToRaw)
    list(path = NULL, text = jsonlite::base64_enc(as.raw(unlist(bytes))))
  } else {
    list(path = existing_file(file))
  }
  is_own <- is_last || (!is.null(error) && is_own_error(error))
  task <- if (is_own) own_error_request(error, text) else list(task = "explain")
  report <- new_report(need_core(c(task, request)), live = FALSE)
  if (!quiet) print(report, verbose = verbose)
  invisible(report)
}

#' @rdname explain_log
#' @export
read_report <- function(file, judge = TRUE) {
  check_flag(judge, "judge")
  request <- list(task = "read", path = existing_file(file), judge = judge)
  answer <- if (judge) need_core(request) else ask_any_core(request)
  if (is.null(answer)) read_without_core(request$path) else new_report(answer, live = FALSE)
}

# Only the core can rebuild commands, so they are left out.
read_without_core <- function(path) {
  damaged <- function(...) stop_usage(paste(printable(path), "is not a whole jaxcheck report."))
  data <- tryCatch(jsonlite::parse_json(read_text(path)), error = damaged, warning = damaged)
  if (!is.list(data) || !is.numeric(data[["schema"]])) damaged()
  if (data$schema > 1) stop_usage(paste(path, "is from a newer jaxcheck: please upgrade."))
  without_command <- function(fix) utils::modifyList(fix, list(command = NULL), keep.null = TRUE)
  restore <- function() {
    stopifnot(is_string(data$summary), data$status %in% c("ok", "warning", "error"))
    stopifnot(is_string(data$status), is.list(data$stages), is.list(data$findings))
    for (index in seq_along(data$findings)) {
      stopifnot(vapply(data$findings[[index]][c("id", "severity", "title")], is_string, NA))
      data$findings[[index]]$fixes <- lapply(data$findings[[index]]$fixes, without_command)
    }
    if (!is.null(data$plan)) data$plan <- without_command(data$plan)
    data$from_file <- "as-saved"
    report <- new_report(list(json = to_json(data, pretty = TRUE)), live = FALSE)
    list(format(report, verbose = TRUE), as.data.frame(report)) # what cannot be shown is damaged
    report
  }
  tryCatch(restore(), error = damaged, warning = damaged)
}

existing_file <- function(file) {
  if (!is_string(file)) stop_usage("Give the path of one file.")
  if (!file.exists(file) || dir.exists(file)) {
    stop_usage(sprintf("There is no file %s.", encodeString(substr(file, 1, 200), quote = '"')))
  }
  normalizePath(file)
}

# PowerShell saves UTF-16, and Notepad adds a byte-order mark.
read_text <- function(path, limit = 20 * 2^20) {
  bytes <- readBin(path, "raw", min(file.size(path), limit))
  utf16 <- length(bytes) > 1 && bytes[1] %in% as.raw(c(0xff, 0xfe))
  if (!utf16) bytes <- bytes[bytes != 0]
  sub("^\ufeff", "", iconv(list(bytes), if (utf16) "UTF-16" else "UTF-8", "UTF-8", sub = "?"))
}
