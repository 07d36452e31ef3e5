"""Answers Codex's requests for permission, and its calls of the tools that we provide."""

import asyncio
import contextlib
import os
import shlex
from collections.abc import Sequence
from pathlib import Path

from routedeck.bridges.codex import host_tools
from routedeck.bridges.codex.changes import diff_of, paths_of
from routedeck.bridges.codex.events import as_text
from routedeck.bridges.common.json_lines import Message
from routedeck.core.base.umask import make_folders, umask_in
from routedeck.core.model.backend import ApprovalRequest, SessionHost, SessionSpec
from routedeck.core.text.terminal_safe import encodable

_APPLY_SECONDS = 5


class Approvals:
    def __init__(self, spec: SessionSpec, host: SessionHost) -> None:
        self._spec = spec
        self._host = host
        self._changes: dict[str, list[Message]] = {}
        self._applying: dict[str | None, asyncio.Future[None]] = {}

    def observe(self, method: str, params: Message) -> None:
        """Remembers each edit's changes, since its approval request has only the item's id."""
        match method, params:
            case "item/started", {"item": {"type": "fileChange", "id": item, "changes": changes}}:
                self._changes[item] = changes
            case "item/completed", {"item": {"id": item}}:
                self._changes.pop(item, None)
                if applied := self._applying.pop(item, None):
                    applied.set_result(None)

    async def edits_applied(self) -> None:
        """Waits for approved edits. One from a script that has yielded can outlast its turn."""
        if self._applying:
            await asyncio.wait(self._applying.values(), timeout=_APPLY_SECONDS)
            self._applying.clear()

    async def answer(self, method: str, params: Message) -> Message | None:
        match method:
            case "item/commandExecution/requestApproval":
                return await self._decision(self._command(params), params.get("itemId"))
            case "item/fileChange/requestApproval":
                item = params["itemId"]
                return await self._decision(self._edit(self._changes[item]), item)
            case "item/tool/call":
                return await host_tools.call(params, self._spec, self._host)
            case "mcpServer/elicitation/request":
                # Only full permission has the user's servers. Forms are declined: nobody can fill
                # them.
                is_call = (params.get("_meta") or {}).get("codex_approval_kind") == "mcp_tool_call"
                allow = is_call and self._spec.permission == "full"
                return {"action": "accept" if allow else "decline"}
        return None

    async def _decision(self, proposal: ApprovalRequest, item: str | None) -> Message:
        permission = self._spec.permission
        allow = permission == "full" or (
            permission != "readonly" and await self._host.approve(proposal)
        )
        if allow and proposal.kind == "edit":
            await self._host.activity.before_write(item, proposal.paths)
            await asyncio.to_thread(self._make_parents, proposal.paths)
            self._applying[item] = asyncio.Future()
        elif allow:
            await self._host.activity.before_command(item)
        # Never accept for the session or as a rule: Codex would save that in the user's files.
        return {"decision": "accept" if allow else "decline"}

    def _make_parents(self, paths: Sequence[Path]) -> None:
        """Creates missing folders, since the sandbox lets an edit write only in existing ones."""
        for path in paths:
            # The edit then fails, and Codex tells the model.
            with contextlib.suppress(OSError):
                make_folders(path.parent, umask_in(self._spec.env))

    def _command(self, params: Message) -> ApprovalRequest:
        command, cwd = params.get("command"), params.get("cwd")
        more = params.get("networkApprovalContext") or params.get("additionalPermissions")
        if not command or more or params.get("kind", "command") != "command":
            # An answer for "calls of shell" would cover any command.
            detail = encodable(as_text(params))
            return ApprovalRequest(kind="other", tool="shell", detail=detail, always_ask=True)
        if cwd and Path(cwd).resolve() != self._spec.cwd.resolve():
            command = f"cd {shlex.quote(cwd)} && {command}"
        return ApprovalRequest(kind="command", tool="shell", detail=encodable(command))

    def _edit(self, changes: list[Message]) -> ApprovalRequest:
        paths = [self._spec.cwd / path for path in paths_of(changes)]
        if any(b"\0" in os.fsencode(path) for path in paths):
            raise ValueError("No file can have such a name.")
        return ApprovalRequest(
            kind="edit", tool="edit", detail=encodable(diff_of(changes)), paths=paths
        )
