discovery_seconds <- 120
install_seconds <- 3600
driver_seconds <- 40

# Which Python the session will get: the fields of the core's Session record that say so.
# `may` is what reticulate is allowed: see discover.R.
choose_python <- function(session, python, may, timeout, folder, status) {
  answer <- if (!is.null(python)) {
    list(python = interpreter_at(python), forced = "the `python` argument", given = TRUE)
  } else if (!is.null(session$running)) {
    session$running
  } else if (identical(session$front_end, "radian")) {
    list(python = interpreter_at(python_of_radian()), forced = "radian")
  } else {
    named_outright(session) %||% ask_reticulate(session, may, timeout, folder, status)
  }
  describe_choice(answer, answer$state %||% session$reticulate_state, session)
}

# It goes to their input, as the opening lines may hold a secret.
session_for_children <- function(session) {
  fields <- c("lib_paths", "options", "attached", "loaded", "opening", "own_opening")
  copied <- session[c(fields, "reticulate_state", "front_end")]
  copied$backend <- likely_backend(session)
  copied$runs_code <- has_setup_code(session) || !is.null(session$whole_run)
  serialize(c(copied, session$whole_run), NULL)
}

child_r <- function(script, folder) {
  run <- system.file("child", "run.R", package = "jaxcheck", mustWork = TRUE)
  # Without --vanilla, .Renviron and .Rprofile would overwrite what the session has set since.
  c(file.path(R.home("bin"), "Rscript"), "--vanilla", run, dirname(run), script, folder)
}

# Never through normalizePath(): a virtual environment's python is a link that must stay one.
interpreter_at <- function(path) {
  path <- path.expand(path)
  inside <- file.path(path, c("bin/python", "bin/python3", "Scripts/python.exe", "python.exe"))
  if (dir.exists(path)) path <- c(inside[file.exists(inside)], path)[1]
  if (basename(path) == path && nzchar(Sys.which(path))) path <- unname(Sys.which(path))
  file.path(normalizePath(dirname(path), "/", mustWork = FALSE), basename(path))
}

# What reticulate makes of RETICULATE_PYTHON. Source: its normalize_python_path().
as_reticulate_reads <- function(path) {
  path <- path.expand(sub("[\\/]+$", "", path))
  if (dir.exists(path)) path <- file.path(path, if (on_windows()) "python.exe" else "python")
  file.path(normalizePath(dirname(path), "/", mustWork = FALSE), basename(path))
}

misnamed <- function(named, session) {
  if (c(named, "")[1] %in% c("", "managed") || file.exists(as_reticulate_reads(named))) {
    return(NULL)
  }
  meant <- interpreter_at(named)
  variable <- overriding_variable(session) %||% "RETICULATE_PYTHON"
  if (utils::file_test("-f", meant)) list(variable = variable, meant = meant)
}

# conda on Windows puts python.exe in the environment's own folder.
environment_of <- function(python) {
  folder <- dirname(python)
  if (tolower(basename(folder)) %in% c("bin", "scripts")) dirname(folder) else folder
}

uses_keras3 <- function(session) any(grepl("keras3", c(session$opening, session$loaded)))

overriding_variable <- function(session) {
  names <- intersect(c("KERAS_PYTHON", "TENSORFLOW_PYTHON"), names(session$env))
  if (length(names) && uses_keras3(session)) names[1]
}

# The shortcut: a variable names a Python that runs, and nothing will override it.
named_outright <- function(session) {
  by_script <- !is.null(session$script) && may_choose_python(session$script)
  if (any(has_setup_code(session), by_script, !is.null(overriding_variable(session)))) {
    return(NULL)
  }
  runs <- function(...) {
    grepl("42", run_child(c(..., "-c", "print(6 * 7)"), child_variables(session), 10)$output)
  }
  named <- unname(session$env["RETICULATE_PYTHON"])
  if (!named %in% c(NA, "", "managed")) {
    path <- as_reticulate_reads(named)
    # For a conda environment reticulate needs conda too, and looks for it in its own way.
    of_conda <- dir.exists(file.path(environment_of(path), "conda-meta"))
    if (!file.exists(path) || (!of_conda && runs(path, "-S"))) {
      list(python = path, forced = "RETICULATE_PYTHON", named = named)
    }
  } else if (virtual_env_leads(session)) {
    inside <- if (on_windows()) "Scripts/python.exe" else "bin/python"
    path <- interpreter_at(file.path(session$env[["VIRTUAL_ENV"]], inside))
    if (runs(path)) list(python = path, forced = "VIRTUAL_ENV")
  }
}

