"""What `scores` prints, kept up to date."""

from routedeck.tui.console.background import run_in_thread
from routedeck.tui.console.host import ConsoleHost
from routedeck.tui.console.pages.page import PageScreen
from routedeck.tui.display.details import problem_notes
from routedeck.tui.display.layout.text import Paragraph, Span, paragraphs, span
from routedeck.tui.display.scores import describe_scores
from routedeck.tui.services.totals import scores_here

_REFRESH_SECONDS = 2


class ScoresPage(PageScreen):
    def __init__(self, console: ConsoleHost) -> None:
        super().__init__()
        self._host = console
        self._version: object = None
        self._reading = False

    def on_mount(self) -> None:
        self.set_title(
            [
                Span("Scores", "accent"),
                span(self._host.host_name and f" · on {self._host.host_name}", "dim"),
            ]
        )
        self.body.show(paragraphs("Reading the journal…", "dim"))
        self.set_interval(_REFRESH_SECONDS, self._read)
        self._read()

    def _read(self) -> None:
        context, views = self._host.context, self._host.views
        version = views.version() if views.host else (views.local.rows_version(), views.configured)
        if self._reading or version == self._version:
            return
        self._reading, self._version = True, version

        def read(_: object) -> list[Paragraph]:
            return describe_scores(scores_here(context.for_thread()))

        def show(lines: list[Paragraph]) -> None:
            self._reading = False
            if self.is_attached:
                self.body.show(lines)

        run_in_thread(
            self._host, read, on_done=show, on_problem=lambda problem: show(problem_notes(problem))
        )
