"""Make a fix last, by changing the one line of the user's own file that set a variable."""

from __future__ import annotations

import contextlib
import os
import re
import stat
import tempfile
from collections.abc import Iterable
from typing import NamedTuple

from ..collect.files import SIZE_LIMIT, encoding_of, read_bytes
from ..render.quoting import printable, shell_word
from ..report import Action, Finding

MARK = "# jaxcheck: "


class Edit(NamedTuple):
    path: str
    line: int
    old: str
    new: str


class EditRefusedError(Exception):
    pass


def edit_of(action: Action) -> Edit:
    line, old, new = action.values
    return Edit(action.name, int(line), old, new or MARK + old)


def edits_for(findings: Iterable[Finding]) -> list[Edit]:
    """Only where a trial has not shown the change to be useless."""
    edits = [
        edit_of(action)
        for finding in findings
        if finding.severity != "note" and finding.fixes and not _failed(finding)
        for fix in finding.fixes
        for action in fix.actions
        if action.kind == "edit"
    ]
    return list({(os.path.realpath(edit.path), edit.line): edit for edit in edits}.values())


def _failed(finding: Finding) -> bool:
    tried = [fix.verified for fix in finding.fixes if fix.trial]
    return bool(tried) and all(verified is False for verified in tried)


def diff(edit: Edit) -> str:
    lines = (
        f"--- {edit.path}",
        f"+++ {edit.path}",
        f"@@ -{edit.line} +{edit.line} @@",
        f"-{edit.old}",
        f"+{edit.new}",
    )
    return "\n".join(map(printable, lines))


def _edited(edit: Edit) -> tuple[bytes, bytes]:
    """The file as it is and as it would be, with every other byte the same."""
    real = os.path.realpath(edit.path)
    data = read_bytes(real, SIZE_LIMIT + 1)
    if data is None or len(data) > SIZE_LIMIT:
        raise EditRefusedError("it cannot be read, or is over 1 MiB")
    facts = os.stat(real)
    if (
        hasattr(os, "geteuid")
        and facts.st_uid != os.geteuid()
        or real.startswith(("/etc/", "/usr/"))
    ):
        raise EditRefusedError("it is not your own file")
    if not facts.st_mode & stat.S_IWUSR or not os.access(os.path.dirname(real), os.W_OK):
        raise EditRefusedError("it is read-only")
    if facts.st_nlink > 1:
        raise EditRefusedError("it has other names (hard links), which would keep the old text")
    encoding = encoding_of(data)
    errors = "surrogateescape" if encoding == "utf-8" else "surrogatepass"
    try:
        text = data.decode(encoding, errors)
    except UnicodeError as error:
        raise EditRefusedError("its encoding is damaged") from error
    mark = "\ufeff" if text.startswith("\ufeff") else ""
    pieces = re.split(r"(\r?\n)" if "\n" in text else r"(\r)", text[len(mark) :])
    index = 2 * (edit.line - 1)
    line = pieces[index] if index < len(pieces) else None
    if line not in (edit.old, edit.new):
        raise EditRefusedError(f"line {edit.line} has changed since it was read")
    if line == edit.old and edit.new.startswith(MARK) and _is_a_whole_block(pieces[::2], edit.line):
        raise EditRefusedError(f"line {edit.line} is all that its block holds")
    pieces[index] = edit.new
    return data, (mark + "".join(pieces)).encode(encoding, errors)


def _is_a_whole_block(lines: list[str], number: int) -> bool:
    """A shell rejects an empty `if`, and R's `if` would take the next line instead."""
    code = [line.split(" #")[0].strip() for line in lines[: number - 1]]
    previous = next((line for line in reversed(code) if line and not line.startswith("#")), "")
    return bool(re.search(r"(\b(then|else|do)|[{(|&\\]|^if\s*\(.*\))$", previous))


def obstacle(edit: Edit) -> str | None:
    """Why this edit cannot be made, or need not be."""
    try:
        before, after = _edited(edit)
    except (EditRefusedError, OSError) as error:
        return printable(f"Left {edit.path} alone: {error}.")
    return printable(f"{edit.path}:{edit.line} is already changed.") if before == after else None


def apply(edit: Edit) -> str:
    """Returns what happened, and how to undo it."""
    if reason := obstacle(edit):
        return reason
    real = os.path.realpath(edit.path)  # writing there keeps a symlink a symlink
    before, after = _edited(edit)
    names = (f"{real}.jaxcheck-backup" + (f"-{n}" if n else "") for n in range(1000))
    backup = next(name for name in names if not os.path.lexists(name))
    facts = os.stat(real)
    _write_atomically(backup, before, facts)
    _write_atomically(real, after, facts)
    return printable(
        f"Changed {edit.path}:{edit.line}. To undo: cp {shell_word(backup)} {shell_word(real)}"
    )


def _write_atomically(path: str, data: bytes, like: os.stat_result) -> None:
    handle, scratch = tempfile.mkstemp(prefix=".jaxcheck-", dir=os.path.dirname(path))
    try:
        with os.fdopen(handle, "wb") as file:
            file.write(data)
            file.flush()
            os.fsync(handle)
        with contextlib.suppress(OSError, AttributeError):
            os.chown(scratch, -1, like.st_gid)
        os.chmod(scratch, stat.S_IMODE(like.st_mode))
        os.replace(scratch, path)
    finally:
        with contextlib.suppress(FileNotFoundError):
            os.unlink(scratch)
