"""Make fixes last. Each variable's lines are all changed, with proof, or all left to the user."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping

from jaxcheck.model.fix import Action, Do, Fix, Goal
from jaxcheck.model.kinds import Setter
from jaxcheck.model.quoting import printable
from jaxcheck.model.redaction import HIDDEN, may_show, without_credentials
from jaxcheck.model.shells import dialect
from jaxcheck.model.snapshot import Origin, Session, Snapshot
from jaxcheck.model.subject import Subject
from jaxcheck.system.children import Children
from jaxcheck.system.files import decode, read_bytes, read_text
from jaxcheck.system.origins.shell_reader import Assignment
from jaxcheck.system.origins.startup_files import StartupFiles, gives
from jaxcheck.system.origins.statements import SWITCHED_OFF, by_line, rewritten

from .commands import spell
from .proof import Parsers, UnprovenError, check_values, place_of
from .rewriting import free_name, read_own_file, replaced, write_atomically

MARK = "# jaxcheck: "


def goals_of(fixes: Iterable[Fix]) -> list[Goal]:
    """One for each variable: two findings may each want an entry off the same line."""
    goals: dict[str, Goal] = {}
    for goal in (fix.goal for fix in fixes if fix.goal):
        earlier = goals.get(goal.name, goal).dropped if goal.dropped else ()
        goals[goal.name] = goal._replace(dropped=tuple(dict.fromkeys((*earlier, *goal.dropped))))
    return list(goals.values())


class Edits:
    """The changes that bring about these goals. Nothing is written before `apply()`."""

    def __init__(self, subject: Subject, snapshot: Snapshot, goals: Iterable[Goal]) -> None:
        self.subject = subject
        self.snapshot = snapshot
        self._shell = dialect(snapshot.host.shell)
        self.refusals: list[str] = []
        self._old: dict[str, bytes] = {}  # by real path
        self._new: dict[str, bytes] = {}
        self._hidden: set[str] = set()
        with Children() as children:
            for goal in goals:
                self._plan(goal, Parsers(subject, children))

    def _files(self, contents: Mapping[str, bytes], watched: str | None = None) -> StartupFiles:
        def read(path: str) -> str:
            real = os.path.realpath(path)
            return decode(contents[real]) if real in contents else read_text(path)

        return StartupFiles(self.subject, self.snapshot, read, watched)

    def _plan(self, goal: Goal, parsers: Parsers) -> None:
        value = self.subject.child_env().get(goal.name)
        files = self._files(self._new, goal.name)
        if value is None:
            return
        origins = files.origins(goal.name, value)
        # A proof's caution may lose sight of a line that the report has blamed.
        known = {origin.entry for origin in origins if origin.kind == Setter.FILE}
        blamed = self._files(self._new).origins(goal.name, value)
        origins += tuple(o._replace(certain=False) for o in blamed if o.entry not in known)
        lines = by_line(
            o for o in origins if o.kind == Setter.FILE and o.entry in (*goal.dropped, None)
        )
        if not lines:
            return
        if not may_show(goal.name, value) and goal.name not in (
            a.name for a in self.snapshot.accepted
        ):
            self._hidden.add(value)
        try:
            self._new = self._proven(goal, files, lines, parsers, value)
        except (UnprovenError, OSError) as error:
            places = ", ".join(f"{path}:{line}" for path, line in lines)
            advice = self._advice(goal, lines, files)
            self.refusals.append(
                self._shown([f"Left {goal.name} alone at {places}: {error}.", *advice, ""])
            )

    def _proven(
        self,
        goal: Goal,
        files: StartupFiles,
        lines: Mapping[tuple[str, int], list[Origin]],
        parsers: Parsers,
        value: str,
    ) -> dict[str, bytes]:
        before = self._start_ups(files, goal.name)
        known = {place_of(a): a for start in reversed(before) for a in start if a.name == goal.name}
        contents = dict(self._new)
        changed: dict[tuple[str, str], dict[int, bool]] = {}
        for (path, line), origins in lines.items():
            real, statement = os.path.realpath(path), rewritten(origins, goal)
            assignment = known.get((real, line))
            if statement is None or assignment is None or assignment.text is None:
                raise UnprovenError(f"line {line} is more than a plain assignment of a known value")
            if statement == SWITCHED_OFF and goal.dropped:
                statement = _keeping_export(assignment, before)
            if real not in self._old:
                self._old[real] = read_own_file(real)
            # A shell takes a carriage return for part of the value.
            drop_return = value.endswith("\r") and statement != SWITCHED_OFF
            new = statement or MARK + assignment.text
            data = contents.get(real, self._old[real])
            contents[real] = replaced(data, line, assignment.text, new, drop_return)
            changed.setdefault((real, assignment.language), {})[line] = statement == SWITCHED_OFF
        edited = {(real, line) for (real, _), numbers in changed.items() for line in numbers}
        after = self._start_ups(self._files(contents, goal.name), goal.name)
        for index, (old, now) in enumerate(zip(before, after)):
            if index == 0 or edited & set(map(place_of, old)):
                check_values(goal, value, old, now, edited)
        for (real, language), numbers in changed.items():
            old_text = decode(self._new.get(real, self._old[real]))
            parsers.check_structure(language, old_text, decode(contents[real]), numbers)
        return contents

    def _start_ups(self, files: StartupFiles, name: str) -> list[list[Assignment]]:
        """What runs on the way to this process, then what each other shell would run."""
        own, *others = files.login
        if self.subject.session is None and "R_HOME" not in self.subject.env:
            return [own, *others]
        launched = self.subject.launch_env.get(name)
        if launched is None:  # no shell's files came before this R
            return [files.in_r]
        explained = (
            name in ("PATH", "PYTHONPATH")
            or name.startswith("LD_")
            or any(
                a.name == name and gives(a.value or "", launched, False)
                for start in self._files({}).login
                for a in start
            )
        )
        inherited = [Assignment(name, launched, "the program that started R", 0)]
        if self.subject.session and not explained:
            own = [*inherited, *own]
        return [[*own, *files.in_r], *others]

    def _advice(
        self, goal: Goal, lines: Mapping[tuple[str, int], list[Origin]], files: StartupFiles
    ) -> list[str]:
        if goal.dropped and not all(origins[0].own for origins in lines.values()):
            return ["Instead, put the fix above at the end of your shell's own start-up file."]
        if goal.dropped:
            advice = [f"Instead, delete {' and '.join(goal.dropped)} by hand, and keep the rest."]
            proposals = ((line, rewritten(origins, goal)) for (_, line), origins in lines.items())
            return advice + [f"  Line {n} would then be: {new}" for n, new in proposals if new]
        in_r = any(assignment.path == path for assignment in files.in_r for path, _ in lines)
        action = (
            Action(Do.UNSET, goal.name)
            if goal.value is None
            else Action(Do.SET, goal.name, (goal.value,))
        )
        where = self.snapshot._replace(session=Session() if in_r else None)
        command = spell(Fix("", (action,)), where).command
        file = "your .Rprofile" if in_r else self._shell.start_up
        if goal.value is None and where.host.shell == "fish" and not in_r:
            command = f"set -Ue {goal.name}; set -ge {goal.name}"
        if command is None:
            return ["Instead, correct it by hand."]
        return [f"Instead, add this line at the end of {file}:", f"  {command}"]

    def _shown(self, lines: Iterable[str]) -> str:
        text = without_credentials("\n".join(map(printable, lines)))
        for value in filter(None, self._hidden):
            text = text.replace(printable(value), HIDDEN)
        return text

    def diffs(self) -> list[str]:
        diffs = []
        for path, new in self._new.items():
            rows = [f"--- {path}", f"+++ {path}"]
            pairs = zip(*(decode(data).split("\n") for data in (self._old[path], new)))
            for number, (was, will) in enumerate(pairs, 1):
                if was != will:
                    rows += [f"@@ -{number} +{number} @@", f"-{was}", f"+{will}"]
            diffs.append(self._shown(rows))
        return diffs

    def apply(self) -> list[str]:
        """What happened, and how to undo it."""
        for path in self._new:
            if read_bytes(path) != self._old[path]:
                return [printable(f"Nothing was changed: {path} has changed since it was read.")]
        backups = {path: self._backup_of(path) for path in self._new}
        for path, backup in backups.items():
            os.makedirs(os.path.dirname(backup), 0o700, exist_ok=True)
            write_atomically(backup, self._old[path], os.stat(path))
        for path, data in self._new.items():  # writing at the real path keeps a symlink a symlink
            write_atomically(path, data, os.stat(path))
        return [
            printable(f"Changed {path}. To undo: {self._shell.line(('cp', backup, path))}")
            for path, backup in backups.items()
        ] + (
            ["This counts from the next login. For this shell, paste the fix above."]
            if self.subject.session is None
            else []
        )

    def _backup_of(self, path: str) -> str:
        """Beside the file, unless it would be loaded there, and so undo the fix."""
        stem = f"{path}.jaxcheck-backup"
        files = self._files({})
        if files.would_load(stem):
            state = self.subject.env.get("XDG_STATE_HOME") or f"{files.home}/.local/state"
            stem = os.path.join(state, "jaxcheck", stem.strip("/").replace("/", "%"))
        return free_name(stem)


def _keeping_export(assignment: Assignment, start_ups: list[list[Assignment]]) -> str:
    """The line that adds only a bad entry may still be what exports the others."""
    others = (a for start in start_ups for a in start if a.name == assignment.name)
    if not assignment.exported or all(a.exported for a in others):
        return SWITCHED_OFF
    if assignment.language not in ("bash", "zsh"):
        raise UnprovenError("that line also exports the other entries")
    return f"export {assignment.name}"
