"""Every fact that a diagnosis rests on, as plain data that round-trips through JSON.

None means unknown, and `Snapshot.gaps` says why. Saved reports hold these records, so a new field
needs a default, and any other change needs a step in `reports/migrating.py`.
"""

from __future__ import annotations

from typing import Literal, NamedTuple, Optional

from .drift import Drift, Trace
from .kinds import Device, Discovery, Kind, Outcome, Route, Setter, Stage, Takes
from .options import Options
from .script import Message, Script
from .steps import Step

Container = Literal["docker", "podman", "kubernetes", "apptainer"]
InSlurm = Literal["job", "allocation", "login"]  # an allocation is salloc's own shell
Place = Literal["host", "pool", "driver"]  # RAM; or on a GPU, the framework's pool or beside it
Blame = Literal["model", "call", "r"]  # the model or its data; a call of Python's; R code


class Gap(NamedTuple):
    """Something that could not be checked."""

    stage: Stage
    reason: str


class Host(NamedTuple):
    system: str = "Linux"
    machine: str = ""
    name: Optional[str] = None
    user: Optional[str] = None
    home: Optional[str] = None
    shell: str = "bash"
    avx: Optional[bool] = None
    apple_silicon: bool = False
    wsl: bool = False
    container: Optional[Container] = None
    slurm: Optional[InSlurm] = None
    memory_mib: Optional[int] = None
    tools: tuple[str, ...] = ()  # those on PATH that bear on a finding or a fix
    slurm_has_gpus: Optional[bool] = None  # whether it is set up to hand them out
    jetson: bool = False  # with JetPack 6 or older; from 7 on, its CUDA is that of ARM servers
    root: bool = False


class Started(NamedTuple):
    """The device that a framework has chosen in a session."""

    backend: str
    platform: Optional[str] = None  # None: it has not chosen yet
    devices: tuple[str, ...] = ()
    error: Optional[str] = None  # what it has kept of a failure to start CUDA


class Counters(NamedTuple):
    """A framework's own count of its memory on one GPU, in a running session."""

    backend: str
    device: int  # in CUDA's order
    in_use_mib: int
    peak_mib: int
    held_mib: Optional[int] = None  # taken from the card, whether in use or not
    limit_mib: Optional[int] = None


class Shortage(NamedTuple):
    """An out-of-memory error that a session has had."""

    line: str
    place: Place
    backend: str = "jax"
    device: Optional[int] = None
    asked_mib: Optional[int] = None
    allowed_mib: Optional[int] = None
    is_last: bool = True  # False: R has shown another error, perhaps since


class Locks(NamedTuple):
    """What a session that has started Python can no longer change."""

    pid: int = 0
    imported: tuple[str, ...] = ()  # the frameworks
    keras_backend: Optional[str] = None
    started: tuple[Started, ...] = ()
    memory: tuple[Counters, ...] = ()
    # A framework's options that have taken over from a variable, by that variable's name.
    configured: dict[str, Optional[str]] = {}

    @property
    def on_gpu(self) -> tuple[str, ...]:
        return tuple(one.backend for one in self.started if one.platform == "gpu")

    @property
    def holds_gpu(self) -> bool:
        return bool(self.on_gpu)

    def start_of(self, backend: str) -> Started:
        return next((one for one in self.started if one.backend == backend), Started(backend))


class Conflict(NamedTuple):
    """Requirements that have no solution together, and a change with which they have one."""

    culprits: tuple[str, ...]
    python: Optional[str] = None  # None: on any
    solved: bool = False
    new_python: Optional[str] = None
    removed: tuple[str, ...] = ()
    added: tuple[str, ...] = ()
    new_date: Optional[str] = None  # for exclude_newer; empty, to have none


class Misnamed(NamedTuple):
    """A variable that stands for an interpreter, in a way that reticulate does not follow."""

    variable: str
    meant: str


