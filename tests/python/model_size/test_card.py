import ctypes
import sys
from types import SimpleNamespace

import pytest

from jaxcheck.model_size import card


@pytest.mark.parametrize(("system", "name"), [("linux", "libcuda.so.1"), ("win32", "nvcuda.dll")])
def test_the_drivers_library_has_its_systems_name(monkeypatch, system, name):
    def total(pointer, _device):
        pointer._obj.value = 8 << 30

    driver = SimpleNamespace(cuDeviceGet=lambda *_: 0, cuDeviceTotalMem_v2=total)
    with monkeypatch.context() as patch:
        patch.setattr(ctypes, "CDLL", {name: driver}.get)
        patch.setattr(sys, "platform", system)
        assert card.total_bytes(0) == 8 << 30
