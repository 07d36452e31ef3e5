"""Creates the backend for given settings. Each kind's libraries load on first use."""

from routedeck.core.base.lazy_import import load_module
from routedeck.core.config.backend_settings import BackendSettings, type_of
from routedeck.core.model.backend import Backend

_SPEAKS_ACP = ("grok", "dsh")


def backend_for(settings: BackendSettings) -> Backend:
    """The kind `x` is the class `XBackend` in `bridges/x/backend.py`."""
    kind = "acp" if type_of(settings) in _SPEAKS_ACP else type_of(settings)
    module = load_module(f"routedeck.bridges.{kind}.backend")
    backend: Backend = getattr(module, f"{kind.capitalize()}Backend")(settings)
    return backend
