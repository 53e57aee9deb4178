"""An edit cures the cause and changes nothing else, or is not made. Real shells are the judge."""

import random
import shutil

import pytest

import snapshots as m
from faults import FAULTS, OLD_PTXAS
from jaxcheck.fixes.commands import with_commands
from jaxcheck.judge.judging import judge
from jaxcheck.model import snapshot as s
from jaxcheck.model.fix import Action, Do, Fix, Goal
from jaxcheck.records.remedies import best_first
from staging import cpu_python, write
from start_ups import FILES, fixed

LD, CPU, FRACTION = "LD_LIBRARY_PATH", "export JAX_PLATFORMS=cpu", "XLA_PYTHON_CLIENT_MEM_FRACTION"


@pytest.fixture
def stale(user, old_cuda):
    """Two folders with an old CUDA, in the home directory."""
    return [str(shutil.copytree(old_cuda, user.home / name)) for name in ("bad", "worse")]


def cured(before, stale):
    """The variables as they should be. An empty entry may go with the line that made it."""
    wanted = {
        name: value for name, value in before.items() if (name, value) != ("JAX_PLATFORMS", "cpu")
    }
    if wanted.get(FRACTION) == "80%":
        wanted[FRACTION] = "0.8"
    wanted[LD] = ":".join(e for e in before.get(LD, "").split(":") if e not in ("", *stale))
    return wanted


def tidied(env):
    return {**env, LD: ":".join(filter(None, env.get(LD, "").split(":")))}


@pytest.mark.parametrize(
    ("text", "shell"),
    [
        (f"{LD}=/opt/ora\nexport {LD}=~/bad:${LD}", "bash"),
        (f"export {LD}=$HOME/bad:/opt/a:$HOME/worse:${LD}", "bash"),
        (f'C=$HOME\nexport {LD}="$C/bad${{{LD}:+:${{{LD}}}}}"', "zsh"),
        (f"export {LD}=/opt/a:~/bad${{{LD}:+:${LD}}}", "bash"),
        (f"export {LD}=~/bad", "bash"),
        (f"true && C=/b || C=~/bad\nexport {LD}=/a:$C\nexport {LD}=~/bad:${LD}", "bash"),
        (f"set -gx {LD} /opt/a $HOME/bad ${LD}", "fish"),
        (f"P=80%\nexport {FRACTION}=$P # use 80% of it", "bash"),
        (f"export {FRACTION}=80%\r\nexport OTHER=1\r\n", "bash"),
        (f"{CPU}\n" * 6, "bash"),
        (f"if true; then\n  export A=1\n  {CPU}\nfi\nexport B=1", "bash"),
    ],
)
def test_what_can_be_proven_is_cured(user, tiny_jax, stale, text, shell):
    before, after, said = fixed(user, tiny_jax, text, shell)
    before = {**before, **({FRACTION: "80%"} if FRACTION in before else {})}
    assert tidied(after) == cured(before, stale) != tidied(before), said
    assert ("# use 80% of it" in text) == (
        "# use 80% of it" in (user.home / FILES[shell]).read_text()
    )


