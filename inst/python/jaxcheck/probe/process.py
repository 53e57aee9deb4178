"""Read the state of this process without changing it."""

from __future__ import annotations

import contextlib
import json
import os
import sys
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from .counters import read_counters, unraised_error

_GPUS = ("gpu", "cuda", "rocm", "metal", "oneapi", "sycl")
_KERAS_ON_TORCH = "keras.src.backend.torch."

_UNRAISED = {"jax": unraised_error}  # it computes ahead, so an error may still be waiting


class Start(NamedTuple):
    backend: str
    platform: str
    devices: list[str]
    error: str | None = None


def mapped_libraries(pid: int | str = "self") -> list[str]:
    try:
        with open(f"/proc/{pid}/maps", encoding="utf-8", errors="surrogateescape") as file:
            paths = [line.rstrip("\n").split(None, 5)[-1] for line in file if ".so" in line]
    except OSError:
        return []
    return list(dict.fromkeys(paths))


def _config(name: str) -> Any:
    try:
        return sys.modules["jax"].config.values[name]
    except (AttributeError, KeyError):
        return None


def jax_option(name: str) -> str | None:
    """A device stands for its platform."""
    value = _config(name)
    value = platform_of(value) if hasattr(value, "platform") else value
    return value if isinstance(value, str) else None


def default_devices(devices: Callable[..., list[Any]]) -> list[Any]:
    """Where an array goes if code names no device, then its peers. jax.devices() may differ."""
    chosen = _config("jax_default_device")
    if hasattr(chosen, "platform"):
        return [chosen, *(device for device in devices(chosen.platform) if device != chosen)]
    return devices(chosen) if isinstance(chosen, str) else devices()


def keras_backend() -> str | None:
    backend = getattr(sys.modules.get("keras.src.backend.config"), "_BACKEND", None)
    return backend if isinstance(backend, str) else None


def platform_of(device: Any) -> str:
    return "gpu" if device.platform.lower() in _GPUS else str(device.platform)


def _tensorflow_context() -> Any:
    return getattr(sys.modules.get("tensorflow.python.eager.context"), "_context", None)


def tensorflow_gpus() -> list[str]:
    context = _tensorflow_context()
    details = map(context.get_device_details, context.get_visible_devices("GPU"))
    return [str(gpu.get("device_name", "GPU")) for gpu in details]


def _device_of_keras() -> str | None:
    """On the torch backend it is fixed at import. Its module differs between releases."""
    modules = (m for name, m in sys.modules.copy().items() if name.startswith(_KERAS_ON_TORCH))
    return next(filter(None, (vars(module).get("DEFAULT_DEVICE") for module in modules)), None)


def _jax_started() -> Iterator[Start]:
    bridge: Any = sys.modules.get("jax._src.xla_bridge")
    if not getattr(bridge, "_backends", None):  # only from then on does devices() read a cache
        return
    try:
        devices = default_devices(bridge.devices)
    except RuntimeError:  # the default device does not exist
        devices = bridge.devices()
    error = getattr(bridge, "_backend_errors", {}).get("cuda")
    yield Start("jax", platform_of(devices[0]), [str(one.device_kind) for one in devices], error)


def _started() -> Iterator[Start]:
    """A GPU counts once the framework holds it; the CPU, once the framework has settled for it."""
    yield from _jax_started()
    context = _tensorflow_context()
    if getattr(context, "_physical_devices", None) is not None:
        if not context.get_visible_devices("GPU"):
            yield Start("tensorflow", "cpu", ["cpu"])
        elif context._initialized:
            yield Start("tensorflow", "gpu", tensorflow_gpus())
    cuda: Any = sys.modules.get("torch.cuda")
    if (_device_of_keras() or "").startswith("cpu"):
        yield Start("torch", "cpu", ["cpu"])
    elif cuda and cuda.is_initialized():
        yield Start("torch", "gpu", list(map(cuda.get_device_name, range(cuda.device_count()))))


def read_locks() -> str:
    """For a live R session. Looks only through sys.modules, so it closes no lock itself."""
    started = list(_started())
    options = ("jax_platforms", "jax_default_device") if "jax" in sys.modules else ()
    locks = {
        "pid": os.getpid(),
        "imported": [name for name in ("jax", "tensorflow", "torch") if name in sys.modules],
        "keras_backend": keras_backend(),
        "started": [one._asdict() for one in started],
        "memory": read_counters([one.backend for one in started if one.platform == "gpu"]),
        "configured": {name.upper(): jax_option(name) or None for name in options},
    }
    env = dict(os.environ)
    if _device_of_keras() not in (None, env.get("KERAS_TORCH_DEVICE")):
        env.pop("KERAS_TORCH_DEVICE", None)  # it came too late
    error = None
    with contextlib.suppress(Exception):  # an old JAX lacks these
        readers = filter(None, (_UNRAISED.get(one.backend) for one in started))
        error = next((read() for read in readers), None)
    return json.dumps({"locks": locks, "env": env, "unraised_error": error})
