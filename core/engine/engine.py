"""Dispatches each request to its handler. The socket is in `server.py`."""

import asyncio
import contextlib
import os
import sqlite3
from functools import partial
from typing import Any, assert_never

from msgspec.structs import asdict

from routedeck.core import VERSION
from routedeck.core.base.errors import BadInput, Problem, Refusal
from routedeck.core.base.fixes import Fix, Hint
from routedeck.core.base.home import Home
from routedeck.core.config.load import read_config
from routedeck.core.config.settings import Config
from routedeck.core.engine.access import attestations, dismissals
from routedeck.core.engine.access import trust as trusting
from routedeck.core.engine.access.approvals import Approvals, check_answer
from routedeck.core.engine.access.caller import Caller
from routedeck.core.engine.access.mcp_policy import admit
from routedeck.core.engine.access.named_ids import with_full_ids
from routedeck.core.engine.common.dependencies import EngineDependencies
from routedeck.core.engine.common.questions import close_questions, open_question
from routedeck.core.engine.handlers.attach import AttachHandler
from routedeck.core.engine.handlers.changes import discard_race, dispose, reconcile, refresh
from routedeck.core.engine.handlers.clean import Cleaner
from routedeck.core.engine.handlers.forget import forget
from routedeck.core.engine.handlers.recovery import recover_lost_work, resume_waits, waits_cut_off
from routedeck.core.engine.handlers.wait import WaitHandler
from routedeck.core.engine.jobs.batch import start_batch
from routedeck.core.engine.jobs.job import JobServices
from routedeck.core.engine.jobs.landing.queue import queue_of
from routedeck.core.engine.jobs.landing.recovery import recover_landings
from routedeck.core.engine.jobs.landing.service import LandingService
from routedeck.core.engine.jobs.plan.service import PlanService
from routedeck.core.engine.jobs.race.choice import compare
from routedeck.core.engine.jobs.race.start import start_race
from routedeck.core.engine.jobs.review.fix import start_fix
from routedeck.core.engine.jobs.review.service import ReviewService
from routedeck.core.engine.jobs.trial.service import TrialService
from routedeck.core.engine.probing.prober import Prober
from routedeck.core.engine.runs.dispatcher import Dispatcher
from routedeck.core.engine.runs.registry import RunRegistry
from routedeck.core.engine.sessions.managed_session import SessionFactory
from routedeck.core.engine.sessions.process_tracker import ProcessTracker
from routedeck.core.journal.project_settings import UntrustedFile
from routedeck.core.journal.writer import JournalWriter
from routedeck.core.model import requests
from routedeck.core.model.records.batches import Batch
from routedeck.core.model.records.decisions import Approval, Dismissal, Trust
from routedeck.core.model.records.plans import Workflow
from routedeck.core.model.records.races import Race
from routedeck.core.model.records.reviews import Review
from routedeck.core.model.records.routes import Attestation
from routedeck.core.model.records.runs import Run
from routedeck.core.model.records.trials import Trial
from routedeck.core.rules.turn_outcome import CANCELLED, ENGINE_STOPPED


