# A file as units of code: the whole of a script, or each chunk of a document or cell of a notebook.
# probe/script_files.py does the same for Python, as either language must work without the other.
script_kinds <- c("r", "rmd", "qmd", "py", "ipynb")
largest_code <- 2^20
largest_file <- 50 * 2^20 # a notebook holds its pictures

kind_of <- function(path) tolower(tools::file_ext(path))

check_script <- function(script) {
  if (!is_string(script)) stop_usage("`script` must be the path of one file, or FALSE.")
  path <- existing_file(script)
  if (!kind_of(path) %in% script_kinds) {
    stop_usage(paste(printable(path), "is not a .R, .Rmd, .qmd, .py or .ipynb file."))
  }
  path
}

# `when` is the R code that says whether it runs. Python with no `code` is the whole file.
new_unit <- function(path, code = NULL, offset = 0, language = "r", when = TRUE, guarded = FALSE) {
  as.list(environment())
}

units_in <- function(path) {
  kind <- kind_of(path)
  if (file.size(path) > if (kind == "ipynb") largest_file else largest_code) refuse_size(path)
  if (kind == "py") {
    return(list(new_unit(path, language = "python")))
  }
  text <- read_text(path, largest_file)
  switch(kind,
    ipynb = cells_in(text, path),
    rmd = ,
    qmd = chunks_in(lines_of(text), path),
    list(new_unit(path, lines_of(text)))
  )
}

refuse_size <- function(path) {
  stop_usage(paste(printable(path), "is too large: the limit is 1 MiB, and 50 MiB for a notebook."))
}

lines_of <- function(text) strsplit(gsub("\r\n?", "\n", text), "\n", fixed = TRUE)[[1]]

cells_in <- function(text, path) {
  notebook <- or_null(jsonlite::parse_json(text))
  about <- or_null(c(notebook$metadata$kernelspec$language, notebook$metadata$language_info$name))
  if (!identical(tolower(about[1]), "r")) {
    return(list(new_unit(path, language = "python"))) # the core says what is wrong with it
  }
  cells <- notebook$cells
  codes <- lapply(cells, function(cell) paste(unlist(cell$source), collapse = ""))
  is_code <- vapply(cells, function(cell) identical(cell$cell_type, "code"), NA)
  if (sum(nchar(unlist(codes[is_code]))) > largest_code) refuse_size(path)
  lapply(which(is_code), function(i) new_unit(sprintf("%s:cell %d", path, i), lines_of(codes[[i]])))
}

# Source: knitr's patterns for Markdown.
chunks_in <- function(lines, path) {
  fences <- grep("^[\t >]*```", lines)
  parts <- regmatches(lines[fences], regexec("^([\t >]*)(`+) *([{](\\w+)(.*)[}])?", lines[fences]))
  units <- list(new_unit(path, front_matter(lines)))
  open <- NULL
  for (i in seq_along(fences)) {
    if (is.null(open)) {
      open <- if (nzchar(parts[[i]][4])) i
    } else if (identical(parts[[i]][3:4], c(parts[[open]][3], ""))) {
      inside <- lines[fences[open] + seq_len(fences[i] - fences[open] - 1)]
      units[[length(units) + 1]] <- chunk_unit(path, inside, fences[open], parts[[open]])
      open <- NULL
    }
  }
  units
}

front_matter <- function(lines) {
  header <- if (identical(lines[1], "---")) lines[seq_len(match("---", lines[-1], 0))]
  if (any(grepl("^ +eval: *(false|no)", tolower(header)))) "knitr::opts_chunk$set(eval = FALSE)"
}

chunk_unit <- function(path, lines, offset, fence) {
  code <- sub(paste0("^", fence[2]), "", sub("^\\s*<<.+>>\\s*$", "", lines))
  options <- c(grep("^#[|]", code, value = TRUE), fence[6])
  language <- tolower(fence[5])
  if (language %in% c("r", "python")) {
    when <- chunk_option("eval", options) %||% quote(knitr::opts_chunk$get("eval"))
    child <- chunk_option("child", options)
    if (!is.null(child)) code <- deparse(call("knit_child", child), 500)
    new_unit(path, code, offset, language, when, isTRUE(chunk_option("error", options)))
  }
}

# From the header, in R, or from a comment, in R or YAML.
chunk_option <- function(name, options) {
  start <- sprintf("^(|.*[ ,|])%s *[=:] *(!expr +)?", name)
  given <- sub(start, "", grep(start, options, value = TRUE))
  if (length(given)) {
    text <- sub("^(false|true)\\b", "\\U\\1", given[1], ignore.case = TRUE, perl = TRUE)
    or_null(str2lang(sprintf("list(%s)", text))[[2]]) %||% as.name(name)
  }
}

# The statements, or where and why they do not parse. R would quote the code, which may hold a key.
parsed <- function(code) {
  attempt <- function(code) tryCatch(parse(text = code, keep.source = TRUE), error = identity)
  old <- options(keep.parse.data = TRUE)
  on.exit(options(old))
  result <- attempt(c(code, ""))
  if (is.expression(result)) {
    return(result)
  }
  said <- lines_of(conditionMessage(result))[1]
  line <- regmatches(said, regexec("(?:<text>:|<input>:|line )([0-9]+)", said))[[1]][2]
  # Before 4.3, R gives no line for a bad escape, as in "C:\Users".
  fails_alike <- function(n) identical(or_null(conditionMessage(attempt(code[n]))), said)
  if (is.na(line)) line <- c(Find(fails_alike, grep("\\", code, fixed = TRUE)), 1)[1]
  reason <- gsub("^<text>:[0-9:]+ | starting .*| [(]<input>.*", "", said)
  list(line = min(as.integer(line), length(code)), reason = reason)
}

# Every call of a function by name: its line, any package before it, and its arguments' names.
calls_in <- function(statements) {
  data <- utils::getParseData(statements)
  words <- data[data$terminal & data$token != "COMMENT", ]
  at <- which(words$token == "SYMBOL_FUNCTION_CALL")
  before <- function(n) c(rep("", n), words$text)[at]
  call <- data$parent[match(words$parent[at], data$id)]
  named <- words$token == "SYMBOL_SUB"
  arguments <- tapply(words$text[named], words$parent[named], paste, collapse = " ")
  arguments <- as.character(arguments)[match(call, names(arguments))]
  takes_list <- words$text[at + 2] %in% "list" & grepl("^(layer|keras)", words$text[at + 4])
  list(
    name = words$text[at],
    line = words$line1[at],
    package = ifelse(before(1) %in% c("::", ":::"), before(2), ifelse(before(1) == "$", "$", "")),
    arguments = paste(ifelse(takes_list, "list()", ""), replace(arguments, is.na(arguments), ""))
  )
}
