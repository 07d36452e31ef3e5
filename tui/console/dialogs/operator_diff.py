"""The operator's diff screen: comments on lines, the editor, and the actions on the work."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from routedeck.core.base.errors import Problem
from routedeck.core.model.findings import Finding
from routedeck.core.model.requests import Request, Send
from routedeck.core.rules.line_comments import LineComment, comment_on, comments_prompt
from routedeck.core.views.by_kind.changes import ChangeView
from routedeck.core.views.rows import Row
from routedeck.tui.console.action_availability import is_open_to
from routedeck.tui.console.background import run_in_thread
from routedeck.tui.console.dialogs.dialog import Dialog, Work
from routedeck.tui.console.dialogs.findings import DismissDialog
from routedeck.tui.console.host import OperatorHost
from routedeck.tui.console.pages.diff import DiffScreen
from routedeck.tui.console.state import keys
from routedeck.tui.console.widgets.bars import Button, key_hint
from routedeck.tui.console.widgets.form import Form, PromptBox
from routedeck.tui.display.details import problem_notes
from routedeck.tui.display.diff.notes import comment_note
from routedeck.tui.display.layout.formats import plural
from routedeck.tui.display.layout.text import Paragraph, Span, paragraphs
from routedeck.tui.services.edit_line import edit_line
from routedeck.tui.services.saved_comments import change_comments, saved_comments

_OF_THE_PANES = ("fix", "land", "apply", "review")
"""These act on the row that the screen was opened from."""


class OperatorDiffScreen(DiffScreen):
    _host: OperatorHost

    def __init__(self, console: OperatorHost, row: Row, change: ChangeView) -> None:
        self._comments = saved_comments(console.operator, change.thread)
        """As they are saved. The outline has them in the same order, at today's lines."""
        self._possible: tuple[ChangeView, list[str]] | None = None
        super().__init__(console, row, change)

    def read_comments(self) -> Sequence[LineComment]:
        if not self._row.host:
            self._comments = saved_comments(self._host.operator, self.change.thread)
        return self._comments

    def acting_keys(self) -> dict[str, str]:
        if not self._possible or self._possible[0] is not self.change or self._row.host:
            self._possible = self.change, [name for name in _OF_THE_PANES if self._can(name)]
        on_comment = self._comment is not None
        labels = {
            "comment": ("edit comment" if on_comment else "comment") * self._takes_comments,
            "send": "send" * bool(self._comments),
            "fix_findings": "fix" * ("fix" in self._possible[1]),
            "drop": "delete" if on_comment else "dismiss" * bool(self._open_finding),
            "editor": "editor",
        }
        return labels | {name: name for name in self._possible[1] if name != "fix"}

    def perform(self, name: str) -> None:
        if name not in _OF_THE_PANES:
            super().perform(name)
        else:
            self._host.when_ready(partial(self._perform_on_row, name))

    def _perform_on_row(self, name: str) -> None:
        if self._can(name):
            self._host.history.point_at(self._row)
            self._host.perform(name)
        else:
            self._decline(keys.ACTIONS[name].needs)

    def do_comment(self) -> None:
        file, view = self.files.selected, self.code.view
        if old := self._comment:
            self._host.push_screen(CommentBox(self._host, old, partial(self._replace, old)))
        elif not self._takes_comments:
            self._decline("This work takes no follow-up, so a comment could not be sent.")
        elif file and (file.hunks or file.remarks):
            new = comment_on(file, view.line_at(self.code.cursor), "")
            self._host.push_screen(CommentBox(self._host, new, partial(self._replace, None)))
        else:
            self._decline("Select a line of a file first.")

    def do_drop(self) -> None:
        if old := self._comment:
            try:
                self._replace(old, None)
            except Problem as problem:
                self._host.report(problem)
        elif (finding := self._open_finding) and (review := self.change.review):
            self._host.push_screen(DismissDialog(self._host, review, finding.id))
        else:
            self._decline("Select an open finding or a comment first.")

    def do_dismiss(self) -> None:
        self.do_drop()

    def do_fix_findings(self) -> None:
        self.perform("fix")

    def do_send(self) -> None:
        if not self._comments:
            self._decline(f"Comment on a line first, with {self._host.key_of('comment')}.")
            return
        sent = partial(change_comments, self._host.operator, self.change.thread, self._comments, ())
        comments = self.files.outline.comments
        reload = partial(self._show_comments, self._comments, ())
        self._host.push_screen(SendComments(self._host, self.change, comments, sent, reload))

    def do_editor(self) -> None:
        note, line = self.note, self.code.view.line_at(self.code.cursor)
        name, number = self.code.view.file.name, line.new if line else 1
        if note and note.about.file:
            name = note.about.file
            number = number if note.removed else note.about.line or number
        self._host.with_terminal(
            partial(edit_line, self._host.operator, self._row, name, max(number, 1))
        )

    @property
    def _takes_comments(self) -> bool:
        return "send" in self.change.run.actions

    @property
    def _comment(self) -> LineComment | None:
        return self.note.about if self.note and isinstance(self.note.about, LineComment) else None

    @property
    def _open_finding(self) -> Finding | None:
        about = self.note.about if self.note else None
        return about if isinstance(about, Finding) and about.is_open else None

    def _can(self, action: str) -> bool:
        return is_open_to(action, self._row, self._host.views, None)

    def _decline(self, why: str) -> None:
        self._host.drop_held_keys()
        self._host.notify_info(why)

    def _replace(self, old: LineComment | None, new: LineComment | None) -> None:
        pairs = zip(self._comments, self.files.outline.comments, strict=True)
        drop = [saved for saved, shown in pairs if old in (saved, shown)]
        add, console = [new] if new else [], self._host
        save = partial(change_comments, console.operator, self.change.thread, drop, add)
        if self._row.host:
            run_in_thread(console, lambda _: save(), on_done=bool, on_problem=console.report)
        else:
            save()
        self._show_comments(drop, add)

    def _show_comments(self, drop: Sequence[LineComment], add: Sequence[LineComment]) -> None:
        self._comments = [*(comment for comment in self._comments if comment not in drop), *add]
        self.reload(force=True)


