"""Is the library that programs call the driver's own?"""

from __future__ import annotations

import os
import re

from jaxcheck.cuda import releases
from jaxcheck.cuda.case import Case
from jaxcheck.cuda.drivers import driver_fix
from jaxcheck.model.fix import Fix
from jaxcheck.model.snapshot import Library, LibraryFile
from jaxcheck.model.steps import Step
from jaxcheck.model.subject import LOADER_VARIABLES
from jaxcheck.model.versions import compare, older
from jaxcheck.records.cause import At, Cause, Fixes, Found, Slots
from jaxcheck.records.checks import SEE_PATH, SEE_SMI
from jaxcheck.records.messages import Guess, Proof, Said
from jaxcheck.records.remedies import drop_entry, put_first, root_fix
from jaxcheck.records.wording import versioned, who_set

from .obstacles import Obstacle

_FOLLOW: tuple[str, ...] = (
    "cuinit-failed",
    "driver-too-old",
    "driver-version-mismatch",
    "wsl-linux-driver",
)


class WslNoDriver(Obstacle, id="wsl-no-driver"):
    title = "WSL has no NVIDIA driver to use"
    meaning = """Under WSL2 the driver belongs to Windows, which shows it in /usr/lib/wsl/lib. It is
    not there."""
    advice = "Install NVIDIA's driver in Windows, never in Linux. Then run `wsl --update` there."
    check = SEE_SMI

    wsl_adapters = Guess(
        r"WSL environment detected but no adapters",
        "WSL environment detected but no adapters were found",
    )

    def obstructs(self, case: Case) -> Found:
        libcuda, name = case.library("cuda"), releases.DRIVER_LIBRARY
        if case.host.wsl and libcuda and libcuda.loaded is None and not libcuda.nearby:
            yield self.found(f"/usr/lib/wsl/lib has no {name}. In WSL it comes from Windows.")

    def remedy(self, case: Case, slots: Slots) -> Fixes:
        yield driver_fix(case, self.advice)


class _Impostor(Cause, at=At.DRIVER):
    breaks = (Step.BACKEND,)
    hides = _FOLLOW

    def objection(self, case: Case, libcuda: Library, loaded: LibraryFile) -> str | None:
        raise NotImplementedError

    def test_for_gpu(self, case: Case) -> Found:
        libcuda, init = case.library("cuda"), case.driver.init
        if not (case.wants_cuda and libcuda and libcuda.loaded) or (init and init.code == 0):
            return
        loaded, own, variable = libcuda.loaded, libcuda.own, libcuda.through
        if (why := self.objection(case, libcuda, loaded)) is None:
            return
        route = f", through {variable}" if variable in LOADER_VARIABLES else ""
        parts: list[str | Fix] = [f"Loaded: {versioned(loaded)}{route}", why]
        parts += [f"The driver's own: {versioned(own)}"] if own else []
        first = [os.path.dirname(own.path)] if own else []
        if route:
            parts += who_set(case, variable, libcuda.entry)
            parts += drop_entry(
                case, variable, libcuda.entry or "", *libcuda.next_entries, first=first
            )
        else:
            parts += put_first(case, "LD_LIBRARY_PATH", first) if own else ()
            folder = os.path.dirname(loaded.path)
            parts.append(root_fix(f"Take {folder} out of /etc/ld.so.conf.d, and run `ldconfig`."))
        yield self.found(*parts, device=case.device_without_driver)


class LibcudaStub(_Impostor, id="libcuda-stub"):
    title = "A stub is loaded in place of the driver"
    meaning = """A CUDA toolkit has a stubs folder, with an empty libcuda for compiling on machines
    with no driver. It is on the search path, ahead of the real driver."""
    advice = "Take the folder whose name ends in stubs off LD_LIBRARY_PATH."
    hides = (*_FOLLOW, "libcuda-shadowed")

    stub = Proof(
        r"CUDA_ERROR_STUB_LIBRARY|cudaErrorStubLibrary|driver is a stub library",
        "CUDA driver is a stub library",
    )

    def objection(self, case: Case, libcuda: Library, loaded: LibraryFile) -> str | None:
        if "/stubs/" in loaded.path or (case.driver.init and case.driver.init.code == 34):
            return "A stub is an empty stand-in, meant for compiling. It cannot run anything."
        return None


class LibcudaShadowed(_Impostor, id="libcuda-shadowed"):
    title = "Another libcuda hides the driver's own"
    meaning = """libcuda must match the driver's kernel module. A copy on LD_LIBRARY_PATH, often in
    a compat folder, is loaded instead. A newer copy works only on data-centre cards."""
    advice = "Take the folder with that libcuda, often /usr/local/cuda/compat, off LD_LIBRARY_PATH."
    check = SEE_PATH
    also_from = {"not-matching": 2}

    no_compat = Guess(
        r"forward compatibility was attempted on non supported HW|COMPAT_NOT_SUPPORTED_ON_DEVICE",
        "forward compatibility was attempted on non supported HW",
    )
    other_dso = Guess(
        r"kernel version [\d.]{3,12} does not match DSO version",
        "in Docker: kernel version 535.183.1 does not match DSO version 550.54.15",
    )

    def allows(self, case: Case, said: Said) -> object:
        return case.host.container or said.known is not self.other_dso

    def is_likely(self, case: Case) -> object:
        return case.host.container

    def slots_from(self, case: Case, said: Said) -> Slots:
        own = "The image's own libcuda, for forward compatibility, does not fit the host's driver"
        return {"title": own} if case.host.container else {}

    def remedy(self, case: Case, slots: Slots) -> Fixes:
        if "title" in slots:
            yield Fix(
                "Use an image whose CUDA is no newer than the host's nvidia-smi shows, or upgrade "
                "the host's driver. Or remove /usr/local/cuda/compat from the image, and run "
                "ldconfig."
            )
        yield Fix(self.advice)

    def objection(self, case: Case, libcuda: Library, loaded: LibraryFile) -> str | None:
        module, init = case.driver.module_version, case.driver.init
        differs = loaded.version and module and compare(loaded.version, module) != 0
        # Forward compatibility lets a newer library run on an older module, on data-centre cards.
        consumer = any(re.search("GeForce|TITAN", gpu.name) for gpu in case.local_gpus)
        misfits = differs and (consumer or older(loaded.version, module))
        is_copy = libcuda.own and libcuda.own.version == loaded.version
        is_judged = libcuda.through in LOADER_VARIABLES and not (case.later or is_copy)
        if is_judged and (misfits or (init and init.code in (803, 804, -1))):
            return f"It must match the kernel module, which is {module or 'another version'}."
        return None


class WslLinuxDriver(Obstacle, id="wsl-linux-driver"):
    title = "A Linux NVIDIA driver hides WSL's own"
    meaning = """A Linux NVIDIA driver was installed inside WSL2, and its libcuda hides the one from
    Windows."""
    advice = (
        "Remove the Linux driver packages (nvidia-driver-*, libnvidia-compute-*, cuda-drivers)."
    )
    needs_root = True

    def obstructs(self, case: Case) -> Found:
        libcuda = case.library("cuda")
        loaded = libcuda.loaded if libcuda and case.host.wsl else None
        # A Linux driver's library carries its version in its name. The one from Windows does not.
        if loaded and loaded.version and "/wsl/" not in loaded.path:
            yield self.found(f"{loaded.path} is loaded instead of the one in /usr/lib/wsl/lib.")
