"""Fixes that change a variable, placed where the user can still make them count."""

from __future__ import annotations

import re
from collections.abc import Sequence

from jaxcheck.model.backends import BACKENDS, backend_in
from jaxcheck.model.fix import ON_SCRIPT, Action, Do, Fix, Goal, When
from jaxcheck.model.kinds import Setter
from jaxcheck.model.quoting import r_string, r_vector
from jaxcheck.model.script import Act
from jaxcheck.model.shells import SHELLS
from jaxcheck.model.snapshot import Host, Interpreter, Origin, Package
from jaxcheck.model.subject import LOADER_VARIABLES
from jaxcheck.model.variables import LEGACY_KERAS, PATH_LISTS, REGISTRY_KEYS, is_system_folder
from jaxcheck.system.origins.statements import by_line, rewritten

from .facts import Facts
from .modules import unloading
from .script_edits import add_after, selecting_backend, setting_variable
from .wording import blamed, listed, past_renv, place


def shell_fix(summary: str, command: str | None = None) -> Fix:
    """A step for a person, perhaps with a command that jaxcheck never runs."""
    return Fix(summary, (Action(Do.SHELL, values=(command,)),) if command else ())


def r_fix(case: Facts, summary: str, *lines: str, open_to_python: bool = False) -> Fix:
    """R lines that must run before Python starts, unless `open_to_python`."""
    locks = case.locks
    too_late = locks and (locks.keras_backend or case.started.platform or not open_to_python)
    return Fix(summary, (Action(Do.R, values=lines),), When.RESTART if too_late else When.NOW)


def use_python(case: Facts, path: str, summary: str) -> Fix:
    """RETICULATE_PYTHON outranks every other way of choosing, but keras3 copies two over it."""
    fix = variable_fix(case, "RETICULATE_PYTHON", path, summary)
    sets = fix.actions and fix.actions[0].kind not in ON_SCRIPT
    copied = [n for n in ("KERAS_PYTHON", "TENSORFLOW_PYTHON") if case.value(n) and sets]
    return fix._replace(actions=(*fix.actions, *(Action(Do.SET, n, (path,)) for n in copied)))


def change_variable(case: Facts, name: str, value: str | None, summary: str) -> tuple[Fix, ...]:
    """Set or unset a variable from now on, then correct the line that set it."""
    fix = variable_fix(case, name, value, summary)
    origins = _origins(case, name)
    if not fix.actions or fix.actions[0].kind in ON_SCRIPT:
        return (fix,)
    return fix, *_lasting(case, origins, Goal(name, value)), *unloading(case, origins)[:1]


def corrected(
    case: Facts, name: str, effect: str, value: str | None, summary: str
) -> tuple[str | Fix, ...]:
    """All that a finding says of a variable that is at fault."""
    return *blamed(case, name, effect), *change_variable(case, name, value, summary)


def variable_fix(case: Facts, name: str, value: str | None, summary: str) -> Fix:
    """Code that sets the variable would undo a change made ahead of it, so this comes after."""
    action = Action(Do.UNSET, name) if value is None else Action(Do.SET, name, (value,))
    if case.from_r and name in LOADER_VARIABLES:
        return Fix(summary, (action,), When.LAUNCH)
    when = When.RESTART if _is_locked(case, name) else When.NOW
    origin = set_by_code(case, name)
    if script := case.snapshot.script:
        selecting = selecting_backend(script) if origin and origin.kind == Setter.KERAS3 else None
        if selecting:
            why = "keras3 sets it as it selects a backend, so this must come after that."
            return add_after(f"{summary} {why}", selecting, Act.SET, name, value)
        if edit := setting_variable(script, name, value, summary):
            return edit
    if any(other.kind == Setter.RENV for other in _origins(case, name)):
        summary += f" {past_renv(case, value)}"
    if origin is None:
        return Fix(summary, (action,), when)
    if origin.kind == Setter.PYTHON or not case.session or re.search("^RETICULATE_|_PYTHON$", name):
        # No line of R can come between that code and what it decides.
        where = f"at {place(origin)}" if origin.path else "in the code that runs first"
        code = "Python code" if origin.kind == Setter.PYTHON else "line"
        if not origin.own:
            return build_fix(
                case, f"The code that sets {name} is not yours. Use an environment of your own."
            )
        option = " or its config option" if origin.kind == Setter.PYTHON else ""
        return Fix(f"Change or remove the {code} that sets {name}{option}, {where}.")
    caution = "Your own code would undo that: change its line, or add this after it."
    if origin.kind == Setter.KERAS3:
        caution = (
            "keras3 sets it each time that it selects a backend, so this must come after that."
        )
    return Fix(f"{summary} {caution}", (Action(Do.OPENING), action), when)


