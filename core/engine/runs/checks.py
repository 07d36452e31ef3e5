"""Runs a project's checks and setup on a run's work, for a writer's worker and for a review."""

import asyncio
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Literal, NamedTuple

from msgspec import UNSET

from routedeck.core.base.clock import now
from routedeck.core.base.errors import BadInput, Problem
from routedeck.core.base.fixes import Fix, Hint, option
from routedeck.core.base.home import Home
from routedeck.core.base.structs import replace
from routedeck.core.changes.checkout import Checkout, environment_in
from routedeck.core.changes.environments.relocation import as_if_copied
from routedeck.core.config.project_file import checkout_top
from routedeck.core.engine.access.approvals import Approvals
from routedeck.core.engine.access.caller import Caller
from routedeck.core.engine.runs.checkouts import Checkouts
from routedeck.core.engine.runs.diff_recorder import DiffRecorder
from routedeck.core.engine.runs.shell_commands import Place, run_command, why_cannot_start
from routedeck.core.engine.sessions.process_tracker import ProcessTracker
from routedeck.core.journal.project_settings import Project
from routedeck.core.journal.reader import BULKY_FIELDS, TranscriptChunk
from routedeck.core.journal.writer import JournalWriter
from routedeck.core.model.records.reviews import Review
from routedeck.core.model.records.runs import Run
from routedeck.core.model.verdicts import Check
from routedeck.core.rules.readiness import other_check
from routedeck.core.text.masks import with_mask_note

Purpose = Literal["checks", "setup"]
_NOT_STARTED = (126, 127)
"""The shell's exit statuses for a command that is not executable, and for one that is not found."""
_SHOWN_LINES, _SHOWN_FILES = 20, 5


class CheckResults(NamedTuple):
    checks: tuple[Check, ...]
    content: str | None
    """The snapshot that they ran on. None outside a git repository."""

    def added_to(self, run: Run) -> Run:
        passed = all(check.passed for check in self.checks)
        run = replace(run, checks=self.checks, checked_content=self.content)
        return replace(run, check_state="passed" if passed else "failed")


def with_checks_due(run: Run) -> Run:
    """The run without its results, for when its files may differ from those that were checked."""
    return replace(run, checks=(), check_state="unfinished", checked_content=None)


def validate_checks(commands: Sequence[str], caller: Caller) -> None:
    """Refuse checks that a request names, if they are empty or the caller may not choose them."""
    if not all(map(str.strip, commands)):
        raise BadInput("INVALID_INPUT", "A check is empty, and so could never fail.")
    caller.check_operator("choose checks")


def could_start(check: Check) -> bool:
    return check.status not in _NOT_STARTED


def start_failure(check: Check, run_id: str) -> Problem:
    said = check.output.strip().rpartition("\n")[2] or f"It {check.outcome}."
    return Problem(
        "CHECK_CANNOT_START",
        f"The check `{check.command}` cannot start: {said}",
        Hint.of("Install what it needs, or name another: ", other_check(run_id)),
    )


def failure_report(checks: Sequence[Check]) -> str:
    """Describes the failed checks for a follow-up, since the writer has not seen them."""
    report = "\n\n".join(
        f"After your last turn, the check `{check.command}` {check.outcome}:\n{check.output}"
        for check in checks
        if not check.passed
    )
    return report and f"\n\n{with_mask_note(report)}"


