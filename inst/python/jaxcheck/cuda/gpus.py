"""GPU names, their compute capabilities, and the CUDA that each needs."""

from __future__ import annotations

import re
from typing import NamedTuple

from jaxcheck.model.versions import at_least, older

from .releases import branch_of

_VIRTUAL = "[CDLX]{0,2}M?"  # the letters that a vGPU profile adds, as in A100D-40C
# Source: NVIDIA's list of CUDA GPUs by compute capability, and the chips that pci.ids gives for
# each name. The first match wins.
_NAMES = (
    ("12.1", r"GB10|DGX SPARK"),
    ("12.0", r"RTX 50[5-9]0D?|RTX PRO \d{3,4}D?|RTX 6000D"),
    ("11.0", r"THOR"),
    ("10.3", r"G?B300"),
    ("10.0", r"G?B[12]00"),
    ("9.0", rf"G?H[128]00{_VIRTUAL}|H20X?"),
    ("8.9", r"RTX 40[5-9]0D?|RTX 3050 ?A|RTX \d{3,4}E?( SFF)? ADA|L[24]|L20|L40[SG]?"),
    ("8.7", r"ORIN"),
    ("8.6", r"RTX 30[5-9]0(?! A\b)|RTX 2050|MX ?570"),
    ("8.6", r"RTX A[45]00|(RTX ?)?A[1-6][05]00|A10[GM]?|A16|A2|A40"),
    ("8.0", rf"A[18]00{_VIRTUAL}|A30X?"),
    ("7.5", r"RTX 20[6-8]0|GTX 16[356]0|TITAN RTX|QUADRO RTX \d{4}|RTX 8000|MX ?[45]50"),
    ("7.5", r"T4G?|T[456]00|T550|T1[02]00|T2000"),
    ("7.2", r"XAVIER"),
    ("7.0", rf"G?V100S?{_VIRTUAL}|TITAN V"),
    ("6.2", r"TX2"),
    ("6.1", r"GTX 10[5-8]0|GT 10[13]0|TITAN XP|TITAN X(?= \(?PASCAL)|MX ?(150|[23][35]0)"),
    ("6.1", r"P40?|P6|P[1-6][02]00|P[4-6][02]0"),
    ("6.0", rf"G?P100{_VIRTUAL}"),
    ("5.2", r"GTX 9[78]0M?|GTX 9[56]0|GTX 965M|GTX TITAN X|M[46]0?|M[3-6]000M?|M2[02]00"),
    ("5.0", r"GTX 7(45|50)|GTX (85|9[56])0M|[89][34]0MX?|920MX|MX ?1[13]0"),
    ("5.0", r"M10|M[12]000M|M1200|M[56]20|K(620|[12]200)"),
    ("3.7", r"K80"),
    ("3.5", r"K[24]0X?[CDMST]?|K(52|60)00|GTX 780|GTX TITAN(?! [XV])|GT 7[1-3]0|9[12]0M"),
    ("3.0", r"K10|K(420|600|4200)|K[1-5][01]00[DM]?|GTX (6[5-9]|7[67])0|GTX (7[678]|8[78])0M"),
)

# The first CUDA whose ptxas compiles for a capability. Source: running each ptxas; for 8.9, 9.0
# and 11.0, NVIDIA's release notes. A capability that is not listed is never called too new.
FIRST_CUDA = {
    "8.0": "11.0", "8.6": "11.1", "8.7": "11.4", "8.9": "11.8", "9.0": "11.8",
    "10.0": "12.8", "10.1": "12.8", "12.0": "12.8", "10.3": "12.9", "12.1": "12.9",
    "11.0": "13.0", "10.7": "13.4",
}  # fmt: skip

TURING, BLACKWELL = "7.5", "10.0"

# Later cuDNN needs capability 7.5. Source: immich-app/immich#23110, a third party's report.
LAST_CUDNN_BEFORE_TURING = "9.10.2"
CUDNN_BEFORE_TURING = f"nvidia-cudnn-cu12=={LAST_CUDNN_BEFORE_TURING}.*"  # no later CUDA has it

EXAMPLES = {
    "5.2": "GTX 900", "7.5": "RTX 20, T4", "8.6": "RTX 30", "9.0": "H100, RTX 40",
    "12.0": "RTX 50", "12.1": "RTX 50, GB10",
}  # fmt: skip


class Generation(NamedTuple):
    name: str
    capability: str  # its lowest
    pci_id: str  # its lowest
    open_module: bool | None = None  # where only one kind of kernel module runs it
    first_driver: str | None = None
    last_driver: str | None = None

    def is_dropped_by(self, driver: str | None) -> bool:
        return older(self.last_driver, str(branch_of(driver)))


# The newest first. Source: pci.ids, and what the kernel module logs of a card that it refuses.
GENERATIONS = (
    Generation("Blackwell or later", BLACKWELL, "2900", open_module=True, first_driver="570"),
    Generation("Turing to Hopper", TURING, "1e00"),
    Generation("Maxwell, Pascal or Volta", "5.0", "1340", open_module=False, last_driver="580"),
    Generation("Kepler or older", "0", "0000", open_module=False, last_driver="470"),
)


def generation_of(capability: str | None) -> Generation | None:
    return next((g for g in GENERATIONS if at_least(capability, g.capability)), None)


def capability_of(gpu: str) -> str | None:
    """From a name such as `RTX 5080` or `a100`, or a capability such as `8.6` or `sm_86`."""
    text = gpu[:200].strip(" \t\r\n\"'").upper()
    if match := re.fullmatch(r"([1-9]\d?)[.,](\d)|(?:SM|COMPUTE)_?([1-9]\d?)(\d)[AF]?", text):
        return ".".join(filter(None, match.groups()))
    if re.fullmatch(r"[3-9]|1[0-9]", text):  # R turns the number 12.0 into "12"
        return f"{text}.0"
    return next(iter(models_in(text).values()), None)


def models_in(text: str) -> dict[str, str]:
    text = re.sub(r"(RTX|GTX)(?=\S)|(?<=\d)(?=TI\b|SUPER\b)", r"\g<0> ", re.sub(r"[-_]", " ", text))
    text = " ".join(text.split())
    return {m[0]: c for c, pattern in _NAMES for m in re.finditer(rf"\b({pattern})\b", text)}


def shares_system_memory(name: str) -> bool:
    return bool(re.search(r"\b(GB10|Orin|Thor|Tegra)\b", name, re.IGNORECASE))
