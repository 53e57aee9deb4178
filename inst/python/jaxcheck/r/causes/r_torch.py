"""R's own torch package, which loads LibTorch through liblantern, and uses no Python.

Source: mlverse/torch 0.17.0, its installer and its article on installing.
"""

from __future__ import annotations

from jaxcheck.cuda.case import Case
from jaxcheck.cuda.releases import MAJORS, driver_is_too_old
from jaxcheck.model.fix import Action, Do, Fix, When
from jaxcheck.model.kinds import Severity
from jaxcheck.model.snapshot import Session
from jaxcheck.model.versions import at_least, older
from jaxcheck.r.causes import InSession
from jaxcheck.records.cause import Fixes, Found, Slots
from jaxcheck.records.checks import Check
from jaxcheck.records.messages import Guess, Proof, Said, Vague

RELEASE, CUDA_MAJOR = "0.17.0", 12
_BUNDLED_FROM_CAPABILITY = "7.0"  # LibTorch 2.8 for CUDA 12.8 has no code for older GPUs
_ABORTS_RSTUDIO = ("0.14.0", "0.14.2")  # from and before, on Windows


def _in_new_session(summary: str, *lines: str) -> Fix:
    return Fix(
        f"{summary} Run this in a new R session.", (Action(Do.R, values=lines),), When.RESTART
    )


def _bundled(kind: str, why: str) -> Fix:
    return _in_new_session(
        f"Install the pre-built R package torch, which holds LibTorch: {why}",
        "options(timeout = 3600)",
        f'bundles <- "https://torch-cdn.mlverse.org/packages/{kind}/{RELEASE}/"',
        'install.packages("torch", repos = c(bundles, "https://cloud.r-project.org"))',
    )


def build_that_fits(case: Case) -> Fix:
    """Its own installer looks at the CUDA toolkit, and never at the driver or the GPU."""
    driver, floor = case.driver_version, MAJORS[CUDA_MAJOR].oldest_driver
    if case.host.system == "Darwin":
        kind = "cpu-m1" if case.host.apple_silicon else "cpu-intel"
        return _bundled(kind, "there is no CUDA for macOS.")
    if not (case.has_card if case.shows_absence else case.log.mentions_gpu):
        return _bundled("cpu", "this is the one for the CPU.")
    if driver_is_too_old(driver, CUDA_MAJOR):
        return _bundled("cpu", f"driver {driver} runs none of its CUDA builds, which need {floor}.")
    if any(older(gpu.capability, _BUNDLED_FROM_CAPABILITY) for gpu in case.judged_gpus):
        return _in_new_session(
            "This GPU needs R torch's build for CUDA 12.6, with that CUDA as an R package.",
            "options(timeout = 3600)",
            'mlverse <- c("https://mlverse.r-universe.dev", "https://cloud.r-project.org")',
            'install.packages(c("torch", "cuda12.6"), repos = mlverse)',
            'Sys.setenv(TORCH_CUDATOOLKIT = "12.6")',
            "torch::install_torch(reinstall = TRUE)",
        )
    fits = f"it fits driver {driver}" if driver else f"it needs driver {floor} or later"
    return _bundled("cu128", f"{fits}, and needs no CUDA toolkit.")


class OfRTorch(InSession):
    without_python = True
    check = Check(
        'Rscript -e "torch::install_torch_sitrep()"',
        r="torch::install_torch_sitrep()",
    )

    def allows(self, case: Case, said: Said) -> object:
        is_own = isinstance(self, said.known.record)
        return case.log.of_r_torch or (is_own and not case.shows_absence and not said.known.vague)

    def is_likely(self, case: Case) -> object:
        return True

    def remedy(self, case: Case, slots: Slots) -> Fixes:
        if first := slots.get("first"):
            yield Fix(first)
        yield build_that_fits(case)


