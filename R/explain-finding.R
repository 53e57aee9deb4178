#' Explain a finding
#'
#' Works offline, and without Python.
#'
#' @param id The id in square brackets in a report, such as `"jax-platforms-cpu"`.
#' @return The explanation's lines, invisibly. They are also printed.
#' @export
#' @examples
#' explain_finding("library-shadowed")
explain_finding <- function(id) {
  if (!is_string(id)) stop_usage("`id` must be one string.")
  catalog <- read.dcf(system.file("findings.dcf", package = "jaxcheck"))
  name <- chartr("_", "-", tolower(gsub("[][`\"'[:space:]]", "", id)))
  name <- c(catalog[catalog[, "Formerly"] %in% name, "Id"], name)[[1]]
  if (!name %in% catalog[, "Id"]) {
    closest <- catalog[which.min(utils::adist(substr(name, 1, 80), catalog[, "Id"])), "Id"]
    shown <- encodeString(substr(id, 1, 80), quote = '"')
    stop_usage(sprintf("There is no finding %s. The closest is %s.", shown, closest))
  }
  entry <- catalog[catalog[, "Id"] == name, ]
  width <- min(cli::console_width(), 100)
  lines <- c(
    sprintf("%s (stage: %s)", name, entry[["Stage"]]),
    "", strwrap(entry[["Meaning"]], width),
    "", strwrap(paste("What to do:", entry[["Remedy"]]), width)
  )
  writeLines(lines)
  invisible(lines)
}
