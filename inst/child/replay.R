# Turns a fresh `Rscript --vanilla` into a copy of the user's session. Shared by both children.

`%||%` <- function(x, y) if (is.null(x)) y else x # nolint: object_name_linter.

reticulate_globals <- function() get0(".globals", asNamespace("reticulate"), inherits = FALSE)

set_variables <- function(changes) {
  for (name in names(changes)) {
    if (is.null(changes[[name]])) Sys.unsetenv(name) else do.call(Sys.setenv, changes[name])
  }
}

# As the session's own current_variables(): Sys.getenv() fails on text that is not valid.
all_variables <- function() {
  locale <- Sys.getlocale("LC_CTYPE")
  on.exit(Sys.setlocale("LC_CTYPE", locale))
  if (.Platform$OS.type == "unix") Sys.setlocale("LC_CTYPE", "C")
  env <- as.list(Sys.getenv())
  if (.Platform$OS.type == "windows") names(env) <- toupper(names(env))
  env
}

# reticulate imports Matrix only to convert sparse matrices, and that is most of its loading time.
load_without_matrix <- function(package) {
  read <- function(file, ...) {
    info <- readRDS(file, ...)
    is_needed <- function(import) import[[1]] != "Matrix"
    if (basename(file) == "nsInfo.rds") info$imports <- Filter(is_needed, info$imports)
    info
  }
  with_stand_ins(loadNamespace, readRDS = read)(package)
}

with_stand_ins <- function(original, ...) {
  environment(original) <- list2env(list(...), parent = environment(original))
  original
}

# Under another name its library is linked, with all that it needs, but does not start the package.
matrix_would_load <- function(folder) {
  check <- function() {
    built <- vapply(c("Matrix", "lattice"), utils::packageDescription, "", fields = "Built")
    link <- tempfile("matrix", folder, ".so")
    startsWith(built, paste0("R ", getRversion()[, 1:2], ".")) &
      file.symlink(system.file("libs", "Matrix.so", package = "Matrix", mustWork = TRUE), link) &
      is.list(dyn.load(link))
  }
  isTRUE(tryCatch(all(check()), condition = function(trouble) FALSE))
}

# The user's own opening lines could need anything.
replay_session <- function(session, folder) {
  options(c(session$options, warn = 1))
  can_skip <- !session$runs_code && matrix_would_load(folder)
  if (can_skip) load_without_matrix("reticulate") else loadNamespace("reticulate")
  # With this, reticulate requires ipykernel. Had it seen it on loading, it would call Positron.
  if (identical(session$front_end, "positron")) assign(".ps.ark.version", NULL, globalenv())
  if ("keras3" %in% session$loaded) {
    # Loading it again is for its hooks. Its variables have had their turn in the session.
    before <- all_variables()
    loadNamespace("keras3")
    Sys.unsetenv(setdiff(names(all_variables()), names(before)))
    set_variables(before)
  }
  for (package in session$attached) suppressPackageStartupMessages(attachNamespace(package))
  state <- Filter(Negate(is.null), session$reticulate_state)
  if (length(state)) list2env(state, reticulate_globals())
}

# reticulate installs things unasked. None of these reaches the user's session.
forbid_downloads <- function() {
  Sys.setenv(
    UV_OFFLINE = "1", RETICULATE_CHECK_REQUIRED_PACKAGES = "false",
    RETICULATE_AUTOCONFIGURE = "FALSE", RETICULATE_AUTOCREATE_PACKAGE_VENV = "no"
  )
  options(download.file.method = "forbidden by jaxcheck", reticulate.conda.autoclone = FALSE)
}

# No line may lift the ban on downloads.
run_line <- function(code) {
  is_banned <- identical(getOption("download.file.method"), "forbidden by jaxcheck")
  if (is_banned) on.exit(forbid_downloads())
  suppressPackageStartupMessages(eval(parse(text = code), globalenv()))
}

# A script's lines are named by their places.
run_opening <- function(lines) {
  for (i in seq_along(lines)) {
    place <- c(names(lines)[i], "")[1]
    withCallingHandlers(run_line(lines[[i]]), error = function(error) {
      if (nzchar(place)) stop(place, ": ", conditionMessage(error), call. = FALSE)
    })
  }
}
