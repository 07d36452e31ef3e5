"""Reads config.toml."""

import os
from pathlib import Path
from typing import TypeVar

from routedeck.core.config.documents import raise_issues, read_toml, validated
from routedeck.core.config.settings import Config
from routedeck.core.config.validation import reference_issues

_Settings = TypeVar("_Settings")


def read_config(path: Path) -> Config:
    config = read_settings(path, Config)
    raise_issues(path, reference_issues(config))
    return config


def read_settings(path: Path, kind: type[_Settings]) -> _Settings:
    """Reads and validates a settings file. A missing file gives the defaults."""
    document = read_toml(path, "BAD_CONFIG") if os.path.lexists(path) else {}
    return validated(document, kind, path, "BAD_CONFIG")
