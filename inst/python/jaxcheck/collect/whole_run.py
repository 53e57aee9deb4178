"""Run all of the script in a child, and note where it was when it ended."""

from __future__ import annotations

import json
import os
import re
import time
from typing import Any

from jaxcheck.model.encoding import text_of
from jaxcheck.model.kinds import Outcome
from jaxcheck.model.progress import Printed, Progress
from jaxcheck.model.redaction import hider, private_values
from jaxcheck.model.script import Run, Script
from jaxcheck.model.subject import Subject
from jaxcheck.probe.process import mapped_libraries
from jaxcheck.probe.script_files import LARGEST_NOTEBOOK
from jaxcheck.records.matching import find_messages
from jaxcheck.records.messages import Mention
from jaxcheck.system.children import Children, Result, describe_exit
from jaxcheck.system.files import read_bytes, read_text
from jaxcheck.system.probing import CORE, VERSION_MARK, new_file, probe_arguments

from .script import is_in_r

RUNNING = "JAXCHECK_RUNNING"  # so that a script that asks for its own run does not loop
_FRAME = re.compile(r'(?m)^ *File "([^"\n]+)", line (\d+),? in (\S+)')
_MOST_FRAMES, _MOST_LIBRARIES, _LAST_LINES = 30, 400, 200


def run_whole(
    subject: Subject, script: Script, known: list[Mention], children: Children, progress: Progress
) -> Run | None:
    in_python = not is_in_r(script.path)
    if RUNNING in subject.env or not subject.run_seconds or (in_python and not subject.python):
        return None
    journal, frames = (new_file(children.scratch, name) for name in ("journal", "frames"))
    plan = {"path": script.path, "seconds": subject.run_seconds, "in_python": in_python}
    plan.update(journal=journal, frames=frames, core=os.path.dirname(CORE))
    command = [word.replace("rehearse.R", "run-script.R") for word in subject.r_command]
    command = [subject.python or "", "-u", *probe_arguments("run_script")] if in_python else command
    given = (b"" if in_python else subject.r_input) + json.dumps(plan).encode() + b"\n"
    deadline, libraries = time.monotonic() + subject.run_seconds, dict[str, None]()

    def watch(pid: int) -> None:
        libraries.update(dict.fromkeys(mapped_libraries(pid)))

    progress("running your script")
    result = children.run(
        command,
        {**subject.child_env(), RUNNING: "1"},
        subject.cwd,
        lambda: time.monotonic() > deadline,
        given,
        on_line=lambda line: None if line.startswith(VERSION_MARK) else progress(Printed(line)),
        on_poll=watch,
    )
    facts: dict[str, Any] = {}
    noted: list[str] = []
    for entry in (read_bytes(journal, 64 << 20) or b"").split(b"\n")[:-1]:
        facts.update(event := json.loads(text_of(entry)))
        noted += event.get("mapped", ())
    facts["libraries"] = list(dict.fromkeys((*noted, *libraries)))
    return _account(subject, script, known, result, facts, read_text(frames))


def _account(
    subject: Subject,
    script: Script,
    known: list[Mention],
    result: Result,
    facts: dict[str, Any],
    dumped: str,
) -> Run:
    if result.status == 0:
        return Run(Outcome.PASSED)
    if result.status is None and result.started:
        outcome, detail = Outcome.TIMEOUT, f"{subject.run_seconds:g} s"
    elif "error" in facts or result.status is None or 0 < result.status < 128:
        said = f"It ended with {describe_exit(result.status)}." if result.status else result.output
        outcome, detail = Outcome.RAISED, facts.get("error") or said
    else:
        outcome, detail = Outcome.CRASHED, describe_exit(result.status)
    own = {re.sub(r":cell \d+$", "", line.path) for line in script.lines} | {script.path}
    # faulthandler lists the innermost first, and the main thread last.
    threads = filter(None, map(_FRAME.findall, reversed(dumped.split("\n\n"))))
    stack = _FRAME.findall(facts.get("frames", "")) or next(threads, [])[::-1]
    stack = [frame for frame in stack if not frame[0].startswith((CORE, "<"))]
    inner = [f"{path}:{line}" for path, line, _ in stack if path.startswith(tuple(own))]
    # An error may repeat any text of the script.
    texts = (read_text(path, LARGEST_NOTEBOOK).replace('\\"', '"') for path in own)
    hide, censor = hider(private_values({}, texts)), subject.censor()
    lines = f"{result.output}\n{detail}".splitlines()[-_LAST_LINES:]
    messages = find_messages(lines, known) if outcome != Outcome.TIMEOUT else ()
    return Run(
        outcome,
        inner[-1] if inner else facts.get("place"),
        "\n".join(line[:300] for line in censor(hide(detail)).strip().splitlines()[:6]),
        tuple(f"{path}:{line} in {name}" for path, line, name in stack[-_MOST_FRAMES:]),
        tuple(path for path in facts["libraries"] if "lib-dynload" not in path)[-_MOST_LIBRARIES:],
        tuple(message._replace(line=censor(hide(message.line))) for message in messages),
    )
