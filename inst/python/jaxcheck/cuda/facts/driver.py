"""The cards, the kernel module, the device files, and whether the driver starts."""

from __future__ import annotations

import os
import re
import sys

from jaxcheck.model.options import Options
from jaxcheck.model.snapshot import CudaInit, Driver, Library
from jaxcheck.model.subject import Subject
from jaxcheck.system.children import Background, Children, describe_exit
from jaxcheck.system.files import list_dir, read_text
from jaxcheck.system.probing import ask_probe, tail

from .smi import collect_smi

DEADLINE = 40  # a big node without persistence mode takes tens of seconds
PCI = "/sys/bus/pci/devices"
NVIDIA, DISPLAY_CONTROLLER = "0x10de", "0x03"


def collect_driver(
    subject: Subject, options: Options, children: Children, libcuda: Library | None
) -> Driver:
    seconds = options.deadline(DEADLINE)
    smi = Background(lambda: collect_smi(subject, children, seconds))
    init = None
    if libcuda and libcuda.loaded and not options.quick:
        init = start_cuda(libcuda.loaded.path, subject, children, seconds)
    answered = smi.result()
    # Last: on a server that has just booted, those two load the module and make the device files.
    return _read_kernel_files()._replace(smi=answered, init=init)


def _read_kernel_files() -> Driver:
    cards = [
        address
        for address in list_dir(PCI)
        if read_text(f"{PCI}/{address}/vendor", 16).strip() == NVIDIA
        and read_text(f"{PCI}/{address}/class", 16).startswith(DISPLAY_CONTROLLER)
    ]
    ids = " ".join(read_text(f"{PCI}/{address}/device", 16) for address in cards)
    links = filter(os.path.islink, (f"{PCI}/{address}/driver" for address in cards))
    names = (name for name in list_dir("/dev") if re.fullmatch(r"nvidia(\d+|ctl|-uvm)|dxg", name))
    files = [f"/dev/{name}" for name in names]
    banner = read_text("/proc/driver/nvidia/version", 300).partition("\n")[0]
    version = re.search(
        r"\b\d{3,4}\.\d+(\.\d+)?", banner or read_text("/sys/module/nvidia/version")
    )
    return Driver(
        cards=tuple(cards),
        card_drivers=tuple(sorted({os.path.basename(os.readlink(link)) for link in links})),
        device_files=tuple(files),
        forbidden_files=tuple(path for path in files if not os.access(path, os.R_OK | os.W_OK)),
        module_version=version[0] if version else None,
        card_ids=tuple(re.findall(r"0x([0-9a-f]{4})\b", ids)),
        open_module="Open Kernel Module" in banner if "Kernel Module" in banner else None,
    )


def start_cuda(library: str, subject: Subject, children: Children, seconds: float) -> CudaInit:
    python = (sys.executable, "-I", "-S", "-B")
    facts, result = ask_probe(python, "cuinit", [library], subject, children, seconds)
    if facts:
        return CudaInit(facts["code"], "", facts["cuda_version"], tuple(facts["uuids"]))
    if result.status is None and result.started:
        return CudaInit(None, f"cuInit did not answer in {seconds:g} s.")
    return CudaInit(-1, tail(result.output, 2) or describe_exit(result.status or 0))