def set_by_code(case: Facts, name: str) -> Origin | None:
    """The code that gives this variable its value at every start, if any does."""
    for origin in _origins(case, name):
        if origin.kind in (Setter.PYTHON, Setter.OPENING, Setter.KERAS3):
            return origin
    # It may unset the variable, or repeat the value that it has anyway.
    own = case.session.opening if case.session and case.session.own_opening else ()
    changes = re.compile(rf"setenv\(.*\b{re.escape(name)}\b", re.DOTALL)
    return Origin(Setter.OPENING) if any(map(changes.search, own)) else None


def _origins(case: Facts, name: str) -> tuple[Origin, ...]:
    variable = case.variable(name)
    return variable.origins if variable else ()


def _is_locked(case: Facts, name: str) -> bool:
    locks = case.locks
    if locks is None:
        return False
    if name.startswith(("RETICULATE_", "PYTHON")) or name.endswith("_PYTHON"):
        return True
    if name.startswith("KERAS_"):
        return locks.keras_backend is not None
    read_at_import = name != "JAX_PLATFORMS" and name.startswith(
        ("CUDA_ROOT", "JAX_", "PYTORCH_", LEGACY_KERAS)
    )
    return case.started.platform is not None or (case.imported and read_at_import)


def drop_entry(case: Facts, name: str, *entries: str, first: Sequence[str] = ()) -> tuple[Fix, ...]:
    """Take entries out of a path list and keep the others.

    Other programs need a system folder, so that stays, and the folders in `first` go ahead of it.
    """
    variable = case.variable(name)
    if variable is None:
        return ()
    entries = tuple(dict.fromkeys(entries))
    if system := [entry for entry in entries if is_system_folder(entry)]:
        return (
            put_first(case, name, first)
            if first
            else (
                Fix(f"Other programs need {system[0]} on {name}. Put the right folder before it."),
            )
        )
    dropped = {entry.rstrip("/") for entry in entries}
    kept = [entry for entry in case.entries(name) if entry.rstrip("/") not in dropped]
    what = listed(entry or "the empty entry (the working directory)" for entry in entries)
    summary = f"Take {what} off {name}." + (" This keeps your other entries." if any(kept) else "")
    value = case.paths.pathsep.join(kept) if any(kept) else None
    goal = Goal(name, dropped=entries) if name in PATH_LISTS else Goal(name, value)
    origins = [origin for origin in variable.origins if origin.entry in (*entries, None)]
    by_hand = variable_fix(case, name, value, summary)
    if by_module := unloading(case, origins):
        return *by_module, by_hand
    return by_hand, *_lasting(case, origins, goal)


def put_first(case: Facts, name: str, folders: Sequence[str]) -> tuple[Fix, ...]:
    folders = list(dict.fromkeys(folders))
    others = [entry for entry in case.entries(name) if entry not in folders]
    summary = f"Put {listed(folders)} first on {name}. This keeps your other entries."
    return (variable_fix(case, name, case.paths.pathsep.join((*folders, *others)), summary),)


def search_too(case: Facts, *folders: str) -> Fix:
    path = ":".join(filter(None, (case.value("LD_LIBRARY_PATH"), *folders)))
    which = "those folders" if folders[1:] else "that folder"
    return variable_fix(case, "LD_LIBRARY_PATH", path, f"Add {which} to LD_LIBRARY_PATH.")


