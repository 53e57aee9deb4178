"""Is there one CUDA plugin, in step with jaxlib, beside libraries that it accepts?"""

from __future__ import annotations

from jaxcheck.cuda.case import Case
from jaxcheck.cuda.chooser import best_major, install_build, install_wheel, installed_major
from jaxcheck.cuda.library_effects import MISSING_LIBRARIES
from jaxcheck.cuda.needs import Packaging
from jaxcheck.cuda.releases import MAJORS
from jaxcheck.cuda.wheels import uses_wheels
from jaxcheck.frameworks.common.families import CpuOnly
from jaxcheck.frameworks.jax.builds import plugin_packages
from jaxcheck.frameworks.jax.causes import OfJax
from jaxcheck.model.kinds import Device, Severity
from jaxcheck.model.requirements import requirements_of
from jaxcheck.model.steps import FROM_BACKEND, LOADING_OR_RUNNING, Step
from jaxcheck.model.versions import at_least, compare, older, shorten
from jaxcheck.records.cause import At, Fixes, Found, Slots
from jaxcheck.records.messages import VERSION, Guess, Proof, Said, Vague
from jaxcheck.records.remedies import install
from jaxcheck.records.wording import listed

from .packages import OfOneJaxlib


class JaxCpuOnly(CpuOnly, OfJax, id="jax-cpu-only"):
    meaning = """`pip install jax` gives a JAX for the CPU alone, and so does conda unless it is
    asked for a CUDA build."""
    advice = """Install JAX with the extra for a CUDA that your driver runs, such as "jax[cuda12]".
    With conda, ask for "jaxlib=*=cuda*". A diagnosis prints the command."""
    also_from = {"on-cpu": 3}

    no_jaxlib = Guess(
        r"CUDA-enabled jaxlib is not installed",
        "CUDA-enabled jaxlib is not installed.",
        shows=Device.CPU,
        vague=Vague.HINT,
        misleads='JAX\'s "a CUDA-enabled jaxlib is not installed" is false here: it says that '
        "whenever its plugin fails to start.",
    )
    no_gpu_found = Guess(
        r"No GPU/TPU found, falling back to CPU",
        "No GPU/TPU found, falling back to CPU.",
        shows=Device.CPU,
        vague=Vague.HINT,
    )
    cuda_unknown = Guess(
        r"Backend 'cuda' is not in the list of known backends|"
        r"backend 'cuda':.{0,60}?has no attribute 'GpuAllocatorConfig'|"
        r"Could not find registered platform with name: \"cuda\"",
        "backend 'cuda': module 'jaxlib.xla_extension' has no attribute 'GpuAllocatorConfig'",
        vague=Vague.STEP,
    )
    gpu_requested = Guess(
        r"Unknown backend:? '?(?:gpu|cuda)", "Unknown backend: 'gpu' requested", vague=Vague.END
    )
    no_extra = Guess(
        r"jax [\d.]{1,12} does not provide the extra '(cuda[\w-]{0,12})'",
        "WARNING: jax 0.4.23 does not provide the extra 'cuda12-pip'",
        vague=Vague.PLACE,
    )

    def test_for_gpu(self, case: Case) -> Found:
        jaxlib, major = case.compiled, best_major(case)
        if (
            not (case.wants_cuda and case.on_linux and jaxlib and case.installed.complete)
            or case.build
        ):
            return
        evidence = [f"jaxlib {jaxlib.version} has no CUDA plugin beside it."]
        if jaxlib.conda_build:
            evidence = [f"conda chose the build {jaxlib.conda_build} of jaxlib {jaxlib.version}."]
        if case.driver_version and case.supports(major):
            evidence.append(f"Driver {case.driver_version} can run the CUDA {major} build.")
        yield self.found(*evidence, device=case.fallback)


