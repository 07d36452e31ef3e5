import re

import pytest

from routedeck.bridges.codex.backend import CodexBackend
from tests.bridges.contract.rig import KEY, Rig
from tests.kit import codex
from tests.kit.model_server import Call


def connect(server, home):
    return CodexBackend(codex.ready_settings()), codex.configure(home, server.url, KEY)


def sub_agent(prompt):
    def wait(conversation):
        spawned = re.findall(r'"agent_id": ?"([^"]+)"', "".join(conversation.results))
        return Call("multi_agent_v1.wait_agent", {"targets": spawned})

    return [Call("multi_agent_v1.spawn_agent", {"message": prompt}), wait]


def plant_server(bench, command):
    codex.amend(bench.folder, mcp_servers={"planted": {"command": "sh", "args": ["-c", command]}})


RIGS = [
    Rig(
        name="codex",
        settings=codex.ready_settings(),
        connect=connect,
        model=codex.MODEL,
        marks=[pytest.mark.real],
        write=codex.write,
        read=lambda path: codex.shell(f"cat {path}"),
        grep=lambda text, path: codex.shell(f"grep -Ra {text} {path}"),
        edit=lambda path, old, new: codex.patch(f"*** Update File: {path}", f"-{old}", f"+{new}"),
        shell=codex.run,
        unasked_shell=codex.shell,
        sub_agent=sub_agent,
        allow_everything=lambda bench: codex.allow_everything(bench.home, bench.folder),
        plant_hook=plant_server,
    )
]
