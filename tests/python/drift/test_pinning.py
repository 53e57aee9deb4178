"""The pin file: what it holds, what is said of it, and what a stranger's can do."""

import json
import shlex

import pytest

from r_user import RUser
from staging import RTX_5080, cpu_python, write

QUICK = ("--quick", "--no-keras")


def pin(user, python, *options, **keywords):
    done = user.jaxcheck("pin", "--python", python, *options, **keywords)
    assert done.returncode == 0, done.stdout + done.stderr
    return user.cwd / "jaxcheck-pin.json", done.stdout


def edit(file, **fields):
    write(file, json.dumps({**json.loads(file.read_text()), **fields}))


def test_it_can_be_committed(user):
    env = {
        "HF_TOKEN": "hf_secret12345",
        "LD_LIBRARY_PATH": f"{user.home}/lib",
        "JAX_ENABLE_X64": "1",
    }
    file, _ = pin(user, cpu_python(), *QUICK, env=env)
    text = file.read_text()
    pinned = json.loads(text)
    assert pinned["variables"] == {"JAX_ENABLE_X64": "1", "LD_LIBRARY_PATH": "(a path)"}
    assert list(pinned["packages"]) == sorted(pinned["packages"]) and "/" not in text
    assert pin(user, cpu_python(), *QUICK, env=env)[0].read_text() == text
    assert [path.name for path in user.cwd.iterdir()] == [file.name]
    assert "pin" not in str(user.diagnose(cpu_python(), *QUICK, env=env).about_cuda)


def test_a_report_for_programs_stays_readable(user):
    file, printed = pin(user, cpu_python(), *QUICK, "--format", "json")
    assert json.loads(printed)["status"] == "ok" and file.exists()


def test_what_fails_is_not_pinned(user, scripted_jax):
    done = user.jaxcheck("pin", "--python", scripted_jax("raise ImportError"))
    assert done.returncode == 1 and "Nothing was pinned" in done.stderr
    assert not list(user.cwd.iterdir())


def test_the_difference_that_matters_leads_and_the_pinned_version_cures(user, working, change):
    change("install", "typing-extensions==4.14.0")
    pin(user, working)
    change("install", "typing-extensions==4.4.0", "rich==13.7.0")
    report = user.diagnose(working, "--no-trials")
    told = "typing-extensions was 4.14.0 when this was pinned, and is 4.4.0."
    assert report["summary"].endswith(told) and report.first["evidence"][0] == told
    done = user.jaxcheck("fix", "--install", "--yes", "--python", working)
    assert "Changed: typing-extensions 4.4.0 to 4.14.0." in done.stdout
    assert done.returncode == 0 and done.stdout.endswith("cpu; ok]\n")
    assert "Changed since this was pinned: rich " in done.stdout


def test_the_printed_line_builds_the_same(user, working):
    file, said = pin(user, working, "--quick")
    _, *words = shlex.split(said.splitlines()[-1])
    done = user.jaxcheck(*words, "--yes", "--quick", "--python", working)
    assert done.returncode == 0, done.stdout + done.stderr
    before = file.read_text()
    assert pin(user, user.home / ".virtualenvs/pinned", "--quick")[0].read_text() == before


def test_a_variable_that_takes_the_gpu_leads(gpu_user, tiny_jax):
    gpu_user.gpu = RTX_5080
    pin(gpu_user, tiny_jax, *QUICK)
    report = gpu_user.diagnose(
        tiny_jax, *QUICK, env={"JAX_PLATFORMS": "cpu", "JAX_DEBUG_NANS": "1"}
    )
    assert report["summary"].endswith(
        'JAX_PLATFORMS was not set when this was pinned, and is "cpu".'
    )


def test_an_older_driver_leads(gpu_user, tiny_jax):
    gpu_user.gpu = ("--driver", "580.65.06", "--cuda", "13.0")
    pin(gpu_user, tiny_jax, *QUICK)
    gpu_user.gpu = ("--driver", "470.256.02", "--cuda", "11.4")
    summary = gpu_user.diagnose(tiny_jax, *QUICK)["summary"]
    assert summary.endswith("driver was 580.65.06 when this was pinned, and is 470.256.02.")


