"""Work that another program did, as a reviewer of ours is given it."""

from msgspec import Struct


class ExternalAnswer(Struct, frozen=True, kw_only=True):
    """Its text is the original, not masked."""

    name: str
    cwd: str | None
    prompt: str = ""
    output: str = ""
    objective: str | None = None
    acceptance: tuple[str, ...] = ()
    authors: tuple[str | None, ...] = ()
    """The providers that wrote it, the last writer first. None for one that is unknown."""
