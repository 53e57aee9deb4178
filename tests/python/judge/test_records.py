"""What holds for every record, and for every message that one lists."""

import ast
import io
import re
from pathlib import Path

import pytest

import jaxcheck
from jaxcheck.judge.catalog import catalog, causes_of, known_messages
from jaxcheck.model.backends import BACKENDS
from jaxcheck.model.kinds import Stage
from jaxcheck.records.matching import find_messages

CORE = Path(jaxcheck.__file__).parent
# Some causes count only in such a place, or beside such a fact.
SETTINGS = ("", "library(keras3)", "I run it in Docker, with jax.")


def explain(text):
    return jaxcheck.explain_log(io.BytesIO(text.encode()))


@pytest.mark.parametrize("kind", known_messages())
def test_a_message_is_found_in_its_example_and_leads_to_its_cause(kind):
    known = known_messages()[kind]
    assert [message.kind for message in find_messages(known.example.split("\n"), [known])] == [kind]
    if not causes_of(kind):
        return
    about = f"KERAS_BACKEND={known.by}" if known.by else ""
    reports = [explain(f"{about}\n{setting}\n{known.example}") for setting in SETTINGS]
    found = [f for report in reports for f in report.findings if f.id == known.record.id]
    assert found
    for finding in (finding for report in reports for finding in report.findings):
        words = " ".join((finding.title, *(fix.summary for fix in finding.fixes)))
        assert not re.search(r"\{\w*[:}]|\bNone\b|  ", words) and finding.fixes


def test_every_repeat_is_bounded():
    unbounded = re.compile(r"(?<!\\)[*+]|,\}")
    assert [k for k, known in known_messages().items() if unbounded.search(known.pattern)] == []


def test_relations_name_only_what_exists():
    records = catalog().values()
    named = {name for record in records for name in (*record.hides, record.akin) if name}
    assert named <= {*catalog(), *Stage}
    assert {kind for record in records for kind in record.also_from} <= set(known_messages())
    assert {kind for known in known_messages().values() for kind in known.unless} <= set(
        known_messages()
    )


def test_no_id_or_kind_is_taken_twice_and_no_record_is_left_out():
    source = "".join(path.read_text(encoding="utf-8") for path in CORE.rglob("*.py"))
    assert sorted(re.findall(r'(?m)^class \w+\(.*\bid="([\w-]+)"', source)) == sorted(catalog())
    assert sum(len(record.messages()) for record in catalog().values()) == len(known_messages())


def nodes_in(*folders):
    paths = (path for folder in folders for path in (CORE / folder).rglob("*.py"))
    return [(p.name, node) for p in paths for node in ast.walk(ast.parse(p.read_text("utf-8")))]


def test_the_judge_names_no_id_and_no_message():
    names = {*catalog(), *(kind for kind in known_messages() if "-" in kind)}
    texts = (node.value for _, node in nodes_in("judge") if isinstance(node, ast.Constant))
    assert names.intersection(texts) == set()


def test_only_frameworks_compare_a_backend_with_a_name():
    def is_name(node):
        return isinstance(node, ast.Constant) and node.value in BACKENDS

    comparing = [
        (file, node.lineno)
        for file, node in nodes_in(*(p.name for p in CORE.iterdir() if p.name != "frameworks"))
        if isinstance(node, ast.Compare) and "backend" in ast.unparse(node)
        if any(map(is_name, ast.walk(node)))
    ]
    assert comparing == []


TORCH_LOST = "ValueError: libcublas.so.*[0-9] not found in the system path"
PLUGIN = "jax 0.8.0\njaxlib 0.8.0\njax-cuda{0}-plugin 0.8.0\njax-cuda{0}-pjrt 0.8.0\n"
NO_CUDNN = "libcudnn.so.9: cannot open shared object file: No such file or directory"


@pytest.mark.parametrize(
    ("text", "command"),
    [
        (PLUGIN.format(13) + "cuSolver internal error", "pip install --upgrade nvidia-cublas"),
        (PLUGIN.format(12) + "cuSolver internal error", "pip install --upgrade nvidia-cublas-cu12"),
        ("cuSolver internal error", None),
        (f"torch 2.13.0\n{TORCH_LOST}", "pip install torch==2.13.0"),
        (f"torch 2.7.1+cu118\n{TORCH_LOST}", "pip install torch==2.7.1+cu118"),
        (TORCH_LOST, None),
        (f"library(keras3)\n{NO_CUDNN}", None),
        (f"import jax\n{NO_CUDNN}", None),
        (f"in jax_plugins/xla_cuda13/__init__.py\n{NO_CUDNN}", "pip install 'jax[cuda13]'"),
    ],
)
def test_a_pasted_text_gets_the_right_command_or_is_told_why_none(text, command):
    fix = next(fix for fix in explain(text).findings[0].fixes if fix.when != "check")
    assert fix.command == command
    assert command or "The text does not say" in fix.summary
