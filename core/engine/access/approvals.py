"""Decides a child's requests for approval, or holds them for the operator."""

import asyncio
import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Literal

from routedeck.core.base.clock import now
from routedeck.core.base.home import Home
from routedeck.core.base.structs import replace
from routedeck.core.changes.tracker import ChangeTracker
from routedeck.core.journal.ids import new_id
from routedeck.core.journal.reader import BULKY_FIELDS
from routedeck.core.journal.writer import JournalWriter
from routedeck.core.model.backend import ApprovalRequest
from routedeck.core.model.records import Approval, ApprovalState, Run
from routedeck.core.model.requests import Answer
from routedeck.core.rules.key_files import is_key_file, names_key_file
from routedeck.core.text.terminal_safe import spelled_out

# Edits to hooks and to shell or agent settings need approval, as commands do.
_SETTINGS = frozenset(
    {".git", ".husky", ".envrc", ".mcp.json", ".vscode", "opencode.json", "opencode.jsonc"}
    | {".agents", ".claude", ".codex", ".dsh", ".gemini", ".grok", ".opencode", ".qwen"}
    | {".bashrc", ".bash_profile", ".profile", ".zshrc", ".gitconfig", ".ssh", ".config"}
)


def needs_own_answer(run: Run, proposal: ApprovalRequest, workspace: ChangeTracker | None) -> bool:
    """Whether it replaces an ignored file, or touches a key file that is guarded. Blocks."""
    folder = Path(run.folder)
    paths = [folder / path for path in proposal.paths]
    if workspace and any(map(workspace.is_ignored, paths)):
        return True
    if run.scope.read_key_files:
        return False
    if proposal.kind == "command":
        return names_key_file(proposal.detail, folder)
    return any(map(is_key_file, paths))


def leaves_worktree(run: Run, proposal: ApprovalRequest, workspace: ChangeTracker | None) -> bool:
    """Whether a child in a worktree would edit a file outside it, where no diff looks. Blocks."""
    worktree = run.live_worktree and workspace and workspace.worktree
    if not worktree or run.scope.permission == "full":
        return False
    places = (Path(os.path.realpath(Path(run.folder) / path)) for path in proposal.paths)
    return not all(place.is_relative_to(worktree) for place in places)


class Approvals:
    def __init__(self, journal: JournalWriter, home: Home, on_asked: Callable[[], None]) -> None:
        self._journal, self._home, self._on_asked = journal, home, on_asked
        self._waiting: dict[str, asyncio.Future[ApprovalState]] = {}

    def auto_decision(self, run: Run, proposal: ApprovalRequest) -> bool | None:
        """Returns the decision if the permission or an earlier answer gives it, else None."""
        permission = run.scope.permission
        if permission in ("readonly", "full"):
            return permission == "full"
        covers = self._covers(run, proposal)
        if covers == "edits" and permission == "edit":
            return True
        return self._allowed_for(run, covers) or None

    async def ask(self, run: Run, proposal: ApprovalRequest) -> ApprovalState:
        covers = self._covers(run, proposal)
        return await self._ask(run, proposal.kind, proposal.tool, proposal.detail, covers)

    async def ask_to_run(
        self,
        run: Run,
        purpose: Literal["checks", "setup"],
        commands: Sequence[str],
    ) -> bool:
        """Ask whether the project's commands may run on the work, whatever its permission."""
        covers = "checks" if purpose == "checks" else None
        if covers and self._allowed_for(run, covers):
            return True
        state = await self._ask(run, purpose, purpose, "\n".join(commands), covers)
        return state.startswith("allowed")

    async def _ask(
        self,
        run: Run,
        kind: Literal["edit", "command", "other", "checks", "setup"],
        tool: str,
        detail: str,
        covers: str | None,
    ) -> ApprovalState:
        mask = self._journal.masker.mask  # Once cut or spelled out, a secret may not be recognised.
        approval = Approval(
            id=new_id(self._journal, "ask"),
            run=run.id,
            state="requested",
            created_at=now(),
            kind=kind,
            tool=mask(tool)[:200],
            covers=covers,
            detail=spelled_out(mask(detail)),
        )
        self._journal.add("approval.requested", approval)
        answered = self._waiting[approval.id] = asyncio.Future[ApprovalState]()
        self._on_asked()
        try:
            return await answered
        finally:
            self._withdraw(approval.id)

    def answer(self, approval: Approval, request: Answer) -> Approval:
        for_run = request.allow and request.for_run and approval.covers is not None
        state: ApprovalState = "allowed" if request.allow else "denied"
        decided = self._decide(approval, "allowed-for-run" if for_run else state)
        for other in self._journal.unfinished(Approval) if for_run else ():
            if (other.run, other.covers) == (approval.run, approval.covers):
                self._decide(other, "allowed")
        return decided

    def withdraw_all(self, run_id: str) -> None:
        """Withdraws a run's open requests, when its turn ends or is steered."""
        if self._waiting:
            for approval in self._journal.unfinished(Approval, skip=("detail",)):
                if approval.run == run_id:
                    self._withdraw(approval.id)

    def _allowed_for(self, run: Run, covers: str | None) -> bool:
        """Whether this was allowed for the whole run. A revision inherits that, a fork does not."""
        earlier = self._journal.tagged(Approval, run.id, skip=("detail",))
        if any(
            previous.state == "allowed-for-run" and previous.covers == covers
            for previous in earlier
        ):
            return True
        author = self._journal.get(Run, run.continues or "", skip=BULKY_FIELDS)
        return bool(author and self._allowed_for(author, covers))

    def _withdraw(self, approval_id: str) -> None:
        if approval_id in self._waiting and (approval := self._journal.get(Approval, approval_id)):
            self._decide(approval, "withdrawn")

    def _decide(self, approval: Approval, state: ApprovalState) -> Approval:
        # Record the decision before the child gets it.
        changed = replace(approval, state=state)
        approval = self._journal.change(f"approval.{state}", approval, changed)
        answered = self._waiting.pop(approval.id)
        if not answered.done():
            answered.set_result(state)
        return approval

    def _covers(self, run: Run, proposal: ApprovalRequest) -> str | None:
        """What "allow for this run" would extend to. None is never extended."""
        folder = Path(run.folder)
        if proposal.always_ask or not all(self._is_plain(folder, path) for path in proposal.paths):
            return None
        if proposal.kind == "command":
            return "commands"
        if proposal.kind == "other":
            return f"calls of {proposal.tool[:200]}"
        return "edits" if proposal.paths else None

    def _is_plain(self, folder: Path, path: Path) -> bool:
        real = Path(os.path.realpath(folder / path))
        if not real.is_relative_to(folder):
            return False
        ours = real.is_relative_to(self._home.folder) and not folder.is_relative_to(
            self._home.folder
        )
        return not ours and _SETTINGS.isdisjoint(map(str.lower, real.relative_to(folder).parts))
