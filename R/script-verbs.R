# The calls that set something up. Each becomes Lines, which model/script.py describes. A verb gets
# the call with values in place of its arguments, so its `code` can run nothing else.

add_line <- function(reading, act, name = "", value = NULL, code = NULL, unknown = reading$doubt,
                     line = reading$line %||% reading$span[1], ...) {
  if (is.call(code)) code <- paste(deparse(code, 500L), collapse = " ")
  fields <- list(
    act = act, path = reading$path, line = as.integer(line + reading$offset), name = name,
    value = value %||% NA_character_, code = if (nzchar(unknown)) "" else code %||% "",
    unknown = unknown, optional = reading$guarded, absent = FALSE, bears = TRUE,
    unfound = reading$unfound
  )
  reading$lines[[length(reading$lines) + 1]] <- utils::modifyList(fields, list(...))
  NULL
}

calls_named <- function(names, reading) {
  after <- reading$calls$after
  span <- pmin.int(reading$span, length(after) - 1)
  within <- after[span[1]] + seq_len(after[span[2] + 1] - after[span[1]])
  within[reading$calls$name[within] %in% names]
}

# Those of a package that are sure to start Keras, and those that start only Python.
starts_keras <- paste0(
  "^(layer|op|keras_(model|input)|dataset|application|optimizer|random|config|callback|image|load)",
  "_|^(get_file|set_random_seed|to_categorical|keras_input)$"
)
starts_python <- "^(py_(config|eval|set_seed|module_available)|np_array|r_to_py|array_reshape)$"

acts_of <- function(names) {
  ifelse(grepl(starts_keras, names), "use", ifelse(grepl(starts_python, names), "start", ""))
}

note_calls <- function(names, reading) {
  calls <- reading$calls
  found <- calls_named(names, reading)
  if (length(found)) {
    reading$seen[[length(reading$seen) + 1]] <- list(calls, found, reading$path, reading$offset)
  }
  for (i in if (!"use" %in% reading$started) found[calls$act[found] != ""]) {
    package <- if (nzchar(calls$package[i])) calls$package[i] else owners_of(calls$name[i], reading)
    if (package %in% python_packages) {
      note_start(reading, calls$act[i], if (calls$act[i] == "use") "keras" else "", calls$line[i])
    }
  }
}

note_start <- function(reading, act, name, line = reading$span[1]) {
  is_first <- !any(c("use", paste0(act, name)) %in% reading$started)
  if (is_first && !nzchar(reading$doubt) && any(python_packages %in% reading$loaded)) {
    reading$started <- c(reading$started, act, paste0(act, name))
    add_line(reading, act, name, line = line, optional = TRUE)
  }
}

apply_verb <- function(name, code, reading) {
  verb <- verbs[[name]]
  owner <- if (is.call(code[[1]])) as.character(code[[1]][[2]]) else owners_of(name, reading)
  if (verb$of_python && !owner %in% c("", python_packages)) {
    return(NULL) # such as rio's import()
  }
  note_calls(name, reading)
  if (name %in% c("library", "require", "p_load")) code <- with_packages_quoted(code, reading)
  found <- lapply(as.list(code)[-1], value_of, reading)
  doubts <- lapply(as.list(code)[-1][lengths(found) == 0], unknown_in, reading)
  line <- reading$calls$line[calls_named(name, reading)][1]
  here <- list(line = if (!is.na(line)) line, verb = name, owner = owner, head = code[[1]])
  if (verb$of_python && owner == "") here <- c(here, if_unattached(name, reading))
  changing(reading, here, verb$read(lapply(found, unknown_or_value), unlist(doubts), reading))
}

if_unattached <- function(name, reading) {
  if (!length(lacking_packages(reading))) {
    list(
      doubt = paste0("a package with ", name, "(), and none is attached by then"),
      unfound = if (!nzchar(reading$doubt) && !reading$guarded) name
    )
  }
}

with_packages_quoted <- function(code, reading) {
  is_bare <- vapply(code, is.name, NA) & (names(code) %||% "") %in% c("", "package")
  if (!isTRUE(value_of(code$character.only, reading)[[1]])) {
    for (i in setdiff(which(is_bare), 1)) code[[i]] <- as.character(code[[i]])
  }
  code
}

lacking_packages <- function(reading) {
  Filter(function(name) !is_installed(name, reading), intersect(reading$loaded, python_packages))
}

unknown_value <- structure(NA, class = "jaxcheck_unknown")
unknown_or_value <- function(found) if (is.null(found)) unknown_value else found[[1]]
is_unknown <- function(value) identical(value, unknown_value)

