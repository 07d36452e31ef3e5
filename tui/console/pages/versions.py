"""Two versions of a plan, compared."""

from routedeck.core.plans.diff import plan_diff
from routedeck.core.views.rows import WorkflowRow
from routedeck.tui.console.host import ConsoleHost
from routedeck.tui.console.widgets.form import Chooser, Form
from routedeck.tui.display.layout.text import GAP, paragraphs
from routedeck.tui.display.plans import diff_lines, version_heading

_MAX_LINES = 2000


class VersionsPage(Form):
    def __init__(self, console: ConsoleHost, row: WorkflowRow) -> None:
        self._plan_id, self._versions = row.id, console.views.detail(row).versions
        choices = {f"v{version.version}": at for at, version in enumerate(self._versions)}
        self._old, self._new = Chooser(choices), Chooser(choices)
        self._old.choose(max(0, len(choices) - 2))
        self._new.choose(max(choices.values()))
        super().__init__(f"Versions of {row.id}", {"From": self._old, "To": self._new})

    def changed(self) -> None:
        old, new = self._old.value, self._new.value
        between = self._versions[min(old, new) + 1 : max(old, new) + 1]
        lines = list(diff_lines(plan_diff(self._versions[old].spec, self._versions[new].spec)))
        if lines[_MAX_LINES:]:
            rest = f"… `routedeck plan diff {self._plan_id}` has the rest."
            lines[_MAX_LINES:] = paragraphs(rest, "dim")
        reasons = [*map(version_heading, between), *([GAP] if between else [])]
        self.notes.show([*reasons, *(lines or paragraphs("They are the same.", "dim"))])