class CommentBox(Form):
    """Takes one comment. It is sent later, with the others."""

    def __init__(
        self,
        console: OperatorHost,
        comment: LineComment,
        save: Callable[[LineComment | None], None],
    ) -> None:
        self._host, self._comment, self._save = console, comment, save
        self._draft = f"comment/{comment.place}/{comment.code}/{comment.text}"
        text = console.drafts.pop(self._draft, comment.text)
        self._box = PromptBox("What should change here? Ctrl+J starts a new line.", text)
        super().__init__(f"Comment on {comment.place[-60:]}", {"Comment": self._box})

    def buttons(self) -> list[Button]:
        return [key_hint("enter", "add", self.action_submit)]

    def changed(self) -> None:
        if code := (self._comment.code or "").strip():
            self.notes.show(paragraphs(code[:200], "dim", [Span("│ ", "border")]))

    def action_close(self) -> None:
        if self._box.text != self._comment.text:
            self._host.drafts[self._draft] = self._box.text
        super().action_close()

    def action_submit(self) -> None:
        if not self.is_active:
            return
        text = self._box.text.strip()
        try:
            self._save(self._comment.saying(text) if text else None)
        except Problem as problem:
            self.notes.show(problem_notes(problem))
        else:
            self.dismiss()


class SendComments(Dialog):
    def __init__(
        self,
        console: OperatorHost,
        change: ChangeView,
        comments: Sequence[LineComment],
        forget_them: Callable[[], None],
        on_sent: Callable[[], None],
    ) -> None:
        self._run, self._comments = change.run, comments
        self._forget_them, self._on_sent = forget_them, on_sent
        self._note = self.draft_box(console, f"comments/{change.thread}", "Anything else?")
        title = f"Send {plural(len(comments), 'comment')} to {change.run.route}"
        super().__init__(console, title, "send", {"Note": self._note})

    def request(self) -> Request:
        return Send(id=self._run.id, prompt=comments_prompt(self._comments, self._note.text))

    def work(self) -> Work:
        send = super().work()

        def send_once(tell: Callable[[str], None]) -> dict[str, Any]:
            result = send(tell)
            self._forget_them()
            return result

        return send_once

    def preview(self) -> Sequence[Paragraph]:
        notes = (comment_note(comment).with_place(file=True) for comment in self._comments)
        return [paragraph for note in notes for paragraph in note.paragraphs]

    def accepted(self, result: dict[str, Any]) -> None:
        self._host.refresh_panes()
        self._on_sent()
