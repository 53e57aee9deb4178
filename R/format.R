# Wraps, colours and links the rows that the core has laid out, in render/. Text from the machine
# is never one of cli's templates, so braces in it stay braces.
report_lines <- function(report, verbose) {
  home <- report$snapshot$host$home
  width <- min(cli::console_width(), if (verbose) 100 else 80)
  locate <- file_locator(report$snapshot)
  row_lines <- function(row) {
    if (is.null(row$hang)) {
      text <- printable(row$text)
      if (startsWith(text, "# ")) text <- linked(text, locate) # of code, only its comments
      return(paste0(strrep(" ", row$indent), text))
    }
    lines <- wrapped(row$text, row$indent, row$hang, home, width, locate)
    if (!is.null(row$mark)) lines[1] <- paste0(symbol_of(row$mark), substring(lines[1], 2))
    lines
  }
  is_shown <- function(row) !isTRUE(if (verbose) row$brief else row$detail)
  unlist(lapply(Filter(is_shown, rows_of(report)), row_lines))
}

rows_of <- function(report) laid_out(report)$rows %||% rows_without_core(report)

# The core's rows and texts. Those that came with a report hold only while it is as it came.
laid_out <- function(report) {
  texts <- attr(report, "texts")
  if (!identical(c(report), texts$fields)) texts <- NULL
  if (!is.null(texts$rows)) {
    return(texts)
  }
  request <- list(task = "lay-out", report = as_fields(report))
  c(texts, tryCatch(ask_any_core(request), jaxcheck_error = function(error) NULL))
}

as_fields <- function(report) {
  fields <- c(report)
  listed <- function(finding) replace(finding, "evidence", list(as.list(finding$evidence)))
  fields$findings <- lapply(fields$findings, listed)
  fields
}

# Enough of that layout for a machine with no Python: the first cause last, or else everything.
rows_without_core <- function(report) {
  row <- function(text = "", indent = 0, hang = NULL, mark = NULL) {
    lapply(text, function(line) list(text = line, indent = indent, hang = hang, mark = mark))
  }
  each <- function(items, rows) do.call(c, lapply(items, rows))
  only <- function(view, rows) lapply(rows, replace, view, TRUE)
  heading <- function(found) row(sprintf("%s  [%s]", found$title, found$id), 2, 2, found$severity)
  fix_rows <- function(fix) {
    command <- unlist(strsplit(as.character(fix$command), "\n", fixed = TRUE))
    label <- if (length(command)) "Fix" else "What to do"
    if (isFALSE(fix$verified)) label <- "Tried, no help"
    c(row(sprintf("%s: %s", label, fix$summary), 2, 4), row(command, 6))
  }
  finding_rows <- function(found, lines = Inf, fixes = Inf) {
    c(
      row(), heading(found), row(utils::head(as.character(found$evidence), lines), 2, 4),
      row(), each(utils::head(found$fixes, fixes), fix_rows)
    )
  }
  stage_rows <- function(stage) {
    row(sprintf("%-10s %s", stage$name, stage$summary), 2, 13, stage$status)
  }
  first <- utils::head(Filter(function(found) found$severity != "note", report$findings), 1)
  rest <- Filter(function(found) !identical(list(found), first), report$findings)
  unchecked <- "The file says all of this. With no Python to rebuild them, commands are left out."
  accepted <- Filter(function(found) !is.null(found$would_be), report$findings)
  mark <- if (report$status == "ok" && length(accepted)) "note" else report$status
  c(
    row(report$summary, 2, 2, mark), if (!is.null(report$from_file)) row(unchecked, 2, 2),
    row(),
    only("detail", c(each(report$stages, stage_rows), each(report$findings, finding_rows))),
    only("brief", c(
      each(rest, heading), row("For the details, add verbose = TRUE.", 2, 2),
      each(first, function(found) finding_rows(found, lines = 3, fixes = 1))
    ))
  )
}

# Spells out control characters, which could otherwise rewrite the terminal.
printable <- function(text) {
  controls <- gregexpr("[[:cntrl:]]", text)
  regmatches(text, controls) <- lapply(regmatches(text, controls), encodeString)
  text
}

verbatim <- function(text, indent) {
  paste0(strrep(" ", indent), printable(strsplit(text, "\n", fixed = TRUE)[[1]]))
}

wrapped <- function(text, indent, hang, home, width, locate = NULL) {
  if (is_string(home) && nchar(home) > 1 && !grepl("\\E", home, fixed = TRUE)) {
    text <- gsub(sprintf('(?<![\\w/."-])\\Q%s\\E(?=/)', home), "~", text, perl = TRUE)
  }
  # Not strwrap(), which would also change the spaces inside a quoted value.
  pieces <- character()
  piece <- ""
  text <- printable(text)
  words <- gregexpr("(?:`[^`]{1,60}`| = |[^ ])++ *| +", text, perl = TRUE) # as in render/rows.py
  for (word in regmatches(text, words)[[1]]) {
    room <- width - if (length(pieces)) hang else indent
    if (nzchar(trimws(piece)) && nchar(paste0(piece, trimws(word)), "width") > room) {
      pieces <- c(pieces, piece)
      piece <- ""
    }
    piece <- paste0(piece, word)
  }
  margins <- strrep(" ", c(indent, rep(hang, length(pieces))))
  trimws(paste0(margins, linked(c(pieces, piece), locate)), "right")
}

symbol_of <- function(status) {
  switch(status,
    ok = ,
    passed = cli::col_green(cli::symbol$tick),
    warning = cli::col_yellow("!"),
    error = ,
    failed = cli::col_red(cli::symbol$cross),
    note = cli::col_cyan("i"),
    cli::col_grey("-")
  )
}
