"""A healthy machine as a Snapshot, and small functions that each change one thing about it."""

from jaxcheck.model import snapshot as s
from jaxcheck.model.options import Options
from jaxcheck.model.steps import Step

SITE = "/venv/lib/python3.12/site-packages"
WHEELS = {
    "cuda-runtime": ("12.9.79", "12.1.105", {"libcudart.so.12": "cuda_runtime"}),
    "cublas": (
        "12.9.1.4",
        "12.1.3.1",
        {"libcublas.so.12": "cublas", "libcublasLt.so.12": "cublas"},
    ),
    "cusparse": ("12.5.10.65", "12.1.0.106", {"libcusparse.so.12": "cusparse"}),
    "cusolver": ("11.7.5.82", "11.4.5.107", {"libcusolver.so.11": "cusolver"}),
    "cudnn": ("9.12.0.46", "9.8", {"libcudnn.so.9": "cudnn"}),
    "nvjitlink": ("12.9.86", "12.1.105", {"libnvJitLink.so.12": "nvjitlink"}),
    "cuda-nvcc": ("12.9.86", "12.6.85", {}),
}
STEPS = ("import", "backend", "transfer", "matmul", "convolution", "solve")
GPU = s.Gpu(0, "NVIDIA GeForce RTX 3090", "GPU-aaaa", "8.6", 24576, 24576, "Default")
SECOND_GPU = GPU._replace(index=1, uuid="GPU-bbbb")


def _healthy():
    needs = [
        f'nvidia-{n}-cu12>={floor}; extra == "with-cuda"' for n, (_, floor, _) in WHEELS.items()
    ]
    packages = [
        s.Package("jax", "0.10.2", SITE, requires=("numpy>=2.0",)),
        s.Package("jax-cuda12-plugin", "0.10.2", SITE, requires=tuple(needs)),
        *(s.Package(name, "0.10.2", SITE) for name in ("jaxlib", "jax-cuda12-pjrt")),
        s.Package("numpy", "2.3.0", SITE),
        s.Package("pip", "25.0", SITE),
    ]
    libraries = [
        s.Library("libcuda.so.1", s.LibraryFile("/lib/libcuda.so.1", "580.65.06"), "system")
    ]
    for name, (version, _, files) in WHEELS.items():
        packages.append(s.Package(f"nvidia-{name}-cu12", version, SITE))
        for soname, folder in files.items():
            file = s.LibraryFile(f"{SITE}/nvidia/{folder}/lib/{soname}", version)
            libraries.append(s.Library(soname, file, "environment", own=file))
    modules = {name: f"{SITE}/{name}/__init__.py" for name in ("jax", "jaxlib", "numpy")}
    ptxas = s.LibraryFile(f"{SITE}/nvidia/cuda_nvcc/bin/ptxas", "12.9.86")
    return s.Snapshot(
        options=Options(quick=True),
        host=s.Host(machine="x86_64", home="/home/ada", avx=True),
        python=s.Interpreter(
            "/venv/bin/python",
            version="3.12.1",
            prefix="/venv",
            machine="x86_64",
            libc="glibc",
            environment="venv",
            shared_library=True,
            search_path=("/project", SITE),
            modules=modules,
        ),
        installation=s.Installation(tuple(packages), "0.10.1"),
        driver=s.Driver(
            ("0000:41:00.0",),
            ("nvidia",),
            ("/dev/nvidia0", "/dev/nvidiactl"),
            (),
            "580.65.06",
            s.Smi(0, "", "580.65.06", (GPU,)),
        ),
        libraries=tuple(libraries),
        compiler=s.Compiler(ptxas, "environment", None, ptxas, "libdevice.10.bc"),
    )


HEALTHY = _healthy()


def machine(*changes):
    snapshot = HEALTHY
    for change in changes:
        snapshot = change(snapshot)
    return snapshot


def both(*changes):
    def change(snapshot):
        for one in changes:
            snapshot = one(snapshot)
        return snapshot

    return change


def facts(**fields):
    return lambda snapshot: snapshot._replace(**fields)


def _part(name, default=None):
    def changer(**fields):
        return lambda snap: snap._replace(
            **{name: (getattr(snap, name) or default)._replace(**fields)}
        )

    return changer


options, host, python, driver, compiler, installation = map(
    _part, ("options", "host", "python", "driver", "compiler", "installation")
)
session = _part(
    "session",
    s.Session(
        "4.5.3",
        "1.46.0",
        chosen="/venv/bin/python",
        chosen_by="RETICULATE_PYTHON",
        chooser_variable="RETICULATE_PYTHON",
    ),
)
keras_file = _part("keras_file", s.KerasFile("/home/ada/.keras/keras.json"))


def variable(name, value, *origins):
    return lambda snap: snap._replace(variables=(*snap.variables, s.Variable(name, value, origins)))


def package(name, version=None, **fields):
    """Adds or changes one. A wheel's libraries take its version."""

    def change(snap):
        old = snap.installation.get(name) or s.Package(name, version, SITE)
        new = old._replace(version=version or old.version, **fields)
        for soname in WHEELS.get(name.removeprefix("nvidia-").removesuffix("-cu12"), ("", "", {}))[
            2
        ]:
            known = next(lib for lib in snap.libraries if lib.soname == soname)
            file = known.own._replace(version=new.version)
            snap = library(soname, loaded=file, own=file)(snap)
        others = (p for p in snap.installation.packages if p.name != name)
        return installation(packages=(*others, new))(snap)

    return change


