output_limit <- 65536

# Runs `work(folder)`. Children keep their temporary files there, so a crash leaves nothing behind.
in_scratch_folder <- function(work, brief = FALSE) {
  folder <- new_scratch_folder()
  # processx marks a child's tree with random letters, and later kills whatever bears them. With
  # the user's seed, two children, even of different sessions, could get the same ones.
  seed <- globalenv()$.Random.seed
  set.seed(NULL)
  on.exit({
    if (!is.null(reaper$process)) reaper$process$kill()
    reaper$process <- NULL
    unlink(folder, recursive = TRUE)
    restore_seed(seed)
  })
  if (!on_windows() && !brief) start_reaper(folder)
  work(folder)
}

reaper <- new.env(parent = emptyenv())

# If R is killed, this shell's input ends. It then ends the child that it last heard of.
start_reaper <- function(folder) {
  script <- 'while read -r line; do pid=$line; done; [ -z "$pid" ] || kill -s KILL -- "-$pid"
             rm -rf "$0"; sleep 1; rm -rf "$0"'
  tools <- c(PATH = paste0("/usr/bin:/bin:", Sys.getenv("PATH")))
  reaper$process <- processx::process$new("/bin/sh", c("-c", script, folder), "|", env = tools)
}

tell_reaper <- function(pid) {
  if (!is.null(reaper$process)) try(reaper$process$write_input(paste0(pid, "\n")), silent = TRUE)
}

# An R package may write nowhere else.
new_scratch_folder <- function(prefix = "jaxcheck-") {
  folder <- tempfile(prefix, tempdir(check = TRUE))
  trial <- file.path(folder, "room")
  dir.create(folder, showWarnings = FALSE, mode = "0700")
  suppressWarnings(try(writeBin(raw(2^22), trial), silent = TRUE))
  if (!isTRUE(file.size(trial) == 2^22) || !file.remove(trial)) stop_without_room(folder)
  folder
}

stop_without_room <- function(folder) {
  unlink(folder, recursive = TRUE)
  stop_usage(paste0(
    "R's temporary folder, ", tempdir(), ", is full or cannot be written to. Installing and ",
    "compiling need it too. Make room there, or set TMPDIR to another folder and restart R."
  ))
}

core_copy <- new.env(parent = emptyenv())

# Python writes bytecode beside its source, so it gets a copy and not the installed package.
core_folder <- function() {
  if (!isTRUE(file.exists(file.path(core_copy$folder, "jaxcheck", "bridge.py")))) {
    source <- system.file("python", "jaxcheck", package = "jaxcheck", mustWork = TRUE)
    folder <- new_scratch_folder("jaxcheck_core_")
    copied <- file.copy(source, folder, recursive = TRUE, copy.mode = FALSE)
    if (!copied) stop_without_room(folder)
    core_copy$folder <- folder
  }
  core_copy$folder
}

restore_seed <- function(seed) {
  workspace <- globalenv()
  if (!is.null(seed)) {
    workspace[[".Random.seed"]] <- seed
  } else if (exists(".Random.seed", workspace, inherits = FALSE)) {
    rm(".Random.seed", envir = workspace)
  }
}

# Returns the exit status, NA after `seconds`, and the end of the output. `on_output` gets each
# piece as it arrives; bytes that it returns are the child's next input. The child and its own
# children end with this call, also on Ctrl-C, after `patience` seconds to clean up.
run_child <- function(command, env, seconds, on_output = function(text) NULL, input = raw(),
                      close_input = TRUE, patience = 3) {
  child <- tryCatch(
    processx::process$new(
      command[1], command[-1],
      env = env, stdin = "|", stdout = "|", stderr = "2>&1", encoding = "UTF-8",
      cleanup_tree = TRUE
    ),
    error = function(error) NULL
  )
  if (is.null(child)) {
    return(list(status = 127L, output = paste(command[1], "could not be started.")))
  }
  on.exit(end_child(child, patience))
  tell_reaper(child$get_pid())
  deadline <- Sys.time() + seconds
  output <- ""
  repeat {
    input <- feed(child, input, close_input)
    alive <- child$is_alive()
    pause <- alive * ifelse(length(input) > 0, 1, 100)
    if (child$is_incomplete_output()) child$poll_io(pause) else child$wait(100)
    text <- suppressWarnings(child$read_output())
    reply <- on_output(text)
    if (is.raw(reply)) input <- c(input, reply)
    output <- paste0(output, text)
    output <- substring(output, nchar(output) - output_limit)
    if ((!alive && !nzchar(text)) || Sys.time() > deadline) break
  }
  list(status = child$get_exit_status() %||% NA_integer_, output = output)
}

# Returns what the child has not taken yet, or NULL once there is nothing more to do.
feed <- function(child, input, close_input) {
  if (is.null(input)) {
    return(NULL)
  }
  if (length(input)) input <- tryCatch(child$write_input(input), error = function(error) raw())
  if (!length(input) && close_input) close(child$get_input_connection())
  if (length(input)) input
}

end_child <- function(child, patience) {
  if (child$is_alive()) {
    child$interrupt() # lets the supervisor end the processes that it started
    child$wait(1000 * patience)
  }
  try(child$kill_tree(), silent = TRUE)
  child$kill()
  tell_reaper("")
}

last_lines <- function(text, n = 12) {
  lines <- strsplit(text, "[\r\n]+")[[1]]
  lines <- lines[!grepl("^ *([0-9]+: |$)", lines)] # the frames of R's traceback say nothing
  paste(utils::tail(substr(lines, 1, 400), n), collapse = "\n")
}

# A function that shows the current step on a terminal once a second has passed. NULL clears it,
# "" only refreshes it, and `say` prints text that should stay.
status_line <- function(quiet) {
  state <- list2env(list(start = Sys.time(), step = "", shown = ""))
  dynamic <- !quiet && cli::is_dynamic_tty("stderr")
  function(step, say = "") {
    if (!identical(step, "")) state$step <- step
    due <- dynamic && difftime(Sys.time(), state$start, units = "secs") > 1 && !nzchar(say)
    line <- if (due && !is.null(state$step)) paste("jaxcheck:", state$step) else ""
    line <- substr(line, 1, cli::console_width() - 1)
    if (line != state$shown) {
      cat("\r", strrep(" ", nchar(state$shown)), "\r", line, sep = "", file = stderr())
      state$shown <- line
    }
    if (!quiet && nzchar(say)) message(say, appendLF = FALSE)
  }
}
