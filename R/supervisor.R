# Every child of the supervisor has its own, much shorter, limit. This one is the last resort.
supervisor_seconds <- 3 * 3600

# Hands the session to the Python core, which collects, rehearses and judges.
supervise <- function(main, asked, folder, status, alternatives) {
  unchosen <- if (!is.null(main$unchosen)) do.call(session_parts, main$unchosen)
  request <- c(
    list(task = "diagnose", alternatives = alternatives, unchosen = unchosen),
    list(run_seconds = main$session$run_seconds),
    session_request(main$session, main$choice, asked$options)
  )
  answer <- ask_core(request, folder, main$choice$chosen, status)
  if (is.null(answer)) report_without_python(request) else remember(answer, asked, main$choice)
}

session_as <- function(asked) {
  options <- asked$options
  session <- read_session(asked$changes, asked$setup, options$keras, options$backend, asked$script)
  if (isTRUE(asked$for_a_new_python)) before_any_python(session) else session
}

session_request <- function(session, choice, options) {
  if (choice$driver_is_stuck) options$timeout <- min(options$timeout, 10) # it has had its wait
  c(session_parts(session, choice), list(
    options = options,
    env = encode_variables(session$env),
    launch_env = encode_variables(session$launch_env),
    python_env = session$running$env,
    script = if (!is.null(session$script)) script_record(session$script),
    cwd = session$cwd,
    mapped = I(session$mapped),
    errors = I(session$errors),
    unraised_error = session$running$unraised_error,
    what_if = I(session$what_if)
  ))
}

# The parts of a request that differ with the opening lines.
session_parts <- function(session, choice) {
  not_for_reports <- c("driver_is_stuck", "uv_question")
  list(
    session = c(session_record(session), choice[!names(choice) %in% not_for_reports]),
    uv_question = choice$uv_question,
    r_input = jsonlite::base64_enc(session_for_children(session))
  )
}

session_record <- function(session) {
  unread <- if (isTRUE(session$running$unread)) "the state of its running Python"
  list(
    r_version = format(getRversion()),
    reticulate = installed_version("reticulate") %||% "",
    keras3 = session$keras3,
    r_packages = versions_of(c("keras", "keras3", "tensorflow", "tfdatasets")),
    packages_loaded = I(session$loaded),
    packages_attached = I(c(session$attached, session$older_attached)),
    opening = I(made_up_lines(session$opening)),
    own_opening = session$own_opening,
    assumes = session$assumes,
    front_end = session$front_end,
    interactive = interactive(),
    r_loader_path = I(session$r_loader_path),
    not_copied = I(c(session$not_copied, unread)),
    late_loader_path = session$late_loader_path,
    locks = session$running$locks
  )
}

to_json <- function(x, ...) {
  as.character(jsonlite::toJSON(x, auto_unbox = TRUE, null = "null", digits = NA, ...))
}

# NULL if there is no Python to run the core in.
ask_core <- function(request, folder, preferred = NULL, status = status_line(TRUE)) {
  python <- find_supervisor(preferred, folder)
  if (is.null(python)) {
    return(NULL)
  }
  request$r_command <- I(child_r("rehearse.R", folder))
  bridge <- file.path(core_folder(), "jaxcheck", "bridge.py")
  heard <- list2env(list(answer = NULL, unfinished = ""))
  result <- run_child(
    c(python$path, "-I", "-S", "-X", "utf8", bridge), python$env,
    supervisor_seconds + (request$run_seconds %||% 0),
    function(text) listen(text, heard, status),
    c(charToRaw(to_json(request)), charToRaw("\n")),
    close_input = FALSE,
    patience = 120 # to remove half an environment
  )
  if (!identical(result$status, 0L) || is.null(heard$answer)) {
    reason <- last_lines(result$output, 1)
    stop_classed(paste("jaxcheck itself failed:", reason), "jaxcheck_internal_error")
  }
  answer <- jsonlite::parse_json(paste(heard$answer, collapse = ""))
  if (!is.null(answer$usage_error)) stop_usage(answer$usage_error)
  if (!is.null(answer$install_error)) stop_classed(answer$install_error, "jaxcheck_install_error")
  answer$said <- heard$said
  answer
}

ask_any_core <- function(request, status = status_line(TRUE)) {
  force(request) # it may itself ask the core, and there is one reaper at a time
  preferred <- c(Sys.getenv("RETICULATE_PYTHON"), request[["session"]]$chosen)
  on.exit(status(NULL))
  in_scratch_folder(function(folder) ask_core(request, folder, preferred, status))
}

