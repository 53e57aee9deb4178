# Asks reticulate which Python the session would get, and leaves the answer in choice.rds.
# run.R supplies `session`, `folder`, and `argument`: "install" allows downloads, "build" allows uv
# to make an environment of packages that it has already, and "read" allows neither.

install <- identical(argument, "install")
seen <- new.env()

record <- function(...) {
  answer <- list(
    ...,
    passed_over = seen$broken, managed = isTRUE(seen$managed), uv_version = seen$uv$version,
    uv_python = seen$uv_python, uv_loops = isTRUE(seen$uv_loops),
    named = Sys.getenv("RETICULATE_PYTHON")
  )
  if (install && !is.null(seen$uv)) answer$uv_question <- uv_question(seen$uv)
  if (isNamespaceLoaded("reticulate") && is.environment(reticulate_globals())) {
    fields <- c("required_python_version", "python_requirements")
    answer$state <- mget(fields, reticulate_globals(), ifnotfound = list(NULL))
  }
  saveRDS(answer, file.path(folder, "choice.rds"))
}

finish <- function(...) {
  record(...)
  quit("no", 0, runLast = FALSE)
}

# Copies of a package's functions that call each other, so that some can be wrapped while the
# package itself stays as it is.
copies_of <- function(package) {
  original <- asNamespace(package)
  copies <- new.env(parent = original)
  copy <- function(value) {
    if (is.function(value) && identical(environment(value), original)) environment(value) <- copies
    value
  }
  lapply(names(original), function(name) {
    if (!startsWith(name, ".")) delayedAssign(name, copy(original[[name]]), assign.env = copies)
  })
  copies
}

wrap <- function(name, wrapper) {
  original <- ours[[name]]
  if (is.function(original)) assign(name, wrapper(original), ours)
}

# reticulate prints the error of a candidate that crashes, and takes the next.
note_broken <- function(python_config) {
  function(python, ...) {
    note <- function(error) seen$broken <- unique(c(seen$broken, python))
    withCallingHandlers(python_config(python, ...), error = note)
  }
}

# reticulate makes a folder in the user's home just to look into it.
without_making_folders <- function(original) {
  as_it_is <- function(path, ...) path
  with_stand_ins(original, dir.create = function(...) FALSE, normalizePath = as_it_is)
}

# uv has just run that Python, so reticulate need not run it again.
ending_with_uv <- function(original) {
  function(...) {
    python <- without_loop(original(...), seen)
    if (install || !length(python)) {
      return(python)
    }
    folder <- normalizePath(dirname(python), "/")
    finish(discovery = "found", python = file.path(folder, basename(python)))
  }
}

# reticulate asks these again and again, and nothing that they look at changes meanwhile.
asked_once <- function(original) {
  memory <- new.env()
  function(...) {
    if (!length(memory)) memory$answer <- original(...)
    memory$answer
  }
}

ask <- function() {
  globals <- reticulate_globals()
  if (utils::packageVersion("reticulate") < "1.31") {
    module <- globals$delay_load_module %||% session$backend
    return(ours$py_discover_config(module, globals$delay_load_environment))
  }
  if (!isNamespaceLoaded("keras3")) reticulate::import(session$backend, delay_load = TRUE)
  ours$py_discover_config()
}

look_at_uv <- function() {
  seen$uv <- find_uv()
  if (has_cache(seen$uv)) use_cache(seen$uv, if (argument == "read") view_of(seen$uv$cache, folder))
  constraints <- reticulate::py_require()$python_version # this also fills in the defaults
  if (!is.null(seen$uv)) {
    seen$uv_python <- without_loop(uv_python(seen$uv, constraints, ours), seen)
  }
}

ask_uv <- function() {
  seen$managed <- TRUE
  options(reticulate.python.initializing = TRUE) # only then does reticulate run uv
  look_at_uv()
  record(discovery = "failed")
  if (install && is.null(seen$uv)) on.exit(look_at_uv()) # reticulate will have downloaded it
  if (install && isTRUE(seen$uv_loops)) {
    message("uv is kept from its own Pythons, so reticulate will loop at every start.")
  }
  if (install || has_cache(seen$uv)) ask()
}

discover <- function() {
  options(reticulate.python.beforeInitialized = NULL)
  record(discovery = "failed")
  config <- ask()
  opted_out <- tolower(Sys.getenv("RETICULATE_USE_MANAGED_VENV")) %in% c("false", "0", "no")
  opted_out <- opted_out && Sys.getenv("RETICULATE_PYTHON") != "managed"
  managed <- is.null(config) && "py_require" %in% getNamespaceExports("reticulate") && !opted_out
  if (managed) config <- ask_uv()
  outcome <- if (!managed) "no-python" else if (install) "failed" else "not-built"
  finish(
    discovery = if (is.null(config)) outcome else "found",
    python = config$python, forced = config$forced
  )
}

attempt <- function(work, failure) {
  tryCatch(work, error = function(e) finish(discovery = failure, error = conditionMessage(e)))
}

if (!install) forbid_downloads()
record(discovery = "setup-failed")
attempt(replay_session(session, folder), "setup-failed")
ours <- copies_of("reticulate")
wrap("python_config", note_broken)
wrap("uv_get_or_create_env", ending_with_uv)
if (!install) {
  for (name in c("uv_python_list", "find_conda")) wrap(name, asked_once)
  wrap("pyenv_root", without_making_folders)
  wrap("conda_create", function(original) function(...) finish(discovery = "not-built"))
}
# If the opening lines start Python, the choice is made at that moment.
options(reticulate.python.beforeInitialized = function() attempt(discover(), "failed"))
attempt(run_opening(session$opening), "setup-failed")
attempt(discover(), "failed")
