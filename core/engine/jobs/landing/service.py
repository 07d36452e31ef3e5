"""Validates a request to land. From a child or an MCP client it waits for the operator."""

import asyncio
from collections import defaultdict
from pathlib import Path
from typing import Any

from routedeck.core.base.errors import BadInput, Refusal
from routedeck.core.base.fixes import Fix, OptionValue
from routedeck.core.base.structs import replace
from routedeck.core.changes.git.command import Git, required_root
from routedeck.core.changes.git.environment import git_variables
from routedeck.core.changes.landing.branch import checkout_of, choose_target
from routedeck.core.engine.access.caller import Caller
from routedeck.core.engine.common.questions import put_question
from routedeck.core.engine.jobs.job import JobServices
from routedeck.core.engine.jobs.landing.entry import Entry
from routedeck.core.engine.jobs.landing.pull_request import remote_for
from routedeck.core.engine.jobs.landing.queue import Destination, LandingQueue, queue_of
from routedeck.core.engine.jobs.landing.rivals import rival_refusal
from routedeck.core.engine.jobs.race.choice import check_one_of_each_race
from routedeck.core.engine.jobs.review.service import ReviewService
from routedeck.core.journal.repairs import first_run_to_land, original_of, repair_of
from routedeck.core.model.records.decisions import LandTerms, Question
from routedeck.core.model.requests import Land
from routedeck.core.rules.actions import refusal
from routedeck.core.rules.commit_message import default_message
from routedeck.core.rules.turn_outcome import CANCELLED
from routedeck.core.text.masks import has_mask


class LandingService:
    def __init__(self, services: JobServices, reviews: ReviewService) -> None:
        self._services, self._reviews, self._journal = services, reviews, services.journal
        self._locks: defaultdict[Path, asyncio.Lock] = defaultdict(asyncio.Lock)

    async def land(self, request: Land, caller: Caller) -> dict[str, Any]:
        if not caller.is_operator:
            return self._ask_operator(request.terms, caller)
        queue = await self._start(request.terms, caller)
        try:
            await queue.finished(caller.notify)
        except asyncio.CancelledError:
            if not request.outlives_client:
                await asyncio.shield(queue.interrupt(CANCELLED))
            raise
        return queue.result

    async def approve(self, question: Question, caller: Caller) -> dict[str, Any]:
        """Starts the landing that was asked for. The runs' rows show how it ends."""
        assert question.landing
        await self._start(question.landing, caller)
        question = self._journal.require(Question, question.id)
        answered = replace(question, state="answered", answer="allowed")
        self._journal.change("question.answered", question, answered)
        hint = str(Fix("wait", question.about))
        return {"id": question.id, "state": "allowed", "hint": hint}

    async def _start(self, terms: LandTerms, caller: Caller) -> LandingQueue:
        entries = self._entries(terms)
        folders = [entry.run.scope.cwd for entry in entries if not entry.problem]

        def destination() -> Destination:
            root, *others = {required_root(Path(folder), caller.env) for folder in set(folders)}
            if others:
                message = "These runs belong to different repositories."
                raise BadInput("INVALID_INPUT", message, "Land each repository's runs separately.")
            git = Git.at_root(root, git_variables(caller.env))
            target = choose_target(git, terms.onto, terms.new_branch)
            checkout_of(git, target)
            remote = remote_for(git, target, caller.env) if terms.pr else None
            return Destination(root, target, remote, self._locks[root])

        to = await asyncio.to_thread(destination)
        queue = LandingQueue(
            self._services, self._reviews, self._entries(terms), to, caller, force=terms.force
        )
        self._services.jobs.start(queue)
        return queue

    def _entries(self, terms: LandTerms) -> list[Entry]:
        """One for each thread. Refuses if none of them can land."""
        entries: dict[str, Entry] = {}
        for name in terms.ids:
            runs = self._services.runs
            run = runs.find(
                self._journal.latest_of_thread(runs.find(self._journal.changes_named(name)))
            )
            typed = terms.messages.get(name)
            if typed is not None:
                self._check_message(typed)
            message = typed or default_message(first_run_to_land(self._journal, run))
            run = repair_of(self._journal, run) or run
            entry = Entry(name, run, message.strip(), original=original_of(self._journal, run))
            entry = entries.setdefault(entry.runs[0].thread_id, entry)
            if any(queue_of(self._services.jobs, one) for one in entry.runs):
                entry.hold(Refusal("RUN_CHANGED", f"{name} is landing already.", Fix("wait", name)))
            elif refused := refusal(run, "land") or rival_refusal(self._services, entry.runs[0]):
                entry.hold(refused)
        check_one_of_each_race(entry.runs[0] for entry in entries.values() if not entry.problem)
        if unknown := terms.messages.keys() - {*terms.ids}:
            raise BadInput(
                "INVALID_INPUT", f"There is a message for {min(unknown)}, but no such id."
            )
        problems = [entry.problem for entry in entries.values() if entry.problem]
        if len(problems) == len(entries):
            raise problems[0]
        return list(entries.values())

    def _check_message(self, message: str) -> None:
        if not message.strip() or "\0" in message:
            raise BadInput("INVALID_INPUT", "The commit message is empty, or is not text.")
        if has_mask(self._journal.masker.mask(message)):
            hint = "Reword it: it would stay in git's history."
            raise BadInput(
                "INVALID_INPUT", "The commit message holds a secret or a [REDACTED:…] mark.", hint
            )

    def _ask_operator(self, terms: LandTerms, caller: Caller) -> dict[str, Any]:
        entries = self._entries(terms)
        for entry in entries:
            caller.check_scope(replace(entry.run.scope, permission="readonly"))
        options = {"onto": terms.onto, "branch": terms.branch, "pr": terms.pr, "force": terms.force}
        given: dict[str, OptionValue] = {name: value for name, value in options.items() if value}
        command = str(Fix("land", None, given)) + "".join(f" {entry.name}" for entry in entries)
        asker = caller.run.id if caller.run else str(caller.origin or "A child")
        text = "\n\n".join([f"{asker} asks for: {command}", *terms.messages.values()])
        question = put_question(self._journal, entries[0].run.id, "land", text, landing=terms)
        hint = "Only the operator can land. The request waits for their approval."
        return {"id": question.id, "state": "requested", "hint": hint}
