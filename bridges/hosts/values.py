"""Carries typed values between hosts as JSON, whatever fields their versions add or lack."""

import dataclasses
import importlib
import re
import sys
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from types import UnionType
from typing import Any, Literal, Union, get_args, get_origin, get_type_hints

import msgspec
from msgspec import NODEFAULT, Struct

from routedeck.core.text.free_text import free_fields
from routedeck.core.text.terminal_safe import terminal_safe
from routedeck.core.views.rows import Row

_TYPE = "$"
_PAIRS = "pairs"
_LOADABLE = re.compile(r"core\.(?!engine)[a-z_.]+")
_INSTEAD_OF_A_NEW_WORD = ("unknown", "other", "damaged")
_NEWER = "Its host runs another version, and some of it cannot be shown here."
_MAX_NUMBER = 1 << 62
_FIT_ERRORS = (ValueError, TypeError)


def pack(value: object) -> Any:
    """Return JSON's own types. Each record names its class, and leaves out its defaults."""
    if value is None or isinstance(value, str | int | float):
        return value
    kind: type = type(value)
    if layout := _layout(kind):
        name, defaults = layout
        fields = ((field, getattr(value, field), default) for field, default in defaults.items())
        return {_TYPE: name} | {key: pack(item) for key, item, default in fields if item != default}
    if isinstance(value, Mapping):
        if _TYPE in value or not all(isinstance(key, str) for key in value):
            return {_TYPE: _PAIRS, _PAIRS: pack(list(value.items()))}
        return {key: pack(item) for key, item in value.items()}
    if isinstance(value, list | tuple | set | frozenset):
        return [pack(item) for item in value]
    return str(value) if isinstance(value, Path) else msgspec.to_builtins(value)


def unpack(value: Any, adopt: Callable[[Row], Row] = lambda row: row) -> Any:
    """Rebuild what `pack` gave, with `adopt` applied to each row.

    A record of an unknown class, or one that lacks a required field, stays a dict.
    """
    if isinstance(value, list):
        return [unpack(item, adopt) for item in value]
    if not isinstance(value, dict):
        too_large = isinstance(value, int | float) and abs(value) > _MAX_NUMBER
        return _MAX_NUMBER if too_large else value
    name = value.get(_TYPE)
    fields = {key: unpack(item, adopt) for key, item in value.items() if key != _TYPE}
    if name == _PAIRS:
        pairs = fields[_PAIRS]
        return {tuple(key) if isinstance(key, list) else key: item for key, item in pairs}
    if isinstance(name, str) and (kind := _class_named(name)):
        with suppress(*_FIT_ERRORS):
            made = _build(kind, fields)
            return adopt(made) if isinstance(made, Row) else made
    return fields


def fit(value: Any, hint: Any) -> Any:
    """Return an unpacked value as this type, or raise `ValueError`. Odd list items are dropped."""
    origin, parts = get_origin(hint), get_args(hint)
    if hint is Any or (origin is None and isinstance(hint, type) and isinstance(value, hint)):
        return value
    if origin in (Union, UnionType):
        for part in parts:
            with suppress(*_FIT_ERRORS):
                return fit(value, part)
        raise ValueError(f"Expected {hint}")
    if isinstance(value, list) and (origin in (list, Sequence) or ... in parts):
        kept = []
        for item in value:
            with suppress(*_FIT_ERRORS):
                kept.append(fit(item, parts[0]))
        return tuple(kept) if origin is tuple else kept
    if isinstance(value, list) and origin is tuple:
        return tuple(fit(item, part) for item, part in zip(value, parts, strict=True))
    if isinstance(value, dict) and origin is Counter:
        known = get_args(parts[0])
        return Counter({key: fit(n, int) for key, n in value.items() if key in known or not known})
    if isinstance(value, dict) and origin in (dict, Mapping):
        return {fit(key, parts[0]): fit(item, parts[1]) for key, item in value.items()}
    return msgspec.convert(value, hint)


def _build(kind: type, fields: dict[str, Any]) -> Any:
    hints = _hints(kind)
    if issubclass(kind, Struct):
        # Displays trust the text that routedeck writes itself, which a host may not have.
        if free := free_fields(kind):
            own = fields.keys() - free - {"place"}
            fields = fields | {name: _plain(fields[name]) for name in own}
        with suppress(*_FIT_ERRORS):
            if kind.__struct_fields__ == kind.__struct_encode_fields__:
                return msgspec.convert(fields, kind)
    kept: dict[str, Any] = {}
    changed = False
    for name, hint in hints.items():
        if name in fields:
            try:
                kept[name] = fit(fields[name], hint)
            except _FIT_ERRORS:
                changed = True
                words = get_args(hint) if get_origin(hint) is Literal else ()
                if word := next((one for one in _INSTEAD_OF_A_NEW_WORD if one in words), None):
                    kept[name] = word
    if changed and issubclass(kind, Row):
        kept["warnings"] = (*kept.get("warnings", ()), _NEWER)
    return kind(**kept)


def _plain(value: Any) -> Any:
    """Return the value with each string printable, and shared, since rows repeat most of them."""
    if isinstance(value, str):
        return sys.intern(value if value.isprintable() else terminal_safe(value, one_line=True))
    if isinstance(value, list | tuple):
        return (list if isinstance(value, list) else tuple)(map(_plain, value))
    if isinstance(value, dict):
        return {_plain(key): _plain(item) for key, item in value.items()}
    # A record that marks its own free text has been through this already.
    if isinstance(value, Struct) and not free_fields(type(value)):
        return msgspec.structs.replace(value, **_plain(msgspec.structs.asdict(value)))
    return value


@cache
def _hints(kind: type) -> dict[str, Any]:
    return get_type_hints(kind)


@cache
def _layout(kind: type[Any]) -> tuple[str, dict[str, object]] | None:
    """Return a record class's name, and its fields with their defaults. None for other classes."""
    defaults: dict[str, object]
    if issubclass(kind, Struct):
        defaults = {field.name: field.default for field in msgspec.structs.fields(kind)}
    elif dataclasses.is_dataclass(kind):
        defaults = {field.name: field.default for field in dataclasses.fields(kind)}
    elif issubclass(kind, tuple) and hasattr(kind, "_fields"):
        given = getattr(kind, "_field_defaults", {})
        defaults = {name: given.get(name, NODEFAULT) for name in kind._fields}
    else:
        return None
    return f"{kind.__module__.removeprefix('routedeck.')}.{kind.__name__}", defaults


def _class_named(name: str) -> type | None:
    """Return one of routedeck's own record classes. Nothing else is imported or built."""
    module, _, inside = name.rpartition(".")
    loaded = sys.modules.get(f"routedeck.{module}")
    if (loaded is None or not hasattr(loaded, inside)) and _LOADABLE.fullmatch(module):
        with suppress(ImportError):
            loaded = importlib.import_module(f"routedeck.{module}")
    kind = getattr(loaded, inside, None)
    layout = _layout(kind) if isinstance(kind, type) else None
    return kind if layout and layout[0] == name else None