@pytest.mark.parametrize(
    ("text", "shell", "advice"),
    [
        (f"ORA=$(echo /opt/ora)\nexport {LD}=~/bad:$ORA", "bash", f"export {LD}=$ORA"),
        (f"export {LD}=/opt/hidden\nexport {LD}=~/bad", "bash", "delete"),
        (f"export {LD}=~/bad\nexport {LD}=/opt/a:${LD}", "bash", "delete"),
        (f"export {LD}=~/bad:${LD}\nexport COPY=${LD}", "bash", "delete"),
        (f"if true; then\t# laptop\n{CPU}\nfi\nexport B=1", "bash", "unset JAX_PLATFORMS"),
        (f"true &&\n{CPU}\nexport B=1", "zsh", "unset JAX_PLATFORMS"),
        (f"export JAX_PLATFORMS=gpu\n{CPU}", "bash", "unset JAX_PLATFORMS"),
        (f": ${{JAX_PLATFORMS:=gpu}}\n{CPU}", "bash", "unset JAX_PLATFORMS"),
        (
            f'{CPU}\nif [ "$JAX_PLATFORMS" = cpu ]; then export B=1; fi',
            "bash",
            "unset JAX_PLATFORMS",
        ),
        (f"f() {{\nexport A=$JAX_PLATFORMS\n}}\nf\n{CPU}\nf", "bash", "depends on its value"),
        (f"{CPU}\necho $JAX_PLATFORMS | grep -q cpu && export A=1", "bash", "depends on its value"),
        (f"export $(echo JAX_PLATFORMS=tpu)\n{CPU}", "bash", "unset JAX_PLATFORMS"),
        (f'. "$(echo /dev/null)"\n{CPU}', "bash", "loads something unknown"),
        (f"export {LD}=~/bad:/a\nexport {LD}=${LD}:$(echo ~/bad)", "bash", "may add the same"),
        (f"f() {{\nexport {LD}=$D:${LD}\n}}\nD=~/bad\nf\nD=/a\nf", "bash", "delete"),
        ("set -Ux JAX_PLATFORMS cpu", "fish", "set -Ue JAX_PLATFORMS"),
        ("set -gx JAX_PLATFORMS cpu\nand set -gx B 1", "fish", "set -ge JAX_PLATFORMS"),
    ],
)
def test_the_rest_is_left_with_what_to_type(user, tiny_jax, stale, text, shell, advice):
    _, _, said = fixed(user, tiny_jax, text, shell)
    assert (user.home / FILES[shell]).read_text() == text
    assert advice in said and "Changed" not in said


@pytest.mark.parametrize(
    ("pattern", "name"), [(".bashrc.d/*", ".bashrc.d/ml"), (".sh_*", ".sh_ml")]
)
def test_the_backup_is_not_loaded(user, tiny_jax, pattern, name):
    file = write(user.home / name, f"{CPU}\n")
    before, after, said = fixed(user, tiny_jax, f'for rc in ~/{pattern}; do . "$rc"; done')
    assert "JAX_PLATFORMS" in set(before) - set(after)
    user.run("bash", "-c", said.partition("To undo: ")[2].splitlines()[0])
    assert file.read_text() == f"{CPU}\n"


def test_a_backup_is_kept_from_a_loader_that_cannot_be_followed(user, tiny_jax):
    write(user.home / "shell/ml.sh", f"{CPU}\n")
    text = ". ~/shell/ml.sh\nfor f in $(find ~/shell -type f); do . $f; done"
    before, after, _ = fixed(user, tiny_jax, text)
    assert set(before) - set(after) == {"JAX_PLATFORMS"}


def test_a_variable_in_a_corrected_value_stays_a_variable(user):
    line = 'export XLA_FLAGS="--xla_dump_to=$HOME/dump{}"\n'
    fixed(user, cpu_python(), line.format(" --xla_never_existed=1"))
    assert (user.home / ".bashrc").read_text() == line.format("")


def test_one_entry_of_a_list_that_no_rule_knows(user):
    write(user.cwd / "fragile.py", "import os\nassert '/bad' not in os.environ.get('MY_PATH', '')")
    file = write(user.home / ".bashrc", "export MY_PATH=/a:/bad:/b\n")
    arguments = ("--yes", "--python", cpu_python(), "--no-keras", "--setup", "import fragile")
    user.jaxcheck("fix", *arguments, env={"MY_PATH": "/a:/bad:/b"})
    assert file.read_text() == "export MY_PATH=/a:/b\n"


STATEMENTS = [
    CPU,
    f"{CPU} # cpu for now",
    "export JAX_PLATFORMS=cuda",
    'JAX_PLATFORMS="cpu"',
    "export JAX_PLATFORMS",
    "unset JAX_PLATFORMS",
    "export SEEN=$JAX_PLATFORMS",
    "export JAX_PLATFORMS=${JAX_PLATFORMS:-cpu}",
    f"export {FRACTION}='80%'",
    f"export {FRACTION}=0.5",
    f"export {LD}=$HOME/bad:${LD}",
    f'export {LD}="${LD}:$HOME/worse:/opt/a"',
    f"export {LD}=~/bad${{{LD}:+:${LD}}}",
    f"export {LD}=~/bad:$ORA",
    f"export {LD}=~/worse",
    f"{LD}=/opt/b:${LD}",
    f"export {LD}=/opt/c",
    "ORA=$(echo /opt/ora)",
    "ORA=/opt/ora",
    "export A=1",
    "export B=$A",
]
WRAPPERS = [
    *["{}"] * 8,
    "if true; then\t# laptop\n{}\nfi",
    "if true; then\n  export C=1\n  {}\nfi",
    "if false; then\n  export D=1\n  {}\nfi",
    "true &&\n{}",
    "false ||\n  {}",
    "f() {{\n  {}\n}}\nf",
    "case a in\na)\n  {}\n  ;;\nesac",
    "for i in 1 2; do\n  export E=$i\n  {}\ndone",
]


