"""Makes a queue's commits in the stage, with the user's hooks, and runs the checks on them."""

import shlex
from collections.abc import Sequence
from pathlib import Path

from msgspec import UNSET

from routedeck.core.base.errors import Problem, Refusal
from routedeck.core.base.structs import replace
from routedeck.core.changes.landing.stage import Commit, Stage, Staged
from routedeck.core.changes.snapshots.edits import Steps
from routedeck.core.changes.snapshots.state import StateStore
from routedeck.core.engine.access.caller import Caller
from routedeck.core.engine.common.uninterrupted import in_thread
from routedeck.core.engine.jobs.job import JobServices
from routedeck.core.engine.jobs.landing.entry import Entry
from routedeck.core.model.records.runs import Run
from routedeck.core.model.verdicts import Check
from routedeck.core.rules.commit_message import with_trailers

_SHOWN_LINES = 12


class CommitBuilder:
    def __init__(self, services: JobServices, stage: Stage, caller: Caller) -> None:
        self._services, self._stage, self._caller = services, stage, caller

    async def commit(self, entry: Entry, parent: str) -> Commit:
        """Commits a run's change on `parent`, which the stage holds. Raises if it cannot."""
        stage = self._stage
        staged = await in_thread(stage.add, self._work_of(entry.run), parent)
        message = with_trailers(entry.message, entry.authors, entry.reviewers, entry.verdict)
        file = stage.root / ".git/LANDING_MESSAGE"
        file.write_text(self._services.journal.masker.mask(message), errors="replace")
        result = await self._git_commit(entry, file)
        if not result.passed and await in_thread(self._restage_rewritten, staged):
            # A formatter under pre-commit fails once it has rewritten a file.
            result = await self._git_commit(entry, file)
        if not result.passed:
            message = f"`git commit` {result.outcome}.\n{last_lines(result)}".strip()
            hint = "Fix your commit hook, git identity or signing key, then land again."
            raise Refusal("COMMIT_FAILED", message, hint)
        return await in_thread(stage.committed, staged)

    async def taking_out(self, run: Run) -> Steps:
        """The edits that remove a run's change from the user's files."""
        return await in_thread(self._stage.taking_out, self._work_of(run))

    async def first_failure(
        self, entries: Sequence[Entry], commit: str
    ) -> tuple[Check, Entry] | None:
        """Runs each of these runs' checks once on the stage's commit, after their setup."""
        checked = [entry for entry in entries if entry.checks]
        setup = {(e.run.scope.cwd, command): e for e in checked for command in e.setup}
        checks = {(e.run.scope.cwd, command): e for e in checked for command in e.checks}
        for (_, command), entry in setup.items():
            if not (result := await self._run(command, entry)).passed:
                return result, entry
        if setup:
            await in_thread(self._stage.put_back, commit)
        before = await in_thread(self._stage.modified) if checks else set()
        for (_, command), entry in checks.items():
            result = await self._run(command, entry)
            rewrote = sorted(await in_thread(self._stage.modified) - before)[:_SHOWN_LINES]
            names = tuple(name.decode(errors="replace") for name in rewrote)
            if not (result := replace(result, rewrote=names or UNSET)).passed:
                return result, entry
        return None

    async def passes(self, command: str, entry: Entry, commit: str) -> bool:
        """Whether one of a run's commands passes on a commit."""
        await in_thread(self._stage.reset, commit)
        alone = Entry(entry.name, entry.run, "", checks=(command,), setup=entry.setup)
        try:
            return not await self.first_failure([alone], commit)
        except Problem:
            return False

    async def _run(self, command: str, entry: Entry) -> Check:
        self._caller.notify(f"Checking: {self._services.journal.masker.mask(command)}")
        folder = await in_thread(self._stage.prepare_checks, [command], Path(entry.run.scope.cwd))
        return await self._services.runs.checks.run_in(folder, command, entry.run, self._caller)

    async def _git_commit(self, entry: Entry, message: Path) -> Check:
        command = f"git commit --quiet --cleanup=whitespace --file {shlex.quote(str(message))}"
        checks = self._services.runs.checks
        return await checks.run_in(self._stage.root, command, entry.run, self._caller)

    def _work_of(self, run: Run) -> StateStore:
        return StateStore(self._services.home.changes_folder(run.thread_id), self._stage.env)

    def _restage_rewritten(self, staged: Staged) -> bool:
        rewritten = self._stage.modified() & staged.edits.keys()
        self._stage.restage(rewritten)
        return bool(rewritten)


def last_lines(check: Check) -> str:
    return "\n".join(check.output.strip().split("\n")[-_SHOWN_LINES:])
