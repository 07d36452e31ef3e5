"""Writes a first config.toml from what discovery found."""

from pathlib import Path
from typing import Any

import msgspec
import tomlkit

from routedeck.core.base.errors import Refusal
from routedeck.core.base.home import Home
from routedeck.core.config.settings import Config, Limits

_HEAD = """\
# routedeck's config. Edits apply to the next request. See docs/reference/configuration.md.
# A review is independent only between routes whose `provider` (who made the model) is set
# and differs.

"""
_EXAMPLE = """\
# [backends.local]
# type = "api"
# base_url = "http://127.0.0.1:8080/v1"
# api_key_env = "LOCAL_KEY"
#
# [routes.small]
# backend = "local"
# provider = "qwen"
# model = "qwen3-coder"
#
# [pools]
# balanced = ["small"]
# advanced = ["small"]
"""


def project_table(folder: Path, check: str) -> str:
    """The lines of config.toml that give a project its check."""
    return tomlkit.dumps({"projects": {str(folder): {"check": [check]}}})


def write_starter(home: Home, found: Config, suggestion: str = "") -> None:
    """Writes config.toml. `suggestion` is commented out, so that nothing runs unasked."""
    tables = {
        "backends": {name: _table(backend) for name, backend in found.backends.items()},
        "routes": {name: _table(route) for name, route in found.routes.items()},
        "pools": found.pools,
    }
    limits = tomlkit.dumps({"limits": msgspec.structs.asdict(Limits())})
    body = tomlkit.dumps(tables) if found.routes else _EXAMPLE
    optional = f"{suggestion}\n{limits}".lstrip()
    commented = "".join(f"# {line}\n" if line else "\n" for line in optional.splitlines())
    try:
        home.create()
        home.config.touch(mode=0o600, exist_ok=False)
        home.config.write_text(f"{_HEAD}{body}\n{commented}", encoding="utf-8")
    except OSError as error:
        if error.filename == str(home.config) and isinstance(error, FileExistsError):
            hint = "Edit it, or move it away first."
            if suggestion:
                hint += f" To check each writer's work here, add:\n{suggestion.strip()}"
            raise Refusal("CONFIG_EXISTS", f"{home.config} already exists.", hint) from None
        raise home.unwritable(error) from None


def _table(settings: msgspec.Struct) -> dict[str, Any]:
    defaults = {field.name: field.default for field in msgspec.structs.fields(settings)}
    written = msgspec.to_builtins(settings)
    return {key: value for key, value in written.items() if value and value != defaults.get(key)}
