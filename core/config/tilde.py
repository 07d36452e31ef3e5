"""Expands `~` in a program's arguments and variables, since no shell stands before it."""

import os
import re
from collections.abc import Iterable, Mapping
from typing import TypeVar

from msgspec.structs import replace

from routedeck.core.config.backend_settings import AcpSettings, ProgramSettings
from routedeck.core.text.free_text import map_text

_Program = TypeVar("_Program", bound=ProgramSettings)
_OPTION = re.compile(r"(-[\w-]+=)?(.*)", re.DOTALL)


def expand_tilde(path: str, env: Mapping[str, str]) -> str:
    """`~` is the caller's home, and `~name` that user's. Any other text stays as it is."""
    first, slash, rest = path.partition("/")
    if first == "~":
        return env.get("HOME", "/").rstrip("/") + slash + rest or "/"
    return os.path.expanduser(path) if re.fullmatch(r"~[\w.-]+", first) else path  # noqa: PTH111


def with_home(settings: _Program, env: Mapping[str, str]) -> _Program:
    def arguments(words: Iterable[str]) -> tuple[str, ...]:
        return tuple(
            _OPTION.sub(lambda found: (found[1] or "") + expand_tilde(found[2], env), word, count=1)
            for word in words
        )

    def variables(values: Mapping[str, str]) -> dict[str, str]:
        # As in a shell's assignment, each entry of a list like PATH is expanded.
        return {
            name: ":".join(expand_tilde(entry, env) for entry in value.split(":"))
            for name, value in values.items()
        }

    changes: dict[str, object] = {}
    if isinstance(settings, AcpSettings):
        changes["acp_args"] = arguments(settings.acp_args)
        changes["model_args"] = arguments(settings.model_args)
        changes["modes"] = {
            name: replace(
                mode,
                args=arguments(mode.args),
                attach_args=arguments(mode.attach_args),
                env=variables(mode.env),
                json_env=map_text(mode.json_env, lambda text: expand_tilde(text, env)),
            )
            for name, mode in settings.modes.items()
        }
    command = arguments(settings.command)
    return replace(settings, command=command, env=variables(settings.env), **changes)
