#' Build a Python environment that is known to work
#'
#' Chooses the Python and the packages for this driver, GPU and backends, shows the plan and the
#' size of its download, and asks. It then builds the environment with uv, or else with `venv` and
#' pip, and checks it as [diagnose()] would. If the packages fail that check, it tries others, up to
#' three sets in all; the second is every package as it was when jaxcheck was tested. A build that
#' fails or is interrupted removes what it wrote, and nothing else.
#'
#' Several backends get one CUDA that suits them all, and each is checked. Where there is none, the
#' plan says which backend gets the CPU, and why, before anything is installed.
#'
#' The folder gets `jaxcheck-lock.txt`, whose first lines say how to build the same again.
#' `py_require()` has no effect on such an environment, so name what else you need in `with`.
#'
#' @param path A folder that is new or empty.
#' @param backend One or more of `"jax"`, `"tensorflow"` and `"torch"`, or `"all"` for those three.
#'   The first has priority for the GPU, and the printed opening lines select it. `"auto"` is the
#'   one that this session has given Keras, or else JAX.
#' @param python The interpreter to make it from. By default, the best that is installed, or that uv
#'   can download.
#' @param with More packages, such as `"keras-hub"`.
#' @param dry_run If `TRUE`, only print the requirements and the commands. This needs no network.
#' @param ask If `TRUE`, ask before downloading; where nobody can answer, raise an error.
#' @param renviron If `TRUE`, make R use the environment: in this session, and through a line in
#'   your `.Renviron`. `NULL` asks, and with `ask = FALSE` means no.
#' @param quick If `TRUE`, check the result without running it.
#' @param keras If `FALSE`, leave out Keras and what keras3 needs.
#' @param script A file to build it for: it gets that script's backend, and the packages that the
#'   script requires or imports.
#' @param pin A file that [pin_environment()] wrote. The environment gets its Python and exactly its
#'   packages.
#' @inheritParams diagnose
#' @return Invisibly, the [jaxcheck_report] on the new environment; the printed lines after a dry
#'   run; or `NULL` if you said no. If none could be built, the error has the class
#'   `jaxcheck_install_error`. With several backends, the report is on the first of those that fared
#'   worst, and its `backends` says where each will run.
#' @export
#' @examples
#' \dontrun{
#' build_environment("~/.virtualenvs/book", backend = c("jax", "tensorflow"), with = "keras-hub")
#'
#' # The commands for an image that will run on these machines
#' build_environment("/opt/keras", target_gpu = "T4", target_driver = "535", dry_run = TRUE)
#' }
build_environment <- function(path, backend = "auto", python = NULL, with = NULL, dry_run = FALSE,
                              ask = TRUE, renviron = NULL, expect = "auto", target_gpu = NULL,
                              target_driver = NULL, quick = FALSE, timeout = NULL, keras = TRUE,
                              error_on = "never", script = NULL, pin = NULL) {
  for (name in c("dry_run", "ask", "quick", "keras")) check_flag(get(name), name)
  check_flag(renviron %||% FALSE, "renviron")
  error_on <- check_error_on(error_on)
  if (missing(path)) stop_usage('Name a new folder, such as "~/.virtualenvs/keras".')
  backends <- check_backends(backend)
  wish <- list(
    folder = path.expand(check_text(path %||% NA, "path")),
    python = python_named(python),
    extras = I(unname(vapply(as.list(with), check_text, "", "with"))),
    dry_run = dry_run,
    renviron = renviron,
    pin = if (!is.null(pin)) path.expand(check_text(pin, "pin")),
    other_backends = I(backends[-1])
  )
  options <- c(
    check_machines(expect, target_gpu, target_driver),
    list(quick = quick, timeout = check_timeout(timeout), keras = keras),
    list(backend = backends[1])
  )
  asked <- list(changes = character(), options = options, for_a_new_python = TRUE)
  script_read <- script_for(script, character())
  session <- read_session(character(), NULL, keras, options$backend, script_read)
  answer <- ask_to_build(c(list(task = "build", wish = wish), consent(ask)), session, options)
  if (is.null(answer$json)) {
    return(invisible(if (dry_run) answer$said))
  }
  if (!is.null(session$running)) {
    writeLines("Restart R first: this session has already started another Python.")
  } else if (answer$used) {
    Sys.setenv(RETICULATE_PYTHON = answer$python)
  }
  judged <- jsonlite::parse_json(answer$json)
  if (length(judged$others)) { # the report may be on any of them
    asked$options[c("backend", "expect")] <- judged$snapshot$options[c("backend", "expect")]
  }
  fail_on(remember(answer, asked, answer$choice), error_on)
}

ask_to_build <- function(request, session, options) {
  preferred <- c(session$running$python, request$wish$python, Sys.getenv("RETICULATE_PYTHON"))
  session <- before_any_python(session)
  chosen <- list(python = request$wish$folder, forced = "the new environment", given = TRUE)
  choice <- describe_choice(chosen, list(), session)
  others <- with_other_backends(session)[request$wish$other_backends]
  request$alternatives <- lapply(others, session_parts, choice)
  status <- status_line(FALSE)
  on.exit(status(NULL))
  in_scratch_folder(function(folder) {
    request <- c(request, session_request(session, choice, options))
    answer <- ask_core(request, folder, preferred, status) %||% stop_classed(
      paste(
        "This needs a Python 3.9 or later to start from. Install one, or let reticulate download",
        "its own environment:\n    jaxcheck::diagnose(install = TRUE)"
      ),
      "jaxcheck_install_error"
    )
    c(answer, list(choice = replace(choice, "chosen", list(answer$python))))
  })
}

# The new environment is for a session that has not chosen its Python yet.
before_any_python <- function(session) {
  if (!is.null(session$running)) {
    session[c("mapped", "running", "late_loader_path")] <- list(character(), NULL, NULL)
  }
  session$reticulate_state <- list()
  opened(session)
}