# Source: py_discover_config() in each of these releases. Any other is asked.
virtual_env_leads <- function(session) {
  version <- package_version(installed_version("reticulate") %||% "0.0")
  ahead <- paste0("RETICULATE_", c("PYTHON", "PYTHON_ENV", "USE_MANAGED_VENV"))
  folder <- first_set(session$env, "VIRTUAL_ENV", "")
  all(
    version >= "1.31", version <= "1.46.0", grepl("^(/|.:)", folder),
    !c(ahead, "PYTHON_SESSION_INITIALIZED") %in% names(session$env),
    is.null(session$reticulate_state$required_python_version), !length(session$not_copied),
    file.exists(file.path(folder, "pyvenv.cfg"))
  )
}

# keras3 waits for nvidia-smi without a limit, so a stuck driver would stall the child too.
driver_stalls_keras3 <- function(session, timeout) {
  smi <- Sys.which("nvidia-smi")
  ask <- function() run_child(c(smi, "-L"), child_variables(session), timeout %||% driver_seconds)
  uses_keras3(session) && nzchar(smi) && is.na(ask()$status)
}

ask_reticulate <- function(session, may, timeout, folder, status) {
  install <- may == "install"
  if (driver_stalls_keras3(session, timeout)) {
    output <- "keras3 asks nvidia-smi for the GPUs, and it did not answer."
    return(list(discovery = "timeout", output = output, driver_is_stuck = TRUE))
  }
  seconds <- if (install) install_seconds else timeout %||% discovery_seconds
  echo <- list2env(list(on = install))
  show <- function(text) {
    status("", say = if (echo$on) until_uv_ends(text) else "")
    echo$on <- echo$on && text == until_uv_ends(text)
  }
  result <- run_child(
    c(child_r("discover.R", folder), may),
    changed(child_variables(session), c(TMPDIR = folder, R_TESTS = NA)),
    seconds,
    show,
    session_for_children(session)
  )
  file <- file.path(folder, "choice.rds")
  answer <- if (file.exists(file)) readRDS(file) else list(discovery = "failed")
  if (is.na(result$status)) {
    answer$discovery <- "timeout"
    answer$error <- sprintf("The child R did not answer in %g s.", seconds)
  } else if (result$status != 0 && is.null(answer$error)) {
    answer$error <- sprintf("The child R crashed or quit, with status %d.", result$status)
  }
  gave_up <- is.null(answer$python) && length(answer$passed_over)
  if (gave_up || !answer$discovery %in% c("found", "not-built")) {
    output <- paste(result$output, answer$error %||% "", sep = "\n")
    answer$output <- last_lines(until_uv_ends(output))
  }
  answer
}

# After uv has failed, reticulate prints a table, and blames a conflict whatever the cause.
until_uv_ends <- function(text) sub("uv error code: .*", "", text)

describe_choice <- function(answer, state, session) {
  chosen <- answer$python
  broken <- as.character(answer$passed_over)
  if (is.null(chosen) && length(broken)) {
    # Nothing better came after it, so the broken interpreter is the thing to explain.
    chosen <- broken[1]
    answer[c("discovery", "managed")] <- list("failed", FALSE)
    named <- c(session$env["RETICULATE_PYTHON"], session$env["VIRTUAL_ENV"])
    named <- c(named[1], VIRTUAL_ENV = file.path(named[[2]], "bin", "python"))
    answer$forced <- names(Filter(function(path) same_python(chosen, path), named))
  }
  requested <- state$required_python_version
  ignored <- !is.null(requested) && !isTRUE(answer$given) && !same_python(chosen, requested)
  requirements <- as.character(state$python_requirements$packages)
  own <- Filter(function(entry) isFALSE(entry$env_is_package), state$python_requirements$history)
  own <- as.character(unlist(lapply(own, `[[`, "packages")))
  others <- lapply(pythons_with_backends(session), function(pythons) {
    I(Filter(function(other) !same_python(other, chosen), pythons))
  })
  c(what_chose(answer, chosen, session), list(
    discovery = answer$discovery %||% "found",
    discovery_output = answer$output %||% "",
    chosen = chosen,
    managed = isTRUE(answer$managed),
    requirements = I(requirements),
    own_requirements = I(intersect(requirements, own)),
    requested_python = if (ignored) requested,
    chosen_too_late = if (!isTRUE(answer$given)) named_since(session),
    misnamed = misnamed(answer[["named"]], session),
    passed_over = I(setdiff(broken, chosen)),
    others_with = others,
    uv_version = answer$uv_version,
    uv_python = answer$uv_python,
    uv_days_left = if (isTRUE(answer$managed)) uv_days_left(session),
    uv_loops = isTRUE(answer$uv_loops),
    python_constraints = I(as.character(state$python_requirements$python_version)),
    exclude_newer = c(format(state$python_requirements$exclude_newer %||% character()), "")[1],
    uv_question = if (identical(answer$discovery, "failed")) answer$uv_question,
    driver_is_stuck = isTRUE(answer$driver_is_stuck)
  ))
}

