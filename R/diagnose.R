#' Say where Keras's backend will run, and why
#'
#' Reads this R session, then rehearses the start-up of JAX, TensorFlow or PyTorch in a throw-away
#' copy of it. The session itself stays free: Python is not started, keras3 is not loaded, no
#' variable changes, and nothing is downloaded.
#'
#' Given a `script`, or called inside one, it rehearses that script's own set-up lines, and its
#' findings point at lines of that file.
#'
#' Otherwise, when keras3 is installed, the rehearsal opens with `library(keras3)` and
#' `use_backend()` for the backend that you name. If you name none, whatever the session has already
#' chosen wins. If it has chosen nothing, the verdict says which `use_backend()` line it rests on,
#' and there is a warning if `library(keras3)` alone would fail or get a worse device.
#'
#' @param python An interpreter or an environment's folder, to check instead of the one that
#'   reticulate would pick.
#' @param quick If `TRUE`, only read files and ask `nvidia-smi`. No framework runs, nor CUDA.
#' @param expect Where it should run. `"auto"` means a GPU if there is any sign of an NVIDIA card.
#'   `"gpu"` and `"cpu"` say so outright. `"gpu-later"` is for image builds and login nodes: the
#'   missing GPU is no finding, and everything that can be judged without one is.
#' @param error_on `"error"` or `"warning"` raises an error of class `jaxcheck_failure` when there
#'   are findings at least that grave, so that `Rscript -e` exits non-zero. The condition's
#'   `report` field holds the report.
#' @param quiet If `TRUE`, print nothing.
#' @param ... Must be empty. The arguments after it are given by their full names.
#' @param target_gpu,target_driver The machines that this installation will run on: names such as
#'   `c("V100", "RTX 5080")` or compute capabilities, and driver versions such as `"535"`. Every one
#'   is judged. With `expect = "gpu"`, so is this machine.
#' @param timeout Seconds that each step may take, in place of its own limit.
#' @param all_gpus If `TRUE`, compute on every GPU, not only the first.
#' @param keras If `FALSE`, leave keras3 and Keras out.
#' @param trials If `FALSE`, do not try the fixes or search for unknown causes.
#' @param env Variables to change for this diagnosis alone, as a named character vector. `NA`
#'   unsets one. `LD_LIBRARY_PATH` counts as if R had been started with it.
#' @param setup Your script's opening lines, in braces, to rehearse in place of the default ones.
#'   They run in a child R, which has none of your objects.
#' @param install If `TRUE`, first let reticulate download and build its environment, if the
#'   session would use one that does not exist yet. With `backend = "all"`, only that one is built.
#' @param verbose If `TRUE`, print the whole report, and not only what to do first.
#' @param format What to print: `"text"`, `"json"` or `"markdown"`.
#' @param backend `"jax"`, `"tensorflow"` or `"torch"` checks that one. `"all"` checks every one
#'   that is installed, prints a line for each, and ends with the lines that select the best.
#'   `"auto"` checks the one that Keras has been given, which after `library(keras3)` alone is
#'   TensorFlow; else the framework that the session or `setup` imports; else the one that is
#'   installed, JAX first.
#' @param script A `.R`, `.Rmd`, `.qmd`, `.py` or `.ipynb` file to answer for. Its set-up lines are
#'   rehearsed, and nothing else in it runs. By default it is the file that this call stands in,
#'   from there on, under `Rscript`, [source()] or knitr. `FALSE` reads none.
#' @param run If `TRUE`, also **run all of `script`**, in a child process, to see where it fails,
#'   crashes or hangs. It does whatever it would do by itself. `timeout` is then the time that it
#'   gets, 600 seconds by default.
#' @param ignore The ids of findings that you accept, such as `"memory-overcommitted"`. They add to
#'   those in the project's `.jaxcheck-ignore`: see below.
#' @section Accepting a finding:
#' An ignored finding becomes a note, so it no longer counts for `status` or `error_on`, and
#' [apply_fixes()] leaves it alone. The verdict, `device` and a failed stage stay as they are. An
#' error becomes a note only if the work still runs, on the CPU, and `expect` demands no GPU.
#'
#' For a whole project, put one id on each line of `.jaxcheck-ignore`, with your reason after a
#' `#`. The nearest such file counts: in the working directory, or above it as far as the folder
#' with `.git` or your home folder. An unknown id is refused.
#' @return A [jaxcheck_report], invisibly.
#' @export
#' @examples
#' \donttest{
#' report <- diagnose(quick = TRUE)
#' report$device
#'
#' # Which backend gets the GPU?
#' diagnose(quick = TRUE, backend = "all")
#'
#' # What if this variable were not set?
#' diagnose(quick = TRUE, env = c(JAX_PLATFORMS = NA))
#'
#' # This memory fraction was chosen on purpose
#' diagnose(quick = TRUE, ignore = "memory-overcommitted")
#' }
diagnose <- function(python = NULL, quick = FALSE, expect = "auto", error_on = "never",
                     quiet = FALSE, ..., target_gpu = NULL, target_driver = NULL, timeout = NULL,
                     all_gpus = FALSE, keras = TRUE, trials = TRUE, env = NULL, setup = NULL,
                     install = FALSE, verbose = FALSE, format = "text", backend = "auto",
                     script = NULL, run = FALSE, ignore = NULL) {
  check_no_dots(...)
  for (name in c("quick", "quiet", "all_gpus", "keras", "trials", "install", "verbose", "run")) {
    check_flag(get(name), name)
  }
  error_on <- check_error_on(error_on)
  format <- check_choice(format, "format", c("text", "json", "markdown"))
  options <- c(check_machines(expect, target_gpu, target_driver), list(
    quick = quick, timeout = check_timeout(timeout), all_gpus = all_gpus, keras = keras,
    trials = trials, backend = check_backend(backend, "all"), ignore = check_ignore(ignore)
  ))
  setup <- setup_lines(substitute(setup), parent.frame())
  if (quick && length(setup)) {
    stop_usage("`setup` needs a rehearsal, and `quick = TRUE` has none.")
  }
  check_script_use(script, setup, run, quick)
  recent_errors() # before reading the script makes R forget its last error
  asked <- list(changes = check_env(env), setup = setup, options = options)
  read <- script_meant(script, asked, sys.call(), parent.frame())
  asked$script <- read[names(read) != "units"] # the session keeps `asked`, and need not keep code
  session <- session_as(asked)
  if (run) {
    session$whole_run <- list(units = read$units, named_python = python_named(python))
    session$run_seconds <- timeout %||% 600
    timeout <- asked$options$timeout <- NULL
  }
  status <- status_line(quiet)
  on.exit(status(NULL))

  report <- in_scratch_folder(function(folder) {
    status("asking reticulate which Python it would pick")
    choose <- function(session, install = FALSE) {
      may <- if (install) "install" else if (quick) "read" else "build"
      choose_python(session, check_text(python, "python"), may, timeout, folder, status)
    }
    main <- with_python(session, choose, choose(session, install))
    others <- if (options$backend == "all") with_other_backends(session)
    alternatives <- lapply(others, function(other) session_parts(other, choose(other)))
    supervise(main, asked, folder, status, alternatives)
  })
  status(NULL)
  if (!quiet) print(report, format = format, verbose = verbose)
  fail_on(report, error_on)
}
