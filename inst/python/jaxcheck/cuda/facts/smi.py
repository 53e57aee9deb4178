"""The GPUs, by `nvidia-smi --query-gpu`. An odd cell loses only that fact."""

from __future__ import annotations

import os
import re
from collections.abc import Callable

from jaxcheck.model.snapshot import Gpu, GpuUser, Smi
from jaxcheck.model.subject import Subject
from jaxcheck.system.children import Background, Children, Result
from jaxcheck.system.files import programs

_OFF_PATH = os.pathsep.join(("/usr/lib/wsl/lib", "/usr/local/nvidia/bin", "/usr/bin"))
# The name may hold commas, so only a number follows it. Drivers before 510 lack that one: their
# total already leaves the reserve out.
FIELDS = (
    "index", "uuid", "driver_version", "memory.total", "memory.free", "compute_cap",
    "compute_mode", "mig.mode.current", "name", "memory.reserved",
)  # fmt: skip
_CSV = "--format=csv,noheader,nounits"
_BAD_ARGUMENT = 2


def collect_smi(subject: Subject, children: Children, seconds: float) -> Smi | None:
    found = programs("nvidia-smi", subject.env.get("PATH", "") + os.pathsep + _OFF_PATH)
    if not found:
        return None

    def ask(*arguments: str) -> Result:
        return children.run([found[0], *arguments], subject.child_env(), None, seconds)

    apps = Background(lambda: ask("--query-compute-apps=gpu_uuid,pid,used_memory,name", _CSV))
    fields, result = _query_gpus(ask)
    rows = parse_rows(result.output, fields)
    if result.status is None:
        return Smi(None, f"nvidia-smi did not answer in {seconds:g} s.") if result.started else None
    if not rows:
        return Smi(result.status, " ".join(subject.censor()(result.output).split())[:300])
    users = parse_users(apps.result().output)
    gpus = [parse_gpu(row, users) for row in rows]
    if any(gpu.mig for gpu in gpus):
        listing = ask("-L").output
        gpus = [gpu._replace(mig_instances=parse_instances(listing, gpu.uuid)) for gpu in gpus]
    version = re.fullmatch(r"\d+(\.\d+)+", rows[0].get("driver_version", ""))
    return Smi(0, "", version[0] if version else None, tuple(gpus))


def _query_gpus(ask: Callable[..., Result]) -> tuple[list[str], Result]:
    """One field that an old driver lacks fails the whole query, so drop it and ask again."""
    fields = list(FIELDS)
    while True:
        result = ask("--query-gpu=" + ",".join(fields), _CSV)
        refused = [field for field in fields if f'"{field}"' in result.output]
        if result.status != _BAD_ARGUMENT or not refused:
            return fields, result
        fields.remove(refused[0])


def parse_rows(output: str, fields: list[str]) -> list[dict[str, str]]:
    count = fields.index("name")
    cells = (list(map(str.strip, line.split(",", count))) for line in output.splitlines())
    rows = [dict(zip(fields, row)) for row in cells if len(row) > count]
    for row in rows:
        if match := re.fullmatch(r"(.*), *(\d+( MiB)?|\[.*\]|N/A)", row["name"]):
            row.update({"name": match[1], "memory.reserved": match[2]})
    return [row for row in rows if _number(row.get("index", "")) is not None]


def _number(cell: str) -> int | None:
    match = re.fullmatch(r"([0-9]{1,12})( MiB)?", cell.strip())
    return int(match[1]) if match else None


def parse_gpu(row: dict[str, str], users: dict[str, list[GpuUser]]) -> Gpu:
    known = {key: cell for key, cell in row.items() if cell and not cell.startswith(("[", "N/A"))}
    capability = re.fullmatch(r"\d+\.\d+", known.get("compute_cap", ""))
    return Gpu(
        index=_number(row["index"]) or 0,
        name=known.get("name", "NVIDIA GPU")[:100],
        uuid=known.get("uuid", ""),
        capability=capability[0] if capability else None,
        total_mib=_number(known.get("memory.total", "")),
        free_mib=_number(known.get("memory.free", "")),
        reserved_mib=_number(known.get("memory.reserved", "")),
        compute_mode=known.get("compute_mode"),
        mig=known.get("mig.mode.current") == "Enabled",
        users=tuple(users.get(known.get("uuid", ""), ())),
    )


def parse_users(output: str) -> dict[str, list[GpuUser]]:
    users: dict[str, list[GpuUser]] = {}
    for line in output.splitlines():
        cells = [cell.strip() for cell in line.split(",", 3)]
        if len(cells) == 4 and (pid := _number(cells[1])) is not None:
            # Browsers list their whole command line here, and that may hold a secret.
            name = "" if cells[3].startswith("[") else os.path.basename(cells[3].split(" -")[0])
            users.setdefault(cells[0], []).append(GpuUser(pid, name[:40], _number(cells[2])))
    return users


def parse_instances(listing: str, uuid: str) -> tuple[str, ...]:
    blocks = re.split(r"^(?=GPU \d)", listing, flags=re.MULTILINE)
    own = "".join(block for block in blocks if uuid in block)
    return tuple(re.findall(r"\(UUID: (MIG-[^)\s]+)\)", own))