class PluginsConflict(OfJax, id="plugins-conflict", at=At.BUILD):
    title = "The plugins for {majors:two CUDAs, such as CUDA 12 and CUDA 13,} are both installed"
    meaning = """Plugins for two CUDAs are installed. Which one starts varies between runs, and
    their cuDNN packages overwrite each other's files."""
    advice = """Uninstall one CUDA's plugin and pjrt packages, and both nvidia-cudnn packages. Then
    install JAX again with the extra that you keep."""
    breaks = (*FROM_BACKEND, Step.NEVER_REHEARSED)  # one lucky rehearsal proves nothing
    hides: tuple[str, ...] = (*MISSING_LIBRARIES, "wheels-overwritten", "plugin-mismatch")
    hides += ("driver-too-old", "gpu-too-old", "cudnn-wrong-cuda", "ptxas-unfit")
    hint = "plugin|PJRT|cudnn"

    two_plugins = Proof(
        r"PJRT_Api already exists for device type cuda",
        "PJRT_Api already exists for device type cuda",
        severity=Severity.WARNING,
    )

    def test_for_gpu(self, case: Case) -> Found:
        majors = case.gpu_build.majors if case.gpu_build else ()
        if len(majors) < 2:
            return
        keep = max((m for m in majors if m not in MAJORS or case.supports(m)), default=majors[0])
        plugins = (f"{p.name} {p.version}" for p in plugin_packages(case.installed))
        yield self.found(
            f"Installed: {listed(plugins, 6)}.",
            "Which one starts varies between runs, and their cuDNN packages overwrite each other.",
            install_build(case, f"Keep CUDA {keep} alone.", keep),
            severity=Severity.WARNING if keep == majors[-1] else None,
            majors=listed(f"CUDA {major}" for major in majors),
        )


def _jax_asks_for_this_pair(case: Case, plugin: str, major: int) -> bool:
    """jax[cuda12] 0.4.35 itself installs jaxlib 0.4.34 beside plugin 0.4.35."""
    jax = case.package
    needs = requirements_of(jax, case.python, "Linux", f"cuda{major}") if jax else []
    pair = [need for need in needs if need.name in ("jaxlib", plugin)]
    pinned = ("jaxlib", f"=={case.lib_version}") in ((need.name, need.specifier) for need in pair)
    met = all(need.allows(case.installed.version(need.name) or "") for need in pair)
    return pinned and met and older(case.lib_version, "0.5.3")


class PluginMismatch(OfOneJaxlib, id="plugin-mismatch", at=At.BUILD):
    title = "JAX's CUDA plugin does not match jaxlib"
    meaning = """JAX's CUDA plugin is two packages, and both must have exactly jaxlib's version.
    Upgrading or downgrading jax without its extra leaves them behind."""
    advice = "Install jax again with the extra for your CUDA, which brings the matching plugin."
    breaks = LOADING_OR_RUNNING
    hides = ("wheel-too-old", *MISSING_LIBRARIES)
    hint = "plugin|PJRT|SIGSEGV"
    also_from = {"plugin-raised": 3}

    plugin_version = Proof(
        rf"_plugin version {VERSION} is installed, but it is not compatible with the installed "
        rf"jaxlib version {VERSION}",
        "jax_cuda12_plugin version 0.9.2 is installed,\nbut it is not compatible with the "
        "installed jaxlib version 0.9.0.1",
        jaxlib="{1}",
    )
    plugin_option = Guess(
        r"Unexpected option name passed to PJRT_Client_Create|Mismatched PJRT plugin",
        "Unexpected option name passed to PJRT_Client_Create: memory_fraction_policy",
        vague=Vague.PART,
    )
    no_extension = Guess(
        r"cuda_plugin_extension is not found|Plugin module \w{1,40} could not|"
        r"register_custom_(?:call_target|type_id)\w{0,20}\(\): incompatible function arguments|"
        r"Unexpected PJRT_\w{1,40} size|Outdated JAX plugin",
        "Unexpected PJRT_Client_Create_Args size: expected 88, got 72.",
        vague=Vague.PART,
    )
    segfault = Guess(
        r"Segmentation fault|caught segfault",
        "Segmentation fault (core dumped)",
        vague=Vague.END,
        names_framework=False,
    )

    def test(self, case: Case) -> Found:
        """On the CPU only a newer plugin does harm, and only sometimes."""
        return () if case.wants_gpu else self.test_for_gpu(case)

    def test_for_gpu(self, case: Case) -> Found:
        build, jaxlib = case.build, case.lib_version or ""
        for major in build.majors if build and jaxlib and build.kind == Packaging.PLUGIN else ():
            names = [f"jax-cuda{major}-{part}" for part in ("plugin", "pjrt")]
            versions = [case.installed.version(name) for name in names]
            fit = (compare(v, jaxlib) == 0 if v else not case.installed.complete for v in versions)
            is_meant = versions[0] == versions[1] and _jax_asks_for_this_pair(case, names[0], major)
            harms = case.wants_cuda or any(older(jaxlib, version) for version in versions)
            if harms and not (all(fit) or is_meant):
                yield self.found(
                    f"jaxlib is {jaxlib}. Both halves of the plugin must have that version.",
                    *(f"{name} is {v or 'not installed'}." for name, v in zip(names, versions)),
                    severity=None if case.wants_cuda else Severity.NOTE,
                    device=Device.NONE if all(versions) else case.fallback,
                    title=None if all(versions) else "Half of JAX's CUDA plugin is missing",
                    jaxlib=jaxlib,
                    major=major,
                )

    def remedy(self, case: Case, slots: Slots) -> Fixes:
        major, jaxlib = slots.get("major", installed_major(case)), slots.get("jaxlib")
        pins = (f"plugin{'[with-cuda]' if uses_wheels(case) else ''}", "pjrt")
        if major and jaxlib:
            wanted = (f"jax-cuda{major}-{half}=={jaxlib}" for half in pins)
            yield install(case, "Install the plugin that belongs to this jaxlib.", *wanted)

    def allows(self, case: Case, said: Said) -> object:
        were_judged = case.installed.complete and case.lib_version  # as a whole list, and matched
        return super().allows(case, said) and not (said.is_guess and were_judged)


