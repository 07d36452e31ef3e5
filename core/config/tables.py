"""The tables of config.toml other than backends."""

from typing import Annotated

from msgspec import Meta

from routedeck.core.config.backends import BackendSettings, Count, Settings, Word
from routedeck.core.rules.tasks import DataClass, Pool

_A_YEAR = 365 * 24 * 3600
Seconds = Annotated[float, Meta(gt=0, le=_A_YEAR)]


class RouteSettings(Settings, frozen=True, kw_only=True):
    backend: Word
    provider: Word | None = None
    model: Word | None = None
    effort: Word | None = None
    stand_in: bool = False


class Limits(Settings, frozen=True, kw_only=True):
    max_concurrent: Count = 8
    max_depth: Count = 3
    deadline_seconds: Seconds = 2500
    idle_seconds: Seconds = 600
    probe_seconds: Seconds = 180
    evidence_seconds: Seconds = 24 * 3600


class ProjectSettings(Settings, frozen=True, kw_only=True):
    data_class: DataClass


class HarnessPlaces(Settings, frozen=True, kw_only=True):
    homes: tuple[Word, ...] = ()
    state_roots: tuple[Word, ...] = ()
    registries: tuple[Word, ...] = ()


class Config(Settings, frozen=True, kw_only=True):
    backends: dict[str, BackendSettings] = {}
    routes: dict[str, RouteSettings] = {}
    pools: dict[Pool, tuple[Word, ...]] = {}
    limits: Limits = Limits()
    projects: dict[str, ProjectSettings] = {}
    harness: HarnessPlaces = HarnessPlaces()
