"""Reading JSON that anyone may have written into a dataclass."""

from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from enum import Enum
from types import UnionType
from typing import Any, TypeVar, get_args, get_origin

_LARGEST_NUMBER = 1e15

Value = TypeVar("Value")


def decoded(kind: type[Value], data: object) -> Value:
    """Raises TypeError or ValueError unless the JSON has exactly the types that `kind` declares."""
    value: Value = _decode(kind, data)
    return value


def _decode(kind: Any, data: Any) -> Any:
    origin, parts = get_origin(kind), get_args(kind)
    if origin is UnionType:
        return None if data is None else _decode(parts[0], data)
    if origin is tuple and isinstance(data, list):
        return tuple(_decode(parts[0], item) for item in data)
    if origin is Mapping and isinstance(data, dict):
        return {name: _decode(parts[1], item) for name, item in data.items()}
    if isinstance(kind, type) and is_dataclass(kind) and isinstance(data, dict):
        given = (each for each in fields(kind) if each.name in data)
        return kind(**{each.name: _decode(each.type, data[each.name]) for each in given})
    if isinstance(kind, type) and issubclass(kind, Enum):
        return kind(data)
    if kind in (int, float) and type(data) in (int, kind) and 0 <= data < _LARGEST_NUMBER:
        return data
    if kind in (str, bool) and type(data) is kind:
        return data
    raise TypeError(kind)
