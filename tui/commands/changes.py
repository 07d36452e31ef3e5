"""Commands that show, apply, undo and discard a writer's changes."""

import sys
from typing import Annotated, Literal

from typer import Context, Option

from routedeck.core.base.errors import BadInput, Refusal
from routedeck.core.base.fixes import Fix
from routedeck.core.base.structs import replace
from routedeck.core.journal.full_diffs import read_full_diff
from routedeck.core.model import requests
from routedeck.core.model.records.runs import Decision, Run
from routedeck.core.rules.actions import cleaned_refusal
from routedeck.core.rules.turn_outcome import UNCERTAIN
from routedeck.core.text.terminal_safe import terminal_safe
from routedeck.core.views.rows import RunRow
from routedeck.tui.commands.support import options as opt
from routedeck.tui.commands.support.command import Commands, operator
from routedeck.tui.commands.support.lookup import refuse_harness_ids
from routedeck.tui.commands.support.several import for_each
from routedeck.tui.services.context import OperatorContext
from routedeck.tui.terminal import output, progress
from routedeck.tui.terminal.masking import warn_of_masked_diff

commands = Commands("Reviews and changes")
_Work = Annotated[str, opt.id_argument("RUN", "A run, a race or a plan.", "run", "race", "plan")]
_Several = Annotated[
    list[str], opt.id_argument("RUN...", "Runs, races or plans, in order.", "run", "race", "plan")
]


@commands.add("routedeck diff rounding", "routedeck diff rounding --patch > rounding.patch")
def diff(
    ctx: Context,
    run: _Work,
    patch: Annotated[
        bool, Option("--patch", help="Print it exactly, with secrets unmasked, for git apply.")
    ] = False,
    against: Annotated[
        str | None, opt.id_option("run", "Show how it differs from this attempt of its race.")
    ] = None,
    as_json: opt.Json = False,
) -> None:
    """Show what a run and its revisions changed."""
    context = operator(ctx)
    if against:
        if patch:
            raise BadInput("INVALID_INPUT", "Give --against or --patch, not both.")
        _compare(context, requests.Compare(id=run, against=against), as_json)
        return
    latest = _latest(context, run)
    if _was_edited_by_hand(context, latest):
        context.client.request(requests.Refresh(id=run))
        latest = _latest(context, run)
    if latest.diff is None:
        hint = "Changes are recorded at the end of a writer's turn, in a git repository."
        raise Refusal("NO_RECORDED_CHANGES", f"No changes of {latest.id} are on record.", hint)
    if whole := read_full_diff(context.home.changes_folder(latest.thread_id), latest).text:
        latest = replace(latest, diff=whole)
    if as_json:
        output.print_json(
            {
                name: getattr(latest, name)
                for name in ("id", "files", "ignored", "diff", "fate", "worktree")
            }
        )
    elif patch and latest.kind != "changes":
        from routedeck.core.changes.tracker import ChangeTracker

        if refused := cleaned_refusal(latest):
            raise refused
        if sys.stdout.isatty():
            raise BadInput(
                "INVALID_INPUT", "--patch writes raw bytes.", "Send it to a file or a pipe."
            )
        sys.stdout.buffer.write(
            ChangeTracker(context.home.changes_folder(latest.thread_id), context.env).patch()
        )
    else:
        _print_changes(context, latest)
    if as_json or not patch or latest.kind == "changes":
        warn_of_masked_diff(latest, as_json=as_json)


@commands.add("routedeck undo rounding")
def undo(ctx: Context, run: _Work, as_json: opt.Json = False) -> None:
    """Take a run's changes back, and keep your own later edits."""
    _dispose(operator(ctx), requests.Dispose(id=run, how="undo"), as_json)


@commands.add("routedeck apply rounding")
def apply(
    ctx: Context,
    runs: _Several,
    force: Annotated[
        bool,
        Option("--force", help="Even if a check or the review failed, or the review is stale."),
    ] = False,
    as_json: opt.Json = False,
) -> int:
    """Bring the changes in a run's worktree into your files, or take back an undo or a discard.

    A conflict changes nothing on either side.
    """
    return _dispose_each(operator(ctx), runs, "apply", force=force, as_json=as_json)


@commands.add("routedeck discard rounding", "routedeck discard rounding coupons")
def discard(
    ctx: Context,
    runs: _Several,
    force: Annotated[
        bool, Option("--force", help="Also discard edits that the agent did not make.")
    ] = False,
    as_json: opt.Json = False,
) -> int:
    """Remove a run's worktree. Its diff stays on record."""
    return _dispose_each(operator(ctx), runs, "discard", force=force, as_json=as_json)


