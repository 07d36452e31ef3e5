"""Reads config.toml."""

import os
import tomllib
from collections.abc import Iterable
from pathlib import Path
from typing import TypeVar

import msgspec

from routedeck.core.config.faults import Fault, nul_faults, reference_faults, shape_faults
from routedeck.core.config.tables import Config
from routedeck.core.files import read_text
from routedeck.core.problems import BadInput

_Settings = TypeVar("_Settings")


def read_config(path: Path) -> Config:
    """An absent file is an empty config."""
    if not os.path.lexists(path):
        return Config()
    config = read_settings(path, Config)
    refuse_faults(path, reference_faults(config))
    return config


def read_settings(path: Path, kind: type[_Settings]) -> _Settings:
    try:
        document = tomllib.loads(text := read_text(path))
        refuse_faults(path, nul_faults(document))
    except OSError as error:
        raise _bad(
            path, f"cannot be read: {error.strerror}", "Check its size and permissions."
        ) from None
    except UnicodeDecodeError:
        raise _bad(path, "is not UTF-8 text", "Save it as UTF-8.") from None
    except (ValueError, RecursionError) as error:
        from routedeck.core.documents import likely_cause

        mend = 'Mend that line. Text needs straight quotes: key = "value".'
        mend = likely_cause(text, ".toml") or mend
        raise _bad(path, f"is not valid TOML: {error}", mend) from None

    try:
        return msgspec.convert(document, kind)
    except msgspec.ValidationError as error:
        refuse_faults(path, shape_faults(document, kind))
        raise _bad(path, f"is not valid: {error}", "See docs/configuration.md.") from None


def refuse_faults(path: Path, faults: Iterable[Fault]) -> None:
    if found := list(faults):
        what = "; ".join(f"{fault.key} {fault.what}" for fault in found)
        mends = [f"{fault.key}: {fault.mend}" if found[1:] else fault.mend for fault in found]
        raise BadInput("BAD_CONFIG", f"{path}: {what}.", "\n".join(mends))


def _bad(path: Path, what: str, mend: str) -> BadInput:
    return BadInput("BAD_CONFIG", f"{path} {what}.", mend)
