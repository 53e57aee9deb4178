need <- function(present, what) {
  if (!present && identical(Sys.getenv("CI"), "true")) stop("CI lacks ", what)
  skip_if_not(present, paste("needs", what))
}

jax_python <- function() {
  python <- Sys.getenv("JAXCHECK_TEST_PYTHON")
  need(file.exists(python), "a Python with JAX: run make test")
  python
}

need_any_python <- function() need(nzchar(Sys.which("python3")), "python3")

stored <- function(name) system.file("reports", paste0(name, ".json"), package = "jaxcheck")

ids <- function(report) with(as.data.frame(report), id[severity != "note"])

evidence <- function(report) as.data.frame(report)$evidence[1]

# The real keras3 where it is installed, else the stand-in.
keras3_library <- function() {
  library <- file.path(tempdir(), "keras3-library")
  if (dir.create(library, showWarnings = FALSE) && !nzchar(system.file(package = "keras3"))) {
    arguments <- c("CMD", "INSTALL", "-l", library, test_path("fixtures", "keras3"))
    processx::run(file.path(R.home("bin"), "R"), arguments)
  }
  library
}

start_session <- function(code, env = character(), files = list(), keras3 = FALSE,
                          frame = parent.frame()) {
  folder <- withr::local_tempdir(.local_envir = frame)
  home <- file.path(folder, "home")
  dir.create(home)
  for (name in names(files)) writeLines(files[[name]], file.path(home, name))
  script <- file.path(folder, "session.R")
  saving <- bquote(saveRDS(local(.(code)), .(file.path(folder, "value.rds"))))
  writeLines(c("library(jaxcheck)", deparse(saving)), script)
  libraries <- paste(c(.libPaths(), if (keras3) keras3_library()), collapse = ":")
  plain <- c(
    HOME = home, PATH = "/usr/bin:/bin", LANG = "C.UTF-8", R_LIBS = libraries, TMPDIR = folder,
    RETICULATE_PYTHON = jax_python(), KERAS_BACKEND = if (!keras3) "jax"
  )
  process <- processx::process$new(
    file.path(R.home("bin"), "Rscript"), script,
    env = changed(plain, env), wd = home, stdout = file.path(folder, "output"), stderr = "2>&1"
  )
  list(process = process, folder = folder, home = home)
}

# Runs `code` in a new R with an empty home, and returns its value.
in_session <- function(code, ...) {
  session <- start_session(do.call(bquote, list(substitute(code), parent.frame())), ...)
  session$process$wait(300000)
  if (!identical(session$process$get_exit_status(), 0L)) {
    stop(paste(readLines(file.path(session$folder, "output")), collapse = "\n"))
  }
  readRDS(file.path(session$folder, "value.rds"))
}
