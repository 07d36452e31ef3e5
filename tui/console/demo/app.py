"""The demo's console: the operator's, on a temporary home, with a caption on each screen."""

import contextlib
import os
import secrets
import shutil
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from textual import events
from textual.app import ComposeResult
from textual.screen import Screen
from textual.widget import AwaitMount
from textual.worker import Worker

from routedeck.bridges.demo.cues import Cues
from routedeck.bridges.demo.setup import create_demo, environment
from routedeck.core.base.errors import Problem
from routedeck.tui.console.demo.caption import Caption, Step
from routedeck.tui.console.demo.tour import Tour
from routedeck.tui.console.launch import launch
from routedeck.tui.console.operator_app import OperatorConsole
from routedeck.tui.display.layout.text import Paragraph, paragraphs
from routedeck.tui.services.context import OperatorContext

_WELCOME = """\
The engine, the git repository and its tests are real. The four agents are scripted and reach no \
model. Everything is deleted when you quit."""
_FINISHED = "Your turn: i reads the change, L lands it, d gives a task, q quits."
_TAKEN_OVER = "Your turn. The work goes on: ? lists the keys, and q leaves a screen or quits."
_INPUT = (events.Key, events.Paste, events.MouseDown, events.MouseScrollUp, events.MouseScrollDown)


class DemoConsole(OperatorConsole):
    def __init__(self, context: OperatorContext, project: Path, pace: float) -> None:
        super().__init__(context, project)
        self._pace = pace
        self._caption: tuple[Step | None, str] = "probe", ""
        self._playing: tuple[Tour, Worker[None]] | None = None

    def welcome(self) -> Sequence[Paragraph]:
        return paragraphs(_WELCOME)

    def on_mount(self) -> None:
        tour = Tour(self, Cues(self.folder.parent), self._pace, self._tell)
        self._playing = tour, self.run_worker(self._play(tour))

    def compose(self) -> ComposeResult:
        yield from super().compose()
        yield Caption(*self._caption)

    def _get_screen(self, screen: Screen[Any] | str) -> tuple[Screen[Any], AwaitMount]:
        """Textual calls this for each screen that is pushed."""
        if isinstance(screen, Screen):
            screen.compose_add_child(Caption(*self._caption))
        return super()._get_screen(screen)

    async def on_event(self, event: events.Event) -> None:
        if self._playing and isinstance(event, _INPUT):
            self._playing[1].cancel()
            self._give_way(_TAKEN_OVER)
            # On a screen that the tour opened, it would otherwise only close that screen.
            if isinstance(event, events.Key) and self.keymap.action_of(event.key, None) == "quit":
                return self.exit()
        return await super().on_event(event)

    async def _play(self, tour: Tour) -> None:
        try:
            await tour.play()
        except Problem as problem:
            self.report(problem)
            self._give_way(_TAKEN_OVER)
        else:
            self._give_way(_FINISHED)

    def _give_way(self, text: str) -> None:
        if self._playing:
            self._playing[0].give_way()
        self._playing = None
        self._tell(None, text)

    def _tell(self, step: Step | None, text: str) -> None:
        self._caption = step, text
        for screen in self.screen_stack:
            for caption in screen.query(Caption):
                caption.show(step, text)


def run_demo(env: Mapping[str, str], pace: float) -> int:
    # Only named here: it is made once signals are caught, so that none can leave it behind.
    folder = Path(tempfile.gettempdir()).resolve() / f"routedeck-demo-{secrets.token_hex(6)}"
    context = OperatorContext(environment(folder, env))

    def clean_up() -> None:
        with contextlib.suppress(Problem):
            context.client.shut_down()
        shutil.rmtree(folder, ignore_errors=True)

    def make() -> DemoConsole:
        project = create_demo(folder, context.env, pace)
        _leave_users_git(context.env)
        return DemoConsole(context, project, pace)

    return launch(context, make, clean_up)


def _leave_users_git(env: Mapping[str, str]) -> None:
    """Keep the user's git settings from the console's own git calls. The project becomes ~/shop."""
    for name in [name for name in os.environ if name.startswith(("GIT_", "XDG_CONFIG_"))]:
        del os.environ[name]
    os.environ.update({name: env[name] for name in env if name.startswith(("GIT_", "HOME"))})