def load_first(case: Facts, paths: Sequence[str], taken: bool = False) -> Fix:
    """In R. `taken`: the process has another copy already."""
    too_late = taken or case.started.platform
    return Fix(
        f"Load the copy that came with {case.label}.",
        (Action(Do.PRELOAD, values=tuple(paths)),),
        When.RESTART if too_late else When.NOW,
    )


def _lasting(case: Facts, origins: Sequence[Origin], goal: Goal) -> list[Fix]:
    lines = by_line(origin for origin in origins if origin.kind == Setter.FILE)
    if any(origin.kind == Setter.MODULE for origin in origins):
        return [Fix("To make it last, repeat that after `module load`.", when=When.LASTING)]
    if theirs := [
        origin.path for origin in origins if origin.kind == Setter.FILE and not origin.own
    ]:
        in_r = case.session and goal.name not in LOADER_VARIABLES
        file = "your .Rprofile" if in_r else "your shell's own start-up file"
        summary = f"{theirs[0]} is not yours. To make it last, put that line at the end of {file}."
        return [Fix(summary, when=When.LASTING, goal=goal)]
    if not lines:
        again = "If a line of your script sets it, change that too, or it will undo the fix."
        in_script = any(origin.kind == Setter.SESSION for origin in origins)
        return [Fix(again, when=When.LASTING)] if in_script else _in_registry(origins, goal)
    what = (
        f"{'remove' if goal.value is None else 'correct'} the line{'s' if len(lines) > 1 else ''}"
    )
    places = listed(place(group[0]) for group in lines.values())
    summary = f"To make it last, {'remove that entry' if goal.dropped else what} at {places}."
    if any(path.endswith("fish_variables") for path, _ in lines):
        summary = (
            f"fish has stored it. To make the fix last, run `set -Ue {goal.name}`, and remove any "
            "line that sets it with `set -U`."
        )
    edits = (
        Action(Do.EDIT, path, (str(line), group[0].text or "", new))
        for (path, line), group in lines.items()
        if (new := rewritten(group, goal)) is not None
    )
    return [Fix(summary, tuple(edits), When.LASTING, goal=goal)]


def _in_registry(origins: Sequence[Origin], goal: Goal) -> list[Fix]:
    scopes = sorted({REGISTRY_KEYS[o.path] for o in origins if o.path in REGISTRY_KEYS})
    if not scopes:
        return []
    if goal.value is not None:
        scopes = ["User"]  # which outranks the machine's, and needs no administrator
    rights = " as an administrator" if "Machine" in scopes else ""
    if goal.dropped:  # a command would flatten the %NAME%s in the other entries
        where = f'under "Edit environment variables" in the Start menu{rights}'
        summary = f"To make it last, remove that entry {where}, then sign in again."
        return [Fix(summary, when=When.LASTING, goal=goal)]
    quote = SHELLS["powershell"].quote
    value = "$null" if goal.value is None else quote(goal.value)
    lines = tuple(
        f"[Environment]::SetEnvironmentVariable({quote(goal.name)}, {value}, '{scope}')"
        for scope in scopes
    )
    summary = f"To make it last, run this in PowerShell{rights}, then sign in again."
    return [Fix(summary, (Action(Do.SHELL, values=lines),), When.LASTING, goal=goal)]


def best_first(fixes: Sequence[Fix]) -> tuple[Fix, ...]:
    """In the order of their trials' results. A useless one never leads, nor is made to last."""
    useless = {a.name for fix in fixes if fix.verified is False for a in fix.actions}
    kept = [fix for fix in fixes if not (fix.goal and fix.goal.name in useless)]
    kept.sort(key=lambda fix: {True: 0, None: 1, False: 2}[fix.verified])
    if kept and kept[0].verified is False:
        kept.insert(
            0,
            Fix("Ask for help, as no fix that jaxcheck tried worked. Attach this report as JSON."),
        )
    return tuple(kept)


