"""Ways into a plan that only read: two versions compared, and a stage's runs and reviews."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

from textual.binding import Binding

from routedeck.core.plans.diff import plan_diff
from routedeck.core.views.rows import StageRow, WorkflowRow
from routedeck.tui.console.widgets.form import Chooser, Form
from routedeck.tui.display.plans import diff_lines, stage_state, version_heading
from routedeck.tui.display.text import GAP, Paragraph, paragraphs

if TYPE_CHECKING:
    from routedeck.tui.console.app import Console

_MOST_LINES = 2000
Act = Callable[[StageRow], object]


class VersionsSheet(Form):
    BINDINGS = [
        Binding("pagedown", "page(1)", show=False, priority=True),
        Binding("pageup", "page(-1)", show=False, priority=True),
    ]

    def __init__(self, console: "Console", row: WorkflowRow) -> None:
        self._name_of_plan, self._versions = row.id, console.views.detail(row).versions
        choices = {f"v{version.version}": at for at, version in enumerate(self._versions)}
        self._old, self._new = Chooser(choices), Chooser(choices)
        self._old.choose(max(0, len(choices) - 2))
        self._new.choose(max(choices.values()))
        keys = "←→ choose · tab next · page down scroll · esc close"
        super().__init__(f"Versions of {row.id}", keys, {"From": self._old, "To": self._new})

    def changed(self) -> None:
        old, new = self._old.value, self._new.value
        between = self._versions[min(old, new) + 1 : max(old, new) + 1]
        lines = list(diff_lines(plan_diff(self._versions[old].spec, self._versions[new].spec)))
        if lines[_MOST_LINES:]:
            rest = f"… `routedeck plan diff {self._name_of_plan}` has the rest."
            lines[_MOST_LINES:] = paragraphs(rest, "dim")
        reasons = [*map(version_heading, between), *[GAP] * bool(between)]
        self.notes.show([*reasons, *(lines or paragraphs("They say the same.", "dim"))])

    def action_page(self, pages: int) -> None:
        sheet = self.query_one("#sheet")
        sheet.scroll_relative(y=pages * (sheet.size.height - 1), animate=False)


class StagesSheet(Form):
    def __init__(self, console: "Console", row: WorkflowRow, acts: dict[str, Act]) -> None:
        """`acts` are offered beside going to a stage's run or review."""
        self._deck = console
        begun = [stage for stage in row.progress if stage.run]
        self._stage = Chooser({f"{n} {one.name[:24]}": one for n, one in enumerate(begun, 1)})
        self._stage.choose(next((one for one in begun if one.state != "done"), begun[0]))
        going: dict[str, Act] = {
            "go to its run": partial(self._go, to_review=False),
            "to its review": partial(self._go, to_review=True),
        }
        self._act = Chooser(going | acts)
        keys = "enter do it · ←→ choose · tab next · esc close"
        super().__init__(f"Stages of {row.id}", keys, {"Stage": self._stage, "Do": self._act})

    def changed(self) -> None:
        stage = self._stage.value
        why = paragraphs(stage.why, "dim") if stage.why else []
        self.notes.show([Paragraph(stage_state(stage)), *why])

    def action_submit(self) -> None:
        self.dismiss()
        self._deck.call_after_refresh(self._act.value, self._stage.value)

    def _go(self, stage: StageRow, *, to_review: bool) -> None:
        if name := (stage.reviews[-1] if stage.reviews else None) if to_review else stage.run:
            self._deck.reveal(name)
        else:
            self._deck.notify("That stage has no review.", timeout=4)
