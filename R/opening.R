# The first lines of the user's script: its own, or else the usual ones.

has_setup_code <- function(session) session$own_opening && is.null(session$script)

# A script's own are named by their places, and may hold a key.
made_up_lines <- function(opening) {
  if (is.null(names(opening))) opening else unname(opening[names(opening) == ""])
}

opened <- function(session, setup = NULL) {
  session$assumes <- !is.null(session$keras3) && is_undecided(session)
  session$opening <- setup %||% default_opening(session)
  if (!is.null(session$script)) {
    session$own_opening <- reaches_python(session$script)
    session$assumes <- session$assumes && !session$own_opening
    session$opening <- c(opening_of(session$script), if (!session$own_opening) session$opening)
  }
  session
}

backend_variable <- function(session) {
  sub("-[cg]pu$", "", first_set(session$env, "KERAS_BACKEND", ""))
}

has_begun <- function(session) {
  locks <- session$running$locks
  packages <- c(intersect("keras3", session$loaded), session$older_attached)
  length(c(packages, locks$imported, locks$keras_backend)) > 0
}

is_undecided <- function(session) {
  !session$backend %in% backend_names && !nzchar(backend_variable(session)) && !has_begun(session)
}

# Before any Python has been looked at. The core may find that another one is installed.
likely_backend <- function(session) {
  required <- sub("[^a-z].*", "", session$reticulate_state$python_requirements$packages)
  chosen <- intersect(c(session$backend, backend_variable(session)), backend_names)
  c(chosen, intersect(backend_names, required), "jax")[[1]]
}

# A backend that was named is selected. Otherwise what the session has already chosen wins.
default_opening <- function(session) {
  named <- session$backend %in% backend_names
  selects <- if (named) session$backend != backend_variable(session) else is_undecided(session)
  too_late <- !is.null(session$running$locks$keras_backend)
  if (is.null(session$keras3) || too_late || (has_begun(session) && !selects)) {
    return(character())
  }
  c("library(keras3)", if (selects) sprintf('use_backend("%s")', likely_backend(session)))
}

# With keras3, each backend has its own opening lines, and perhaps its own environment.
with_other_backends <- function(session) {
  if (is.null(session$keras3) || session$own_opening) {
    return(NULL)
  }
  lapply(structure(backend_names, names = backend_names), function(backend) {
    opened(replace(session, "backend", backend))
  })
}

# The session, its choice of Python, and the same two after library(keras3) alone, which reticulate
# gives another environment of its own. If only that one has been built, it is the one to check.
with_python <- function(session, choose, first = choose(session)) {
  main <- list(session = session, choice = first)
  if (!session$assumes || session$own_opening || !first$managed) {
    return(main)
  }
  own <- if (!is.null(session$script)) opening_of(session$script)
  session[c("opening", "assumes")] <- list(c(own, "library(keras3)"), FALSE)
  unchosen <- list(session = session, choice = choose(session))
  only_that <- first$discovery == "not-built" && unchosen$choice$discovery == "found"
  if (only_that) unchosen else c(main, list(unchosen = unchosen))
}
