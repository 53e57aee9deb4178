"""Windows keeps the user's and the machine's variables in its registry."""

from __future__ import annotations

import contextlib
import itertools
import re
import sys
from collections.abc import Mapping

from jaxcheck.model.kinds import Setter
from jaxcheck.model.snapshot import Origin
from jaxcheck.model.variables import PATH_LISTS, REGISTRY_KEYS, entries_of

_FOLDERS = r"HKEY_CURRENT_USER\Software\Microsoft\Windows\CurrentVersion\Explorer\Shell Folders"


def in_registry(name: str, value: str, env: Mapping[str, str]) -> tuple[Origin, ...]:
    """As with files, a key is blamed only for the value, or the entry, that is really there."""
    found: list[Origin] = []
    for key in REGISTRY_KEYS:
        stored = _values(key, env).get(name)
        if stored is not None and name in PATH_LISTS:
            own = entries_of(name, stored)
            entries = (entry for entry in dict.fromkeys(entries_of(name, value)) if entry in own)
            found += (Origin(Setter.REGISTRY, key, entry=entry) for entry in entries)
        elif stored == value:
            found.append(Origin(Setter.REGISTRY, key))
    return tuple(found)


def documents_folder() -> str | None:
    """R's home on Windows, unless a variable names another. OneDrive may have moved it."""
    return _values(_FOLDERS, {}).get("PERSONAL")


def _values(key: str, env: Mapping[str, str]) -> dict[str, str]:
    """By their names in capitals, and with %NAME% filled in where Windows would."""
    values: dict[str, str] = {}
    if sys.platform == "win32":
        import winreg

        root, _, path = key.partition("\\")
        # The end of the list is an OSError too.
        with contextlib.suppress(OSError), winreg.OpenKey(getattr(winreg, root), path) as opened:
            for index in itertools.count():
                name, text, kind = winreg.EnumValue(opened, index)
                if kind == winreg.REG_EXPAND_SZ:
                    text = re.sub("%([^%]+)%", lambda use: env.get(use[1].upper(), use[0]), text)
                values[name.upper()] = str(text)
    return values
