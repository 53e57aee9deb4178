# Photographs a recorded report, as an R console shows it: Rscript tools/picture.R FILE.png
library(jaxcheck)
options(cli.num_colors = 8, cli.width = 80, cli.unicode = TRUE, cli.hyperlink = FALSE)

recorded <- system.file("reports", "dotfile.json", package = "jaxcheck")
report <- structure(jsonlite::read_json(recorded), class = "jaxcheck_report")
lines <- c(cli::col_blue("> jaxcheck::diagnose(quick = TRUE)"), format(report))
line_height <- 20
margin <- 18

page <- tempfile(fileext = ".html")
writeLines(c(
  '<!doctype html><meta charset="utf-8"><style>',
  format(cli::ansi_html_style(colors = 8, palette = "vscode")),
  "body { margin: 0; background: #1e1e1e; color: #ddd } .ansi-color-0 { color: #999 }",
  sprintf('pre { margin: %dpx; font: 14px/%dpx "DejaVu Sans Mono" }', margin, line_height),
  paste0("</style><pre>", paste(cli::ansi_html(lines), collapse = "\n"), "</pre>")
), page)

invisible(processx::run("chromium", c(
  "--headless", "--disable-gpu", "--disable-background-networking", "--hide-scrollbars",
  if (Sys.info()[["effective_user"]] == "root") "--no-sandbox",
  paste0("--user-data-dir=", tempfile()), "--force-device-scale-factor=1.5",
  sprintf("--window-size=712,%d", length(lines) * line_height + 2 * margin),
  paste0("--screenshot=", commandArgs(TRUE)), page
), timeout = 120))
