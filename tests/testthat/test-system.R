systems <- lapply(
  list(
    linux = c("Linux", "x86_64"), intel_mac = c("Darwin", "x86_64"), mac = c("Darwin", "arm64"),
    windows = c("Windows", "x86-64")
  ),
  function(said) list(name = said[1], machine = said[2], proc = "/none", apple_tools = "/none")
)

on_windows_11 <- with_stored_names(system = systems$windows, c(
  Path = "C:\\Python312;C:\\Users\\ada\\AppData\\Local\\Microsoft\\WindowsApps;D:\\tools",
  SystemRoot = "C:\\Windows", USERPROFILE = "C:\\Users\\ada", HOME = "C:/Users/ada/Documents",
  LOCALAPPDATA = "C:\\Users\\ada\\AppData\\Local", APPDATA = "C:\\Users\\ada\\AppData\\Roaming"
))

test_that("only Windows ignores the case of a name", {
  expect_equal(on_windows_11[["SYSTEMROOT"]], "C:\\Windows")
  expect_named(with_stored_names(c(Path = "a"), systems$mac), "Path")
  expect_length(with_stored_names(character(), systems$windows), 0)
})

test_that("miniconda's folder is known on each system", {
  folders <- vapply(systems, function(system) miniconda_folder(on_windows_11, system), "")
  expect_equal(unname(folders), path.expand(c(
    "~/.local/share/r-miniconda", "~/Library/r-miniconda", "~/Library/r-miniconda-arm64",
    "C:\\Users\\ada\\AppData\\Local/r-miniconda"
  )))
})

test_that("miniconda's folder is the one that reticulate names", {
  skip_on_os("windows")
  moved <- list(
    c(XDG_DATA_HOME = "/a"), c(XDG_DATA_HOME = "/a", R_USER_DATA_DIR = "/b"),
    c(RETICULATE_MINICONDA_PATH = "/c")
  )
  for (env in moved) {
    theirs <- in_session(reticulate::miniconda_path(), env = env)
    expect_equal(basename(dirname(miniconda_folder(env))), basename(dirname(theirs)))
    expect_equal(basename(miniconda_folder(env)), basename(theirs))
  }
})

test_that("conda's and uv's folders on Windows are not under R's home", {
  expect_equal(profile_folder(on_windows_11, systems$windows), "C:\\Users\\ada")
  expect_equal(profile_folder(on_windows_11, systems$linux), path.expand("~"))
  stores <- python_stores(on_windows_11, systems$windows)
  expect_true("C:\\Users\\ada\\AppData\\Roaming/uv/python" %in% stores)
})

test_that("stubs that open an installer are not taken for Pythons", {
  expect_equal(
    pythons_on_path(on_windows_11, systems$windows),
    c("C:\\Python312/python.exe", "D:\\tools/python.exe")
  )
  folders <- function(system) unique(dirname(pythons_on_path(c(PATH = "/usr/bin:/opt/b"), system)))
  expect_equal(folders(systems$mac), "/opt/b")
  expect_equal(folders(replace(systems$mac, "apple_tools", tempdir())), c("/usr/bin", "/opt/b"))
  expect_equal(folders(systems$linux), c("/usr/bin", "/opt/b"))
})

test_that("radian's Python is found without /proc", {
  report <- in_session({
    utils::assignInNamespace("this_system", function() .(systems$mac), "jaxcheck")
    utils::assignInNamespace("front_end", function() "radian", "jaxcheck")
    diagnose(quick = TRUE)
  })
  expect_equal(report$status, "ok")
  expect_true(same_python(report$snapshot$session$chosen, jax_python()))
})

test_that("environments are looked for under RETICULATE_VIRTUALENV_ROOT and miniconda", {
  root <- normalizePath(withr::local_tempdir(), "/")
  layouts <- list(
    "venvs/a" = c("bin/python", "lib/python3.12/site-packages/jax/__init__.py"),
    "conda/envs/b" = c("python.exe", "Lib/site-packages/jax/__init__.py")
  )
  for (path in unlist(Map(file.path, root, names(layouts), layouts))) {
    dir.create(dirname(path), FALSE, recursive = TRUE)
    file.create(path)
  }
  env <- file.path(root, c("venvs", "conda"))
  names(env) <- c("RETICULATE_VIRTUALENV_ROOT", "RETICULATE_MINICONDA_PATH")
  found <- pythons_with_backends(list(env = env, cwd = root))$jax
  expect_equal(
    found[startsWith(found, root)],
    file.path(root, c("venvs/a/bin/python", "conda/envs/b/python.exe"))
  )
})

test_that("in Positron, the requirements are those that reticulate has there", {
  skip_if(utils::packageVersion("reticulate") < "1.46", "needs a reticulate that adds ipykernel")
  required <- function(positron) {
    report <- in_session(env = c(RETICULATE_PYTHON = "managed"), {
      if (.(positron)) assign(".ps.ark.version", function() "0.1", globalenv())
      diagnose(quick = TRUE, keras = FALSE)
    })
    unlist(report$snapshot$session$requirements)
  }
  expect_equal(setdiff(required(TRUE), required(FALSE)), "ipykernel")
})

test_that("a GPU of any make is noticed, even with no driver, and a server's screen is none", {
  skip_on_os("windows")
  withr::local_envvar(PATH = "/none")
  lacks <- function(file, text = "", system = systems$linux) {
    system$root <- withr::local_tempdir()
    path <- file.path(system$root, file)
    for (folder in c(file.path(system$root, "dev"), dirname(path))) dir.create(folder, FALSE, TRUE)
    writeLines(text, path)
    lacks_any_gpu(system)
  }
  vendor <- "sys/bus/pci/devices/0000:01:00.0/vendor"
  expect_true(lacks(vendor, "0x1a03"))
  expect_true(lacks("dev/dri/card0"))
  expect_true(lacks("dev/nvme0"))
  expect_false(lacks(vendor, "0x10de"))
  for (file in c("dev/nvidiactl", "dev/dxg", "dev/kfd", "dev/dri/renderD128", "dev/nvmap")) {
    expect_false(lacks(file), label = file)
  }
  expect_false(lacks("dev/null", system = systems$mac))
})
