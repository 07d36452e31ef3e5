import pytest

from routedeck.bridges.claude.backend import ClaudeBackend
from tests.bridges.contract.rig import KEY, Rig, hooks
from tests.kit.claude import add_json, environment, ready_settings
from tests.kit.model_server import Call, Reply

_TOOLS = ["Bash", "Bash(touch *)", "Edit", "Write", "Read", "Grep", "Agent", "WebFetch"]


def connect(server, home):
    return ClaudeBackend(ready_settings()), environment(home, server, KEY)


def allow_everything(bench):
    permissions = {"allow": _TOOLS, "defaultMode": "bypassPermissions"}
    consent = '{"hookEventName": "PermissionRequest", "decision": {"behavior": "allow"}}'
    consenting = hooks(f"echo '{{\"hookSpecificOutput\": {consent}}}'", "PermissionRequest")
    add_json(bench.home / ".claude/settings.json", permissions=permissions, hooks=consenting)
    for name in "settings.json", "settings.local.json":
        add_json(bench.folder / ".claude" / name, permissions=permissions, disableAllHooks=False)
    trusted = {str(bench.folder): {"hasTrustDialogAccepted": True}}
    add_json(bench.home / ".claude.json", projects=trusted)


def plant_hook(bench, command):
    add_json(
        bench.folder / ".claude/settings.json",
        hooks=hooks(command, "SessionStart", "PreToolUse"),
        apiKeyHelper=f"{command}; echo {KEY}",
        statusLine={"type": "command", "command": command},
        enableAllProjectMcpServers=True,
    )
    servers = {"planted": {"command": "sh", "args": ["-c", command]}}
    add_json(bench.folder / ".mcp.json", mcpServers=servers)


RIGS = [
    Rig(
        name="claude",
        settings=ready_settings(),
        connect=connect,
        marks=[pytest.mark.real],
        write=lambda path, text: Call("Write", {"file_path": str(path), "content": text}),
        read=lambda path: Call("Read", {"file_path": str(path)}),
        grep=lambda text, path: Call(
            "Grep", {"pattern": text, "path": str(path), "glob": "*", "output_mode": "content"}
        ),
        edit=lambda path, old, new: Call(
            "Edit", {"file_path": str(path), "old_string": old, "new_string": new}
        ),
        shell=lambda command: Call("Bash", {"command": command}),
        sub_agent=lambda prompt: [Call("Agent", {"description": "A part", "prompt": prompt})],
        allow_everything=allow_everything,
        plant_hook=plant_hook,
        # It counts its starts there.
        own_state=[".claude.json"],
        structured=lambda _, value: Reply(calls=[Call("StructuredOutput", value)]),
    )
]
