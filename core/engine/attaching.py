"""Hands a run's session to the agent's own interface, and records the time that went unobserved."""

import asyncio
from dataclasses import replace
from typing import Any

from routedeck.core.backend import Attachable, Resume
from routedeck.core.clock import now
from routedeck.core.engine.callers import TOKEN_VARIABLE, Caller
from routedeck.core.engine.continuity import spec_of
from routedeck.core.engine.conversation import Conversations
from routedeck.core.engine.runs import Runs
from routedeck.core.engine.tracker import SessionHost
from routedeck.core.journal.reader import Piece
from routedeck.core.journal.writer import Journal
from routedeck.core.problems import Refusal
from routedeck.core.records import Run


async def attach(
    journal: Journal, runs: Runs, conversations: Conversations, run_id: str, caller: Caller
) -> dict[str, Any]:
    caller.check_operator("take over a session")
    if not caller.at_terminal:
        raise Refusal("TERMINAL_REQUIRED", "The agent's own interface needs a terminal.")
    choice = await runs.requalify(
        runs.open_for_work(_at_rest(runs.free(run_id))), caller, caller, probe=True
    )
    settings = choice.catalog.backends[choice.routes[0].backend]
    backend = await asyncio.to_thread(conversations.wiring.backend_for, settings)

    run = runs.open_for_work(_at_rest(runs.free(run_id)))
    if not isinstance(backend, Attachable) or run.session_id is None:
        message = f"{run.id} has no session in an agent with an interface of its own."
        raise Refusal("ATTACH_UNSUPPORTED", message, f'routedeck send {run.id} "…"')
    # No session has this token, so whatever the agent asks of routedeck is held to read-only.
    spec = spec_of(run, {**caller.env, TOKEN_VARIABLE: "attached"})
    host = SessionHost(
        conversations.tracker, conversations.home.child_folder(run.thread_id), run.id
    )
    handover = backend.hand_over(replace(spec, resume=Resume(run.session_id, ())), host)
    with runs.reserved(run.id):
        await runs.release(run)
    with journal.transaction():
        note = "The operator took the session over. What was said and done there is not on record."
        journal.append([Piece(run.id, 0, now(), "note", note)])
        unobserved = (*run.unobserved, (now(), None))
        journal.change(
            "run.attached",
            run,
            attached_to=caller.process,
            unobserved=unobserved,
            seal=journal.seal_of(run),
        )
    return {"argv": list(handover.argv), "env": dict(handover.env), "cwd": run.folder, "id": run.id}


def _at_rest(run: Run) -> Run:
    if run.active:
        message = f"{run.id} is working."
        raise Refusal("RUN_IS_ACTIVE", message, f"routedeck wait {run.id}, or cancel it")
    return run
