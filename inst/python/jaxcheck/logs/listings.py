"""Facts from what people paste beside an error: nvidia-smi and LD_DEBUG."""

from __future__ import annotations

import itertools
import os
import re
from collections.abc import Iterator, Sequence

from jaxcheck.cuda import releases
from jaxcheck.cuda.gpus import capability_of
from jaxcheck.model.kinds import Route
from jaxcheck.model.redaction import without_values
from jaxcheck.model.snapshot import Gpu, Library, LibraryFile, Quote, Smi

_GPU_ROW = re.compile(r"\|\s+(\d{1,2})\s+([A-Z][^|]{2,40}?)\s+(?:On|Off|WDDM|TCC)\s*\|")
_CSV_ROW = re.compile(r"((?:NVIDIA|Tesla|Quadro|GeForce) [^,]{2,50}), (?:(\d{3}\.[\d.]+)|[\d.]+).*")
_GPU_LINE = re.compile(r"(?:GPU models and configuration: )?GPU (\d{1,2}): (.{3,60}?)(?: \(UUID|$)")
_DRIVER = re.compile(
    r"(?:(?:Driver|KMD) Version|(?:Nvidia driver|DRIVER|KMD) version)\s*: *"
    r"(\d{3,4}\.\d{1,3}(?:\.\d{1,3})?)"
)
# Of `nvidia-smi -q`, which also has a Product Name for a vGPU's licence.
_PRODUCT = re.compile(r"Product Name\s+: (?!.*(?:Virtual|Gaming))(.{3,60})")
_TOTAL = re.compile(r"Total\s+: (\d{1,7}) MiB")
_MEMORY = re.compile(r"(\d{1,7})MiB\s*/\s*(\d{1,7})MiB")


def _gpu_in(row: str, products: Iterator[int]) -> tuple[int, str] | None:
    """Its number and name. `nvidia-smi -q` gives no number, so `products` counts them."""
    if match := _PRODUCT.match(row):
        return next(products), match[1]
    line = _GPU_LINE.match(row)
    is_card = line and ("(UUID" in row or re.match("NVIDIA|Tesla|Quadro|GeForce", line[2]))
    match = line if is_card else _GPU_ROW.match(row)
    return (int(match[1]), match[2]) if match else None


class Listings:
    """Each method reads one kind of listing, and notes the lines that it used."""

    def __init__(self, lines: Sequence[str]) -> None:
        self.lines = [line for line in lines if len(line) < 4096]
        self.quotes: dict[str, Quote] = {}

    def note(self, key: str, line: str) -> None:
        self.quotes[key] = Quote(key, " ".join(without_values(line).split())[:200])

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
        last, products = None, itertools.count()
        for row in self._table_rows():
            if match := _DRIVER.search(row):
                version = match[1]
                self.note(version, row)
            if named := _gpu_in(row, products):
                last, name = named[0], " ".join(named[1].split())
                gpus[last] = Gpu(last, name, capability=capability_of(name))
                self.note(name, row)
            elif last is not None and (match := _TOTAL.match(row)):
                gpus[last], last = gpus[last]._replace(total_mib=int(match[1])), None
            elif (match := _CSV_ROW.fullmatch(row)) and capability_of(match[1]):
                gpus[len(gpus)] = Gpu(len(gpus), match[1], capability=capability_of(match[1]))
                version = match[2] or version
                self.note(match[1], row)
                self.note(match[2] or match[1], row)
            elif last is not None and (match := _MEMORY.search(row)):
                used, total = map(int, match.groups())
                gpus[last], last = gpus[last]._replace(total_mib=total, free_mib=total - used), None
                self.note(f"{total - used}", row)
            elif (
                not gpus
                and (match := re.match(r"device info: ([^,]{3,60})-\d+, ", row))
                and capability_of(match[1])
            ):
                gpus[0] = Gpu(0, match[1], capability=capability_of(match[1]))
                self.note(match[1], row)
        return Smi(version=version, gpus=tuple(gpus.values())) if version or gpus else None

    def loaded_libraries(self) -> tuple[Library, ...]:
        """From LD_DEBUG=libs: a copy from elsewhere, while NVIDIA's wheels are in use."""
        paths = {}
        for line in self.lines:
            match = re.match(r"\s*calling init: (/.*)", line)
            if match and releases.component_of(os.path.basename(match[1].strip())):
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
                self.note(path, line)
                own = LibraryFile(f"site-packages/nvidia/.../{soname}")
                unmet = lacks if "nvJitLink" in soname else ()
                users = ("libcusparse.so.12",) if unmet else ()
                libraries.append(
                    Library(
                        soname,
                        LibraryFile(path),
                        Route.LD_LIBRARY_PATH,
                        os.path.dirname(path),
                        own=own,
                        lacks=unmet,
                        wanted_by=users,
                    )
                )
        return tuple(libraries)
