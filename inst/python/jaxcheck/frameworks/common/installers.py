"""What stops pip, uv, conda, pyenv or R's installer. The wording is from their sources."""

from __future__ import annotations

from jaxcheck.cuda.case import Case
from jaxcheck.model.fix import Fix
from jaxcheck.model.kinds import Device, Discovery, Stage
from jaxcheck.records.cause import At, Cause, Fixes, Found, Slots
from jaxcheck.records.checks import SEE_PYTHON, Check
from jaxcheck.records.installer_failures import UNTRUSTED, UNTRUSTED_ADVICE
from jaxcheck.records.matching import find_messages
from jaxcheck.records.messages import Guess, Proof, Said, Vague
from jaxcheck.records.remedies import r_fix, shell_fix


class OfInstalling(Cause, at=At.SESSION):
    stage = Stage.PACKAGES
    without_python = True


class AlsoLive(OfInstalling):
    """It may stand in what reticulate printed as it tried to make its environment."""

    def test(self, case: Case) -> Found:
        if case.session and case.session.discovery == Discovery.FAILED:
            lines = case.session.discovery_output.splitlines()
            for message in find_messages(lines, self.messages())[:1]:
                yield self.found(message.line, device=Device.NONE, hides=("python-choice-failed",))


class CertificateUntrusted(AlsoLive, id="certificate-untrusted"):
    title = "A download failed, as the server's certificate is not trusted"
    meaning = """A proxy or a firewall that inspects traffic signs it with its own certificate,
    which pip, uv, conda and R do not know unless they are told."""
    advice = UNTRUSTED_ADVICE

    untrusted = Proof(UNTRUSTED, "[SSL: CERTIFICATE_VERIFY_FAILED] certificate verify failed")


class DownloadFailed(OfInstalling, id="download-failed"):
    title = "A download {fails:failed}"
    meaning = """The server could not be reached, or the transfer broke off. What the installer says
    afterwards of missing or conflicting packages follows from that."""
    advice = """Check the network, and try again. Behind a proxy, set HTTPS_PROXY. On a cluster,
    install from a login node. In R, raise options(timeout) for a large file."""
    akin = "certificate-untrusted"
    check = Check("curl -I https://pypi.org/simple/pip/")

    unreachable = Guess(
        r"Failed to establish a new connection|dns error|Could not resolve host|ProxyError|"
        r"CondaHTTPError|Network is unreachable|error sending request for url|"
        r"Temporary failure in name resolution|Couldn't connect to server|"
        r"unable to access index for repository|Network connectivity is disabled",
        "cause: dns error",
        unless=("untrusted", "no-ssl", "conda-no-ssl"),
        fails="failed, as the server could not be reached",
    )
    too_slow = Proof(
        r"Timeout of \d{1,5} seconds was reached|ReadTimeoutError|"
        r"downloaded length \d{1,12} != rep|due to network timeout|DO NOT MATCH THE HASHES|"
        r"in extracting from zip file",
        "Timeout of 60 seconds was reached",
        fails="broke off",
    )
    not_fetched = Guess(
        r"cannot open URL|Failed to (?:download|fetch):? `https|download from '.{0,300}?' failed",
        "cannot open URL 'https://astral.sh/uv/install.sh'",
        vague=Vague.PLACE,
    )


class DiskFull(OfInstalling, id="disk-full"):
    title = "The disk is full, or your quota is"
    meaning = """Packages take room in the environment, in the installer's cache and in the
    temporary folder. A framework with CUDA needs up to 10 GB."""
    advice = """Make room, or move the cache and the temporary folder: UV_CACHE_DIR or
    PIP_CACHE_DIR, and TMPDIR."""

    no_room = Proof(
        r"No space left on device|Disk quota exceeded|not enough space on the disk|"
        r"NoSpaceLeftError",
        "OSError: [Errno 28] No space left on device",
    )


class InstallNotPermitted(OfInstalling, id="install-not-permitted"):
    title = "{why:The installer may not write where it has to}"
    meaning = """The folder belongs to the system or to another user, or on Windows a running R or
    Python holds one of its files."""
    advice = """Close every other R and Python, and install into an environment or a library of your
    own."""

    managed_elsewhere = Proof(
        r"externally-managed-environment|is externally managed",
        "error: externally-managed-environment",
        why="The system's Python refuses pip, so make an environment of your own",
    )
    not_writable = Proof(
        r"Could not install packages due to an \w{1,16}Error: \[(?:Errno (?:13|30)|WinError (?:5|"
        r"32))\]|NotWritableError|NoWritable(?:Envs|Pkgs)DirError|\"' is not writable|"
        r"cannot remove prior installation of package|failed to lock directory|"
        r"(?:Failed|failed) to (?:initialize cache|create directory).{0,300}?(?:denied|Read-only)",
        "ERROR: Could not install packages due to an OSError: [Errno 13] Permission denied:",
    )


