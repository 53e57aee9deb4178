"""Keeps secrets out of reports."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping

HIDDEN = "<hidden>"
SHORTEST_SECRET = 8  # a shorter value, such as "true", would blank out ordinary words

_SECRET_NAME = re.compile(
    r"TOKEN|SECRET|PASSW|CREDENTIAL|(^|_)(API)?KEY($|_)|(^|_)(PAT|AUTH|PASS)$", re.IGNORECASE
)
_TOKEN = re.compile(
    r"\b(?:gh[pousr]_|github_pat_|glpat-|hf_|sk-|pypi-|xox[abp]-|AKIA)[\w-]{16,255}"
    r"|(?i:(?<=token=)|(?<=secret=)|(?<=password=)|(?<=key=)|(?<=bearer ))[^\s&;,)]{4,512}"
)
_URL_LOGIN = re.compile(r"(?<=://)[^/\s@]{1,512}(?=@)")


def is_secret(name: str) -> bool:
    return bool(_SECRET_NAME.search(name))


def scrubber(env: Mapping[str, str]) -> Callable[[str], str]:
    """A function that removes tokens, logins in URLs, and the values of secret variables."""
    secrets = [
        value
        for name, value in env.items()
        if len(value) >= SHORTEST_SECRET and is_secret(name) and not value.startswith("/")
    ]

    def scrub(text: str) -> str:
        for secret in secrets:
            text = text.replace(secret, HIDDEN)
        return _TOKEN.sub(HIDDEN, _URL_LOGIN.sub(HIDDEN, text))

    return scrub
