"""`RunSpec`: all that the creator of a run decides about it."""

from typing import Any

from msgspec import Struct

from routedeck.core.base.clock import now
from routedeck.core.base.structs import replace
from routedeck.core.engine.access.caller import Caller
from routedeck.core.model.backend import Image
from routedeck.core.model.records.runs import ReviewedState, Routing, Run, RunKind
from routedeck.core.model.usage import Budget
from routedeck.core.model.verdicts import Check
from routedeck.core.routing.route_query import RouteQuery, on_route
from routedeck.core.routing.selector import Selection


class RunSpec(Struct, frozen=True, kw_only=True):
    """The input of `Dispatcher.launch`. A field means what the field of `Run` means."""

    id: str
    kind: RunKind
    plan_only: bool = False
    # The task
    prompt: str
    excerpt: str | None = None
    """The text to take the excerpt from, if that is not the prompt."""
    intent: str | None = None
    objective: str | None = None
    acceptance: tuple[str, ...] = ()
    role: str | None = None
    persona: str | None = None
    schema: dict[str, Any] | None = None
    images: tuple[Image, ...] = ()
    masks_allowed: bool = False
    # Limits and routing
    max_rounds: int = 1
    budget: Budget = Budget()
    levels: int | None = None
    """None allows as many levels of children as the caller can give."""
    avoid_provider: str | None = None
    routing: Routing | None = None
    """Recorded in place of the selector's reasons."""
    # Lineage
    under: str | None = None
    continues: Run | None = None
    forked_from: str | None = None
    forked_at: int = 0
    review: str | None = None
    subject: str | None = None
    fixes: str | None = None
    repairs: tuple[str, str] | None = None
    batch: str | None = None
    race: str | None = None
    trial: str | None = None
    workflow: str | None = None
    """None takes the plan of the caller's run, if any."""
    merges_into: str | None = None
    steered_by_agent: bool = False
    # Folder and checks
    worktree: str | None = None
    checkout: str | None = None
    check_commands: tuple[str, ...] | None = None
    setup_commands: tuple[str, ...] = ()
    # What a reviewer is shown
    checks: tuple[Check, ...] = ()
    seen: ReviewedState | None = None

    def new_run(self, choice: RouteQuery, selection: Selection, caller: Caller) -> Run:
        """Builds the run's record, on the selected route. It has no excerpt yet."""
        chosen = selection.chosen()
        if earlier := self.continues:
            # A route that was limited when the session began may be first again by now.
            same = (one for one in selection.usable if one.route.id == earlier.route.id)
            chosen = next(same, chosen)
        run = Run(
            id=self.id,
            kind=self.kind,
            state="PLANNED" if self.plan_only else "QUEUED",
            created_at=now(),
            task=choice.requirements.task,
            scope=choice.scope,
            route=chosen.route,
            evidence_id="",
            routing=self.routing or replace(selection.routing, avoid=self.avoid_provider),
            prompt=self.prompt,
            pending=(self.prompt,),
            intent=self.intent,
            objective=self.objective,
            acceptance=self.acceptance,
            role=self.role,
            persona=self.persona,
            schema=self.schema,
            images=tuple(image.media_type for image in self.images),
            masks_allowed=self.masks_allowed,
            max_rounds=self.max_rounds,
            on_limit=choice.on_limit,
            untouched=True,
            budget=self.budget.or_else(choice.catalog.config.budgets.run),
            levels=caller.levels_for_child(choice.catalog.limits.max_depth, self.levels),
            parent=caller.run and caller.run.id,
            origin=caller.origin,
            under=self.under,
            forked_from=self.forked_from,
            forked_at=self.forked_at,
            review=self.review,
            subject=self.subject,
            fixes=self.fixes,
            repairs=self.repairs,
            batch=self.batch,
            race=self.race,
            trial=self.trial,
            workflow=self.workflow or (caller.run and caller.run.workflow),
            merges_into=self.merges_into,
            steered_by_agent=self.steered_by_agent,
            worktree=self.worktree,
            checkout=self.checkout,
            check_commands=self.check_commands,
            setup_commands=self.setup_commands,
            checks=self.checks,
            seen=self.seen,
        )
        return on_route(_continuing(run, earlier) if earlier else run, chosen)


def _continuing(run: Run, earlier: Run) -> Run:
    """The run with the session and the changes of the one that it continues."""
    return replace(
        run,
        continues=earlier.id,
        thread=earlier.thread_id,
        session_id=earlier.session_id if run.route.id == earlier.route.id else None,
        handovers=tuple(replace(handover, turn=0) for handover in earlier.handovers),
        untouched=earlier.untouched,
        merges_into=earlier.merges_into,
        steered_by_agent=run.steered_by_agent or bool(run.workflow and earlier.steered_by_agent),
        files=earlier.files,
        changed_files=earlier.changed_files,
        diff=earlier.diff,
        snapshot=earlier.snapshot,
        ignored=earlier.ignored,
    )
