"""Every report that can be had without a machine, and what one screen asks of a text."""

import html
import json
import math
import unicodedata

import snapshots as m
from faults import FAULTS
from jaxcheck.api import explain_log, published, read_report
from jaxcheck.fixes.commands import with_commands
from jaxcheck.judge.judging import judge
from jaxcheck.model.codec import map_text
from jaxcheck.model.snapshot import Origin
from jaxcheck.render.text import Style, render
from jaxcheck.reports.from_json import as_saved
from staging import ROOT

DEEP = "/scratch/projects/deep-learning-with-r/2031/environments/reticulate/archive-v0/r-keras"
OPENING = ("library(keras3)", 'use_backend("jax")')


def report_of(*changes):
    return published(with_commands(judge(m.machine(*changes))), {})


def in_r(snapshot):
    return snapshot if snapshot.session else m.session(keras3="1.5.1", opening=OPENING)(snapshot)


def with_long_paths(snapshot):
    """A deep environment, and every variable set in five files."""
    files = tuple(Origin("file", f"{DEEP}/etc/activate.d/{n}.sh", n + 1) for n in range(5))
    variables = tuple(v._replace(origins=v.origins or files) for v in snapshot.variables)
    return map_text(snapshot._replace(variables=variables), lambda x: x.replace("/venv", DEEP))


def _staged(place, fault, *more):
    return lambda: report_of(place, fault, *more)


SETTINGS = {
    "shell": (),
    "R": (in_r,),
    "shell, long paths": (with_long_paths,),
    "R, long paths": (in_r, with_long_paths),
}
RECORDED = [*(ROOT / "inst/reports").glob("*.json"), ROOT / "tests/python/fixtures/schema-1.json"]
REPORTS = {
    **{
        f"{name} ({setting})": _staged(place, fault, *more)
        for name, (place, fault, _) in FAULTS.items()
        for setting, more in SETTINGS.items()
    },
    **{
        path.name: lambda path=path: explain_log(path)
        for path in (ROOT / "tests/python/fixtures/logs").glob("*.log")
    },
    **{f"{path.name}, read": lambda path=path: read_report(path) for path in RECORDED},
    **{
        f"{path.name}, as it was": lambda path=path: as_saved(json.loads(path.read_text()), None)
        for path in RECORDED
    },
}
REPORTS = dict(sorted(REPORTS.items()))


def height(text):
    """On a terminal of 80 columns."""
    widths = (
        sum(2 if unicodedata.east_asian_width(char) in "WF" else 1 for char in line)
        for line in text.splitlines()
    )
    return sum(max(math.ceil(width / 80), 1) for width in widths)


def in_full(report):
    """Each form that leaves nothing out."""
    verbose = render(report, Style(verbose=True))
    return verbose, report.to_markdown(), html.unescape(report.to_html())


def squeezed(text):
    return "".join(text.split())
