"""The few names that a field can hold. Saved reports store them, so none may change."""

from enum import Enum


class Kind(str, Enum):
    """Equal to its name as text, and shown as that."""

    def __str__(self) -> str:
        return str(self.value)

    def __repr__(self) -> str:
        return repr(self.value)


class Stage(Kind):
    SESSION = "session"
    PYTHON = "python"
    PACKAGES = "packages"
    SETTINGS = "settings"
    DRIVER = "driver"
    LIBRARIES = "libraries"
    BACKEND = "backend"
    MEMORY = "memory"
    COMPUTE = "compute"
    KERAS = "keras"


class State(Kind):
    PASSED = "passed"
    WARNING = "warning"
    FAILED = "failed"
    SKIPPED = "skipped"


class Severity(Kind):
    NOTE = "note"
    WARNING = "warning"
    ERROR = "error"


class Status(Kind):
    OK = "ok"
    WARNING = "warning"
    ERROR = "error"


class Device(Kind):
    GPU = "gpu"
    CPU = "cpu"
    NONE = "none"  # the framework does not start
    UNKNOWN = "unknown"


class Source(Kind):
    """How a report was read from a file."""

    JUDGED = "judged"  # again, from its snapshot
    AS_SAVED = "as-saved"
    PASTED = "pasted"  # as text or Markdown


class Discovery(Kind):
    """What came of asking reticulate for its Python."""

    FOUND = "found"
    NOT_BUILT = "not-built"
    NO_PYTHON = "no-python"
    FAILED = "failed"
    SETUP_FAILED = "setup-failed"
    TIMEOUT = "timeout"


class Outcome(Kind):
    PASSED = "passed"
    RAISED = "raised"
    WRONG = "wrong"
    CRASHED = "crashed"
    TIMEOUT = "timeout"


class Setter(Kind):
    """Of a variable."""

    FILE = "file"
    OTHER_FILE = "other-file"  # which this process does not read
    MODULE = "module"
    REGISTRY = "registry"
    KERAS3 = "keras3"
    RENV = "renv"
    OPENING = "opening"
    PYTHON = "python"
    SESSION = "session"
    WHAT_IF = "what-if"


class Takes(Kind):
    """The values that an option or a flag accepts."""

    SWITCH = "switch"
    INTEGER = "integer"
    NUMBER = "number"
    CHOICE = "choice"
    TEXT = "text"
    UNKNOWN = "unknown"  # only running can tell
    NOTHING = "nothing"  # there is no such flag, or no such file as XLA_FLAGS names


class Route(Kind):
    """How a library or the compiler is reached. A variable stands under its own name."""

    NONE = ""
    ENVIRONMENT = "environment"
    SYSTEM = "system"
    R = "R"
    LOADED_EARLIER = "loaded-earlier"
    LD_LIBRARY_PATH = "LD_LIBRARY_PATH"
    LD_PRELOAD = "LD_PRELOAD"
    CUDA_ROOT = "CUDA_ROOT"
    XLA_FLAGS = "XLA_FLAGS"
    PATH = "PATH"
