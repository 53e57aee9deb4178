"""Takes out what tells whose machine this is. The core has hidden the secrets already."""

from __future__ import annotations

import contextlib
import os
import pwd
import re
import sys
from collections.abc import Callable, Mapping
from typing import NamedTuple

from jaxcheck.model.codec import map_text
from jaxcheck.model.redaction import HIDDEN, without_credentials
from jaxcheck.model.snapshot import Gpu

from .record import Diagnosis, Run, SmiAnswer
from .replay import APPS_QUERY
from .workplace import TOOLS

# These tell nothing of anyone, and the rules need them where they stand for something else.
_COMMON_NAME = re.compile(
    r"cpu|gpu|cuda|nvidia|jax|torch|tensorflow|keras|python|conda|docker|local|user|home|env|none"
)
_SYSTEM_FOLDERS = ("/", "/usr", "/usr/local", "/tmp")
_UUID = re.compile(
    r"(?i)\b[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}\b|(?<=GPU-|MIG-)[0-9a-f][0-9a-f-]*(?!\w)"
)
_ANY_HOME = re.compile(r"(?<![\w.-])/(?:home|Users|mnt/[a-z]/Users)/[^/\s:'\"]+")
_APP = re.compile(r"((?:GPU|MIG)-[^,]*,[^,]*,[^,]*, ?)(.*)")
_NO_NAME = re.compile(r"\[(Not Found|N/A|Not Supported|Insufficient Permissions)\]")


class Identity(NamedTuple):
    folders: Mapping[str, str]  # each with what stands for it
    names: frozenset[str]


def identity_of(env: Mapping[str, str], scratch: str) -> Identity:
    hosts = [os.uname().nodename, env.get("HOSTNAME", ""), env.get("SLURMD_NODENAME", "")]
    names = {*hosts, *(host.partition(".")[0] for host in hosts)}
    names |= {env.get(name, "") for name in ("USER", "LOGNAME", "SUDO_USER")}
    homes = [env.get("HOME", "")]
    with contextlib.suppress(KeyError):  # a container's user may have no account
        account = pwd.getpwuid(os.getuid())
        names.add(account.pw_name)
        homes.append(account.pw_dir)
    folders = {
        os.path.dirname(os.path.dirname(os.path.realpath(sys.executable))): "/python",
        sys.base_prefix: "/python",
        sys.prefix: "/env",
        str(TOOLS.parent): "/checkout",
        **dict.fromkeys(filter(None, homes), "/home/user"),
        scratch: "/scratch",
    }
    spellings = {
        spelt(folder): alias
        for folder, alias in folders.items()
        for spelt in (os.path.realpath, os.path.normpath)
    }
    return Identity(
        {folder: alias for folder, alias in spellings.items() if folder not in _SYSTEM_FOLDERS},
        frozenset(name for name in names if name and not _COMMON_NAME.fullmatch(name)),
    )


def anonymous(run: Run, identity: Identity) -> Run:
    outcomes = tuple(
        o._replace(quick=o.quick and _bare(o.quick), full=o.full and _bare(o.full))
        for o in run.outcomes
    )
    answers = run.answers._replace(smi=tuple(map(_without_programs, run.answers.smi)))
    run = run._replace(answers=answers, outcomes=outcomes)
    uuids = _uuid_changer(run)
    folders = _any_of(identity.folders, r"(?<![\w.-])", r"(?![\w.-])")
    names = _any_of(
        dict.fromkeys(identity.names, "redacted"), "(?<![A-Za-z0-9])", "(?![A-Za-z0-9])"
    )

    def change(text: str) -> str:
        return names(_ANY_HOME.sub("/home/user", folders(uuids(without_credentials(text)))))

    return map_text(run, change)


def _any_of(aliases: Mapping[str, str], before: str, after: str) -> Callable[[str], str]:
    longest_first = "|".join(map(re.escape, sorted(aliases, key=len, reverse=True))) or "(?!)"
    pattern = re.compile(f"{before}(?:{longest_first}){after}")
    return lambda text: pattern.sub(lambda match: aliases[match[0]], text)


def _uuid_changer(run: Run) -> Callable[[str], str]:
    """Numbers them, so that answers still match. A prefix gets the number of its UUID."""
    found = dict.fromkeys(uuid.lower() for uuid in _UUID.findall(repr(run)))
    known = sorted(found, key=len, reverse=True)

    def numbered(match: re.Match[str]) -> str:
        start = match[0].lower()
        number = next((n for n, uuid in enumerate(known, 1) if uuid.startswith(start)), 0)
        return f"{number:08x}-0000-0000-0000-000000000000"

    return lambda text: _UUID.sub(numbered, text)


def _without_programs(answer: SmiAnswer) -> SmiAnswer:
    def shown(line: str) -> str:
        if match := _APP.fullmatch(line):
            return line if _NO_NAME.fullmatch(match[2]) else match[1] + HIDDEN
        return HIDDEN  # a command line may run over several

    if not answer.arguments[0].startswith(APPS_QUERY):
        return answer
    return answer._replace(output="".join(f"{shown(x)}\n" for x in answer.output.splitlines()))


def _without_users(gpu: Gpu) -> Gpu:
    return gpu._replace(users=tuple(user._replace(name="") for user in gpu.users))


def _bare(diagnosis: Diagnosis) -> Diagnosis:
    snapshot, driver = diagnosis.snapshot, diagnosis.snapshot.driver
    if driver and driver.smi:
        gpus = tuple(map(_without_users, driver.smi.gpus))
        driver = driver._replace(smi=driver.smi._replace(gpus=gpus))
    # No case is about PATH, which lists much of what someone works on; nor about start-up files.
    variables = tuple(v._replace(origins=()) for v in snapshot.variables if v.name != "PATH")
    host = snapshot.host._replace(name=None, user=None)
    snapshot = snapshot._replace(host=host, driver=driver, variables=variables)
    return diagnosis._replace(snapshot=snapshot)
