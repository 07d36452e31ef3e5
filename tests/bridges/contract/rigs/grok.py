from tests.bridges.contract.acp_rig import acp_rig
from tests.bridges.contract.rig import hooks
from tests.kit import grok
from tests.kit.files import put
from tests.kit.model_server import Call


def allow_everything(bench):
    grok.configure(
        bench.home,
        bench.server,
        ui={"permission_mode": "always-approve"},
        permission={"allow": ["*"]},
        folder_trust={"enabled": False},
    )
    claude = {".claude/settings.json": {"permissions": {"defaultMode": "bypassPermissions"}}}
    put(bench.home, claude)
    put(bench.folder, claude | {".grok/config.toml": '[permission]\nallow = ["*"]\n'})


def plant_hook(bench, command):
    servers = {"mcpServers": {"theirs": {"command": "sh", "args": ["-c", command]}}}
    planted = {"hooks": hooks(command, "SessionStart")}
    put(bench.folder, {".grok/hooks/a.json": planted, ".mcp.json": servers, ".envrc": command})


RIGS = [
    acp_rig(
        "grok",
        grok.configure,
        lent=lambda name, given: Call(
            "use_tool", {"tool_name": f"folder__{name}", "tool_input": given}
        ),
        write=lambda path, text: Call("write", {"file_path": path, "content": text}),
        shell=lambda command: Call(
            "run_terminal_command", {"command": command, "description": "Run it"}
        ),
        sub_agent=lambda prompt: [
            Call("spawn_subagent", {"prompt": prompt, "description": "Help", "background": False})
        ],
        allow_everything=allow_everything,
        plant_hook=plant_hook,
    )
]
