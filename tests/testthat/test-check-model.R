test_that("what is no model, or no batch size, is refused without starting Python", {
  found <- in_session({
    refusal <- function(code) tryCatch(code, jaxcheck_usage_error = conditionMessage)
    restored <- structure(new.env(), class = c("keras.Model", "python.builtin.object"))
    list(
      models = vapply(list(NULL, "model.keras", mtcars, restored), function(model) {
        refusal(check_model(model))
      }, ""),
      sizes = vapply(list(0, 2.5, NA, NA_real_, Inf, "32", TRUE, c(1, 2), NULL), function(size) {
        refusal(check_model(restored, size))
      }, ""),
      dots = refusal(check_model(restored, epochs = 3)),
      started = reticulate::py_available()
    )
  })
  expect_match(found$models, "must be a keras3 model")
  expect_match(found$sizes, "whole number")
  expect_match(found$dots, "`epochs` is not an argument")
  expect_false(found$started)
})

test_that("a model is checked from R, with R's data and R's code", {
  found <- in_session(env = c(KERAS_BACKEND = "jax"), {
    keras <- reticulate::import("keras")
    refusal <- function(code) tryCatch(code, jaxcheck_usage_error = conditionMessage)
    model <- keras$Sequential(name = "{a} model", list(
      keras$layers$Dense(1024L), keras$layers$Lambda(function(x) {
        stats::runif(1)
        x
      }), keras$layers$Dense(10L)
    ))
    uncompiled <- refusal(check_model(model))
    model$compile("adam", "sparse_categorical_crossentropy")
    x <- array(0, c(5, 1024))
    set.seed(1)
    seed <- .Random.seed
    progress <- character()
    printed <- utils::capture.output(withCallingHandlers(
      large <- withVisible(check_model(model, 2e8, x, factor(1:5))),
      message = function(message) progress <<- c(progress, conditionMessage(message))
    ))
    silence <- utils::capture.output(
      small <- check_model(model, 32, x, search = FALSE, quiet = TRUE)
    )
    list(
      large = large, small = small, printed = printed, progress = progress, silence = silence,
      unknown = check_model(model, quiet = TRUE), uncompiled = uncompiled,
      text = refusal(check_model(model, x = letters, quiet = TRUE)),
      shape = refusal(check_model(model, x = x, y = matrix(0, 5, 10), quiet = TRUE)),
      untouched = identical(seed, .Random.seed) && !model$built
    )
  })
  large <- found$large$value
  expect_false(found$large$visible)
  expect_false(large$fits)
  expect_gt(large$needed, 2e8 * 1024 * 4)
  expect_gt(large$largest_batch, 32)
  expect_identical(found$printed[-1], format(large)[-1]) # the mark depends on the locale
  expect_match(found$printed[1], '"{a} model" does not fit on the CPU', fixed = TRUE)
  expect_match(found$printed, "gradient_accumulation_steps = [0-9]+L", all = FALSE)
  expect_match(found$progress, "^Trying batch size")
  expect_true(found$small$fits)
  expect_identical(found$small$weights, 4 * (1025 * 1024 + 1025 * 10))
  with(found$small, expect_identical(needed, weights + optimizer + working))
  expect_length(found$silence, 0)
  expect_identical(found$unknown[c("fits", "needed")], list(fits = NA, needed = NA_real_))
  expect_match(found$unknown$reason, "Give arrays as `x`")
  expect_match(found$uncompiled, "compile()", fixed = TRUE)
  expect_match(found$text, "text only on TensorFlow")
  expect_match(found$shape, "shape (5, 10), and the model takes (samples)", fixed = TRUE)
  expect_true(found$untouched)
})
