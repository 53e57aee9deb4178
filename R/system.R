# What differs between Linux, macOS and Windows. Only this_system() asks; the rest reads its answer.
this_system <- function() {
  info <- Sys.info()
  list(
    name = info[["sysname"]],
    machine = info[["machine"]],
    proc = "/proc/self",
    root = "",
    apple_tools = "/Library/Developer/CommandLineTools"
  )
}

on_windows <- function(system = this_system()) system$name == "Windows"

# A file about this process, in pieces that each end in the byte `end`. Only Linux has any.
read_proc <- function(name, end, system = this_system()) {
  path <- file.path(system$proc, name)
  if (file.access(path, 4) != 0) {
    return(character())
  }
  connection <- file(path, "rb", raw = TRUE)
  on.exit(close(connection))
  bytes <- readBin(connection, "raw", 2^22)
  ends <- which(bytes == as.raw(end))
  bytes[ends] <- as.raw(0)
  readBin(bytes, "character", length(ends))
}

# Only Linux can tell without asking a driver. Every make's driver is reached through one of these
# files, and NVIDIA's makes its own at first use.
lacks_any_gpu <- function(system = this_system()) {
  signs <- c(
    "/dev/nvidia*", "/dev/nvmap", "/dev/dxg", "/dev/kfd", "/dev/dri/renderD*", "/dev/accel*",
    "/proc/driver/nvidia", "/sys/module/nvidia"
  )
  found <- function(patterns) Sys.glob(paste0(system$root, patterns))
  is_nvidias <- function(file) file.access(file, 4) == 0 && identical(readLines(file, 1), "0x10de")
  system$name == "Linux" && length(found("/dev")) && !length(found(signs)) &&
    !nzchar(Sys.which("nvidia-smi")) &&
    !any(vapply(found("/sys/bus/pci/devices/*/vendor"), is_nvidias, NA))
}

# Windows ignores the case of a variable's name, so there all are in capitals, as in Python.
with_stored_names <- function(env, system = this_system()) {
  if (on_windows(system) && length(env)) names(env) <- toupper(names(env))
  env
}

first_set <- function(env, names, otherwise) c(setdiff(env[names], c(NA, "")), otherwise)[1]

# As reticulate's miniconda_path(), which cannot be called without loading reticulate.
miniconda_folder <- function(env, system = this_system()) {
  usual <- if (system$name == "Darwin") {
    paste0("~/Library/r-miniconda", if (system$machine == "arm64") "-arm64")
  } else {
    data <- c("R_USER_DATA_DIR", if (on_windows(system)) "LOCALAPPDATA" else "XDG_DATA_HOME")
    file.path(first_set(env, data, "~/.local/share"), "r-miniconda")
  }
  path.expand(first_set(env, "RETICULATE_MINICONDA_PATH", usual))
}

# The home of other programs, such as conda. On Windows, R's own is the Documents folder.
profile_folder <- function(env, system = this_system()) {
  path.expand(first_set(env, "USERPROFILE"[on_windows(system)], "~"))
}

# Folders whose subfolders are Pythons that uv or pyenv has installed.
python_stores <- function(env, system = this_system()) {
  of_uv <- "~/.local/share/uv/python"
  if (on_windows(system)) of_uv <- file.path(first_set(env, "APPDATA", "~"), "uv", "python")
  c(
    file.path(tools::R_user_dir("reticulate", "cache"), "uv", "python"),
    first_set(env, "UV_PYTHON_INSTALL_DIR", of_uv),
    "~/.pyenv/versions"
  )
}

# Every place on PATH where a Python may be, less the stubs that open an installer instead.
pythons_on_path <- function(env, system = this_system()) {
  folders <- strsplit(first_set(env, "PATH", ""), if (on_windows(system)) ";" else ":")[[1]]
  names <- if (on_windows(system)) "python.exe" else c("python3", "python")
  paths <- c(t(outer(folders, names, file.path)))
  no_tools <- system$name == "Darwin" && !dir.exists(system$apple_tools)
  paths[!grepl("WindowsApps", paths) & !(no_tools & startsWith(paths, "/usr/bin/"))]
}
