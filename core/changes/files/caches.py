"""Recognises caches, dependencies and other ignored files that tools generate."""

import re
from collections.abc import Container

_DEPENDENCIES = frozenset(
    b"node_modules bower_components site-packages __pypackages__ vendor .tox .nox .yarn".split()
)
# Cheap to regenerate, and likely to contain the path of the folder that they were made in.
_DISPOSABLE = frozenset(
    b"__pycache__ .mypy_cache .pytest_cache .ruff_cache .hypothesis .nyc_output".split()
)
_BUILD_CACHES = frozenset(
    b".cache .gradle .next .nuxt .parcel-cache .svelte-kit .turbo .vite .angular".split()
)
_CACHE_FILE = re.compile(
    rb"(?:\.py[co]|\.tsbuildinfo|\.sw[op]|(?:\A|/)(?:\.DS_Store|\.coverage[^/]*|\.\w+cache))\Z"
)


def is_environment(names: Container[bytes]) -> bool:
    """Whether a folder with these names in it is a Python or conda environment."""
    return b"pyvenv.cfg" in names or b"conda-meta" in names


def holds_dependencies(folder: bytes, names: Container[bytes]) -> bool:
    name = folder.rpartition(b"/")[2]
    built_by_cargo = name == b"target" and (
        b"CACHEDIR.TAG" in names or b".rustc_info.json" in names
    )
    return name in _DEPENDENCIES or is_environment(names) or built_by_cargo


def is_disposable(folder: bytes) -> bool:
    return folder.rpartition(b"/")[2] in _DISPOSABLE


def is_cache(folder: bytes, names: Container[bytes]) -> bool:
    name = folder.rpartition(b"/")[2]
    by_name = name in _DISPOSABLE or name in _BUILD_CACHES or name.endswith(b".egg-info")
    return by_name or b"CACHEDIR.TAG" in names or holds_dependencies(folder, names)


def is_cache_file(name: bytes) -> bool:
    return bool(_CACHE_FILE.search(name))
