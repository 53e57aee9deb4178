"""The facts, read for one framework: its needs, and the GPUs and drivers that it must fit."""

from __future__ import annotations

import re
from functools import cached_property
from typing import NamedTuple

from jaxcheck.model.kinds import Device, Setter
from jaxcheck.model.snapshot import Driver, Gpu, Library, Snapshot
from jaxcheck.model.variables import VISIBLE_DEVICES
from jaxcheck.model.versions import older, release
from jaxcheck.records.facts import Facts

from . import releases
from .framework import Framework, System
from .gpus import FIRST_CUDA, GENERATIONS, Generation, capability_of, generation_of
from .needs import Packaging, Vendor
from .releases import driver_is_too_old
from .targets import targets_in
from .visibility import visible_gpus


class JudgedDriver(NamedTuple):
    version: str | None
    cuda: str | None  # the newest that it runs
    is_target: bool = False


class Case(Facts):
    def __init__(self, snapshot: Snapshot, framework: Framework) -> None:
        super().__init__(snapshot)
        self.framework = framework
        self.package = framework.package_of(self.installed)
        self.version = self.package.version if self.package else None
        binaries = framework.binaries
        self.compiled = self.installed.get(binaries) if binaries else self.package
        self.lib_version = self.compiled.version if self.compiled else None
        self.build = framework.needs_of(snapshot)
        self.major = self.build.major if self.build else releases.CURRENT_FROM
        self.offers = [offer for offer in framework.offers if self._system() in offer.systems]
        self.cuda_majors = list(dict.fromkeys(offer.cuda for offer in self.offers if offer.cuda))
        # Then no copy can stand for the session, and a rehearsal shows a restarted one.
        self.settled = self.imported and bool(framework.settles_on_import or self.started.platform)
        self.fallback = framework.fallback(self)
        self.driver = snapshot.driver or Driver()
        names = [package.name for package in self.installed.packages]
        names += [f"{build.backend}+{build.accelerator}" for build in self.installed.builds]
        self.plugins = [
            v for v in framework.vendors if any(re.fullmatch(v.packages, n) for n in names)
        ]
        self.vendor = self._other_vendor()
        on_gpu = self.on_gpu_now or (self.rehearsal and self.rehearsal.platform == "gpu")
        self.has_card = self._driver_shows_card() or bool(on_gpu and not self.vendor)
        self.wants_gpu = (
            self.has_card if self.options.expect == "auto" else self.options.expect != "cpu"
        )
        self.wants_cuda = self.wants_gpu and self.vendor is None
        built = self.installed.build(self.backend)  # TensorFlow had CUDA for Windows up to 2.10
        has_cuda = (
            self.on_linux or self.cuda_majors or (self.on_windows and built and built.accelerator)
        )
        self.system_bars_gpu = self.vendor is None and not has_cuda
        self.gpu_build = self.build if self.wants_cuda and self.on_linux else None

    def _system(self) -> System:
        if not self.on_linux:
            return System.WINDOWS if self.on_windows else System.MACOS
        on_x86 = self.host.machine in ("x86_64", "AMD64", "")
        return System.LINUX_X86 if on_x86 else System.LINUX_ARM

    def _driver_shows_card(self) -> bool:
        """/dev/dxg is no sign of an NVIDIA one: WSL has it with any make of GPU."""
        driver = self.driver
        return bool(
            self.host.jetson
            or driver.cards
            or driver.module_version
            or any("nvidia" in path for path in driver.device_files)
            or (driver.smi and (driver.smi.gpus or driver.smi.status is None))
            or (driver.init and driver.init.uuids)
            or self.smi_fails_blind
        )

    @property
    def smi_fails_blind(self) -> bool:
        """Windows and WSL show no PCI cards, so a broken nvidia-smi leaves the question open."""
        status = (self.driver.smi.status if self.driver.smi else None) or 0
        if self.host.wsl:
            return status not in (0, releases.SMI_NO_DEVICES, releases.SMI_NOT_LOADED)
        return self.on_windows and status not in range(256)

    def _other_vendor(self) -> Vendor | None:
        """Whose accelerator the framework started on, or is set up for, if not NVIDIA's."""
        seen = [part for part in (self.started, self.rehearsal) if part and part.platform != "cpu"]
        devices = " ".join(name for part in seen for name in (part.platform or "", *part.devices))
        started = [
            v for v in self.framework.vendors if re.search(v.devices, devices, re.IGNORECASE)
        ]
        for_nvidia = self._driver_shows_card() or self.build
        return next(iter(started or ([] if for_nvidia else self.plugins)), None)

    @property
    def is_meant_for_cuda(self) -> bool:
        """PyPI's plain tensorflow is a CUDA build, and people install it with no GPU in mind."""
        return self.build is not None and (
            self.build.kind != Packaging.WHEELS or self.has_cuda_wheels
        )

    @property
    def has_cuda_wheels(self) -> bool:
        return self.build is not None and any(self.installed.get(w.name) for w in self.build.wheels)

    @property
    def smi_says(self) -> list[str]:
        """A line of evidence, if nvidia-smi complained."""
        smi = self.driver.smi
        return [f'nvidia-smi says "{smi.message}"'] if smi and smi.message else []

    @property
    def lacks_libcuda(self) -> bool:
        libcuda = self.library("cuda")
        return libcuda is not None and libcuda.loaded is None

    def finds(self, module: str) -> bool:
        """A bare folder imports too, as an empty namespace, but holds nothing."""
        return bool(self.python and self.python.modules.get(module, "").endswith((".py", ".pyc")))

    def supports(self, major: int) -> bool:
        """Whether this CUDA major fits the drivers and the GPUs, as far as they are known."""
        return self.suits_gpus(major) and not any(
            driver_is_too_old(d.version, major) or older(d.cuda, str(major)) for d in self.drivers
        )

    def suits_gpus(self, major: int) -> bool:
        capabilities = [gpu.capability or "" for gpu in self.judged_gpus]
        return not (
            any(older(c, releases.known_major(major).oldest_capability) for c in capabilities)
            or any(release(FIRST_CUDA.get(c))[:1] > (major,) for c in capabilities)
        )

    def with_gpu(self, capability: str) -> Case:
        """For a text that tells of the GPU only in a message."""
        options = self.options._replace(target_gpu=capability)
        return Case(self.snapshot._replace(options=options), self.framework)

    def library(self, stem: str) -> Library | None:
        libraries = self.snapshot.libraries or ()
        return next((lib for lib in libraries if lib.soname.startswith(f"lib{stem}.so")), None)

    def version_loaded(self, stem: str) -> str | None:
        library = self.library(stem)
        return library.loaded.version if library and library.loaded else None

    def wheel(self, name: str) -> str:
        return releases.wheel_name(name, self.major)

    @cached_property
    def local_gpus(self) -> tuple[Gpu, ...]:
        """An old nvidia-smi gives no capability, so the name must."""
        gpus = self.driver.smi.gpus if self.driver.smi else ()
        return tuple(g._replace(capability=g.capability or capability_of(g.name)) for g in gpus)

    @cached_property
    def gpus(self) -> tuple[Gpu, ...]:
        """The GPUs that the framework will get here, its default first."""
        visible, index = self.visible_gpus, self.framework.named_gpu(self)
        if index is None or index >= len(visible):
            return visible
        others = (gpu for gpu in visible if self.options.all_gpus and gpu is not visible[index])
        return (visible[index], *others)

    @cached_property
    def visible_gpus(self) -> tuple[Gpu, ...]:
        """In CUDA's order."""
        by_uuid = {gpu.uuid: gpu for gpu in self.local_gpus}
        uuids = self.driver.init.uuids if self.driver.init else ()
        variable = self.variable(VISIBLE_DEVICES)
        set_late = variable and any(
            o.kind in (Setter.PYTHON, Setter.OPENING) for o in variable.origins
        )
        if uuids and not set_late and all(uuid in by_uuid for uuid in uuids):
            return tuple(by_uuid[uuid] for uuid in uuids)
        ordered = list(self.local_gpus)
        if self.value("CUDA_DEVICE_ORDER") != "PCI_BUS_ID":
            # CUDA puts the fastest first. The newest is the best guess at that.
            ordered.sort(key=lambda gpu: release(gpu.capability), reverse=True)
        return visible_gpus(variable.value if variable else None, ordered).gpus

    @cached_property
    def target_gpus(self) -> tuple[Gpu, ...]:
        return tuple(
            Gpu(-1, name if name[:1].isalpha() else "target GPU", capability=capability_of(name))
            for name in targets_in(self.options.target_gpu or "")
        )

    @cached_property
    def judged_gpus(self) -> tuple[Gpu, ...]:
        """Those that the installation must support: the default device, and every target."""
        # A login node's own card says nothing about the job's.
        here = () if self.later else self.gpus or self.local_gpus
        return (*(here if self.options.all_gpus else here[:1]), *self.target_gpus)

    @property
    def newest_card(self) -> Generation | None:
        """By its PCI id, which is there when no driver lists the card."""
        ids = self.driver.card_ids
        return next((g for g in GENERATIONS if ids and max(ids) >= g.pci_id), None)

    @cached_property
    def generations(self) -> dict[Generation, str]:
        """Of all that a change of driver would bear on, each with a GPU to name."""
        gpus = (*(() if self.later else self.local_gpus), *self.target_gpus)
        named = {generation_of(gpu.capability): f"the {gpu.name}" for gpu in gpus}
        if not (gpus or self.later):
            named = {self.newest_card: "this GPU"}
        return {generation: name for generation, name in named.items() if generation}

    @property
    def gpus_are_obsolete(self) -> bool:
        """No driver that runs a current CUDA supports any of them."""
        known = all(gpu.capability for gpu in self.judged_gpus)
        return known and list(self.generations) == [GENERATIONS[-1]]

    @cached_property
    def drivers(self) -> tuple[JudgedDriver, ...]:
        """This machine's, where it counts, and the target."""
        smi, init, target = self.driver.smi, self.driver.init, self.options.target_driver
        version = (smi.version if smi else None) or self.driver.module_version
        here = JudgedDriver(
            version, (init.cuda_version if init else None) or releases.ceiling(version)
        )
        there = JudgedDriver(target, releases.ceiling(target), is_target=True)
        return (*([] if self.later else [here]), *([there] if target else []))

    @property
    def driver_version(self) -> str | None:
        return self.drivers[0].version if self.drivers else None

    @property
    def driver_cuda(self) -> str | None:
        return self.drivers[0].cuda if self.drivers else None

    @property
    def device_without_driver(self) -> Device:
        """Where the framework ends up when the device files exist and cuInit fails."""
        return Device.NONE if self.build and self.build.raises_without_driver else self.fallback

    @property
    def device_without_library(self) -> Device:
        return Device.NONE if self.build and self.build.links_libraries else self.fallback

    @property
    def fell_back(self) -> bool:
        """It started without complaint in the rehearsal, but not on the GPU that is wanted."""
        seen = self.rehearsal
        on_cpu = seen and seen.platform == "cpu" and not seen.forced_cpu
        return bool(on_cpu and self.wants_gpu and not self.system_bars_gpu)