@commands.add(
    "routedeck reconcile rounding", 'routedeck reconcile rounding --keep --note "The tests pass."'
)
def reconcile(
    ctx: Context,
    run: opt.RunId,
    keep: Annotated[bool, Option("--keep", help="Record that its changes stay.")] = False,
    take_back: Annotated[bool, Option("--undo", help="Take them back, and record that.")] = False,
    note: Annotated[str | None, Option(help="Your reason, for the record.")] = None,
    as_json: opt.Json = False,
) -> None:
    """Keep or undo the changes of a run that was cut off.

    Without --keep or --undo, it shows them.
    """
    context = operator(ctx)
    if keep and take_back:
        raise BadInput("INVALID_INPUT", "Give --keep or --undo, not both.")
    if note is not None and not (keep or take_back):
        raise BadInput("INVALID_INPUT", "--note needs --keep or --undo.")
    if keep or take_back:
        decision: Decision = "kept" if keep else "undone"
        context.client.request(requests.Reconcile(id=run, decision=decision, note=note))
    elif context.views.engine_lost():
        context.client.request(requests.Status())
    latest = _latest(context, run)
    if latest.state not in UNCERTAIN:
        raise Refusal(
            "NOTHING_TO_RECONCILE",
            f"{latest.id} was not cut off while it could write, so there is nothing to decide.",
        )
    if as_json:
        output.print_json(context.views.whole(context.views.find(latest.id)))
    elif latest.decision:
        print(f"{latest.id}: its changes were {latest.decision}.")
    else:
        output.remark(f"{latest.id} {latest.state}: {latest.message}", "warn")
        _print_changes(context, latest)
        output.hint(f"routedeck reconcile {latest.id} --keep, or --undo")


def _compare(context: OperatorContext, request: requests.Compare, as_json: bool) -> None:
    result = progress.request(context, request, "Comparing")
    if as_json:
        output.print_json(result)
    elif not result["diff"]:
        output.remark("They made the same change.")
    elif width := output.width(sys.stdout):
        from routedeck.tui.terminal.diff import print_change

        if change := context.views.comparison(result["id"], result["against"], result["diff"]):
            print_change(change, width)
    else:
        print(terminal_safe(result["diff"]), end="")


def _latest(context: OperatorContext, name: str) -> Run:
    context.views.version()
    journal = context.journal
    run = journal.get(Run, journal.changes_named(name))
    if latest := run and journal.get(Run, journal.latest_of_thread(run)):
        return latest
    raise BadInput("UNKNOWN_ASSIGNMENT", f'routedeck has started no run "{name}".', Fix("runs"))


def _was_edited_by_hand(context: OperatorContext, run: Run) -> bool:
    if not (run.live_worktree and run.scope.writes) or run.active or run.attached_to:
        return False
    from routedeck.core.changes.tracker import ChangeTracker

    row = context.views.find(run.id)
    is_idle = (
        isinstance(row, RunRow) and row.review_state != "under-review" and row.status != "working"
    )
    return (
        is_idle
        and ChangeTracker(context.home.changes_folder(run.thread_id), context.env).has_drifted()
    )


def _print_changes(context: OperatorContext, run: Run) -> None:
    change = context.views.change(context.views.find(run.id))
    if change and change.diff.text and (width := output.width(sys.stdout)):
        from routedeck.tui.terminal.diff import print_change

        print_change(change, width)
    elif change and change.diff.text:
        print(terminal_safe(change.diff.text), end="")
    elif run.diff is None:
        output.remark(
            f"No diff is on record. `routedeck logs {run.id}` shows the tools that it used."
        )
    else:
        output.remark("It changed no file.")


def _dispose_each(
    context: OperatorContext,
    runs: list[str],
    how: Literal["apply", "discard"],
    *,
    force: bool,
    as_json: bool,
) -> int:
    def dispose(run: str) -> None:
        _dispose(context, requests.Dispose(id=run, how=how, force=force), as_json)

    refuse_harness_ids(context, *runs)
    return for_each(runs, dispose, as_json=as_json)


def _dispose(context: OperatorContext, request: requests.Dispose, as_json: bool) -> None:
    from routedeck.tui.display.changes import notes_on_disposal
    from routedeck.tui.display.layout.formats import plural

    result = progress.request(context, request, f"{request.id}: {request.how}")
    for note in notes_on_disposal(result):
        output.remark(note, "warn", "▲")
    if discarded := result.get("discarded"):
        text = f"{request.id}: the changes of {', '.join(discarded)} were discarded."
        output.print_json(result) if as_json else print(text)
        return
    done = _latest(context, result["id"])
    if as_json:
        output.print_json({**result, "fate": done.fate, "files": done.files})
    else:
        print(f"{request.id}: changes to {plural(len(done.files), 'file')} were {done.fate}.")
        if done.race and request.how == "apply":
            from routedeck.tui.terminal.races import remark_on_others

            remark_on_others(context.views, done.id)
