"""How each shell spells a word, a command, and a change to a variable."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from .quoting import bytes_as

_PLAIN = re.compile(r"[\w@%+:,./-][\w@%+=:,./-]*", re.ASCII)
# PowerShell makes a list at a comma, and cuts a word that starts with a dash at a dot or a colon.
_PLAIN_IN_POWERSHELL = re.compile(r"-{1,2}\w[\w-]*|[\w./\\][\w+=:./\\-]*", re.ASCII)


def _in_sh(text: str) -> str:
    if text.isprintable():
        return "'" + text.replace("'", "'\\''") + "'"
    parts = (c if c.isprintable() and c not in "'\\" else bytes_as("\\x{:02x}", c) for c in text)
    return f"$'{''.join(parts)}'"


def _in_fish(text: str) -> str:
    escaped = re.sub(r"['\\]", r"\\\g<0>", text)
    parts = (c if c.isprintable() else "'" + bytes_as("\\X{:02x}", c) + "'" for c in escaped)
    return f"'{''.join(parts)}'"


def _in_csh(text: str) -> str:
    """Quotes do not stop `!`, nor a backslash once backslash_quote is set, so both go outside."""

    def spelt(char: str) -> str:
        if char.isprintable():
            return f"'\\{char}'" if char in "'!\\" else char
        return "\\\n" if char == "\n" else "'\"`printf '" + bytes_as("\\{:03o}", char) + "'`\"'"

    return f"'{''.join(map(spelt, text))}'"


def _in_powershell(text: str) -> str:
    """It takes typographic quotes for plain ones."""
    if text.isprintable():
        return "'" + re.sub("['‘’‚‛]", r"\g<0>\g<0>", text) + "'"
    escaped = re.sub('[`$"“”„]', r"`\g<0>", text)
    units = (c if c.isprintable() else _code_units(c) for c in escaped)
    return f'"{"".join(units)}"'


def _code_units(char: str) -> str:
    digits = char.encode("utf-16-be", "surrogatepass").hex(" ", 2)
    return "".join(f"$([char]0x{unit})" for unit in digits.split())


class Shell(NamedTuple):
    quote: Callable[[str], str]
    start_up: str  # the last file that it reads
    # {name} and {value} are words. To PowerShell they are an {item}, and a {text} in quotes.
    to_set: str
    to_unset: str
    to_set_for: str  # what goes before a command, to give it a variable
    to_call: str = ""  # what goes before a program that is in quotes
    plain: re.Pattern[str] = _PLAIN

    def word(self, text: str) -> str:
        return text if self.plain.fullmatch(text) else self.quote(text)

    def line(self, command: Sequence[str], variables: Mapping[str, str] | None = None) -> str:
        words = [self.word(word) for word in command]
        given = (self._filled(self.to_set_for, *pair) for pair in (variables or {}).items())
        return "".join((*given, self.to_call if words[0] != command[0] else "", " ".join(words)))

    def assignment(self, name: str, value: str | None) -> str:
        """None unsets."""
        return self._filled(self.to_unset if value is None else self.to_set, name, value or "")

    def _filled(self, template: str, name: str, value: str) -> str:
        is_simple = re.fullmatch(r"\w+", name, re.ASCII)
        item = f"$env:{name}" if is_simple else "${env:" + re.sub("[`{}]", r"`\g<0>", name) + "}"
        words = {"name": self.word(name), "value": self.word(value), "text": self.quote(value)}
        return template.format(item=item, **words)


_SH = ("export {name}={value}", "unset {name}", "{name}={value} ")
_ENV = "env {name}={value} "

SHELLS = {
    "bash": Shell(_in_sh, "~/.bashrc", *_SH),
    "zsh": Shell(_in_sh, "~/.zshrc", *_SH),
    "fish": Shell(
        _in_fish, "~/.config/fish/config.fish", "set -gx {name} {value}", "set -e {name}", _ENV
    ),
    "tcsh": Shell(
        _in_csh, "~/.tcshrc, or else ~/.cshrc", "setenv {name} {value}", "unsetenv {name}", _ENV
    ),
    "powershell": Shell(
        _in_powershell, "$PROFILE", "{item} = {text}", "{item} = $null", "{item} = {text}; ",
        "& ", _PLAIN_IN_POWERSHELL,
    ),
}  # fmt: skip
_ALSO_KNOWN_AS = {"csh": "tcsh", "bsd-csh": "tcsh", "pwsh": "powershell"}


def shell_of(system: str, program: str = "") -> str:
    """Its name in SHELLS. `program` is the value of SHELL, which on Windows only Git Bash sets."""
    name = re.split(r"[/\\]", program)[-1].lower().removesuffix(".exe")
    name = _ALSO_KNOWN_AS.get(name, name)
    return name if name in SHELLS else "powershell" if system == "Windows" else "bash"


def dialect(name: str) -> Shell:
    """A saved report may name a shell that this release does not know."""
    return SHELLS.get(name, SHELLS["bash"])
