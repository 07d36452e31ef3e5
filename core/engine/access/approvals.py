"""Decides a child's requests for approval, or holds them for the operator."""

import asyncio
import os
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, Literal

from routedeck.core.base.clock import now
from routedeck.core.base.errors import BadInput, Refusal
from routedeck.core.base.home import Home
from routedeck.core.base.structs import replace
from routedeck.core.changes.tracker import ChangeTracker
from routedeck.core.config.add_allowed import add_allowed
from routedeck.core.config.project_file import checkout_top
from routedeck.core.engine.access.allow_list import LIST_LEFT_OUT, CommandRules, list_applies
from routedeck.core.journal.ids import new_id
from routedeck.core.journal.project_settings import users_folder
from routedeck.core.journal.reader import BULKY_FIELDS
from routedeck.core.journal.writer import JournalWriter
from routedeck.core.model.backend import ALLOWED, REFUSED, ApprovalRequest, Consent
from routedeck.core.model.records.decisions import Approval, ApprovalState
from routedeck.core.model.records.runs import Run
from routedeck.core.model.requests import Answer
from routedeck.core.rules.key_files import is_key_file, names_key_file
from routedeck.core.text.terminal_safe import spelled_out

# Edits to hooks and to shell or agent settings need approval, as commands do.
_SETTINGS = frozenset(
    {".git", ".husky", ".envrc", ".mcp.json", ".vscode", "opencode.json", "opencode.jsonc"}
    | {".agents", ".claude", ".codex", ".dsh", ".gemini", ".grok", ".opencode", ".qwen"}
    | {".bashrc", ".bash_profile", ".profile", ".zshrc", ".gitconfig", ".ssh", ".config"}
)
_COMMANDS = "commands"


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


def check_answer(waiting: object, request: Answer) -> None:
    """Refuses the options for commands where they conflict, or cannot apply."""
    if not (request.always or request.all_commands or request.patterns is not None):
        return
    narrow = request.always or request.patterns is not None
    if not request.allow or request.always == request.for_run or (narrow and request.all_commands):
        message = (
            "Choose one: patterns always, patterns for this run, or all commands for this run."
        )
        raise BadInput("INVALID_INPUT", message)
    if not (isinstance(waiting, Approval) and waiting.kind == "command"):
        raise Refusal("NOT_A_COMMAND", "That request is not for a command.", "Allow it once.")
    if waiting.state == "requested" and not waiting.covers:
        message = "That command needs approval every time, as when it names a key file."
        raise Refusal("NO_PATTERN", message, "Allow it once.")


