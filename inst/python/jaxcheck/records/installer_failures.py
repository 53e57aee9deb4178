"""Why an installer failed, from what it printed."""

from __future__ import annotations

import re
from typing import NamedTuple

from jaxcheck.model.errors import InstallError
from jaxcheck.model.redaction import without_credentials

NETWORK, DISK, PYTHON, CONFLICT, OTHER = "network", "disk", "python", "conflict", "other"

UNTRUSTED = (
    r"CERTIFICATE_VERIFY_FAILED|invalid peer certificate|Encountered an SSL error|"
    r"SSL certificate problem|SSL peer certificate or SSH remote key|certificate verify failed"
)
UNTRUSTED_ADVICE = (
    "Ask your administrator for the network's root certificate, and name its file in SSL_CERT_FILE "
    "(for uv), PIP_CERT, CONDA_SSL_VERIFY and CURL_CA_BUNDLE (for R). Or try another network."
)

# The first match wins: with no network, pip too ends on "No matching distribution".
_CAUSES = (
    (DISK, r"No space left on device|(Disk )?[Qq]uota exceeded|not enough space on the disk"),
    (PYTHON, r"python-build-standalone|No interpreter found|No download found|Python downloads"),
    (PYTHON, r"ensurepip is not\s+available"),
    (
        NETWORK,
        r"dns error|error sending request|Failed to establish a new connection|ProxyError"
        r"|Could not resolve host|Download error|CondaHTTPError|[Nn]etwork (is unreachable"
        rf"|connectivity is disabled|was disabled)|timed out|{UNTRUSTED}"
        r"|Connection (refused|reset|broken)|Failed to (fetch|download):? `|cannot open URL",
    ),
    (
        CONFLICT,
        r"No solution found|ResolutionImpossible|No matching distribution|Failed to build"
        r"|Could not solve|UnsatisfiableError|PackagesNotFound",
    ),
)


class Failure(NamedTuple):
    kind: str
    output: str

    @property
    def last_words(self) -> list[str]:
        lines = (line.strip() for line in without_credentials(self.output).splitlines())
        return [f"    {line[:300]}" for line in lines if line][-4:]

    def raise_if_hopeless(self) -> None:
        """Where other packages would fare no better."""
        if self.kind in (DISK, NETWORK, PYTHON):
            raise InstallError(*self.explained(), "Nothing was changed.")

    def explained(self) -> list[str]:
        if self.kind == DISK:
            return [
                "The disk is full, or your quota is. Packages take room in the environment and in "
                "the installer's cache, which UV_CACHE_DIR or PIP_CACHE_DIR moves."
            ]
        if re.search(UNTRUSTED, self.output) and self.kind == NETWORK:
            return [f"The server's certificate is not trusted. {UNTRUSTED_ADVICE}"]
        if self.kind == NETWORK:
            return [
                "The packages could not be downloaded. Check the network; behind a proxy, set "
                "HTTPS_PROXY. On a cluster, try a login node. The installer said:",
                *self.last_words[-2:],
            ]
        if "ensurepip" in self.output and self.kind == PYTHON:
            return ["This Python cannot make environments. Install uv, or Debian's python3-venv."]
        if self.kind == PYTHON:
            return ["uv could not get a Python. It said:", *self.last_words[-2:]]
        return ["The installer failed. It said:", *self.last_words]


def failure_in(output: str) -> Failure:
    return Failure(next((kind for kind, sign in _CAUSES if re.search(sign, output)), OTHER), output)
