"""Opens a line of a run's change in the editor, wherever that change is now."""

from pathlib import Path

from routedeck.core.base.errors import Refusal
from routedeck.core.changes.git.command import repository_root
from routedeck.core.changes.git.environment import git_variables
from routedeck.core.changes.tracker import ChangeTracker
from routedeck.core.model.records.status import ACTIVE
from routedeck.core.model.requests import Refresh
from routedeck.core.views.hosts.calls import on_its_host
from routedeck.core.views.rows import Row
from routedeck.tui.services.context import OperatorContext
from routedeck.tui.services.editor import open_in_editor


@on_its_host("takes the terminal")
def edit_line(context: OperatorContext, row: Row, name: str, line: int) -> None:
    """An edit in a worktree joins the run's diff."""
    if not (change := context.views.change(row)):
        raise Refusal("EDIT_FAILED", "No diff is on record.")
    run = change.run
    if run.fate in ("discarded", "undone"):
        raise Refusal("ALREADY_SETTLED", f"The changes of {run.id} were {run.fate}.")
    tracker = ChangeTracker(context.home.changes_folder(change.thread), context.env)
    worktree = None if run.fate else tracker.worktree
    folder = Path(run.cwd or "")
    root = worktree or (folder.is_dir() and repository_root(folder, git_variables(context.env)))
    # A child's link could lead to any file of the user's.
    file = (root / name).resolve() if root else None
    if not (root and file and file.is_relative_to(root.resolve()) and file.is_file()):
        raise Refusal("EDIT_FAILED", f"{name} is not a file in {root or folder}.")
    before = file.stat()
    open_in_editor(file, line)
    is_edited = not file.exists() or file.stat().st_mtime_ns != before.st_mtime_ns
    if worktree and is_edited and run.status not in ACTIVE:
        context.client.request(Refresh(id=run.id))