class Approvals:
    def __init__(self, journal: JournalWriter, home: Home, on_asked: Callable[[], None]) -> None:
        self._journal, self._home, self._on_asked = journal, home, on_asked
        self._waiting: dict[str, asyncio.Future[ApprovalState]] = {}
        self._commands: dict[str, str] = {}
        """The unmasked text of each command that waits, and that a rule could allow."""

    def auto_decision(
        self, run: Run, proposal: ApprovalRequest, note: Callable[[str], None]
    ) -> Consent | None:
        """Returns the decision if the permission, a rule or an earlier answer gives it."""
        permission = run.scope.permission
        if permission in ("readonly", "full"):
            return ALLOWED if permission == "full" else REFUSED
        covers = self._covers(run, proposal)
        if covers == _COMMANDS:
            rules = self._rules(run, proposal.detail)
            everything = self._allowed_for(run, covers) and "the answer for all of its commands"
            if rule := rules.allowed_by() or everything:
                note(f"{proposal.tool} was allowed by {rule}.")
                return Consent(unasked=True, key_variables=rules.key_variables)
            if rules.warning:
                note(rules.warning)
            return None
        if covers == "edits" and permission == "edit":
            return ALLOWED
        return ALLOWED if covers and self._allowed_for(run, covers) else None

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
        if run.trial:
            return "denied"  # Its many runs are unattended, and all must have the same chances.
        mask = self._journal.masker.mask  # Once cut or spelled out, a secret may not be recognised.
        patterns = self._rules(run, detail).suggestions() if covers == _COMMANDS else ()
        approval = Approval(
            id=new_id(self._journal, "ask"),
            run=run.id,
            state="requested",
            created_at=now(),
            kind=kind,
            tool=mask(tool)[:200],
            covers=covers,
            patterns=patterns if self._holds_no_secret([detail, *patterns]) else (),
            detail=spelled_out(mask(detail)),
        )
        self._journal.add("approval.requested", approval)
        answered = self._waiting[approval.id] = asyncio.Future[ApprovalState]()
        if covers == _COMMANDS:
            self._commands[approval.id] = detail
        self._on_asked()
        try:
            return await answered
        finally:
            self._commands.pop(approval.id, None)
            self._withdraw(approval.id)

    def answer(self, approval: Approval, request: Answer) -> dict[str, Any]:
        """Decides the request, and then the others that the answer covers."""
        state: ApprovalState = "allowed" if request.allow else "denied"
        patterns: tuple[str, ...] = ()
        covers, message = approval.covers, None
        if request.allow and covers == _COMMANDS and not request.all_commands:
            # It extends to its patterns at most, and never to all commands.
            covers, patterns = None, self._chosen_patterns(approval, request)
        if request.allow and request.for_run and (covers or patterns):
            state = "allowed-for-run"
        elif request.allow and request.for_run and approval.kind == "command":
            message = "Only this once: no narrow pattern covers the command."
        if request.always:
            state, message = "allowed-always", self._save(approval, patterns)
        self._decide(approval, state, replace(approval, covers=covers, patterns=patterns))
        if state in ("allowed-for-run", "allowed-always"):
            self._release_covered()
        result = {"id": approval.id, "state": state, "patterns": patterns, "message": message}
        return {key: value for key, value in result.items() if value}

    def _chosen_patterns(self, approval: Approval, request: Answer) -> tuple[str, ...]:
        if not request.always and request.patterns is None:
            return approval.patterns if request.for_run else ()
        patterns = approval.patterns if request.patterns is None else request.patterns
        if not self._holds_no_secret(patterns):
            raise BadInput(
                "INVALID_INPUT", "A pattern cannot hold a secret.", "Put * in its place."
            )
        run = self._journal.require(Run, approval.run, skip=BULKY_FIELDS)
        self._rules(run, self._commands[approval.id]).check_cover(patterns)
        return tuple(dict.fromkeys(patterns))

    def _save(self, approval: Approval, patterns: Sequence[str]) -> str:
        run = self._journal.require(Run, approval.run, skip=BULKY_FIELDS)
        folder = users_folder(self._home, self._journal, Path(run.scope.cwd).resolve())
        add_allowed(self._home, project := checkout_top(folder) or folder, patterns)
        listed = ", ".join(f"`{pattern}`" for pattern in patterns)
        saved = f"config.toml now allows {listed} in {project}."
        return saved if list_applies(self._journal, run) else f"{saved} {LIST_LEFT_OUT}"

    def _release_covered(self) -> None:
        """Lets each waiting request through that the rules cover by now."""
        for other in self._journal.unfinished(Approval):
            run = self._journal.require(Run, other.run, skip=BULKY_FIELDS)
            command = self._commands.get(other.id)
            if (
                other.id in self._waiting
                and other.covers
                and (
                    self._allowed_for(run, other.covers)
                    or (command and self._rules(run, command).allowed_by())
                )
            ):
                self._decide(other, "allowed-by-rule", replace(other, patterns=()))

    def withdraw_all(self, run_id: str) -> None:
        """Withdraws a run's open requests, when its turn ends or is steered."""
        if self._waiting:
            for approval in self._journal.unfinished(Approval, skip=("detail",)):
                if approval.run == run_id:
                    self._withdraw(approval.id)

    def _allowed_for(self, run: Run, covers: str) -> bool:
        return any(earlier.covers == covers for earlier in self._answers_for(run))

    def _answers_for(self, run: Run | None) -> Iterator[Approval]:
        """What was allowed for the whole run. A revision inherits that, a fork does not."""
        while run:
            earlier = self._journal.tagged(Approval, run.id, skip=("detail",))
            yield from (each for each in earlier if each.state == "allowed-for-run")
            run = self._journal.get(Run, run.continues or "", skip=BULKY_FIELDS)

    def _rules(self, run: Run, command: str) -> CommandRules:
        for_run = (pattern for answer in self._answers_for(run) for pattern in answer.patterns)
        return CommandRules(self._home, self._journal, run, command, for_run)

    def _holds_no_secret(self, texts: Sequence[str]) -> bool:
        return all(self._journal.masker.mask(text) == text for text in texts)

    def _withdraw(self, approval_id: str) -> None:
        if approval_id in self._waiting and (approval := self._journal.get(Approval, approval_id)):
            self._decide(approval, "withdrawn")

    def _decide(
        self, approval: Approval, state: ApprovalState, changed: Approval | None = None
    ) -> None:
        # Record the decision before the child gets it.
        changed = replace(changed or approval, state=state)
        self._journal.change(f"approval.{state}", approval, changed)
        answered = self._waiting.pop(approval.id)
        if not answered.done():
            answered.set_result(state)

    def _covers(self, run: Run, proposal: ApprovalRequest) -> str | None:
        """What "allow for this run" would extend to. None is never extended."""
        folder = Path(run.folder)
        if proposal.always_ask or not all(self._is_plain(folder, path) for path in proposal.paths):
            return None
        if proposal.kind == "command":
            return _COMMANDS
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
