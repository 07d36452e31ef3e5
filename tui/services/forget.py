"""What a person is told before forgetting work, by the `forget` command and the console."""

from routedeck.core.journal.forget_scope import Extent, check_forgettable, extent_of
from routedeck.tui.services.context import Operator


def what_goes(seat: Operator, record_id: str, *, force: bool) -> tuple[Extent, str]:
    """Raises what the engine would refuse with."""
    extent = extent_of(seat.views.local.journal, record_id)
    check_forgettable(extent, seat.home, force=force)
    told = f"This deletes the text and sessions of {', '.join(extent.work)}."
    if any(seat.home.changes_folder(name).exists() for name in extent.work):
        told += "\nIts changes can then not be undone, and commits made in its worktree go too."
    return extent, told
