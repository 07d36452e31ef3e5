"""Decides which actions a run allows. The engine enforces this, and rows offer what it permits.

Every function takes the latest run of a thread, since that one has the session and the changes.
"""

from collections.abc import Iterator
from typing import Literal

from routedeck.core.base.errors import Refusal
from routedeck.core.base.fixes import Fix, Hint
from routedeck.core.model.records.plans import Workflow
from routedeck.core.model.records.runs import Run

Action = Literal[
    "send", "resume", "handover", "fork", "attach", "review", "apply", "undo", "discard", "land"
]


def refusal(run: Run, action: Action, *, worktree_remains: bool = False) -> Refusal | None:
    """Return why the run does not allow the action, or None if it does.

    `worktree_remains` tells whether its worktree is still on disk, which the record cannot.
    """
    if refused := attached_refusal(run):
        return refused
    if run.fate == "landed" and action != "fork" and not worktree_remains:
        return _landed(run)
    if refused := _belongs_to_plan(run, action) or _belongs_to_trial(run, action):
        return refused
    match action:
        case "land":
            return _active(run) or cleaned_refusal(run) or _not_landable(run)
        case "send":
            return _not_started(run) or _closed(run)
        case "handover":
            return (None if run.state == "QUEUED" and run.limit else _active(run)) or _closed(run)
        case "resume":
            return _not_resumable(run)
        case "fork":
            return _not_forkable(run)
        case "attach":
            return _closed(run) or _active(run) or _no_session(run)
        case "review":
            return _not_reviewable(run)
    return _active(run) or cleaned_refusal(run) or _not_disposable(run, action, worktree_remains)


def check_allowed(run: Run, action: Action, *, worktree_remains: bool = False) -> None:
    """Raise the refusal, if there is one."""
    if refused := refusal(run, action, worktree_remains=worktree_remains):
        raise refused


def offered_actions(run: Run) -> tuple[Action, ...]:
    """Return the allowed actions, without those that the record shows to be pointless now."""
    return tuple(action for action in _candidates(run) if not refusal(run, action))


def attached_refusal(run: Run) -> Refusal | None:
    """Refuse any change to a run while a person has its session open."""
    if run.attached_to:
        message = f"{run.id} is open in the agent's own interface."
        return Refusal("RUN_IS_ATTACHED", message, "Leave that first.")
    return None


def check_not_running(workflow: Workflow) -> None:
    if workflow.active:
        hint = Hint.of(Fix("wait", workflow.id), ", or ", Fix("cancel", workflow.id))
        raise Refusal("PLAN_IS_RUNNING", f"{workflow.id} is running.", hint)


def cleaned_refusal(run: Run) -> Refusal | None:
    """Refuse anything that needs snapshots which `clean` has removed."""
    if run.cleaned:
        message = f"The snapshots of {run.id} were removed by `clean`."
        return Refusal("SNAPSHOTS_CLEANED", message, Hint.of("To read it: ", Fix("diff", run.id)))
    return None


def _candidates(run: Run) -> Iterator[Action]:
    """Yield the actions worth asking about. Wording a refusal for each would slow long lists."""
    if run.forgotten or run.trial:
        return
    if run.landing or run.fate == "landed":
        yield "fork"
        return
    yield "resume" if run.state == "PLANNED" else "send"
    if run.limit or not run.active:
        yield "handover"
    yield "fork"
    if run.check_state == "running" or run.kind in ("review", "compact"):
        return
    if run.session_id:
        yield "attach"
    yield "review"
    if run.scope.writes and run.changed_files:
        yield "apply" if run.live_worktree or run.fate in ("undone", "discarded") else "undo"
        if run.fate in (None, "applied"):
            yield "land"
    if run.scope.writes and run.live_worktree:
        yield "discard"


def _belongs_to_plan(run: Run, action: Action) -> Refusal | None:
    """A plan's work has no author, and a stage's change reaches the user only as part of it."""
    if run.kind == "merged" and action in (
        "send",
        "resume",
        "handover",
        "fork",
        "attach",
        "review",
    ):
        message = f"{run.id} is the merged work of the plan {run.workflow}, and has no author."
        hint = Hint.of("To change it, add a stage: ", Fix("plan_edit", run.workflow))
        return Refusal("RUN_IS_CLOSED", message, hint)
    if run.merges_into and run.fate in (None, "merged") and action in ("apply", "land", "undo"):
        message = f"{run.id} is a stage, whose change goes into the work of {run.workflow}."
        return Refusal("PART_OF_PLAN", message, Fix("diff", run.workflow))
    return None


def _belongs_to_trial(run: Run, action: Action) -> Refusal | None:
    """An attempt changes a past commit, and must stay as it was judged."""
    if run.trial and action not in ("review", "discard"):
        message = (
            f"{run.id} is part of {run.trial}, whose changes are only scored, and cannot be used."
        )
        return Refusal("PART_OF_TRIAL", message, Fix("show", run.trial))
    return None


def _send(run: Run) -> Fix:
    return Fix("send", run.id, {"text": None})


