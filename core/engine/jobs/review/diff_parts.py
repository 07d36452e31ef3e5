"""The diff that a reviewer is sent: whole, masked, and in parts that each fit a request."""

from collections.abc import Callable, Container
from pathlib import Path

from msgspec import msgpack

from routedeck.core.base.errors import Refusal
from routedeck.core.base.files import replace_file
from routedeck.core.base.fixes import Hint, option
from routedeck.core.base.structs import replace
from routedeck.core.changes.diffs.builder import Change
from routedeck.core.journal.full_diffs import FullDiff, save_full_diff
from routedeck.core.model.file_diffs import MAX_REVIEW_BYTES, FileDiff, LeftOut, in_parts
from routedeck.core.model.patches import CUT_NOTICE
from routedeck.core.model.records.runs import Run
from routedeck.core.text.free_text import map_text

_SAVED = "reviewed-diff"
_FIX_BEGINS = "[The fix begins here. It applies on top of the diff above.]\n"


def require_whole(change: Change, name: str) -> None:
    if change.too_large:
        raise Refusal(
            "DIFF_TOO_LARGE",
            f"The diff of {name} is over {MAX_REVIEW_BYTES / 1e6:g} MB, more than a review takes.",
            Hint.of(
                "Review it in smaller ranges with ",
                option("commits"),
                ", or first commit a .gitattributes that "
                "marks its generated files `linguist-generated`.",
            ),
        )


def parts_of(
    change: Change, mask: Callable[[str], str], known: Container[LeftOut] = ()
) -> list[str]:
    """Masks the diff, then splits it, as a cut could split a key. Omits `known` notes."""
    notes = (FileDiff(file.name, file.note) for file in change.left_out if file not in known)
    return in_parts(map_text([*notes, *change.file_diffs], mask))


def followed_by(original: Change, fix: Change) -> Change:
    """The user's own change and then a fix of it, as one change with the fix's snapshot."""
    start = FileDiff(fix.file_diffs[0].name, _FIX_BEGINS) if fix.file_diffs else None
    diffs = (*original.file_diffs, *([start] if start else []), *fix.file_diffs)
    return replace(
        fix,
        files=tuple(dict.fromkeys((*original.files, *fix.files))),
        file_diffs=diffs,
        left_out=tuple(dict.fromkeys((*original.left_out, *fix.left_out))),
    )


def save_change(folder: Path, change: Change, mask: Callable[[str], str]) -> None:
    """Keeps the user's own changes for each review of them, since the record's diff may be cut."""
    masked = map_text(replace(change, diff="", uncut=""), mask)
    save_full_diff(folder, FullDiff(snapshot=change.snapshot_id, text=mask(change.uncut)))
    masked = replace(masked, snapshot_id=change.snapshot_id, digests=change.digests)
    replace_file(folder / _SAVED, msgpack.encode(masked))


def saved_change(folder: Path, subject: Run) -> Change:
    if (folder / _SAVED).exists():
        return msgpack.decode((folder / _SAVED).read_bytes(), type=Change)
    # 0.3.0 kept only the record's diff.
    if subject.own_changes or f"\n{CUT_NOTICE}" in (subject.diff or ""):
        message = f"The whole diff of {subject.id} is no longer kept."
        raise Refusal(
            "DIFF_NOT_KEPT",
            message,
            Hint.of(
                "Review it again, with ", option("working_tree"), " or ", option("commits"), "."
            ),
        )
    whole = FileDiff(subject.id, subject.diff or "")
    return Change(files=subject.files, file_diffs=(whole,), snapshot_id="recorded")
