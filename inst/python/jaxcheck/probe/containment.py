"""Keeps a rehearsal from taking GPU memory or writing outside its scratch folder."""

from __future__ import annotations

import contextlib
import glob
import os
import shutil
import sys
from typing import Any


class Containment:
    """Overrides variables, and remembers what the user's own process would have in them."""

    def __init__(self, plan: dict[str, Any], of_framework: dict[str, str]) -> None:
        self.of_framework = of_framework
        self.plan = plan
        self.scratch: str = plan["scratch"]
        self.hidden: dict[str, str | None] = {}
        self.overrides: dict[str, str] = {}
        self.setters: dict[str, tuple[str, int]] = {}
        self._busy = False

    def apply(self) -> None:
        """Call again after the user's code has run: it may have set these itself."""
        self._busy = True
        self.overrides.update(self._wanted(self.users_env()))
        for name, value in self.overrides.items():
            self.hidden.setdefault(name, os.environ.get(name))
            os.environ[name] = value
        self._busy = False

    def users_env(self) -> dict[str, str]:
        merged = {**os.environ, **self.hidden}
        return {name: value for name, value in merged.items() if value is not None}

    def audit(self, event: str, arguments: tuple[Any, ...]) -> None:
        """An audit hook that notes which line of Python sets each variable."""
        if self._busy or event not in ("os.putenv", "os.unsetenv"):
            return
        name = os.fsdecode(arguments[0])
        self.hidden.pop(name, None)
        frame: Any = sys._getframe(1)
        while frame and frame.f_globals.get("__name__") not in (None, "__main__"):
            if frame.f_globals["__name__"] not in ("os", "collections.abc", __name__):
                break
            frame = frame.f_back
        if frame:
            self.setters[name] = (frame.f_code.co_filename, frame.f_lineno)

    def _wanted(self, env: dict[str, str]) -> dict[str, str]:
        wanted = {
            "XLA_PYTHON_CLIENT_PREALLOCATE": "false",
            "TF_FORCE_GPU_ALLOW_GROWTH": "true",
            "CUDA_CACHE_PATH": self._copy_jit_cache(env),
            "JAX_ENABLE_COMPILATION_CACHE": "false",
            "KERAS_HOME": self._copy_keras_home(env),
        }
        if "JAX_DUMP_IR_TO" in env:
            wanted["JAX_DUMP_IR_TO"] = self.scratch
        if "--xla_dump_to" in env.get("XLA_FLAGS", ""):
            wanted["XLA_FLAGS"] = f"{env['XLA_FLAGS']} --xla_dump_to='{self.scratch}'"
        if not os.path.isdir(os.path.expanduser("~/.cache/matplotlib")):  # Keras imports it
            wanted["MPLCONFIGDIR"] = self.scratch
        if self.plan["select_for_keras"]:
            wanted["KERAS_BACKEND"] = self.plan["backend"]
        if self.plan["force_cpu"]:
            wanted.update(JAX_PLATFORMS="cpu", JAX_PLATFORM_NAME="cpu", KERAS_TORCH_DEVICE="cpu")
        return {**wanted, **self.of_framework}

    def _copy_jit_cache(self, env: dict[str, str]) -> str:
        """Without it, the driver would compile again what the user has already waited for."""
        copy = os.path.join(self.scratch, "cuda")
        own = env.get("CUDA_CACHE_PATH") or os.path.expanduser("~/.nv/ComputeCache")
        if not self.plan["driver_compiles"] or os.path.exists(copy):
            return copy
        try:
            # Only the driver's own files: the folder may hold anything else.
            for pattern in ("index", "[0-9a-f]/[0-9a-f]/*"):
                for path in glob.glob(os.path.join(glob.escape(own), pattern)):
                    target = os.path.join(copy, os.path.relpath(path, own))
                    os.makedirs(os.path.dirname(target), exist_ok=True)
                    shutil.copyfile(path, target)
        except OSError:  # such as a full disk, which the rehearsal must not be left with
            shutil.rmtree(copy, ignore_errors=True)
        return copy

    def _copy_keras_home(self, env: dict[str, str]) -> str:
        """Importing Keras writes keras.json where there is none."""
        home = os.path.join(self.scratch, "keras")
        os.makedirs(home, exist_ok=True)
        original = os.path.join(os.path.expanduser(env.get("KERAS_HOME", "~/.keras")), "keras.json")
        if os.path.isfile(original):
            with contextlib.suppress(OSError):
                shutil.copyfile(original, os.path.join(home, "keras.json"))
        return home