class RTorchNotInstalled(OfRTorch, id="r-torch-not-installed"):
    title = "R's torch {fault:has not loaded LibTorch in this session}"
    meaning = """The R package torch downloads its libraries, LibTorch and lantern, after
    install.packages(). They load only in a session that starts after that. It uses no Python."""
    advice = "Run torch::install_torch(), and restart R. Or install the pre-built R package."

    no_lantern = Guess(
        r"Lantern is not loaded|Torch is not (?:yet )?installed|Failed to install [Tt]orch, manu",
        "Lantern is not loaded. Please use `install_torch()` to install additional dependencies.",
        vague=Vague.END,
        fault="has not loaded LibTorch: it was never downloaded, or R was not restarted since",
        first="Run torch::install_torch() if you have not, and then restart R.",
    )
    no_such_build = Proof(
        r"(?:Unable to download from|cannot open URL).{0,200}?(?:lantern|libtorch)"
        r".{0,600}?(?:403|404)|(?:403 Forbidden|404 Not Found).{0,600}?(?:lantern|libtorch)-",
        "cannot open URL 'https://storage.googleapis.com/torch-lantern-builds/binaries/lantern-"
        "0.12.0+cpu+x86_64-Linux.zip': HTTP status was '403 Forbidden'",
        fault="asks for a download that is not there, for this release and kind of build",
    )
    torch_not_fetched = Guess(
        r"Unable to download from.{0,200}?(?:lantern|libtorch)",
        "Unable to download from <https://torch-cdn.mlverse.org/binaries/lantern-0.17.0+cu129",
        unless=("no-such-build", "too-slow", "untrusted", "unreachable"),
        fault="could not download a build, which may not exist for this release or CUDA",
    )
    torch_read_only = Proof(
        r"cannot write into (?:configured|directory|torch)",
        "torch cannot write into configured `TORCH_HOME`.",
        fault="may not write into its folder",
        first="Make a folder of your own, name it in TORCH_HOME in .Renviron, and install again.",
    )
    no_arm = Proof(
        r"Unsupported architecture \"?(?:aarch64|arm)|Architecture \"\w{1,9}\" is not supported in",
        'Architecture "aarch64" is not supported in this OS.',
        fault="has no build for this processor and system",
        first="On Linux for ARM, lantern must be compiled. On a Mac, install R for arm64.",
    )


class RTorchWrongCuda(OfRTorch, id="r-torch-wrong-cuda"):
    title = "R's torch {fault:has no build that fits this CUDA, driver or GPU}"
    meaning = """The R package torch picks its build by the exact version of the CUDA toolkit that
    it finds, and the CPU's if it finds none. The pre-built R package needs only a driver."""
    advice = "Install the pre-built R package for CUDA. The report gives the lines."
    loses_gpu = True
    also_from = dict.fromkeys(
        ("no-kernel", "torch-new-gpu", "torch-old-gpu", "torch-old-driver", "old-driver"), 0
    )

    other_toolkit = Proof(
        r"Unsupported CUDA version \"(\d\d\.\d)|Cuda (\d\d\.\d) detected but torch only supports",
        'Unsupported CUDA version "13.0"',
        fault="has no build for the CUDA toolkit that it found, {0}{1}",
    )
    torch_on_cpu = Guess(
        r"cuda_is_available\(\)(?:\[1\])?FALSE|not linked with support for cuda|"
        r"Could not run '[\w:.]{1,60}' with arguments from the 'CUDA' backend",
        "torch::cuda_is_available()\n[1] FALSE",
        vague=Vague.PLACE,
        fault="has its build for the CPU, as it found no CUDA toolkit that it knows",
    )


