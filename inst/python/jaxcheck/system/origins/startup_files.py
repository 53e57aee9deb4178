"""Which line of which file set a variable. Files are read, never run."""

from __future__ import annotations

import fnmatch
import functools
import glob
import os
import re
from collections.abc import Callable, Iterable

from jaxcheck.model.kinds import Setter
from jaxcheck.model.snapshot import Origin, Snapshot
from jaxcheck.model.subject import Subject
from jaxcheck.model.variables import PATH_LISTS, entries_of
from jaxcheck.system.files import files_in, is_own, read_text

from . import config_files, registry, renv
from .modulefiles import loaded_modules, read_modulefile
from .shell_reader import LOADS, UNFOLLOWED, Assignment, ShellReader
from .shell_syntax import EARLIER, UNKNOWN
from .statements import written_entries

MOST_ORIGINS = 50


class StartupFiles:
    def __init__(
        self,
        subject: Subject,
        snapshot: Snapshot,
        read: Callable[[str], str] = read_text,
        watched: str | None = None,
    ) -> None:
        self.subject = subject
        self.snapshot = snapshot
        self.read = read
        self.watched = watched
        self.env = subject.env
        self.home = subject.env.get("HOME") or registry.documents_folder() or "/nonexistent"
        self._readers: list[ShellReader] = []
        self._modules = loaded_modules(self.env)

    def origins(self, name: str, value: str) -> tuple[Origin, ...]:
        """Files are blamed only for the value that the variable really has."""
        return tuple(map(self._with_owner, self._origins(name, value)))

    def _with_owner(self, origin: Origin) -> Origin:
        if origin.path is None:
            return origin
        module = self._modules.get(origin.path)
        origin = origin._replace(own=is_own(origin.path))
        if module is None:
            return origin
        names = LOADS + module, LOADS + module.rpartition("/")[0]
        loads = [a for a in self.login[0] if a.name in names and is_own(a.path)]
        loaded_at = f"{loads[-1].path}:{loads[-1].line}" if loads else None
        return origin._replace(kind=Setter.MODULE, module=module, loaded_at=loaded_at)

    def _origins(self, name: str, value: str) -> tuple[Origin, ...]:
        in_r = self.subject.session is not None
        if name in PATH_LISTS:
            sources = [(Setter.FILE, self.login)]
            if in_r and not name.startswith("LD_"):
                sources.insert(0, (Setter.FILE, [self.in_r]))
            return tuple(
                origin
                for entry in dict.fromkeys(entries_of(name, value))
                for origin in _matching(sources, name, entry, entry)
            ) + registry.in_registry(name, value, self.env)
        by_renv = in_r and name == "RETICULATE_PYTHON" and self.env.get("RENV_PYTHON") == value
        if by_renv and (lockfile := renv.python_in_lockfile(self.subject)):
            return (lockfile,)
        inherited = self.subject.launch_env.get(name) == value
        started_by_r = in_r or "R_HOME" in self.env
        sources = [(Setter.FILE if started_by_r else Setter.OTHER_FILE, [self.in_r])]
        sources.insert(
            0 if inherited and not in_r else 1, (Setter.FILE, self.login if inherited else [])
        )
        found = _matching(sources, name, value, None) or registry.in_registry(name, value, self.env)
        return found if found or inherited else (Origin(Setter.SESSION),)

    def would_load(self, path: str) -> bool:
        """Whether a new file here might be run at the next login."""
        unfollowed = any(a.name == UNFOLLOWED for start in self.login for a in start)
        patterns = [pattern for reader in self._readers for pattern in reader.patterns]
        folder = os.path.realpath(os.path.dirname(path))
        return (
            unfollowed
            or folder.endswith(".d")
            or any(
                fnmatch.fnmatch(os.path.basename(path), os.path.basename(pattern))
                and folder in map(os.path.realpath, glob.glob(os.path.dirname(pattern)))
                for pattern in patterns
            )
        )

    def _reader(self, shell: str) -> ShellReader:
        self._readers.append(ShellReader(self.env, shell, self.read, self.watched))
        return self._readers[-1]

    def python_origin(self, name: str, value: str = "") -> Origin | None:
        """A line of Python's own start-up code that names the variable or its config option."""
        mention = re.compile(
            rf"^[^#\n]*\b{re.escape(name)}\b.*{re.escape(value)}", re.MULTILINE | re.IGNORECASE
        )
        for path, text in self._python_start_up.items():
            if match := mention.search(text):
                return Origin(
                    Setter.PYTHON, path, text.count("\n", 0, match.end()) + 1, own=is_own(path)
                )
        return None

    @functools.cached_property
    def _python_start_up(self) -> dict[str, str]:
        python = self.snapshot.python
        if python is None:
            return {}
        paths = [python.modules.get(module, "") for module in ("usercustomize", "sitecustomize")]
        paths += [path for folder in python.search_path[1:] for path in files_in(folder, ".pth")]
        return {path: read_text(path) for path in paths}

    @functools.cached_property
    def login(self) -> list[list[Assignment]]:
        """What each shell would assign, the user's own shell first."""
        env, home = self.env, self.home
        config = env.get("XDG_CONFIG_HOME") or f"{home}/.config"
        pair_files = ["/etc/environment", *files_in("/etc/environment.d", ".conf")]
        pair_files += [*files_in(f"{config}/environment.d", ".conf"), f"{home}/.pam_environment"]
        before = [a for path in pair_files for a in config_files.read_pairs(path, env, self.read)]
        after = self._activation()
        shells = sorted(
            ("bash", "zsh", "fish", "tcsh"), key=lambda s: s != self.snapshot.host.shell
        )
        own, *others = (self._shell(shell, config) for shell in shells)
        return [[*before, *own, *after], *others]

    def _shell(self, shell: str, config: str) -> list[Assignment]:
        home, zdot = self.home, self.env.get("ZDOTDIR") or self.home
        reader = self._reader(shell)
        if shell == "bash":
            names = (".bash_profile", ".bash_login", ".profile", ".bashrc", ".xsessionrc")
            paths = ["/etc/profile", *files_in("/etc/profile.d", ".sh"), "/etc/bash.bashrc"]
            paths += ["/etc/bashrc", *(f"{home}/{name}" for name in names)]
            paths.append(self.env.get("BASH_ENV", ""))
        elif shell == "zsh":
            paths = [f"{home}/.zshenv"]
            for name in ("zshenv", "zprofile", "zshrc", "zlogin"):
                paths += [f"/etc/{name}", f"/etc/zsh/{name}", f"{zdot}/.{name}"]
            paths += files_in(self.env.get("ZSH_CUSTOM") or f"{home}/.oh-my-zsh/custom", ".zsh")
        elif shell == "tcsh":
            rc = ".tcshrc" if os.path.exists(f"{home}/.tcshrc") else ".cshrc"
            paths = ["/etc/csh.cshrc", "/etc/csh.login", *files_in("/etc/profile.d", ".csh")]
            paths += [f"{home}/{rc}", f"{home}/.login"]
        else:
            reader.assignments += config_files.read_fish_universal(f"{config}/fish/fish_variables")
            roots = (f"{config}/fish", "/etc/fish")
            paths = [path for root in roots for path in files_in(f"{root}/conf.d", ".fish")]
            paths += [f"{root}/config.fish" for root in reversed(roots)]
        for path in paths:
            reader.read(path)
        return reader.assignments

    def _activation(self) -> list[Assignment]:
        """Modules, conda, a venv and direnv, where they are active."""
        env = self.env
        reader = self._reader(self.snapshot.host.shell)
        suffix = {"fish": ".fish", "tcsh": ".csh"}.get(self.snapshot.host.shell, ".sh")
        for path, module in self._modules.items():
            reader.assignments += read_modulefile(path, module, env)
        prefix = self.snapshot.python.prefix if self.snapshot.python else ""
        for root in filter(
            None, dict.fromkeys((env.get("CONDA_PREFIX"), env.get("VIRTUAL_ENV"), prefix))
        ):
            start = len(reader.assignments)
            for path in (
                *files_in(f"{root}/etc/conda/env_vars.d", ".json"),
                f"{root}/conda-meta/state",
            ):
                reader.assignments += config_files.read_conda_state(path)
            scripts = [
                f"{root}/bin/activate{suffix.removesuffix('.sh')}",
                f"{root}/bin/postactivate",
            ]
            for path in (*files_in(f"{root}/etc/conda/activate.d", suffix), *scripts):
                reader.read(path)
            # An activation script calls `deactivate` first, whose `unset`s undo nothing here.
            reader.assignments[start:] = [
                a for a in reader.assignments[start:] if a.value is not None
            ]
        if direnv := env.get("DIRENV_DIR"):
            reader.read(os.path.join(direnv.removeprefix("-"), ".envrc"))
        return reader.assignments

    def r_file(self, variable: str, name: str) -> str:
        """R reads the project's file instead of the home directory's, where both exist."""
        cwd = self.subject.cwd
        folders = (self.subject.launch_env.get("PWD") or cwd, cwd, self.home)
        named = self.env.get(variable, "").replace("~", self.home, 1)
        return named or next(filter(os.path.isfile, (f"{f}/{name}" for f in folders)), "")

    @functools.cached_property
    def in_r(self) -> list[Assignment]:
        env = self.env
        etc = os.path.join(env.get("R_HOME", "/nonexistent"), "etc")
        launch = self.subject.launch_env
        environs = (
            env.get("R_ENVIRON") or f"{etc}/Renviron.site",
            self.r_file("R_ENVIRON_USER", ".Renviron"),
        )
        profiles = (
            env.get("R_PROFILE") or f"{etc}/Rprofile.site",
            self.r_file("R_PROFILE_USER", ".Rprofile"),
        )
        texts: dict[str, str] = {}

        def read(path: str) -> str:
            return texts.setdefault(path, self.read(path))

        found = [a for path in environs for a in config_files.read_renviron(path, launch, read)]
        found += [a for path in profiles for a in config_files.read_rprofile(path, read)]
        assigning = {(a.path, a.line) for a in found if a.name == self.watched}
        return found + [
            Assignment(f"${self.watched}", UNKNOWN, path, number)
            for path, text in texts.items()
            if self.watched
            for number, line in enumerate(text.split("\n"), 1)
            if re.match(rf"[^#]*\b{self.watched}\b", line) and (path, number) not in assigning
        ]


