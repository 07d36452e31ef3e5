"""Edits a plan in the user's own editor, for `plan edit` and the console.

The draft stays on disk until the engine has accepted it, and the next edit opens it again.
"""

import io
import re
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.scalarstring import walk_tree

from routedeck.core.base.errors import BadInput, Problem
from routedeck.core.config.documents import read_document
from routedeck.core.model.requests import AdaptPlan
from routedeck.core.plans.spec import CAMEL, SNAKE, as_written
from routedeck.core.text.terminal_safe import terminal_safe
from routedeck.core.views.hosts.calls import on_its_host
from routedeck.core.views.rows import PlanVersion, WorkflowRow
from routedeck.tui.services.context import OperatorContext
from routedeck.tui.services.editor import open_in_editor

_ADVICE = "# Change the plan, give the reason, and save. To give up, empty the file.\n"
_ADVICE += "# If it is rejected, the problems are added at the end.\n"
_OLD_PROBLEMS = re.compile(rb"^#! .*\n?", re.MULTILINE)


def adaptation(
    name: str, document: dict[str, Any], reason: str | None, version: int | None, latest: int
) -> AdaptPlan:
    """Build the request for a file of changes, which may hold its own reason and version."""
    changes = dict(document)
    written_reason, written_version = changes.pop("reason", None), changes.get("version", latest)
    reason, version = reason or written_reason, version or written_version
    if not isinstance(reason, str) or not reason.strip():
        raise BadInput("INVALID_INPUT", "The change has no reason.", "Say why the plan changes.")
    if type(version) is not int:
        raise BadInput("INVALID_INPUT", "version must be a whole number, without quotes.")
    return AdaptPlan(id=name, version=version, reason=reason, changes=changes)


def edit_plan(context: OperatorContext, name: str, latest: PlanVersion) -> dict[str, Any] | None:
    """Edit the plan and return the engine's answer, or None if nothing was changed."""
    draft, fresh = context.home.child_folder(name) / "draft.yaml", _as_draft(latest).encode()
    try:
        if not draft.exists():
            draft.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            draft.write_bytes(fresh)
        open_in_editor(draft)
        saved = _OLD_PROBLEMS.sub(b"", draft.read_bytes())
        answer = (
            _submit(context, name, latest, draft, saved)
            if saved.strip() and saved != fresh
            else None
        )
        draft.unlink()
    except OSError as error:
        raise Problem("EDIT_FAILED", f"{error.filename}: {error.strerror}.") from None
    return answer


@on_its_host("takes the terminal")
def edit_latest(context: OperatorContext, row: WorkflowRow) -> bool:
    """Edit a plan's latest version, and return whether it was changed."""
    return bool(edit_plan(context, row.id, context.views.detail(row).versions[-1]))


def _submit(
    context: OperatorContext, name: str, latest: PlanVersion, draft: Path, saved: bytes
) -> dict[str, Any]:
    try:
        document = read_document(draft, "INVALID_PLAN")
        written = {SNAKE.get(key, key) for key in document}
        removed = {CAMEL.get(key, key): None for key in latest.spec if key not in written}
        request = adaptation(name, document | removed, None, None, latest.version)
        return context.client.request(request)
    except Problem as problem:
        said = [problem.message, problem.hint or ""]
        if problem.reason == "VERSION_CONFLICT":
            said.append("Once this draft has those changes too, raise its `version`.")
        notes = "".join(
            f"#! {line}\n" for line in terminal_safe("\n".join(said)).splitlines() if line
        )
        # At the end, so that the line numbers in them stay right.
        beside = draft.with_suffix(".new")
        beside.write_bytes(saved.removesuffix(b"\n") + b"\n" + notes.encode())
        beside.replace(draft)
        kept = f"Your draft is kept, and the next edit opens it: {draft}"
        problem.hint = "\n".join(filter(None, [*said[1:], kept]))
        raise


def _as_draft(latest: PlanVersion) -> str:
    document = {"reason": "", "version": latest.version, **as_written(latest.spec)}
    walk_tree(document)
    yaml, text = YAML(), io.StringIO()
    yaml.width = 1 << 20
    yaml.indent(mapping=2, sequence=4, offset=2)
    yaml.dump(document, text)
    return _ADVICE + text.getvalue()
