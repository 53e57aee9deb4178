"""Walk a framework's real start-up, writing each step to a journal as it starts and ends.

The journal is one JSON object a line, so whatever was written survives a crash.
"""

from __future__ import annotations

import contextlib
import faulthandler
import functools
import gc
import importlib
import json
import os
import sys
import traceback
from collections.abc import Callable
from typing import Any

from . import process
from .containment import Containment
from .operations import (
    Devices,
    Operations,
    WrongValuesError,
    import_keras_hub,
    make_a_batch,
    train_one_step,
)
from .traces import Attempts, trace_of
from .with_jax import WithJax
from .with_tensorflow import WithTensorflow
from .with_torch import WithTorch

WORK: dict[str, type[Operations]] = {
    "jax": WithJax,
    "tensorflow": WithTensorflow,
    "torch": WithTorch,
}
OPERATIONS = ("transfer", "matmul", "convolution", "solve")


def main() -> None:
    rehearsal = prepare(sys.stdin.buffer.read().decode())
    for line in rehearsal.plan["lines"]:
        rehearsal.follow(line)
    rehearsal.finish()


def prepare(plan_text: str) -> Rehearsal:
    """R calls this as soon as Python starts, which may be in the middle of the opening lines."""
    plan = json.loads(plan_text)
    gc.set_threshold(200_000)  # a framework's import makes many objects, and little garbage
    with contextlib.suppress(ImportError):
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    # With a script, no file of the user's may be imported: it would run.
    own = ("", os.getcwd()) if plan["has_script"] else ()
    sys.path[:] = [entry for entry in dict.fromkeys(("", *sys.path)) if entry not in own]
    return Rehearsal(plan)


class Rehearsal:
    def __init__(self, plan: dict[str, Any]) -> None:
        self.plan = plan
        self.containment = Containment(plan, WORK[plan["backend"]].variables(plan))
        self.step = ""
        self.backend: str = plan["backend"]
        self.devices = Devices("", [], [])
        self.attempts = Attempts()
        sys.meta_path.insert(0, self.attempts)
        faulthandler.enable(os.open(plan["crash"], os.O_WRONLY | os.O_CREAT), all_threads=False)
        self.containment.apply()
        sys.addaudithook(self.containment.audit)
        sys.addaudithook(self.audit)

    def finish(self, from_r: object = None) -> None:
        self.write(facts={"place": ""})
        self.run(from_r)
        self.leave()

    def leave(self) -> None:
        sys.stderr.flush()
        os._exit(0)  # CUDA's teardown can be slow, and teaches us nothing

    def follow(self, line: dict[str, Any]) -> None:
        """A line of the script. Only the framework's failure ends the rehearsal."""
        self.write(facts={"place": line["place"]})
        self.containment.apply()
        is_first = line["imports_backend"] and self.backend not in sys.modules
        if is_first and not self.attempt("import", lambda: importlib.import_module(self.backend)):
            self.leave()
        self.begin("setup")
        try:
            exec(compile(line["code"], "setup", "exec"), {})
        except (Exception, SystemExit) as error:
            if not line["optional"]:
                self.write(line_error=traceback.format_exception_only(type(error), error)[-1])
                self.trace(error, script_line=line["place"])

    def trace(self, error: BaseException, **more: str) -> None:
        with contextlib.suppress(Exception):  # the error itself matters more
            self.write(trace={**trace_of(error, self.attempts), **more})

    def run(self, from_r: object) -> None:
        steps: list[tuple[str, Callable[[], object]]] = [
            ("import", lambda: importlib.import_module(self.backend)),
            ("backend", self.start_backend),
        ]
        if self.plan["setup"]:
            code = self.plan["setup"]
            steps.insert(0, ("setup", lambda: exec(compile(code, "setup", "exec"), {})))
        if not all(self.attempt(name, action) for name, action in steps):
            return
        if self.plan["want_gpu"] and self.devices.platform == "cpu":
            return
        steps = [(name, functools.partial(self.compute, name)) for name in OPERATIONS]
        if not all(self.attempt(name, action) for name, action in steps):
            return
        due: dict[str, tuple[Callable[[], None], bool]] = {
            "keras": (lambda: train_one_step(from_r), True),
            "tf.data": (make_a_batch, "tensorflow" in self.plan["modules"]),
            "keras-hub": (import_keras_hub, "keras_hub" in self.plan["modules"]),
        }
        if self.keras_is_due():
            all(self.attempt(name, action) for name, (action, wanted) in due.items() if wanted)

    def write(self, **event: object) -> None:
        with open(self.plan["journal"], "a", encoding="utf-8") as file:
            file.write(json.dumps(event) + "\n")

    def begin(self, step: str) -> None:
        if step != self.step:
            self.step = step
            self.containment.apply()
            self.write(start=step, facts=self.settings())

    def attempt(self, step: str, action: Callable[[], object]) -> bool:
        self.begin(step)
        outcome, detail, raised = "passed", "", None
        try:
            action()
        except WrongValuesError as error:
            outcome, detail = "wrong", str(error)
        except BaseException as error:
            traceback.print_exc()
            outcome, raised = "raised", error
            detail = "".join(traceback.format_exception_only(type(error), error)).strip()
        if self.step == step or outcome != "passed":
            facts = {**self.settings(), "keras_backend": process.keras_backend()}
            self.write(end=self.step, outcome=outcome, detail=detail, facts=facts)
        if raised:
            self.trace(raised)
        return outcome == "passed" and step != self.plan["last_step"]

    def audit(self, event: str, arguments: tuple[Any, ...]) -> None:
        # keras3 hooks these imports to load Keras and start the backend: the next step's work.
        hooked = self.step == "import" and WORK[self.backend].hooked_by_keras3
        if event == "import" and hooked and arguments[0] == "keras":
            self.write(end="import", outcome="passed", detail="")
            self.begin("backend")

    def settings(self) -> dict[str, object]:
        """What is in force as the backend starts. Later changes have no effect on it."""
        if self.step not in ("setup", "import", "backend"):
            return {"mapped": process.mapped_libraries()}
        return {
            "final_env": self.containment.users_env(),
            "setters": self.containment.setters,
            "options": self.options(),
            "imported": [name for name in WORK if name != self.backend and name in sys.modules],
            "mapped": process.mapped_libraries(),
        }

    def options(self) -> dict[str, str | None]:
        forced = () if self.plan["force_cpu"] else ("jax_platforms", "jax_platform_name")
        return {name: process.jax_option(name) for name in (*forced, "jax_default_device")}

    def start_backend(self) -> None:
        self.devices = WORK[self.backend].start(self.plan)
        self.write(facts={"platform": self.devices.platform, "devices": self.devices.names})

    def compute(self, operation: str) -> None:
        work = WORK[self.backend]
        first, *others = self.devices.handles
        getattr(work(first), operation)()
        for number, device in enumerate(others if self.plan["all_gpus"] else (), 1):
            try:
                getattr(work(device), operation)()
            except WrongValuesError as error:
                raise WrongValuesError(f"on device {number}, {error}") from error
            except Exception as error:
                raise RuntimeError(f"on device {number}: {error}") from error

    def keras_is_due(self) -> bool:
        """Only where Keras would run on this backend; any other is judged from its settings."""
        chosen = os.environ.get("KERAS_BACKEND") or self.plan["keras_file_backend"] or "tensorflow"
        return bool(self.plan["keras"]) and (process.keras_backend() or chosen) == self.backend