class Session(NamedTuple):
    """An R session, and the Python that reticulate picks for it."""

    r_version: str = ""
    reticulate: str = ""
    keras3: Optional[str] = None
    packages_loaded: tuple[str, ...] = ()
    opening: tuple[str, ...] = ()  # the R lines that the rehearsal runs first
    own_opening: bool = False
    assumes: bool = False  # nothing has chosen a backend, so use_backend() is yet to come
    front_end: Optional[Literal["rstudio", "rstudio-server", "positron", "radian"]] = None
    r_loader_path: tuple[str, ...] = ()  # what R's launcher puts ahead of LD_LIBRARY_PATH
    discovery: Discovery = Discovery.FOUND
    discovery_output: str = ""
    chosen_by: str = ""  # in words, for people
    chooser_variable: str = ""  # if one chose it
    chosen_by_name: bool = False  # as an environment called r-keras is
    chosen: Optional[str] = None
    managed: bool = False
    requirements: tuple[str, ...] = ()
    own_requirements: tuple[str, ...] = ()
    requested_python: Optional[str] = None
    chosen_too_late: Optional[str] = None  # what a variable has named since Python started
    misnamed: Optional[Misnamed] = None
    passed_over: tuple[str, ...] = ()  # interpreters that had priority, and did not run
    uv_version: Optional[str] = None
    not_copied: tuple[str, ...] = ()
    late_loader_path: Optional[str] = None  # LD_LIBRARY_PATH, if changed since R started
    unseen_changes: dict[str, Optional[str]] = {}  # not in os.environ
    locks: Optional[Locks] = None
    others_with: dict[str, tuple[str, ...]] = {}  # Pythons, by backend
    interactive: bool = True
    uv_python: Optional[str] = None  # the version that reticulate would build its environment on
    uv_loops: bool = False
    python_constraints: tuple[str, ...] = ()
    exclude_newer: str = ""
    conflict: Optional[Conflict] = None
    shortage: Optional[Shortage] = None
    packages_attached: tuple[str, ...] = ()
    r_packages: dict[str, str] = {}  # the versions of those installed that use Python's frameworks
    uv_days_left: Optional[int] = None  # until reticulate deletes its own uv, with all that it got
    imported_earlier: tuple[str, ...] = ()  # in a trial, the frameworks that it starts without


WORK = ".jaxcheck-work"  # in an environment, while jaxcheck is changing it

LOCK_FILE = "jaxcheck-lock.txt"  # in one that it has built
BUILT_FOR, BUILT_WITH = "Backend: ", "With: "  # these begin comments in that file


class Unfinished(Kind):
    """How far a change of jaxcheck's own to an environment had got."""

    NOT_BEGUN = "not-begun"  # the installer was at work in a copy
    HALF_MADE = "half-made"
    UNCHECKED = "unchecked"


class Interpreter(NamedTuple):
    path: str
    failure: Optional[Literal["missing", "not-python", "crashed", "timeout"]] = None
    output: str = ""
    version: Optional[str] = None
    prefix: str = ""
    base_prefix: str = ""  # above the real executable, of which a venv holds only a link
    machine: str = ""
    libc: Optional[str] = None
    environment: Literal["system", "venv", "uv", "conda"] = "system"
    externally_managed: bool = False
    shared_library: Optional[bool] = None
    search_path: tuple[str, ...] = ()
    modules: dict[str, str] = {}  # where `import name` leads
    unfinished: Optional[Unfinished] = None
    built_by_jaxcheck: bool = False
    built_for: tuple[str, ...] = ()  # its backends, in order of priority
    built_with: tuple[str, ...] = ()  # the packages that the user added


class Package(NamedTuple):
    name: str
    version: str
    location: str = ""
    installer: str = ""
    conda_build: Optional[str] = None
    requires: tuple[str, ...] = ()
    damaged: tuple[str, ...] = ()  # files in RECORD that are gone or cut short
    overwritten: tuple[str, ...] = ()  # its libraries that another package has replaced


class Build(NamedTuple):
    """What TensorFlow or torch was compiled for, as its own files say."""

    backend: str
    accelerator: Optional[str] = None  # cuda, rocm, xpu or mps
    cuda: Optional[str] = None
    cudnn: Optional[str] = None
    architectures: tuple[str, ...] = ()  # the compute capabilities that it has machine code for
    ptx: Optional[str] = None  # from this one on, the driver can compile its code


class Installation(NamedTuple):
    packages: tuple[Package, ...] = ()
    minimum_jaxlib: Optional[str] = None
    nvcc_is_namespace: bool = False
    complete: bool = True  # False: a pasted text names these, and says nothing of others
    builds: tuple[Build, ...] = ()

    def build(self, backend: str) -> Optional[Build]:
        return next((build for build in self.builds if build.backend == backend), None)

    def get(self, name: str) -> Optional[Package]:
        return next((package for package in self.packages if package.name == name), None)

    def version(self, name: str) -> Optional[str]:
        package = self.get(name)
        return package.version if package else None


