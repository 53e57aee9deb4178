#' @section The manual:
#' Start with `vignette("jaxcheck")`. `browseVignettes("jaxcheck")` lists every page.
#' @keywords internal
"_PACKAGE"
