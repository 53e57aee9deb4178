"""What py_require() does not promise: that it is heeded, and that its environment stays."""

from __future__ import annotations

from jaxcheck.cuda.case import Case
from jaxcheck.model.fix import Fix, When
from jaxcheck.model.kinds import Discovery, Setter, Severity
from jaxcheck.model.requirements import parse
from jaxcheck.model.snapshot import Session
from jaxcheck.model.versions import at_least, older
from jaxcheck.r.causes import InSession, why_chosen
from jaxcheck.r.tables import CHECKS_BEFORE_CLEARING_AFTER, CLEARS_UV_FROM
from jaxcheck.records.cause import Found
from jaxcheck.records.remedies import build_fix, install, use_python
from jaxcheck.records.wording import counted, listed

_MAX_AGE = "reticulate.max_cache_age"


class RequirementsIgnored(InSession, id="requirements-ignored"):
    title = "Your py_require() has no effect on this Python{why:}"
    meaning = """py_require() describes the environment that reticulate builds itself. Another
    Python was chosen, and nothing is installed into that one. A renv project that names a Python
    always chooses it; there this is a note even if the packages happen to be present."""
    advice = 'Install the packages there yourself, or set RETICULATE_PYTHON to "managed".'
    severity = Severity.WARNING

    def test_in(self, case: Case, session: Session) -> Found:
        def is_met(line: str) -> bool:
            need = parse(line)
            version = case.installed.version(need.name) if need else None
            lacks_cuda = need and any("cuda" in extra for extra in need.extras) and not case.build
            return bool(need and version and need.allows(version) and not lacks_cuda)

        ignored = [line for line in session.own_requirements if not is_met(line)]
        chooser = case.variable(session.chooser_variable)
        by_renv = chooser and any(origin.kind == Setter.RENV for origin in chooser.origins)
        asked = ignored or (session.own_requirements if by_renv else ())
        if not asked or session.discovery != Discovery.FOUND or session.managed:
            return
        fixes = [
            use_python(case, "managed", "Let reticulate build an environment from them."),
            install(case, "Or install them here.", *ignored),
        ]
        if case.python and case.python.built_by_jaxcheck:
            run = "apply_fixes(install = TRUE) checks the result, and updates the lock file."
            fixes = [install(case, f"Install them here. {run}", *ignored), fixes[0]]
        if by_renv:
            record = "renv::snapshot() records what that Python has."
            here = install(case, f"Install them here. {record}", *ignored)
            fixes = [here if ignored else Fix(f"It has them already. {record}"), fixes[0]]
        yield self.found(
            f"You asked for {listed(asked)}. That counts only for the environment that "
            "reticulate builds itself.",
            *why_chosen(case, session),
            *fixes,
            severity=None if ignored else Severity.NOTE,
            why=", which renv chooses" if by_renv else None,
        )


class ManagedEnvExpires(InSession, id="managed-env-expires"):
    title = "reticulate will delete this environment {when:after 120 days}, and download it again"
    meaning = """From 1.44, reticulate deletes the uv that it downloaded once that is 120 days old,
    with every Python and package that uv got. Up to 1.46.0 it does so even with no network, so an
    image or an offline node that has worked stops working. There this is a warning."""
    advice = f"""Put options({_MAX_AGE} = NA) in your .Rprofile, or UV_OFFLINE=1 among the image's
    variables."""
    severity = Severity.NOTE

    def test_in(self, case: Case, session: Session) -> Found:
        days, script = session.uv_days_left, case.snapshot.script
        is_set = script and any(line.name == _MAX_AGE for line in script.in_force)
        if days is None or is_set or not at_least(session.reticulate, CLEARS_UV_FROM):
            return
        in_image = case.later or (case.host.container and not session.interactive)
        may_be_offline = in_image or case.host.slurm
        is_blind = not older(CHECKS_BEFORE_CLEARING_AFTER, session.reticulate)
        keep = f"options({_MAX_AGE} = NA)"
        summary = "To keep it, put this line in your .Rprofile, or at the top of your script."
        yield self.found(
            "That needs the network, and takes the newest releases of that day.",
            Fix(summary, when=When.LASTING, command=keep, language="r"),
            build_fix(case, "Or build an environment of your own, which stays as it is."),
            severity=Severity.WARNING if may_be_offline and is_blind else None,
            when=f"in {counted(days + 1, 'day')}" if days >= 0 else "at its next start",
        )


class ManagedEnvUnpinned(InSession, id="managed-env-unpinned"):
    title = "reticulate takes new releases as they come, so this may not work tomorrow"
    meaning = """py_require() pins nothing. Each session asks for the newest packages that fit its
    requirements, so a script that works today can fail after any package's next release."""
    advice = "Run jaxcheck::pin_environment(), which prints the lines that keep today's versions."
    severity = Severity.NOTE

    def test_in(self, case: Case, session: Session) -> Found:
        needs = list(filter(None, map(parse, session.requirements)))
        exact = {need.name for need in needs if need.specifier.startswith("==")}
        free = list(dict.fromkeys(need.name for need in needs if need.name not in exact))
        works = session.discovery == Discovery.FOUND and not case.failure
        if session.managed and works and free and not session.exclude_newer:
            pin = Fix(self.advice, command="jaxcheck::pin_environment()", language="r")
            yield self.found(f"No version is named for {listed(free)}.", pin)
