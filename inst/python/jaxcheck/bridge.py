"""The supervisor that R starts: `python -I -S bridge.py`.

The request is a line of its input. Its output is a line for each step, then a form feed and the
answer. Neither touches the disk. Variables travel in base64, since they need not be valid text.
A step in JSON is for the user: text to `say` or `echo`, a report to `show`, or a question to `ask`,
which R answers with y or n.
"""

from __future__ import annotations

import gc
import io
import json
import os
import queue
import signal
import sys
import threading
from base64 import b64decode
from typing import TYPE_CHECKING, Any

if __name__ == "__main__":  # -I keeps the package's parent off the path
    sys.path.insert(0, os.path.dirname(os.path.dirname(os.path.abspath(__file__))))
    gc.set_threshold(200_000)  # as the command does

from jaxcheck.api import (
    Report,
    checked,
    compare_reports,
    examine,
    explain_log,
    in_project,
    published,
    read_report,
)
from jaxcheck.frameworks.table import FRAMEWORKS
from jaxcheck.model.codec import decode, encode, map_text
from jaxcheck.model.encoding import text_of
from jaxcheck.model.errors import InstallError, UsageError
from jaxcheck.model.fix import Fix
from jaxcheck.model.kinds import Source
from jaxcheck.model.options import Options
from jaxcheck.model.progress import Printed
from jaxcheck.model.redaction import HIDDEN, may_show
from jaxcheck.model.report import Finding
from jaxcheck.model.script import Script
from jaxcheck.model.snapshot import Session, Snapshot
from jaxcheck.model.steps import Step
from jaxcheck.model.subject import Subject, changed, parse_environ
from jaxcheck.model.variables import READ_BY_C, is_relevant
from jaxcheck.system.children import exit_on_signals, spare_folders

if TYPE_CHECKING:
    from jaxcheck.envs.dialogue import Dialogue
    from jaxcheck.model import report as model

_replies: queue.SimpleQueue[bytes] = queue.SimpleQueue()

_READ_BY_PYTHON = ("JAX_", "XLA_", "KERAS_BACKEND", "KERAS_TORCH", "CUDA_ROOT", "TF_USE_LEGACY")


def main() -> None:
    exit_on_signals()
    signal.signal(signal.SIGINT, signal.default_int_handler)  # R's way to stop us, even under nohup
    spare_folders.clear()  # an R package may write only in R's temporary folder
    request = json.loads(text_of(sys.stdin.buffer.readline()))
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    try:
        answer = _TASKS[request["task"]](request)
    except (UsageError, OSError) as error:
        answer = {"usage_error": str(error)}
    except InstallError as error:
        from jaxcheck.envs.dialogue import wrapped

        answer = {"install_error": "\n".join(wrapped(error.args))}
    print("\f" + json.dumps(answer))


def _exit_with_parent() -> None:
    """R holds our standard input open, so its end means that R is gone."""
    while reply := os.read(0, 1):
        _replies.put(reply)
    os.kill(os.getpid(), signal.SIGTERM)


def _rendered(report: Report) -> dict[str, Any]:
    from jaxcheck.render.text import rows_of

    rows = [encode(row._asdict()) for row in rows_of(report)]
    texts = {"json": report.to_json(), "markdown": report.to_markdown(), "html": report.to_html()}
    return {**texts, "rows": rows}


def _question(request: dict[str, Any]) -> tuple[Subject, Options]:
    subject = _subject(request)
    return subject, in_project(subject, checked(decode(Options, request["options"])))


def _diagnose(request: dict[str, Any]) -> dict[str, Any]:
    subject, options = _question(request)
    subject = subject._replace(run_seconds=request.get("run_seconds"))
    if question := request.get("uv_question"):
        from jaxcheck.envs.conflicts import with_conflict

        _tell("looking for requirements that conflict")
        subject = with_conflict(subject, question["uv"], question["env"])
    if parts := request.get("unchosen"):
        subject = subject._replace(unchosen=_subject({**request, **parts}).session)
    return _answer(examine(subject, options, _tell, _alternatives(request)), subject)


def _alternatives(request: dict[str, Any]) -> dict[str, Subject]:
    others = request.get("alternatives") or {}
    return {name: _subject({**request, **parts}) for name, parts in others.items()}


def _device(request: dict[str, Any]) -> dict[str, Any]:
    """The project's file is not read: a slip in it must not cost has_gpu() its answer."""
    options = checked(decode(Options, request["options"]))
    subject = _subject(request)._replace(last_step=Step.BACKEND)
    report = published(examine(subject, options, _tell), subject.env)
    return {"device": report.device, "summary": report.summary}


