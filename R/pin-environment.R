#' Record a set-up that works
#'
#' Runs [diagnose()], and unless that finds an error, writes `jaxcheck-pin.json` in the working
#' directory: the versions of Python, its packages, R, the R packages that use them and the NVIDIA
#' driver, the GPU's name, and the variables that jaxcheck judges. It holds no secret and no path,
#' so it can be committed.
#'
#' From then on, a diagnosis in that folder that fails, or gets a worse device, leads with what has
#' changed, and `apply_fixes(install = TRUE)` tries the pinned versions first.
#' [build_environment()] can build the same environment from the file.
#'
#' @param ... For [diagnose()], such as `backend` or `script`.
#' @return The file's path, invisibly. If nothing was pinned, the error has the class
#'   `jaxcheck_install_error`.
#' @export
#' @examples
#' \dontrun{
#' pin_environment(script = "train.R")
#' }
pin_environment <- function(...) {
  report <- diagnose(...)
  request <- list(task = "pin", whole = format(report, "json"), cwd = getwd())
  invisible(need_core(c(request, list(session = report$snapshot$session)))$path)
}