need_core <- function(request, ...) {
  ask_any_core(request, ...) %||%
    stop_usage("This needs a Python 3.9 or later on PATH, with or without JAX.")
}

# Any Python 3.9+ will do. It runs with a clean environment, so the user's faults cannot stop it.
find_supervisor <- function(preferred, folder) {
  kept <- c("PATH", "HOME", "USERPROFILE", "SYSTEMROOT", "PYENV_ROOT", "PYENV_VERSION")
  clean <- changed(Sys.getenv(kept, NA), c(TMPDIR = folder))
  # A Python from a cluster's module may need the loader's path to find its own library.
  with_path <- changed(clean, Sys.getenv("LD_LIBRARY_PATH", NA, names = TRUE))
  check <- "import sys, ctypes; print('usable' * (sys.version_info >= (3, 9)))"
  for (path in supervisor_candidates(preferred)) {
    for (env in unique(list(clean, with_path))) {
      result <- run_child(c(path, "-I", "-S", "-c", check), env, 10)
      if (identical(trimws(result$output), "usable")) {
        return(list(path = path, env = env))
      }
      if (is.na(result$status)) break
    }
  }
  NULL
}

supervisor_candidates <- function(preferred) {
  env <- current_variables()
  others <- c(list.files(python_stores(env), full.names = TRUE), miniconda_folder(env))
  paths <- c(preferred, pythons_on_path(env), vapply(others, interpreter_at, ""))
  unique(paths[file.exists(paths) & !dir.exists(paths)])
}

# The one finding that R words by itself, for a machine with no Python at all.
report_without_python <- function(request) {
  # Only the core knows what may be shown of the user's code and of what it printed.
  session <- request$session
  if (session$own_opening || !is.null(request$script)) {
    session[c("opening", "discovery_output")] <- list(I(character()), "")
  }
  requirements <- sub("://.*", "://<hidden>", as.character(session$requirements))
  session[c("requirements", "own_requirements")] <- list(I(requirements), I(character()))
  asked <- request$options$backend
  is_required <- function(name) any(startsWith(requirements, name))
  required <- Filter(is_required, c("jax", "torch", "tensorflow")) # keras3 adds the last to any
  backend <- c(intersect(asked, backend_names), required, "jax")[1]
  label <- c(jax = "JAX", tensorflow = "TensorFlow", torch = "PyTorch")[[backend]]
  if (session$discovery == "not-built") {
    id <- "managed-env-not-built"
    title <- "The Python environment is not built yet"
    evidence <- sprintf("reticulate will build it at first use, from: %s.", toString(requirements))
    named <- if (asked == backend) sprintf(', backend = "%s"', backend) else ""
    command <- c(
      if (!backend %in% required) sprintf('reticulate::py_require("%s")', backend),
      sprintf("jaxcheck::diagnose(install = TRUE%s)", named)
    )
  } else {
    id <- "no-python"
    title <- "There is no Python 3.9 or later that runs"
    evidence <- c(sprintf("reticulate picks %s.", session$chosen), session$discovery_output)
    command <- c(
      "reticulate::install_miniconda()",
      sprintf('reticulate::py_install("%s", pip = TRUE)', backend)
    )
  }
  fix <- list(
    summary = sprintf("Install Python and %s. This downloads up to a few GB.", label),
    command = paste(command, collapse = "\n"), language = "r", verified = NULL
  )
  stage <- function(name) {
    if (name == "session") {
      return(list(name = name, status = "failed", summary = title))
    }
    list(name = name, status = "skipped", summary = "could not check without a Python")
  }
  report <- list(
    schema = 1L, version = installed_version("jaxcheck"), status = "error", device = "unknown",
    summary = sprintf("jaxcheck could not tell where %s will run.", label),
    backend = backend,
    backends = lapply(if (asked == "all") backend_names else backend, function(name) {
      list(name = name, device = "none", status = "error", summary = "Not installed.")
    }),
    stages = lapply(stage_names, stage),
    findings = list(list(
      id = id, severity = "error", stage = "session", title = title,
      evidence = I(evidence[nzchar(evidence)]), fixes = list(fix)
    )),
    plan = NULL,
    snapshot = list(options = request$options, session = session, backend = backend)
  )
  new_report(list(json = to_json(report, pretty = TRUE)))
}
