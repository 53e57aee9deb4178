library(testthat)
library(jaxcheck)

test_check("jaxcheck")
