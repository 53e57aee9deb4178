# Errors as the text that a user would have pasted. Nothing here starts Python.
is_error_object <- function(x) inherits(x, c("condition", "try-error", "py_error"))

error_text <- function(error) {
  if (inherits(error, "try-error")) {
    return(c(matching_traceback(error), error))
  }
  if (inherits(error, "py_error")) {
    return(c(error$message, paste0("Error: ", error$type, ": ", error$value)))
  }
  if (inherits(error, "jaxcheck_failure")) {
    return(format(error$report, "json"))
  }
  message <- conditionMessage(error)
  traceback <- own_traceback(error) %||% matching_traceback(message)
  c(traceback, paste0(if (inherits(error, "error")) error_heading(error), message))
}

# As R prints it. A Python error's call is only reticulate's own.
error_heading <- function(error) {
  call <- conditionCall(error)
  if (!is.call(call) || inherits(error, "python.builtin.BaseException")) {
    return("Error: ")
  }
  sprintf("Error in %s : ", deparse(call, nlines = 1))
}

# A failed diagnosis holds its own report, and a Python error that was saved or sent is another's.
is_own_error <- function(error) {
  is_sent <- inherits(error, "python.builtin.BaseException") && is.null(own_traceback(error))
  !is_sent && !inherits(error, "jaxcheck_failure")
}

# What the session adds to the text of its own error. NULL stands for the last one.
own_error_request <- function(error, text) {
  calls <- if (is.null(error)) {
    vapply(.traceback(), `[`, "", 1)
  } else {
    condition <- attr(error, "condition") %||% error
    if (inherits(condition, "condition")) deparse(conditionCall(condition), nlines = 1)
  }
  called <- sub("^.*::", "", sub("[(].*", "", calls, useBytes = TRUE), useBytes = TRUE)
  reading <- list2env(list(libraries = .libPaths()))
  # Of a name that several export, the first counts.
  packages <- c("keras3", "tfdatasets", "reticulate", "tensorflow")
  exports <- do.call(c, lapply(packages, function(name) each_of(exports_of(name, reading), name)))
  options <- list(quick = TRUE, keras = TRUE, backend = "auto")
  session <- session_as(list(changes = check_env(NULL), options = options))
  session$errors <- jsonlite::base64_enc(charToRaw(enc2utf8(utils::tail(text, 1))))
  main <- in_scratch_folder(function(folder) {
    with_python(session, function(session) {
      choose_python(session, NULL, "read", NULL, folder, status_line(TRUE))
    })
  })
  c(session_request(main$session, main$choice, options), list(
    task = "explain-own",
    exports = exports[!duplicated(names(exports))],
    while_starting = !python_is_running() && any(called %in% own_objects("reticulate", reading))
  ))
}

# An uncaught Python error is R's last error too, so R's leads. Python's stands in where a handler
# caught it, as knitr's does.
last_error_text <- function() {
  message <- last_r_error()
  python <- last_python_error()
  if (!is.null(message) && !identical(message, explained$message)) {
    explained$text <- c(matching_traceback(message), message)
  } else if (!is.null(python) && !identical(python$message, explained$python)) {
    explained$text <- error_text(python)
  }
  explained$message <- message
  explained$python <- python$message
  explained$text
}

# The last error, then Python's, without the lines of code that a traceback quotes.
recent_errors <- function() {
  last <- utils::tail(last_error_text(), 1)
  python <- last_python_error()
  errors <- c(last, if (!is.null(python)) utils::tail(error_text(python), 1))
  vapply(errors, function(error) jsonlite::base64_enc(charToRaw(error)), "", USE.NAMES = FALSE)
}

# Our own work makes R forget its error, since packages catch errors of their own.
explained <- new.env()

# R's buffer also takes the errors that packages catch. Only one that was shown ends in a new line.
last_r_error <- function() {
  message <- geterrmessage()
  has <- function(pattern) grepl(pattern, message, useBytes = TRUE)
  if (!has("\n$") || has("explain_log|diagnose[(]")) {
    return(NULL)
  }
  # rlang prints its errors itself, and leaves R an empty first line.
  by_rlang <- if (has("^[^ ]+ ?: *\n") && isNamespaceLoaded("rlang")) {
    or_null(paste("Error:", conditionMessage(rlang::last_error())))
  }
  by_rlang %||% message
}

# R's message comes last. This shows the user which error was taken.
first_words <- function(text) {
  message <- iconv(enc2utf8(text[length(text)]), "UTF-8", "UTF-8", sub = "byte")
  message <- sub("^Error in py_.*? : ", "Error: ", message, perl = TRUE)
  printable(strtrim(trimws(gsub("\\s+", " ", cli::ansi_strip(message))), 66))
}

python_is_running <- function() {
  isNamespaceLoaded("reticulate") && reticulate::py_available(initialize = FALSE)
}

or_null <- function(code) tryCatch(code, error = function(error) NULL)

last_python_error <- function() if (python_is_running()) or_null(reticulate::py_last_error())

# Newer reticulates signal the exception itself. One that was saved or sent has lost its pointer.
own_traceback <- function(error) {
  if (inherits(error, "python.builtin.BaseException") && python_is_running()) {
    or_null({
      formatter <- reticulate::import("traceback")$format_exception
      part <- function(name) reticulate::py_get_attr(error, name)
      paste(formatter(part("__class__"), error, part("__traceback__")), collapse = "")
    })
  }
}

# R cuts long messages short, so only the start is compared.
matching_traceback <- function(message) {
  last <- last_python_error()
  start <- substr(sub("\n.*", "", paste0(last$type, ": ", last$value)), 1, 60)
  if (!is.null(last) && any(grepl(start, message, fixed = TRUE, useBytes = TRUE))) last$message
}
