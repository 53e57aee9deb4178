cache <- new.env(parent = emptyenv())

#' Will the backend get a GPU in this session?
#'
#' For `if`, chunk options and tests. Both functions print nothing and lock nothing. On a Linux
#' machine with no GPU of any make, they answer at once. Otherwise the first call rehearses the
#' start-up, which takes some seconds, and the answer is reused until the session changes, unless
#' jaxcheck could not tell. Nothing is computed on the GPU: [diagnose()] checks that too.
#'
#' @param refresh If `TRUE`, rehearse again, as after installing something. A backend's name in
#'   this place, as in `has_gpu("torch")`, is taken for `backend`.
#' @param backend `"jax"`, `"tensorflow"`, `"torch"`, or `"auto"` as in [diagnose()]. Before
#'   anything has chosen a backend, `"auto"` answers for JAX if that is installed, and Keras then
#'   needs `use_backend("jax")`. So ask after your script's opening lines.
#' @param script A file to answer for, as in [diagnose()]. Here, none is read unless it is named.
#' @return `has_gpu()` returns `TRUE` if it starts on a GPU, and otherwise `FALSE`, also when
#'   jaxcheck cannot tell. `skip_if_no_gpu()` skips the current testthat test unless it does.
#' @export
#' @examples
#' \donttest{
#' epochs <- if (has_gpu()) 50 else 1
#' }
has_gpu <- function(refresh = FALSE, backend = "auto", script = NULL) {
  if (is.character(refresh) && missing(backend)) {
    return(has_gpu(backend = refresh, script = script))
  }
  check_flag(refresh, "refresh")
  script <- script_for(script, character())
  identical(where_it_starts(refresh, check_backend(backend), script)$device, "gpu")
}

where_it_starts <- function(refresh, backend, script = NULL) {
  force(backend)
  if (lacks_any_gpu()) {
    return(list(device = "cpu", summary = "This machine has none."))
  }
  session <- read_session(character(), NULL, TRUE, backend, script)
  # knitr and testthat set variables of their own all the time.
  relevant <- grepl("^(JAX|XLA|TF|PYTORCH|CUDA|KERAS|RETICULATE)_|PYTHON|ENV$", names(session$env))
  key <- c(session[c("cwd", "loaded", "reticulate_state", "backend")], list(session$env[relevant]))
  key$locks <- session$running$locks[names(session$running$locks) != "memory"]
  key$script <- script$lines
  key <- cli::hash_obj_sha256(key) # the variables may hold secrets
  if (!refresh && identical(key, cache$key)) {
    return(cache$answer)
  }
  cache$key <- NULL
  cache$answer <- tryCatch(
    in_scratch_folder(function(folder) rehearse_start(session, folder)),
    jaxcheck_error = function(error) list(summary = conditionMessage(error))
  )
  if (isTRUE(cache$answer$device != "unknown")) cache$key <- key # the next call may get further
  cache$answer
}

rehearse_start <- function(session, folder) {
  choose <- function(session) choose_python(session, NULL, "build", NULL, folder, status_line(TRUE))
  choice <- choose(session)
  main <- list(session = session, choice = choice)
  if (choice$discovery == "not-built") main <- with_python(session, choose, choice)
  options <- list(trials = FALSE, backend = session$backend)
  request <- c(list(task = "device"), session_request(main$session, main$choice, options))
  ask_core(request, folder, main$choice$chosen) %||% report_without_python(request)
}

#' @rdname has_gpu
#' @export
skip_if_no_gpu <- function(backend = "auto") {
  answer <- where_it_starts(FALSE, check_backend(backend))
  if (!identical(answer$device, "gpu")) testthat::skip(paste("No GPU.", answer$summary))
  invisible(TRUE)
}