def _tell(step: str) -> None:
    print(json.dumps({"echo": step}) if isinstance(step, Printed) else step, flush=True)


def _say(line: str) -> None:
    _tell(json.dumps({"say": line}))


def _answer(whole: model.Report, subject: Subject) -> dict[str, Any]:
    shown = published(whole, subject.env)
    fixes = {(report.plan, *(f.fixes for f in report.findings)) for report in (whole, shown)}
    return {**_rendered(shown), "hides_fixes": len(fixes) > 1}


def _reveal(request: dict[str, Any]) -> dict[str, Any]:
    """For apply_fixes(), where a fix would repeat a secret, and so is not in the report."""
    return {"json": examine(*_question(request), _tell).to_json()}


def _subject(request: dict[str, Any]) -> Subject:
    env, launch_env = (parse_environ(b64decode(request[name])) for name in ("env", "launch_env"))
    session = decode(Session, request["session"])
    if session.locks and (late := session.late_loader_path):
        session = session._replace(late_loader_path=_less_reticulates(late, launch_env))
    python_env = request.get("python_env")
    if python_env is not None and (locks := session.locks):
        ours = (name for name in (*env, *python_env) if name.startswith(_READ_BY_PYTHON))
        names = set(filter(is_relevant, ours))
        by_c = {name: env.get(name) for name in READ_BY_C if not locks.started}
        stale = sorted(name for name in names - set(by_c) if env.get(name) != python_env.get(name))
        shown = {n: env.get(n) if may_show(n, env.get(n, "")) else HIDDEN for n in stale}
        session = session._replace(unseen_changes=shown)
        python_env = changed(python_env, by_c)
        is_read = any(FRAMEWORKS[name].settles_on_import for name in locks.imported)
        if not (is_read or locks.started):  # a copy can still stand for it
            env, python_env = changed(env, {name: python_env.get(name) for name in stale}), None
    subject = Subject(
        env=env,
        launch_env=launch_env,
        cwd=request["cwd"],
        python=session.chosen,
        session=session,
        r_command=tuple(request["r_command"]),
        r_input=b64decode(request["r_input"]),
        python_env=python_env,
        mapped=tuple(request["mapped"]),
        what_if=frozenset(request["what_if"]),
    )
    censor = subject.censor()
    if locks := session.locks:
        started = tuple(one._replace(error=map_text(one.error, censor)) for one in locks.started)
        locks = locks._replace(started=started)
    session = session._replace(discovery_output=censor(session.discovery_output), locks=locks)
    errors = [censor(text_of(b64decode(error))) for error in request["errors"]]
    unraised = censor(request["unraised_error"] or "")
    if errors or unraised:
        from jaxcheck.frameworks.common.shortage import latest_shortage

        session = session._replace(shortage=latest_shortage(errors, unraised))
    subject = subject._replace(session=session)
    if script := request.get("script"):
        from jaxcheck.collect.script import with_script

        for table in ("lines", "calls"):  # which come by columns
            script[table] = [dict(zip(script[table], row)) for row in zip(*script[table].values())]
        return with_script(subject, decode(Script, script))
    return subject


def _less_reticulates(path: str, launch_env: dict[str, str]) -> str:
    """reticulate adds the lib folder of each environment that it uses, as after py_require()."""
    launched = launch_env.get("LD_LIBRARY_PATH", "").split(":")
    of_venvs = {e for e in path.split(":") if os.path.exists(os.path.join(e, "..", "pyvenv.cfg"))}
    return ":".join(entry for entry in path.split(":") if entry not in of_venvs - set(launched))


def _explain(request: dict[str, Any]) -> dict[str, Any]:
    return _rendered(explain_log(request["path"] or io.BytesIO(b64decode(request["text"]))))


def _explain_own(request: dict[str, Any]) -> dict[str, Any]:
    from jaxcheck.reports.own_error import report_of_own_error

    subject, text = _subject(request), text_of(b64decode(request["text"]))
    report = report_of_own_error(text, subject, request["exports"], request["while_starting"])
    return _rendered(published(report, subject.env))


def _read(request: dict[str, Any]) -> dict[str, Any]:
    return _rendered(read_report(request["path"], judge=request["judge"]))


def _lay_out(request: dict[str, Any]) -> dict[str, Any]:
    from jaxcheck.reports.from_json import as_saved

    data = request["report"]
    return _rendered(Report(*as_saved(data, data.get("from_file") and Source(data["from_file"]))))


