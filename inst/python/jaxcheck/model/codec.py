"""Named tuples to and from JSON values."""

from __future__ import annotations

import functools
import typing
from collections.abc import Callable
from typing import Any, TypeVar

from .kinds import Kind

T = TypeVar("T")


def encode(value: Any) -> Any:
    if isinstance(value, str):
        return valid_text(str(value))
    if hasattr(value, "_asdict"):
        return encode(value._asdict())
    if isinstance(value, (tuple, list)):
        return [encode(item) for item in value]
    if isinstance(value, dict):
        return {valid_text(key): encode(item) for key, item in value.items()}
    return value


def map_text(value: T, change: Callable[[str], str]) -> T:
    """A copy with every string in it changed."""
    result: Any = value
    if isinstance(value, str) and not isinstance(value, Kind):
        result = change(value)
    elif isinstance(value, tuple):
        result = getattr(value, "_make", tuple)(map_text(item, change) for item in value)
    elif isinstance(value, dict):
        result = {key: map_text(item, change) for key, item in value.items()}
    return typing.cast(T, result)


def valid_text(text: str) -> str:
    """Spell bytes that are not UTF-8 as \\xNN: JSON readers reject lone surrogates."""
    if text.isascii():
        return text
    try:
        return text.encode("utf-8", "surrogateescape").decode("utf-8", "backslashreplace")
    except UnicodeEncodeError:
        return text.encode("utf-8", "backslashreplace").decode()


def decode(kind: type[T], data: Any) -> T:
    """Unknown fields are ignored and absent ones take their defaults, so fields may be added."""
    return typing.cast(T, _decode(kind, data))


@functools.cache
def _field_types(kind: Any) -> dict[str, Any]:
    return typing.get_type_hints(kind)


def _decode(kind: Any, data: Any) -> Any:
    origin, arguments = typing.get_origin(kind), typing.get_args(kind)
    if origin is typing.Union:
        return None if data is None else _decode(arguments[0], data)
    if origin is tuple and isinstance(data, list):
        return tuple(_decode(arguments[0], item) for item in data)
    if origin is dict and isinstance(data, dict):
        return {key: _decode(arguments[1], item) for key, item in data.items()}
    if hasattr(kind, "_fields") and isinstance(data, dict):
        types = _field_types(kind)
        return kind(**{key: _decode(types[key], data[key]) for key in data if key in types})
    if isinstance(kind, type) and issubclass(kind, Kind):
        return kind(data)
    if origin is typing.Literal and data in arguments:
        return data
    if type(data) is kind or (kind is float and type(data) is int):
        return data
    raise ValueError(f"expected {getattr(kind, '__name__', kind)}, found {type(data).__name__}")
