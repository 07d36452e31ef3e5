"""The dialogs that read or write a file: a new plan, a batch and an export."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from textual.widget import Widget

from routedeck.core.base.errors import BadInput
from routedeck.core.config.documents import read_document
from routedeck.core.model import requests
from routedeck.core.views.rows import ReviewRow, Row
from routedeck.tui.console.background import Tell
from routedeck.tui.console.dialogs.dialog import Dialog, Work
from routedeck.tui.console.host import OperatorHost
from routedeck.tui.console.widgets.form import Chooser, TextField
from routedeck.tui.display.layout import formats
from routedeck.tui.display.layout.fields import field
from routedeck.tui.display.layout.glyphs import DATA_CLASS_CHOICES
from routedeck.tui.display.layout.text import Paragraph, paragraphs
from routedeck.tui.services.batch_file import read_batch_file
from routedeck.tui.services.context import absolute
from routedeck.tui.services.draft_plan import draft_plan
from routedeck.tui.services.export import document_text, export_target, format_of, write_export

_MAX_LISTED = 8


def _named_file(console: OperatorHost, typed: TextField) -> Path:
    # Only a plain file: reading a pipe or a terminal would block the screen.
    if not os.path.isfile(file := absolute(typed.value, console.on(None).folder)):  # noqa: PTH113
        raise BadInput("INVALID_INPUT", f"{formats.short_path(file)} is not a file.")
    return Path(file)


class NewPlanDialog(Dialog):
    AUTO_FOCUS = "PromptBox"

    def __init__(self, console: OperatorHost) -> None:
        self._by_model = Chooser({"a model's draft": True, "a file": False})
        self._goal = self.draft_box(console, "plan", "What should the plan achieve?")
        self._file = TextField(placeholder="JSON, TOML or YAML")
        self._data_class = Chooser(DATA_CLASS_CHOICES)
        fields: dict[str, Widget] = {
            "From": self._by_model,
            "Aim": self._goal,
            "File": self._file,
            "Data class": self._data_class,
        }
        super().__init__(console, "New plan", "record", fields)

    def request(self) -> requests.CreatePlan:
        spec = read_document(_named_file(self._host, self._file), "INVALID_PLAN")
        return requests.CreatePlan(spec=spec, data_class=self._data_class.value)

    def work(self) -> Work:
        if not self._by_model.value:
            return super().work()
        self._operator.require_chosen()
        goal, terms = self._goal.text, {"data_class": self._data_class.value}

        def write(tell: Tell) -> dict[str, Any]:
            def ask(request: requests.Request) -> dict[str, Any]:
                tell(
                    f"{request.id} is writing the plan…"
                    if isinstance(request, requests.Wait)
                    else ""
                )
                return context.client.request(request, tell)

            context = self._operator.for_thread()
            return draft_plan(context, ask, goal, str(self._host.folder), terms)

        return write

    def preview(self) -> Sequence[Paragraph]:
        self.show_field(self._goal, self._by_model.value)
        self.show_field(self._file, not self._by_model.value)
        if self._file.value.strip() and not self._by_model.value:
            self.request()
        by_model = self._by_model.value
        reads = "A read-only agent studies the folder and drafts it. " if by_model else ""
        return paragraphs(f"{reads}No stage runs until you launch the plan.", "dim")


class BatchDialog(Dialog):
    def __init__(self, console: OperatorHost) -> None:
        self._file = TextField(placeholder="JSON, TOML or YAML")
        super().__init__(console, "Run a batch", "start", {"File": self._file})

    def request(self) -> requests.StartBatch:
        return read_batch_file(
            self._operator, _named_file(self._host, self._file), self._host.folder
        )

    def preview(self) -> Sequence[Paragraph]:
        if not self._file.value.strip():
            return paragraphs("Its tasks are read-only, and run side by side.", "dim")
        asked = self.request()
        names = ", ".join(task.id for task in asked.tasks[:_MAX_LISTED])
        tasks = f"{len(asked.tasks)}: {names}{', …' if len(asked.tasks) > _MAX_LISTED else ''}"
        return [*field("tasks", tasks), *field("in", formats.short_path(asked.cwd))]

    def accepted(self, result: dict[str, Any]) -> None:
        if not self.cancelled:
            self._host.run_named_action("children")
            self._host.panes.current.release()
        self._host.refresh_panes()


class ExportDialog(Dialog):
    def __init__(self, console: OperatorHost, row: Row) -> None:
        self._row = row
        self._file = TextField(f"{row.id.replace('/', '-')}.md")
        super().__init__(console, f"Export {row.id[:50]}", "write", {"File": self._file})

    def work(self) -> Work:
        target, context = self._target(), self._operator

        def write(_tell: Tell) -> dict[str, Any]:
            text = document_text(context.for_thread(), self._row, format_of(target))
            write_export(target, text.encode(), replace=False)
            return {"file": target}

        return write

    def preview(self) -> Sequence[Paragraph]:
        target = self._target()
        sarif = ", or .sarif for SARIF" if isinstance(self._row, ReviewRow) else ""
        form = format_of(target).upper()
        if form == "MARKDOWN":
            form = f"Markdown; end the name in .json for JSON{sarif}"
        return [*field("to", formats.short_path(target)), *field("as", form, "dim")]

    def accepted(self, result: dict[str, Any]) -> None:
        self._host.notify_info(f"Wrote {formats.short_path(result['file'])}.")

    def _target(self) -> Path:
        target = export_target(self._operator, self._file.value, self._host.on(None).folder)
        if os.path.lexists(target):
            message = f"{formats.short_path(target)} is there already."
            raise BadInput("INVALID_OUTPUT", message, "Give another name.")
        return target
