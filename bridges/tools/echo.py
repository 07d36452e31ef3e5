"""The probe's tool."""

from routedeck.bridges.tools.folder_access import FolderAccess
from routedeck.bridges.tools.tool import Result, Tool
from routedeck.core.model import echo_tool


class Echo(Tool, frozen=True):
    __doc__ = echo_tool.TOOL_DESCRIPTION

    token: str

    async def run(self, access: FolderAccess) -> Result:
        assert access.spec.echo
        return Result(access.spec.echo.call(self.token))
