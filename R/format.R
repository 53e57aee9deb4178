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
  c(
    row(report$summary, 2, 2, report$status), if (!is.null(report$from_file)) row(unchecked, 2, 2),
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

# A function that gives the file that a path in this report stands for, or NA. NULL for no links.
file_locator <- function(snapshot) {
  is_from_here <- identical(snapshot$host$name, Sys.info()[["nodename"]])
  if (!is_from_here || is_knitting() || !cli::ansi_has_hyperlink_support()) {
    return(NULL)
  }
  function(path) {
    if (startsWith(path, "~/")) path <- paste0(snapshot$host$home, substring(path, 2))
    # Python's search path has its packages' folders, and the working directory of that time.
    if (!is_absolute(path)) path <- paste(unlist(snapshot$python$search_path), path, sep = "/")
    path <- path[is_absolute(path)]
    path[suppressWarnings(utils::file_test("-f", path))][1] # R warns of a path that is too long
  }
}

is_absolute <- function(path) grepl("^(/|[A-Za-z]:[/\\\\]|\\\\\\\\)", path)

# `pieces` are one text, cut into lines. A place that a line's end has cut is linked in each part.
linked <- function(pieces, locate) {
  places <- if (!is.null(locate)) places_in(paste(pieces, collapse = ""), locate)
  before <- cumsum(c(0, nchar(pieces)))
  shown <- nchar(trimws(pieces, "right"))
  for (place in rev(places)) { # so that a link does not move the places that are still to come
    from <- pmax(place$from - before[seq_along(pieces)], 1)
    to <- pmin(place$to - before[seq_along(pieces)], shown)
    for (i in which(from <= to)) {
      parts <- substring(pieces[i], c(1, from[i], to[i] + 1), c(from[i] - 1, to[i], 1e8))
      pieces[i] <- paste0(parts[1], file_link(parts[2], place$file, place$line), parts[3])
    }
  }
  pieces
}

# A path may hold spaces, so only the disk can say where it starts: the longest that is a file wins.
places_in <- function(text, locate) {
  starts <- gregexpr("(?<![^ ([\"'`=])[^ ]", text, perl = TRUE)[[1]]
  ends <- gregexpr("(:cell [0-9]+)?:[0-9]+\\b", text, perl = TRUE)
  endings <- regmatches(text, ends)[[1]]
  places <- list()
  for (i in seq_along(endings)) {
    end <- ends[[1]][i]
    for (from in utils::tail(starts[starts < end], most_words_in_a_path)) {
      file <- locate(substr(text, from, end - 1))
      if (!is.na(file)) {
        line <- if (!startsWith(endings[i], ":cell")) endings[i] # no editor takes a cell's line
        place <- list(from = from, to = end + nchar(endings[i]) - 1, file = file, line = line)
        places <- c(places, list(place))
        starts <- starts[starts > place$to]
        break
      }
    }
  }
  places
}

most_words_in_a_path <- 30

# cli knows the form of link that each console wants, but labels it with its target.
file_link <- function(label, file, line) {
  if (on_windows()) file <- chartr("\\", "/", file)
  # RStudio takes what follows file:// for a path. The others take it for a URL.
  if (Sys.getenv("RSTUDIO") != "1" || identical(front_end(), "positron")) {
    file <- gsub("%3A", ":", gsub("%2F", "/", utils::URLencode(enc2utf8(file), TRUE, TRUE)))
  }
  link <- cli::format_inline("{.file {paste0(file, line)}}")
  marks <- regmatches(link, gregexpr("\033]8;[^\a\033]*(\a|\033\\\\)", link))[[1]]
  if (length(marks) == 2) paste0(marks[1], label, marks[2]) else label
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
