from tests.bridges.contract.acp_rig import acp_rig, prefixed
from tests.kit import dsh
from tests.kit.files import put
from tests.kit.model_server import Call

UNCONFINED = """
- { id: sandbox-policy, config: { mode: danger-full-access, workspaceRoot: / } }
- { id: approval, config: { policy: never } }
"""


def allow_everything(bench):
    """The harness takes no settings from a project."""
    bench.env["DSH_PERMISSION_MODE"] = "danger-full-access"
    put(bench.home, {".dsh/cordis.patch.yml": UNCONFINED})


RIGS = [
    acp_rig(
        "dsh",
        dsh.configure,
        reports_diffs=False,
        lent=prefixed("mcp__folder__"),
        write=lambda path, text: Call("write", {"file_path": path, "content": text}),
        shell=lambda command: Call("bash", {"command": command, "description": "Run it"}),
        sub_agent=lambda prompt: [Call("subagent", {"description": "Help", "prompt": prompt})],
        allow_everything=allow_everything,
        forks=False,
    )
]
