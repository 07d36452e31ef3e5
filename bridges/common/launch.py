"""What comes before the start of any agent program."""

import sys

from routedeck.core.base.errors import Refusal
from routedeck.core.config.backend_settings import BackendSettings, Option
from routedeck.core.model.backend import SessionSpec
from routedeck.core.model.echo_tool import EchoTool


def module_command(module: str, *arguments: str) -> list[str]:
    # -P: an agent starts it in the working folder, whose modules must not shadow ours.
    return [sys.executable, "-P", "-m", module, *arguments]


def echo_command(echo: EchoTool) -> list[str]:
    """Starts the MCP server that has the probe's tool."""
    return module_command("routedeck.bridges.common.echo_server", str(echo.log.absolute()))


def refuse_unsupported(program: str, settings: BackendSettings, spec: SessionSpec) -> None:
    if spec.permission not in settings.permissions:
        raise Refusal(
            "PERMISSION_NOT_SUPPORTED",
            f"{program} cannot be held to the permission {spec.permission}.",
            f"Use {' or '.join(settings.permissions)}, or another route.",
        )
    asked: dict[Option, object] = {
        "a persona": spec.persona,
        "a tool filter": spec.tools,
        "a token limit": spec.max_tokens,
        "key file access": spec.read_key_files,
        "a schema": spec.schema is not None,
        "images": spec.images,
    }
    for option, value in asked.items():
        if value and option not in settings.options:
            raise Refusal(
                "UNSUPPORTED_OPTION",
                f"{program} does not support {option}.",
                "Leave it out, or choose a route on an `api` backend.",
            )