first_of <- function(arguments, name) {
  unnamed <- which((names(arguments) %||% character(length(arguments))) == "")
  at <- c(which(names(arguments) %in% name), unnamed)
  if (length(at)) arguments[[at[1]]]
}

strings_in <- function(value) if (is.character(value)) value[!is.na(value) & nzchar(value)]

# The call as the script has it. NULL if the package that it comes from is not installed.
as_written <- function(arguments, reading) {
  lacking <- lacking_packages(reading)
  if (!length(lacking) || (nzchar(reading$owner) && !reading$owner %in% lacking)) {
    as.call(c(list(reading$head), arguments))
  }
}

use_package <- function(package, reading, attach = FALSE, optional = reading$guarded) {
  package <- as.character(package)
  brings <- loaded_with(package, reading)
  if (attach) reading$attached <- union(reading$attached, attached_with(package, reading))
  seen <- paste(package, attach, optional)
  is_moot <- nzchar(reading$doubt) & !"keras3" %in% setdiff(brings, reading$loaded)
  if (any(is_moot, seen %in% reading$asked, package %in% c("base", "jaxcheck"))) {
    return(NULL)
  }
  absent <- !is_installed(package, reading)
  code <- if (!absent) call(if (attach) "library" else "loadNamespace", package)
  if (!nzchar(reading$doubt)) reading$asked <- c(reading$asked, seen)
  add_line(
    reading, "load", package, if (attach) "attach", code,
    optional = optional, absent = absent, bears = length(brings) > 0
  )
  for (other in setdiff(brings, c(package, reading$loaded))) add_line(reading, "load", other)
  if (!absent || !optional) reading$loaded <- union(reading$loaded, c(package, brings))
}

read_loading <- function(arguments, doubts, reading) {
  named <- if (reading$verb == "p_load") unlist(arguments) else first_of(arguments, "package")
  if (is_unknown(named)) add_line(reading, "load", unknown = doubts[1])
  if (reading$verb == "p_load") read_installing(list(named), NULL, reading)
  asks <- reading$verb == "requireNamespace"
  for (package in strings_in(named)) {
    use_package(package, reading, !grepl("Namespace", reading$verb), reading$guarded || asks)
  }
}

read_installing <- function(arguments, doubts, reading) {
  packages <- sub("@.*", "", basename(strings_in(first_of(arguments, "pkgs")) %||% ""))
  for (package in packages) add_line(reading, "install", package, unknown = "")
}

read_variables_set <- function(arguments, doubts, reading) {
  if (reading$verb == "Sys.unsetenv") {
    names <- strings_in(first_of(arguments, "x"))
    arguments <- each_of(names %||% "", if (is.null(names)) unknown_value)
  }
  for (i in seq_along(arguments)) {
    name <- c(names(arguments)[i], "")[1]
    value <- arguments[[i]]
    doubt <- c(if (is_unknown(value)) c(doubts[name], doubts), reading$doubt)
    doubt <- unname(doubt[!is.na(doubt)][1])
    text <- if (length(value) == 1 && !is_unknown(value)) paste(value)
    set <- as.call(c(quote(Sys.setenv), structure(list(text), names = name)))
    code <- if (is.null(text)) call("Sys.unsetenv", name) else set
    add_line(reading, "set", name, text, code, doubt)
    reading$variables <- changed(reading$variables, structure(text %||% NA, names = name))
    reading$unknown_variables <- c(setdiff(reading$unknown_variables, name), name[nzchar(doubt)])
  }
}

# Others bear on no diagnosis, and could undo what keeps a rehearsal from downloading.
read_options <- function(arguments, doubts, reading) {
  for (name in grep("^(reticulate|keras|tensorflow)[.]", names(arguments), value = TRUE)) {
    doubt <- if (is_unknown(arguments[[name]])) doubts[[name]] else reading$doubt
    add_line(reading, "option", name, NULL, as.call(c(quote(options), arguments[name])), doubt)
  }
}

choosing <- function(act, parameter) {
  function(arguments, doubts, reading) {
    is_old <- reading$owner == "keras" && reading$verb == "use_backend"
    value <- strings_in(first_of(arguments, parameter))[1]
    gpu <- if (act == "backend" && length(arguments) > 1) paste(arguments[[2]])
    code <- as_written(arguments, reading)
    doubt <- c(doubts, reading$doubt)[[1]]
    name <- if (act == "backend") c(gpu, "")[1] else reading$verb
    if (!is_old) add_line(reading, act, name, value, code, doubt)
  }
}