class PathUnsuitable(AlsoLive, id="path-unsuitable"):
    title = "{fault:A folder's path} stops the installer"
    meaning = """Windows refuses a path of over 260 characters unless long paths are enabled.
    Miniconda and pyenv fail in a folder whose path has a space."""
    advice = """Use a folder with a short path, and no spaces or accents, such as C:/envs. On
    Windows, an administrator can also enable long paths: LongPathsEnabled, in the registry."""

    too_long = Proof(
        r"does not have Windows Long Path|filename or extension is too long|\[Errno 2\] No such "
        r"file or directory: '[A-Z]:[^']{240,600}'",
        "HINT: This error might have occurred since this system does not have Windows Long Path",
        fault="A path over Windows's limit of 260 characters",
    )
    has_space = Proof(
        r"Miniconda into a path containing spaces|'Destination Folder' contains \d{1,2} space|"
        r"/Library/Application: (?:No such file|is a directory)",
        "cannot install Miniconda into a path containing spaces",
        fault="A space in a folder's path",
        instead="uv",
    )
    no_rpytools = Guess(
        r"No module named '?rpytools",
        "ModuleNotFoundError: No module named 'rpytools'",
        check=Check('Rscript -e ".libPaths()"', r=".libPaths()"),
        title="Python cannot read reticulate's folder, as when its path has accents",
    )

    def remedy(self, case: Case, slots: Slots) -> Fixes:
        return [_ready_made_python(case), Fix(self.advice)] if "instead" in slots else ()


def _ready_made_python(case: Case) -> Fix:
    if not case.from_r:
        return shell_fix(
            "Take a ready-made Python, from python.org or uv.", "uv python install 3.12"
        )
    summary = "Update reticulate. From 1.41 it downloads a ready-made Python by itself, with uv."
    return r_fix(case, summary, 'install.packages("reticulate")')


class CondaTermsUnaccepted(AlsoLive, id="conda-terms-unaccepted"):
    title = "conda stops until Anaconda's terms of service are accepted"
    meaning = """Miniconda consults Anaconda's own channels, and from July 2025 refuses to until
    their terms are accepted. Those may require a licence at work. Miniforge uses conda-forge
    alone."""
    advice = """Use Miniforge in its place, or read and accept the terms: `conda tos accept`."""

    no_terms = Proof(
        r"CondaToS\w{0,20}Error|Terms of Service have not been accepted",
        "CondaToSNonInteractiveError: Terms of Service have not been accepted for the following",
    )


class PythonBuildFailed(OfInstalling, id="python-build-failed"):
    title = "Python could not be built from its source{why:}"
    meaning = """pyenv, which reticulate's install_python() uses, needs git, a compiler, and the
    headers of OpenSSL, zlib and other libraries."""
    advice = "Take a ready-made Python instead, or install what pyenv's wiki lists for your system."

    no_headers = Proof(
        r"The Python (\w{1,12}) extension was not compiled",
        "ERROR: The Python ssl extension was not compiled. Missing the OpenSSL lib?",
        why=": the headers for {0} are missing",
    )
    no_git = Proof(
        r"Please install git and ensure|pyenv requires git to be installed",
        "Please install git and ensure it is on your PATH",
        why=": git is missing",
    )
    pyenv_failed = Proof(
        r"BUILD FAILED \(.{0,80}?python-build|installation of (?:pyenv|Python [\w.:]{1,16}) failed",
        "BUILD FAILED (OS X 13.2.1 using python-build 20180424)",
        vague=Vague.PLACE,
    )

    def remedy(self, case: Case, slots: Slots) -> Fixes:
        return _ready_made_python(case), Fix(self.advice)


