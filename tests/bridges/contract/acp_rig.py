"""A rig for an ACP agent, whose model has its own tools at `full` and lent ones otherwise."""

from collections.abc import Callable
from dataclasses import dataclass

import pytest

from routedeck.bridges.agents import known_agents
from tests.bridges.contract.rig import Rig
from tests.kit.model_server import Call


@dataclass(frozen=True, kw_only=True)
class AcpRig(Rig):
    lent: Callable[[str, dict], Call]
    """The call of a lent tool, from its name and arguments."""


def acp_rig(name, configure, *, lent, write, shell, **rest):
    settings = known_agents()[name].backend

    def connect(server, home):
        from routedeck.bridges.acp.backend import AcpBackend  # slow, and collection need not wait

        return AcpBackend(settings), configure(home, server)

    def either(own, borrowed):
        # With neither on offer, it tries the agent's own tool all the same.
        def choose(conversation):
            takes = borrowed.name in conversation.tools and own.name not in conversation.tools
            return borrowed if takes else own

        choose.own, choose.lent = own, borrowed
        return choose

    return AcpRig(
        lent=lent,
        name=name,
        settings=settings,
        connect=connect,
        marks=[pytest.mark.real],
        write=lambda path, text: either(
            write(str(path), text), lent("write", {"path": str(path), "content": text})
        ),
        read=lambda path: lent("read", {"path": str(path)}),
        grep=lambda text, path: lent("grep", {"pattern": text, "path": str(path)}),
        edit=lambda path, old, new: lent("edit", {"path": str(path), "old": old, "new": new}),
        shell=lambda command: either(shell(command), lent("shell", {"command": command})),
        **rest,
    )


def prefixed(prefix):
    return lambda name, arguments: Call(prefix + name, arguments)
