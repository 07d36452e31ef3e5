"""Tools that Codex offers to the model and routedeck runs.

Codex's own shell cannot implement `ask`. It never asks about a command that a rules file allows,
and the profile that keeps such a command from writing also keeps an approved one off the network.
The probe's tool is provided this way because Codex hides MCP tools behind a search.
"""

import msgspec

from routedeck.bridges.common.json_lines import Message
from routedeck.bridges.tools.echo import Echo
from routedeck.bridges.tools.folder_access import FolderAccess, ToolError
from routedeck.bridges.tools.shell import Shell
from routedeck.bridges.tools.tool import Tool, described
from routedeck.core.base.errors import Problem
from routedeck.core.model import echo_tool
from routedeck.core.model.backend import SessionHost, SessionSpec
from routedeck.core.text.terminal_safe import encodable

RUN_TOOL = "run_with_approval"
ASKING = ("ask", "edit")
_RUN_PURPOSE = "For every command that writes or needs the network. The user is asked first."


def offered(spec: SessionSpec) -> list[Message]:
    tools = [_offer(echo_tool.TOOL_NAME, Echo)] if spec.echo else []
    if spec.permission in ASKING:
        tools.append(_offer(RUN_TOOL, Shell, _RUN_PURPOSE))
    return tools


async def call(params: Message, spec: SessionSpec, host: SessionHost) -> Message:
    name, arguments = params["tool"], params["arguments"]
    try:
        if name == echo_tool.TOOL_NAME and spec.echo:
            kind: type[Tool] = Echo
        # A thread keeps its tools when it continues under another permission.
        elif name == RUN_TOOL and spec.permission != "readonly":
            kind = Shell  # It requests approval itself.
        else:
            raise ToolError(f"There is no tool {name} here.")
        # Encoding rejects a lone surrogate, which could be neither shown nor run.
        tool = msgspec.json.decode(msgspec.json.encode(arguments), type=kind, strict=False)
        return _result((await tool.run(FolderAccess(spec, host))).output)
    except (ToolError, Problem, ValueError, msgspec.ValidationError) as error:
        return _result(str(error), success=False)


def _offer(name: str, tool: type[Tool], purpose: str = "") -> Message:
    description, schema = described(tool)
    description = f"{purpose} {description}".lstrip()
    return {"type": "function", "name": name, "description": description, "inputSchema": schema}


def _result(text: str, *, success: bool = True) -> Message:
    return {"contentItems": [{"type": "inputText", "text": encodable(text)}], "success": success}
