"""Comments on lines of a change, and the follow-up that carries them to the author."""

from collections.abc import Sequence
from pathlib import Path

from msgspec import Struct

from routedeck.core.base.errors import BadInput
from routedeck.core.base.structs import replace
from routedeck.core.model.patches import FilePatch, PatchLine
from routedeck.core.text.masks import has_mask

_MAX_QUOTED = 300
_FORM = "Write it as src/cart.py:41, with the path from the top of the repository."


class LineComment(Struct, frozen=True):
    file: str
    line: int
    """0 for the file as a whole."""
    text: str
    code: str | None = None
    """The line as the diff showed it."""
    removed: bool = False
    """Whether the change removes that line. Its number is then the old file's."""

    @property
    def place(self) -> str:
        return f"{self.file}:{self.line}" if self.line else self.file

    def saying(self, text: str) -> "LineComment":
        return replace(self, text=text)


def comment_on(file: FilePatch, line: PatchLine | None, text: str) -> LineComment:
    if line is None:
        return LineComment(file.name, 0, text)
    return LineComment(file.name, line.number, text, line.text, line.sign == "-")


def followed(comment: LineComment, file: FilePatch) -> LineComment:
    """Return the comment with the number that its line has now, as later turns move lines."""
    numbers = (
        line.number
        for line in file.lines
        if line.text == comment.code and (line.sign == "-") == comment.removed
    )
    nearest = min(numbers, key=lambda number: abs(number - comment.line), default=comment.line)
    return replace(comment, line=nearest)


def comment_at(place: str, text: str, files: Sequence[FilePatch], root: Path) -> LineComment:
    """Return a comment on a typed FILE:LINE, in the change or in another file under `root`."""
    typed, _, digits = place.rpartition(":")
    if not (typed and digits.isdecimal() and len(digits) < 10 and int(digits)) or "\0" in typed:
        raise BadInput("INVALID_INPUT", f"{place!r} is not FILE:LINE.", _FORM)
    name, number = str(Path(typed)), int(digits)
    same = [file for file in files if file.name == name]
    if not (same or (root / name).is_file()):
        same = [file for file in files if file.name.endswith(f"/{name}")]
    if len(same) == 1:
        name = same[0].name
        shown = (line for line in same[0].lines if line.sign in "+ " and line.new == number)
        if line := next(shown, None):
            return comment_on(same[0], line, text)
    path = (root / name).resolve()
    if not (path.is_relative_to(root.resolve()) and path.is_file()):
        raise BadInput("INVALID_INPUT", f"The run has no file {typed!r}.", _FORM)
    with path.open("rb") as content:
        count = sum(1 for _ in content)
    if number > count:
        raise BadInput("INVALID_INPUT", f"{name} has no line {number}: it ends at line {count}.")
    return LineComment(name, number, text)


def comments_prompt(comments: Sequence[LineComment], note: str = "") -> str:
    """Return one follow-up with all the comments, and a note on the whole change."""
    lead = "Comments on your work follow. Address each. Paths are from the top of the repository."
    ordered = sorted(comments, key=lambda comment: (comment.file, comment.line))
    return "\n\n".join(filter(None, [lead, *map(_written, ordered), note.strip()]))


def _written(comment: LineComment) -> str:
    heading = comment.place + (" (a line that you removed)" if comment.removed else "")
    # A masked line is not what the file holds, so it is not quoted.
    code = "" if has_mask(comment.code) else (comment.code or "").strip()
    quote = f"> {code}" if 0 < len(code) <= _MAX_QUOTED else ""
    return "\n".join(filter(None, [heading, quote, comment.text.strip()]))
