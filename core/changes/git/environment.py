"""Filters the caller's git variables, for our own git calls and for a child."""

import os
import shlex
from collections.abc import Mapping
from contextlib import suppress

# The variables that locate git and the user's settings. git trusts the repositories of SUDO_UID.
_PASSED_ON = (
    "PATH",
    "HOME",
    "SUDO_UID",
    "XDG_CONFIG_HOME",
    "GIT_CEILING_DIRECTORIES",
    "GIT_CONFIG_GLOBAL",
    "GIT_CONFIG_NOSYSTEM",
    "GIT_CONFIG_SYSTEM",
    "GIT_DISCOVERY_ACROSS_FILESYSTEM",
    "GIT_EXEC_PATH",
)
# `git rev-parse --local-env-vars`, and the quarantine of a receiving hook. GIT_CONFIG_COUNT is
# not here: git never sets it, so it is the user's own.
_REPOSITORY_VARIABLES = frozenset(
    {
        "GIT_ALTERNATE_OBJECT_DIRECTORIES",
        "GIT_COMMON_DIR",
        "GIT_CONFIG",
        "GIT_CONFIG_PARAMETERS",
        "GIT_DIR",
        "GIT_GRAFT_FILE",
        "GIT_IMPLICIT_WORK_TREE",
        "GIT_INDEX_FILE",
        "GIT_INTERNAL_SUPER_PREFIX",
        "GIT_NO_REPLACE_OBJECTS",
        "GIT_OBJECT_DIRECTORY",
        "GIT_PREFIX",
        "GIT_QUARANTINE_PATH",
        "GIT_REPLACE_REF_BASE",
        "GIT_SHALLOW_FILE",
        "GIT_WORK_TREE",
    }
)


def git_variables(env: Mapping[str, str] | None) -> dict[str, str]:
    """The variables for our own git calls. They are stored, so they must hold no secret."""
    source = os.environ if env is None else env
    passed_on = {name: source[name] for name in _PASSED_ON if name in source}
    return passed_on | _safe_directories([*_counted_settings(source), *_option_settings(source)])


def without_repository_variables(env: Mapping[str, str]) -> dict[str, str]:
    """Drops the variables that git sets for a hook, which would point git at that repository."""
    rest = {name: value for name, value in env.items() if name not in _REPOSITORY_VARIABLES}
    return rest | _safe_directories(_option_settings(env))


def _counted_settings(env: Mapping[str, str]) -> list[str]:
    """Each setting under GIT_CONFIG_COUNT, as `key=value`."""
    with suppress(KeyError, ValueError):
        numbers = range(int(env["GIT_CONFIG_COUNT"]))
        return [f"{env[f'GIT_CONFIG_KEY_{n}']}={env[f'GIT_CONFIG_VALUE_{n}']}" for n in numbers]
    return []


def _option_settings(env: Mapping[str, str]) -> list[str]:
    """Each setting inherited from `git -c`, as `key=value`."""
    with suppress(ValueError):
        return shlex.split(env.get("GIT_CONFIG_PARAMETERS", ""))
    return []


def _safe_directories(settings: list[str]) -> dict[str, str]:
    """A variable that passes only the `safe.directory` settings among these to git."""
    wanted = (setting for setting in settings if setting.lower().startswith("safe.directory="))
    text = " ".join("'" + setting.replace("'", r"'\''") + "'" for setting in wanted)
    return {"GIT_CONFIG_PARAMETERS": text} if text else {}
