"""Lines that look alarming, and that healthy machines print too."""

from __future__ import annotations

import re

from jaxcheck.cuda.case import Case
from jaxcheck.frameworks.tensorflow.framework import TENSORFLOW
from jaxcheck.model.fix import Fix
from jaxcheck.model.kinds import Severity
from jaxcheck.model.steps import Step
from jaxcheck.records.cause import At, Cause, Found
from jaxcheck.records.matching import find_messages
from jaxcheck.records.messages import Harmless

_WITHOUT_A_GPU = "Could not find cuda drivers on your machine|failed call to cuInit"


class HarmlessMessage(Cause, id="harmless-message", at=At.REMARK):
    title = "{what:A message that looks alarming is} harmless"
    meaning = """A pasted text holds a line that is logged as an error or a warning on healthy
    machines too. TensorFlow prints several of these as it loads."""
    advice = "Nothing. If something is wrong, its cause is elsewhere."
    severity = Severity.NOTE

    harmless = Harmless(
        r"Unable to register cu(?:DNN|FFT|BLAS) factory|computation placer already "
        r"registered|Unable to initialize backend 'tpu'|dlerror: libcudart|"
        r"older than the (?:ptxas|PTX compiler)",
        "older than the PTX compiler version 12.6.77.",
    )
    harmless_tensorrt = Harmless(
        r"TF-TRT Warning|dlerror: libnvinfer", "TF-TRT Warning: Could not find TensorRT"
    )
    harmless_numa = Harmless(
        r"successful NUMA node read|could not open file to read NUMA node",
        "could not open file to read NUMA node: /sys/bus/pci/devices/0000:41:00.0/numa_node",
    )
    harmless_cpu = Harmless(
        r"binary is optimized (?:to use available CPU|with oneAPI)|"
        r"instructions that this TensorFlow binary was not compiled to use",
        "instructions that this TensorFlow binary was not compiled to use: AVX2",
    )
    harmless_onednn = Harmless(
        r"oneDNN custom operations are on", "oneDNN custom operations are on."
    )
    harmless_rocm = Harmless(
        r"\] Unable to initialize backend 'rocm'",
        "xla_bridge.py:328] Unable to initialize backend 'rocm': NOT_FOUND: Could not find",
    )
    harmless_fork = Harmless(
        r"os\.fork\(\) is incompatible with multithreaded code",
        "os.fork() was called. os.fork() is incompatible with multithreaded code",
    )
    harmless_slow = Harmless(
        r"slow_operation_alarm|Delay kernel timed out|CPU frequency: 0 Hz", "CPU frequency: 0 Hz"
    )
    harmless_end = Harmless(
        r"Local rendezvous is aborting with status: OUT_OF_RANGE",
        "Local rendezvous is aborting with status: OUT_OF_RANGE: End of sequence",
    )
    harmless_nvml = Harmless(
        r"Nvml call failed with 3\(Not Supported\)", "Nvml call failed with 3(Not Supported)."
    )
    harmless_wsl = Harmless(
        r"Could not get kernel mode driver version", "Could not get kernel mode driver version:"
    )
    harmless_grappler = Harmless(
        r"meta_optimizer\.cc:\d{1,5}\] \w{1,30} failed:|"
        r"layout failed: (?:INVALID_ARGUMENT|Invalid argument)",
        "meta_optimizer.cc:954] layout failed: INVALID_ARGUMENT: Size of values 0",
    )
    harmless_attribute = Harmless(
        r"NodeDef mentions attribute use_unbounded_threadpool",
        "NodeDef mentions attribute use_unbounded_threadpool",
    )
    harmless_absl = Harmless(
        r"All log messages before absl::InitializeLog",
        "WARNING: All log messages before absl::InitializeLog() is called are written to STDERR",
    )
    harmless_protobuf = Harmless(
        r"is exactly one major version older",
        "Protobuf gencode version 5.28.3 is exactly one major version older",
    )
    wsl_link = Harmless(
        r"/usr/lib/wsl/lib/libcuda\.so\.1 is not a symbolic link",
        "/usr/lib/wsl/lib/libcuda.so.1 is not a symbolic link",
    )
    small_pool = Harmless(
        r"The caller indicates that this is not a failure|"
        r"Garbage collection: deallocate free memory regions",
        "The caller indicates that this is not a failure",
    )

    def test(self, case: Case) -> Found:
        """Only TensorFlow prints them in a start that goes well."""
        if case.backend != TENSORFLOW.name or Step.BACKEND not in case.passed or case.fell_back:
            return
        lines = case.output.splitlines()
        said = [message.line for message in find_messages(lines, self.messages())]
        said += [] if case.wants_gpu else filter(re.compile(_WITHOUT_A_GPU).search, lines)
        if said:
            yield self.found(
                *dict.fromkeys(said),
                Fix("Nothing needs doing. TF_CPP_MIN_LOG_LEVEL=2 hides most of them."),
                what="TensorFlow prints lines that look alarming as it starts. These are",
            )
