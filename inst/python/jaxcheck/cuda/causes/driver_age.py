"""Does this driver run the installed CUDA?"""

from __future__ import annotations

from jaxcheck.cuda.case import Case
from jaxcheck.cuda.chooser import (
    install_build,
    installed_major,
    legacy_build,
    needs_legacy_build,
    no_command,
)
from jaxcheck.cuda.drivers import driver_fix, driver_limits
from jaxcheck.cuda.needs import Packaging
from jaxcheck.cuda.releases import CURRENT_FROM, MAJORS, driver_is_too_old
from jaxcheck.model.backends import CPU_ONLY
from jaxcheck.model.fix import Fix
from jaxcheck.model.kinds import Device, Severity
from jaxcheck.model.steps import ON_DEVICE, RUNNING
from jaxcheck.model.versions import at_least, older, release, shorten
from jaxcheck.records.cause import About, At, Cause, Fixes, Found, Slots
from jaxcheck.records.checks import SEE_SMI, Check
from jaxcheck.records.messages import Guess, Proof, Said, Vague


class JetsonNeedsOwnBuild(Cause, id="jetson-needs-own-build", at=At.BUILD):
    title = "A Jetson needs a {framework} that was built for it"
    meaning = """Up to JetPack 6, a Jetson has a CUDA of its own. The CUDA packages for ARM on PyPI
    are made for servers."""
    advice = """Use a build for your JetPack, as in NVIDIA's Jetson containers. Or stay on the CPU,
    and expect "cpu"."""
    breaks = RUNNING
    hides = (*CPU_ONLY, "managed-env-cpu-only", "driver-too-old", "gpu-code-missing")
    of_system = True
    check = Check("cat /etc/nv_tegra_release")
    also_from = {"no-kernel": 2, "bad-code": 2}

    def test_for_gpu(self, case: Case) -> Found:
        """Source: jax-ml/jax#40492, and bitsandbytes-foundation/bitsandbytes#1941."""
        unfit = case.has_cuda_wheels or not case.build
        why = (
            "This board has JetPack 6 or older. PyPI's CUDA packages for ARM are made for servers."
        )
        if case.host.jetson and case.wants_cuda and not case.later and unfit:
            yield self.found(why, device=Device.UNKNOWN if case.build else Device.CPU)

    def allows(self, case: Case, said: Said) -> object:
        return case.host.jetson

    def is_likely(self, case: Case) -> object:
        return True


