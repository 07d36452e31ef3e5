"""Turns a run into a row, and into the row's detail."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal

from msgspec.structs import replace

from routedeck.core.base.errors import Problem
from routedeck.core.base.home import Home
from routedeck.core.journal.reader import BULKY_FIELDS, JournalReader
from routedeck.core.journal.review_state import latest_review, review_state
from routedeck.core.journal.trial_results import solved_by
from routedeck.core.model.records.decisions import Approval
from routedeck.core.model.records.plans import Workflow
from routedeck.core.model.records.routes import Evidence
from routedeck.core.model.records.runs import Run
from routedeck.core.model.records.status import ACTIVE, RETRYING, Status, status_of
from routedeck.core.rules.actions import Action, offered_actions
from routedeck.core.rules.at_limit import awaits_engine
from routedeck.core.rules.evidence import validity
from routedeck.core.rules.turn_outcome import SETTING_UP
from routedeck.core.text.json_in_text import json_in
from routedeck.core.views.rows import Detail, RunRow

_Link = Literal["sound", "superseded", "missing"]
_COSTLY_USD = 1
_WITHOUT_ENGINE = "It was waiting for a limit to reset, and continues once an engine runs."
_AT_A_LIMIT = {
    "RUNNING": "It is paused by a short rate limit. The wait does not count against its deadline.",
    "QUEUED": "It continues when the limit resets. Other runs go ahead meanwhile.",
    "PLANNED": "A usage limit stopped it. It can continue at the reset, or on another route.",
}


class EvidenceLinks:
    """Tells whether a run's evidence is still on record and the latest. Caches each answer."""

    def __init__(self, journal: JournalReader, now: int) -> None:
        self._journal, self._now = journal, now
        self._links: dict[str, _Link] = {}

    def of(self, evidence_id: str) -> _Link:
        if evidence_id not in self._links:
            self._links[evidence_id] = self._look_up(evidence_id)
        return self._links[evidence_id]

    def _look_up(self, evidence_id: str) -> _Link:
        evidence = self._journal.get(Evidence, evidence_id)
        if evidence is None or validity(evidence, self._now) == "altered":
            return "missing"
        latest = self._journal.latest_evidence(evidence.fingerprint)
        return "sound" if latest == evidence else "superseded"


def run_row(
    run: Run,
    place: str,
    journal: JournalReader,
    home: Home,
    links: EvidenceLinks,
    *,
    engine_alive: bool,
    warm: bool,
    now: int,
) -> RunRow:
    heard_at, tool, target = run.started_at or run.created_at, "", ""
    retrying = None
    if run.state == "RUNNING":
        query = "SELECT at, kind, substr(text, 1, 200) FROM pieces WHERE run = ? ORDER BY id DESC"
        for heard_at, kind, text in journal.database.execute(f"{query} LIMIT 1", [run.id]):  # noqa: B007
            if kind == "tool":
                tool, _, target = text.partition(" ")
            elif engine_alive and kind == "note" and text.startswith(RETRYING):
                retrying = text.removeprefix(RETRYING)
    status, known_by = status_of(run, engine_alive=engine_alive, silent_ms=now - heard_at)
    if retrying:
        known_by = "A request to its model failed, and is being sent again."
    limit = run.limit if status in ACTIVE else None
    if limit and run.active and limit.until <= now:
        limit = None
    if limit:
        status = "working" if status == "quiet" else status
        known_by = _WITHOUT_ENGINE if awaits_engine(run) else _AT_A_LIMIT[run.state]
    if engine_alive and (run.check_state == "running" or run.reason == SETTING_UP):
        status, known_by = "working", "The engine is running the project's commands."
    if status in ("working", "quiet", "queued") and run.scope.writes:
        for asked in journal.select(Approval, "open AND tag = ? LIMIT 1", [run.id]):
            status, known_by = (
                "waiting",
                "It waits for your approval. The wait does not count against its deadline.",
            )
            tool, target = asked.tool, asked.detail[:200]
    if run.kind == "merged":
        status, known_by = _status_of_merged(run, journal, engine_alive)
    last, review = run, None
    if run.kind not in ("review", "compact"):
        # Its id stands for its latest revision, which has the worktree, checks and review.
        if (name := journal.latest_of_thread(run)) != run.id:
            last = journal.require(Run, name, skip=BULKY_FIELDS)
        review = latest_review(journal, last)
    if not engine_alive and last.commit and last.fate != "landed" and _has_landed(last):
        run, last = replace(run, fate="landed"), replace(last, fate="landed")
    landed = last if last.fate == "landed" else None
    held = last.held_back if last.fate in (None, "applied") and not last.active else None
    fate = last.fate if run.live_worktree and run.scope.writes else run.fate
    checks, verdict = last.check_state, review_state(journal, home, review)
    if not engine_alive:
        checks = "unfinished" if checks == "running" else checks
        verdict = "not-verified" if verdict == "under-review" else verdict
    plan_is_running = run.kind == "merged" and status == "working"
    latest = last if engine_alive or not last.landing else replace(last, landing=False)
    return RunRow(
        id=run.id,
        source="local",
        key=f"run/{run.id}",
        place=place,
        kind=run.kind,
        state=run.state,
        status=status,
        known_by=known_by,
        reason=run.reason,
        intent=run.intent,
        excerpt=run.excerpt,
        role=run.role or run.task.role,
        session=_session(run, warm=warm and engine_alive),
        route=run.route.id or None,
        backend=run.route.backend or None,
        provider=run.route.provider,
        model=run.route.model,
        effort=run.route.effort,
        stand_in=run.route.stand_in,
        permission=run.scope.permission,
        cwd=run.scope.cwd,
        evidence_id=run.evidence_id or None,
        evidence_link=links.of(run.evidence_id) if run.evidence_id else None,
        batch=run.batch,
        race=run.race,
        trial=run.trial,
        solved=solved_by(journal, run) if run.trial else None,
        changed_files=run.changed_files,
        ignored=run.ignored,
        worktree=None if fate else run.worktree,
        fate=fate,
        landing=engine_alive and (run.landing or last.landing),
        commit=landed and landed.commit,
        branch=landed and landed.branch,
        pull_request=last.pull_request,
        held_back=held if held and held.snapshot == last.snapshot else None,
        check_state=checks,
        review_state=verdict,
        last_review=review.id if review else None,
        forgotten=run.forgotten,
        actions=() if plan_is_running else _actions(latest, journal),
        warnings=tuple(_warnings(run)),
        parent=run.under,
        via=str(run.origin) if run.origin else None,
        depth=place.count("\x01"),
        work_of=run.workflow if run.kind == "merged" else None,
        turns=run.turns,
        tool=tool or None,
        tool_target=target or None,
        retrying=retrying,
        limit=limit,
        earlier_routes=tuple(dict.fromkeys(one.route.id for one in run.handovers)),
        usage=run.usage,
        created_at=run.created_at,
        started_at=run.started_at,
        heard_at=run.finished_at or heard_at,
        finished_at=run.finished_at,
    )


