"""What all records share."""

from typing import Annotated

from msgspec import Meta, Struct

from routedeck.core.text.masks import has_mask


class Record(Struct, frozen=True, kw_only=True, omit_defaults=True):
    id: str
    forgotten: bool = False
    """Its free text was deleted. Who ran what, where and on which evidence remains."""
    literal_masks: tuple[str, ...] = ()
    """The fields and turns that were stored unchanged, but hold what looks like a mask."""

    def is_masked(self, name: str) -> bool:
        """Whether this field differs from what was given, because a secret was masked in it."""
        return name not in self.literal_masks and has_mask(getattr(self, name))


class Origin(Struct, frozen=True, kw_only=True):
    """An outside agent that asks over MCP."""

    client: Annotated[str, Meta(max_length=64)]
    """The name that it gave itself."""
    connection: Annotated[str, Meta(max_length=64)]
    folder: Annotated[str, Meta(pattern="^/")]
    """Where it started the server."""

    def __str__(self) -> str:
        return f"{self.client} over MCP"
