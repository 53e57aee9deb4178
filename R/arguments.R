check_no_dots <- function(...) {
  if (...length() == 0) {
    return()
  }
  name <- names(substitute(list(...)))[2]
  if (is.null(name) || !nzchar(name)) stop_usage("Arguments after `quiet` must be named.")
  stop_usage(sprintf("There is no argument `%s`. See ?diagnose.", name))
}

is_string <- function(x) is.character(x) && length(x) == 1 && !is.na(x)

check_flag <- function(value, name) {
  if (!isTRUE(value) && !isFALSE(value)) stop_usage(sprintf("`%s` must be TRUE or FALSE.", name))
}

check_choice <- function(value, name, choices) {
  tidied <- if (is_string(value)) chartr("_", "-", tolower(trimws(value)))
  if (!isTRUE(tidied %in% choices)) {
    stop_usage(sprintf("`%s` must be one of %s.", name, toString(dQuote(choices, FALSE))))
  }
  tidied
}

backend_names <- c("jax", "tensorflow", "torch")

check_backend <- function(value, also = NULL) {
  if (is_string(value)) value <- sub("pytorch", "torch", value, ignore.case = TRUE)
  check_choice(value, "backend", c("auto", backend_names, also))
}

# For a build, in order of priority.
check_backends <- function(values) {
  given <- if (is.character(values) && !anyNA(values)) unlist(strsplit(values, ",", fixed = TRUE))
  named <- lapply(if (length(given)) given else NA, check_backend, "all")
  if (length(named) > 1 && "auto" %in% named) {
    stop_usage('`backend = "auto"` cannot be one of several, so name each one.')
  }
  unique(unlist(lapply(named, function(name) if (name == "all") backend_names else name)))
}

check_text <- function(value, name) {
  if (is.null(value)) {
    return(NULL)
  }
  text <- if (is.numeric(value) || is.character(value)) as.character(value)
  if (!is_string(text) || !nzchar(text)) stop_usage(sprintf("`%s` must be one string.", name))
  text
}

check_targets <- function(values, name) {
  if (!is.null(values)) paste(vapply(as.list(values), check_text, "", name), collapse = ";")
}

check_machines <- function(expect, target_gpu, target_driver) {
  list(
    expect = check_choice(expect, "expect", c("auto", "gpu", "cpu", "gpu-later")),
    target_gpu = check_targets(target_gpu, "target_gpu"),
    target_driver = check_targets(target_driver, "target_driver")
  )
}

check_error_on <- function(value) check_choice(value, "error_on", c("error", "warning", "never"))

# The core knows the ids, and how people spell them.
check_ignore <- function(ids) {
  if (is.list(ids)) ids <- unlist(ids)
  if (length(ids) && (!is.character(ids) || anyNA(ids))) {
    stop_usage('`ignore` must be ids of findings, such as "memory-overcommitted".')
  }
  I(as.character(ids))
}

check_timeout <- function(value) {
  if (!is.null(value) && !(is.numeric(value) && isTRUE(value > 0 & value <= 86400))) {
    stop_usage("`timeout` must be a number of seconds, above 0 and at most 86400.")
  }
  value
}

check_env <- function(env) {
  if (length(env) == 0) {
    return(character())
  }
  valid_names <- !is.null(names(env)) && all(grepl("^[^=]+$", names(env)))
  if (!valid_names || !all(lengths(env) == 1)) {
    stop_usage("`env` must be a named vector, such as c(JAX_PLATFORMS = NA).")
  }
  vapply(env, as.character, "")
}

check_script_use <- function(script, setup, run, quick) {
  is_named <- !is.null(script) && !isFALSE(script)
  if (is_named && !is.null(setup)) stop_usage("`script` takes the place of `setup`, so give one.")
  if (run && (quick || !is_named)) {
    stop_usage("`run` needs a file as `script`, and cannot be quick.")
  }
}

python_named <- function(python) if (!is.null(python)) interpreter_at(check_text(python, "python"))

# One string for each statement. `setup` is code; a name stands for quoted code or for text.
setup_lines <- function(code, frame) {
  if (is.name(code) || (is.call(code) && identical(code[[1]], quote(quote)))) {
    code <- eval(code, frame)
  }
  if (is.character(code)) {
    code <- tryCatch(
      parse(text = code, keep.source = FALSE),
      error = function(error) stop_usage(paste("`setup` is not R code:", conditionMessage(error)))
    )
  }
  if (is.null(code)) {
    return(NULL)
  }
  in_braces <- is.call(code) && identical(code[[1]], quote(`{`))
  statements <- if (in_braces) as.list(code)[-1] else if (is.call(code)) list(code) else code
  vapply(statements, function(line) paste(deparse(line, 500L), collapse = "\n"), "")
}
