"""The packages as they were on the day that jaxcheck is tested with, for when a newer one fails."""

from __future__ import annotations

import re
from pathlib import Path

# Every package's newest version on that day, for an index or a pip that knows no dates.
CEILINGS = Path(__file__).with_name("tested.txt")


def tested_on() -> str:
    return str(re.findall(r"\d{4}-\d\d-\d\d", CEILINGS.read_text("ascii"))[0])


def tested_version(name: str) -> str:
    return str(re.findall(rf"(?m)^{name}<=(.+)", CEILINGS.read_text("ascii"))[0])
