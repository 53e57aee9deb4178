#' Diagnose every worker of a cluster
#'
#' Runs [diagnose()] on all workers of a `parallel` cluster at once, and compares the reports. A
#' worker that dies, hangs or lacks jaxcheck is a row in the result, with status `"unreachable"`.
#' Stop such a cluster afterwards: a late answer would be taken for the answer to your next call.
#'
#' @param cl A cluster, as from [parallel::makeCluster()].
#' @param ... Arguments for [diagnose()], such as `quick = TRUE` or `ignore`. Each worker looks for
#'   `.jaxcheck-ignore` from its own working directory.
#' @param wait Seconds to wait for all the workers. It holds for socket and fork clusters; other
#'   kinds cannot be left waiting.
#' @param verbose If `TRUE`, the result prints every name, fix and difference too.
#' @return A comparison, as from [compare_reports()]. Its `reports` attribute holds each report.
#' @export
#' @examples
#' \donttest{
#' if (nzchar(Sys.which("python3"))) {
#'   cl <- parallel::makeCluster(2)
#'   print(diagnose_cluster(cl, quick = TRUE))
#'   parallel::stopCluster(cl)
#' }
#' }
diagnose_cluster <- function(cl, ..., wait = 600, verbose = FALSE) {
  check_flag(verbose, "verbose")
  if (!inherits(cl, "cluster") || length(cl) == 0) {
    stop_usage("`cl` must be a cluster, as from parallel::makeCluster().")
  }
  if (!is.numeric(wait) || !isTRUE(wait > 0)) stop_usage("`wait` must be a number of seconds.")
  arguments <- utils::modifyList(list(...), list(quiet = TRUE, error_on = "never"))
  # clusterCall() would wait for ever on one hung worker, and lose all results to one dead one.
  send <- utils::getFromNamespace("sendCall", "parallel")
  work <- diagnose_on_worker
  environment(work) <- baseenv() # or a worker without jaxcheck could not receive it
  for (node in cl) try(send(node, work, list(arguments)), silent = TRUE)
  answers <- lapply(cl, receive_answer, Sys.time() + wait, wait)
  label <- function(index) {
    sprintf("worker %d (%s)", index, answers[[index]]$host %||% cl[[index]]$host %||% "unknown")
  }
  names(answers) <- vapply(seq_along(cl), label, "")
  field <- function(name) Filter(Negate(is.null), lapply(answers, `[[`, name))
  sources <- lapply(field("json"), function(json) list(json = json))
  comparison <- new_comparison(sources, field("failure"), verbose)
  reports <- lapply(sources, new_report, live = FALSE)
  structure(comparison, reports = reports)
}

diagnose_on_worker <- function(arguments) {
  answer <- list(host = Sys.info()[["nodename"]])
  if (!requireNamespace("jaxcheck", quietly = TRUE)) {
    return(c(answer, failure = "jaxcheck is not installed on this worker."))
  }
  tryCatch(
    c(answer, json = format(do.call(jaxcheck::diagnose, arguments), "json")),
    error = function(error) c(answer, failure = conditionMessage(error))
  )
}

receive_answer <- function(node, deadline, wait) {
  seconds <- max(as.numeric(deadline - Sys.time(), units = "secs"), 0.1)
  tryCatch(
    if (inherits(node$con, "sockconn") && !socketSelect(list(node$con), timeout = seconds)) {
      list(failure = sprintf("The worker did not answer in %g s.", wait))
    } else {
      answer <- utils::getFromNamespace("recvResult", "parallel")(node)
      ours <- is.list(answer) && is_string(answer$host)
      if (ours) answer else list(failure = "The worker was busy with an earlier call.")
    },
    error = function(error) list(failure = "The worker has died.")
  )
}
