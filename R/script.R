# The set-up lines of the user's script, read and never run. The core judges them.

read_script <- function(path, changes, call = NULL, frame = NULL, turn = 1) {
  level <- compiler::enableJIT(0) # compiling the walk would take longer than the walk
  on.exit(compiler::enableJIT(level))
  reading <- list2env(list(
    libraries = .libPaths(), packages = new.env(), functions = list(), times = list(),
    values = list(), assigned = list(), doubt = "", guarded = FALSE, repeating = FALSE,
    ended = FALSE, chunks_run = TRUE, path = path, offset = 0, span = c(1, 1), changes = changes,
    until = call, frame = frame, turns = turn, first_line = 1L, active = NULL, calls = NULL,
    line = NULL, verb = NULL, owner = NULL, head = NULL, unfound = NULL,
    watched = c(names(verbs), setdiff(names(forms), "$"), "environ", "opts_chunk", "tf", "keras")
  ))
  reading$sandbox <- sandbox_for(reading)
  start_from_session(reading)
  is_document <- is.null(call) && !kind_of(path) %in% c("r", "py")
  if (is_document) { # it is run in its own folder
    reading$verb <- "setwd"
    read_place(list(dirname(path)), NULL, reading)
  }
  units <- walk_file(path, reading)
  text <- character()
  lines <- as_table(
    lapply(reading$lines, mark_if_too_early, reading),
    act = text, path = text, line = integer(), name = text, value = text, code = text,
    unknown = text, optional = logical(), absent = logical(), bears = logical()
  )
  if (is.null(reading$until) || (is.null(reading$from) && "error" %in% lines$act)) {
    record <- list(path = reading$from %||% path, first_line = reading$first_line, lines = lines)
    c(record, list(calls = foreign_calls(reading), units = units))
  }
}

# A function that no attached package had is sure to fail if the script attaches its package later.
mark_if_too_early <- function(line, reading) {
  if (!is.null(line$unfound)) line$absent <- nzchar(owners_of(line$unfound, reading))
  line
}

start_from_session <- function(reading) {
  reading$variables <- changed(current_variables(), reading$changes)
  reading$attached <- rev(.packages())
  reading$owners <- new.env(parent = emptyenv())
  reading$owners_for <- NULL
  reading$loaded <- intersect(python_packages, loadedNamespaces())
  reading$folder <- getwd() %||% "/"
  reading$lines <- reading$seen <- list()
  reading$asked <- reading$started <- reading$unknown_variables <- NULL
}

# All that lies before the diagnose() that is running has run, so the session knows better.
meet_diagnosis <- function(code, reading) {
  if (is.null(reading$until) || !identical(deparse(code), deparse(reading$until))) {
    return(NULL)
  }
  reading$turns <- reading$turns - 1
  reading$from <- reading$path
  line <- c(reading$calls$line[calls_named("diagnose", reading)], reading$span)[1]
  reading$first_line <- as.integer(line + reading$offset)
  start_from_session(reading)
  # Not a function's own frame: to look at an argument there would evaluate it.
  home <- if (length(reading$active)) globalenv() else reading$frame
  names <- Filter(function(name) is_variable(name, home), names(reading$assigned))
  reading$values <- Filter(is_plain, mget(as.character(names), home))
  reading$doubt <- ""
  if (reading$turns == 0) reading$until <- NULL
}

is_variable <- function(name, env) {
  exists(name, env, inherits = FALSE) && !bindingIsActive(name, env)
}

as_table <- function(rows, ...) {
  empty <- list(...)
  list2DF(Map(function(name, none) c(none, unlist(lapply(rows, `[[`, name))), names(empty), empty))
}

# Those that could be meant for Keras, and whether the installed keras3 has each.
foreign_calls <- function(reading) {
  rows <- lapply(reading$seen, function(seen) {
    at <- seen[[2]]
    fields <- lapply(seen[[1]][c("name", "package", "arguments")], `[`, at)
    c(fields, list(path = rep(seen[[3]], length(at)), line = seen[[1]]$line[at] + seen[[4]]))
  })
  text <- character()
  calls <- as_table(
    rows,
    name = text, package = text, arguments = text, path = text, line = integer()
  )
  bare <- calls$package == ""
  calls$package[bare] <- owners_of(calls$name[bare], reading)
  calls$package[bare & calls$name %in% names(reading$assigned)] <- "own"
  calls$exported <- calls$name %in% package_index("keras3", reading)$exports
  is_plain_use <- calls$exported & calls$arguments == " "
  calls[calls$package %in% c("", "$", "keras", "keras3") & !is_plain_use, ]
}