class CheckRunner:
    def __init__(
        self,
        home: Home,
        journal: JournalWriter,
        tracker: ProcessTracker,
        approvals: Approvals,
        diffs: DiffRecorder,
        checkouts: Checkouts,
        operator_env: Callable[[Caller], Mapping[str, str]],
    ) -> None:
        self._home, self._tracker, self._approvals = home, tracker, approvals
        self._journal, self._diffs, self._checkouts = journal, diffs, checkouts
        self._operator_env = operator_env

    def commands_of(
        self,
        record: Run | Review,
        field: Literal["check_commands", "setup_commands", "checks"],
        caller: Caller,
        typed: Sequence[str] = (),
    ) -> tuple[str, ...]:
        """Returns a record's commands unmasked. Every stored command is read through here.

        A lost original is taken from the commands that were typed again, or from the project.
        """
        masker = self._journal.masker
        run = record if isinstance(record, Run) else self._journal.require(Run, record.subject)
        if field == "setup_commands":
            hint = Hint("The project's setup has changed. Start a new run.")
        else:
            hint = Hint.of("Name the check again: ", other_check(run.thread_id))
        if masker.is_gone(record, field):
            project = Project(caller.catalog().config, self._home, self._journal, run.scope.cwd)
            known = project.commands("setup" if field == "setup_commands" else "check")
            masker.recover(record, field, (*typed, *known), hint=hint)
        return getattr(masker.restore(record, field, hint=hint), field) or ()

    async def _place(self, folder: Path, caller: Caller) -> Place:
        env = await asyncio.to_thread(environment_in, folder, self._operator_env(caller))
        return Place(folder, env)

    async def require_startable(self, commands: Sequence[str], folder: str, caller: Caller) -> None:
        """Refuse a check that is known not to start. None of them is run."""
        if not commands:
            return
        place = await self._place(Path(folder), caller)
        if top := checkout_top(place.folder):
            place = Place(place.folder, await asyncio.to_thread(as_if_copied, top, place.env))
        for command in commands:
            if why := await asyncio.to_thread(why_cannot_start, command, place):
                message = f"The check `{command}` cannot start: {why}"
                hint = Hint.of(
                    "Install what it needs, name another with ",
                    option("check"),
                    ", or give ",
                    option("no_check"),
                    ".",
                )
                raise BadInput("CHECK_CANNOT_START", message, hint)

    async def require_approval(
        self, run: Run, purpose: Purpose, commands: Sequence[str], caller: Caller
    ) -> None:
        """Wait for the operator if an agent ordered the work, since these run what it wrote."""
        by_agent = run.directed_by_agent or not caller.is_operator
        if not (commands and by_agent):
            return
        if not await self._approvals.ask_to_run(run, purpose, commands):
            raise Problem(f"{purpose.upper()}_DENIED", f"The operator did not allow its {purpose}.")

    def reusable(self, run: Run, *, just_ran: bool) -> list[Check]:
        """The run's recorded results that need not be repeated.

        An earlier failure is repeated, since its cause may have been outside the files.
        """
        # Two commands may differ only in a secret, so a masked one matches none.
        checks: Sequence[Check] = self._journal.masker.kept(run, "checks") or run.checks
        if just_ran:
            return list(checks)
        if not run.checked_content or run.checked_content != run.snapshot:
            return []
        return [check for check in checks if check.passed]

    async def run_checks(
        self,
        run: Run,
        commands: Sequence[str],
        caller: Caller,
        on_start: Callable[[str], None],
        reuse: Sequence[Check] = (),
    ) -> CheckResults:
        """Run, on the run's snapshot, every command that has no result in `reuse`."""
        known = {check.command: check for check in reuse}
        results = {command: known.get(command) for command in commands}
        if not (due := [command for command, result in results.items() if result is None]):
            return CheckResults(tuple(filter(None, results.values())), run.snapshot)
        async with self._checkouts.retain(run.thread_id):
            if run.live_worktree:
                # Edits made while the checks waited must not be taken for the checks' output.
                await self._diffs.refresh(run, caller)
                latest = self._journal.require(Run, run.id)
                if latest.snapshot != run.snapshot:
                    run, due = latest, list(results)
            checkout = await self._checkout_for(run, due, caller, on_start)
            results |= await self._run_round(run, due, checkout, caller, on_start)
            rewrote = any(result and result.rewrote for result in results.values())
            if rewrote and checkout and checkout.is_worktree:
                # A check such as a formatter changed the diff, so the new diff must pass too.
                results |= await self._run_round(run, commands, checkout, caller, on_start)
        snapshot = self._journal.require(Run, run.id, skip=BULKY_FIELDS).snapshot
        return CheckResults(tuple(filter(None, results.values())), snapshot)

    async def run_setup(self, run: Run, caller: Caller, on_start: Callable[[str], None]) -> None:
        """Prepare a new worktree. Raises at the first command that fails."""
        checkout = Checkout(self._home.changes_folder(run.thread_id), caller.env)
        commands = self.commands_of(run, "setup_commands", caller)
        await self._set_up(run, commands, checkout, caller, on_start)
        checks = self.commands_of(run, "check_commands", caller)
        await self.require_startable(checks, run.folder, caller)

    async def run_in(self, folder: Path, command: str, run: Run, caller: Caller) -> Check:
        """Run one command for a run in a folder of any copy."""
        return await self.run_for(run.thread_id, folder, command, caller)

    async def run_for(self, owner: str, folder: Path, command: str, caller: Caller) -> Check:
        """The same for any work, by its id."""
        return await self._run(command, owner, await self._place(folder, caller), caller)

    async def _checkout_for(
        self, run: Run, commands: Sequence[str], caller: Caller, on_start: Callable[[str], None]
    ) -> Checkout | None:
        env = self._operator_env(caller)
        checkout, is_new = await self._checkouts.prepare(run, env, dependencies=True)
        if checkout is None:
            return None
        try:
            if is_new:
                project = Project(caller.catalog().config, self._home, self._journal, run.scope.cwd)
                await self._set_up(run, project.commands("setup"), checkout, caller, on_start)
            folder = Path(run.scope.cwd)
            await asyncio.to_thread(checkout.check_isolated, self._files(run), commands, folder)
        except BaseException:
            self._checkouts.invalidate(run)
            raise
        return checkout

    async def _run_round(
        self,
        run: Run,
        commands: Sequence[str],
        checkout: Checkout | None,
        caller: Caller,
        on_start: Callable[[str], None],
    ) -> dict[str, Check]:
        folder = checkout.place_of(Path(run.scope.cwd)) if checkout else Path(run.folder)
        place, results = await self._place(folder, caller), {}
        try:
            for command in commands:
                on_start(command)
                results[command] = await self._run(command, run.thread_id, place, caller)
        finally:
            rewrote = await asyncio.shield(self._rewritten(run, checkout, caller))
        return {name: replace(result, rewrote=rewrote or UNSET) for name, result in results.items()}

    async def _rewritten(
        self, run: Run, checkout: Checkout | None, caller: Caller
    ) -> tuple[str, ...]:
        """The files of the snapshot that the checks have changed."""
        if not checkout:
            return ()
        names, kept = await asyncio.to_thread(checkout.after_checks)
        self._announce(run, caller, "Files that appeared during the checks were moved", kept)
        if not names:
            return ()
        if checkout.is_worktree:
            await self._diffs.refresh(run, caller)
        else:
            self._checkouts.invalidate(run)
        return tuple(names[:_SHOWN_LINES])

    async def _set_up(
        self,
        run: Run,
        commands: Sequence[str],
        checkout: Checkout,
        caller: Caller,
        on_start: Callable[[str], None],
    ) -> None:
        if not commands:
            return
        await self.require_approval(run, "setup", commands, caller)
        if checkout.is_worktree:
            # Edits made while it waited must not be taken for the setup's output.
            await self._diffs.refresh(run, caller)
        place = await self._place(checkout.place_of(Path(run.scope.cwd)), caller)
        try:
            for command in commands:
                on_start(command)
                result = await self._run(command, run.thread_id, place, caller)
                if not result.passed:
                    raise _setup_failure(result, run)
        finally:
            kept = await asyncio.to_thread(checkout.accept_setup)
            self._announce(run, caller, "What the setup changed was put back, and is kept", kept)

    def _announce(self, run: Run, caller: Caller, what: str, kept: Sequence[str]) -> None:
        """Names the files that went to `kept`, in the transcript and to whoever waits."""
        if kept:
            more = f" and {len(kept) - _SHOWN_FILES} more" if kept[_SHOWN_FILES:] else ""
            text = f"{what}: {', '.join(kept[:_SHOWN_FILES])}{more}"
            self._journal.append([TranscriptChunk(run.id, run.turns, now(), "note", text)])
            caller.notify(self._journal.masker.mask(text))

    def _files(self, run: Run) -> Sequence[str]:
        """Its changed files, with the original of a path that was masked."""
        return self._journal.masker.kept(run, "files") or run.files

    async def _run(self, command: str, owner: str, place: Place, caller: Caller) -> Check:
        host = self._tracker.host(self._home.child_folder(owner), None, None)
        secrets = self._journal.masker.secrets
        seconds = caller.catalog().limits.check_seconds
        try:
            status, output = await run_command(command, place, host, secrets, seconds)
        finally:
            await asyncio.shield(host.end())
        return Check(status=status, command=command, output=output)


def _setup_failure(result: Check, run: Run) -> Problem:
    last_lines = result.output.strip().split("\n")[-_SHOWN_LINES:]
    message = "\n".join([f"The setup `{result.command}` {result.outcome}.", *last_lines]).strip()
    hint = Hint.of("Fix it and delegate again. To remove this worktree: ", Fix("discard", run.id))
    return Problem("SETUP_FAILED", message, hint if run.live_worktree else None)