class VenvToolsMissing(OfInstalling, id="venv-tools-missing"):
    title = "{lack:This Python lacks venv, so it cannot make an environment}"
    meaning = """Debian, Ubuntu and Fedora ship venv and pip apart from Python, and reticulate 1.34
    could miss them where they were installed. An environment that uv made has no pip."""
    advice = """Install python3-venv and python3-pip with the system's package manager. If they are
    there, update reticulate."""
    check = Check('python3 -c "import venv, ensurepip, pip"')

    no_venv = Guess(
        r"ensurepip is not available|No module named '?(?:venv|ensurepip|virtualenv)(?![a-z_])|"
        r"Tools for managing Python virtual environments are not",
        "Error: Tools for managing Python virtual environments are not installed.",
    )
    no_pip = Guess(
        r"No module named '?pip(?![a-z_])|'?pip'? is not installed",
        "bin/python: No module named pip",
        lack="This Python or its environment has no pip, as one that uv made never does",
    )

    def remedy(self, case: Case, slots: Slots) -> Fixes:
        if "lack" in slots:
            managed = ' In reticulate\'s own, use py_require("pip").' if case.from_r else ""
            yield Fix(f"Run that Python with `-m ensurepip`, or make it anew.{managed}")


class ProgramMissing(OfInstalling, id="program-missing"):
    title = "{program:A program that the installer runs} is not there, or not on PATH"
    meaning = """R or an installer started another program, and the system found none. If it is a
    part of conda or Python, that installation is damaged."""
    advice = (
        "Install it, or install again what it belongs to. Then restart R, so that PATH is read."
    )
    check = Check('echo "$PATH"', "$env:PATH", 'Sys.getenv("PATH")')

    no_program = Guess(
        r"([\w.\+-]{1,30})\"?' is not recognized as an internal|"
        r"(?:sh|make)(?:: (?:line )?\d{1,4})?: (?:[\w./-]{0,200}/)?([\w.\+-]{1,30}): "
        r"(?:[Cc]ommand )?not found|/([\w.\+-]{1,30}) -\w.{0,300}?returned error code 127",
        "sh: 1: make: not found",
        vague=Vague.PART,
        program="{0}{1}{2}",
    )

    def allows(self, case: Case, said: Said) -> object:
        return not {"nvidia-smi", "nvcc"} & set(said.message.values)  # no installer needs these


class CompilerIncomplete(OfInstalling, id="compiler-incomplete"):
    title = "A package is compiled from source, and {lacks:the compiler or a header is missing}"
    meaning = """No ready-made build suits this R or Python, so the installer compiles one. That
    needs working build tools, and the headers of the libraries that the package uses."""
    advice = """Take a ready-made build, as with a newer R. Or install the tools: Rtools on Windows,
    `xcode-select --install` on macOS, and on Linux the -dev package that has the header."""

    no_header = Proof(
        r"fatal error: '?(?!Rcpp)([\w./]{1,50}?)(?:' file not found|: No such file)",
        "./libpython.h:5:10: fatal error: 'string' file not found",
        lacks="the compiler cannot find the header {0}",
    )
    no_tools = Proof(
        r"xcrun: error: invalid active developer|Rtools is required to build|"
        r"Microsoft Visual C\+\+ [\d.]{2,5} (?:or greater )?is required",
        "xcrun: error: invalid active developer path",
        vague=Vague.PLACE,
        lacks="there is no compiler",
    )


class PackageBuildFailed(OfInstalling, id="package-build-failed"):
    title = (
        "{package:A package} has no ready-made build for {python:this Python}, and compiling fails"
    )
    meaning = """The installer took a release that has no wheel for this Python and system. Most
    often that release is old, since something holds it back, or the Python is very new."""
    advice = """Ask for a newer release of that package by a lower bound, or use an older Python.
    Only if it has no wheels at all, install a compiler."""
    check = SEE_PYTHON
    without_python = False

    no_wheel = Guess(
        r"Failed to (?:download and )?build `([\w.=-]{1,60})`|(?:Failed building wheel|Could not "
        r"build wheels) for ([\w-]{1,40}?)(?:,|Running|Failed|ERROR|Building|Succ|```|$)",
        "× Failed to build `numba==0.53.1`",
        package="{0}{1}",
    )
    withdrawn = Proof(
        r"The \"(tensorflow-gpu)\" package has been removed|The '(sklearn)' PyPI package is deprec|"
        r"You tried to install \"(pytorch)\"",
        'The "tensorflow-gpu" package has been removed!',
        title="{0}{1}{2} is the wrong name, and fails on purpose: its message gives the right one",
    )
    in_build = Guess(
        r"subprocess-exited-with-error|metadata-generation-failed|Failed building wheel",
        "error: subprocess-exited-with-error",
        vague=Vague.PLACE,
    )

    def slots_from(self, case: Case, said: Said) -> Slots:
        return (
            {"python": f"Python {case.python.version}"}
            if case.python and case.python.version
            else {}
        )