def without(*prefixes):
    def change(snap):
        kept = tuple(p for p in snap.installation.packages if not p.name.startswith(prefixes))
        return installation(packages=kept)(snap)

    return change


def module(name, path):
    return lambda snap: python(modules={**snap.python.modules, name: path})(snap)


def jax_version(version):
    names = ("jax", "jaxlib", "jax-cuda12-plugin", "jax-cuda12-pjrt")
    return both(*(package(name, version) for name in names), installation(minimum_jaxlib=version))


def library(soname, **fields):
    def change(snap):
        changed = (
            lib._replace(**fields) if lib.soname == soname else lib for lib in snap.libraries
        )
        return snap._replace(libraries=tuple(changed))

    return change


def on_path(soname, folder, version, **fields):
    file = s.LibraryFile(f"{folder}/{soname}", version)
    found = library(soname, loaded=file, through="LD_LIBRARY_PATH", entry=folder, **fields)
    return both(found, variable("LD_LIBRARY_PATH", f"{folder}:/opt/nccl/lib"))


def smi(**fields):
    return lambda snap: driver(smi=snap.driver.smi._replace(**fields))(snap)


def gpu(**fields):
    return smi(gpus=(GPU._replace(**fields),))


def driver_version(version):
    file = s.LibraryFile("/lib/libcuda.so.1", version)
    return both(
        smi(version=version), driver(module_version=version), library("libcuda.so.1", loaded=file)
    )


def cuinit(code, cuda="13.0"):
    return driver(init=s.CudaInit(code, "", cuda, ("GPU-aaaa",) if code == 0 else ()))


def rehearsal(fails_at=None, outcome="raised", detail="RuntimeError: no", platform="gpu", **fields):
    reached = (
        STEPS[: STEPS.index(fails_at)]
        if fails_at in STEPS
        else STEPS
        if fails_at in (None, "keras")
        else ()
    )
    reached = reached[:2] if platform == "cpu" else reached
    steps = [s.StepRun(Step(name), "passed") for name in reached]
    steps += [s.StepRun(Step(fails_at), outcome, detail)] if fails_at else []
    seen = s.Rehearsal(tuple(steps), platform if "backend" in reached else None, **fields)
    return both(options(quick=False), facts(rehearsal=seen))


def only_the_driver(snap):
    return snap._replace(libraries=snap.libraries[:1], compiler=None)


CPU_ONLY = both(without("jax-cuda", "nvidia-"), only_the_driver)
NO_JAX = both(CPU_ONLY, without("jax"), python(modules={}))
NO_LIBCUDA = library("libcuda.so.1", loaded=None)
NO_GPU = both(facts(driver=s.Driver()), NO_LIBCUDA)
CARD_ONLY = both(facts(driver=s.Driver(cards=("0000:41:00.0",))), NO_LIBCUDA)
CUDA13 = both(
    CPU_ONLY, package("jax-cuda13-plugin", "0.10.2"), package("jax-cuda13-pjrt", "0.10.2")
)
KERAS = both(package("keras", "3.16.0"), module("keras", f"{SITE}/keras/__init__.py"))
KERAS_ON_JAX = both(KERAS, variable("KERAS_BACKEND", "jax"))
LATER = options(expect="gpu-later")
SYSTEM_CUDA = both(
    without("nvidia-"),
    *(library(lib.soname, own=None, through="system") for lib in HEALTHY.libraries[1:]),
)
NO_PYTHON = facts(python=None, installation=None, libraries=(), compiler=None)
RTX_5080 = gpu(name="NVIDIA GeForce RTX 5080", capability="12.0")
GTX_1080 = gpu(name="NVIDIA GeForce GTX 1080", capability="6.1")


def _framework(name, version, requires, build):
    """Another framework in JAX's place, on the same CUDA libraries."""
    path = f"{SITE}/{name}/__init__.py"
    return both(
        without("jax"),
        package(name, version, requires=tuple(requires)),
        installation(builds=(build,), minimum_jaxlib=None),
        python(modules={name: path, "numpy": f"{SITE}/numpy/__init__.py"}),
        facts(backend=name),
    )


def built(**fields):
    return lambda snap: installation(builds=(snap.installation.builds[0]._replace(**fields),))(snap)


# As the wheels of these releases describe themselves.
TENSORFLOW = _framework(
    "tensorflow",
    "2.22.0",
    (
        *("numpy>=1.26.0", "protobuf<8.0.0,>=6.31.1"),
        'nvidia-cudnn-cu12<10.0,>=9.10.2.21; extra == "and-cuda"',
        'nvidia-nccl-cu12<3.0,>=2.30.7; extra == "and-cuda"',
    ),
    s.Build("tensorflow", "cuda", "12.5", "9", ("6.0", "7.0", "8.0", "8.9", "9.0"), "9.0"),
)
TORCH = both(
    _framework(
        "torch",
        "2.10.0",
        ("nvidia-cudnn-cu12==9.10.2.21", "nvidia-nccl-cu12==2.27.5"),
        s.Build("torch", "cuda", "12.8", None, ("7.0", "7.5", "8.0", "8.6", "9.0", "10.0", "12.0")),
    ),
    facts(compiler=None),
)
CPU_BUILD = both(built(accelerator=None, cuda=None), without("nvidia-"), only_the_driver)
KERAS_ON_TENSORFLOW = both(TENSORFLOW, KERAS, variable("KERAS_BACKEND", "tensorflow"))
KERAS_ON_TORCH = both(TORCH, KERAS, variable("KERAS_BACKEND", "torch"))
