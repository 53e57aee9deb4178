"""The leading fix is one that the user's own first lines will not undo."""

import pytest

import snapshots as m
from faults import FAULTS, FRACTION
from jaxcheck.fixes.commands import spell
from jaxcheck.judge.judging import judge
from jaxcheck.model.snapshot import Origin
from screens import OPENING, report_of

BUSY = m.gpu(free_mib=23583)
ON_DEMAND = 'Sys.setenv(XLA_PYTHON_CLIENT_PREALLOCATE = "false")'


def own(*lines):
    return m.session(keras3="1.5.1", opening=lines, own_opening=True)


def fixes(*changes):
    return report_of(m.KERAS_ON_JAX, *changes).findings[0].fixes


@pytest.mark.parametrize("kind", ["keras3", "opening"])
def test_a_fraction_that_code_sets_is_left_alone(kind):
    first, second = fixes(own(*OPENING), BUSY, m.variable(FRACTION, "1.00", Origin(kind)))
    assert first.command == ON_DEMAND
    assert second.command.split("\n") == [*OPENING, f'Sys.setenv({FRACTION} = "0.75")']


def test_a_fraction_that_nothing_sets_again_is_lowered():
    first = fixes(m.session(), BUSY, m.variable(FRACTION, "1.00"))[0]
    assert first.command == f'Sys.setenv({FRACTION} = "0.75")'


def test_of_two_fractions_the_one_that_stays_away_goes():
    pair = (
        m.variable(FRACTION, "1.00", Origin("keras3")),
        m.variable("XLA_CLIENT_MEM_FRACTION", ".5"),
    )
    assert fixes(own(*OPENING), *pair)[0].command == 'Sys.unsetenv("XLA_CLIENT_MEM_FRACTION")'


def test_a_fix_follows_code_that_unsets_its_variable():
    line = 'Sys.unsetenv("XLA_PYTHON_CLIENT_PREALLOCATE")'
    first = fixes(own(line), m.gpu(free_mib=10000))[0]
    assert first.command == f"{line}\n{ON_DEMAND}" and "would undo" in first.summary


@pytest.mark.parametrize("name", ["JAX_PLATFORMS", "CUDA_VISIBLE_DEVICES"])
def test_python_setup_code_gets_no_command_that_it_would_undo(name):
    (fix,) = fixes(m.variable(name, "cpu", Origin("opening")))
    assert fix.command is None and f"the line that sets {name}" in fix.summary


def test_a_python_is_also_named_in_the_variable_that_keras3_copies():
    ignored = FAULTS["python-request-ignored"][:2]
    first = fixes(*ignored, m.variable("KERAS_PYTHON", "/venv/bin/python"))[0]
    assert first.command.endswith('Sys.setenv(KERAS_PYTHON = "/mine/bin/python")')


def test_a_variable_set_in_the_session_may_come_from_a_script():
    last = fixes(m.session(), m.variable("JAX_PLATFORMS", "cpu", Origin("session")))[-1]
    assert "your script" in last.summary


def test_an_environment_that_jaxcheck_built_gets_what_py_require_names():
    wanted = m.session(own_requirements=("keras-tuner",))
    machine = m.machine(wanted, m.python(built_by_jaxcheck=True))
    (finding,) = judge(machine).findings
    assert finding.fixes[0].actions[0].values == ("keras-tuner",)
    command = spell(finding.fixes[0], machine).command
    assert command.startswith('reticulate::py_require("keras-tuner")')
    assert command.endswith("jaxcheck::apply_fixes(report, install = TRUE)")
