# Runs all of the user's script, and keeps a journal of where it is.
# run.R supplies `session`, and `plan_text`, which is the core's plan.

plan <- jsonlite::parse_json(plan_text)
state <- new.env()

note <- function(...) {
  maps <- if (file.exists("/proc/self/maps")) readLines("/proc/self/maps")
  mapped <- setdiff(sub("^[^/]*", "", grep(".so", maps, fixed = TRUE, value = TRUE)), state$mapped)
  state$mapped <- c(state$mapped, mapped)
  line <- jsonlite::toJSON(list(..., mapped = I(mapped)), auto_unbox = TRUE)
  cat(line, "\n", sep = "", file = plan$journal, append = TRUE)
}

place_of <- function(srcref) paste0(attr(srcref, "srcfile")$filename, ":", srcref[7])

# The innermost call that the script itself has made.
note_error <- function(error) {
  srcrefs <- Filter(Negate(is.null), lapply(sys.calls(), attr, "srcref"))
  is_own <- function(srcref) startsWith(attr(srcref, "srcfile")$filename, plan$path)
  for (srcref in utils::tail(Filter(is_own, srcrefs), 1)) note(place = place_of(srcref))
  from_python <- inherits(error, "python.builtin.BaseException") ||
    grepl("^[A-Za-z_.]+(Error|Exception)\\b", conditionMessage(error))
  frames <- if (from_python && isNamespaceLoaded("reticulate")) reticulate::py_last_error()$message
  # That advice would be for this child, which is about to end.
  said <- gsub("\n(-+|[^\n]*py_last_error[^\n]*)(?=\n|$)", "", conditionMessage(error), perl = TRUE)
  note(error = said, frames = frames %||% "")
  message("Error: ", conditionMessage(error))
  quit("no", 1, runLast = FALSE)
}

is_due <- function(unit) {
  if (!"opts_chunk" %in% all.names(unit$when)) {
    return(!isFALSE(eval(unit$when, globalenv())))
  }
  !isNamespaceLoaded("knitr") || !isFALSE(knitr::opts_chunk$get("eval"))
}

run_unit <- function(unit) {
  if (unit$language == "python") {
    note(place = paste0(unit$path, ":", unit$offset + 1))
    return(reticulate::py_run_string(paste(unit$code, collapse = "\n")))
  }
  code <- c(character(unit$offset), unit$code)
  statements <- parse(text = code, srcfile = srcfilecopy(unit$path, code), keep.source = TRUE)
  for (i in seq_along(statements)) {
    note(place = place_of(attr(statements, "srcref")[[i]]))
    result <- withVisible(eval(statements[[i]], globalenv()))
    if (result$visible) print(result$value)
  }
}

# The script must see the arguments that Rscript would give it, and not this child's.
as_under_rscript <- function() {
  words <- c(commandArgs()[1], "--no-echo", "--no-restore", paste0("--file=", plan$path))
  unlockBinding("commandArgs", baseenv())
  stand_in <- function(trailingOnly = FALSE) if (trailingOnly) character() else words # nolint
  assign("commandArgs", stand_in, baseenv())
}

as_under_rscript()
set_variables(list(RETICULATE_PYTHON = session$named_python)[!is.null(session$named_python)])
if (length(c(session$loaded, session$attached, unlist(session$reticulate_state)))) {
  replay_session(session, folder)
}
options(warn = 1, reticulate.python.afterInitialized = function() {
  reticulate::import_from_path("jaxcheck.probe.run_script", plan$core)$watch(plan_text)
})
if (!grepl("[.][Rr]$", plan$path)) setwd(dirname(plan$path))
withCallingHandlers(
  for (unit in session$units) {
    if (is_due(unit)) if (unit$guarded) try(run_unit(unit)) else run_unit(unit)
  },
  error = note_error
)
