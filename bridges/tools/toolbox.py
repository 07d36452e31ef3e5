"""Offers a session's tools to the model and runs its calls."""

import functools
from typing import Any

import msgspec
from pydantic_ai.messages import ToolCallPart, ToolReturnPart
from pydantic_ai.tools import ToolDefinition

from routedeck.bridges.tools.echo import Echo
from routedeck.bridges.tools.files import Edit, Read, Write
from routedeck.bridges.tools.folder_access import FolderAccess, ToolError
from routedeck.bridges.tools.read_cache import ReadCache
from routedeck.bridges.tools.search import Glob, Grep
from routedeck.bridges.tools.shell import Shell
from routedeck.bridges.tools.tool import MAX_OUTPUT, Tool, described
from routedeck.core.base.errors import Problem
from routedeck.core.model import echo_tool
from routedeck.core.model.backend import (
    SUPERSEDED,
    Emit,
    SessionHost,
    SessionSpec,
    ToolCalled,
    ToolReturned,
)
from routedeck.core.model.permissions import tools_for
from routedeck.core.text.terminal_safe import encodable

_TOOLS: dict[str, type[Tool]] = {
    tool.__name__.lower(): tool for tool in (Read, Glob, Grep, Write, Edit, Shell)
}


class Toolbox:
    def __init__(
        self, spec: SessionSpec, host: SessionHost, read_cache: ReadCache | None = None
    ) -> None:
        self._read_cache = read_cache
        self._access = FolderAccess(spec, host)
        wanted = _TOOLS if spec.tools is None else spec.tools
        self._tools = {name: _TOOLS[name] for name in tools_for(spec.permission) if name in wanted}
        self.instructions = _instructions(self._access) if self._tools else None
        if spec.echo:
            self._tools[echo_tool.TOOL_NAME] = Echo
        self.definitions = [_definition(name, tool) for name, tool in self._tools.items()]

    async def run(
        self, call: ToolCallPart, emit: Emit, *, superseded: bool = False
    ) -> ToolReturnPart:
        """Runs a call. One that a steer has `superseded` is only answered."""
        name = call.tool_name
        tool = None
        failed, diff = True, ""
        try:
            try:
                tool = self._parse(call)
            finally:
                emit(ToolCalled(name, msgspec.structs.astuple(tool)[0] if tool else ""))
            if superseded:
                raise ToolError(SUPERSEDED.refusal)
            output, diff = await tool.run(self._access)
            failed = False
        except OSError as error:
            output = f"{error.strerror}."
        except (ToolError, Problem, ValueError) as error:
            # An error may quote an argument of any length.
            output = str(error)[: MAX_OUTPUT + 1000]
        output = encodable(output)
        emit(ToolReturned(name, output, failed, encodable(diff)))
        # Shorten only for the model: masking the transcript needs the lines around a secret.
        if self._read_cache and isinstance(tool, Read) and not failed:
            output = self._read_cache.answer(tool, output)
        outcome: Any = "failed" if failed else "success"
        return ToolReturnPart(name, output, call.tool_call_id, outcome=outcome)

    def _parse(self, call: ToolCallPart) -> Tool:
        if call.tool_name not in self._tools:
            offered = ", ".join(self._tools) or "none"
            raise ToolError(f"There is no tool {call.tool_name} here. Your tools: {offered}.")
        try:
            raw = call.args or {}
            given = msgspec.json.decode(raw, type=dict[str, Any]) if isinstance(raw, str) else raw
            # Models write null for an argument that they leave out, and numbers as strings.
            given = {key: value for key, value in given.items() if value is not None}
            return msgspec.convert(given, self._tools[call.tool_name], strict=False)
        except (msgspec.DecodeError, RecursionError) as error:
            raise ToolError(f"Bad arguments: {error}.") from error


def _instructions(access: FolderAccess) -> str:
    reach = "You can read files there but change nothing. "
    return (
        f"Your working folder is {access.root}. "
        f"{reach if access.spec.permission == 'readonly' else ''}"
        "Use your tools to find out what you need, then finish with your answer."
    )


@functools.cache
def _definition(name: str, tool: type[Tool]) -> ToolDefinition:
    description, schema = described(tool)
    return ToolDefinition(
        name=name, description=description, parameters_json_schema=schema, strict=False
    )
