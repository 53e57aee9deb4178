"""R packages that are absent, out of date, or cannot be installed. Only a text shows these."""

from __future__ import annotations

from jaxcheck.cuda.case import Case
from jaxcheck.model.fix import Action, Do, Fix, When
from jaxcheck.model.quoting import r_name, r_string
from jaxcheck.r.causes import InSession
from jaxcheck.records.cause import Fixes, Slots
from jaxcheck.records.checks import Check
from jaxcheck.records.messages import LAST_RESORT, Guess, Proof, Said, Vague

_NAME = r"'([A-Za-z][\w.]{0,40})'"


class OfRPackages(InSession):
    without_python = True
    check = Check('Rscript -e "sessionInfo()"', r="sessionInfo()")

    def allows(self, case: Case, said: Said) -> object:
        return not case.shows_absence

    def remedy(self, case: Case, slots: Slots) -> Fixes:
        if package := slots.get("package"):
            line = f"install.packages({r_string(package)})"
            yield Fix(self.advice, (Action(Do.R, values=(line,)),), When.RESTART)


class RPackageUnfit(OfRPackages, id="r-package-unfit"):
    title = "The R package {package:named} {fault:is too old, or was built for another R}"
    meaning = """An R package is missing, is older than another one needs, or was compiled for
    another release of R or of Rcpp."""
    advice = "In a new R session with nothing loaded, install it again."

    no_r_package = Proof(
        rf"there is no package called {_NAME}|fatal error: '?(Rcpp)\.h",
        "there is no package called ‘keras3’",
        package="{0}{1}",
        fault="is not installed",
    )
    old_namespace = Proof(
        rf"namespace (?!'reticulate'){_NAME} [\d.-]{{3,14}} is (?:being|already) loaded, but|"
        rf"is not exported by 'namespace:(?!reticulate)([\w.]{{1,40}})'",
        "namespace ‘rlang’ 1.0.6 is already loaded, but >= 1.1.0 is required",
        package="{0}{1}",
        fault="is older than another one needs",
    )
    other_r = Proof(
        rf"not provided by package {_NAME}|package {_NAME} was installed (?:before R|by an R vers)",
        "function 'Rcpp_precious_remove' not provided by package 'Rcpp'",
        package="{0}{1}",
    )
    no_shared_object = Guess(
        r"unable to load shared object '.{0,300}?/([\w.]{1,40})/libs/",
        "unable to load shared object '/usr/local/lib/R/site-library/png/libs/png.so':",
        vague=Vague.STEP,
        package="{0}",
        fault="has a compiled part that does not load",
    )
    other_arguments = Guess(
        r"Error in (?:conda|virtualenv|py|use)_\w{1,30}\(.{0,300}?unused argument",
        "Error in conda_install(envname, packages, conda = conda, ...) : unused argument",
        package="reticulate",
        fault="is older than another one needs",
    )


class RPackageNotAttached(OfRPackages, id="r-package-not-attached"):
    title = "{name:The function} is in the R package {package:keras3}, which is not attached"
    meaning = "R finds a package's functions only after library(), in each new session."
    advice = "Attach the package."
    also_from = {"gone-function": LAST_RESORT}

    def allows(self, case: Case, said: Said) -> object:
        name = said.message.values[0]
        if case.session:
            return name in case.log.r_exports and "keras" not in case.session.packages_loaded
        return name.startswith(("layer_", "keras_model", "optimizer_"))

    def is_settled(self, case: Case) -> object:
        return case.is_own_error

    def slots_from(self, case: Case, said: Said) -> Slots:
        name = said.message.values[0]
        return {"name": name, "package": case.log.r_exports.get(name, "keras3")}

    def remedy(self, case: Case, slots: Slots) -> Fixes:
        yield Fix(self.advice, (Action(Do.R, values=(f"library({r_name(slots['package'])})",)),))


class RInstallFailed(OfRPackages, id="r-install-failed"):
    title = "R cannot install {what:the package}{why:}"
    meaning = """There is no build of it for this R, or R compiled it from source and lacked a
    compiler or a system library."""
    advice = """Update R, so that CRAN has ready-made builds for it. To compile instead, install
    Rtools on Windows, Xcode's tools on macOS, or on Linux the -dev package that the log asks
    for."""

    only_64_bits = Proof(
        r"maybe not installed for this architecture|loading failed for 'i386'|"
        r"is not installed for 'arch ?= ?i386'",
        "ERROR: loading failed for 'i386'",
        why=" for 32 bits, which it also tries before R 4.2",
        option="--no-multiarch",
    )
    r_too_old = Proof(
        rf"package {_NAME} requires R >= (\d\.\d)",
        "ERROR: this R is version 3.6.3, package 'keras3' requires R >= 4.0",
        what="{0}",
        why=", which needs R {1}",
    )
    only_old_builds = Guess(
        r"only available in source form.{0,400}?These will not be installed",
        "Packages which are only available in source form, and may need compilation of\n"
        "  C/C++/Fortran: ‘ps’\n  These will not be installed",
        vague=Vague.PLACE,
        why=": CRAN has no current builds for this old R",
    )
    not_on_cran = Guess(
        rf"(?:package|dependency) {_NAME} is not available",
        "ERROR: dependency ‘Matrix’ is not available for package ‘reticulate’",
        vague=Vague.PLACE,
        what="{0}",
        why=": there is none for this R, or its own install has failed",
    )
    not_compiled = Guess(
        rf"(?:compilation|configuration) failed for package {_NAME}",
        "ERROR: compilation failed for package ‘reticulate’",
        vague=Vague.PART,
        what="{0}",
        why=", as compiling it fails",
    )

    def remedy(self, case: Case, slots: Slots) -> Fixes:
        if option := slots.get("option"):
            yield Fix(f'Update R, or give install.packages() INSTALL_opts = "{option}".')
