"""Runs uv, pip or conda, and shows how far they have got."""

from __future__ import annotations

import re
import time
from collections.abc import Mapping, Sequence

from jaxcheck.model.errors import InstallError
from jaxcheck.model.redaction import without_credentials
from jaxcheck.model.subject import Subject, changed
from jaxcheck.records.installer_failures import Failure, failure_in
from jaxcheck.system.children import Children

from .dialogue import Dialogue

LONGEST_SECONDS = 2.5 * 3600
# Each would send packages elsewhere, or hide those that are there. keras3 sets the last two.
_MISLEADING = (
    "PYTHONHOME", "PYTHONPATH", "VIRTUAL_ENV", "PIP_TARGET", "PIP_PREFIX", "PIP_ROOT", "UV_PYTHON",
    "UV_OVERRIDE", "UV_CONSTRAINT",
)  # fmt: skip
_PLAIN = {
    "PIP_USER": "0",
    "PIP_NO_INPUT": "1",
    "PIP_DISABLE_PIP_VERSION_CHECK": "1",
    "NO_COLOR": "1",
}
_LARGE_DOWNLOAD = re.compile(r"Downloading \S*?([\w.+-]+) \((\d\d+\.\d ?Mi?B|[\d.]+ ?Gi?B)\)")


def installer_env(subject: Subject) -> dict[str, str]:
    indexes = subject.env.get("UV_INDEX", "").split()
    kept = " ".join(index for index in indexes if "//download.pytorch.org/" not in index)
    changes = {**dict.fromkeys(_MISLEADING), **_PLAIN, "UV_INDEX": kept or None}
    return changed(subject.child_env(), changes)


class InstallerError(InstallError):
    """It failed on these packages, and might not on others."""


class Runner:
    def __init__(
        self, env: Mapping[str, str], cwd: str, children: Children, dialogue: Dialogue | None = None
    ) -> None:
        self.env = {**env, "TMPDIR": children.scratch}
        self.cwd = cwd
        self.children = children
        self.dialogue = dialogue
        self.seconds = LONGEST_SECONDS  # for one command

    def run(self, command: Sequence[str], given: str = "") -> str | Failure:
        """What it printed, if it succeeded."""
        deadline = time.monotonic() + self.seconds
        result = self.children.run(
            command,
            self.env,
            self.cwd,
            lambda: time.monotonic() > deadline,
            given.encode(errors="surrogateescape"),
            on_line=self._heard,
        )
        return result.output if result.status == 0 else failure_in(result.output)

    def must(self, command: Sequence[str]) -> None:
        if isinstance(outcome := self.run(command), Failure):
            outcome.raise_if_hopeless()
            raise InstallerError("uv said:", *outcome.last_words[-2:])

    def _heard(self, line: str) -> None:
        if self.dialogue is None:
            return
        if large := _LARGE_DOWNLOAD.search(line):
            self.dialogue.say(f"  downloading {re.split(r'-[0-9]', large[1])[0]} ({large[2]})")
        elif re.match(r"\s*(Download|Collecting|Install|Prepar|Link|Extract)", line):
            self.dialogue.progress(without_credentials(line.strip())[:200].lower())
