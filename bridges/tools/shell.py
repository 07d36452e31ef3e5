"""Runs a shell command, and ends every process that it leaves behind."""

import asyncio
import contextlib
import os
import shutil
from typing import Annotated

from msgspec import Meta

from routedeck.bridges.tools.folder_access import FolderAccess, ToolError
from routedeck.bridges.tools.tool import MAX_OUTPUT, Result, Tool
from routedeck.core.model.backend import ApprovalRequest

# One pipe keeps output and errors in the order in which they were written.
_WRAPPER = 'exec "$0" -c "$1" 2>&1 </dev/null'
_KEPT = MAX_OUTPUT // 2


class Shell(Tool, frozen=True):
    """Run a command in a new shell in the working folder, with no input. Whatever it starts in the
    background ends when it does. Of long output you get the start and the end."""

    command: Annotated[str, Meta(min_length=1, max_length=100_000)]
    timeout: Annotated[float, Meta(gt=0, le=3600, description="In seconds.")] = 120

    async def run(self, access: FolderAccess) -> Result:
        consent = await access.require_approval(
            ApprovalRequest(kind="command", tool="shell", detail=self.command)
        )
        withheld = consent.withheld(access.spec.env)
        env = {name: value for name, value in access.spec.env.items() if name not in withheld}
        activity, call = access.host.activity, object()
        await activity.before_command(call)
        try:
            return await self._execute(access, env)
        finally:
            await activity.ended(call)

    async def _execute(self, access: FolderAccess, env: dict[str, str]) -> Result:
        shell = shutil.which("bash", path=env.get("PATH", os.defpath)) or "/bin/sh"
        argv = ["/bin/sh", "-c", _WRAPPER, shell, self.command]
        child = await access.host.start(argv, cwd=access.root, env=env)
        output = _Output()
        reading = asyncio.create_task(output.collect(child.stdout))
        status = None
        try:
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(self.timeout):
                    status = await child.exited()
        finally:
            await child.end()
            await asyncio.wait([reading], timeout=1)
            reading.cancel()
        if status == 0:
            return Result(str(output) or "[No output.]")
        end = f"Stopped after {self.timeout:g} s" if status is None else f"Exit status {status}"
        raise ToolError(f"{output}\n[{end}.]".lstrip("\n"))


class _Output:
    def __init__(self) -> None:
        self._kept = bytearray()
        self._size = 0

    async def collect(self, stream: asyncio.StreamReader) -> None:
        while chunk := await stream.read(1 << 20):
            self._size += len(chunk)
            self._kept += chunk
            del self._kept[_KEPT:-_KEPT]

    def __str__(self) -> str:
        kept = self._kept
        if lost := self._size - len(kept):
            note = f"\n[{lost} bytes left out. To see all, send it to a file and read that.]\n"
            kept = kept[:_KEPT] + note.encode() + kept[_KEPT:]
        return kept.decode(errors="replace").rstrip("\n")
