# R's end of the core's output, which inst/python/jaxcheck/bridge.py describes.

# Takes each piece of output, keeps the answer in `heard`, and returns any reply.
listen <- function(text, heard, status) {
  if (!is.null(heard$answer)) {
    heard$answer <- c(heard$answer, text)
    return(NULL)
  }
  text <- paste0(heard$unfinished, text)
  if (grepl("\f", text, fixed = TRUE)) {
    heard$answer <- sub("^[^\f]*\f", "", text)
    text <- sub("\f.*", "", text)
  }
  lines <- strsplit(paste0(text, " "), "\r?\n")[[1]]
  heard$unfinished <- sub(" $", "", lines[length(lines)])
  status("")
  unlist(lapply(lines[-length(lines)], act_on, heard, status))
}

act_on <- function(line, heard, status) {
  if (!startsWith(line, '{"')) {
    status(line)
    return(NULL)
  }
  step <- jsonlite::parse_json(line)
  status(NULL)
  if (!is.null(step$echo)) {
    return(message(step$echo))
  }
  if (!is.null(step$ask)) {
    return(charToRaw(if (says_yes(step$ask)) "y" else "n"))
  }
  heard$said <- c(heard$said, step$say)
  if (is.null(step$show)) writeLines(step$say) else print(new_report(step$show))
  NULL
}

says_yes <- function(question) {
  isTRUE(tryCatch(utils::askYesNo(question, default = FALSE), error = function(error) FALSE))
}

consent <- function(ask) list(can_ask = interactive(), agreed = !ask)
