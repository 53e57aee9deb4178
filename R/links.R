# Makes each `file:line` in a report's text a link, where the console has links.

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
