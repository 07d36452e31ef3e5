"""The demo's story. It sends an operator's requests, and tells only what the record shows."""

import asyncio
from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar

from routedeck.bridges.demo import setup
from routedeck.bridges.demo.cues import Cues
from routedeck.core.base.errors import Problem
from routedeck.core.model.records.status import ACTIVE
from routedeck.core.model.requests import Request
from routedeck.core.views.rows import RaceRow, ReviewRow, RunRow
from routedeck.tui.console.background import run_in_thread
from routedeck.tui.console.demo.caption import Step
from routedeck.tui.console.dialogs.land import LandDialog
from routedeck.tui.console.operator_app import OperatorConsole
from routedeck.tui.console.pages.diff import DiffScreen

_Row = TypeVar("_Row", RaceRow, ReviewRow, RunRow)


class Tour:
    def __init__(
        self, console: OperatorConsole, cues: Cues, pace: float, tell: Callable[[Step, str], None]
    ) -> None:
        self._console, self._views = console, console.views
        self._cues, self._pace, self._tell = cues, pace, tell
        self._race = setup.race_request(console.folder)
        self._race_was_sent = False
        self._changed = asyncio.Event()
        console.rows_changed.subscribe(console, lambda _: self._changed.set(), immediate=True)

    async def play(self) -> None:
        await self._probe()
        await self._run_race()
        await self._review()
        await self._revise()
        await self._land()
        await self._limit()

    def give_way(self) -> None:
        """Let the work go on unguided. The race still starts, so that there is work to explore."""
        self._cues.give_all()
        if not self._race_was_sent:
            self._console.ask(self._race)

    async def _probe(self) -> None:
        self._tell("probe", "Each agent must first pass a probe: one real tool call.")
        await asyncio.gather(self._pause(3), self._request(setup.PROBE))
        if [route.id for route in self._views.routes() if route.state == "failed"] != ["dune"]:
            raise _off_script()
        self._tell("probe", "dune is logged out, so it gets no work.")
        self._select_route("dune")
        await self._pause(3)

    async def _run_race(self) -> None:
        self._race_was_sent = True
        await self._request(self._race)
        self._tell("race", "One task goes to two agents, each in its own git worktree.")
        await self._open(self._attempt(), "race")
        await self._pause(4)
        await self._until(lambda: all(map(self._awaits_verdict, self._attempts())))
        if [run.check_state for run in self._attempts()] != ["passed", "failed"]:
            raise _off_script()
        self._tell("race", "Both say that they are done, but birch has broken a test.")
        await self._pause(5)

    async def _review(self) -> None:
        self._tell("review", "cedar, from a third provider, reviews the changes.")
        self._cues.give("review")
        await self._pause(2)
        await self._until(lambda: self._attempt().kind == "revise")
        self._tell("review", "In atlas's change it finds a bug that the tests missed.")
        await self._open(self._attempt(), "diff")
        if isinstance(diff := self._console.screen, DiffScreen):
            diff.do_next_finding()
        await self._pause(5)

    async def _revise(self) -> None:
        self._tell("revise", "The finding goes back to atlas, in the same session.")
        self._cues.give("revise")
        await self._pause(2)
        await self._until(lambda: self._attempt().check_state == "passed")
        self._tell("revise", "atlas has added a guard and a test. cedar reviews again.")
        await self._pause(3)
        self._cues.give("review-again")
        await self._until(lambda: self._race_row().best, lambda: self._race_row().status in ACTIVE)
        self._tell("revise", "atlas wins the race: its tests pass, and the reviewer agrees.")
        await self._open(self._attempt(), "race")
        await self._pause(4)

    async def _land(self) -> None:
        self._tell("land", "Landing commits the change, once the tests pass on your branch.")
        await self._open(self._attempt(), "land")
        await self._pause(4)
        if not isinstance(dialog := self._console.screen, LandDialog):
            raise _off_script()
        dialog.action_close()
        await self._request(dialog.request())
        if not (commit := self._attempt().commit):
            raise _off_script()
        self._tell("land", f"It is on main, as commit {commit[:7]}.")
        self._console.refresh_panes()
        await self._pause(3)

    async def _limit(self) -> None:
        started = await self._request(setup.limited_request(self._console.folder))
        run = partial(self._find, RunRow, started["run"])
        self._tell("limit", "The next task goes to atlas, your first choice.")
        await self._open(run())
        await self._pause(3)
        self._cues.give("limit")
        await self._until(lambda: run().route == "birch", lambda: run().status in ACTIVE)
        self._tell("limit", "atlas has used up its quota, so the task moves to birch.")
        self._select_route("atlas")
        await self._pause(4)
        self._tell("limit", "birch's change is tested and reviewed like any other.")
        await self._open(run())
        await self._pause(3)
        review = partial(self._find, ReviewRow, started["id"])
        await self._until(
            lambda: run().review_state == "verified", lambda: review().status in ACTIVE
        )

    async def _pause(self, seconds: float) -> None:
        """Leave time to read. Even without a pause, the screen is painted."""
        await self._painted()
        await asyncio.sleep(seconds * self._pace)

    async def _open(self, run: RunRow, action: str | None = None) -> None:
        """Select a run on the panes, and open a screen on it."""
        console = self._console
        with console.batch_update():  # The panes would flash between two screens.
            while len(console.screen_stack) > 1:
                await asyncio.shield(console.pop_screen())
            console.reveal(run.id)
            if action:
                console.run_named_action(action)
        await self._painted()

    def _select_route(self, name: str) -> None:
        self._console.history.point_at(self._views.find(name))
        self._console.refresh_panes()

    async def _painted(self) -> None:
        # Twice: a widget may not have told the screen of its change before the first refresh.
        for _ in range(2):
            painted = asyncio.Event()
            self._console.screen.call_after_refresh(painted.set)
            await painted.wait()

    async def _request(self, request: Request) -> dict[str, Any]:
        answers = asyncio.Queue[dict[str, Any] | Problem]()
        work = partial(self._console.operator.client.request, request)
        run_in_thread(
            self._console, work, on_done=answers.put_nowait, on_problem=answers.put_nowait
        )
        if isinstance(answer := await answers.get(), Problem):
            raise answer
        return answer

    async def _until(
        self, reached: Callable[[], object], goes_on: Callable[[], bool] | None = None
    ) -> None:
        """Wait for a state of the record, while the work goes on: by default, both attempts."""
        while True:
            self._changed.clear()
            with self._views.consistent():
                if reached():
                    break
                if not (goes_on or self._both_go_on)():
                    raise _off_script()
            await self._changed.wait()
        self._console.refresh_panes()

    def _both_go_on(self) -> bool:
        """The race's own status cannot tell: an attempt that waits for a cue keeps it going."""
        return all(
            run.status in (*ACTIVE, "done") and run.review_state in (None, "under-review")
            for run in self._attempts()
        )

    def _awaits_verdict(self, run: RunRow) -> bool:
        review = self._views.review_of(run)
        return bool(review and self._views.current_step(review))

    def _find(self, kind: type[_Row], name: str) -> _Row:
        if not isinstance(row := self._views.find_work(name), kind):
            raise _off_script()
        return row

    def _race_row(self) -> RaceRow:
        return self._find(RaceRow, setup.RACE_ID)

    def _attempts(self) -> list[RunRow]:
        return [attempt.run for attempt in self._race_row().attempts]

    def _attempt(self) -> RunRow:
        """The latest revision of atlas's attempt."""
        return self._attempts()[0]


def _off_script() -> Problem:
    message = "The tour has stopped, because a step did not end as it should."
    return Problem("DEMO_FAILED", message, "Select the route or the child to see why.")