read_requirements <- function(arguments, doubts, reading) {
  if (length(doubts)) {
    return(add_line(reading, "require", unknown = doubts[[1]]))
  }
  action <- arguments[names(arguments) %in% "action"]
  for (package in strings_in(first_of(arguments, "packages"))) {
    packages <- if (identical(action$action, "set")) first_of(arguments, "packages") else package
    code <- as_written(c(list(packages), action), reading)
    add_line(reading, "require", c(strings_in(action$action), "add")[1], package, code)
  }
  for (name in intersect(c("python_version", "exclude_newer"), names(arguments))) {
    code <- as_written(c(arguments[name], action), reading)
    add_line(reading, "require", name, paste(arguments[[name]], collapse = ","), code)
  }
}

read_legacy <- function(arguments, doubts, reading) {
  add_line(reading, "require", "add", "tf-keras", as_written(list(), reading))
  read_variables_set(list(TF_USE_LEGACY_KERAS = "1"), NULL, reading)
}

read_import <- function(arguments, doubts, reading) {
  module <- strings_in(first_of(arguments, "module"))[1]
  waits <- !is.null(arguments$delay_load) && !isFALSE(arguments$delay_load)
  if (waits || nzchar(reading$doubt) || !any(python_packages %in% reading$loaded)) {
    return(NULL)
  }
  is_name <- isTRUE(grepl("^\\w+([.]\\w+)*$", module)) && reading$verb == "import"
  add_line(reading, if (is_name) "embed" else "start", "", if (is_name) paste("import", module))
}

read_file_named <- function(arguments, doubts, reading) {
  named <- strings_in(first_of(arguments, c("file", "code", "input")))[1]
  if (reading$verb == "py_run_string" && !is.null(named)) {
    return(add_line(reading, "embed", "", named))
  }
  paths <- path.expand(c(file.path(c(reading$folder, dirname(reading$path)), named), named))
  path <- paths[utils::file_test("-f", paths)][1]
  if (is.na(path)) {
    add_line(reading, "read", reading$verb, unknown = c(doubts, "a file that is not here")[[1]])
  } else if (grepl("py", reading$verb, fixed = TRUE)) {
    add_line(reading, "embed", normalizePath(path, "/"))
  } else {
    changing(reading, list(line = NULL), walk_file(normalizePath(path, "/"), reading))
  }
}

read_place <- function(arguments, doubts, reading) {
  named <- strings_in(first_of(arguments, c("dir", "new")))
  paths <- ifelse(grepl("^([/~]|.:)", named), named, file.path(reading$folder, named))
  paths <- normalizePath(as.character(Filter(dir.exists, paths)), "/")
  if (length(paths) && !nzchar(reading$doubt)) {
    if (reading$verb == "setwd") reading$folder <- paths[1]
    if (reading$verb == ".libPaths") reading$libraries <- c(paths, reading$libraries)
    new <- if (reading$verb == "setwd") paths[1] else reading$libraries
    add_line(reading, "option", reading$verb, new[1], call(reading$verb, new))
  }
}

verbs_for <- function(names, read, of_python = FALSE) {
  structure(rep(list(list(read = read, of_python = of_python)), length(names)), names = names)
}

verbs <- c(
  verbs_for(c("library", "require", "requireNamespace", "loadNamespace", "p_load"), read_loading),
  verbs_for(c("install.packages", "install_github", "pak", "pkg_install"), read_installing),
  verbs_for(c("Sys.setenv", "Sys.unsetenv"), read_variables_set),
  verbs_for(c("readRenviron", "load_dot_env"), function(arguments, doubts, reading) {
    add_line(reading, "read", reading$verb, unknown = "what that file sets")
  }),
  verbs_for("options", read_options),
  verbs_for(c("setwd", ".libPaths"), read_place),
  verbs_for(c("source", "sys.source", "knit_child"), read_file_named),
  verbs_for(c("source_python", "py_run_file", "py_run_string"), read_file_named, TRUE),
  verbs_for("use_backend", choosing("backend", "backend"), TRUE),
  verbs_for(
    paste0("use_", c("python", "virtualenv", "condaenv", "miniconda")),
    choosing("python", c("python", "virtualenv", "condaenv")), TRUE
  ),
  verbs_for("py_require", read_requirements, TRUE),
  verbs_for("py_require_legacy_keras", read_legacy, TRUE),
  verbs_for(c("import", "import_from_path"), read_import, TRUE),
  verbs_for(c("py_install", "install_keras"), function(arguments, doubts, reading) {
    for (package in strings_in(first_of(arguments, "packages")) %||% "") {
      add_line(reading, "require", "install", package, unknown = "")
    }
  }, TRUE)
)
