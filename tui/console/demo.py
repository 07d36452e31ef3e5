"""`routedeck demo`: the real console and engine, on a temporary home with scripted agents."""

import contextlib
import os
import secrets
import shutil
import tempfile
import threading
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path

from textual import events

from routedeck.bridges.demo.plan import play_plan
from routedeck.bridges.demo.setup import create_demo, environment, play_opening
from routedeck.core.base.errors import Problem
from routedeck.tui.console.launch import launch
from routedeck.tui.console.operator_app import OperatorConsole
from routedeck.tui.display.layout.text import Line, Paragraph, Span, paragraphs
from routedeck.tui.services.context import OperatorContext

_THINGS_TO_TRY = """\
n  answer the child that asks
d  delegate confidential work
a  attest atlas, so that it may
o  go from a child to its evidence
w  see who worked when
?  list every key
Evidence lasts two minutes here."""
_OPENING = """\
The engine, the probes and the journal are real. The four agents are scripted and reach no model.

The routes are being probed, and two of them will not pass. Then one agent fixes a sample shop, \
and another reviews its work until it is right. Last, a plan is adapted while it runs.

Take over whenever you like. Everything is deleted when you quit."""


class DemoConsole(OperatorConsole):
    _touched = False

    def identity(self) -> tuple[Line, Line]:
        return [Span("demo: the agents are scripted stand-ins", "warn")], []

    def welcome(self) -> Sequence[Paragraph]:
        return paragraphs(_OPENING)

    def on_mount(self) -> None:
        threading.Thread(target=self._play, daemon=True).start()

    async def on_event(self, event: events.Event) -> None:
        self._touched |= isinstance(event, events.Key | events.MouseDown)
        await super().on_event(event)

    def _play(self) -> None:
        try:
            for play in (play_opening, play_plan):
                play(self.operator.client, self.folder, partial(self.call_later, self._show))
        except Problem as problem:
            self.call_later(self.report, problem)
        else:
            self.call_later(
                self.notify, _THINGS_TO_TRY, title="Your turn", timeout=12, markup=False
            )

    def _show(self, record_id: str) -> None:
        """Select the record that the demo is at, until the user takes over."""
        if not self._touched:
            self.reveal(record_id)


def run_demo(env: Mapping[str, str]) -> int:
    # Only named here: it is made once signals are caught, so that none can leave it behind.
    folder = Path(tempfile.gettempdir()).resolve() / f"routedeck-demo-{secrets.token_hex(6)}"
    context = OperatorContext(environment(folder, env))

    def clean_up() -> None:
        with contextlib.suppress(Problem):
            context.client.shut_down()
        shutil.rmtree(folder, ignore_errors=True)

    def make() -> DemoConsole:
        project = create_demo(folder, context.env)
        os.environ["HOME"] = str(folder)  # so that the project reads as ~/shop
        return DemoConsole(context, project)

    return launch(context, make, clean_up)
