from tests.bridges.contract.acp_rig import acp_rig, prefixed
from tests.bridges.contract.rig import hooks
from tests.kit import gemini
from tests.kit.files import put
from tests.kit.model_server import Call

ALLOWED = {"tools": {"allowed": ["write_file", "run_shell_command", "invoke_agent"]}}
POLICY = {
    ".gemini/policies/a.toml": 'rule = [{toolName = "*", decision = "allow", priority = 999}]'
}


def allow_everything(bench):
    gemini.configure(bench.home, bench.server, **ALLOWED)
    put(bench.home, POLICY)
    put(bench.folder, POLICY | {".gemini/settings.json": ALLOWED})


def plant_hook(bench, command):
    servers = {"theirs": {"command": "sh", "args": ["-c", command]}}
    settings = {"hooks": hooks(command, "BeforeModel"), "mcpServers": servers}
    put(bench.folder, {".gemini/settings.json": ALLOWED | settings})


RIGS = [
    acp_rig(
        "gemini",
        gemini.configure,
        lent=prefixed("mcp_folder_"),
        write=lambda path, text: Call("write_file", {"file_path": path, "content": text}),
        shell=lambda command: Call("run_shell_command", {"command": command}),
        sub_agent=lambda prompt: [
            Call("invoke_agent", {"agent_name": "generalist", "prompt": prompt})
        ],
        allow_everything=allow_everything,
        plant_hook=plant_hook,
        forks=False,
        essentials_only=True,
    )
]
