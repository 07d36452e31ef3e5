"""The dialog that lands a run, with its commit message to edit, and other ready runs behind it."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from textual.widget import Widget

from routedeck.core.model.records.decisions import LandTerms
from routedeck.core.model.requests import Land, Request
from routedeck.core.views.rows import RunRow
from routedeck.tui.console.background import run_in_thread
from routedeck.tui.console.dialogs.dialog import Dialog
from routedeck.tui.console.host import OperatorHost
from routedeck.tui.console.widgets.form import Chooser, TextField
from routedeck.tui.display import races, readiness
from routedeck.tui.display.changes import changed_files
from routedeck.tui.display.landing import landing_report
from routedeck.tui.display.layout import formats
from routedeck.tui.display.layout.text import GAP, Paragraph, Span, joined, paragraphs
from routedeck.tui.display.tables import run_label
from routedeck.tui.services.landing import other_ready_runs, proposed_message, target_branch


class LandDialog(Dialog):
    def __init__(self, console: OperatorHost, run: RunRow) -> None:
        self._run, self._proposed = run, proposed_message(console.operator, run.id)
        others = other_ready_runs(console.operator, run)
        console.drafts.setdefault(draft := f"land/{run.id}", self._proposed)
        self._message = self.draft_box(console, draft, "The commit message.")
        self._onto = TextField(placeholder="the current branch")
        self._branch = TextField(placeholder="none")
        self._pr = Chooser({"no": False, "push and open one": True})
        self._force = Chooser({"hold it back": False, "land it if its checks pass": True})
        also = f"with {formats.plural(len(others), 'other ready run')}"
        self._queue = Chooser[list[RunRow]]({"this one alone": [], also: others})
        self._effects: dict[tuple[str | None, str | None, bool], str] = {}
        fields: dict[str, Widget] = {"Message": self._message}
        if others:
            fields["Queue"] = self._queue
        if run.not_ready or run.status != "done":
            fields["Not ready"] = self._force
        fields |= {"Onto": self._onto, "New branch": self._branch, "Pull request": self._pr}
        super().__init__(console, f"Land {run.id}", "land", fields)

    def request(self) -> Request:
        return Land(terms=self._terms(), outlives_client=True)

    def preview(self) -> Sequence[Paragraph]:
        results = readiness.results(self._run)
        lines = [Paragraph(joined(results))] if results else []
        if refusal := self._run.not_ready:
            self.advice = refusal.advice
            lines = paragraphs(refusal.message, "bad", [Span("✗ ", "bad")]) + lines
        files = [*changed_files(self._host.views.detail(self._run))]
        for other in self._queue.value:
            files += paragraphs(run_label(other), "plain", [Span("then ", "dim")])
        others = races.about_choosing(self._run)
        return [*lines, *files, GAP, *others, *paragraphs(self._effect(), "dim")]

    def unsent(self) -> str:
        return "" if self._message.text == self._proposed else super().unsent()

    def send(self) -> None:
        # It closes at once: landing takes as long as the checks, and an author may need the inbox.
        work = partial(self._operator.client.request, self.request())
        self._host.drop_held_keys()
        self.dismiss()
        run_in_thread(self._host, work, on_done=self.accepted, on_problem=self.refused)

    def refused_text(self) -> str:
        return self.unsent()

    def accepted(self, result: dict[str, Any]) -> None:
        self._host.refresh_panes()
        lines = ("".join(part.text for part in line.body) for line in landing_report(result))
        if result["held_back"] or result["error"]:
            is_held = any(run["id"] == self._run.id for run in result["held_back"])
            self.restore_draft(self.unsent() if is_held else "")
            alone = is_held and not self._queue.value
            self._host.warn(next(lines) if alone else "\n".join(lines))
        else:
            self._host.notify_info("\n".join(lines))

    def _terms(self) -> LandTerms:
        return LandTerms(
            ids=tuple(run.id for run in (self._run, *self._queue.value)),
            onto=self._onto.value.strip() or None,
            branch=self._branch.value.strip() or None,
            pr=self._pr.value,
            force=self._force.value,
            messages={self._run.id: self._message.text},
        )

    def _effect(self) -> str:
        """Names the branch. git is asked again only when a field about it has changed."""
        terms = self._terms()
        if (key := (terms.onto, terms.branch, terms.pr)) not in self._effects:
            name = target_branch(self._operator, self._run.cwd or "", terms.onto, terms.new_branch)
            where = f"the new branch {name}" if terms.new_branch else name
            pushed = " It is then pushed." if terms.pr else ""
            self._effects[key] = f"on {where}, once the checks pass there.{pushed}"
        commits = "One commit for each goes" if self._queue.value else "One commit goes"
        return f"{commits} {self._effects[key]}"
