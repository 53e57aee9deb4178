"""Package actions, as the commands of pip, uv, conda or reticulate."""

from __future__ import annotations

from collections.abc import Iterable

from jaxcheck.model.backends import BACKENDS, backend_in
from jaxcheck.model.fix import Action, Do
from jaxcheck.model.options import Options
from jaxcheck.model.quoting import r_string, r_vector
from jaxcheck.model.shells import Shell
from jaxcheck.model.snapshot import Session, Snapshot
from jaxcheck.records.remedies import requiring

from .environments import Environment

Command = tuple[str, ...]

_WIDEST = 70
# Miniconda would consult its own too, and stop until their terms are accepted.
_CHANNELS = ("--override-channels", "-c", "conda-forge")
_PIP = {Do.REINSTALL: "install --force-reinstall --no-deps", Do.UNINSTALL: "uninstall -y"}
_UV = {Do.REINSTALL: "install --reinstall --no-deps", Do.UNINSTALL: "uninstall"}


def commands_of(action: Action, place: Environment) -> list[Command]:
    """The same words are printed and run."""
    python, forced = place.python, ["--break-system-packages"] if place.forced else []
    if action.kind == Do.CONDA:
        prefix = ("-p", place.prefix) if python else ()
        return [(place.conda, "install", "-y", *prefix, *_CHANNELS, *action.values)]
    if place.uv and python:
        verb = _UV.get(action.kind, "install").split()
        return [(place.uv, "pip", *verb, *forced, "--python", python, *action.values)]
    pip = ("pip", *_PIP.get(action.kind, "install").split(), *forced, *action.values)
    if python is None:
        return [pip]
    return [*([(python, "-m", "ensurepip")] if place.lacks_pip else []), (python, "-m", *pip)]


def variables_for(action: Action, place: Environment) -> dict[str, str]:
    wants_cuda = action.kind == Do.CONDA and any("cuda" in spec for spec in action.values)
    return {"CONDA_OVERRIDE_CUDA": place.assumed_cuda} if wants_cuda and place.assumed_cuda else {}


def shell_lines(action: Action, place: Environment, shell: Shell) -> list[str]:
    variables = variables_for(action, place)
    return [shell.line(command, variables) for command in commands_of(action, place)]


def system_calls(action: Action, place: Environment) -> list[str]:
    """R does the quoting, as only it knows what its system needs."""
    if place.python is None and action.kind == Do.INSTALL:
        packages = r_vector([value for value in action.values if not value.startswith("-")])
        indexes = [value for value in action.values if "index-url=" in value]
        more = f", pip_options = {r_vector(indexes)}" if indexes else ""
        return [f"reticulate::py_install({packages}, pip = TRUE{more})"]
    if place.python is None and action.kind != Do.CONDA:
        words = r_vector(("-m", *commands_of(action, place)[0]))
        return [f"system2(reticulate::py_exe(), shQuote({words}))"]
    variables = variables_for(action, place).items()
    return [
        *(f"Sys.setenv({name} = {r_string(value)})" for name, value in variables),
        *(
            f"system2({r_string(program)}, shQuote({r_vector(words)}))"
            for program, *words in commands_of(action, place)
        ),
    ]


def managed_lines(action: Action, session: Session) -> list[str]:
    """reticulate's environments are never changed in place: other requirements make another."""
    if action.kind == Do.UNINSTALL:
        return []
    if action.kind == Do.REINSTALL:
        return [
            'unlink(tools::R_user_dir("reticulate", "cache"), recursive = TRUE)  # or: uv cache '
            "clean"
        ]
    lines = requiring(action.values)
    replaced = set(filter(None, map(backend_in, action.values)))
    if old := [line for line in session.requirements if backend_in(line) in replaced]:
        lines.insert(0, f'reticulate::py_require({r_vector(old)}, action = "remove")')
    return lines


def _build_options(action: Action, options: Options) -> dict[str, str]:
    """The new environment is for the machines that this diagnosis was about."""
    implied = "gpu-later" if options.has_target else "auto"
    given = {
        "backend": action.name,
        "expect": options.expect if options.expect != implied else None,
        "target_gpu": options.target_gpu,
        "target_driver": options.target_driver,
    }
    return {name: value for name, value in given.items() if value}


def _folder_for(action: Action) -> str:
    names = action.name.split(",")
    return f"~/.virtualenvs/keras-{'-'.join(names) if set(names) <= set(BACKENDS) else 'new'}"


def _as_flags(pairs: Iterable[tuple[str, str]]) -> list[str]:
    return [word for name, value in pairs for word in (f"--{name.replace('_', '-')}", value)]


def _as_r_arguments(pairs: Iterable[tuple[str, str]]) -> list[str]:
    return [f"{n} = {r_vector(v.split(',') if n == 'backend' else [v])}" for n, v in pairs]


def build_in_shell(action: Action, options: Options, shell: Shell) -> str:
    pairs = [*_build_options(action, options).items(), *(("with", v) for v in action.values)]
    return " ".join(("jaxcheck build", _folder_for(action), *map(shell.word, _as_flags(pairs))))


def build_in_r(action: Action, options: Options, session: Session) -> str:
    """Where nobody can be asked, to paste the line is to agree."""
    pairs = _build_options(action, options).items()
    arguments = [r_string(_folder_for(action)), *_as_r_arguments(pairs)]
    arguments += [f"with = {r_vector(action.values)}"] if action.values else []
    arguments += ["ask = FALSE", "renviron = TRUE"] if not session.interactive else []
    lines = ["jaxcheck::build_environment(" + arguments[0]]
    for argument in arguments[1:]:
        fits = len(lines[-1]) + len(argument) < _WIDEST
        lines[-1:] = [f"{lines[-1]}, {argument}"] if fits else [f"{lines[-1]},", f"  {argument}"]
    return "\n".join(lines) + ")"


def _same_question(snapshot: Snapshot) -> dict[str, str]:
    """The options that repeat this diagnosis, less any code or variable that it was given."""
    options, session, python = snapshot.options, snapshot.session, snapshot.python
    is_named = session is None or session.chosen_by == "the `python` argument"
    named = options.backend if options.backend in BACKENDS else ""
    return {
        **({"python": python.path} if python and is_named else {}),
        **({"script": snapshot.script.path} if snapshot.script else {}),
        **_build_options(Action(Do.BUILD, named), options),
    }


def search_in_shell(snapshot: Snapshot, shell: Shell) -> str:
    words = _as_flags(_same_question(snapshot).items())
    words += [] if snapshot.options.keras else ["--no-keras"]
    return shell.line(("jaxcheck", "fix", "--install", *words))


def search_in_r(snapshot: Snapshot, session: Session) -> list[str]:
    arguments = _as_r_arguments(_same_question(snapshot).items())
    arguments += [] if snapshot.options.keras else ["keras = FALSE"]
    agreed = "" if session.interactive else ", ask = FALSE"
    return [
        f"report <- jaxcheck::diagnose({', '.join((*arguments, 'quiet = TRUE'))})",
        f"jaxcheck::apply_fixes(report, install = TRUE{agreed})",
    ]
