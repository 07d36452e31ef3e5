"""The agent programs that routedeck knows, one file each. Tests hold every mode to the program."""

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