def package_fix(case: Facts, summary: str, *actions: Action) -> Fix:
    loaded = case.locks and (case.imported or (case.session and case.session.managed))
    return Fix(summary, actions, When.RESTART if loaded else When.NOW)


def install(case: Facts, summary: str, *requirements: str) -> Fix:
    """One more backend would bring NVIDIA packages of its own, over those that `build` chose."""
    names = [package.name for package in case.installed.packages]
    had = {None, *map(backend_in, names)}
    is_ours = case.python and case.python.built_by_jaxcheck
    adds_one = any(backend_in(line) not in had for line in requirements)
    if is_ours and adds_one and any(name.startswith("nvidia-") for name in names):
        return build_fix(case, "Build one whose NVIDIA packages suit it too.", requirements)
    return package_fix(case, summary, Action(Do.INSTALL, values=requirements))


def reinstall(case: Facts, summary: str, packages: Sequence[Package]) -> Fix:
    pins = tuple(f"{package.name}=={package.version}" for package in packages)
    return package_fix(case, summary, Action(Do.REINSTALL, values=pins))


def options_in(values: Sequence[str]) -> list[str]:
    """Those of an installer's arguments that are no requirement."""
    return [value for value in values if value.startswith("-")]


def requiring(values: Sequence[str]) -> list[str]:
    """R lines. py_require() takes no options, so uv is told of an index as keras3 tells it."""
    options = options_in(values)
    indexes = (option.partition("index-url=")[2] for option in options)
    return [
        *(
            f'Sys.setenv(UV_INDEX = trimws(paste({r_string(index)}, Sys.getenv("UV_INDEX"))))'
            for index in filter(None, indexes)
        ),
        f"reticulate::py_require({r_vector([v for v in values if v not in options])})",
    ]


def build_fix(case: Facts, summary: str | None = None, beside: Sequence[str] = ()) -> Fix:
    """What an earlier build or py_require() was asked for goes along. The latter, less backends."""
    python = case.python or Interpreter("")
    is_guessed = python.failure and case.options.backend not in BACKENDS
    first = [case.backend] if case.knows_backend and not (is_guessed and python.built_for) else []
    backends = dict.fromkeys((*first, *python.built_for, *filter(None, map(backend_in, beside))))
    own = case.session.own_requirements if case.session else ()
    added = (line for line in (*own, *beside) if not backend_in(line))
    extras = dict.fromkeys((*python.built_with, *added))
    action = Action(Do.BUILD, ",".join(backends), tuple(extras))
    summary = summary or f"Build an environment for {case.label}, and use that one."
    return Fix(summary, (action,))


def build_for_all(case: Facts) -> Fix:
    """For frameworks that are installed together, and want different packages of NVIDIA's."""
    installed = [package.name for package in case.installed.packages if backend_in(package.name)]
    summary = "Build one environment whose NVIDIA packages suit all of your backends."
    is_ours = case.python and case.python.built_for  # its TensorFlow may be there only for data
    return build_fix(case, summary, () if is_ours else installed)


def longer_wait(case: Facts) -> Fix:
    option = "diagnose(timeout = 600)" if case.session else "--timeout 600"
    return Fix(f"If this machine is merely slow, wait longer: {option}")


def root_fix(summary: str, command: str | None = None) -> Fix:
    return shell_fix(summary, command)._replace(needs_root=True)


def with_request(title: str, fixes: Sequence[Fix], host: Host) -> tuple[Fix, ...]:
    """Users of a cluster hardly ever have root, so there the message comes before the fix."""
    index = next((i for i, fix in enumerate(fixes) if fix.needs_root), None)
    if index is None or (host.root and not host.container):
        return tuple(fixes)
    fix = fixes[index]
    where = f"On {host.name}" if host.name and not host.container else "On the machine that I use"
    command = "".join(f" ({value})" for action in fix.actions for value in action.values)
    request = Fix(
        f'Without root, send this to your administrator: "{where}: {title}. Could you do this? '
        f'{fix.summary}{command}"'
    )
    index += not host.slurm or host.root
    return (*fixes[:index], request, *fixes[index:])
