#' Diagnose another machine, from its output
#'
#' `explain_log()` takes whatever someone has pasted: a traceback, XLA's log, an R error, a build
#' log, a package list, `nvidia-smi`, or a whole issue with several of these. Where the text allows
#' several causes, the likeliest comes first, each with the command that would settle it.
#'
#' `read_report()` opens a report saved with `writeLines(format(report, "json"), path)`.
#'
#' Neither runs anything, and neither needs JAX. Any Python 3.9 or later on `PATH` will do.
#'
#' @param file A file's path. For `explain_log()`, text with line breaks also works.
#' @param text The text itself, in place of `file`.
#' @param quiet If `TRUE`, print nothing.
#' @param judge If `TRUE`, judge the saved facts again with this version's rules. If `FALSE`, give
#'   the findings as they were saved, which needs no Python.
#' @return A [jaxcheck_report]; from `explain_log()`, invisibly.
#' @export
#' @examples
#' saved <- system.file("reports", "shadowed.json", package = "jaxcheck")
#' read_report(saved, judge = FALSE)
#'
#' if (nzchar(Sys.which("python3"))) {
#'   explain_log(text = "RuntimeError: Unable to load cuSPARSE. Is it installed?")
#' }
explain_log <- function(file = NULL, text = NULL, quiet = FALSE) {
  check_flag(quiet, "quiet")
  if (is.character(file) && (length(file) > 1 || any(grepl("\n", file, useBytes = TRUE)))) {
    text <- file
  }
  if (is.character(text)) {
    file <- tempfile("jaxcheck-")
    on.exit(unlink(file))
    writeLines(enc2utf8(text), file, useBytes = TRUE)
  }
  report <- judge_file(file, report_only = FALSE)
  if (!quiet) print(report)
  invisible(report)
}

#' @rdname explain_log
#' @export
read_report <- function(file, judge = TRUE) {
  check_flag(judge, "judge")
  if (judge) {
    return(judge_file(file, report_only = TRUE))
  }
  path <- existing_file(file)
  report <- tryCatch(
    new_report(list(json = read_text(path)), live = FALSE),
    error = function(error) NULL
  )
  if (!is.numeric(report$schema)) stop_usage(paste(file, "is not a whole jaxcheck report."))
  if (report$schema > 1) stop_usage(paste(file, "is from a newer jaxcheck: please upgrade."))
  report
}

existing_file <- function(file) {
  if (!is_string(file)) stop_usage("Give the path of one file.")
  if (!file.exists(file) || dir.exists(file)) {
    stop_usage(sprintf("There is no file %s.", encodeString(substr(file, 1, 200), quote = '"')))
  }
  normalizePath(file)
}

# PowerShell saves UTF-16, and Notepad adds a byte-order mark.
read_text <- function(path) {
  bytes <- readBin(path, "raw", min(file.size(path), 20 * 2^20))
  utf16 <- length(bytes) > 1 && bytes[1] %in% as.raw(c(0xff, 0xfe))
  text <- iconv(list(bytes), if (utf16) "UTF-16" else "UTF-8", "UTF-8")
  sub("^[^{]{1,3}[{]", "{", text)
}

judge_file <- function(file, report_only) {
  request <- list(task = "explain", path = existing_file(file), report_only = report_only)
  new_report(need_core(request), live = FALSE)
}
