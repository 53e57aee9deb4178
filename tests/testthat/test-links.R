local_console <- function(..., frame = parent.frame()) {
  local_reproducible_output(.env = frame)
  withr::local_options(cli.hyperlink = TRUE, .local_envir = frame)
  styles <- c("RSTUDIO", "R_CLI_HYPERLINK_STYLE", "R_CLI_HYPERLINK_FILE_URL_FORMAT")
  withr::local_envvar(c(stats::setNames(rep(NA, 3), styles), ...), .local_envir = frame)
}

local_files <- function(..., frame = parent.frame()) {
  home <- normalizePath(withr::local_tempdir(.local_envir = frame))
  for (path in file.path(home, c(...))) {
    dir.create(dirname(path), showWarnings = FALSE, recursive = TRUE)
    file.create(path)
  }
  home
}

# The lines of a report from `host` that has these rows.
lines_with <- function(home, prose = NULL, code = NULL, host = Sys.info()[["nodename"]]) {
  python <- list(search_path = list("", file.path(home, "site")))
  fields <- list(snapshot = list(host = list(name = host, home = home), python = python))
  rows <- c(
    lapply(prose, function(text) list(text = text, indent = 2, hang = 4)),
    lapply(code, function(text) list(text = text, indent = 6))
  )
  format(structure(fields, class = "jaxcheck_report", texts = list(rows = rows, fields = fields)))
}

link_pattern <- "\033]8;([^;]*);([^\a]+)\a([^\033]*)\033]8;;\a"

# Each link as "label -> URL parameters", with HOME for that folder.
links_in <- function(lines, home) {
  links <- unlist(regmatches(lines, gregexpr(link_pattern, lines)))
  links <- gsub(" = ", "=", trimws(sub(link_pattern, "\\3 -> \\2 \\1", links)))
  gsub(home, "HOME", links, fixed = TRUE)
}

test_that("each place in a sentence is a link to its line", {
  local_console()
  home <- local_files(".bashrc", "a.R")
  lines <- lines_with(home, sprintf("Set at %1$s/.bashrc:3 (or %1$s/a.R:12).", home))
  expect_equal(links_in(lines, home), c(
    "~/.bashrc:3 -> file://HOME/.bashrc line=3:col=1",
    "~/a.R:12 -> file://HOME/a.R line=12:col=1"
  ))
})

test_that("a path is encoded, except for RStudio, and its braces stay text", {
  skip_if_not(l10n_info()[["UTF-8"]])
  name <- "a  b/{stop()} #\u00e9%20.R"
  home <- local_files(name)
  links <- function() links_in(lines_with(home, sprintf("At ~/%s:3", name)), home)
  expected <- function(path) sprintf("~/%s:3 -> file://HOME/%s line=3:col=1", name, path)
  local_console()
  expect_equal(links(), expected("a%20%20b/%7Bstop%28%29%7D%20%23%C3%A9%2520.R"))
  withr::local_envvar(RSTUDIO = "1")
  withr::local_options(cli.num_colors = 256)
  expect_equal(links(), expected(name))
})

test_that("a console gets the form of link that it has asked cli for", {
  home <- local_files("a.R")
  local_console(R_CLI_HYPERLINK_STYLE = "iterm")
  expect_equal(links_in(lines_with(home, "At ~/a.R:3"), home), "~/a.R:3 -> file://HOME/a.R#3")
  skip_if_not_installed("cli", "3.6.4")
  local_console(R_CLI_HYPERLINK_FILE_URL_FORMAT = "positron://file{path}:{line}:{column}")
  expect_match(links_in(lines_with(home, "At ~/a.R:3"), home), "positron://fileHOME/a.R:3$")
})

test_that("links change no text, and a place that is wrapped is linked on both lines", {
  home <- local_files("my work/a.R", "b.R")
  prose <- paste(strrep("x", 70), "~/my work/a.R:3 and ~/b.R:4 too")
  local_reproducible_output()
  plain <- lines_with(home, prose)
  local_console()
  lines <- lines_with(home, prose)
  expect_equal(gsub(link_pattern, "\\3", lines), plain)
  expect_equal(links_in(lines, home), c(
    paste(c("~/my", "work/a.R:3"), "-> file://HOME/my%20work/a.R line=3:col=1"),
    "~/b.R:4 -> file://HOME/b.R line=4:col=1"
  ))
})

test_that("in a fix, a comment is linked and a command is not", {
  local_console()
  home <- local_files("a.R")
  lines <- lines_with(home, code = sprintf(c("# before %s/a.R:2", "echo %s/a.R:5"), home))
  expect_equal(links_in(lines, home), "HOME/a.R:2 -> file://HOME/a.R line=2:col=1")
})

test_that("a notebook's place opens the notebook", {
  local_console()
  home <- local_files("book.ipynb")
  lines <- lines_with(home, "At ~/book.ipynb:cell 3:2.")
  expect_equal(links_in(lines, home), "~/book.ipynb:cell 3:2 -> file://HOME/book.ipynb")
})

test_that("a relative place is in Python's packages, wherever R has moved to", {
  local_console()
  home <- local_files("site/jax/core.py", "jax/core.py", "other.py")
  withr::local_dir(home)
  lines <- lines_with(home, "At jax/core.py:7: import x, and other.py:1")
  expect_equal(links_in(lines, home), "jax/core.py:7 -> file://HOME/site/jax/core.py line=7:col=1")
})

test_that("a Windows path is found whole", {
  path <- "C:\\Users\\A B\\train.R"
  text <- sprintf("Set at %s:3, on cuda:0", path)
  found <- places_in(text, function(guess) if (guess == path) guess else NA)
  expect_equal(found, list(list(from = 8, to = 9 + nchar(path), file = path, line = ":3")))
  paths <- c(path, "C:/a.R", "\\\\server\\a.R", "jax\\core.py")
  expect_equal(is_absolute(paths), c(TRUE, TRUE, TRUE, FALSE))
})

test_that("there is no link to another machine, a missing file or a folder, or in a document", {
  local_console()
  home <- local_files("src/a.R")
  count <- function(...) length(links_in(lines_with(home, ...), home))
  expect_equal(count("At ~/src/a.R:3"), 1)
  expect_equal(count("At ~/src/a.R:3", host = "elsewhere"), 0)
  expect_equal(count("At ~/src/a.R:3", host = NULL), 0)
  expect_no_warning(none <- count(c("At ~/b.R:3 or ~/src:3", paste0("/", strrep("x", 5000), ":1"))))
  expect_equal(none, 0)
  skip_if_not_installed("knitr")
  withr::local_options(knitr.in.progress = TRUE)
  expect_equal(count("At ~/src/a.R:3"), 0)
})

test_that("a real report links a script, and a file that was named from the working directory", {
  files <- list("my train.R" = 'Sys.setenv(JAX_PLATFORMS = "nonsense")', vars = "JAX_PLATFORMS=no")
  seen <- in_session(files = files, env = c(R_ENVIRON_USER = "vars"), {
    reports <- lapply(list("my train.R", FALSE), function(script) {
      diagnose(script = script, quick = TRUE, quiet = TRUE)
    })
    home <- setwd("/")
    options(cli.hyperlink = TRUE)
    list(lines = unlist(lapply(reports, format)), home = home)
  })
  expect_setequal(links_in(seen$lines, seen$home), c(
    "~/my train.R:1 -> file://HOME/my%20train.R line=1:col=1",
    "HOME/my train.R:1 -> file://HOME/my%20train.R line=1:col=1",
    "vars:1 -> file://HOME/vars line=1:col=1"
  ))
})
