"""The two places where routedeck starts a slow Python of its own."""

import sys
from pathlib import Path

from routedeck.bridges.common import launch
from routedeck.tui.services import context

_CLIENT = str(Path(__file__).with_name("client.py"))


def through_server(address, argv):
    return [sys.executable, "-I", "-S", _CLIENT, address, *argv]


def fork_engines_and_tool_servers(address, assign):
    """`assign` is `setattr`, or a monkeypatch's."""
    module_command = launch.module_command

    def forked_command(module, *arguments):
        argv = module_command(module, *arguments)
        return through_server(address, argv) if module.endswith(".echo_server") else argv

    assign(launch, "module_command", forked_command)
    assign(context, "_ENGINE", through_server(address, context._ENGINE))
