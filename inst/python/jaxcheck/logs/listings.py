"""Facts from what people paste beside an error: package lists, nvidia-smi, variables."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from ..builds import plugin_major, plugin_packages
from ..knowledge import cuda
from ..knowledge.gpus import capability_of
from ..knowledge.jax import cudnn_floor, minimum_jaxlib
from ..knowledge.variables import is_relevant
from ..requirements import canonical
from ..snapshot import (
    Gpu,
    Installation,
    Interpreter,
    Library,
    LibraryFile,
    Package,
    Quote,
    Smi,
    Variable,
)
from .matching import Flattened

_NAME = r"(jax(?:lib|[-_]cuda\d\d[-_](?:plugin|pjrt))?|nvidia[-_][\w-]{1,30}?|keras|numpy|torch)"
_VERSION = r"(\d{1,4}\.\d[\w.+]{0,40})"
_LISTED = re.compile(
    rf"(?i)\s*(?:\+ )?{_NAME}(?:==|\s+v?)({_VERSION[1:-1]})(?:\s+((?:cpu|"
    rf"cuda\d+)_?\w*))?(?:\s+\S+){{0,2}}\s*"
)
_NAMED = re.compile(rf"\s*(jax|jaxlib|numpy):\s+{_VERSION}\s*")
_PIP_INSTALLED = re.compile(rf"(?<![\w-]){_NAME}-{_VERSION}")
_ASSIGNMENTS = (
    re.compile(
        r"""(?:^\s*(?:[$%] |RUN |`)?(?:export |declare -x )?|\bENV |`export )"""
        r"""([A-Z]\w{3,60})=("[^"]*"|'[^']*'|[^\s`]*)"""
    ),
    re.compile(
        r"""^[^#]{0,40}?Sys\.setenv\(\s*["`]?(\w{4,60})["`]?\s*=\s*("[^"]*"|'[^']*'|[\w.]+)"""
    ),
    re.compile(r"""^[^#]{0,40}?os\.environ\[["'](\w{4,60})["']\]\s*=\s*("[^"]*"|'[^']*')"""),
)
_GPU_ROW = re.compile(r"\|\s+(\d{1,2})\s+([A-Z][^|]{2,40}?)\s+(?:On|Off|WDDM|TCC)\s*\|")
_MEMORY = re.compile(r"(\d{1,7})MiB\s*/\s*(\d{1,7})MiB")