class DriverTooOld(Cause, id="driver-too-old", at=At.DRIVER):
    title = "The {driver:driver} is too old for {cuda:this CUDA}"
    meaning = """Each major version of CUDA needs a minimum driver: 525 for CUDA 12, 580 for CUDA
    13. The minor version does not matter."""
    advice = "Install a build for an older CUDA, which needs no root, or upgrade the driver."
    breaks = RUNNING
    check = Check("nvidia-smi --query-gpu=driver_version --format=csv")
    also_from = {"on-torch-cpu": 2, "no-kernel": 3, "no-symbol": 2, "bad-code": 3, "no-dnn": 3}

    torch_old_driver = Proof(
        r"driver on your system is too old \(found version (\d\d)0(\d)0",
        "driver on your system is too old (found version 12080).",
        by="torch",
        shows=Device.CPU,
        runs="{0}",
        cuda="any CUDA after {0}.{1}",
    )
    old_driver = Proof(
        r"cudaErrorInsufficientDriver|driver version is insufficient",
        "cudaErrorInsufficientDriver: CUDA driver version is insufficient for CUDA runtime",
    )
    needs_driver = Proof(
        r"CALL_REQUIRES_NEWER_DRIVER|cudaErrorCallRequiresNewerDriver|"
        r"INCOMPATIBLE_CUDA_DRIVER",
        "cudaErrorCallRequiresNewerDriver",
    )
    cudnn_not_ready = Guess(
        r"CUDNN_STATUS_NOT_INITIALIZED",
        "CUDNN_STATUS_NOT_INITIALIZED",
        vague=Vague.PART,
        library="cuDNN",
    )

    def test_for_gpu(self, case: Case) -> Found:
        build, init = case.gpu_build, case.driver.init
        if build is None or (
            build.major >= CURRENT_FROM and case.gpus_are_obsolete and case.judged_gpus
        ):
            return  # the GPU is too old for such a driver, which is another cause
        floor = MAJORS[build.major].oldest_driver if build.major in MAJORS else None
        needs = f", which needs driver {floor} or later" if floor else ""
        # The other build that it is told to install brings other libraries.
        is_replaced = build.kind == Packaging.WHEELS and self._older_build(case, {})
        for driver in case.drivers:
            too_old = driver_is_too_old(driver.version, build.major)
            if not driver.is_target and init and init.cuda_version:
                too_old = older(driver.cuda, str(build.major))
            elif not driver.is_target and floor and at_least(case.version_loaded("cuda"), floor):
                too_old = False  # a forward-compatibility library runs more than its module would
            ceiling = f"runs CUDA up to {driver.cuda}" if driver.cuda else "is older"
            if too_old:
                yield self.found(
                    f"{case.label} here is built for CUDA {build.major}{needs}.",
                    f"Driver {driver.version} {ceiling}.",
                    device=Device.NONE if build.raises_on_old_driver else case.fallback,
                    hides=("cudnn-wrong-cuda", "wheels-overwritten") if is_replaced else (),
                    about=About(target=driver.is_target),
                    driver="target driver" if driver.is_target else None,
                    cuda=f"CUDA {build.major}",
                )

    def _older_build(self, case: Case, slots: Slots) -> Fix | None:
        installed = installed_major(case)
        if not case.knows_backend or not (installed or case.driver_version or "runs" in slots):
            summary = "A build for an older CUDA needs no root."
            return no_command(summary, "which one fits") if case.cuda_majors[1:] else None
        ceiling = min(int(slots.get("runs", 99)), (installed or 99) - 1)
        major = next((m for m in case.cuda_majors if m <= ceiling and case.supports(m)), None)
        if major and major >= CURRENT_FROM:
            summary = f"Switch to {case.label}'s CUDA {major} build, which this driver runs."
            return install_build(case, summary, major)
        return (
            legacy_build(case) if major and (needs_legacy_build(case) or "runs" in slots) else None
        )

    def remedy(self, case: Case, slots: Slots) -> Fixes:
        major, other = installed_major(case) or 0, self._older_build(case, slots)
        floor = MAJORS[major].oldest_driver if major in MAJORS else None
        upgrade = f"Upgrade the NVIDIA driver{f' to {floor} or later' if floor else ''}."
        if other and floor and not case.suits_gpus(major):
            return [other]
        fixes = [fix for fix in (other, driver_fix(case, upgrade, floor)) if fix]
        return fixes if case.shows_absence or fixes[0].actions else reversed(fixes)

    def is_likely(self, case: Case) -> object:
        return driver_is_too_old(case.driver_version, CURRENT_FROM)


class DriverBehindCompiler(Cause, id="driver-behind-compiler", at=At.GPU):
    title = "The driver may not load what this CUDA compiler makes"
    meaning = """With CUDA 11, an old JAX can hand the driver code from a newer compiler than the
    driver understands."""
    advice = "Upgrade the driver, or add --xla_gpu_force_compilation_parallelism=1 to XLA_FLAGS."
    severity = Severity.NOTE
    breaks = ON_DEVICE
    hint = "kernel image|ptx"
    check = SEE_SMI

    new_ptx = Guess(
        r"PTX was compiled with an unsupported toolchain|UNSUPPORTED_PTX_VERSION|"
        r"cudaErrorUnsupportedPtxVersion|usually caused by stale driver version",
        "PTX was compiled with an unsupported toolchain.",
    )

    def test_for_gpu(self, case: Case) -> Found:
        ptxas = case.snapshot.compiler.ptxas if case.snapshot.compiler else None
        if not (case.gpu_build and ptxas and case.major < CURRENT_FROM):
            return
        cuda = shorten(ptxas.version)
        if release(cuda)[:1] == (case.major,) and older(case.driver_cuda, cuda):
            yield self.found(
                f"{ptxas.path} is CUDA {cuda}; the driver runs CUDA up to {case.driver_cuda}.",
                'Old JAX releases can then fail with "no kernel image is available".',
            )

    def remedy(self, case: Case, slots: Slots) -> Fixes:
        yield Fix(" ".join((self.advice, *driver_limits(case))))
