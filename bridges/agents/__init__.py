"""The known agent programs, one file each. Tests check every mode against the real program."""

import tomllib
from collections.abc import Iterator, Mapping
from functools import cache
from pathlib import Path

import msgspec

from routedeck.core.config.backend_settings import KnownAgent


@cache
def _read(file: Path) -> KnownAgent:
    return msgspec.convert(tomllib.loads(file.read_text(encoding="utf-8")), KnownAgent)


class _KnownAgents(Mapping[str, KnownAgent]):
    """In the order of rank. A file is read on first use, since most configs name few agents."""

    def __init__(self) -> None:
        self._files = {file.stem: file for file in sorted(Path(__file__).parent.glob("*.toml"))}

    def __getitem__(self, name: str) -> KnownAgent:
        return _read(self._files[name])

    def __iter__(self) -> Iterator[str]:
        return iter(sorted(self._files, key=lambda name: self[name].rank))

    def __len__(self) -> int:
        return len(self._files)


@cache
def known_agents() -> Mapping[str, KnownAgent]:
    return _KnownAgents()
