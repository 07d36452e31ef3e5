"""Gets a review the results of its checks, and keeps them on the run for later reviews."""

from collections.abc import Sequence

from routedeck.core.base.structs import replace
from routedeck.core.engine.access.caller import Caller
from routedeck.core.engine.runs.checks import could_start, start_failure
from routedeck.core.engine.runs.registry import RunRegistry
from routedeck.core.engine.runs.turn_end import with_problem
from routedeck.core.model.records.runs import Run
from routedeck.core.model.verdicts import Check


async def check_for_review(
    runs: RunRegistry,
    review_id: str,
    subject: Run,
    commands: Sequence[str],
    typed: Sequence[str],
    caller: Caller,
    just_ran: bool,
) -> Sequence[Check]:
    """Runs the due checks. Raises if one cannot start or is denied, before a reviewer is paid."""
    reuse = runs.checks.reusable(subject, just_ran=just_ran)
    known = {check.command for check in reuse}
    due = [command for command in commands if command not in known]
    untyped = [command for command in due if command not in typed]
    await runs.checks.require_approval(subject, "checks", untyped, caller)
    # What a check writes outside a copy must not end up in another writer's diff.
    in_a_copy = subject.snapshot and not subject.live_worktree
    folder = await runs.lock_for(subject, caller) if due and not in_a_copy else None
    with runs.scheduler.claim(review_id, "", (), folder) as granted:
        await granted.wait()
        results = await runs.checks.run_checks(
            subject, commands, caller, lambda shown: caller.notify(f"Checking: {shown}"), reuse
        )
    for check in results.checks:
        if not could_start(check):
            raise start_failure(check, subject.thread_id)
    # Recorded only now, so that a mistyped check does not stay with the run.
    run = replace(results.added_to(runs.find(subject.id)), check_commands=tuple(commands))
    if subject.state == "COMPLETED":
        run = with_problem(run, None)  # It said why its checks were cut short.
    runs.update("run.checked", run)
    return results.checks
