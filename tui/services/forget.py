"""What a person is told before forgetting work, by the `forget` command and the console."""

from routedeck.core.journal.forget_scope import ForgetScope, check_forgettable, forget_scope_of
from routedeck.tui.services.context import OperatorContext


def what_goes(context: OperatorContext, record_id: str, *, force: bool) -> tuple[ForgetScope, str]:
    """Raises what the engine would refuse with."""
    extent = forget_scope_of(context.journal, record_id)
    check_forgettable(extent, context.home, force=force)
    told = f"This deletes the text and sessions of {', '.join(extent.work)}."
    if any(context.home.changes_folder(name).exists() for name in extent.work):
        told += "\nIts changes can then not be undone, and commits made in its worktree go too."
    return extent, told
