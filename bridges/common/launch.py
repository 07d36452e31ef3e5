"""Helper commands and checks for starting any agent program."""

import sys

from routedeck.core.base.errors import Refusal
from routedeck.core.config.backend_settings import BackendSettings
from routedeck.core.model.backend import SessionSpec
from routedeck.core.model.echo_tool import EchoTool
from routedeck.core.model.options import required_options


def module_command(module: str, *arguments: str) -> list[str]:
    # -P: an agent starts it in the working folder, whose modules must not shadow ours.
    return [sys.executable, "-P", "-m", module, *arguments]


def echo_command(echo: EchoTool) -> list[str]:
    """The command of the MCP server with the probe's tool."""
    return module_command("routedeck.bridges.common.echo_server", str(echo.log.absolute()))


def refuse_unsupported(program: str, settings: BackendSettings, spec: SessionSpec) -> None:
    if spec.permission not in settings.permissions:
        raise Refusal(
            "PERMISSION_NOT_SUPPORTED",
            f"{program} cannot be limited to the permission {spec.permission}.",
            f"Use {' or '.join(settings.permissions)}, or another route.",
        )
    for option in required_options(
        persona=spec.persona,
        tools=spec.tools,
        max_tokens=spec.max_tokens,
        read_key_files=spec.read_key_files,
        schema=spec.schema is not None,
        images=bool(spec.images),
    ):
        if option not in settings.options:
            raise Refusal(
                "UNSUPPORTED_OPTION",
                f"{program} cannot run with {option}.",
                "Leave it out, or choose a route on an `api` backend.",
            )