class Origin(NamedTuple):
    """Who set a variable."""

    kind: Setter
    path: Optional[str] = None
    line: Optional[int] = None
    certain: bool = True
    entry: Optional[str] = None  # for path lists, the entry that this origin added
    text: Optional[str] = None  # the statement, if its line holds nothing else but a comment
    alone: bool = True  # False: the line adds other entries too
    spelt: Optional[str] = None  # the entry as the statement writes it, such as $CUDA_HOME/lib64
    own: bool = True  # False: the file is someone else's
    module: Optional[str] = None  # its name. `path` and `line` are in its modulefile
    loaded_at: Optional[str] = None  # the line of the user's own files that loads that module


class Variable(NamedTuple):
    """The value in force when the framework starts. No origin means that it was inherited."""

    name: str
    value: str
    origins: tuple[Origin, ...] = ()
    replaces: Optional[str] = None  # the user's value, where start-up code overwrote it


class Accepted(NamedTuple):
    """What the installed JAX takes for a variable that is set, or for a flag in XLA_FLAGS."""

    name: str  # a flag's starts with --
    kind: Takes
    choices: tuple[str, ...] = ()


class GpuUser(NamedTuple):
    pid: int
    name: str
    used_mib: Optional[int] = None


class Gpu(NamedTuple):
    index: int  # type: ignore[assignment]
    name: str
    uuid: str = ""
    capability: Optional[str] = None
    total_mib: Optional[int] = None
    free_mib: Optional[int] = None
    compute_mode: Optional[str] = None
    mig: bool = False
    mig_instances: tuple[str, ...] = ()
    users: tuple[GpuUser, ...] = ()
    reserved_mib: Optional[int] = None  # by the driver: CUDA's total is that much less

    @property
    def is_target(self) -> bool:
        """One that the user named, rather than one in this machine."""
        return self.index < 0


class Smi(NamedTuple):
    """What nvidia-smi answered."""

    status: Optional[int] = 0  # None: it did not answer
    message: str = ""
    version: Optional[str] = None
    gpus: tuple[Gpu, ...] = ()


class CudaInit(NamedTuple):
    """What the driver answered to cuInit."""

    code: Optional[int] = 0  # None: it did not answer. -1: it could not be asked
    message: str = ""
    cuda_version: Optional[str] = None
    uuids: tuple[str, ...] = ()  # the GPUs that CUDA sees, in its own order


class Driver(NamedTuple):
    cards: tuple[str, ...] = ()  # PCI addresses of NVIDIA display and 3D controllers
    card_drivers: tuple[str, ...] = ()  # the kernel drivers bound to them
    device_files: tuple[str, ...] = ()
    forbidden_files: tuple[str, ...] = ()
    module_version: Optional[str] = None
    smi: Optional[Smi] = None  # None: there is no nvidia-smi
    init: Optional[CudaInit] = None  # None: not tried
    card_ids: tuple[str, ...] = ()  # their PCI device ids, such as 2b85
    open_module: Optional[bool] = None  # False: the proprietary kernel module is loaded


class LibraryFile(NamedTuple):
    path: str
    version: Optional[str] = None


class Library(NamedTuple):
    soname: str
    loaded: Optional[LibraryFile] = None  # None: the loader finds none
    through: Route = Route.NONE
    entry: Optional[str] = None  # the entry of that variable
    next_entries: tuple[str, ...] = ()  # whose copy, as old, would load if that entry went
    own: Optional[LibraryFile] = None  # the copy in the Python environment, or the driver's
    broken: Optional[str] = None  # why the loader cannot use the file
    lacks: tuple[str, ...] = ()  # symbols that other libraries want from it
    wanted_by: tuple[str, ...] = ()
    built_for: Optional[int] = None  # cuDNN's CUDA major
    nearby: tuple[str, ...] = ()  # if missing: other versions, and copies off the search path


class Compiler(NamedTuple):
    """The ptxas and libdevice that XLA will use."""

    ptxas: Optional[LibraryFile] = None
    through: Route = Route.NONE
    entry: Optional[str] = None
    own: Optional[LibraryFile] = None
    libdevice: Optional[str] = None


class KerasFile(NamedTuple):
    path: str
    backend: Optional[str] = None  # as Keras reads it
    ignored: Optional[str] = None  # why Keras passes over the file
    intended: Optional[str] = None  # the backend that an ignored file names
    rejected: Optional[str] = None  # why the file stops `import keras`