class Listings:
    """Each method reads one kind of listing, and notes the lines that it used."""

    def __init__(self, lines: Sequence[str]) -> None:
        self.lines = [line for line in lines if len(line) < 4096]
        self.quotes: dict[str, Quote] = {}

    def _note(self, key: str, line: str) -> None:
        self.quotes[key] = Quote(key, " ".join(line.split())[:200])

    def installation(self) -> Installation | None:
        packages: dict[str, Package] = {}
        listed = 0
        for line in self.lines:
            found = [
                match.groups()
                for match in (_LISTED.fullmatch(line), _NAMED.fullmatch(line))
                if match
            ]
            if line.lstrip().startswith("Successfully installed"):
                found = _PIP_INSTALLED.findall(line)
            elif found and not _NAMED.fullmatch(line):
                listed += canonical(found[0][0]).startswith("jax")
            for name, version, *build in found:
                name = canonical(name)
                conda = build[0] if build and name == "jaxlib" else None
                packages[name] = Package(
                    name, version, installer="conda" if conda else "", conda_build=conda
                )
                self._note(name, line if len(found) == 1 else f"{name}-{version}")
        if not packages:
            return None
        # Any list that shows jax and jaxlib, even through grep, would show the plugin too.
        whole = listed >= 2 or any(
            re.match(r"\s*Successfully installed.* jaxlib-", line) for line in self.lines
        )
        for plugin in plugin_packages(Installation(tuple(packages.values()))):
            major = plugin_major(plugin)
            need = (
                f"{cuda.wheel_name('nvidia-cudnn', major)}>={cudnn_floor(plugin.version, major)}; "
                'extra == "with-cuda"'
            )
            packages[plugin.name] = replace(plugin, requires=(need,))
        minimum = minimum_jaxlib(packages["jax"].version) if "jax" in packages else None
        return Installation(tuple(packages.values()), minimum, complete=whole)

    def variables(self) -> tuple[Variable, ...]:
        flat = Flattened(self.lines)
        values: dict[str, str] = {}
        for line, start in zip(self.lines, flat.starts):
            # JAX's own advice, wrapped so that it starts a line.
            if flat.text.endswith(("orset", "(set"), 0, start):
                continue
            if unset := re.match(r"""\s*(?:[$%] )?(?:unset |Sys\.unsetenv\(["'])(\w+)""", line):
                values.pop(unset[1], None)
            for name, value in (
                match.groups() for pattern in _ASSIGNMENTS if (match := pattern.search(line))
            ):
                computed = "$" in value and not name.endswith("PATH")
                if is_relevant(name) and not computed:
                    values[name] = value[1:-1] if value[:1] in ("'", '"') else value
                    self._note(name, line)
        return tuple(Variable(name, value) for name, value in values.items())

    def _table_rows(self) -> Iterator[str]:
        """nvidia-smi's table is wider than many terminals."""
        row = ""
        for line in self.lines:
            row = row + line if row else line.lstrip()
            if not row.startswith("|") or row.rstrip().endswith("|") or len(row) > 200:
                yield row
                row = ""

    def smi(self) -> Smi | None:
        version, gpus = None, dict[int, Gpu]()
        last = None
        for row in self._table_rows():
            if match := re.search(
                r"(?:Driver|KMD) Version ?: *(\d{3,4}\.\d{1,3}(?:\.\d{1,3})?)", row
            ):
                version = match[1]
                self._note(version, row)
            if match := _GPU_ROW.match(row) or re.match(r"GPU (\d{1,2}): (.{3,60}) \(UUID", row):
                last, name = int(match[1]), " ".join(match[2].split())
                gpus[last] = Gpu(last, name, capability=capability_of(name))
                self._note(name, row)
            elif last is not None and (match := _MEMORY.search(row)):
                used, total = map(int, match.groups())
                gpus[last], last = replace(gpus[last], total_mib=total, free_mib=total - used), None
                self._note(f"{total - used}", row)
            elif (
                not gpus
                and (match := re.match(r"device info: ([^,]{3,60})-\d+, ", row))
                and capability_of(match[1])
            ):
                gpus[0] = Gpu(0, match[1], capability=capability_of(match[1]))
                self._note(match[1], row)
        return Smi(version=version, gpus=tuple(gpus.values())) if version or gpus else None

    def python(self) -> Interpreter | None:
        """From py_config() or jax.print_environment_info()."""
        path = version = None
        for line in self.lines:
            if match := re.match(r"\s*(?:python|version):\s+([23]\.\d{1,2}\.\d{1,2}) [(|]", line):
                version = match[1]
                self._note(f"Python {version}", line)
            elif match := re.match(r"\s*python:\s+((?:/|[A-Z]:).*\S)", line):
                path = match[1]
                self._note(path, line)
        return Interpreter(path or "python", version=version) if path or version else None

    def system(self) -> str:
        signs = {
            "Windows": r"system='Windows'|^\s*python:\s+[A-Z]:[/\\]",
            "Darwin": r"system='Darwin'|^libpython:.*\.dylib",
        }
        for system, pattern in signs.items():
            if line := next((line for line in self.lines if re.search(pattern, line)), None):
                self._note(system.replace("Darwin", "macOS"), line)
                return system
        return "Linux"

    def loaded_libraries(self) -> tuple[Library, ...]:
        """From LD_DEBUG=libs: a copy from elsewhere, while NVIDIA's wheels are in use."""
        paths = {}
        for line in self.lines:
            match = re.match(r"\s*calling init: (/.*)", line)
            if match and cuda.component_of(os.path.basename(match[1].strip())):
                paths[os.path.normpath(match[1].strip())] = line
        tried = [
            m[1]
            for line in self.lines
            if (m := re.match(r"\s*trying file=(/\S*libnvJitLink\S*)", line))
        ]
        if tried and not any("nvJitLink" in path for path in paths):
            paths[os.path.normpath(tried[-1])] = f"trying file={tried[-1]}"
        site = next(
            (
                path.partition("/nvidia/")[0]
                for path in (*paths, *self.lines)
                if "-packages/" in path and "/nvidia/" in path
            ),
            None,
        )
        lacks = tuple(
            dict.fromkeys(
                re.findall(r"undefined symbol: (__nvJitLink\w{1,40})", "\n".join(self.lines))
            )
        )
        libraries = []
        for path, line in paths.items():
            soname = os.path.basename(path)
            if site and "-packages/" not in path:
                self._note(path, line)
                own = LibraryFile(f"site-packages/nvidia/.../{soname}")
                unmet = lacks if "nvJitLink" in soname else ()
                users = ("libcusparse.so.12",) * bool(unmet)
                libraries.append(
                    Library(
                        soname,
                        LibraryFile(path),
                        "LD_LIBRARY_PATH",
                        os.path.dirname(path),
                        own=own,
                        lacks=unmet,
                        wanted_by=users,
                    )
                )
        return tuple(libraries)
