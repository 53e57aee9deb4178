#' Will this model fit in memory?
#'
#' Says whether a compiled keras3 model can train at a batch size, before you call `fit()`, on JAX,
#' TensorFlow or PyTorch. It follows the model's own training step for shapes alone. It trains
#' nothing, and leaves the model and the random seeds as they were. Only what a custom layer keeps
#' in `private` is not put back, so create such a model again before training it. Finding the
#' largest batch takes up to six more tries.
#'
#' Data that the model cannot take is an error, which names both shapes. Where the step cannot be
#' followed, as with `run_eagerly`, the figure is a lower bound, so `fits` is `FALSE` or `NA`.
#'
#' The figure leaves out validation and callbacks. Near the limit, where its error could tip the
#' answer, `fits` is `NA`. The figures were checked on a CPU and on a simulated NVIDIA driver, but
#' never on a real GPU.
#'
#' @param model A Keras 3 model, after `compile()`.
#' @param batch_size The batch size that you will give to `fit()`. If `x` is a dataset, the default
#'   is the size of its batches.
#' @param x,y The data, as for `fit()`: arrays, text, lists of those, or as `x` a batched
#'   TensorFlow dataset or a `PyDataset`. Only their shapes and types are used, and no batch is
#'   drawn: of a `PyDataset`, only `batch_size` is read. Give the whole arrays, since `fit()` copies
#'   them. They are needed if the model does not declare the whole shape of its input, or if the
#'   loss is your own.
#' @param ... Not used. The arguments after it must be named.
#' @param search If `FALSE`, try only `batch_size`, and look for no largest batch or remedy.
#' @param quiet If `TRUE`, print nothing.
#' @return Invisibly, a `jaxcheck_model_check`: a list. Sizes are bytes, and `NA` is unknown.
#'
#'   * `fits`: `TRUE`, `FALSE`, or `NA` with a `reason`.
#'   * `needed`: the sum of `weights`, `optimizer` and `working`. If `lower_bound` is `TRUE`, more
#'     than that is needed.
#'   * `limit`: what the model can have on its `device`, which is `"gpu"` or `"cpu"`.
#'   * `margin`: what must be left over for `fits` to be `TRUE`.
#'   * `largest_batch`: the largest size that was tried and fits, or 0 if none can.
#'   * `remedies`: if it may not fit, a list of the changes that were tried and do.
#'   * `batch_size` and `backend`.
#' @export
#' @examples
#' \dontrun{
#' library(keras3)
#' use_backend("jax")
#' model <- keras_model_sequential(input_shape = 784) |>
#'   layer_dense(512, activation = "relu") |>
#'   layer_dense(10, activation = "softmax")
#' compile(model, optimizer = "adam", loss = "sparse_categorical_crossentropy")
#' check_model(model, batch_size = 128)
#' }
check_model <- function(model, batch_size = 32, x = NULL, y = NULL, ..., search = TRUE,
                        quiet = FALSE) {
  if (...length()) {
    name <- c(names(match.call(expand.dots = FALSE)$...), "")[1]
    stop_usage(paste(
      if (nzchar(name)) sprintf("`%s` is not an argument.", name) else "One argument has no name.",
      "The arguments are `model`, `batch_size`, `x`, `y`, `search` and `quiet`."
    ))
  }
  check_flag(search, "search")
  check_flag(quiet, "quiet")
  batch_size <- if (!missing(batch_size)) check_batch_size(batch_size)
  if (missing(model) || !is_python_object(model)) {
    stop_usage("`model` must be a keras3 model that was created or loaded in this session.")
  }
  core <- reticulate::import_from_path("jaxcheck.model_size.for_r", core_folder())
  x <- layouts(x, "x", core)
  y <- layouts(y, "y", core)
  seed <- get0(".Random.seed", globalenv(), inherits = FALSE) # a layer in R may draw numbers
  on.exit(restore_seed(seed), add = TRUE)
  gc() # a model that was removed holds its memory until then
  answer <- jsonlite::parse_json(with_status(quiet, function(progress) {
    core$answer(model, batch_size, x, y, search, progress)
  }))
  if (!is.null(answer$usage)) stop_usage(answer$usage)
  result <- new_model_check(answer)
  if (!quiet) print(result)
  invisible(result)
}

check_batch_size <- function(value) {
  most <- .Machine$integer.max
  if (!is.numeric(value) || !isTRUE(value >= 1 & value <= most & value == round(value))) {
    rule <- sprintf("`batch_size` must be a whole number from 1 to %d.", most)
    stop_usage(paste(rule, "Give data by name, as `x`."))
  }
  as.integer(value)
}

# Asking more of an object before Python runs would start it. One from readRDS() points nowhere.
is_python_object <- function(x) {
  inherits(x, "python.builtin.object") && python_is_running() && !reticulate::py_is_null_xptr(x)
}

# The shapes and types that keras3's fit() would send, so that no data is copied into Python.
layouts <- function(data, name, core) {
  if (is.null(data) || is_python_object(data)) {
    return(data)
  }
  if (is.data.frame(data)) {
    stop_usage(sprintf("`%s` is a data frame. Make it a matrix, with as.matrix().", name))
  }
  if (is.list(data) && length(data)) {
    return(lapply(data, layouts, name, core))
  }
  dtype <- c(
    double = "float64", integer = "int32", logical = "bool", raw = "uint8", character = "string"
  )[typeof(data)]
  if (is.na(dtype)) {
    stop_usage(sprintf(
      "`%s` must be an array, a list of them, or a batched dataset. It holds a %s.",
      name, class(data)[1]
    ))
  }
  core$layout(as.list(dim(data) %||% length(data)), unname(dtype))
}

# A console shows one line that changes and then goes. A log gets a line for each step.
with_status <- function(quiet, work) {
  if (quiet || is_knitting()) {
    return(work(NULL))
  }
  if (!cli::is_dynamic_tty()) {
    return(work(function(text) message(text, "...")))
  }
  bar <- cli::cli_progress_bar(format = "{cli::pb_status}...", clear = TRUE)
  work(function(text) {
    cli::cli_progress_update(id = bar, status = text, force = TRUE)
    NULL
  })
}

new_model_check <- function(answer) {
  fields <- answer$fields
  numbers <- c(
    "needed", "limit", "largest_batch", "weights", "optimizer", "working", "margin", "batch_size"
  )
  fields[numbers] <- lapply(fields[numbers], function(value) as.numeric(value %||% NA))
  texts <- c("reason", "device")
  fields[texts] <- lapply(fields[texts], `%||%`, NA_character_)
  fields$fits <- fields$fits %||% NA
  fields$remedies <- lapply(fields$remedies, function(remedy) Filter(Negate(is.null), remedy))
  structure(fields, rows = answer$rows, class = "jaxcheck_model_check")
}

#' @export
format.jaxcheck_model_check <- function(x, ...) {
  unlist(lapply(attr(x, "rows"), function(row) {
    if (is.null(row$hang)) {
      return(paste0(strrep(" ", row$indent), printable(row$text)))
    }
    lines <- wrapped(row$text, row$indent, row$hang, NULL, min(cli::console_width(), 80))
    if (!is.null(row$mark)) lines[1] <- paste0(symbol_of(row$mark), substring(lines[1], 2))
    lines
  }))
}

#' @export
print.jaxcheck_model_check <- function(x, ...) {
  writeLines(format(x))
  invisible(x)
}
