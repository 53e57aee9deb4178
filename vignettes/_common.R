knitr::opts_chunk$set(collapse = TRUE, comment = "#>")
options(width = 76, cli.width = 76)
library(jaxcheck)

knitr::knit_hooks$set(document = function(text) {
  c(
    # Pages link to each other's source, so that the links also work where only that is shown.
    gsub("([(][a-z-]+)[.]Rmd", "\\1.html", text),
    # pandoc makes every column equally wide.
    "", "<style>col { width: auto !important }</style>"
  )
})

# A recorded report, which prints as it did at the time.
stored <- function(name) {
  path <- system.file("reports", paste0(name, ".json"), package = "jaxcheck")
  structure(jsonlite::read_json(path), class = "jaxcheck_report")
}
