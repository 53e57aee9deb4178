test_that("the wording and layout, at 60 columns without colour or Unicode", {
  local_reproducible_output(width = 60)
  need_any_python()
  expect_snapshot(read_report(stored("dotfile")))
  expect_snapshot(print(read_report(stored("dotfile")), verbose = TRUE))
})

test_that("every recorded report is one screen, however wide the console is", {
  need_any_python()
  for (width in c(80, 200)) {
    local_reproducible_output(width = width)
    for (path in list.files(dirname(stored("dotfile")), full.names = TRUE)) {
      lines <- format(read_report(path))
      expect_lt(sum(pmax(ceiling(nchar(lines, "width") / 80), 1)), 24)
    }
  }
})

test_that("code in a sentence stays on one line", {
  lines <- wrapped("Run `wsl --update` or f(a = 1) now", 0, 2, NULL, width = 10)
  expect_equal(lines, c("Run", "  `wsl --update`", "  or", "  f(a = 1)", "  now"))
})

test_that("text from the machine stays text", {
  local_reproducible_output()
  report <- read_report(stored("dotfile"), judge = FALSE)
  report$findings[[1]]$evidence <- "{stop('run')} \033[2J \"a  b\""
  expect_true("  {stop('run')} \\033[2J \"a  b\"" %in% format(report))
})

test_that("a report is a data frame, also with no findings", {
  report <- read_report(stored("shadowed"), judge = FALSE)
  first <- as.data.frame(report)[1, c("id", "verified")]
  expect_equal(first, data.frame(id = "library-shadowed", verified = TRUE))
  report$findings <- list()
  expect_equal(dim(as.data.frame(report)), c(0, 8))
})

test_that("findings are explained offline", {
  expect_output(explain_finding("[Library-Shadowed]"), "cuSPARSE")
  expect_error(explain_finding("library-shadow"), "closest is library-shadowed")
})

test_that("no export masks a function of base R", {
  base <- unlist(lapply(c("base", "stats", "utils", "methods", "testthat"), getNamespaceExports))
  expect_length(intersect(getNamespaceExports("jaxcheck"), base), 0)
})

test_that("with no Python, R too ends on the first cause and its fix", {
  need_any_python()
  seen <- in_session({
    assignInNamespace("supervisor_candidates", function(preferred) character(), "jaxcheck")
    report <- diagnose(python = "/gone/python")
    list(report = report, lines = format(report), all = format(report, verbose = TRUE))
  })
  local_reproducible_output(unicode = TRUE)
  expect_true("detail" %in% names(rows_of(seen$report)[[1]])) # so these rows are the core's
  cores <- format(seen$report)
  expect_equal(seen$lines[1], cores[1])
  expect_equal(utils::tail(seen$lines, 2), utils::tail(cores, 2))
  expect_false(any(grepl("libraries", seen$lines)))
  expect_match(seen$all, "libraries +could not check", all = FALSE)
})

test_that("R and the core open keras3 with the same lines", {
  need_any_python()
  code <- "from jaxcheck.model.opening import Opening; print(*Opening(backend='jax').lines())"
  core <- processx::run("python3", c("-c", code), env = c("current", PYTHONPATH = core_folder()))
  ours <- default_opening(list(env = character(), keras3 = "1.5.1", backend = "auto"))
  expect_equal(trimws(core$stdout), paste(ours, collapse = " "))
})

test_that("an edit to a report shows in every format", {
  need_any_python()
  report <- read_report(stored("dotfile"))
  report$summary <- "Edited by hand."
  for (format in c("text", "json", "markdown", "html")) {
    expect_match(paste(format(report, format), collapse = " "), "Edited by hand.", fixed = TRUE)
  }
})
