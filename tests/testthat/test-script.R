read <- function(..., name = "a.R", beside = list()) {
  withr::local_dir(withr::local_tempdir())
  for (file in names(beside)) writeLines(beside[[file]], file)
  code <- c(...)
  if (is.raw(code)) writeBin(code, name) else writeLines(code, name)
  script <- script_for(name, c(GIVEN = "yes"))
  expect_setequal(dir(), c(name, names(beside))) # nothing ran
  script
}

value_set <- function(...) {
  with(subset(read(...)$lines, name == "A"), ifelse(unknown == "", value, paste0("?", unknown)))
}

test_that("a value is worked out from constants and earlier assignments", {
  expect_equal(value_set('x <- "1"', 'Sys.setenv("A" = paste0(x, ",", 2))'), "1,2")
  expect_equal(value_set('cfg <- list(gpu = 0); base::Sys.setenv(B = "b", A = cfg$gpu)'), "0")
  expect_equal(value_set('Sys.setenv(A = Sys.getenv("GIVEN", "no"))'), "yes")
  expect_equal(value_set('f <- function(v = "2") Sys.setenv(A = v)', 'f("1"); f()'), c("1", "2"))
  expect_equal(value_set('for (v in c("1", "2")) if (v == "2") Sys.setenv(A = v)'), "2")
  expect_equal(value_set('switch("b", a = Sys.setenv(A = 1), b = Sys.setenv(A = 2))'), "2")
  expect_equal(value_set('Sys.unsetenv("A")'), NA_character_)
  circular <- list(b.R = 'source("a.R"); Sys.setenv(A = 1)')
  expect_equal(value_set('source("b.R")', beside = circular), "1")
})

test_that("nothing else runs, even inside an argument, and what is not known is named", {
  expect_equal(value_set('Sys.setenv(A = file.create("ran"))'), "?file.create()")
  expect_equal(value_set('Sys.setenv(A = paste(base::system("touch ran")))'), "?system()")
  expect_equal(value_set('x <- "1"; x <- readline(); Sys.setenv(A = x)'), "?x")
  expect_equal(value_set('x <- "1"; if (flag) x <- "2"; Sys.setenv(A = x)'), "?x")
  expect_equal(value_set('paste <- function(...) "2"; Sys.setenv(A = paste("1"))'), "?paste()")
  expect_equal(value_set("if (flag) Sys.setenv(A = 1)"), "?flag")
  expect_equal(read("do.call(Sys.setenv, x)")$lines$unknown, "how Sys.setenv is used")
  expect_equal(nrow(read('options(download.file.method = "curl")')$lines), 0)
})

test_that("code that would not run does not count", {
  for (form in c("f <- function() %s", "if (FALSE) %s", "quote(%s)", "quit(); %s", "# %s")) {
    script <- read(sprintf(form, "{ library(absent); k_sum(1) }"))
    expect_equal(c(nrow(script$lines), nrow(script$calls)), c(0, 0))
  }
})

test_that("packages are found however they are loaded", {
  lines <- read(
    'x <- lapply(c("cli", "one"), library, character.only = TRUE)', "two::f()",
    "if (!require(three)) install.packages('three')", "try(library(four))"
  )$lines
  loads <- lines[lines$act == "load", ]
  expect_equal(loads$name[loads$absent & !loads$optional], c("one", "two"))
  expect_equal(loads$name[loads$optional], c("three", "four"))
  expect_equal(lines$name[lines$act == "install"], "three")
})

test_that("a call has its own line, and is no call of Keras if something else defines it", {
  calls <- read("k_own <- function() 1", "x |>", "  k_sum(axis = 1) |>", "  nchar(k_own())")$calls
  expect_equal(as.list(calls[c("name", "line")]), list(name = "k_sum", line = 3L))
})

test_that("chunks count as knitr would evaluate them", {
  chunk <- function(header, ...) c(sprintf("```{%s}", header), ..., "```")
  document <- c(
    chunk("r a, eval=F", "not R at all"), chunk("r", "#| eval: false", "Sys.setenv(A = 1)"),
    chunk("r", "go <- TRUE; knitr::opts_chunk$set(eval = FALSE)"), chunk("r", "Sys.setenv(A = 2)"),
    chunk("bash", "Sys.setenv(A = 3)"), chunk("r, echo = FALSE, eval = go", "Sys.setenv(A = 4)")
  )
  lines <- subset(read(document, name = "a.RMD")$lines, name == "A")
  expect_equal(as.list(lines[c("value", "line")]), list(value = "4", line = 18L))
})

test_that("how a file was saved changes nothing", {
  text <- "# \u00e9\r\nSys.setenv(A = 1)\r\n"
  for (encoding in c("UTF-8", "UTF-16LE", "UTF-16BE")) {
    bytes <- iconv(paste0("\ufeff", text), "UTF-8", encoding, toRaw = TRUE)[[1]]
    expect_equal(value_set(bytes), "1")
  }
  expect_equal(value_set(iconv(text, "UTF-8", "latin1", toRaw = TRUE)[[1]]), "1")
  expect_equal(nrow(read(raw())$lines), 0)
})

test_that("a script that does not parse gives its line, and none of its text", {
  for (bad in c('key <- "hunter2" oops', 'setwd("C:\\Users\\hunter2")', 'f("hunter2"')) {
    line <- read("x <- 1", bad)$lines
    expect_equal(list(line$act, line$line), list("error", 2L))
    expect_false(grepl("hunter2", line$value))
  }
})

test_that("what cannot be a script is refused", {
  refused <- function(code, why) expect_error(code, why, class = "jaxcheck_usage_error")
  refused(diagnose(script = "absent.R"), "no file")
  refused(read("x", name = "a.txt"), "is not a .R")
  refused(read(strrep("#", 2^20)), "too large")
  refused(diagnose(run = TRUE), "needs a file")
  refused(diagnose(script = "a.R", setup = library(keras3)), "give one")
})
