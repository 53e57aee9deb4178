cache <- new.env(parent = emptyenv())

#' Will JAX get a GPU in this session?
#'
#' For `if`, chunk options and tests. Both functions print nothing and lock nothing. The first call
#' rehearses JAX's start-up, which takes some seconds. The answer is then reused until the session
#' changes.
#'
#' @param refresh If `TRUE`, rehearse again, as after installing something.
#' @return `has_gpu()` returns `TRUE` if JAX starts on a GPU, and otherwise `FALSE`, also when
#'   jaxcheck cannot tell. `skip_if_no_gpu()` skips the current testthat test unless it does.
#' @export
#' @examples
#' \donttest{
#' epochs <- if (has_gpu()) 50 else 1
#' }
has_gpu <- function(refresh = FALSE) {
  check_flag(refresh, "refresh")
  session <- read_session(character(), NULL, TRUE)
  # knitr and testthat set variables of their own all the time.
  relevant <- grepl("^(JAX|XLA|CUDA|KERAS|RETICULATE)_|PYTHON|ENV$", names(session$env))
  session$env <- session$env[relevant]
  key <- session[c("env", "cwd", "loaded", "reticulate_state")]
  key$locks <- session$running$locks
  if (refresh || !identical(key, cache$key)) {
    cache$report <- tryCatch(
      diagnose(quiet = TRUE, trials = FALSE),
      jaxcheck_error = function(error) list(summary = conditionMessage(error))
    )
    cache$key <- key
  }
  identical(cache$report$device, "gpu")
}

#' @rdname has_gpu
#' @export
skip_if_no_gpu <- function() {
  if (!has_gpu()) testthat::skip(paste("No GPU.", cache$report$summary))
  invisible(TRUE)
}
