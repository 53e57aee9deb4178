# Everything that a copy of this session needs. Reading it loads nothing and locks nothing.
read_session <- function(changes, setup, keras, backend = "auto", script = NULL) {
  errors <- recent_errors() # first, before anything can overwrite them
  variables <- read_variables(changes)
  keras3 <- installed_version("keras3")
  state <- read_reticulate_state()
  running <- python_is_running()
  loaded <- intersect(c("keras3", "keras", "tensorflow", "torch"), loadedNamespaces())
  if (!keras && !"keras3" %in% loaded) keras3 <- NULL
  session <- c(variables, list(
    backend = backend,
    errors = errors,
    cwd = getwd() %||% "/",
    lib_paths = .libPaths(),
    options = Filter(is.atomic, options()[grepl("^reticulate[.]", names(options()))]),
    attached = intersect(c("reticulate", "keras3"), .packages()),
    older_attached = intersect(c("keras", "tensorflow"), .packages()),
    loaded = loaded,
    keras3 = keras3,
    own_opening = !is.null(setup),
    script = script,
    reticulate_state = state$fields,
    not_copied = state$not_copied,
    running = if (running) read_running_python(),
    mapped = clashing_libraries(),
    front_end = front_end()
  ))
  opened(session, setup)
}

installed_version <- function(package) {
  tryCatch(format(utils::packageVersion(package)), error = function(error) NULL)
}

versions_of <- function(packages) {
  installed <- basename(find.package(packages, quiet = TRUE))
  found <- sapply(installed, installed_version, simplify = FALSE)
  structure(found, names = as.character(names(found))) # named even if empty, for JSON
}

# reticulate keeps its state in a private environment, which may change shape in any release.
read_reticulate_state <- function() {
  if (!isNamespaceLoaded("reticulate")) {
    return(list(fields = list(), not_copied = character()))
  }
  globals <- get0(".globals", asNamespace("reticulate"), inherits = FALSE)
  if (!is.environment(globals)) {
    return(list(fields = list(), not_copied = "reticulate's state"))
  }
  shapes <- list(
    required_python_version = is.character, use_python_versions = is.character,
    python_requirements = function(x) is.list(x) && is.list(x$history),
    delay_load_imports = is.data.frame, delay_load_module = is.character,
    delay_load_environment = is.character, delay_load_priority = is.numeric
  )
  fields <- mget(names(shapes), globals, ifnotfound = list(NULL))
  fits <- mapply(function(field, has_shape) is.null(field) || has_shape(field), fields, shapes)
  list(fields = fields[fits], not_copied = sprintf("reticulate's %s", names(shapes)[!fits]))
}

read_running_python <- function() {
  config <- reticulate::py_config()
  read <- function(...) {
    probe <- reticulate::import_from_path("jaxcheck.probe.process", core_folder())
    jsonlite::parse_json(probe$read_locks())
  }
  # After Keras's import has failed, any import first runs a hook that was left over, and fails too.
  facts <- tryCatch(
    tryCatch(read(), error = read),
    error = function(error) list(locks = list(pid = Sys.getpid()), unread = TRUE)
  )
  c(facts, list(python = config$python, forced = config$forced, managed = isTRUE(config$ephemeral)))
}

# A process holds one copy of each library, so these decide what Python will get.
clashing_libraries <- function() {
  paths <- unique(sub("^[^/]*", "", read_proc("maps", end = 10), useBytes = TRUE))
  names <- "/lib(stdc[+]{2}|crypto|ssl|c10|torch|cu(blas|dart|dnn|fft|pti|s[op])|nvJit)[^/]*[.]so"
  paths[grepl(names, paths, useBytes = TRUE) & file.exists(paths) & validUTF8(paths)]
}

front_end <- function() {
  if (identical(commandArgs()[1], "radian")) {
    "radian"
  } else if (identical(.Platform$GUI, "RStudio")) {
    if (Sys.getenv("RSTUDIO_PROGRAM_MODE") == "server") "rstudio-server" else "rstudio"
  } else if (exists(".ps.ark.version", globalenv())) { # as reticulate tells
    "positron"
  }
}

# radian is a Python program. It names its Python in RETICULATE_PYTHON, which the user may change.
python_of_radian <- function() {
  tools <- getOption("rchitect.py_tools")
  asked <- tryCatch(tools$py_copy(tools$import("sys")$executable), error = function(error) NULL)
  if (is_string(asked)) asked else Sys.getenv("RETICULATE_PYTHON")
}
