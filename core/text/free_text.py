"""Marks the fields that hold what users and models wrote.

The journal keeps such fields outside its chain, and a metadata-only monitor blanks them.
"""

from functools import cache
from typing import Annotated, TypeVar, get_type_hints

from msgspec import Struct

_FREE_TEXT = "free text"
_T = TypeVar("_T")

Free = Annotated[_T, _FREE_TEXT]


@cache
def free_fields(kind: type[Struct]) -> frozenset[str]:
    hints = get_type_hints(kind, include_extras=True)
    return frozenset(
        name for name, hint in hints.items() if _FREE_TEXT in getattr(hint, "__metadata__", ())
    )
