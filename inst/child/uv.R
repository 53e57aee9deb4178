# What discover.R needs to know of uv, which builds reticulate's own environment.

uv_says <- function(uv, ...) suppressWarnings(system2(uv, c(...), stdout = TRUE, stderr = FALSE))

# reticulate 1.43 passes over a newer uv that it found by itself, and takes its own.
uv_limit <- function(named) {
  skips <- utils::packageVersion("reticulate")[, 1:2] == "1.43" & named %in% c(NA, "managed")
  if (skips) "0.8.0" else "999"
}

# reticulate's own search would download uv, or empty its folder, where it finds none.
find_uv <- function() {
  own <- file.path(tools::R_user_dir("reticulate", "cache"), "uv")
  own_uv <- file.path(own, "bin", c("uv", "uv.exe"))
  named <- c(Sys.getenv("RETICULATE_UV"), getOption("reticulate.uv_binary"))
  named <- named[nzchar(named)]
  places <- if (length(named)) named[1] else c(Sys.which("uv"), path.expand("~/.local/bin/uv"))
  if (!length(named) || named[1] == "managed") places <- c(places, own_uv)
  limit <- uv_limit(named[1])
  for (uv in unname(places[file.exists(places)])) {
    version <- sub("^uv ([0-9.]+).*", "\\1", uv_says(uv, "--version")[1])
    number <- numeric_version(version, strict = FALSE)
    if (isTRUE(number >= "0.6.3" & number < limit)) {
      cache <- if (uv %in% own_uv) file.path(own, "cache") else uv_says(uv, "cache", "dir")[1]
      pythons <- if (uv %in% own_uv) file.path(own, "python")
      return(list(path = uv, version = version, cache = cache, pythons = pythons))
    }
  }
  NULL
}

has_cache <- function(uv) isTRUE(dir.exists(as.character(uv$cache)))

# The version that reticulate would build on. Asking must not create uv's cache.
uv_python <- function(uv, constraints, reticulate) {
  before <- Sys.getenv("UV_NO_CACHE", NA)
  on.exit(set_variables(list(UV_NO_CACHE = if (!is.na(before)) before)))
  if (!has_cache(uv)) Sys.setenv(UV_NO_CACHE = "1")
  resolve <- reticulate$resolve_python_version
  tryCatch(as.character(resolve(constraints, uv$path))[1], error = function(error) NULL)
}

# Once uv is named, reticulate leaves its folders to these variables.
use_cache <- function(uv, view) {
  changes <- list(RETICULATE_UV = uv$path, UV_CACHE_DIR = view %||% uv$cache)
  set_variables(c(changes, UV_PYTHON_INSTALL_DIR = uv$pythons))
}

# uv cannot look for an environment without making it. So it gets a cache of links to the real one,
# in which a file stands in the way of the folder where it builds. NULL where links need privileges.
view_of <- function(cache, folder) {
  if (.Platform$OS.type != "unix") {
    return(NULL)
  }
  view <- tempfile("uv-cache", folder)
  parts <- list.files(cache)
  builds <- union("builds-v0", parts[startsWith(parts, "builds-")])
  # uv adds to these even as it looks, so their entries are linked one by one.
  notes <- grep("^(interpreter|environments)-", parts, value = TRUE)
  inside <- function(paths) {
    unlist(lapply(paths, function(path) file.path(path, list.files(file.path(cache, path)))))
  }
  linked <- c(setdiff(parts, c(builds, notes)), inside(inside(notes)))
  for (path in unique(file.path(view, dirname(c(linked, builds))))) dir.create(path, FALSE, TRUE)
  file.create(file.path(view, builds))
  if (all(file.symlink(file.path(normalizePath(cache), linked), file.path(view, linked)))) view
}

# With no Python to download, reticulate lists the installed ones, and one step of that asks for
# the environment again. It goes round until R's stack is full, which takes minutes.
without_loop <- function(work, seen) {
  if (isTRUE(seen$in_uv)) {
    seen$uv_loops <- TRUE
    options(show.error.messages = FALSE) # reticulate catches the error, and would print it
    stop("reticulate has called itself")
  }
  seen$in_uv <- TRUE
  on.exit({
    seen$in_uv <- FALSE
    options(show.error.messages = TRUE)
  })
  work
}

# What the core needs, to put the same question to uv. It may hold secrets.
uv_question <- function(uv) {
  env <- all_variables()
  env <- env[startsWith(names(env), "UV_") & validUTF8(unlist(env))]
  list(uv = uv$path, env = utils::modifyList(env, list(UV_CACHE_DIR = uv$cache)))
}
