# Goes through a script in the order in which it would run, and hands each set-up call to its verb
# in script-verbs.R. `reading` holds what is known so far. Its `doubt` names whatever decides if the
# present code runs at all, where that cannot be known.
most_repeats <- 100
not_followed <- "code that is too large or too involved for jaxcheck"

walk_file <- function(path, reading) {
  if (path %in% reading$files) {
    return(NULL)
  }
  reading$files <- c(reading$files, path)
  units <- units_in(path)
  for (unit in units) walk_unit(unit, reading)
  units
}

walk_unit <- function(unit, reading) {
  when <- unit$when
  if ("opts_chunk" %in% all.names(when)) when <- reading$chunks_run
  here <- list(path = unit$path, offset = unit$offset, span = c(1, 1), guarded = unit$guarded)
  changing(reading, here, branch(when, reading, function() {
    if (unit$language == "python") {
      code <- if (!is.null(unit$code)) paste(unit$code, collapse = "\n")
      return(add_line(reading, "embed", if (is.null(code)) unit$path else "", code))
    }
    statements <- parsed(unit$code)
    if (!is.expression(statements)) {
      return(add_line(reading, "error", value = statements$reason, line = statements$line))
    }
    if (length(statements)) {
      calls <- calls_in(statements)
      calls$act <- acts_of(calls$name)
      calls$after <- findInterval(0:length(unit$code), calls$line) # how many lie up to each line
      tryCatch(
        changing(reading, list(calls = calls), walk_block(statements, reading)),
        error = function(error) add_line(reading, "read", "the rest", unknown = not_followed)
      )
    }
  }))
}

changing <- function(reading, changes, work) {
  old <- mget(names(changes), reading)
  on.exit(list2env(old, reading))
  list2env(changes, reading)
  work
}

in_doubt <- function(reading, doubt, work) {
  changing(reading, list(doubt = if (nzchar(reading$doubt)) reading$doubt else doubt), work)
}

branch <- function(condition, reading, yes, no = function() NULL) {
  truth <- truth_of(condition, reading)
  if (is.na(truth)) {
    in_doubt(reading, unknown_in(condition, reading), c(yes(), no()))
  } else if (truth) {
    yes()
  } else {
    no()
  }
  NULL
}

walk_block <- function(statements, reading) {
  places <- attr(statements, "srcref")
  for (i in seq_along(statements)) {
    if (!is.null(places)) reading$span <- places[[i]][c(7, 8)]
    walk(statements[[i]], reading)
  }
}

walk <- function(code, reading) {
  if (missing(code) || !is.language(code) || reading$ended) {
    return(NULL)
  }
  names <- all.names(code)
  if (!any(names %in% reading$watched)) {
    note_calls(names, reading)
  } else if (is.name(code)) {
    walk_mention(names, reading)
  } else {
    walk_call(code, reading)
  }
  NULL
}

walk_call <- function(code, reading) {
  head <- code[[1]]
  is_qualified <- is.call(head) && deparse(head[[1]])[1] %in% c("::", ":::")
  name <- if (is_qualified) as.character(head[[3]]) else if (is.name(head)) as.character(head)
  if (is_qualified) walk(head, reading)
  if (is.null(name)) {
    walk_parts(code, reading)
    if ("opts_chunk" %in% all.names(head)) reading$chunks_run <- code$eval %||% reading$chunks_run
  } else if (!is_qualified && !is.null(reading$functions[[name]])) {
    walk_parts(code[-1], reading)
    call_function(name, code, reading)
  } else {
    (forms[[name]] %||% walk_plain_call)(code, reading, name = name)
  }
}

walk_parts <- function(code, reading, ...) {
  for (i in seq_along(code)) walk(code[[i]], reading)
}

walk_plain_call <- function(code, reading, name) {
  walk_parts(code[-1], reading)
  if (is.null(verbs[[name]])) note_calls(name, reading) else apply_verb(name, code, reading)
}

# A function that is handed to another may be called any number of times, or never.
walk_mention <- function(name, reading) {
  acts <- c(Sys.setenv = "set", use_backend = "backend", library = "load", py_require = "require")
  if (!is.null(reading$functions[[name]])) {
    in_doubt(reading, paste0("who calls ", name, "()"), call_function(name, call(name), reading))
  } else if (name %in% names(acts) && is.null(reading$assigned[[name]])) {
    add_line(reading, acts[[name]], unknown = paste("how", name, "is used"))
  }
}

# The packages' own `tf` and `keras` import their module as soon as a field is asked for.
walk_field <- function(code, reading, ...) {
  module <- c(tf = "tensorflow", keras = "keras")[deparse(code[[2]])[1]]
  if (!is.na(module) && is.null(reading$assigned[[names(module)]])) {
    note_start(reading, "import", unname(module))
  }
  if (identical(code[[3]], quote(environ))) {
    add_line(reading, "set", unknown = "how environ is used")
  }
  walk(code[[2]], reading)
  note_calls(all.names(code[[3]]), reading)
}

defined_here <- function(code, reading) {
  c(list(code = code, span = code[[4]][c(7, 8)]), mget(c("path", "offset", "calls"), reading))
}

