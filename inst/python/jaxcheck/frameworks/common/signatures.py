"""Messages that more than one framework prints."""

from __future__ import annotations

from jaxcheck.records.signatures import Cause, signature

_HARMLESS = Cause("harmless-message", "A message that looks alarming is harmless", severity="note")
# Each is a kind of its own, so that each is quoted.
_HARMLESS_LINES = {
    "harmless": r"Unable to register cu(?:DNN|FFT|BLAS) factory|computation placer already "
    r"registered|Unable to initialize backend 'tpu'|dlerror: libcudart|"
    r"older than the (?:ptxas|PTX compiler)",
    "harmless-tensorrt": r"TF-TRT Warning|dlerror: libnvinfer",
    "harmless-numa": r"successful NUMA node read|could not open file to read NUMA node",
    "harmless-cpu": r"binary is optimized (?:to use available CPU|with oneAPI)|"
    r"instructions that this TensorFlow binary was not compiled to use",
    "harmless-onednn": r"oneDNN custom operations are on",
    "harmless-rocm": r"\] Unable to initialize backend 'rocm'",
    "harmless-fork": r"os\.fork\(\) is incompatible with multithreaded code",
    "harmless-slow": r"slow_operation_alarm|Delay kernel timed out|CPU frequency: 0 Hz",
    "harmless-end": r"Local rendezvous is aborting with status: OUT_OF_RANGE",
    "harmless-nvml": r"Nvml call failed with 3\(Not Supported\)",
    "harmless-wsl": r"Could not get kernel mode driver version",
    # TensorFlow goes on with the graph as it was before that optimiser.
    "harmless-grappler": r"meta_optimizer\.cc:\d{1,5}\] \w{1,30} failed:|"
    r"layout failed: (?:INVALID_ARGUMENT|Invalid argument)",
    "harmless-attribute": r"NodeDef mentions attribute use_unbounded_threadpool",
    "harmless-absl": r"All log messages before absl::InitializeLog",
    "harmless-protobuf": r"is exactly one major version older",
}
HARMLESS = tuple(signature(kind, line, _HARMLESS) for kind, line in _HARMLESS_LINES.items())

SIGNATURES = (
    signature("bad-flag", r"Unknown flags? in (?:TF_)?XLA_FLAGS: (-{0,2}[a-z0-9_]{1,80})",
        Cause("xla-flags-invalid", "XLA_FLAGS holds {0}, which this XLA does not know")),
    # Windows words the reason in the user's language, and never names the library.
    signature("no-dll", r"DLL load failed|Visual C\+\+ Redistributable is not installed|"
        r"\[WinError (?:126|1114)\].{0,200}?Error loading",
        Cause("windows-dll-missing", "Windows cannot load a library that {name} needs")),
    *HARMLESS,
)  # fmt: skip
