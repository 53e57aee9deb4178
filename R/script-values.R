# What an argument comes to, without running the script. It is evaluated where nothing exists but
# the values assigned so far and these functions, none of which changes anything or calls another.
harmless_functions <- c(
  "(", "[", "[[", "$", "!", "==", "!=", "<", ">", "<=", ">=", "&&", "||", "&", "|", "-", "+", "/",
  "%in%", "if", "ifelse", "switch", "c", "list", "paste", "paste0", "file.path", "tolower",
  "toupper", "trimws", "as.character", "as.integer", "as.numeric", "as.logical", "length", "nzchar",
  "identical", "isTRUE", "isFALSE", "is.null", "is.na", "any", "all", "setdiff", "unique",
  "path.expand", "normalizePath", "file.exists", "dir.exists", "interactive", "Sys.info",
  ".Platform", "T", "F"
)
largest_value <- 10000

sandbox_for <- function(reading) {
  is_there <- function(package, ...) is_installed(package, reading)
  stand_ins <- list(
    requireNamespace = is_there,
    require = function(package, ...) {
      is_there(if (isTRUE(list(...)$character.only)) package else as.character(substitute(package)))
    },
    Sys.getenv = function(x, unset = "") {
      stopifnot(!x %in% reading$unknown_variables)
      ifelse(x %in% names(reading$variables), reading$variables[x], unset)
    },
    getwd = function() reading$folder,
    here = function(...) normalizePath(file.path(reading$folder, ...), mustWork = TRUE),
    sys.nframe = function() 0L,
    suppressWarnings = identity, suppressMessages = identity,
    suppressPackageStartupMessages = identity,
    `::` = function(package, name) get(as.character(substitute(name)), reading$sandbox)
  )
  list2env(c(mget(harmless_functions, baseenv()), stand_ins), parent = emptyenv())
}

is_plain <- function(value) {
  is_data <- function(x) is.null(x) || (is.atomic(x) && !is.object(x))
  holds_data <- is_data(value) || (is.list(value) && all(vapply(value, is_data, NA)))
  holds_data && !is.object(value) && utils::object.size(value) <= largest_value
}

# A list of the value, or NULL if it cannot be known.
value_of <- function(code, reading) {
  head <- if (is.call(code)) all.names(code[[1]])
  if (length(head) && is.null(reading$sandbox[[head[length(head)]]])) {
    return(NULL) # most of a script, so this spares it the attempt
  }
  found <- or_null(suppressWarnings(list(eval(code, reading$values, reading$sandbox))))
  if (!is.null(found) && is_plain(found[[1]])) found
}

truth_of <- function(code, reading) {
  value <- value_of(code, reading)[[1]]
  if (is.atomic(value) && length(value) == 1) as.logical(value) else NA
}

# For the report: a name, never a value.
unknown_in <- function(code, reading) {
  names <- setdiff(all.names(code), c(names(reading$values), names(reading$sandbox), "base"))
  name <- c(grep("^[.A-Za-z]", names, value = TRUE), "a value")[1]
  if (name %in% c(all.vars(code), "a value")) name else paste0(name, "()")
}

set_value <- function(name, found, reading) {
  reading$assigned[[name]] <- TRUE
  if (is.null(found) || nzchar(reading$doubt)) {
    reading$values[[name]] <- NULL
  } else {
    reading$values[name] <- found
  }
}

# What is installed, read from each package's own index. Nothing is loaded.
installed_rds <- function(package, folder, name, reading) {
  file <- Find(file.exists, file.path(reading$libraries, package, folder, name))
  if (!is.null(file)) readRDS(file)
}

package_index <- function(package, reading) {
  if (is.null(reading$packages[[package]])) {
    index <- or_null(installed_rds(package, "Meta", "nsInfo.rds", reading))
    reading$packages[[package]] <- list(index = index)
  }
  reading$packages[[package]]$index
}

is_installed <- function(package, reading) {
  package == "base" || any(file.exists(file.path(reading$libraries, package, "DESCRIPTION")))
}

python_packages <- c("reticulate", "tensorflow", "keras", "keras3")

# Those of `python_packages` that loading this one loads.
loaded_with <- function(package, reading) {
  index <- package_index(package, reading)
  if (is.null(reading$packages[[package]]$loads)) {
    reading$packages[[package]]$loads <- character() # against a circle
    imports <- unique(vapply(index$imports, `[[`, "", 1))
    loads <- c(package, unlist(lapply(imports, loaded_with, reading)))
    reading$packages[[package]]$loads <- intersect(python_packages, loads)
  }
  reading$packages[[package]]$loads
}

attached_with <- function(package, reading) {
  c(names(installed_rds(package, "Meta", "package.rds", reading)$Depends), package)
}

# For each function's name, the attached package that it would come from, or "".
owners_of <- function(names, reading) {
  if (!identical(reading$owners_for, reading$attached)) {
    for (package in setdiff(reading$attached, reading$owners_for)) {
      list2env(each_of(exports_of(package, reading), package), reading$owners)
    }
    reading$owners_for <- reading$attached
  }
  in_base <- function(name) if (exists(name, baseenv())) "base" else ""
  as.character(mget(names, reading$owners, ifnotfound = list(in_base)))
}

exports_of <- function(package, reading) {
  index <- package_index(package, reading)
  as.character(c(index$exports, if (length(index$exportPatterns)) own_objects(package, reading)))
}

own_objects <- function(package, reading) {
  names(installed_rds(package, "R", paste0(package, ".rdx"), reading)$variables)
}