# Source: uv_binary() and maybe_clear_reticulate_uv_cache() in reticulate 1.46.0.
uv_days_left <- function(session) {
  folder <- file.path(tools::R_user_dir("reticulate", "cache"), "uv", "bin")
  own <- Filter(file.exists, file.path(folder, c("uv", "uv.exe")))
  age <- session$options$reticulate.max_cache_age %||% as.difftime(120, units = "days")
  others <- c(Sys.which("uv"), path.expand("~/.local/bin/uv"))
  named <- session$options$reticulate.uv_binary # reticulate itself sets it, once it has used one
  is_spared <- any(
    !length(own), !inherits(age, "difftime"), is.na(age), "RETICULATE_UV" %in% names(session$env),
    session$env["UV_OFFLINE"] %in% "1", file.exists(setdiff(others, own)),
    !normalizePath(as.character(named), mustWork = FALSE) %in% normalizePath(own)
  )
  if (!is_spared) {
    as.integer(floor(difftime(file.info(own[1])$ctime + age, Sys.time(), units = "days")))
  }
}

# The Python that reticulate's variables name now, if another one is already running.
named_since <- function(session) {
  named <- unname(session$env[c("RETICULATE_PYTHON", "RETICULATE_PYTHON_ENV")])
  named <- named[!named %in% c(NA, "")][1]
  if (is.null(session$running) || named %in% c(NA, "managed")) {
    return(NULL)
  }
  if (basename(named) == named && reticulate::virtualenv_exists(named)) {
    named <- reticulate::virtualenv_python(named)
  }
  path <- interpreter_at(named)
  if (file.exists(path) && !same_python(path, session$running$python)) path
}

same_python <- function(a, b) {
  folder <- function(path) dirname(interpreter_at(path))
  is_string(a) && is_string(b) && nzchar(b) && folder(a) == folder(b)
}

what_chose <- function(answer, chosen, session) {
  forced <- c(answer$forced, "")[1]
  environment <- basename(environment_of(chosen %||% ""))
  if (forced == "RETICULATE_PYTHON") forced <- overriding_variable(session) %||% forced
  if (isTRUE(answer$managed)) {
    list(chosen_by = "the session's requirements (reticulate's own environment)")
  } else if (startsWith(forced, "use_python")) {
    list(chosen_by = "use_python() or use_virtualenv()")
  } else if (nzchar(forced) && !startsWith(forced, "import(")) {
    list(chosen_by = forced, chooser_variable = if (forced %in% names(session$env)) forced else "")
  } else if (startsWith(environment, "r-")) {
    list(chosen_by = paste("the environment name", environment), chosen_by_name = TRUE)
  } else {
    search <- "reticulate's search of PATH and known environments"
    list(chosen_by = if (is.null(chosen)) "" else search)
  }
}

# Looks only at folder names: running each candidate would be slow.
pythons_with_backends <- function(session) {
  env <- session$env
  virtualenvs <- c(env[c("RETICULATE_VIRTUALENV_ROOT", "WORKON_HOME")], "~/.virtualenvs")
  conda_list <- file.path(profile_folder(env), ".conda", "environments.txt")
  roots <- c(
    env[c("VIRTUAL_ENV", "CONDA_PREFIX")],
    file.path(session$cwd, c("venv", ".venv", "virtualenv", ".virtualenv")),
    list.files(virtualenvs, full.names = TRUE),
    list.files(file.path(miniconda_folder(env), "envs"), full.names = TRUE),
    if (utils::file_test("-f", conda_list)) readLines(conda_list, 200, warn = FALSE)
  )
  has <- function(root, module) {
    libraries <- list.files(file.path(root, "lib"), "^python3", full.names = TRUE)
    sites <- file.path(c(libraries, file.path(root, "Lib")), "site-packages")
    any(file.exists(file.path(sites, module, "__init__.py")))
  }
  sapply(backend_names, simplify = FALSE, function(module) {
    found <- Filter(function(root) has(root, module), roots[!is.na(roots)])
    unique(unname(vapply(found, interpreter_at, "")))
  })
}
