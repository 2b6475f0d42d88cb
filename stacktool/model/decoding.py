"""Checking parsed JSON and TOML against declared types, with msgspec.

msgspec is imported on first use, so a command that decodes nothing does not load it.
"""

from typing import Annotated, Any, Literal, TypeVar, get_args, get_origin

_LARGEST_NUMBER = 1e15

Value = TypeVar("Value")


class InvalidKeyError(ValueError):
    """A key of a settings file is unknown, or has the wrong kind of value."""


def decoded(kind: type[Value], data: object) -> Value:
    """Stored JSON, which anyone may have written, as a `kind`. Unknown fields are ignored.

    Raises ValueError if a type is wrong, or a number cannot be a count or a time.
    """
    import msgspec

    _check_numbers(data)
    return msgspec.convert(data, kind)


def decoded_settings(kind: type[Value], table: object) -> Value:
    """A TOML table as a `msgspec.Struct`. Raises `InvalidKeyError`, in words for the user."""
    import msgspec

    try:
        return msgspec.convert(table, kind)
    except msgspec.ValidationError:
        raise InvalidKeyError(_explain(kind, table, "")) from None


def _check_numbers(data: object) -> None:
    pending = [data]
    while pending:
        match pending.pop():
            case dict() as table:
                pending += table.values()
            case list() as items:
                pending += items
            case int() | float() as number if not 0 <= number < _LARGEST_NUMBER:
                raise ValueError("a number is out of range")


def _explain(kind: Any, value: Any, path: str) -> str:
    """Find the key that msgspec refused. Its own message omits names that the user chose."""
    kind = _without_none(kind)
    origin, prefix = get_origin(kind), f"{path}." if path else ""
    if origin is Annotated:
        return f"{path} must be {kind.__metadata__[-1].description}, not {value!r:.60}."
    if origin is Literal:
        choices = " or ".join(f'"{choice}"' for choice in get_args(kind))
        return f"{path} must be {choices}, not {value!r:.60}."
    if origin is list:
        if not isinstance(value, list):
            return f"{path} must be written as [[{path}]]."
        (entry_kind,) = get_args(kind)
        return _explain(entry_kind, next(e for e in value if not _fits(entry_kind, e)), path)
    if not isinstance(value, dict):
        return f"{path} must be a table."
    kinds = dict.fromkeys(value, get_args(kind)[1]) if origin is dict else keys_of(kind)
    key = next(key for key in value if key not in kinds or not _fits(kinds[key], value[key]))
    if key in kinds:
        return _explain(kinds[key], value[key], prefix + key)
    return f"unknown key {prefix}{key}. {_suggestion(key, kinds, prefix)}"


def _suggestion(key: str, kinds: dict[str, Any], prefix: str) -> str:
    """The near miss, which may be a key of the table one level down."""
    from difflib import get_close_matches

    paths = {inner: f"{outer}.{inner}" for outer in kinds for inner in keys_of(kinds[outer])}
    paths |= {name: name for name in kinds}
    if close := get_close_matches(key.lower()[:100], list(paths), n=1):
        return f"Did you mean {prefix}{paths[close[0]]}?"
    return f"Known keys here: {', '.join(kinds)}."


def keys_of(kind: Any) -> dict[str, Any]:
    """The type of each key of a settings table. Empty for any other type."""
    import msgspec

    kind = _without_none(kind)
    if not (isinstance(kind, type) and issubclass(kind, msgspec.Struct)):
        return {}
    return {field.encode_name: field.type for field in msgspec.structs.fields(kind)}


def _without_none(kind: Any) -> Any:
    """TOML has no null: `X | None` only says that the key may be left out."""
    return get_args(kind)[0] if type(None) in get_args(kind) else kind


def _fits(kind: Any, value: object) -> bool:
    import msgspec

    try:
        msgspec.convert(value, kind)
    except msgspec.ValidationError:
        return False
    return True
