cache <- new.env(parent = emptyenv())

#' Will the backend get a GPU in this session?
#'
#' For `if`, chunk options and tests. Both functions print nothing and lock nothing. The first call
#' rehearses the start-up, which takes some seconds. The answer is then reused until the session
#' changes.
#'
#' @param refresh If `TRUE`, rehearse again, as after installing something.
#' @param backend `"jax"`, `"tensorflow"`, `"torch"`, or `"auto"` as in [diagnose()]. Where JAX is
#'   installed, `"auto"` answers for JAX even if Keras has another backend, so name that one.
#' @return `has_gpu()` returns `TRUE` if it starts on a GPU, and otherwise `FALSE`, also when
#'   jaxcheck cannot tell. `skip_if_no_gpu()` skips the current testthat test unless it does.
#' @export
#' @examples
#' \donttest{
#' epochs <- if (has_gpu()) 50 else 1
#' }
has_gpu <- function(refresh = FALSE, backend = "auto") {
  check_flag(refresh, "refresh")
  session <- read_session(character(), NULL, TRUE, check_backend(backend))
  # knitr and testthat set variables of their own all the time.
  relevant <- grepl("^(JAX|XLA|TF|PYTORCH|CUDA|KERAS|RETICULATE)_|PYTHON|ENV$", names(session$env))
  session$env <- session$env[relevant]
  key <- session[c("env", "cwd", "loaded", "reticulate_state", "backend")]
  key$locks <- session$running$locks[names(session$running$locks) != "memory"]
  if (refresh || !identical(key, cache$key)) {
    cache$report <- tryCatch(
      diagnose(quiet = TRUE, trials = FALSE, backend = backend),
      jaxcheck_error = function(error) list(summary = conditionMessage(error))
    )
    cache$key <- key
  }
  identical(cache$report$device, "gpu")
}

#' @rdname has_gpu
#' @export
skip_if_no_gpu <- function(backend = "auto") {
  if (!has_gpu(backend = backend)) testthat::skip(paste("No GPU.", cache$report$summary))
  invisible(TRUE)
}