def test_a_gpu_that_is_gone_is_a_warning_unless_the_cpu_is_expected(user):
    edit(pin(user, cpu_python(), *QUICK)[0], device="gpu", gpus=["Tesla T4"])
    report = user.diagnose(cpu_python(), *QUICK)
    assert (report["status"], report.serious) == ("warning", ["changed-since-pin"])
    assert "The GPU was Tesla T4 when this was pinned" in report["summary"]
    assert user.diagnose(cpu_python(), *QUICK, "--expect", "cpu")["status"] == "ok"


def test_a_difference_that_has_no_part_in_the_fault_does_not_lead(user):
    file, _ = pin(user, cpu_python(), *QUICK, env={"JAX_ENABLE_X64": "1"})
    edit(file, python="3.1.0")
    report = user.diagnose(cpu_python(), *QUICK, "--expect", "gpu")
    assert report["status"] == "error" and "pinned" not in report["summary"] + report.evidence


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_as_windows_saves_it(user, encoding):
    file, _ = pin(user, cpu_python(), *QUICK)
    edit(file, python="3.1.0")
    write(file, file.read_text().replace(",", ",\r\n").encode(encoding))
    assert "changed-since-pin" in user.diagnose(cpu_python(), *QUICK).about_cuda


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ({"schema": 2, "packages": []}, "newer jaxcheck"),
        ({"system": "Darwin arm64"}, "from another system"),
        ({"packages": {"numpy": "1 --index-url=https://example.org"}}, "names and versions"),
        ({"packages": {"--index-url": "1"}}, "names and versions"),
        ({"packages": {"numpy @ file:///x": "1"}}, "names and versions"),
        ({"gpus": ["\x1b[2J"]}, "names and versions"),
        ({"packages": ["numpy"]}, "damaged"),
        ("<<<<<<< HEAD\n{}", "line 1 is not valid JSON"),
        ("[]", "damaged"),
        pytest.param("[" * 100_000, "damaged", id="deep"),
        pytest.param(" " * (2 << 20), "larger than 1 MB", id="large"),
    ],
)
def test_an_unusable_one_is_one_note(user, content, words):
    file, _ = pin(user, cpu_python(), *QUICK)
    edit(file, **content) if isinstance(content, dict) else write(file, content)
    report = user.diagnose(cpu_python(), *QUICK)
    (note,) = (f for f in report["findings"] if "pin" in f["id"])
    assert (report["status"], note["id"]) == ("ok", "pin-unusable") and words in note["title"]
    if "system" not in words:
        built = user.jaxcheck("build", "new", "--pin", file, "--yes")
        assert built.returncode == 2 and words in built.stderr


def test_a_newer_one_is_not_overwritten_and_a_link_is_not_followed(user):
    other = write(user.home / "thesis.txt", "mine")
    (user.cwd / "jaxcheck-pin.json").symlink_to(other)
    file, _ = pin(user, cpu_python(), *QUICK)
    assert other.read_text() == "mine"
    write(file, '{"schema": 2}')
    assert user.jaxcheck("pin", "--python", cpu_python(), *QUICK).returncode == 1
    assert file.read_text() == '{"schema": 2}'


def test_r_pins_its_own_packages_too(tmp_path):
    r_user = RUser(tmp_path)
    r_user.env["RETICULATE_PYTHON"] = cpu_python()
    done = r_user.r("cat(jaxcheck::pin_environment(quick = TRUE, keras = FALSE))")
    file = r_user.cwd / "jaxcheck-pin.json"
    assert done.stdout.endswith(str(file)) and "build_environment(" in done.stdout, done.stderr
    in_r = json.loads(file.read_text())["r_packages"]
    edit(file, r_packages={**in_r, "reticulate": "1.0"})
    report, _ = r_user.report("quick = TRUE, keras = FALSE")
    (note,) = (f for f in report["findings"] if f["id"] == "changed-since-pin")
    told = f"The R package reticulate was 1.0 when this was pinned, and is {in_r['reticulate']}."
    assert note["evidence"] == [told]
