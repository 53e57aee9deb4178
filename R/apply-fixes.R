#' Apply a report's fixes
#'
#' Shows what it would change, and asks. It runs the tried fixes that this session still allows, so
#' that the next line of your script gets the GPU. It also corrects the lines of your own files
#' that set a bad variable, after making a backup, but only where it can prove that this changes
#' nothing else. Otherwise it says what to type. It never uses `sudo`. Running it twice is
#' harmless.
#'
#' With `install = TRUE` it first runs a fix that changes packages, and diagnoses again. If that
#' gained nothing, the environment is put back as it was. Where an import or a training step fails,
#' it tries other versions in a copy, which needs uv, and changes only the few that it must. A
#' system Python and reticulate's own environment are never changed: it prints what worked. If an
#' earlier change was cut short, it first offers to undo that.
#'
#' @param report A report from [diagnose()] in this session. One from a file is refused.
#' @param ask If `TRUE`, ask first; where nobody can answer, change nothing.
#' @param files If `FALSE`, change only this session, and no file.
#' @param install If `TRUE`, also run a fix that changes packages.
#' @param renviron If `TRUE`, also add the variables that it sets to your `.Renviron`, so that later
#'   sessions have them. `NULL` asks, and with `ask = FALSE` means no.
#' @return Invisibly, `TRUE` if anything was applied.
#' @export
#' @examples
#' \donttest{
#' apply_fixes(diagnose(quick = TRUE))
#' }
apply_fixes <- function(report, ask = TRUE, files = TRUE, install = FALSE, renviron = NULL) {
  for (name in c("ask", "files", "install")) check_flag(get(name), name)
  check_flag(renviron %||% FALSE, "renviron")
  diagnosis <- recall(report)
  is_unfinished <- !is.null(report$snapshot$python$unfinished)
  repaired <- if (install || is_unfinished) repair_packages(report, diagnosis, ask, install)
  if (!is.null(repaired)) diagnosis <- recall(repaired)
  settings <- c(consent(ask), list(install = install, renviron = if (files) renviron else FALSE))
  changed <- change_settings(repaired %||% report, diagnosis, files, settings)
  if (is.null(changed) && is.null(repaired)) say_what_next(report, diagnosis, settings)
  invisible(isTRUE(changed) || !is.null(repaired))
}

# Whether the user agreed, or NULL if there was nothing to offer.
change_settings <- function(report, diagnosis, files, settings) {
  whole <- jsonlite::parse_json(diagnosis$whole %||% format(report, "json"))
  fixes <- if (is_in_time(whole)) session_fixes(whole)
  edits <- if (files && !is.null(diagnosis)) possible_edits(diagnosis)
  if (length(fixes) + length(edits) == 0) {
    return(NULL)
  }
  shown <- paste(code_of(session_fixes(report)), collapse = "\n")
  if (length(fixes)) writeLines(c("In this session:", verbatim(shown, 2)))
  writeLines(as.character(edits))
  agreed <- settings$agreed || agrees()
  if (agreed) make_changes(fixes, edits, diagnosis, settings)
  agreed
}

make_changes <- function(fixes, edits, diagnosis, settings) {
  eval(parse(text = code_of(fixes), keep.source = FALSE), globalenv())
  if (length(edits)) {
    writeLines(unlist(need_core(c(task = "edit", diagnosis, list(agreed = edits)))$lines))
  }
  if (length(fixes)) {
    applied <- list(applied = fixes, edited = length(edits) > 0)
    need_core(c(task = "follow-up", diagnosis, settings, applied))
  }
}

say_what_next <- function(report, diagnosis, settings) {
  if (settings$install && !is.null(report$snapshot$trace)) {
    return() # the search has ended on what to do
  }
  message("There is nothing that jaxcheck can safely change here.")
  if (!is.null(diagnosis)) {
    need_core(c(task = "follow-up", diagnosis, settings, list(applied = list())))
  }
}

# The report after the repair, or NULL if none was made.
repair_packages <- function(report, diagnosis, ask, install) {
  if (is.null(diagnosis)) {
    return(NULL)
  }
  if (!identical(lock_state(report$snapshot$session$locks), lock_state(current_locks()))) {
    stop_usage("More has started since this report. Diagnose again.")
  }
  request <- c(task = "repair", diagnosis, consent(ask), install = install)
  answer <- need_core(request, status_line(FALSE))
  kept <- kept_for(report)
  if (!is.null(answer$json)) remember(answer, kept$asked, kept$choice)
}

agrees <- function() {
  if (!interactive()) {
    message("Nothing was changed: there is nobody to ask. Pass `ask = FALSE` to agree.")
    return(FALSE)
  }
  says_yes("Make these changes?")
}

# What was asked, and which Python was chosen. The variables may hold secrets, so they are not kept:
# recall() reads them again.
diagnoses <- new.env(parent = emptyenv())

remember <- function(answer, asked, choice) {
  report <- new_report(answer)
  if (report$status == "ok") {
    return(report)
  }
  choice[c("discovery_output", "uv_question")] <- list("", NULL)
  key <- basename(tempfile(""))
  diagnoses[[key]] <- list(asked = asked, choice = choice, hides_fixes = answer$hides_fixes)
  structure(report, ticket = ticket_for(key))
}

# The entry goes when the last copy of its report does. A saved report holds only the ticket.
ticket_for <- function(key) {
  ticket <- list2env(list(key = key), parent = emptyenv())
  reg.finalizer(ticket, function(gone) rm(list = gone$key, envir = diagnoses))
  ticket
}

kept_for <- function(report) diagnoses[[attr(report, "ticket")$key %||% "none"]]

# A request for the core, with the report that it is to act on.
recall <- function(report) {
  if (!inherits(report, "jaxcheck_report") || !identical(attr(report, "pid"), Sys.getpid())) {
    stop_usage("`report` must come from diagnose() in this session, not from a file or a log.")
  }
  kept <- kept_for(report)
  if (is.null(kept)) {
    return(NULL)
  }
  request <- session_request(session_as(kept$asked), kept$choice, kept$asked$options)
  whole <- if (kept$hides_fixes) need_core(c(task = "reveal", request), status_line(FALSE))$json
  c(request, list(whole = whole %||% format(report, "json")))
}

# The fixes in R that work without a restart, and only those that a trial has verified.
session_fixes <- function(report) {
  is_live <- function(fix) {
    in_r <- identical(fix$language, "r") || is.null(fix$command)
    isTRUE(fix$verified) && identical(fix$when, "now") && in_r
  }
  fixes <- if (is_live(report$plan)) {
    list(report$plan)
  } else {
    lapply(report$findings, function(finding) Find(is_live, finding$fixes))
  }
  Filter(Negate(is.null), fixes)
}

code_of <- function(fixes) {
  vapply(fixes, function(fix) fix$command %||% paste("#", printable(fix$summary)), "")
}

is_in_time <- function(report) {
  same <- identical(lock_state(report$snapshot$session$locks), lock_state(current_locks()))
  if (!same && length(session_fixes(report))) {
    message("More has started since this report, so its code is too late. Diagnose again.")
  }
  same
}

current_locks <- function() read_session(character(), NULL, TRUE)$running$locks

lock_state <- function(locks) list(is.null(locks), unlist(locks$imported), length(locks$started))

possible_edits <- function(diagnosis) {
  plan <- need_core(c(task = "edit", diagnosis))
  for (refusal in plan$refusals) message(refusal)
  plan$diffs
}