class RTorchCannotLoad(OfRTorch, id="r-torch-cannot-load"):
    title = "R's torch cannot load LibTorch{why:}"
    meaning = """The R package torch has its libraries, and the system's loader refuses them. No
    Python is involved."""
    advice = "Install the pre-built R package, which holds all that it needs."
    also_from = {"no-file": 0, "cudnn-lost": 0, "no-dll": 0}

    lantern_lacks = Proof(
        r"lantern\.so - (lib[\w\+.-]{1,40}?\.so[\d.]{0,10}): cannot open",
        "liblantern.so - libcudart.so.12: cannot open shared object file",
        why=": {0} is not found",
        first="If torch's lib folder has that library under a longer name, give it a symbolic link "
        "with this one. If a CUDA toolkit has it, put that on LD_LIBRARY_PATH before R starts.",
    )
    lantern_needs = Proof(
        r"lantern\.so - .{0,200}?version [`']((?:GLIBC|GLIBCXX|CXXABI)_[\d.]{1,8})' not found",
        "liblantern.so - /lib64/libm.so.6: version `GLIBC_2.27' not found",
        why=": this Linux is too old, and lacks {0}",
        first="Use a newer Linux, as in a container. Older releases also have a build for old "
        'systems: Sys.setenv(PRECXX11ABI = "1"); torch::install_torch(reinstall = TRUE)',
    )
    bundled_glibc = Proof(
        r"lantern\.so - .{0,300}?(?:GLIBC_PRIVATE|_dl_catch_error)",
        "liblantern.so - /lib/x86_64-linux-gnu/libpthread.so.0: version `GLIBC_PRIVATE' not found",
        why=": before 0.17.0 it could bring parts of another system's glibc",
    )
    no_vc_runtime = Guess(
        r"(?:lantern|torch\w{0,8}|c10)\.dll - (?!The specified procedure)",
        "lantern.dll - The specified module could not be found.",
        why=": a library that it needs is missing, such as the Visual C++ runtime",
        first="Install Microsoft's latest Visual C++ Redistributable (x64), and restart R.",
    )
    lantern_mismatch = Guess(
        r"lantern\w{0,60}(?:\.so|\.dylib)? - .{0,300}?(?:undefined symbol|[Ss]ymbol not found)|"
        r"lantern\.dll - The specified procedure",
        "lantern.dll - The specified procedure could not be found.",
        unless=("bundled-glibc", "newer-macos"),
        why=": it does not fit another library in the process, or is of another release",
        first="Restart R, and load nothing that uses Python's torch. If that is not enough, run "
        "torch::install_torch(reinstall = TRUE).",
    )
    lantern_dylib = Proof(
        r"lantern\.dylib.{0,600}?Library not loaded: '?[^:]{0,200}?(lib[\w\+.-]{1,40}?\.dylib)",
        "liblantern.dylib, 0x000A): Library not loaded: /opt/homebrew/opt/libomp/lib/libomp.dylib",
        why=": {0} is not found",
        first="Install that library, as with `brew install libomp`.",
    )
    lantern_architecture = Proof(
        r"lantern\.dylib.{0,600}?(?:incompatible|but wrong) architecture",
        "liblantern.dylib' (mach-o file, but is an incompatible architecture (have 'x86_64'",
        why=": it was built for another processor than this R",
        first="On Apple silicon, use the arm64 build of R.",
    )
    torch_not_started = Guess(
        r"[Tt]orch failed to start|installed but loading them was unsuccessful",
        "torch failed to start, restart your R session to try again.",
        vague=Vague.STEP,
    )

    def test(self, case: Case) -> Found:
        version, (first, fixed) = case.r_packages.get("torch"), _ABORTS_RSTUDIO
        if case.on_windows and at_least(version, first) and older(version, fixed):
            title = f"R's torch {version} makes RStudio abort on Windows"
            yield self.found(f"{fixed} mended that.", title=title)


class RTorchIsNotPythons(OfRTorch, id="r-torch-is-not-pythons"):
    title = 'This report is not about the R package torch: backend = "torch" means Python\'s'
    meaning = """The session has loaded R's torch package, which uses no Python. Keras's torch
    backend is Python's PyTorch, and jaxcheck rehearses only that."""
    advice = "To see whether R's torch has the GPU, run torch::cuda_is_available()."
    severity = Severity.NOTE

    def test_in(self, case: Case, session: Session) -> Found:
        if "torch" in session.packages_loaded:
            yield self.found(self.advice, build_that_fits(case))
