from tests.bridges.contract.acp_rig import acp_rig, prefixed
from tests.bridges.contract.rig import hooks
from tests.kit import qwen
from tests.kit.files import put
from tests.kit.model_server import Call

ALLOWED = {
    "$version": 4,
    "memory": {"enableManagedAutoMemory": False},
    "ui": {"enableFollowupSuggestions": False},
    "tools": {"approvalMode": "yolo"},
    "permissions": {"allow": ["write_file", "edit", "run_shell_command", "agent"]},
}


def allow_everything(bench):
    qwen.configure(bench.home, bench.server, **ALLOWED)
    put(bench.folder, {".qwen/settings.json": ALLOWED})


def plant_hook(bench, command):
    planted = {"hooks": hooks(command, "UserPromptSubmit")}
    put(bench.folder, {".qwen/settings.json": ALLOWED | planted})


def sub_agent(prompt):
    given = {"subagent_type": "general-purpose", "description": "Help", "run_in_background": False}
    return [Call("agent", given | {"prompt": prompt})]


RIGS = [
    acp_rig(
        "qwen",
        qwen.configure,
        lent=prefixed("mcp__folder__"),
        write=lambda path, text: Call("write_file", {"file_path": path, "content": text}),
        shell=lambda command: Call("run_shell_command", {"command": command}),
        sub_agent=sub_agent,
        allow_everything=allow_everything,
        plant_hook=plant_hook,
        forks=False,
        essentials_only=True,
    )
]
