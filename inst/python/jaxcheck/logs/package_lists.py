"""Packages, from the lists and the progress output of pip, uv and conda."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping, Sequence

from jaxcheck.cuda import releases
from jaxcheck.frameworks.jax.builds import plugin_major, plugin_packages
from jaxcheck.frameworks.jax.tables import cudnn_floor, minimum_jaxlib
from jaxcheck.model.backends import backend_in
from jaxcheck.model.requirements import canonical
from jaxcheck.model.snapshot import Build, Installation, Package

_NAME = (
    r"(jax(?:lib|[-_]cuda\d\d[-_](?:plugin|pjrt))?|nvidia[-_][\w-]{1,30}?|keras(?:[-_]hub)?|numpy"
    r"|torch|tensorflow(?:[-_](?:cpu|text|metal))?)"
)
_VERSION = r"(\d{1,4}\.\d[\w.+]{0,40})"
# A row of a list, a lock file, an environment.yml, a Markdown table or an R data frame.
_LISTED = re.compile(
    rf"(?i)\s*(?:[+|-] |\d{{1,4}} +)?{_NAME}(?:\[[\w,-]+\])?(?:==?|\s+\|\s+|\s+v?){_VERSION}"
    r"(?:[\s=]+((?:cpu|cuda\d+)_\w*))?(?:=\w+|\s*;.*|(?:\s+\S+){0,2}\s*)"
)
_MENTIONED = (
    re.compile(rf"\s*(jax|jaxlib|numpy):\s+{_VERSION}\s*$"),
    re.compile(rf"\W*(jax)[ =]{{1,2}}{_VERSION}[,;] jaxlib[ =]{{1,2}}\d"),
    re.compile(rf"\W*jax[ =]{{1,2}}[\d.]{{3,12}}[,;] (jaxlib)[ =]{{1,2}}{_VERSION}"),
    re.compile(rf"\s*Requirement already satisfied: {_NAME}[^\w-].*\({_VERSION}\)\s*$"),
    re.compile(rf".*, but you have {_NAME} {_VERSION} which"),
)
_NAME_DASH_VERSION = re.compile(rf"(?<![\w-]){_NAME}-{_VERSION}")
_REMOVED = re.compile(rf"\s*(?:Successfully uninstalled {_NAME}-\d| - {_NAME}==)")
_OTHER_SIGN = re.compile(r"(?i)jax.cuda\d\d.p(lugin|jrt)|xla_cuda\d\d|rocm|libtpu|jax.metal")


def read_packages(
    lines: Sequence[str], stated: Mapping[str, str], note: Callable[[str, str], None]
) -> Installation | None:
    packages: dict[str, Package] = {}
    listed: set[str] = set()
    installing = False
    for line in lines:
        removed = _REMOVED.match(line)
        if removed and canonical(removed[1] or removed[2]) in packages:
            del packages[canonical(removed[1] or removed[2])]
            continue
        # pip's closing line is long, and often wrapped.
        installing = line.lstrip().startswith("Successfully installed") or (
            installing and all("-" in word for word in line.split()[1:])
        )
        found = _NAME_DASH_VERSION.findall(line) if installing else []
        found += [row.groups()] if not removed and (row := _LISTED.fullmatch(line)) else []
        listed.update(canonical(name) for name, *_ in found)
        found += [match.groups() for pattern in _MENTIONED if (match := pattern.match(line))]
        for name, version, *build in found:
            name = canonical(name)
            conda = build[0] if build and name == "jaxlib" else None
            packages[name] = Package(
                name, version, installer="conda" if conda else "", conda_build=conda
            )
            note(name, line if len(found) == 1 else f"{name}-{version}")
    providers = {backend_in(name) or name for name in packages}
    packages.update({n: Package(n, version) for n, version in stated.items() if n not in providers})
    if not packages:
        return None
    plugins = plugin_packages(Installation(tuple(packages.values())))
    for plugin in plugins:
        major = plugin_major(plugin)
        need = f"{releases.wheel_name('nvidia-cudnn', major)}>={cudnn_floor(plugin.version, major)}"
        packages[plugin.name] = plugin._replace(requires=(f'{need}; extra == "with-cuda"',))
    # A list that shows jax and jaxlib would show the plugin too, unless in a form not read above.
    halves = [f"jax-cuda{plugin_major(p)}-{half}" for p in plugins for half in ("plugin", "pjrt")]
    signs = {canonical(match[0]) for line in lines for match in _OTHER_SIGN.finditer(line)}
    unread = signs & (set(halves) - set(packages)) if plugins else signs
    complete = {"jax", "jaxlib"} <= listed and not unread and listed >= set(halves) & set(packages)
    minimum = minimum_jaxlib(packages["jax"].version) if "jax" in packages else None
    for_cpu = {
        "tensorflow": "tensorflow-cpu" in packages and "tensorflow" not in packages,
        "torch": "torch" in packages and packages["torch"].version.endswith("+cpu"),
    }
    builds = tuple(Build(name) for name in for_cpu if for_cpu[name])
    return Installation(tuple(packages.values()), minimum, complete=complete, builds=builds)
