"""Marks the fields that hold what users and models wrote.

The journal keeps such fields outside its chain, and a metadata-only monitor blanks them.
"""

from functools import cache
from typing import Annotated, TypeVar, get_type_hints

from msgspec import Struct
from msgspec.structs import asdict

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
    """A copy whose free text, at any depth, is back at its default."""
    free = free_fields(type(record))
    kept = {name: _stripped(value) for name, value in asdict(record).items() if name not in free}
    return type(record)(**kept)


def _stripped(value: object) -> object:
    if isinstance(value, tuple):
        return tuple(map(_stripped, value))
    return without_text(value) if isinstance(value, Struct) else value
