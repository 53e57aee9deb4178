"""Ask the driver to start, in a process of its own: it may hang or crash. No context is made."""

from __future__ import annotations

import ctypes
import json
import uuid


def main(output: str, library: str) -> None:
    cuda = ctypes.CDLL(library)
    version, count = ctypes.c_int(0), ctypes.c_int(0)
    cuda.cuDriverGetVersion(ctypes.byref(version))
    code = cuda.cuInit(0)
    if code == 0:
        cuda.cuDeviceGetCount(ctypes.byref(count))
    facts = {
        "code": code,
        "cuda_version": f"{version.value // 1000}.{version.value % 1000 // 10}"
        if version.value
        else None,
        "uuids": [_uuid(cuda, index) for index in range(count.value)],
    }
    with open(output, "w", encoding="utf-8") as file:
        json.dump(facts, file)


def _uuid(cuda: ctypes.CDLL, index: int) -> str:
    device, raw = ctypes.c_int(0), ctypes.create_string_buffer(16)
    cuda.cuDeviceGet(ctypes.byref(device), index)
    if not hasattr(cuda, "cuDeviceGetUuid") or cuda.cuDeviceGetUuid(raw, device):
        return ""
    return f"GPU-{uuid.UUID(bytes=raw.raw)}"
