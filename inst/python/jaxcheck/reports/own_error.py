"""An error of the R session that asks: its text, read beside the facts of a quick diagnosis."""

from __future__ import annotations

import re
from collections.abc import Mapping

from jaxcheck.collect.machine import collect
from jaxcheck.fixes.commands import with_commands
from jaxcheck.frameworks.keras.choice import backend_of
from jaxcheck.judge.catalog import known_messages
from jaxcheck.judge.judging import judge
from jaxcheck.logs.reading import snapshot_of
from jaxcheck.logs.stream import clean_lines, excerpt
from jaxcheck.model.codec import map_text
from jaxcheck.model.options import Options
from jaxcheck.model.redaction import shown_code
from jaxcheck.model.report import Report
from jaxcheck.model.snapshot import Log
from jaxcheck.model.subject import Subject
from jaxcheck.records.facts import Facts
from jaxcheck.system.children import Children

_CALL = re.compile(r"(?m)(?<=^Error in ).{1,2000}?(?= : | :$)")


def report_of_own_error(
    text: str, subject: Subject, exports: Mapping[str, str], while_starting: bool
) -> Report:
    """`exports` has the R package of each name. `while_starting`: reticulate had no Python yet."""
    text = _CALL.sub(lambda call: shown_code(call[0]), excerpt(iter([text])))
    log = snapshot_of(clean_lines(text), is_whole=True).log or Log()
    # The error may be about another framework than Keras's.
    known = (known_messages()[message.kind] for message in log.messages)
    backend = next((one.by for one in known if one.by and one.names_framework), None)
    with Children() as children:
        snapshot = collect(subject, Options(quick=True), children, lambda _: None, backend)
    if backend and backend != backend_of(Facts(snapshot)).name:  # so no other backend would do
        snapshot = snapshot._replace(options=snapshot.options._replace(backend=backend))
    failure = log.failure
    if failure and while_starting:
        failure = failure._replace(blame=None)
    words = set(re.findall(r"%[^%\s]{1,9}%|[\w.]{1,60}", text))
    words |= {f"op_{word[2:]}" for word in words if word.startswith("k_")}
    log = map_text(log._replace(failure=failure), subject.censor())._replace(
        from_r=True,
        knows_system=True,
        knows_backend=True,
        r_exports={name: exports[name] for name in sorted(words & exports.keys())},
    )
    return with_commands(judge(snapshot._replace(log=log)))
