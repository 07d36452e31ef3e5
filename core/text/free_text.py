"""Marks the fields that hold text from users and models.

The journal masks such fields and keeps them out of its hash chain. A metadata-only monitor blanks
them.
"""

from collections.abc import Callable, Iterator
from functools import cache
from typing import Annotated, Any, Literal, TypeVar, get_origin, get_type_hints

from msgspec import Struct
from msgspec.structs import asdict, astuple, replace

_FREE_TEXT = "free text"
_T = TypeVar("_T")
_S = TypeVar("_S", bound=Struct)

Free = Annotated[_T, _FREE_TEXT]


@cache
def free_fields(kind: type[Struct]) -> frozenset[str]:
    hints = get_type_hints(kind, include_extras=True)
    return frozenset(
        name for name, hint in hints.items() if _FREE_TEXT in getattr(hint, "__metadata__", ())
    )


def without_text(record: _S) -> _S:
    """A copy whose free-text fields, at any depth, are reset to their defaults."""
    free = free_fields(type(record))
    kept = {name: _stripped(value) for name, value in asdict(record).items() if name not in free}
    return type(record)(**kept)


def _stripped(value: object) -> object:
    if isinstance(value, tuple):
        return tuple(map(_stripped, value))
    return without_text(value) if isinstance(value, Struct) else value


def map_text(value: Any, function: Callable[[str], str]) -> Any:
    """A copy of a field's value with the function applied to each string, at any depth."""
    if isinstance(value, str):
        return function(value)
    if isinstance(value, tuple | list):
        return type(value)(map_text(item, function) for item in value)
    if isinstance(value, dict):
        return {map_text(key, function): map_text(item, function) for key, item in value.items()}
    if isinstance(value, Struct):
        names = _changeable_fields(type(value))
        return replace(value, **{name: map_text(getattr(value, name), function) for name in names})
    return value


@cache
def _changeable_fields(kind: type[Struct]) -> list[str]:
    """The fields that are not `Literal`s. A changed literal could not be decoded again."""
    hints = get_type_hints(kind)
    return [name for name in kind.__struct_fields__ if get_origin(hints[name]) is not Literal]


def texts_in(value: object) -> Iterator[str]:
    """Each string in a field's value, at any depth."""
    if isinstance(value, str):
        yield value
    elif isinstance(value, Struct):
        yield from texts_in(astuple(value))
    elif isinstance(value, tuple | list | dict):
        for item in value.items() if isinstance(value, dict) else value:
            yield from texts_in(item)