def check_property(before, after, stale):
    """Each variable is as it was, or cured, and no empty entry is new."""
    wanted = cured(before, stale)
    for name in {*before, *after}:
        assert after.get(name) == before.get(name) or tidied(after).get(name) == wanted.get(name), (
            name
        )
    entries = [env[LD].split(":") if env.get(LD) else [] for env in (before, after)]
    assert "" in entries[0] or "" not in entries[1]


@pytest.mark.parametrize("seed", range(6))
def test_generated_files(user, tiny_jax, stale, seed):
    pick, changed = random.Random(seed), 0
    for _ in range(12):
        lines = pick.choices(STATEMENTS, k=pick.randint(1, 4))
        text = (
            "".join(pick.choice(WRAPPERS).format(line) + "\n" for line in lines) + "export LAST=1\n"
        )
        shell = pick.choice(["bash", "bash", "zsh"])
        before, after, said = fixed(user, tiny_jax, text, shell)
        print(text, said)
        check_property(before, after, stale)
        assert ("Changed" in said) == (before != after)
        changed += before != after
        (user.home / FILES[shell]).unlink()
    assert changed


def test_a_system_folder_stays_on_the_path():
    ptxas = s.LibraryFile("/usr/bin/ptxas", OLD_PTXAS.version)
    own = s.LibraryFile("/venv/bin/ptxas", "12.9.86")
    origin = s.Origin("file", "/home/ada/.bashrc", 1, entry="/usr/bin", text="export PATH=/usr/bin")
    compiler = m.compiler(ptxas=ptxas, own=own, through="PATH", entry="/usr/bin")
    system = "/usr/lib/x86_64-linux-gnu"
    library = m.on_path("libnvJitLink.so.12", system, "12.1", broken="it is cut short")
    report = with_commands(
        judge(m.machine(compiler, m.variable("PATH", "/usr/sbin:/usr/bin", origin), library))
    )
    assert [fix.command for finding in report.findings for fix in finding.fixes] == [
        f"export {LD}={m.SITE}/nvidia/nvjitlink/lib:{system}:/opt/nccl/lib",
        "export PATH=/venv/bin:/usr/sbin:/usr/bin",
    ]


def test_a_fix_that_did_not_help_neither_leads_nor_is_made_to_last():
    useless = Fix("Unset it.", (Action(Do.UNSET, "A"),), verified=False)
    first, second = best_first([useless, Fix("Remove the line.", when="lasting", goal=Goal("A"))])
    assert (first.verified, first.actions, second) == (None, (), useless)


@pytest.mark.parametrize("change", [m.without("jax"), m.both()])
def test_on_the_systems_python_an_uninstall_is_never_an_install(change):
    plugins = m.both(m.package("jax-cuda12-plugin", "0.10.2"), FAULTS["plugins-conflict"][1])
    report = with_commands(judge(m.machine(m.python(externally_managed=True), change, plugins)))
    lines = next(f for f in report.findings if f.id == "plugins-conflict").fixes[0].command
    installs = [line for line in lines.splitlines() if "pip install" in line]
    assert len(installs) == 1 and "jax-cuda12-plugin" not in installs[0]


def test_a_restart_keeps_the_sessions_backend():
    locks = s.Locks(1, ("jax",), "torch", (s.Started("jax", "cpu"),))
    session = m.session(keras3="1.5.1", packages_loaded=("keras3",), locks=locks, managed=True)
    torch = m.both(
        m.KERAS, m.module("torch", "/torch/__init__.py"), m.variable("KERAS_BACKEND", "torch")
    )
    report = with_commands(judge(m.machine(session, torch, m.CPU_ONLY)))
    serious = [
        fix.command or "" for f in report.findings if f.severity != "note" for fix in f.fixes
    ]
    assert 'use_backend("torch")' in serious[0] and 'use_backend("jax")' not in " ".join(serious)
