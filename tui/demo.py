"""`routedeck demo`: the real console and engine, on a throwaway home with stand-in agents."""

import contextlib
import shutil
import tempfile
import threading
from collections.abc import Mapping
from pathlib import Path

from textual import events

from routedeck.bridges.demo.stage import play_opening, set_stage
from routedeck.core.problems import Problem
from routedeck.tui.console.launch import launch
from routedeck.tui.console.operating import OperatorConsole
from routedeck.tui.display.text import Line, Span
from routedeck.tui.seats import Operator

_THINGS_TO_TRY = """\
d  delegate; set Data to confidential to be refused
a  attest a route, and that work goes through
r  review; pick atlas to see "not independent"
Evidence lasts two minutes here, so watch it expire."""


class DemoConsole(OperatorConsole):
    _touched = False

    def identity(self) -> list[Line]:
        return [[Span("demo: the agents are scripted stand-ins", "warn")]]

    def on_mount(self) -> None:
        threading.Thread(target=self._play, daemon=True).start()

    async def on_event(self, event: events.Event) -> None:
        self._touched |= isinstance(event, events.Key | events.MouseDown)
        await super().on_event(event)

    def _play(self) -> None:
        try:
            play_opening(
                self.operator.client, self.folder, lambda name: self.call_later(self._show, name)
            )
        except Problem as problem:
            self.call_later(self.report, problem)
        else:
            self.call_later(
                self.notify, _THINGS_TO_TRY, title="Your turn", timeout=12, markup=False
            )

    def _show(self, record_id: str) -> None:
        """Leads the eye, until the user takes over."""
        if not self._touched:
            self.reveal(record_id)


def run_demo(env: Mapping[str, str]) -> int:
    folder = Path(tempfile.mkdtemp(prefix="routedeck-demo-")).resolve()
    demo_env, project = set_stage(folder)
    needed = {name: env[name] for name in ("LANG", "LD_LIBRARY_PATH", "PYTHONPATH") if name in env}
    seat = Operator(demo_env | needed)

    def clean_up() -> None:
        with contextlib.suppress(Problem):
            seat.client.shut_down()
        shutil.rmtree(folder, ignore_errors=True)

    return launch(seat, lambda: DemoConsole(seat, project), clean_up)
