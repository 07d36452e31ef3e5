"""The subagents plugin's registry of children that relay to an outside CLI."""

from msgspec import Raw, Struct
from msgspec.json import Decoder

from routedeck.bridges.harness.io.errors import Unreadable
from routedeck.bridges.harness.io.js_json import Time, decode


class Settings(Struct, rename="camel", frozen=True):
    permission_mode: str | None = None
    model: str | None = None
    reasoning_effort: str | None = None


class Bridge(Struct, rename="camel", frozen=True):
    backend: str | None = None
    product: str | None = None
    """The name for `backend` in the plugin's predecessor."""
    remote_id: str | None = None
    cwd: str | None = None
    settings: Settings = Settings()
    updated_at: Time | None = None


Registry = dict[str, Bridge | None]
"""By the child's session id. None for an entry that cannot be read."""

_ENTRIES, _BRIDGE = Decoder(dict[str, Raw]), Decoder(Bridge)


def read_registry(raw: bytes) -> Registry:
    return {child: _entry(bytes(entry)) for child, entry in decode(_ENTRIES, raw).items()}


def _entry(raw: bytes) -> Bridge | None:
    try:
        bridge = decode(_BRIDGE, raw)
    except Unreadable:
        return None
    return bridge if bridge.backend or bridge.product else None
