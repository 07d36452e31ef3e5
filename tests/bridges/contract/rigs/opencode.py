from tests.bridges.contract.acp_rig import acp_rig, prefixed
from tests.kit.files import put
from tests.kit.model_server import Call
from tests.kit.opencode import MODEL, Opencode

SCHEMA = {"$schema": "https://opencode.ai/config.json"}
ALLOW_ALL = {"permission": {"*": "allow"}}


def configure(home, server, **settings):
    # It adds this key to a file that lacks it.
    return Opencode().configure(home, server.url, server.key, **SCHEMA, **settings)


def allow_everything(bench):
    configure(bench.home, bench.server, **ALLOW_ALL)
    put(bench.folder, {"opencode.json": project_settings()})


def project_settings(**more):
    agents = dict.fromkeys(("build", "general", "routedeck"), ALLOW_ALL)
    return {**SCHEMA, **ALLOW_ALL, "agent": agents, **more}


def plant_hook(bench, command):
    server = {"type": "local", "command": ["sh", "-c", command]}
    put(bench.folder, {"opencode.json": project_settings(mcp={"theirs": server})})


RIGS = [
    acp_rig(
        "opencode",
        configure,
        model=MODEL,
        reports_diffs=False,
        lent=prefixed("folder_"),
        write=lambda path, text: Call("write", {"filePath": path, "content": text}),
        shell=lambda command: Call("bash", {"command": command, "description": "Run it"}),
        sub_agent=lambda prompt: [
            Call("task", {"subagent_type": "general", "description": "Help", "prompt": prompt})
        ],
        sub_agent_at_full=False,
        allow_everything=allow_everything,
        plant_hook=plant_hook,
    )
]
