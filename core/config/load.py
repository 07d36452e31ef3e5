"""Reads config.toml."""

import os
from pathlib import Path
from typing import TypeVar

from routedeck.core.config.documents import read_toml, refuse_faults, shaped
from routedeck.core.config.settings import Config
from routedeck.core.config.validation import reference_faults

_Settings = TypeVar("_Settings")


def read_config(path: Path) -> Config:
    config = read_settings(path, Config)
    refuse_faults(path, reference_faults(config))
    return config


def read_settings(path: Path, kind: type[_Settings]) -> _Settings:
    """Reads and validates a settings file. A missing file gives the defaults."""
    document = read_toml(path, "BAD_CONFIG") if os.path.lexists(path) else {}
    return shaped(document, kind, path, "BAD_CONFIG")
