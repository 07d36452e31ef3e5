"""Where the harness and its plugins keep their files."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from routedeck.bridges.harness.io.errors import Unreadable
from routedeck.bridges.harness.io.files import names_in
from routedeck.bridges.harness.io.json_file import JsonFile

TASK_OWNER = re.compile(r"x[0-9a-f]{63}")
_STATE_ROOT = "portable-multi-agent-state"
_REGISTRY = "subagents-registry.json"
_PATCH = "cordis.patch.yml"
_SETTINGS = ("stateRoot", "registryPath")
_MAX_PATCH = 256 * 1024


@dataclass(frozen=True)
class Locations:
    """Real paths without duplicates. They need not exist yet."""

    homes: tuple[str, ...] = ()
    state_roots: tuple[str, ...] = ()
    registries: tuple[str, ...] = ()
    profiles: tuple[str, ...] = ()


class LocationFinder:
    def __init__(
        self,
        env: Mapping[str, str],
        homes: Sequence[Path],
        state_roots: Sequence[Path],
        registries: Sequence[Path],
    ) -> None:
        self._env = env
        self._homes, self._state_roots, self._registries = homes, state_roots, registries
        self._patches: dict[str, JsonFile[list[tuple[str, str]]]] = {}

    def find(self, now: int) -> Locations:
        homes = self._real([self._env.get("DSH_HOME") or "~/.dsh", *self._homes])
        # The set-up script and the subagents plugin use ~/.dsh whatever DSH_HOME says.
        bases = self._real([*homes, "~/.dsh"])
        profiles = [
            f"{home}/profiles/{name}" for home in homes for name in names_in(f"{home}/profiles")
        ]
        profiles = [path for path in profiles if not path.endswith("/node_modules")]
        named = list(self._settings([*homes, *profiles], now))
        state_roots = [
            *(f"{base}/{_STATE_ROOT}" for base in bases),
            *filter(_is_state_root, homes),
            *(path for setting, path in named if setting == "stateRoot"),
        ]
        registries = [
            *map(_registry_in, bases),
            *(path for setting, path in named if setting == "registryPath"),
        ]
        return Locations(
            homes,
            self._real([*state_roots, *self._state_roots]),
            self._real([*registries, *self._registries]),
            tuple(profiles),
        )

    def _real(self, paths: Iterable[str | Path]) -> tuple[str, ...]:
        user = self._env.get("HOME")
        expanded = (
            user + path[1:] if user and path.partition("/")[0] == "~" else path
            for path in map(str, paths)
        )
        usable = (path for path in expanded if path[:1] != "~" and "\0" not in path)
        return tuple(dict.fromkeys(map(os.path.realpath, usable)))

    def _settings(self, folders: list[str], now: int) -> Iterator[tuple[str, str]]:
        paths = (f"{folder}/{_PATCH}" for folder in folders)
        self._patches = {
            path: self._patches.get(path) or JsonFile(path, _settings_in) for path in paths
        }
        for patch in self._patches.values():
            patch.reload(now)
            yield from patch.value or ()


def _is_state_root(folder: str) -> bool:
    return any(name == "bridge" or TASK_OWNER.fullmatch(name) for name in names_in(folder))


def _registry_in(folder: str) -> str:
    """The registry's path. The plugin reads its predecessor's file until it has its own."""
    names = names_in(folder)
    taken_over = _REGISTRY in names or "subagents-registry.migrated" in names
    legacy = f"product-{_REGISTRY}"
    return f"{folder}/{legacy if legacy in names and not taken_over else _REGISTRY}"


def _settings_in(raw: bytes) -> list[tuple[str, str]]:
    if len(raw) > _MAX_PATCH or not any(name.encode() in raw for name in _SETTINGS):
        return []
    from ruamel.yaml import YAML

    try:
        # The base loader builds only strings, lists and maps, whatever tags the file has.
        waiting: list[Any] = [YAML(typ="base").load(raw)]
    except Exception as error:  # some bad input raises a KeyError or an AssertionError
        raise Unreadable("MALFORMED") from error
    found, seen = [], set()
    while waiting:
        node = waiting.pop()
        if not isinstance(node, dict | list) or id(node) in seen:
            continue
        seen.add(id(node))
        waiting += node.values() if isinstance(node, dict) else node
        for name in _SETTINGS:
            path = node.get(name) if isinstance(node, dict) else None
            if isinstance(path, str) and path.startswith(("/", "~/")) and path.isprintable():
                found.append((name, path))
    return found