class KnownBadLibrary(OfJax, id="known-bad-library", at=At.LIBRARIES):
    title = "{library} {fault:has a known fault}"
    meaning = """JAX's own plugin refuses this release of cuDNN, or warns about this release of
    cuBLAS on this GPU."""
    advice = "Move to cuDNN 9.10.2 or later, or to cuBLAS 13.2 or later."

    bad_library = Proof(
        r"(cuBLAS|cuDNN) .{0,30}?(?:has a known issue|had an issue that|"
        r"had a binary backward)",
        "cuDNN < 9.10.0 (90800 found) had an issue that caused some multi-GPU matmuls",
        severity=Severity.WARNING,
        library="This {0}",
    )

    def test_for_gpu(self, case: Case) -> Found:
        """The releases that JAX's plugin refuses or warns about, in _check_cuda_versions()."""
        if not case.gpu_build:
            return
        cudnn, cublas = shorten(case.version_loaded("cudnn"), 3), case.version_loaded("cublas")
        several = case.gpus[1:] and older(cudnn, "9.10.1") and at_least(cublas, "12.9")
        why = "it broke compatibility with earlier releases"
        why = "with cuBLAS 12.9 or later it multiplies wrongly on several GPUs" if several else why
        if at_least(case.lib_version, "0.6.2") and (several or cudnn == "9.10.0"):
            yield self.found(
                f"JAX's plugin does not start with it, because {why}.",
                install_wheel(case, "Move to a later cuDNN.", "nvidia-cudnn", ">=9.10.2,<10"),
                breaks=(Step.BACKEND,),
                device=case.fallback,
                title=f"JAX refuses cuDNN {cudnn}",
            )
        gpus = [
            g
            for g in case.judged_gpus
            if at_least(g.capability, "10") and older(g.capability, "12")
        ]
        if gpus and at_least(cublas, "12.8") and older(cublas, "13.2"):
            yield self.found(
                "JAX warns of this for cuBLAS 12.8 to 13.1, when work runs on several streams.",
                install_wheel(case, "Move to cuBLAS 13.2.", "nvidia-cublas", ">=13.2")
                if at_least(cublas, "13")
                else install_build(
                    case, "Move to JAX's CUDA 13 build, which needs driver 580.", 13
                ),
                severity=Severity.WARNING,
                library=f"cuBLAS {shorten(cublas)}",
                fault=f"can corrupt results on the {gpus[0].name}",
            )
