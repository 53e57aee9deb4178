"""The machines that a user names, to be judged beside or in place of this one."""

from __future__ import annotations

import re

from jaxcheck.model.errors import UsageError
from jaxcheck.model.versions import release

from .gpus import capability_of, models_in


def _with_point(capability: re.Match[str]) -> str:
    """8,6 is one capability with a decimal comma, not two."""
    return capability[0].replace(",", ".")


def targets_in(text: str) -> list[str]:
    """Each GPU of a list, however it is separated: none may be passed over."""
    targets: list[str] = []
    text = re.sub(r"(?<![\w.,])(\d\d?,[0-2]|8,[679]|[37],[57]|10,3)(?![\w.])", _with_point, text)
    for part in re.split(r"(?i)[,;/|+&\n]| and | or ", text):
        part = part.strip(" \t\r\"'[]")
        words = part.split()
        if all(map(capability_of, words)):
            targets += words
        else:
            models = models_in(part.upper())
            targets += models if len(set(models.values())) > 1 else [part]
    return list(dict.fromkeys(targets))


LONGEST_TARGETS = 1000


def checked_gpus(text: str) -> str:
    if len(text) > LONGEST_TARGETS:
        raise UsageError(f"the list of target GPUs is over {LONGEST_TARGETS} characters")
    targets = targets_in(text)
    for target in targets or [text]:
        if capability_of(target) is None:
            raise UsageError(
                f"the GPU {target[:80]!r} is not in jaxcheck's table. Give its compute "
                "capability, such as 8.6: `nvidia-smi --query-gpu=compute_cap --format=csv` "
                "prints it."
            )
    return ", ".join(targets)


def oldest_driver(text: str) -> str:
    """Whatever runs on the oldest driver runs on the others."""
    versions: list[str] = [word.lstrip("rRvV") for word in re.findall(r"""[^\s,;"']+""", text)]
    if not versions or not all(re.fullmatch(r"\d{3,4}(\.\d{1,4}){0,2}", v) for v in versions):
        raise UsageError(
            "the target driver must be a driver version such as 580 or 535.104.05, "
            f"not a CUDA version or a name: {text[:80]!r}"
        )
    return min(versions, key=release)
