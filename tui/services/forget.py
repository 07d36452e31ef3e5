"""Previews what `forget` would delete, for the command and the console."""

from routedeck.core.journal.forget_scope import ForgetScope, check_forgettable, forget_scope_of
from routedeck.core.views.hosts.calls import on_its_host
from routedeck.tui.services.context import OperatorContext


def forget_preview(
    context: OperatorContext, record_id: str, *, force: bool
) -> tuple[ForgetScope, str]:
    """Return what would be deleted and a warning, or raise the engine's refusal."""
    extent = forget_scope_of(context.journal, record_id)
    check_forgettable(extent, context.home, force=force)
    warning = f"This deletes the text and sessions of {', '.join(extent.work)}."
    if any(context.home.changes_folder(name).exists() for name in extent.work):
        warning += "\nIts changes can then not be undone, and commits made in its worktree go too."
    for name in extent.work:
        if (kept := context.home.changes_folder(name) / "kept").exists():
            warning += f"\nIt also deletes {kept}, whose files may exist nowhere else."
    return extent, warning


@on_its_host("previews")
def forget_warning(context: OperatorContext, record_id: str) -> tuple[str, bool, list[str]]:
    """Return the warning, whether other work depends on it, and where copies stay."""
    extent, warning = forget_preview(context, record_id, force=True)
    return warning, bool(extent.references), [copy.where for copy in extent.copies]
