# Runs the opening lines and then the probe, embedded as the user's own code will be.
# run.R supplies `session`, and `plan_text`, which is the core's plan.

plan <- jsonlite::parse_json(plan_text)
state <- new.env()

# The same journal that the probe writes.
note <- function(...) {
  line <- jsonlite::toJSON(list(...), auto_unbox = TRUE)
  journal <- file(plan$journal, "a", raw = TRUE)
  on.exit(close(journal))
  cat(line, "\n", sep = "", file = journal)
}

step <- function(name, work) {
  note(start = name)
  tryCatch(work, error = function(error) {
    note(end = name, outcome = "raised", detail = conditionMessage(error))
    quit("no", 0, runLast = FALSE)
  })
  note(end = name, outcome = "passed", detail = "")
}

# A line of the script. Its failure does not end the rehearsal.
follow <- function(line) {
  note(facts = list(place = line$place))
  tryCatch(run_line(line$code), error = function(error) {
    if (!line$optional) note(line_error = conditionMessage(error))
  })
}

note_variables <- function() {
  env <- all_variables()
  note(facts = list(opened_env = env[validUTF8(unlist(env))]))
}

before_python <- function() {
  note_variables()
  # The choice was made in another child. Falling through from here could build an environment.
  Sys.setenv(RETICULATE_PYTHON = plan$python, RETICULATE_USE_MANAGED_VENV = "no")
}

after_python <- function() {
  probe <- reticulate::import_from_path("jaxcheck.probe.rehearse", plan$core)
  state$rehearsal <- probe$prepare(plan_text)
}

step("opening", {
  forbid_downloads()
  set_variables(list(LD_LIBRARY_PATH = plan$session_loader_path))
  for (library in plan$copy_libraries) try(dyn.load(library), silent = TRUE)
  for (library in plan$preload) dyn.load(library)
  replay_session(session, folder)
  options(
    reticulate.python.beforeInitialized = before_python,
    reticulate.python.afterInitialized = after_python
  )
  for (line in plan$early_lines) follow(line)
  note(facts = list(place = ""))
  run_opening(plan$opening)
  set_variables(plan$late_changes)
  # keras3 imports Keras along with JAX or torch. Where there is none, that must not count against
  # a user who has not loaded keras3, and may never.
  if (!plan$keras && !session$own_opening && !"keras3" %in% session$loaded) {
    setHook(sprintf("reticulate::%s::load", plan$backend), NULL, "replace")
  }
})
if (identical(plan$last_step, "opening")) {
  note_variables()
  quit("no", 0, runLast = FALSE)
}
step("python", {
  started <- reticulate::py_config()$python
  if (normalizePath(dirname(started)) != normalizePath(dirname(plan$python))) {
    stop("reticulate could not use ", plan$python, ", and took ", started, " instead")
  }
})
for (line in plan$lines) {
  if (line$language == "r") state$rehearsal$begin("setup")
  if (line$language == "r") follow(line) else state$rehearsal$follow(line)
}
# fit() gets its data from R, so the test model does too.
inputs <- matrix(seq(-1, 1, length.out = 32), 8)
state$rehearsal$finish(tryCatch(reticulate::r_to_py(inputs), error = conditionMessage))
