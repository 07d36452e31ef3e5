"""What `scores` prints, kept up to date."""

from routedeck.core.config.load import read_config
from routedeck.core.routing.scores import scores_in
from routedeck.tui.console.background import run_in_thread
from routedeck.tui.console.host import ConsoleHost
from routedeck.tui.console.pages.page import PageScreen
from routedeck.tui.display.details import problem_notes
from routedeck.tui.display.layout.text import Paragraph, Span, paragraphs
from routedeck.tui.display.scores import describe_scores
from routedeck.tui.services.context import absolute

_REFRESH_SECONDS = 2


class ScoresPage(PageScreen):
    def __init__(self, console: ConsoleHost) -> None:
        super().__init__()
        self._host = console
        self._version: object = None
        self._reading = False

    def on_mount(self) -> None:
        self.set_title([Span("Scores", "accent")])
        self.body.show(paragraphs("Reading the journal…", "dim"))
        self.set_interval(_REFRESH_SECONDS, self._read)
        self._read()

    def _read(self) -> None:
        context, local = self._host.context, self._host.views.local
        version = local.rows_version(), local.configured
        if self._reading or version == self._version:
            return
        self._reading, self._version, routes = True, version, local.routes_in_use()

        def read(_: object) -> list[Paragraph]:
            config, journal = read_config(context.home.config), context.open_journal()
            return describe_scores(
                scores_in(absolute(str(local.folder)), config, context.home, journal, routes)
            )

        def show(lines: list[Paragraph]) -> None:
            self._reading = False
            if self.is_attached:
                self.body.show(lines)

        run_in_thread(
            self._host, read, on_done=show, on_problem=lambda problem: show(problem_notes(problem))
        )