call_function <- function(name, call, reading, defined = reading$functions[[name]]) {
  times <- reading$times[[name]] %||% 0
  has_verbs <- any(all.names(defined$code) %in% c(names(verbs), "diagnose"))
  if (times >= (if (has_verbs) most_repeats else 1) || name %in% reading$active) {
    return(NULL)
  }
  reading$times[[name]] <- times + 1
  closure <- as.function(c(as.list(defined$code[[2]]), list(NULL)))
  given <- as.list(or_null(match.call(closure, call, envir = emptyenv())))[-1]
  arguments <- utils::modifyList(as.list(formals(closure)), given[nzchar(names(given))])
  found <- lapply(arguments, value_of, reading)
  inside <- list(values = reading$values, active = c(reading$active, name))
  changing(reading, c(defined[names(defined) != "code"], inside), {
    for (parameter in names(found)) set_value(parameter, found[[parameter]], reading)
    walk(defined$code[[3]], reading)
  })
}

is_function_code <- function(code) is.call(code) && identical(code[[1]], quote(`function`))

walk_assignment <- function(code, reading, name) {
  target <- if (is.character(code[[2]])) code[[2]] else all.vars(code[[2]])[1]
  if (is.na(target)) {
    return(walk(code[[3]], reading))
  }
  if (is_function_code(code[[3]]) && !is.call(code[[2]])) {
    reading$functions[[target]] <- defined_here(code[[3]], reading)
    reading$watched <- c(reading$watched, target)
    if (!is.null(reading$sandbox[[target]])) rm(list = target, envir = reading$sandbox)
    reading$times[[target]] <- 0
  } else {
    walk(code[[3]], reading)
  }
  if (is.call(code[[2]])) walk(code[[2]], reading)
  set_value(target, if (!is.call(code[[2]])) value_of(code[[3]], reading), reading)
}

sets_up <- function(code, reading) {
  any(all.names(code) %in% c(names(verbs), names(reading$functions)))
}

# `each` is given one item at a time. Code that sets nothing up, or items that are not known, once.
repeat_over <- function(items, body, reading, each) {
  walk(items, reading)
  known <- value_of(items, reading)[[1]]
  if (sets_up(body, reading) && length(known) %in% seq_len(most_repeats) && !reading$repeating) {
    changing(reading, list(repeating = TRUE), for (item in known) each(item))
  } else {
    each(items)
  }
}

walk_for <- function(code, reading, ...) {
  repeat_over(code[[3]], code[[4]], reading, function(item) {
    set_value(as.character(code[[2]]), if (!identical(item, code[[3]])) list(item), reading)
    walk(code[[4]], reading)
  })
}

walk_apply <- function(code, reading, name) {
  if (length(code) > 2 && is_string(code[[3]]) && nzchar(code[[3]])) code[[3]] <- as.name(code[[3]])
  if (length(code) < 3 || !sets_up(code[[3]], reading)) {
    return(walk_parts(code[-1], reading))
  }
  rest <- as.list(code)[-seq_len(3 + (name == "vapply"))]
  repeat_over(code[[2]], code[[3]], reading, function(item) {
    call <- as.call(c(list(code[[3]], item), rest))
    if (is_function_code(code[[3]])) {
      call_function(toString(reading$span), call, reading, defined_here(code[[3]], reading))
    } else {
      walk(call, reading)
    }
  })
}

walk_if <- function(code, reading, ...) {
  walk_guarded(code, reading) # as in `if (require(x))`
  other <- function() if (length(code) > 3) walk(code[[4]], reading)
  branch(code[[2]], reading, function() walk(code[[3]], reading), other)
}

walk_switch <- function(code, reading, ...) {
  walk(code[[2]], reading)
  key <- value_of(code[[2]], reading)[[1]]
  arms <- as.list(code)[-(1:2)]
  if (!is_string(key) || !key %in% names(arms) || is.name(arms[[key]])) {
    return(in_doubt(reading, unknown_in(code[[2]], reading), walk_parts(arms, reading)))
  }
  walk(arms[[key]], reading)
}

walk_guarded <- function(code, reading, ...) {
  if (length(code) > 1) changing(reading, list(guarded = TRUE), walk(code[[2]], reading))
}

walk_function <- function(code, reading, ...) {
  changing(reading, list(values = reading$values), {
    for (parameter in names(code[[2]])) set_value(parameter, NULL, reading)
    in_doubt(reading, "whether a function is called", walk(code[[3]], reading))
  })
}

each_of <- function(names, form) structure(rep(list(form), length(names)), names = names)

forms <- c(
  each_of(c("<-", "=", "<<-"), walk_assignment),
  each_of(c("lapply", "sapply", "vapply", "walk", "map", "map_lgl"), walk_apply),
  each_of(c("try", "tryCatch"), walk_guarded),
  each_of(c("quote", "bquote", "substitute", "expression", "alist", "~"), function(...) NULL),
  each_of(c("::", ":::"), function(code, reading, ...) use_package(code[[2]], reading)),
  each_of(c("quit", "q"), function(code, reading, ...) reading$ended <- !nzchar(reading$doubt)),
  list(
    `{` = function(code, reading, ...) {
      changing(reading, list(span = reading$span), walk_block(code, reading))
    },
    `$` = walk_field, `if` = walk_if, `for` = walk_for, switch = walk_switch,
    `function` = walk_function,
    diagnose = function(code, reading, ...) meet_diagnosis(code, reading)
  )
)
