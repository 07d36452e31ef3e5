"""Tools that Codex offers to the model and routedeck runs.

Under `ask`, Codex's own shell cannot serve. It never asks about a command that a rules file allows,
and the profile that keeps such a command from writing also keeps an approved one off the network.
The probe's tool is lent this way because Codex hides MCP tools behind a search.
"""

import msgspec

from routedeck.bridges.api.tools.shell import Shell
from routedeck.bridges.api.tools.workspace import ToolError, Workspace
from routedeck.bridges.json_lines import Message
from routedeck.core import echo
from routedeck.core.backend import Host, SessionSpec
from routedeck.core.text.drawable import encodable

RUN_TOOL = "run_with_approval"
ASKING = ("ask", "edit")
_RUN_PURPOSE = "For every command that writes or needs the network. The user is asked first."


class _EchoCall(msgspec.Struct):
    token: str


def offered(spec: SessionSpec) -> list[Message]:
    tools = [_described(echo.TOOL_NAME, echo.TOOL_DESCRIPTION, _EchoCall)] if spec.echo else []
    if spec.permission in ASKING:
        tools.append(_described(RUN_TOOL, _RUN_PURPOSE, Shell))
    return tools


async def call(params: Message, spec: SessionSpec, host: Host) -> Message:
    name, arguments = params["tool"], params["arguments"]
    try:
        if name == echo.TOOL_NAME and spec.echo:
            return _result(spec.echo.call(msgspec.convert(arguments, _EchoCall).token))
        # A thread keeps its tools, also when it goes on under another permission.
        if name != RUN_TOOL or spec.permission == "readonly":
            raise ToolError(f"There is no tool {name} here.")
        # Encoding refuses half a character, which could be neither shown nor run.
        shell = msgspec.json.decode(msgspec.json.encode(arguments), type=Shell, strict=False)
        return _result(await shell.run(Workspace(spec, host)))  # it asks the host itself
    except (ToolError, ValueError, msgspec.ValidationError) as error:
        return _result(str(error), success=False)


def _described(name: str, purpose: str, arguments: type[msgspec.Struct]) -> Message:
    (schema,) = msgspec.json.schema_components([arguments])[1].values()
    description = " ".join([purpose, *schema.pop("description", "").split()])
    return {"type": "function", "name": name, "description": description, "inputSchema": schema}


def _result(text: str, *, success: bool = True) -> Message:
    return {"contentItems": [{"type": "inputText", "text": encodable(text)}], "success": success}
