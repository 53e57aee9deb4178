"""The ptxas and libdevice that XLA will find, following its own search order."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping

from jaxcheck.cuda.needs import Needs
from jaxcheck.cuda.releases import CURRENT_FROM, EXCLUDED_PTXAS, OLDEST_PTXAS
from jaxcheck.model.kinds import Route
from jaxcheck.model.snapshot import Compiler, Interpreter, LibraryFile
from jaxcheck.model.versions import older
from jaxcheck.system.children import Children
from jaxcheck.system.files import programs

DEADLINE = 20
SYSTEM_ROOTS = ("/usr/local/cuda", "/opt/cuda")
LIBDEVICE = os.path.join("nvvm", "libdevice", "libdevice.10.bc")


def collect_compiler(
    python: Interpreter, build: Needs, env: Mapping[str, str], children: Children
) -> Compiler:
    def ask(path: str) -> LibraryFile | None:
        if not os.path.isfile(path):
            return None
        output = children.run([path, "--version"], {}, None, DEADLINE).output
        match = re.search(r"\bV(\d+\.\d+\.\d+)", output)
        return LibraryFile(path, match[1]) if match else None

    wheels = [
        os.path.join(site, "nvidia", folder)
        for folder in (f"cu{build.major}", "cuda_nvcc")
        for site in python.search_path
    ]
    wheels = [root for root in wheels if os.path.isdir(root)]
    first = [(root, Route.ENVIRONMENT) for root in wheels]
    flag = re.search(r"--xla_gpu_cuda_data_dir=['\"]?([^\s'\"]+)", env.get("XLA_FLAGS", ""))
    if "CUDA_ROOT" in env and build.obeys_cuda_root:
        first = [(env["CUDA_ROOT"], Route.CUDA_ROOT)]
    elif flag and not wheels:
        first = [(flag[1], Route.XLA_FLAGS)]
    last = [(root, Route.SYSTEM) for root in SYSTEM_ROOTS]
    last += [(root, Route.ENVIRONMENT) for root in (*wheels, python.prefix)]

    def binaries(roots: list[tuple[str, Route]]) -> list[tuple[str, Route]]:
        return [(os.path.join(root, "bin", "ptxas"), through) for root, through in roots]

    on_path = [(path, Route.PATH) for path in programs("ptxas", env.get("PATH", ""))]
    owned = (ask(path) for path, through in binaries(last) if through == Route.ENVIRONMENT)
    own = next(filter(None, owned), None)
    devices = (os.path.join(root, LIBDEVICE) for root, _ in (*first, *last))
    libdevice = next(filter(os.path.isfile, devices), None)
    too_old = None
    for path, through in (*binaries(first), *on_path, *binaries(last)):
        ptxas = own if own and own.path == path else ask(path)
        if ptxas is None:
            continue
        found = Compiler(ptxas, through, os.path.dirname(path), own, libdevice)
        passed_over = older(ptxas.version, OLDEST_PTXAS) or ptxas.version == EXCLUDED_PTXAS
        if not passed_over or build.major < CURRENT_FROM:
            return found
        too_old = too_old or found
    return too_old or Compiler(libdevice=libdevice)
