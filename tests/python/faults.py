"""For every finding id: a setting, a fault in it, and the fault's healthy twin."""

import snapshots as m
from jaxcheck.model import snapshot as s
from jaxcheck.model.drift import Difference, Drift
from jaxcheck.model.script import Call, Line, Run, Script
from snapshots import (
    both,
    driver,
    facts,
    gpu,
    host,
    library,
    options,
    package,
    python,
    rehearsal,
    session,
    smi,
    variable,
)

FRACTION = "XLA_PYTHON_CLIENT_MEM_FRACTION"
SAME = both()
STUBS = "/usr/local/cuda/lib64/stubs"
OLD_PTXAS = s.LibraryFile("/opt/cuda-12.1/bin/ptxas", "12.1.66")
TWO_GPUS = smi(gpus=(m.GPU, m.SECOND_GPU))
NO_DEVICES = smi(status=6, message="No devices were found", gpus=())


def pasted(kind=None, *values, **fields):
    return facts(log=s.Log((s.Message(kind, "a line", values),) if kind else (), **fields))


def more_script(lines, **fields):
    def change(snapshot):
        old = snapshot.script or Script("/a.R")
        return snapshot._replace(script=old._replace(lines=old.lines + lines, **fields))

    return change


def script(*lines, **fields):
    numbered = (Line(act, "/a.R", n, *rest) for n, (act, *rest) in enumerate(lines, 1))
    return more_script(tuple(numbered), **fields)


def one_line(act, name, value=None, **fields):
    return more_script((Line(act, "/a.R", 2, name, value, **fields),))


LOADS_KERAS3, SETS_JAX = ("load", "keras3", "attach"), ("set", "KERAS_BACKEND", "jax")
MANAGED = session(
    managed=True, keras3="1.5.1", requirements=("keras", "jax[cuda12]"), exclude_newer="2026-01-01"
)
UNBUILT = both(m.NO_PYTHON, session(discovery="not-built", chosen=None))
WSL = both(host(wsl=True), driver(cards=(), module_version=None, device_files=("/dev/dxg",)))
WSL_LIBCUDA = library("libcuda.so.1", loaded=s.LibraryFile("/usr/lib/wsl/lib/libcuda.so.1"))
MAC = both(host(system="Darwin", apple_silicon=True), python(machine="arm64"), m.CPU_ONLY, m.NO_GPU)
ROCM = both(package("jax-rocm7-plugin", "0.10.2"), rehearsal(devices=("AMD Instinct MI300X",)))
CUDA11 = both(
    m.CPU_ONLY,
    package("jax", "0.4.6"),
    package("jaxlib", "0.4.6+cuda11.cudnn82"),
    m.installation(minimum_jaxlib="0.4.6"),
)


def broken(failure):
    return both(facts(installation=None), python(failure=failure, version=None, search_path=()))


def setting(name, bad, good):
    return SAME, variable(name, bad), variable(name, good)


def unexplained(step, outcome="raised"):
    return SAME, rehearsal(step, outcome), rehearsal()


def cudnn8(built_for):
    file = s.LibraryFile("/usr/lib/libcudnn.so.8", "8.8.0")
    return facts(
        libraries=(
            m.HEALTHY.libraries[0],
            s.Library("libcudnn.so.8", file, "system", built_for=built_for),
        )
    )


def ptxas11(version):
    return facts(
        compiler=s.Compiler(s.LibraryFile("/usr/bin/ptxas", version), "PATH", libdevice="x")
    )


def locked(platform):
    started = tuple(
        s.Started(name, platform, (platform,)) for name in ("jax", "tensorflow", "torch")
    )
    return session(locks=s.Locks(1, ("jax",), started=started))


def absent(name):
    return both(m.without(name), m.installation(builds=()), python(modules={}), m.only_the_driver)


CUDA_TENSORFLOW_TOO = both(
    package("tensorflow", "2.20.0"),
    package("nvidia-cufft-cu12", "11.4.1.4"),
    m.installation(builds=(s.Build("tensorflow", "cuda", "12.5", "9"),)),
)
TENSORFLOW_ON_A_MAC = both(m.KERAS_ON_TENSORFLOW, m.CPU_BUILD, MAC)
OVERWRITTEN = ("tensorflow/libtensorflow_cc.so.2",)

