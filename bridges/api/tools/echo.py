"""The probe's tool."""

from routedeck.bridges.api.tools.tool import Result, Tool
from routedeck.bridges.api.tools.workspace import Workspace
from routedeck.core import echo


class Echo(Tool, frozen=True):
    __doc__ = echo.TOOL_DESCRIPTION

    token: str

    async def run(self, workspace: Workspace) -> Result:
        assert workspace.spec.echo
        return Result(workspace.spec.echo.call(self.token))