# The script that the running diagnose() stands in, from there on. The outermost that leads to it.
enclosing_script <- function(call, frame, changes) {
  attributes(call) <- NULL
  for (runner in runners()) {
    state <- runner$state
    key <- paste(c("jaxcheck", deparse(call)), collapse = " ")
    state[[key]] <- (state[[key]] %||% 0) + 1 # the same call may stand on several lines
    path <- normalizePath(runner$path, "/")
    script <- if (mentions_diagnose(path)) read_script(path, changes, call, frame, state[[key]])
    if (!is.null(script)) {
      return(if (nrow(script$lines) > 0) script)
    }
  }
}

mentions_diagnose <- function(path) {
  file.size(path) <= largest_code && grepl("diagnose|source", read_text(path))
}

under_rscript <- new.env(parent = emptyenv())

# The working directory may have changed since the file was named.
named_from <- function(folder, path) {
  if (is_string(path)) Find(file.exists, c(file.path(folder, path), path))
}

runners <- function() {
  given <- grep("^--file=", commandArgs(), value = TRUE)[1]
  path <- gsub("~+~", " ", substring(given, 8), fixed = TRUE)
  rscript <- list(path = named_from(Sys.getenv("PWD"), path), state = under_rscript)
  others <- lapply(seq_len(sys.nframe()), function(i) {
    frame <- sys.frame(i)
    if (identical(sys.function(i), source)) {
      list(path = named_from(frame$owd, frame$ofile), state = frame)
    } else if (is_knitting() && identical(sys.function(i), knitr::knit)) {
      input <- knitr::current_input(dir = TRUE)
      list(path = sub("[.]rmarkdown$", ".qmd", input), state = frame) # Quarto knits a copy
    }
  })
  is_file <- function(runner) is_string(runner$path) && utils::file_test("-f", runner$path)
  Filter(is_file, c(list(rscript), others))
}

# By columns: jsonlite takes longer over a data frame than reading the script did.
script_record <- function(script) {
  c(script[c("path", "first_line")], lapply(script[c("lines", "calls")], lapply, I))
}

script_meant <- function(script, asked, call, frame) {
  if (is.null(script) && is.null(asked$setup) && asked$options$backend != "all") {
    return(enclosing_script(call, frame, asked$changes))
  }
  script_for(script, asked$changes)
}

script_for <- function(script, changes) {
  if (!is.null(script) && !isFALSE(script)) read_script(check_script(script), changes)
}

# Whether it says itself what to load, so that nothing need be made up.
reaches_python <- function(script) {
  lines <- script$lines[script$lines$unknown == "", ]
  of_keras <- lines$act == "load" & lines$name %in% python_packages[-1]
  names_framework <- grepl("keras|tensorflow|jax|torch", lines$value)
  embeds <- lines$act == "embed" & (lines$name != "" | names_framework)
  any(of_keras, embeds, lines$act %in% c("backend", "use"))
}

# The lines that can bear on reticulate's choice of Python: those before anything starts one.
lines_before_python <- function(script) {
  lines <- script$lines
  started <- cumsum(lines$act %in% c("embed", "start", "import", "use") & lines$unknown == "") > 0
  lines[!started & lines$bears & lines$code != "", ]
}

# Named by their places.
opening_of <- function(script) {
  lines <- lines_before_python(script)
  code <- ifelse(lines$optional, sprintf("try(%s, silent = TRUE)", lines$code), lines$code)
  structure(as.character(code), names = sprintf("%s:%d", lines$path, lines$line))
}

may_choose_python <- function(script) {
  lines <- lines_before_python(script)
  by_package <- lines$act == "load" & !lines$name %in% python_packages
  by_variable <- lines$act == "set" & grepl("PYTHON|ENV|PATH|HOME|^(RETICULATE|UV)_", lines$name)
  any(by_package, by_variable, lines$act %in% c("python", "require", "option"))
}