class Engine:
    def __init__(self, home: Home, dependencies: EngineDependencies) -> None:
        self.journal = JournalWriter(home)
        self.tracker = ProcessTracker(self.journal)
        self._sessions = SessionFactory(home, dependencies, self.tracker)
        self._prober = Prober(self.journal, self._sessions)
        self._approvals = Approvals(self.journal, home, lambda: self._waiters.notify())
        self._runs = RunRegistry(
            self.journal, self._sessions, self._approvals, self.tracker, self._prober
        )
        self._dispatcher = Dispatcher(home, self.journal, self._prober, self._runs)
        self._home, self._dependencies = home, dependencies
        self._config_stamp: object = None
        self._cut_waits: list[str] = []
        self._services = JobServices(
            home,
            self.journal,
            self._prober,
            self._runs,
            self._dispatcher,
            self._sessions,
            self._runs.budget_guard,
            self._runs.diffs,
        )
        self._jobs = self._services.jobs
        self._reviews = ReviewService(self._services)
        self._plans = PlanService(self._services, self._reviews)
        self._landings = LandingService(self._services, self._reviews)
        self._trials = TrialService(self._services, self._reviews)
        self._attachments = AttachHandler(self._services)
        self._waiters: WaitHandler = WaitHandler(self._services)
        self.journal.on_commit = self._waiters.notify
        self.journal.on_full = self._stop_turns
        self.open_files = self._runs.open_files

    def recover(self) -> None:
        """Closes what the previous engine left unfinished. Call it before the first request."""
        # End the processes first, so that none outlives its run's record.
        self.tracker.end_orphans()
        recover_landings(self.journal, self._home)
        with self.journal.transaction():
            recover_lost_work(self.journal, self._home)
            self.tracker.take_over()
        self._cut_waits = waits_cut_off(self.journal)

    @property
    def working(self) -> bool:
        # The next engine takes over a wait for a reset.
        workers = self._runs.workers.values()
        turns = any(worker.task and not worker.limits.waiting for worker in workers)
        return turns or bool(self._jobs or self._prober.running)

    @property
    def idle(self) -> bool:
        """Whether nothing runs or queues, and no warm session waits for a follow-up."""
        sessions = self._runs.workers or self._attachments.held or self._sessions.closing
        return not (
            self.working or sessions or self.journal.pending_writes or self._runs.diffs.pending
        )

    async def handle(self, request: requests.AnyRequest, caller: Caller) -> dict[str, Any]:
        self.journal.masker.learn(caller.env, trusted=caller.is_operator)
        try:
            return await self._handle(request, caller)
        except UntrustedFile as refusal:
            if caller.is_operator:
                raise
            raise trusting.ask_operator(self.journal, refusal, caller) from None

    async def _handle(self, request: requests.AnyRequest, caller: Caller) -> dict[str, Any]:
        await self._attachments.catch_up()
        request = with_full_ids(request, caller, self.journal)
        admit(request, caller, self.journal, self._home)
        if isinstance(request, requests.NewWork | requests.Dispose | requests.Clean):
            self.journal.pending_writes.flush()
        if isinstance(request, requests.NewWork):
            self.journal.reserve.secure()
        if isinstance(request, requests.NewWork | requests.Attest):
            self._take_config(caller)
        if self._cut_waits and caller.is_operator and not isinstance(request, requests.Stop):
            # A broken config only puts this off.
            with contextlib.suppress(Problem), self.journal.transaction():
                self._set_caps(caller.catalog().config)
                # A request about one of them decides for that one.
                named = None if isinstance(request, requests.Wait) else getattr(request, "id", None)
                self._cut_waits = resume_waits(self._services, self._cut_waits, caller, but=named)
        match request:
            case requests.Qualify():
                self._services.budget_guard.check_day(caller.catalog())
                evidence = await self._prober.qualify(request, caller)
                return {"evidence_ids": [item.id for item in evidence]}
            case requests.Attest():
                attestation = attestations.attest(self.journal, request, caller)
                return {"id": attestation.id, "state": attestation.state}
            case requests.TrustProject():
                return trusting.trust(self.journal, self._home, request, caller)
            case requests.Revoke():
                return attestations.revoke(self.journal, request, caller)
            case requests.Forget():
                return await forget(self._services, request, caller)
            case requests.Answer():
                return await self._answer(request, caller)
            case requests.Delegate(race=requests.RaceTerms()):
                race = await start_race(self._services, self._reviews, request, caller)
                return {"id": race.id, "attempts": race.attempts}
            case requests.Compare():
                return await compare(self._services, request, caller)
            case requests.Delegate() | requests.Fork():
                if terms := self._reviews.terms_for(request, caller):
                    review = await self._reviews.of_new_run(request, terms, caller)
                    return {"id": review.id, "run": review.subject}
                prepared = await self._dispatcher.prepare(request, caller)
                return _accepted(await self._dispatcher.start(prepared))
            case requests.Send():
                (admit_send := partial(self._admit_send, request))()
                return _accepted(await self._dispatcher.send(request, caller, admit_send))
            case requests.Attach():
                self._reviews.not_under_review(request.id)
                return await self._attachments.attach(request.id, caller)
            case requests.Detach():
                caller.check_operator("hand a session back")
                return {"id": await self._attachments.detach(request.id)}
            case requests.Resume():
                return _accepted(await self._dispatcher.resume(request, caller))
            case requests.StartReview():
                return {"id": self._reviews.of_run(request, caller).id}
            case requests.ReviewExternal():
                read = self._dependencies.read_answer
                return {"id": (await self._reviews.of_external(request, read, caller)).id}
            case requests.ReviewChanges():
                review, reused = await self._reviews.of_changes(request, caller)
                return {"id": review.id, "reused": reused}
            case requests.FixFindings():
                review = await start_fix(self._services, self._reviews, request, caller)
                return {"id": review.id, "run": review.subject}
            case requests.Dismiss():
                made = await dismissals.dismiss(self.journal, self._home, request, caller)
                return {"id": made.id, "finding": made.finding, "state": made.state}
            case requests.Clarify():
                return {"id": self._clarify(request, caller).id}
            case requests.StartBatch():
                return {"id": start_batch(self._services, request, caller).id}
            case requests.StartTrial():
                return await self._trials.start(request, caller)
            case requests.CreatePlan() | requests.AdaptPlan() | requests.CompletePlan():
                return self._plans.edit(request, caller)
            case requests.RunPlan():
                return await self._plans.run(request, caller)
            case requests.DecideStage():
                return self._plans.decide(request, caller)
            case requests.Dispose(how="discard") if self.journal.type_of(request.id) is Race:
                find = self._reviews.not_under_review
                return await discard_race(self._services, find, request, caller)
            case requests.Dispose():
                run = self._reviews.not_under_review(request.id)
                return await dispose(self._services, run, request, caller)
            case requests.Land():
                return await self._landings.land(request, caller)
            case requests.Refresh():
                await refresh(
                    self._services, run := self._reviews.not_under_review(request.id), caller
                )
                return {"id": run.id}
            case requests.Clean():
                cleaner = Cleaner(self._services, request, caller, self._reviews.not_under_review)
                return await cleaner.clean()
            case requests.Reconcile():
                run = self._reviews.not_under_review(request.id)
                return {"id": (await reconcile(self._services, run, request, caller)).id}
            case requests.Wait():
                return {"ended": await self._waiters.wait(request, caller)}
            case requests.Cancel():
                await self._cancel(request.id, caller)
                return {"id": request.id}
            case requests.AskReach():
                return asdict(caller.reach(caller.catalog()))
            case requests.ReachHost():
                caller.check_operator("reach another host")
                return {}
            case requests.Status():
                return self._status()
            case requests.Stop():
                caller.check_operator("stop the engine")
                return self._status()
        assert_never(request)

    async def shutdown(self) -> None:
        """Interrupt all work and end every process."""
        stops = [job.interrupt(ENGINE_STOPPED) for job in self._jobs.values()]
        stops += (
            self._runs.cancel(worker.run, ENGINE_STOPPED) for worker in self._runs.workers.values()
        )
        probes = list(self._prober.running.values())
        for probe in probes:
            probe.cancel()
        await asyncio.gather(*stops, *probes, return_exceptions=True)
        await self._runs.diffs.shutdown()
        for worker in list(self._runs.workers.values()):
            worker.shutdown()
        await asyncio.gather(*self._sessions.closing, return_exceptions=True)

    def tick(self) -> None:
        """Periodic housekeeping: retries failed writes, expires originals, rereads the caps."""
        with contextlib.suppress(sqlite3.Error):
            self.journal.pending_writes.flush()
        busy = {name for name, worker in self._runs.workers.items() if worker.task}
        self.journal.masker.trim(spare=busy | self._jobs.keys())
        self._notice_config()

    def _admit_send(self, request: requests.Send) -> None:
        """Refuses a run under review, unless it steers or hands over an author not yet done."""
        if not ((request.now or request.route) and self._runs.get_available(request.id).active):
            self._reviews.not_under_review(request.id)

    def _stop_turns(self, why: Problem) -> None:
        """Stops all turns, because the disk is full and their work could not be recorded."""
        for worker in self._runs.workers.values():
            if worker.turn:
                worker.stop(why)

    def _notice_config(self) -> None:
        """Applies changed concurrency caps without waiting for a request."""
        with contextlib.suppress(OSError, Problem):
            stamp, self._config_stamp = self._config_stamp, self._home.config.stat().st_mtime_ns
            if stamp != self._config_stamp:
                self._set_caps(read_config(self._home.config))

    def _set_caps(self, config: Config) -> None:
        caps = {name: backend.max_concurrent for name, backend in config.backends.items()}
        self._runs.scheduler.set_caps(config.limits.max_concurrent, caps)

    async def _answer(self, request: requests.Answer, caller: Caller) -> dict[str, Any]:
        caller.check_operator("answer a request")
        check_answer(self.journal.find(request.id), request)
        if question := open_question(self.journal, request.id):
            if question.landing and request.allow:
                return await self._landings.approve(question, caller)
            if question.kind == "limit" and request.allow:
                await self._dispatcher.resume(requests.Resume(id=question.about), caller)
                return {"id": question.id, "state": "answered"}
            if question.kind == "trial":
                return await self._trials.answer(question, caller, allow=request.allow)
            if question.kind in ("gate", "retry"):
                return self._plans.answer(question, allow=request.allow)
            if request.allow:
                fix = Fix(
                    "answer" if question.kind == "clarification" else "reconcile", question.about
                )
                raise Refusal(
                    "NOT_AN_APPROVAL", "That request cannot be answered with yes or no.", fix
                )
            close_questions(self.journal, question.about, None, only=question.kind)
            return {"id": question.id, "state": "dismissed"}
        state: str
        match waiting := self.journal.find(request.id):
            case Trust(state="requested"):
                state = trusting.answer(self.journal, waiting, caller, allow=request.allow).state
            case Dismissal(state="requested"):
                state = dismissals.answer(self.journal, waiting, allow=request.allow).state
            case Approval(state="requested"):
                return self._approvals.answer(waiting, request)
            case Attestation(state="requested"):
                state = attestations.answer(self.journal, waiting, request, caller).state
            case _:
                raise _not_waiting(self.journal, request.id)
        return {"id": request.id, "state": state}

    def _clarify(self, request: requests.Clarify, caller: Caller) -> Review:
        caller.check_operator("answer a question")
        question = open_question(self.journal, request.id)
        if question is None or question.kind != "clarification":
            raise _not_waiting(self.journal, request.id)
        return self._reviews.resume(question, request.answer, caller)

    def _take_config(self, caller: Caller) -> None:
        catalog = caller.catalog()
        self._set_caps(catalog.config)
        # An MCP client drops the keys by which routes are discovered.
        if not caller.is_child and not (caller.origin and catalog.discovered):
            self._prober.record_routes(catalog)

    async def _cancel(self, record_id: str, caller: Caller) -> None:
        record = self._services.find(record_id)
        above = self._runs.ancestors(record.parent)
        if isinstance(record, Workflow):
            caller.check_operator("stop a plan")
        if caller.is_child and not (caller.run and caller.run.id in above):
            caller.check_operator("cancel work that it did not ask for")
        if isinstance(record, Run) and (queue := queue_of(self._jobs, record)):
            caller.check_operator("stop a landing")
            await queue.interrupt(CANCELLED)
        if isinstance(record, Run):
            await self._runs.cancel(record)
        elif job := self._jobs.get(record.id):
            await job.interrupt(CANCELLED)
        elif isinstance(record, Trial):
            self._trials.withdraw(record)
        elif isinstance(record, Batch):  # Its runs go on waiting for a reset after a restart.
            for name in record.runs.values():
                await self._runs.cancel(self._runs.find(name))

    def _status(self) -> dict[str, Any]:
        workers = self._runs.workers.values()
        return {
            "running": True,
            "pid": os.getpid(),
            "version": VERSION,
            "working": sum(worker.run.state == "RUNNING" for worker in workers),
            "queued": sum(worker.run.state == "QUEUED" for worker in workers),
            "warm": sum(worker.session.warm and not worker.run.active for worker in workers),
            "reviews": len(self.journal.unfinished(Review)),
            "probes": len(self._prober.running),
        }


def _not_waiting(journal: JournalWriter, name: str) -> Problem:
    hint = Hint.of("`", Fix("requests"), "` lists those that are.")
    kind = Refusal if journal.type_of(name) else BadInput
    return kind("UNKNOWN_REQUEST", f'No request "{name}" is waiting.', hint)


def _accepted(run: Run) -> dict[str, Any]:
    return {"id": run.id, "turn": run.turns + len(run.pending)}