class StepRun(NamedTuple):
    name: Step
    outcome: Outcome
    detail: str = ""


class Clash(NamedTuple):
    """A library in the R process that is too old for something that Python loads."""

    loaded: str
    needed_by: str
    lacks: str
    own: Optional[str] = None  # the copy that Python would get without R


class Culprit(NamedTuple):
    name: str
    entries: tuple[str, ...] = ()  # of a path list; none means the whole variable


class Bisection(NamedTuple):
    """An experiment to learn which variables make the rehearsal fail."""

    candidates: int
    rehearsals: int
    works_without: bool
    culprits: tuple[Culprit, ...] = ()
    complete: bool = True  # False: the limit on trials came first, so `culprits` are suspects


class Rehearsal(NamedTuple):
    steps: tuple[StepRun, ...] = ()
    platform: Optional[str] = None
    devices: tuple[str, ...] = ()
    output: str = ""
    mapped: tuple[str, ...] = ()
    imported: tuple[str, ...] = ()  # other frameworks in the process when the backend started
    keras_backend: Optional[str] = None
    forced_cpu: bool = False
    clash: Optional[Clash] = None
    place: Optional[str] = None  # the script's line that was running as it ended
    line_errors: dict[str, str] = {}  # by place. The rehearsal went on


class Default(NamedTuple):
    """What library(keras3) alone comes to, where that is worse than the backend that we assumed."""

    backend: str
    device: Device
    cause: str = ""  # the title of its first finding


class Quote(NamedTuple):
    """The line that a fact came from. A finding that names `key` rests on it."""

    key: str
    line: str


class Failure(NamedTuple):
    """The error that a pasted text ends in, whether or not its cause is known."""

    line: str
    stage: Stage
    library: Optional[str] = None
    fatal: bool = True  # False: it was only logged, and the program may have gone on
    installing: bool = False
    packages: tuple[str, ...] = ()  # in its traceback, the innermost first
    blame: Optional[Blame] = None  # where it lies in the user's own code
    explanation: tuple[str, ...] = ()  # the lines of its message that say what is wrong
    caller: Optional[str] = None  # the R function that raised it


class Places(NamedTuple):
    """Where a pasted text says that things are."""

    python: Optional[str] = None  # the one that reticulate took
    forced_by: Optional[str] = None
    environments: tuple[str, ...] = ()  # the names of others
    libraries: tuple[str, ...] = ()  # files that a listing shows to exist
    site_folders: tuple[str, ...] = ()  # of a traceback


class Log(NamedTuple):
    """What a pasted text says, besides the facts that went into the Snapshot."""

    messages: tuple[Message, ...] = ()
    quotes: tuple[Quote, ...] = ()
    from_r: bool = False
    failure: Optional[Failure] = None
    knows_system: bool = False  # else the Host's is only assumed
    knows_backend: bool = True  # else the Snapshot's is only assumed
    mentions_gpu: bool = True
    cuda: Optional[int] = None  # the major that the framework's own files are named for
    cuda_ran: bool = False  # something in it can only have come from a CUDA build
    complaint: Optional[str] = None  # with no failure, a line that tells of trouble in any words
    r_packages: dict[str, str] = {}
    of_r_torch: bool = False  # it is about R's own torch package, and no Python
    places: Places = Places()
    r_exports: dict[str, str] = {}  # of a session's own error: the R package of each name in it


class Snapshot(NamedTuple):
    options: Options = Options()
    host: Host = Host()
    session: Optional[Session] = None
    setup: Optional[str] = None  # Python code that ran before the framework's import
    python: Optional[Interpreter] = None
    installation: Optional[Installation] = None
    variables: tuple[Variable, ...] = ()
    accepted: tuple[Accepted, ...] = ()
    driver: Optional[Driver] = None
    libraries: Optional[tuple[Library, ...]] = None
    compiler: Optional[Compiler] = None
    keras_file: Optional[KerasFile] = None
    rehearsal: Optional[Rehearsal] = None
    bisection: Optional[Bisection] = None
    log: Optional[Log] = None  # a pasted text, with partial facts; beside a session, its error
    gaps: tuple[Gap, ...] = ()
    backend: str = "jax"  # the framework that libraries, compiler and rehearsal are about
    default: Optional[Default] = None
    script: Optional[Script] = None
    trace: Optional[Trace] = None
    drift: Optional[Drift] = None  # None: there is no pin file
