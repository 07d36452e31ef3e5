"""Reads config.toml."""

import os
from pathlib import Path
from typing import TypeVar

from routedeck.core.config.faults import reference_faults
from routedeck.core.config.tables import Config
from routedeck.core.documents import read_toml, refuse_faults, shaped

_Settings = TypeVar("_Settings")


def read_config(path: Path) -> Config:
    config = read_settings(path, Config)
    refuse_faults(path, reference_faults(config))
    return config


def read_settings(path: Path, kind: type[_Settings]) -> _Settings:
    """An absent file gives the defaults."""
    document = read_toml(path, "BAD_CONFIG") if os.path.lexists(path) else {}
    return shaped(document, kind, path, "BAD_CONFIG")
