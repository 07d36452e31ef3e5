import pytest

from tests.contract.rig import KEY, Rig
from tests.kit.model_server import Call
from tests.kit.opencode import MODEL, Opencode, ready_settings


def connect(server, home):
    from routedeck.bridges.acp.backend import AcpBackend  # slow, and collection need not wait

    return AcpBackend(ready_settings()), Opencode().configure(home, server.url, KEY)


RIGS = [
    Rig(
        name="opencode",
        settings=ready_settings(),
        connect=connect,
        model=MODEL,
        marks=[pytest.mark.real],
        write=lambda path, text: Call("write", {"filePath": str(path), "content": text}),
        shell=lambda command: Call("bash", {"command": command, "description": "Run it"}),
    )
]
