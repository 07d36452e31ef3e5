"""Decodes JSON as JavaScript writes it."""

import re
from typing import Annotated, TypeVar

from msgspec import DecodeError, Meta, ValidationError
from msgspec.json import Decoder

from routedeck.bridges.harness.io.errors import Unreadable

T = TypeVar("T")
Time = Annotated[int, Meta(ge=0, lt=10**13)]
Count = Annotated[int, Meta(ge=0, lt=2**53)]
_ESCAPE = re.compile(
    rb"\\\\|\\u[dD][89abAB]\w\w\\u[dD][c-fC-F]\w\w|(\\u[dD][89a-fA-F][0-9a-fA-F]{2})"
)


def decode(decoder: "Decoder[T]", raw: bytes) -> T:
    """Decodes JSON, replacing the lone surrogates that JavaScript writes and msgspec rejects."""
    try:
        try:
            return decoder.decode(raw)
        except ValidationError:
            raise
        except DecodeError:
            return decoder.decode(_ESCAPE.sub(lambda m: rb"\ufffd" if m[1] else m[0], raw))
    except (ValueError, RecursionError) as error:
        raise Unreadable("INCOMPLETE" if "truncated" in str(error) else "MALFORMED") from error
