"""A change as a list of files, each with its notes, and the line that sums it up."""

from collections.abc import Sequence
from typing import get_args

from rich.cells import cell_len

from routedeck.core.model.findings import Finding, Severity
from routedeck.core.model.patches import FilePatch, parse_patch
from routedeck.core.rules.line_comments import LineComment, followed
from routedeck.core.views.by_kind.changes import ChangeView
from routedeck.tui.display import readiness
from routedeck.tui.display.diff.notes import Note, comment_note, finding_note
from routedeck.tui.display.layout import formats, glyphs
from routedeck.tui.display.layout.text import Line, Span, blank, fit, span, width_of

_OTHER = "(other notes)"
_MARKS = {"ok": "✓", "bad": "✗", "warn": "▲", "accent": "●"}


class Outline:
    def __init__(
        self, change: ChangeView, comments: Sequence[LineComment] = (), *, recent: bool = False
    ) -> None:
        """With `recent`, only what changed since the last cycle."""
        self.change, review = change, change.review
        text = (change.diff.recent or "") if recent else change.diff.text
        left_out = (*change.diff.left_out, *(review.left_out if review else ()))
        self.files, self.cut = parse_patch(text, left_out)
        self._count = sum(file.left_out != "ignored" for file in self.files)
        by_name = {file.name: file for file in self.files}
        self.comments = [
            followed(comment, by_name[comment.file]) if comment.file in by_name else comment
            for comment in comments
        ]
        """The same comments, at the lines that they are about now."""
        outdated = bool(review and review.stale)
        notes = [finding_note(one, self._reviewer, outdated=outdated) for one in change.findings]
        self.notes: dict[str, list[Note]] = {}
        for note in (*notes, *map(comment_note, self.comments)):
            if note.file and note.file in by_name:
                self.notes.setdefault(note.file, []).append(note)
            else:
                elsewhere = note.with_place(file=True)._replace(line=None)
                self.notes.setdefault(_OTHER, []).append(elsewhere)
        if _OTHER in self.notes and _OTHER not in by_name:
            self.files.append(FilePatch(_OTHER))

    @property
    def _reviewer(self) -> str | None:
        review = self.change.review
        return review.cycles[-1].reviewed_by if review and review.cycles else None

    def summary(self) -> list[Line]:
        """Return the parts of the heading, the most important first."""
        run, review = self.change.run, self.change.review
        name = (review and review.intent) or (run.kind != "revise" and run.intent)
        routes = " → ".join(filter(None, (run.route, self._reviewer)))
        title = [span((name or self.change.thread)[:30], "strong")]
        states = [*readiness.results(run), *([Span(run.fate, "dim")] if run.fate else [])]
        marked = [Span(f"{_MARKS.get(tone, '·')} {text}", tone) for text, tone in states]
        if run.status != "done":
            mark = glyphs.STATUS[run.status]
            marked.insert(0, Span(f"{mark.text} {run.status}", mark.tone))
        size = self.size()
        cut = [Span("▲ cut: the rest is not kept" if self.cut else "", "warn")]
        if against := self.change.against:
            sides = (
                [span(f"− {against}", "bad")],
                [span(f"+ {self.change.thread} {run.route}", "ok")],
            )
            return [*sides, cut, size]
        return [title, *([part] for part in marked), cut, size, [span(routes, "dim")]]

    def size(self) -> list[Span]:
        added, removed = (sum(file.counts[side] for file in self.files) for side in (0, 1))
        return [Span(f"{formats.plural(self._count, 'file')} ", "plain"), *_size(added, removed)]

    def entry(self, file: FilePatch, width: int) -> list[Span]:
        """Return a file's line in the list: a mark, its name and its size."""
        size = [span(file.left_out, "dim")] if file.left_out else _size(*file.counts)
        if not (size or file.name == _OTHER):
            size = [span(" ".join(file.remarks).partition(" ")[0], "dim")]
        elif file.status and not file.left_out:
            size = [Span(f"{file.status} ", "dim"), *size]
        room = max(width - width_of(size) - 3, 1)
        folder, slash, base = _shortened(span(file.name).text, room).rpartition("/")
        name = [Span(folder + slash, "dim"), Span(base, "dim" if file.left_out else "plain")]
        return [self._mark(file), blank(1), *fit(name, room), blank(1), *size]

    def _mark(self, file: FilePatch) -> Span:
        notes = [note for note in self.notes.get(file.name, ()) if not note.settled]
        if notes:
            return min(notes, key=_rank).mark
        is_verified = self.change.run.review_state == "verified" and not self.change.against
        return Span("✓", "ok") if is_verified and not file.left_out else blank(1)


def _rank(note: Note) -> int:
    severities = get_args(Severity)
    about = note.about
    return severities.index(about.severity) if isinstance(about, Finding) else len(severities)


def _size(added: int, removed: int) -> list[Span]:
    parts = [Span(f"+{added:,}", "ok")] if added else []
    return parts + ([Span(f"{' ' * bool(added)}−{removed:,}", "bad")] if removed else [])


def _shortened(path: str, width: int) -> str:
    """Drop leading folders until the path fits, since its end tells files apart."""
    folders = path.split("/")
    while cell_len(path) > width and len(folders) > 1:
        del folders[0]
        path = "…/" + "/".join(folders)
    return path if cell_len(path) <= width else folders[-1]