def _active(run: Run) -> Refusal | None:
    if run.active:
        return Refusal("RUN_IS_ACTIVE", f"{run.id} is working.", Fix("wait", run.id))
    return None


def _not_started(run: Run) -> Refusal | None:
    if run.state == "PLANNED" and not run.limit:
        message = f"{run.id} has a turn that never started."
        return Refusal("RUN_NOT_STARTED", message, Fix("resume", run.id))
    return None


def _closed(run: Run) -> Refusal | None:
    if run.kind == "imported":
        message = f"{run.id} is a copy of an answer from the harness, and has no author here."
        return Refusal("RUN_IS_CLOSED", message, "Continue it in the harness, and review it again.")
    if run.kind in ("review", "compact", "changes") or run.batch:
        message = f"{run.id} takes no follow-up, because its result must stay as it was recorded."
        return Refusal("RUN_IS_CLOSED", message, "Start a new run, or review again.")
    return cleaned_refusal(run) or _work_is_gone(run)


def _work_is_gone(run: Run) -> Refusal | None:
    if run.forgotten or (run.worktree and run.fate):
        message = f"{run.id} cannot continue: its work was {run.fate or 'forgotten'}."
        return Refusal("RUN_IS_CLOSED", message, "Start a new run.")
    return None


def _no_session(run: Run) -> Refusal | None:
    if run.session_id is None:
        message = f"{run.id} has no session in an agent with an interface of its own."
        return Refusal("ATTACH_UNSUPPORTED", message, _send(run))
    return None


def _not_resumable(run: Run) -> Refusal | None:
    if run.state != "PLANNED":
        message = f"{run.id} is {run.state}. Only work that never started is resumed."
        hint = Hint.of("To continue from where it is: ", _send(run))
        return Refusal("NOTHING_TO_RESUME", message, hint)
    return _work_is_gone(run)


def _not_forkable(run: Run) -> Refusal | None:
    if run.forgotten:
        return Refusal("NOTHING_TO_FORK", f"{run.id} was forgotten.", "Start a new run.")
    if run.turns <= (run.state == "RUNNING"):
        message = f"{run.id} has no finished turn to start from."
        return Refusal("NOTHING_TO_FORK", message, Fix("wait", run.id))
    return None


def _not_reviewable(run: Run) -> Refusal | None:
    if run.active or run.state == "PLANNED":
        message = f"{run.id} has not finished."
        return Refusal("REVIEW_SUBJECT_UNFINISHED", message, Fix("wait", run.id))
    if run.forgotten or run.fate in ("undone", "discarded"):
        message = f"The work of {run.id} was {run.fate or 'forgotten'}."
        return Refusal("REVIEW_SUBJECT_EMPTY", message)
    may_have_written = run.scope.writes and run.state not in ("FAILED", "NOT_STARTED")
    if not (run.cleaned or run.output or run.changed_files or may_have_written):
        message = f"{run.id} left nothing to review."
        return Refusal("REVIEW_SUBJECT_EMPTY", message, Fix("show", run.id))
    return cleaned_refusal(run)


def _landed(run: Run) -> Refusal:
    commit = (run.commit or "")[:10]
    message = f"{run.id} has landed on {run.branch} as {commit}."
    hint = f"To build on it, start a new run. To take it back: git revert {commit}"
    return Refusal("ALREADY_SETTLED", message, hint)


def _not_landable(run: Run) -> Refusal | None:
    if run.fate in ("undone", "discarded"):
        hint = Hint.of("To bring them back first: ", Fix("apply", run.id))
        return Refusal("ALREADY_SETTLED", f"The changes of {run.id} were {run.fate}.", hint)
    if run.forgotten or not (run.scope.writes and run.changed_files):
        advice = "Changes are recorded for a writing run in a git repository."
        return Refusal("NO_RECORDED_CHANGES", f"No changes of {run.id} are on record.", advice)
    return None


def _not_disposable(run: Run, action: Action, worktree_remains: bool) -> Refusal | None:
    recorded = run.changed_files is not None and run.kind != "changes"
    if action == "apply" and recorded:
        return None  # Only its change tracker knows whether there is an undo to take back.
    if action != "undo" and not run.worktree:
        undo = Fix("undo", run.id)
        hint = Hint.of("Its changes are in your files already. To take them back: ", undo)
        return Refusal("NO_WORKTREE", f"{run.id} had no worktree.", hint if run.files else None)
    # An applied worktree stays if it holds more than was recorded, and can then be discarded.
    leftover = action == "discard" and worktree_remains
    if not leftover and run.fate and (run.fate, action) != ("applied", "undo"):
        return Refusal("ALREADY_SETTLED", f"The changes of {run.id} were {run.fate}.")
    if action == "undo" and run.live_worktree:
        message = f"The changes of {run.id} are only in its worktree."
        return Refusal("NOT_APPLIED", message, Fix("discard", run.id))
    if action == "undo" and (run.forgotten or not recorded):
        advice = "Changes are recorded for a writing run in a git repository."
        return Refusal("NO_RECORDED_CHANGES", f"No changes of {run.id} are on record.", advice)
    return None
