"""Where jaxcheck has assumed a backend: what does library(keras3) come to without that line?"""

from __future__ import annotations

from collections.abc import Callable

from jaxcheck.collect.machine import collect
from jaxcheck.frameworks.keras.choice import uses_keras
from jaxcheck.frameworks.table import case_of
from jaxcheck.judge.judging import judge
from jaxcheck.model.kinds import Device, Status
from jaxcheck.model.opening import Opening
from jaxcheck.model.report import Report
from jaxcheck.model.snapshot import Default, Snapshot
from jaxcheck.model.subject import Subject
from jaxcheck.system.children import Children


def with_default(
    snapshot: Snapshot, subject: Subject, children: Children, progress: Callable[[str], None]
) -> Snapshot:
    session = snapshot.session
    if not (session and session.assumes and uses_keras(case_of(snapshot))) or subject.last_step:
        return snapshot
    options = snapshot.options._replace(ignore=(), project_ignores={})  # this is about a fact
    assumed = judge(snapshot._replace(options=options))
    if assumed.device not in (Device.GPU, Device.CPU):
        return snapshot
    own = session.opening if session.own_opening else ()
    plain = session._replace(opening=(*own, *Opening().lines()), assumes=False)
    if session.managed and subject.unchosen:
        plain = subject.unchosen
    subject = subject._replace(session=plain, python=plain.chosen)
    report = judge(collect(subject, options, children, progress))
    if report.device != Device.UNKNOWN and _merit(report) >= _merit(assumed):
        return snapshot
    anyway = {finding.id for finding in assumed.findings}
    own_first = sorted(report.findings, key=lambda finding: finding.id in anyway)
    cause = next((finding.title for finding in own_first), "")
    return snapshot._replace(default=Default(report.backend, report.device, cause))


def _merit(report: Report) -> tuple[bool, ...]:
    gets_gpu = report.device == Device.GPU and case_of(report.snapshot).wants_gpu
    return report.device != Device.NONE, gets_gpu, report.status != Status.ERROR
