"""A card's memory, from the driver that the framework has already started.

nvidia-smi numbers GPUs in another order than CUDA, and cannot see into a MIG instance.
"""

from __future__ import annotations

import ctypes
import sys
from typing import Any

from jaxcheck.cuda.releases import DRIVER_LIBRARY

from .unknown import CannotTellError


def _call(function: str, *arguments: Any) -> None:
    library = "nvcuda.dll" if sys.platform == "win32" else DRIVER_LIBRARY
    try:
        status = getattr(ctypes.CDLL(library), function)(*arguments)
    except (OSError, AttributeError) as error:
        raise CannotTellError("No NVIDIA driver says how much memory this device has.") from error
    if status:
        raise CannotTellError(f"The driver's {function} failed with error {status}.")


def _device(ordinal: int) -> ctypes.c_int:
    device = ctypes.c_int()
    _call("cuDeviceGet", ctypes.byref(device), ordinal)
    return device


def total_bytes(ordinal: int) -> int:
    total = ctypes.c_size_t()
    _call("cuDeviceTotalMem_v2", ctypes.byref(total), _device(ordinal))
    return total.value


def free_bytes(ordinal: int) -> int:
    """Borrows the context that the framework holds, so it takes no memory itself."""
    device, context = _device(ordinal), ctypes.c_void_p()
    free, total = ctypes.c_size_t(), ctypes.c_size_t()
    _call("cuDevicePrimaryCtxRetain", ctypes.byref(context), device)
    try:
        _call("cuCtxPushCurrent_v2", context)
        try:
            _call("cuMemGetInfo_v2", ctypes.byref(free), ctypes.byref(total))
        finally:
            _call("cuCtxPopCurrent_v2", ctypes.byref(context))
    finally:
        _call("cuDevicePrimaryCtxRelease_v2", device)
    return free.value