def _compare(request: dict[str, Any]) -> dict[str, Any]:
    from jaxcheck.render.comparison import render
    from jaxcheck.reports.saved import parse_report

    reports = {
        name: given.get("path") or published(parse_report(given["json"], name), {})
        for name, given in request["reports"].items()
    }
    comparison = compare_reports(reports, request["failures"] or {})
    more, styles = "print it with verbose = TRUE", ("text", "markdown")
    short = {style: render(comparison, style, more=more) for style in (*styles, "json")}
    return {**short, "verbose": {style: render(comparison, style, True) for style in styles}}


def _edit(request: dict[str, Any]) -> dict[str, Any]:
    """Plans the edits. Makes them too, if they are still those that the user `agreed` to."""
    from jaxcheck.fixes.edits import Edits, goals_of

    whole = json.loads(request["whole"])
    findings = (decode(Finding, fields) for fields in whole["findings"])
    goals = goals_of(fix for f in findings if f.is_to_be_fixed for fix in f.fixes)
    edits = Edits(_subject(request), decode(Snapshot, whole["snapshot"]), goals)
    if request.get("agreed") is None:
        return {"diffs": edits.diffs(), "refusals": edits.refusals}
    if request["agreed"] != edits.diffs():
        return {"lines": ["No file was changed: one has changed since it was read."]}
    return {"lines": edits.apply()}


def _dialogue(request: dict[str, Any], subject: Subject) -> Dialogue:
    from jaxcheck.envs.dialogue import Dialogue

    def ask(question: str) -> bool:
        _tell(json.dumps({"ask": question}))
        return _replies.get() == b"y"

    return Dialogue(
        _say,
        _tell,
        lambda report: _tell(json.dumps({"show": _rendered(published(report, subject.env))})),
        ask if request["can_ask"] else None,
        request["agreed"],
        in_r=True,
    )


def _build(request: dict[str, Any]) -> dict[str, Any]:
    from jaxcheck.envs.building import Wish, build

    subject, options = _question(request)
    wish, dialogue = Wish(**request["wish"]), _dialogue(request, subject)
    built = build(wish, subject, options, examine, dialogue, _alternatives(request))
    if built is None:
        return {}
    return {**_answer(built.report, subject), "python": built.python, "used": built.is_default}


def _repair(request: dict[str, Any]) -> dict[str, Any]:
    from jaxcheck.envs.repairing import recover, repair
    from jaxcheck.reports.from_json import as_saved

    subject, before = _subject(request), as_saved(json.loads(request["whole"]), None)
    dialogue = _dialogue(request, subject)
    after = recover(subject, before, examine, dialogue)
    if request["install"]:
        after = repair(subject, after, examine, dialogue)
    return {} if after is before else _answer(after, subject)


def _pin(request: dict[str, Any]) -> dict[str, Any]:
    from jaxcheck.envs.dialogue import Dialogue
    from jaxcheck.envs.pinning import write_pin
    from jaxcheck.reports.from_json import as_saved

    dialogue = Dialogue(_say, _tell, print, None, in_r=True)
    return {
        "path": write_pin(as_saved(json.loads(request["whole"]), None), request["cwd"], dialogue)
    }


def _follow_up(request: dict[str, Any]) -> dict[str, Any]:
    """After apply_fixes(): how to keep what was `applied`, or what to do if nothing was."""
    from jaxcheck.envs.renviron_offer import make_last
    from jaxcheck.envs.repairing import what_next
    from jaxcheck.reports.from_json import as_saved

    subject = _subject(request)
    dialogue, report = _dialogue(request, subject), as_saved(json.loads(request["whole"]), None)
    if applied := [decode(Fix, fix) for fix in request["applied"]]:
        goals = (fix.goal for finding in report.findings for fix in finding.fixes)
        corrected = {goal.name for goal in goals if goal and request["edited"]}
        make_last(applied, corrected, request["renviron"], subject, dialogue)
    else:
        dialogue.say(what_next(published(report, subject.env), request["install"], dialogue))
    return {}


_TASKS = {
    "build": _build,
    "repair": _repair,
    "pin": _pin,
    "follow-up": _follow_up,
    "diagnose": _diagnose,
    "reveal": _reveal,
    "device": _device,
    "explain": _explain,
    "explain-own": _explain_own,
    "read": _read,
    "lay-out": _lay_out,
    "compare": _compare,
    "edit": _edit,
}

if __name__ == "__main__":
    try:
        main()
    except KeyboardInterrupt:
        sys.exit(130)
