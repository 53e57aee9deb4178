#' Compare reports
#'
#' Shows what differs between yesterday and today, the terminal and RStudio, or the nodes of a
#' cluster. Differences that a finding rests on come first. Reports that are alike are grouped, and
#' the odd ones out are named.
#'
#' @param ... Reports, or paths of saved ones, or one list of either. Names label them.
#' @param x A comparison.
#' @param format `"text"`, `"json"` or `"markdown"`.
#' @param row.names,optional Unused.
#' @return A `jaxcheck_comparison`: a list of `groups` and `differences`. `as.data.frame()` gives a
#'   row for each machine.
#' @export
#' @examples
#' saved <- function(name) system.file("reports", name, package = "jaxcheck")
#' if (nzchar(Sys.which("python3"))) {
#'   compare_reports(before = saved("dotfile.json"), after = saved("shadowed.json"))
#' }
compare_reports <- function(...) {
  given <- list(...)
  if (length(given) == 1 && !inherits(given[[1]], "jaxcheck_report")) given <- as.list(given[[1]])
  if (length(given) < 2) stop_usage("A comparison needs at least two reports.")
  labels <- names(given) %||% character(length(given))
  for (index in which(!nzchar(labels))) {
    labels[index] <- if (is_string(given[[index]])) given[[index]] else paste("report", index)
  }
  as_json <- function(x) format(if (inherits(x, "jaxcheck_report")) x else read_report(x), "json")
  new_comparison(structure(lapply(given, as_json), names = make.unique(labels, " ")), list())
}

new_comparison <- function(reports, failures) {
  named <- function(x) structure(x, names = as.character(names(x)))
  texts <- need_core(list(task = "compare", reports = named(reports), failures = named(failures)))
  structure(jsonlite::parse_json(texts$json), class = "jaxcheck_comparison", texts = texts)
}

#' @rdname compare_reports
#' @export
format.jaxcheck_comparison <- function(x, format = "text", ...) {
  attr(x, "texts")[[check_choice(format, "format", c("text", "json", "markdown"))]]
}

#' @rdname compare_reports
#' @export
print.jaxcheck_comparison <- function(x, format = "text", ...) {
  writeLines(format.jaxcheck_comparison(x, format))
  invisible(x)
}

#' @rdname compare_reports
#' @export
as.data.frame.jaxcheck_comparison <- function(x, row.names = NULL, optional = FALSE, ...) { # nolint
  rows <- function(group, index) {
    data.frame(
      machine = unlist(group$members), group = index, status = group$status, device = group$device,
      findings = toString(group$findings), odd = group$odd, summary = group$summary
    )
  }
  do.call(rbind, Map(rows, x$groups, seq_along(x$groups)))
}
