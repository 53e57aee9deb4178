# Usage: Rscript --vanilla run.R THIS_FOLDER SCRIPT SCRATCH_FOLDER [ARGUMENT]

# The user's opening lines run in the global environment, so our names stay out of it.
local({
  arguments <- commandArgs(trailingOnly = TRUE)
  folder <- arguments[3]
  argument <- arguments[4]
  session <- readRDS(file.path(folder, "session.rds"))
  .libPaths(session$lib_paths)
  for (script in c("replay.R", arguments[2])) {
    sys.source(file.path(arguments[1], script), environment())
  }
})