def _status_of_merged(work: Run, journal: JournalReader, engine_alive: bool) -> tuple[Status, str]:
    from routedeck.core.plans.merged_work import is_complete

    plan = journal.require(Workflow, work.workflow)
    if plan.active and engine_alive and work.live_worktree:
        return "working", "The engine is running its plan."
    if is_complete(journal, work):
        return "done", "Every stage of its plan has finished."
    return "partial", "Its plan has stages that have not finished."


def _actions(run: Run, journal: JournalReader) -> tuple[Action, ...]:
    """Return what the run offers. A row's run is read without its output, so look that up."""
    query = "SELECT instr(contents, '\"output\"') FROM records WHERE kind = 'run' AND id = ?"
    if not (run.output or run.changed_files) and journal.value(query, [run.id]):
        run = replace(run, output="…")
    if run.attached_to and not _is_attached(run):
        run = replace(run, attached_to=None)  # The engine detaches it before the next request.
    return offered_actions(run)


def _has_landed(run: Run) -> bool:
    """Asks git, for a run whose engine died as it moved the branch."""
    from routedeck.core.changes.git.environment import git_variables
    from routedeck.core.changes.landing.branch import is_on_branch

    with suppress(Problem):
        folder, env = Path(run.scope.cwd), git_variables(None)
        return is_on_branch(folder, env, run.commit or "", run.branch or "")
    return False


def _is_attached(run: Run) -> bool:
    from routedeck.core.base.process_id import ProcessId

    return bool(run.attached_to and ProcessId(*run.attached_to).find())


def _warnings(run: Run) -> Iterator[str]:
    if run.usage and not run.budget and (run.usage.cost_usd or 0) > _COSTLY_USD:
        yield f"It has cost more than ${_COSTLY_USD}, and has no budget."
    if run.usage and run.budget and not run.usage.complete:
        yield "Its backend reports only some usage, and late, so it may be past its budget."
    if run.unobserved:
        yield "Someone used its session in the agent's own interface. That was not recorded."


def _session(run: Run, *, warm: bool) -> Literal["warm", "released", "attached"] | None:
    if run.attached_to and _is_attached(run):
        return "attached"
    return "warm" if warm else "released" if run.turns else None


def run_detail(run: Run) -> Detail:
    facts: dict[str, Any] = {
        "routed_by": run.routing.routed_by,
        "pool": run.routing.pool,
        "pool_reason": run.routing.reason,
        "grounds": run.routing.grounds,
        "why": run.routing.why,
        "data_class": run.task.data_class,
        "attestation_ids": run.attestation_ids,
        "tools": None if run.scope.tools is None else sorted(run.scope.tools),
        "served_model": run.served_model,
        "session_id": run.session_id,
        "reconnects": run.reconnects,
        "unobserved": run.unobserved,
        "forked_from": run.forked_from,
        "passed_over": run.routing.passed_over,
        "standby": run.routing.standby,
        "failovers": run.failovers,
        "independent": run.avoided_provider,
        "budget": run.budget or None,
        "decision": run.decision,
        "thread": run.thread_id,
        "continues": run.continues,
        "workflow": run.workflow,
        "review": run.review,
        "subject": run.subject,
        "checked_content": run.checked_content,
    }
    names: tuple[str, ...] = (
        "prompt",
        "objective",
        "persona",
        "output",
        "verdict",
        "message",
        "hint",
        "fix",
    )
    names += ("acceptance", "files", "diff", "decision_note", "checks", "check_commands")
    texts = {name: getattr(run, name) for name in names}
    if run.schema and run.state == "COMPLETED":
        texts["structured_output"] = json_in(run.output)
    return Detail(facts=facts, texts=texts)
