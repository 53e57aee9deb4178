stage_names <- c(
  "session", "python", "packages", "settings", "driver", "libraries", "backend", "memory",
  "compute", "keras"
)

#' A jaxcheck report
#'
#' What [diagnose()] returns: a list with these fields.
#'
#' * `status`: `"ok"`, `"warning"` or `"error"`.
#' * `backend`: the framework that `device` and `stages` are about: `"jax"`, `"tensorflow"` or
#'   `"torch"`.
#' * `device`: where it will run: `"gpu"`, `"cpu"`, `"none"` or `"unknown"`.
#' * `summary`: the verdict, as a sentence.
#' * `stages`: for each step on the way to the GPU, its `name`, `status` and `summary`.
#' * `findings`: root cause first, each with `id`, `severity`, `stage`, `title`, `evidence` and
#'   `fixes`. A fix has a `summary`, a `command` to paste, and `verified`: `TRUE` if a rehearsal
#'   with the fix got past the failure, `FALSE` if the fix did not help, and otherwise `NULL`.
#'   An ignored finding has `ignored_by`, and as a note the severity that it `would_be`.
#' * `plan`: where it took several fixes, all of them as one.
#' * `backends`: for each one that was asked about, its `name`, `device`, `status` and `summary`.
#' * `others`: with `backend = "all"`, the whole reports on those other than `backend`.
#' * `choice`: with `backend = "all"`, the lines that select the best one, in the form of a fix.
#' * `snapshot`: every fact that the findings rest on.
#' * `schema`, `version`: the versions of this format and of jaxcheck.
#'
#' In an R Markdown or Quarto document that becomes HTML, a report prints as HTML, with its details
#' folded. Other formats get the text, as does `writeLines(format(report))` anywhere.
#'
#' @param x A report.
#' @param format `"text"`, `"json"`, `"html"`, or `"markdown"` for an issue tracker. Markdown leaves
#'   out your home directory, user name and host name.
#' @param verbose If `FALSE`, the text is one screen that ends on what to do first. If `TRUE`, it
#'   has every stage, finding and fix, and what jaxcheck's test run printed.
#' @param row.names,optional,... Unused.
#' @return `format()` gives the lines of the text, or one string in another format. `print()`
#'   returns `x` invisibly. `as.data.frame()` gives a row for each finding, with its first fix.
#' @name jaxcheck_report
#' @examples
#' saved <- system.file("reports", "dotfile.json", package = "jaxcheck")
#' report <- read_report(saved, judge = FALSE)
#' report
#' as.data.frame(report)[c("id", "severity", "command")]
NULL

new_report <- function(answer, live = TRUE) {
  report <- jsonlite::parse_json(answer$json)
  report$findings <- lapply(report$findings, function(finding) {
    finding$evidence <- as.character(finding$evidence)
    finding
  })
  texts <- answer[intersect(c("json", "markdown", "html", "rows"), names(answer))]
  texts$fields <- report
  structure(report, class = "jaxcheck_report", texts = texts, pid = if (live) Sys.getpid())
}

#' @rdname jaxcheck_report
#' @export
format.jaxcheck_report <- function(x, format = "text", verbose = FALSE, ...) {
  format <- check_choice(format, "format", c("text", "json", "markdown", "html"))
  if (format == "text") {
    return(report_lines(x, verbose))
  }
  texts <- laid_out(x)
  switch(format,
    html = texts$html %||% stop_usage("HTML needs a Python 3.9 or later on PATH."),
    json = texts$json %||% as.character(to_json(as_fields(x), pretty = TRUE)),
    # Only the core knows what to leave out of Markdown, so without it give just the verdict.
    markdown = texts$markdown %||% paste0("**", x$summary, "**")
  )
}

#' @rdname jaxcheck_report
#' @export
print.jaxcheck_report <- function(x, format = "text", verbose = FALSE, ...) {
  lines <- format.jaxcheck_report(x, format, verbose)
  if (format == "text" && is_knitting()) lines <- for_knitr(lines, x)
  writeLines(lines)
  invisible(x)
}

#' @rdname jaxcheck_report
#' @export
as.data.frame.jaxcheck_report <- function(x, row.names = NULL, optional = FALSE, ...) { # nolint
  column <- function(get, empty = NA_character_) {
    vapply(x$findings, function(finding) get(finding) %||% empty, empty)
  }
  first_fix <- function(field) function(finding) c(finding$fixes, list(NULL))[[1]][[field]]
  data.frame(
    id = column(function(finding) finding$id),
    severity = column(function(finding) finding$severity),
    stage = column(function(finding) finding$stage),
    title = column(function(finding) finding$title),
    evidence = column(function(finding) paste(finding$evidence, collapse = "\n")),
    fix = column(first_fix("summary")),
    command = column(first_fix("command")),
    verified = column(first_fix("verified"), NA)
  )
}