# By the severity of the finding, and the device that the report gives.
BY_OUTCOME = {
    ("error", "cpu"): {
        "tensorflow-cpu-only": (m.TENSORFLOW, m.CPU_BUILD, both(m.CPU_BUILD, m.NO_GPU)),
        "torch-cpu-only": (m.TORCH, m.CPU_BUILD, both(m.CPU_BUILD, m.NO_GPU)),
        "torch-device-cpu": (m.KERAS_ON_TORCH, *setting("KERAS_TORCH_DEVICE", "cpu", "cuda")[1:]),
        "wheel-not-found": (m.TENSORFLOW, library("libcusolver.so.11", loaded=None), SAME),
        "managed-env-cpu-only": (
            both(MANAGED, m.NO_GPU, m.LATER),
            both(m.CPU_ONLY, session(requirements=("jax[cpu]",))),
            SAME,
        ),
        "container-lost-gpu": (
            host(container="docker"),
            both(
                m.smi(gpus=(), status=255, message="Failed to initialize NVML: Unknown Error"),
                m.cuinit(100),
            ),
            SAME,
        ),
        "image-needs-newer-driver": (
            both(m.NO_GPU, m.LATER, variable("NVIDIA_REQUIRE_CUDA", "cuda>=12.6")),
            m.options(target_driver="535"),
            m.options(target_driver="560"),
        ),
        "jetson-needs-own-build": (
            both(m.CPU_ONLY, m.NO_GPU, host(machine="aarch64")),
            host(jetson=True),
            SAME,
        ),
        "windows-no-cuda": (both(host(system="Windows"), m.CPU_ONLY), SAME, m.NO_GPU),
        "macos-no-cuda": (
            both(host(system="Darwin"), m.CPU_ONLY, m.NO_GPU),
            options(expect="gpu"),
            SAME,
        ),
        "jax-platforms-cpu": setting("JAX_PLATFORMS", "cpu,cuda", "cuda,cpu"),
        "jax-platform-name-cpu": setting("JAX_PLATFORM_NAME", "CPU", "GPU"),
        "jax-default-device-cpu": setting("JAX_DEFAULT_DEVICE", "cpu", "gpu"),
        "jax-cpu-only": (m.CPU_ONLY, SAME, m.NO_GPU),
        "memory-fraction-conflict": (
            both(variable(FRACTION, ".5"), variable("XLA_CLIENT_MEM_FRACTION", ".5")),
            SAME,
            m.jax_version("0.4.31"),
        ),
        "memory-fraction-invalid": setting(FRACTION, "0,5", " .5"),
        "allocator-invalid": setting("XLA_PYTHON_CLIENT_ALLOCATOR", "address", "VMM"),
        "slurm-login-node": (both(m.NO_GPU, host(slurm="login")), options(expect="gpu"), m.LATER),
        "slurm-job-without-gpu": (
            host(slurm="job"),
            variable("CUDA_VISIBLE_DEVICES", "NoDevFiles"),
            variable("CUDA_VISIBLE_DEVICES", "0"),
        ),
        "apptainer-without-nv": (host(container="apptainer"), m.NO_LIBCUDA, SAME),
        "container-without-gpu": (both(host(container="docker"), m.CARD_ONLY), SAME, m.LATER),
        "container-without-compute": (
            host(container="docker"),
            m.NO_LIBCUDA,
            variable("NVIDIA_VISIBLE_DEVICES", "void"),
        ),
        "wsl-no-driver": (
            both(WSL, options(expect="gpu")),
            both(m.NO_LIBCUDA, driver(smi=None)),
            WSL_LIBCUDA,
        ),
        "libcuda-stub": (
            SAME,
            m.on_path("libcuda.so.1", STUBS, None),
            variable("LD_LIBRARY_PATH", STUBS),
        ),
        "libcuda-shadowed": (
            m.on_path("libcuda.so.1", "/usr/local/cuda/compat", "590.44.01"),
            SAME,
            gpu(name="NVIDIA A100"),
        ),
        "wsl-linux-driver": (WSL, SAME, WSL_LIBCUDA),
        "no-gpu": (m.NO_GPU, options(expect="gpu"), SAME),
        "driver-unfit-for-gpu": (
            driver(card_ids=("2b85",)),
            both(m.driver_version("550.54.14"), NO_DEVICES),
            SAME,
        ),
        "kernel-module-wrong": (
            driver(card_ids=("2b85",)),
            both(driver(open_module=False), NO_DEVICES),
            driver(open_module=True),
        ),
        "driver-version-mismatch": (
            SAME,
            both(smi(status=18, gpus=()), m.cuinit(803)),
            m.cuinit(0),
        ),
        "driver-missing": (m.CARD_ONLY, SAME, options(expect="cpu")),
        "driver-not-loaded": (
            driver(module_version=None, device_files=(), smi=s.Smi(9)),
            SAME,
            driver(cards=()),
        ),
        "libcuda-missing": (SAME, m.NO_LIBCUDA, SAME),
        "device-files-missing": (
            SAME,
            driver(device_files=()),
            driver(device_files=("/dev/nvidia3",)),
        ),
        "device-files-forbidden": (
            driver(device_files=("/dev/nvidia0", "/dev/nvidia1", "/dev/nvidiactl")),
            driver(forbidden_files=("/dev/nvidiactl",)),
            driver(forbidden_files=("/dev/nvidia1",)),
        ),
        "visible-devices-none": setting("CUDA_VISIBLE_DEVICES", "1", "GPU-aa"),
        "mig-without-instance": (SAME, gpu(mig=True), gpu(mig=True, mig_instances=("MIG-1",))),
        "cuinit-failed": (SAME, m.cuinit(802), m.cuinit(0)),
        "library-shadowed": (
            SAME,
            m.on_path(
                "libnvJitLink.so.12",
                "/opt/cuda",
                "12.1",
                lacks=("__nvJitLinkCreate_12_9",),
                wanted_by=("/x/libcusparse.so.12",),
            ),
            variable("LD_LIBRARY_PATH", "/opt/cuda"),
        ),
        "wheel-missing": (
            m.without("nvidia-cudnn"),
            library("libcudnn.so.9", loaded=None, own=None),
            library("libcudnn.so.9", through="system", own=None),
        ),
        "library-missing": (m.SYSTEM_CUDA, library("libcudnn.so.9", loaded=None), SAME),
        "library-broken": (
            m.SYSTEM_CUDA,
            library("libcublas.so.12", broken="it is cut short"),
            SAME,
        ),
        "libraries-mismatched": (
            SAME,
            library(
                "libnvJitLink.so.12",
                lacks=("__nvJitLinkCreate_12_9",),
                wanted_by=("/x/libcusparse.so.12",),
            ),
            SAME,
        ),
        "known-bad-library": (package("nvidia-cudnn-cu12", "9.8.0.87"), TWO_GPUS, SAME),
        "session-locked-on-cpu": (SAME, locked("cpu"), locked("gpu")),
        "backend-on-cpu": (rehearsal(platform="cpu"), SAME, options(expect="cpu")),
        "r-blas-clash": (
            both(m.TORCH, m.NO_GPU, session()),
            rehearsal("matmul", "crashed", "The process ended with signal SIGSEGV", "cpu"),
            rehearsal(platform="cpu"),
        ),
    },
    ("error", "gpu"): {
        "r-keras-outdated": (
            m.KERAS_ON_TENSORFLOW,
            session(packages_loaded=("keras",)),
            both(
                session(packages_loaded=("keras",)),
                package("tf-keras", "2.22.0"),
                variable("TF_USE_LEGACY_KERAS", "1"),
            ),
        ),
        "gpu-code-missing": (
            both(m.TORCH, m.RTX_5080),
            m.built(architectures=("5.0", "6.0", "7.0", "7.5", "8.0", "8.6", "9.0")),
            SAME,
        ),
        "keras-backend-other": (
            both(m.TORCH, m.KERAS),
            variable("KERAS_BACKEND", "jax"),
            variable("KERAS_BACKEND", "torch"),
        ),
        "tensorflow-text-mismatch": (
            both(m.KERAS_ON_TENSORFLOW, package("keras-hub", "0.33.0")),
            package("tensorflow-text", "2.20.1"),
            package("tensorflow-text", "2.22.0"),
        ),
        "keras-needs-scipy": (
            both(m.KERAS_ON_JAX, m.jax_version("0.12.2")),
            SAME,
            m.module("scipy", f"{m.SITE}/scipy/__init__.py"),
        ),
        "keras-hub-mismatch": (
            both(m.KERAS_ON_TORCH, package("keras-hub", "0.32.0")),
            SAME,
            package("keras", "3.15.1"),
        ),
        "keras-and-keras3": (
            SAME,
            session(packages_loaded=("keras", "keras3")),
            session(packages_loaded=("keras3",)),
        ),
        "gpu-too-old": (m.GTX_1080, m.CUDA13, package("nvidia-cudnn-cu12", "9.10.2.21")),
        "cudnn-wrong-cuda": (CUDA11, cudnn8(12), cudnn8(11)),
        "gpu-too-new": (package("nvidia-cublas-cu12", "12.4.5.8"), m.RTX_5080, SAME),
        "wheel-too-old": (
            SAME,
            package("nvidia-cudnn-cu12", "9.7.1.26"),
            package("nvidia-cudnn-cu12", "9.8.0.87"),
        ),
        "library-too-old": (
            m.SYSTEM_CUDA,
            m.on_path("libcudnn.so.9", "/opt/cudnn", "9.1.0"),
            m.on_path("libcudnn.so.9", "/opt/cudnn", "9.8.0"),
        ),
        "keras-json-invalid": (
            m.KERAS_ON_JAX,
            m.keras_file(rejected="it must hold one JSON object"),
            m.keras_file(backend="tensorflow"),
        ),
        "keras-backend-invalid": (
            m.KERAS,
            variable("KERAS_BACKEND", "JAX"),
            variable("KERAS_BACKEND", "jax"),
        ),
        "keras-json-ignored": (
            m.KERAS,
            m.keras_file(ignored="it is saved as UTF-16", intended="jax"),
            m.keras_file(backend="jax"),
        ),
        "change-unfinished": (SAME, python(unfinished=s.Unfinished.HALF_MADE), SAME),
        "keras-missing": (
            session(keras3="1.5.1", packages_loaded=("keras3",)),
            SAME,
            m.KERAS_ON_JAX,
        ),
        "keras-too-old": (m.KERAS_ON_JAX, package("keras", "3.9.2"), package("keras", "3.10.0")),
        "compute-wrong-values": unexplained("matmul", "wrong"),
        "compute-failed": unexplained("convolution"),
        "keras-failed": (m.KERAS_ON_JAX, *unexplained("keras")[1:]),
    },
    ("error", "none"): {
        "tensorflow-missing": (m.TENSORFLOW, absent("tensorflow"), SAME),
        "torch-missing": (m.TORCH, absent("torch"), SAME),
        "tensorflow-builds-overlap": (
            m.TENSORFLOW,
            both(
                package("tensorflow", overwritten=OVERWRITTEN),
                package("tensorflow-cpu", "2.22.0", overwritten=OVERWRITTEN),
            ),
            package("tensorflow", overwritten=OVERWRITTEN),  # stripped, as images do
        ),
        "tensorflow-metal-unfit": (
            both(TENSORFLOW_ON_A_MAC, rehearsal(devices=("METAL",))),
            both(
                package("tensorflow-metal", "1.2.0"), rehearsal("import", detail="libmetal_plugin")
            ),
            both(package("tensorflow-metal", "1.2.0"), package("tensorflow", "2.18.0")),
        ),
        "torch-device-invalid": (
            m.KERAS_ON_TORCH,
            *setting("KERAS_TORCH_DEVICE", "gpu", "cuda:0")[1:],
        ),
        "torch-allocator-invalid": (
            m.TORCH,
            variable("PYTORCH_CUDA_ALLOC_CONF", "expandable_segments:TRUE"),
            variable(
                "PYTORCH_CUDA_ALLOC_CONF", "expandable_segments: True, max_split_size_mb:128,"
            ),
        ),
        "python-home-wrong": (variable("PYTHONHOME", "/opt/old"), broken("crashed"), SAME),
        "python-missing": (SAME, broken("missing"), SAME),
        "python-broken": (SAME, broken("not-python"), SAME),
        "radian-hosts-python": (
            session(),
            both(session(front_end="radian"), m.NO_JAX),
            session(front_end="rstudio"),
        ),
        "python-changed-too-late": (
            session(locks=s.Locks(1)),
            both(m.NO_JAX, session(chosen_too_late="/book/bin/python")),
            SAME,
        ),
        "jax-option-invalid": (
            facts(accepted=(s.Accepted("JAX_RANDOM_SEED_OFFSET", "integer"),)),
            variable("JAX_RANDOM_SEED_OFFSET", "1.5"),
            variable("JAX_RANDOM_SEED_OFFSET", " 15"),
        ),
        "jax-metal-abandoned": (MAC, package("jax-metal", "0.1.1"), SAME),
        "reticulate-too-old": (SAME, session(reticulate="1.28"), session(reticulate="1.38")),
        "libpython-missing": (python(shared_library=False), session(), SAME),
        "python-choice-failed": (session(), both(m.NO_PYTHON, session(discovery="failed")), SAME),
        "no-python": (session(), both(m.NO_PYTHON, session(discovery="no-python")), SAME),
        "managed-env-unfit": (
            both(MANAGED, m.driver_version("535.104.05")),
            both(UNBUILT, session(requirements=("jax[cuda13]",))),
            SAME,
        ),
        "requirements-conflict": (
            both(MANAGED, m.host(machine="aarch64")),
            both(UNBUILT, session(requirements=("jax[cuda12]", "tensorflow-cpu"))),
            session(requirements=("jax[cuda12]", "tensorflow")),
        ),
        "r-library-clash": (
            session(),
            rehearsal(
                "import",
                clash=s.Clash(
                    "/lib/libstdc++.so.6",
                    "/venv/x.so",
                    "GLIBCXX_3.4.32",
                    "/venv/lib/libstdc++.so.6",
                ),
            ),
            rehearsal(),
        ),
        "python-too-old": (
            SAME,
            both(m.NO_JAX, python(version="3.8.18")),
            python(version="3.11.0"),
        ),
        "windows-dll-missing": (
            both(host(system="Windows"), m.CPU_ONLY, m.NO_GPU),
            rehearsal("import", detail="ImportError: DLL load failed while importing _jax: ..."),
            rehearsal(platform="cpu"),
        ),
        "macos-rosetta": (
            both(host(system="Darwin", apple_silicon=True), m.CPU_ONLY, m.NO_GPU),
            SAME,
            python(machine="arm64"),
        ),
        "cpu-no-avx": (SAME, host(avx=False), both(host(avx=None), python(machine="aarch64"))),
        "musl-no-wheels": (SAME, both(m.NO_JAX, python(libc="musl")), SAME),
        "module-shadowed": (
            SAME,
            m.module("jax", "/project/jax.py"),
            m.module("jax", "/src/jax/jax/__init__.py"),
        ),
        "jax-missing": (SAME, m.NO_JAX, SAME),
        "package-damaged": (
            SAME,
            package("jaxlib", damaged=("jaxlib/_jax.so is gone",)),
            package("nvidia-curand-cu12", "10.3", damaged=("x is gone",)),
        ),
        "jaxlib-mismatch": (
            SAME,
            package("jaxlib", "0.4.7"),
            both(m.jax_version("0.10.1"), package("jax", "0.10.2")),
        ),
        "known-bad-release": (
            m.installation(nvcc_is_namespace=True),
            m.jax_version("0.4.35"),
            m.jax_version("0.4.36"),
        ),
        "jax-platforms-gpu": setting("JAX_PLATFORMS", "gpu", "cuda"),
        "jax-platforms-invalid": setting("JAX_PLATFORMS", "cuda, cpu", ""),
        "jax-platforms-no-gpu": (
            m.NO_GPU,
            variable("JAX_PLATFORMS", "cuda"),
            variable("JAX_PLATFORMS", "cuda,cpu"),
        ),
        "xla-flags-invalid": setting(
            "XLA_FLAGS", "--xla_gpu_enable_triton_softmax_fusion=true", "--xla_gpu_autotune_level=0"
        ),
        "jax-switch-invalid": setting("JAX_ENABLE_X64", "", "TRUE"),
        "plugin-mismatch": (SAME, package("jax-cuda12-pjrt", "0.9.2"), m.jax_version("0.9.2")),
        "compute-mode-blocks": (
            SAME,
            gpu(compute_mode="Exclusive_Process", users=(s.GpuUser(7, "python"),)),
            gpu(compute_mode="Exclusive_Process"),
        ),
        "driver-too-old": (m.driver_version("535.104.05"), m.CUDA13, SAME),
        "gpu-memory-full": (
            smi(gpus=(m.GPU._replace(free_mib=76), m.SECOND_GPU)),
            variable("CUDA_VISIBLE_DEVICES", "0"),
            variable("CUDA_VISIBLE_DEVICES", "1"),
        ),
        "variable-breaks-jax": (
            variable("ODD", "1"),
            both(
                rehearsal("import"), facts(bisection=s.Bisection(9, 5, True, (s.Culprit("ODD"),)))
            ),
            rehearsal(),
        ),
        "python-misnamed": (
            variable("RETICULATE_PYTHON", "/venv"),
            both(
                m.NO_PYTHON, session(misnamed=s.Misnamed("RETICULATE_PYTHON", "/venv/bin/python"))
            ),
            session(),
        ),
        "python-embedding-failed": (session(), *unexplained("python")[1:]),
        "import-failed": unexplained("import"),
        "backend-failed": unexplained("backend", "crashed"),
    },
    ("error", "unknown"): {
        "import-order-crash": (
            both(m.TENSORFLOW, package("tensorflow", "2.21.0")),
            both(package("triton", "3.7.0"), rehearsal("setup", "crashed", "signal SIGSEGV")),
            package("triton", "3.6.0"),
        ),
        "setup-failed": (session(), both(m.NO_PYTHON, session(discovery="setup-failed")), SAME),
        "managed-env-not-built": (MANAGED, UNBUILT, SAME),
        "work-too-large": (SAME, pasted("allocator-full"), pasted()),
        "memory-fraction-too-low": (variable(FRACTION, ".1"), pasted("allocator-full"), pasted()),
        "host-memory-full": (SAME, pasted("no-ram"), pasted()),
        "cuda-after-fork": (SAME, pasted("forked"), pasted()),
        "system-library-too-old": (SAME, pasted("old-glibc", "GLIBC_2.27"), pasted()),
        "unexplained-error": (
            SAME,
            facts(log=s.Log(failure=s.Failure("RuntimeError: new", "compute"))),
            pasted(),
        ),
        "uv-python-loop": (MANAGED, both(UNBUILT, session(uv_loops=True)), SAME),
        "driver-not-answering": (SAME, smi(status=None, gpus=()), m.cuinit(0)),
        "launch-failed": unexplained("launch", "crashed"),
        "not-checked": (m.both(m.NO_GPU, m.LATER), m.without("jaxlib"), SAME),
        "openmp-loaded-twice": (SAME, pasted("two-openmps"), pasted()),
    },
    ("note", "gpu"): {
        "r-torch-is-not-pythons": (SAME, session(packages_loaded=("torch",)), session()),
        "pin-unusable": (SAME, facts(drift=Drift(unusable="is damaged")), facts(drift=Drift())),
        "changed-since-pin": (
            SAME,
            facts(drift=Drift((Difference("package", "rich", "14.0.0", "15.0.0"),))),
            facts(drift=Drift()),
        ),
        "managed-env-expires": (
            both(MANAGED, session(reticulate="1.46.0")),
            session(uv_days_left=30),
            session(uv_days_left=None),
        ),
        "managed-env-unpinned": (MANAGED, session(exclude_newer=""), SAME),
        "other-vendor": (both(m.NO_GPU, m.CPU_ONLY), ROCM, SAME),
        "driver-behind-compiler": (
            both(CUDA11, m.driver_version("470.82.01")),
            ptxas11("11.6.124"),
            ptxas11("11.4.152"),
        ),
        "container-toolkit-missing": (
            SAME,
            host(tools=("docker",)),
            host(tools=("docker", "nvidia-ctk")),
        ),
    },
    ("note", "cpu"): {
        "apple-gpu-unused": (TENSORFLOW_ON_A_MAC, SAME, options(expect="cpu")),
    },
    ("note", "unknown"): {
        "harmless-message": (
            SAME,
            facts(log=s.Log((s.Message("harmless", "Unable to register cuDNN factory"),))),
            facts(log=s.Log()),
        ),
    },
    ("warning", "gpu"): {
        "wheels-overwritten": (
            both(m.TORCH, package("nvidia-nccl-cu13", "2.32.3")),
            package("nvidia-nccl-cu12", "2.27.5", overwritten=("nvidia/nccl/lib/libnccl.so.2",)),
            package("nvidia-nccl-cu12", "2.27.5"),
        ),
        "growth-still-off": (
            m.TENSORFLOW,
            *setting("TF_FORCE_GPU_ALLOW_GROWTH", "TRUE", "true")[1:],
        ),
        "legacy-keras-missing": (
            both(m.KERAS_ON_TENSORFLOW, variable("TF_USE_LEGACY_KERAS", "1")),
            SAME,
            package("tf-keras", "2.22.0"),
        ),
        "legacy-keras-still-off": (
            both(m.KERAS_ON_TENSORFLOW, package("tf-keras", "2.22.0")),
            *setting("TF_USE_LEGACY_KERAS", "TRUE", "True")[1:],
        ),
        "python-choice-fell-through": (session(), session(passed_over=("/old/bin/python",)), SAME),
        "python-request-ignored": (session(), session(requested_python="/mine/bin/python"), SAME),
        "forgotten-environment": (
            python(prefix="/home/ada/.virtualenvs/r-tensorflow"),
            session(chosen_by="the environment name r-tensorflow", chosen_by_name=True),
            session(),
        ),
        "out-of-memory": (
            both(locked("gpu"), variable("XLA_PYTHON_CLIENT_PREALLOCATE", "false"), smi(gpus=())),
            session(shortage=s.Shortage("RESOURCE_EXHAUSTED", "pool", asked_mib=100)),
            SAME,
        ),
        "requirements-ignored": (
            SAME,
            session(own_requirements=("jax==0.6.2",)),
            session(own_requirements=("jax>=0.6",)),
        ),
        "dependency-unmet": (SAME, package("numpy", "1.26.4"), package("numpy", "2.0.0")),
        "plugins-conflict": (
            SAME,
            both(package("jax-cuda13-plugin", "0.10.2"), package("jax-cuda13-pjrt", "0.10.2")),
            m.CUDA13,
        ),
        "cudnn-too-new-for-gpu": (m.GTX_1080, SAME, package("nvidia-cudnn-cu12", "9.10.2.21")),
        "ptxas-unfit": (
            variable("CUDA_ROOT", "/opt/cuda-12.1"),
            m.compiler(ptxas=OLD_PTXAS, through="CUDA_ROOT"),
            m.compiler(ptxas=OLD_PTXAS._replace(version="12.8.93"), through="CUDA_ROOT"),
        ),
        "ptxas-missing": (SAME, facts(compiler=s.Compiler()), SAME),
        "libdevice-missing": (SAME, m.compiler(libdevice=None), SAME),
        "keras-backend-unchosen": (
            both(m.KERAS_ON_JAX, session(keras3="1.5.1", assumes=True)),
            facts(default=s.Default("tensorflow", "cpu", "This TensorFlow is the CPU-only build")),
            SAME,
        ),
        "loader-path-too-late": (
            SAME,
            session(late_loader_path="/opt/cuda/lib64"),
            session(late_loader_path="/venv/lib"),
        ),
        "variable-too-late": (
            session(locks=s.Locks(1)),
            session(unseen_changes={FRACTION: "0.5"}),
            SAME,
        ),
        "preallocate-still-on": setting("XLA_PYTHON_CLIENT_PREALLOCATE", "FALSE", "False"),
        "variable-not-read": (
            SAME,
            variable("CUDA_VISIBLE_DEVICE", "0"),
            variable("JAX_ENABLE_X64", "1"),
        ),
        "cuda-check-skipped": setting("JAX_SKIP_CUDA_CONSTRAINTS_CHECK", "0", "1"),
        "visible-devices-cut": (variable("CUDA_VISIBLE_DEVICES", "0,1"), SAME, TWO_GPUS),
        "keras3-takes-all-memory": (
            both(
                session(keras3="1.5.1"),
                m.KERAS_ON_JAX,
                gpu(free_mib=23583),
                variable(FRACTION, "1.00", s.Origin("keras3")),
            ),
            SAME,
            variable("XLA_PYTHON_CLIENT_PREALLOCATE", "false"),
        ),
        "memory-overcommitted": (gpu(free_mib=10000), SAME, variable(FRACTION, "0.3")),
        "memory-shared-with-system": (
            gpu(name="NVIDIA GB10", capability="12.1", total_mib=None, free_mib=None),
            variable(FRACTION, "1.00"),
            variable("XLA_PYTHON_CLIENT_PREALLOCATE", "0"),
        ),
        "tensorflow-shares-gpu": (
            both(CUDA_TENSORFLOW_TOO, rehearsal(imported=("tensorflow",))),
            SAME,
            variable("TF_FORCE_GPU_ALLOW_GROWTH", "true"),
        ),
    },
    ("warning", "unknown"): {
        "nvidia-smi-failed": (smi(status=255, gpus=()), SAME, m.cuinit(0)),
    },
}
OF_SCRIPTS = {
    ("error", "unknown"): {
        "script-unreadable": (SAME, one_line("error", "", "unexpected symbol"), script()),
    },
    ("error", "none"): {
        "script-backend-unrequested": (
            both(m.KERAS_ON_JAX, MANAGED, script(LOADS_KERAS3, SETS_JAX)),
            session(requirements=("keras", "tensorflow")),
            SAME,
        ),
        "script-package-clash": (
            script(("load", "arrow"), clash="arrow"),
            rehearsal("import", "crashed"),
            rehearsal(),
        ),
    },
    ("error", "gpu"): {
        "keras-2-code": (
            SAME,
            script(LOADS_KERAS3, calls=(Call("k_sum", "/a.R", 3),)),
            script(LOADS_KERAS3, calls=(Call("k_sum", "/a.R", 3, exported=True),)),
        ),
        "script-package-missing": (
            SAME,
            one_line("load", "fs", absent=True),
            one_line("load", "fs", absent=True, optional=True),
        ),
        "script-module-missing": (SAME, one_line("import", "PIL"), one_line("import", "numpy")),
        "script-line-fails": (
            one_line("import", "numpy.none"),
            rehearsal(line_errors={"/a.R:2": "ModuleNotFoundError"}),
            rehearsal(),
        ),
        "script-run-failed": (
            SAME,
            script(run=Run("crashed", "/a.R:2", "signal SIGSEGV")),
            script(run=Run("passed")),
        ),
    },
    ("warning", "gpu"): {
        "script-line-too-late": (
            one_line("set", "JAX_ENABLE_X64", "1", locked_by="/a.R:1"),
            SAME,
            variable("JAX_ENABLE_X64", "1"),
        ),
    },
    ("warning", "unknown"): {
        "script-not-followed": (
            SAME,
            one_line("set", "CUDA_VISIBLE_DEVICES", unknown="commandArgs()"),
            one_line("set", "CUDA_VISIBLE_DEVICES", "0"),
        ),
    },
    ("note", "gpu"): {
        "script-still-running": (SAME, script(run=Run("timeout", "/a.R:2", "5 s")), script()),
    },
}
ONLY_IN_A_TEXT = {
    "certificate-untrusted": pasted("untrusted"),
    "download-failed": pasted("unreachable"),
    "disk-full": pasted("no-room"),
    "install-not-permitted": pasted("not-writable"),
    "path-unsuitable": pasted("too-long"),
    "conda-terms-unaccepted": pasted("no-terms"),
    "python-build-failed": pasted("no-git"),
    "venv-tools-missing": pasted("no-venv"),
    "program-missing": pasted("no-program", "make", "", ""),
    "compiler-incomplete": pasted("no-header", "png.h"),
    "package-build-failed": pasted("in-build"),
    "python-cannot-be-loaded": pasted("from-store"),
    "macos-too-old": pasted("newer-macos", "12.6"),
    "executable-stack-refused": pasted("no-execstack", "libtorch_cpu.so"),
    "system-library-missing": pasted("no-system-library", "libGL.so.1", ""),
    "foreign-library-loaded": pasted("foreign-symbol", "/opt/mkl/libmkl_core.so"),
    "r-package-unfit": pasted("no-r-package", "keras3", ""),
    "r-install-failed": pasted("only-64-bits"),
    "r-torch-not-installed": pasted("no-such-build"),
    "r-torch-wrong-cuda": pasted("other-toolkit", "13.0", ""),
    "r-torch-cannot-load": pasted("bundled-glibc"),
    "graphviz-missing": pasted("no-graphviz"),
    "r-package-not-attached": pasted("gone-function", "layer_dense", ""),
    "model-error": pasted(failure=s.Failure("ValueError: rank", "keras", blame="model")),
    "call-refused": pasted(failure=s.Failure("ValueError: name", "keras", blame="call")),
    "r-error": pasted(failure=s.Failure("Error in f() : no", "compute", blame="r")),
    "module-missing": pasted("no-module", "sklearn", ""),
    "other-python-chosen": pasted(
        "lacks-module", from_r=True, places=s.Places("/bin/python", "VIRTUAL_ENV")
    ),
    "slurm-task-gpu-renumbered": both(host(slurm="job"), pasted("no-such-gpu")),
}
BY_OUTCOME["error", "unknown"].update({n: (SAME, f, pasted()) for n, f in ONLY_IN_A_TEXT.items()})
for outcome, cases in OF_SCRIPTS.items():
    BY_OUTCOME.setdefault(outcome, {}).update(cases)
FAULTS = {name: case for cases in BY_OUTCOME.values() for name, case in cases.items()}
