"""A bare Textual app that shows a file whenever watchfiles says that it changed."""

import sys
from pathlib import Path

from textual.app import App
from textual.widgets import Static
from watchfiles import awatch

FILE = Path(sys.argv[1])


class View(App):
    def compose(self):
        yield Static("watching")

    def on_mount(self):
        self.run_worker(self.follow())

    async def follow(self):
        async for _ in awatch(FILE, debounce=1, step=10):
            self.query_one(Static).update(FILE.read_text())


View().run()
