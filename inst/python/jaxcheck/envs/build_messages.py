"""What a build says: its plan, its dry run and what to do with the result."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence

from jaxcheck.cuda.case import Case
from jaxcheck.fixes.installers import Command
from jaxcheck.frameworks.table import case_of
from jaxcheck.model.backends import KERAS_DEFAULT
from jaxcheck.model.errors import UsageError
from jaxcheck.model.kinds import Status
from jaxcheck.model.opening import Opening
from jaxcheck.model.quoting import printable, r_string
from jaxcheck.model.report import Report
from jaxcheck.model.shells import dialect
from jaxcheck.model.subject import Subject
from jaxcheck.records.wording import listed
from jaxcheck.system.files import programs

from .dialogue import Dialogue
from .planning import Plan, lock_in
from .pythons import Base
from .recipes import Recipe, for_the_administrator, purpose
from .tested import tested_on
from .tools import python_in

NOTHING_LEFT = "Nothing was left behind."
MOST_EXTRAS, LONGEST_EXTRA = 100, 1000
_BETWEEN_PACKAGES = re.compile(r"(?:\s*,\s*|(?<=[\w\]*])\s+)(?![^\[]*\])(?=[A-Za-z])")


def checked_extras(given: Sequence[str]) -> tuple[str, ...]:
    """One for each package, also where several were typed as one."""
    if len(given) > MOST_EXTRAS or any(len(text) > LONGEST_EXTRA for text in given):
        raise UsageError(
            f"at most {MOST_EXTRAS} packages may be added, of {LONGEST_EXTRA} characters"
        )
    texts = (text.strip(" \t\r\n\ufeff").removesuffix(",") for text in given)
    texts = (text[1:-1] if re.fullmatch(r"""(['"]).*\1""", text) else text for text in texts)
    extras = [
        line
        for text in texts
        for line in ([text] if set(text) & set(";@/\\") else _BETWEEN_PACKAGES.split(text))
    ]
    for line in extras:
        if not line or line.startswith("-") or not line.isprintable():
            raise UsageError(f"{line[:80]!r} is not a package")
    return tuple(dict.fromkeys(extras))


def size(count: int) -> str:
    return f"{count / 1e9:.1f} GB" if count >= 1e9 else f"{max(count / 1e6, 1):.0f} MB"


def versions(plan: Plan) -> str:
    names = (*plan.recipe.backends, *(["keras"] if "keras" in plan.pins else []))
    cuda = [f"CUDA {plan.recipe.major}"] if plan.recipe.major else []
    packages = (f"{n} {plan.version(n) or plan.version(f'{n}-cpu')}".strip() for n in names)
    dated = [f"with every package as on {tested_on()}"] if plan.recipe.as_tested else []
    return ", ".join((f"Python {plan.base.version}", *packages, *cuda, *dated))


def about_old_driver(case: Case) -> list[str]:
    return for_the_administrator(case) if case.wants_cuda else []


def plan(case: Case, plan: Plan, folder: str, tool: str, most: int, dialogue: Dialogue) -> None:
    unknown = sum(name not in plan.sizes for name in plan.pins)
    download = f"{size(plan.bytes)}, less what {tool} has kept; about twice that on disk"
    if unknown:
        known = f"at least {size(plan.bytes)}" if plan.bytes else "unknown, up to a few GB"
        download = f"{known} (no size is listed for {unknown} of the packages)"
    others = f"If it fails its check, others are tried, up to {most} in all."
    dialogue.say(
        f"A new environment: {purpose(case, plan.recipe)}.",
        f"  Folder    {folder}",
        f"  Holds     {versions(plan)}; {len(plan.pins)} packages in all",
        f"  Python    {plan.base.path or 'one that uv downloads'}",
        f"  Download  {download}",
        *([] if plan.recipe.from_pin else [others]),
        *about_old_driver(case),
    )


def dry_run(
    case: Case,
    recipe: Recipe,
    base: Base,
    commands: Sequence[Command],
    dating: str,
    subject: Subject,
    dialogue: Dialogue,
) -> None:
    """All of it is a shell script. Programs go by their bare names where those find them."""

    def bare(word: str) -> str:
        name = os.path.basename(word)
        return name if programs(name, subject.env.get("PATH", ""))[:1] == [word] else word

    python, shell = python_in(commands[0][-1]), dialect(case.host.shell)
    comments = [
        f"On Python {base.version}: {purpose(case, recipe)}.",
        *about_old_driver(case),
        "Requirements:",
        *(f"  {line}" for line in recipe.requirements),
    ]
    if not recipe.from_pin:
        comments.append(f"If a newer release fails, take those that were tested: add {dating}")
    if case.host.shell in ("bash", "zsh"):
        comments.append("In a Dockerfile, put RUN before each command, and ENV in place of export.")
    first, *others = commands
    lines = [
        *(f"# {line}" for line in comments),
        shell.line((*map(bare, first[:-1]), first[-1])),
        *(shell.line((c[0] if c[0] == python else bare(c[0]), *c[1:])) for c in others),
        shell.assignment("RETICULATE_PYTHON", python),
        shell.assignment("KERAS_BACKEND", case.backend),
    ]
    for line in lines:
        dialogue.say_as_is(printable(line))


def built(reports: Sequence[Report], folder: str, dialogue: Dialogue) -> None:
    passed = all(report.status == Status.OK and not report.lowered for report in reports)
    verdict = "Built and checked." if passed else "Built. Its check is below."
    summaries = (report.summary for report in reports if passed or reports[1:])
    lines = [verdict, *summaries] if reports[1:] else [" ".join((verdict, *summaries))]
    dialogue.say(*lines, f"To build it again, see {lock_in(folder)}.")


def how_to_use(
    reports: Sequence[Report], python: str, is_default: bool, subject: Subject, dialogue: Dialogue
) -> None:
    report, *others = reports
    say, session, keras = dialogue.say, subject.session, report.snapshot.options.keras
    for name in filter(subject.env.get, ("KERAS_PYTHON", "TENSORFLOW_PYTHON")):
        say(f"keras3 lets {name} outrank that, so unset {name}.")
    lines = [f"Sys.setenv(RETICULATE_PYTHON = {r_string(python)})"] if not is_default else []
    if keras and (session is None or session.keras3):
        lines += Opening(backend=report.backend).lines()
    elif keras:
        lines.append(f'Sys.setenv(KERAS_BACKEND = "{report.backend}")')
    if lines:
        say("Begin your R script with:", *(f"    {line}" for line in lines))
    if session is None:
        variables = {"KERAS_BACKEND": report.backend} if keras else {}
        start = dialect(report.snapshot.host.shell).line([python], variables)
        say("Or, in a shell:" if lines else "In a shell:", f"    {start}")
    if keras and others:
        names = listed((f'"{other.backend}"' for other in others), last="or")
        say(f'For another backend, put {names} in place of "{report.backend}".')
        if case_of(report.snapshot, KERAS_DEFAULT).build:
            say(
                "reticulate may warn that tensorflow-cpu is not installed. Do not install it: it "
                "would overwrite the TensorFlow that can use the GPU."
            )
    for troubled in (one for one in reports if one.status != Status.OK or one.lowered):
        say("")
        dialogue.show(troubled)
