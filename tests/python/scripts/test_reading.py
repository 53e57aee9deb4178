"""Which lines of a Python script count, and with what values. Nothing is run."""

import json

import pytest

from jaxcheck import UsageError
from jaxcheck.collect.script import with_python_script
from jaxcheck.model.subject import Subject
from staging import write

SETS = 'os.environ["A"] = "1"'


@pytest.fixture
def read(tmp_path):
    def lines_of(text, name="train.py", env=None):
        subject = Subject(env or {}, {}, str(tmp_path), None)
        return with_python_script(subject, str(write(tmp_path / name, text))).script.lines

    return lines_of


def settings(lines):
    return [(n.name, f"?{n.unknown}" if n.unknown else n.value) for n in lines if n.act == "set"]


def notebook(*cells):
    code = [{"cell_type": "code", "source": cell.splitlines(True)} for cell in cells]
    return json.dumps({"cells": [{"cell_type": "markdown", "source": "import no"}, *code]})


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ('n = 1\nos.environ["A"] = str(n)', "1"),
        ('n = "1"\nos.environ["A"] = f"{n},2"', "1,2"),
        ('os.environ.setdefault("A", "1")', "1"),
        ('os.environ.update({"A": "1"})', "1"),
        ('os.environ.update(A="1")', "1"),
        ('from os import environ as e\ne["A"] = "1"', "1"),
        ('os.environ["A"] = os.getenv("GIVEN", "no") + "!"', "yes!"),
        ('os.environ.pop("A", None)', None),
        ('del os.environ["A"]', None),
        (f'if __name__ == "__main__":\n    {SETS}', "1"),
        ('def choose(v="2"):\n    os.environ["A"] = v\nchoose("1")', "1"),
        ('for name in ["A"]:\n    os.environ[name] = "1"', "1"),
        ('os.environ["A"] = input()', "?input()"),
        ('v = "1"\nv = args.gpu\nos.environ["A"] = v', "?v"),
        ('v = "1"\nif args.cpu:\n    v = "2"\nos.environ["A"] = v', "?v"),
        (f"if args.cpu:\n    {SETS}", "?args.cpu"),
        (f"def main(_):\n    {SETS}\napp.run(main)", "?who calls main()"),
    ],
)
def test_a_value_is_known_or_said_not_to_be(read, code, expected):
    assert settings(read(f"import os\n{code}", env={"GIVEN": "yes"})) == [("A", expected)]


@pytest.mark.parametrize(
    "code",
    [
        f"def never():\n    {SETS}",
        f"if False:\n    {SETS}",
        f"import sys\nsys.exit()\n{SETS}",
        f"'''\n{SETS}\n'''",
        'os.environ.setdefault("GIVEN", "no")',
        "def again():\n    again()\nagain()",
    ],
)
def test_what_would_not_run_does_not_count(read, code):
    assert settings(read(f"import os\n{code}", env={"GIVEN": "yes"})) == []


@pytest.mark.parametrize(
    ("handler", "optional"),
    [
        ("except ImportError:\n    x = None", True),
        ("except:\n    pass", True),
        ("except ImportError:\n    raise", False),
        ("except ImportError:\n    exit(1)", False),
        ("except KeyError:\n    pass", False),
    ],
)
def test_an_import_is_optional_if_the_script_goes_on(read, handler, optional):
    assert [n.optional for n in read(f"try:\n    import x\n{handler}")] == [optional]


def test_a_module_of_the_users_is_read_and_not_imported(read, tmp_path):
    write(tmp_path / "lib/config.py", f"import os, train\ndef choose():\n    {SETS}\n")
    lines = read('import sys\nsys.path.append("lib")\nimport config\nconfig.choose()')
    assert [(n.name, n.place.removeprefix(str(tmp_path))) for n in lines] == [
        ("sys", "/train.py:1"),
        ("os", "/lib/config.py:1"),
        ("A", "/lib/config.py:3"),
    ]


def test_a_notebooks_magics_and_cells(read):
    installs = "!pip install -q -i https://example.org/simple 'a>=1' b\n%matplotlib inline"
    cells = installs, "%%bash\nimport no", "x = !ls\n%env A=1\n%env B=$x"
    lines = read(notebook(*cells), "Train.IPYNB")
    assert [n.value for n in lines if n.act == "require"] == ["a>=1", "b"]
    assert settings(lines) == [("A", "1"), ("B", "?a value")]
    assert lines[2].place.endswith("Train.IPYNB:cell 4:2")


def test_only_chunks_that_are_evaluated_count(read):
    chunks = ("```{python}\n#| eval: false\nimport a\n```", "```python\nimport b\n```")
    lines = read("\n".join((*chunks, "```{python}", "import c", "```")), "a.qmd")
    assert [(n.name, n.line) for n in lines] == [("c", 9)]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "latin-1"])
def test_how_it_was_saved_changes_nothing(read, encoding):
    text = f"# é\nimport os\n{SETS}\n"
    assert read(text.replace("\n", "\r\n").encode(encoding)) == read(text)


@pytest.mark.parametrize("code", ['key = "hunter2" oops', 'print "hunter2"'])
def test_a_syntax_error_gives_its_line_and_none_of_its_text(read, code):
    (line,) = read(f"import os\n{code}\n")
    assert (line.act, line.line) == ("error", 2) and "hunter2" not in line.value


@pytest.mark.parametrize(
    ("name", "text", "refusal"),
    [
        ("a.txt", "", "is not a .R"),
        ("a.py", "#" * (1 + 2**20), "too large"),
        ("a.ipynb", '{"cells": [', "not a whole notebook"),
        ("a.ipynb", "[]", "not a whole notebook"),
        ("a.R", "", "holds R code"),
    ],
    ids=range(5),
)
def test_refusals(read, name, text, refusal):
    with pytest.raises(UsageError, match=refusal):
        read(text, name)
