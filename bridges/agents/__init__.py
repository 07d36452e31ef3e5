"""The known agent programs, one file each. Tests check every mode against the real program."""

import tomllib
from functools import cache
from pathlib import Path

import msgspec

from routedeck.core.config.backend_settings import KnownAgent


@cache
def known_agents() -> dict[str, KnownAgent]:
    agents = {
        file.stem: msgspec.convert(tomllib.loads(file.read_text(encoding="utf-8")), KnownAgent)
        for file in sorted(Path(__file__).parent.glob("*.toml"))
    }
    return dict(sorted(agents.items(), key=lambda entry: entry[1].rank))