def _matching(
    sources: Iterable[tuple[Setter, list[list[Assignment]]]],
    name: str,
    value: str,
    entry: str | None,
) -> tuple[Origin, ...]:
    """Lines that give this value, the last to run first; else one line that might."""
    certain: dict[tuple[str, int], Origin] = {}
    possible: list[Origin] = []
    for kind, sequences in sources:
        for rank, sequence in enumerate(sequences):
            undone = False  # by a later line, which may or may not have run
            for assignment in (a for a in reversed(sequence) if a.name == name):
                _, assigned, path, line, text, *_ = assignment
                fit = assigned is not None and gives(assigned, value, entry is not None)
                if fit and not undone:
                    origin = Origin(kind, path, line, True, entry, text)
                    origin = origin if entry is None else _with_spelling(origin, assignment)
                    certain.setdefault((os.path.realpath(path), line), origin)
                elif fit is not False and (fit or rank == 0):
                    possible.append(Origin(kind, path, line, False, entry))
                undone = undone or (entry is None and fit is False)
    return tuple(certain.values())[:MOST_ORIGINS] or tuple(possible[:1])


def gives(assigned: str, value: str, is_entry: bool) -> bool | None:
    """True if the text gives the value, None if it may once its unknown parts are filled in."""
    assigned, value = assigned.replace(EARLIER, UNKNOWN), value.rstrip("\r")
    candidates = assigned.split(":") if is_entry else [assigned]
    if is_entry and value == "":  # `dir:$UNSET` leaves an empty entry
        return None if len(candidates) > 1 and {"", UNKNOWN} & set(candidates) else False
    if is_entry:
        candidates = [c for c in candidates if c.strip(UNKNOWN)]
        value = os.path.normpath(value)
    for candidate in candidates:
        exact = os.path.normpath(candidate.strip(UNKNOWN)) if is_entry else candidate
        if exact == value:
            return True
    return None if any(UNKNOWN in c and _may_give(c, value) for c in candidates) else False


def _may_give(pattern: str, value: str) -> bool:
    first, *middle, last = pattern.split(UNKNOWN)
    return value.startswith(first) and value.endswith(last) and all(p in value for p in middle)


def _with_spelling(origin: Origin, assignment: Assignment) -> Origin:
    added = [part for part in (assignment.value or "").replace(EARLIER, "").split(":") if part]
    written = written_entries(origin.text or "", assignment.name)
    spellings = (
        dict(zip(map(os.path.normpath, added), written)) if len(added) == len(written) else {}
    )
    spelt = spellings.get(os.path.normpath(origin.entry or ""))
    return origin._replace(alone=len(added) == 1, spelt=spelt)
