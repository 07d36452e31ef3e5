"""The `plan` commands. Only `plan run` sets a plan's stages to work."""

from functools import partial
from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Argument, Context, Option

from routedeck.core import requests
from routedeck.core.plans.spec import Pattern, as_written
from routedeck.core.problems import BadInput, Refusal
from routedeck.core.records import CriterionOutcome, Disposition
from routedeck.core.rules.permissions import Permission
from routedeck.core.rules.tasks import DataClass, strictest
from routedeck.core.usage import Budget
from routedeck.core.views.rows import Detail, WorkflowRow
from routedeck.tui.commands import options as opt
from routedeck.tui.commands import output, progress
from routedeck.tui.commands.declaring import Commands, operator
from routedeck.tui.commands.finding import find, refuse_harness_ids
from routedeck.tui.commands.following import start
from routedeck.tui.seats import Operator, absolute

commands = Commands("Work")
plan = commands.add_group(
    "plan",
    "Record, change, compare and run versioned plans.",
    "routedeck plan create audit.yaml --id audit",
    "routedeck plan run audit --permission edit",
)

Name = Annotated[str, opt.named("PLAN", "A plan; `routedeck workflows` lists them.", "plan")]
StageName = Annotated[str, opt.named("STAGE", "The name of one of its stages.", "stage")]
Seen = Annotated[int | None, Option(min=1, help="Refuse unless this is still the latest.")]


def _criterion(verb: str) -> Any:
    return Option(metavar="N[:NOTE]", help=f"Criterion N was {verb}.")


@plan.add(
    "routedeck plan create audit.yaml --id audit",
    'routedeck plan create --from "Audit the shop for injection faults"',
    "routedeck plan create --copy wf-3f2a91c4",
)
def create(
    ctx: Context,
    file: Annotated[
        Path | None, Argument(metavar="[FILE]", help="The plan, in JSON, TOML or YAML.")
    ] = None,
    request: Annotated[
        str | None, Option("--from", metavar="REQUEST", help="Have a model write the plan.")
    ] = None,
    route: Annotated[str | None, opt.naming("route", "The route that writes it.")] = None,
    no_probe: opt.NoProbe = False,
    copy: Annotated[str | None, opt.naming("plan", "Copy a plan, yours or the harness's.")] = None,
    owner: opt.Owner = None,
    plan_id: opt.NewId = None,
    supersedes: Annotated[str | None, opt.naming("plan", "The plan that it replaces.")] = None,
    data_class: Annotated[DataClass, Option(help="The class of its text and its work.")] = "public",
    as_json: opt.Json = False,
) -> None:
    """Record a plan. No stage runs until `plan run`."""
    from routedeck.core.documents import read_document
    from routedeck.tui.plan_writing import written_by_a_model

    if [file, request, copy].count(None) != 2:
        raise BadInput("INVALID_INPUT", "Give one of FILE, --from and --copy.")
    if ((route or no_probe) and request is None) or (owner and not copy):
        raise BadInput("INVALID_INPUT", "--route and --no-probe need --from; --owner needs --copy.")
    seat = operator(ctx)
    terms: dict[str, Any] = {"id": plan_id, "supersedes": supersedes, "data_class": data_class}
    if file:
        spec = read_document(file, "INVALID_PLAN")
        made = seat.client.request(requests.CreatePlan(spec=spec, **terms))
    elif copy:
        row, detail = _found(seat, copy, owner)
        terms["data_class"] = strictest(data_class, detail.facts.get("data_class", "public"))
        source = f"version {row.version} of {row.id}" + " in the harness" * (row.source != "local")
        spec = as_written(detail.versions[-1].spec)
        made = seat.client.request(requests.CreatePlan(spec=spec, made_from=source, **terms))
    else:
        made = written_by_a_model(
            seat,
            partial(_in_sight, seat),
            opt.prompt_text(request or ""),
            absolute("."),
            terms,
            route=route,
            probe=not no_probe,
        )
    _report(seat, made["id"], as_json)


@plan.add('routedeck plan adapt audit changes.yaml --reason "It needs a test."')
def adapt(
    ctx: Context,
    name: Name,
    file: Annotated[Path, Argument(metavar="FILE", help="Each key replaces the plan's.")],
    reason: Annotated[str | None, Option(help="Why it changes.")] = None,
    version: Seen = None,
    as_json: opt.Json = False,
) -> None:
    """Record a new version. A plan that is running follows it."""
    from routedeck.core.documents import read_document
    from routedeck.tui.plan_editing import adaptation

    seat = operator(ctx)
    latest = _ours(seat, name)[1].versions[-1].version
    changes = read_document(file, "INVALID_PLAN")
    seat.client.request(adaptation(name, changes, reason, version, latest))
    _report_version(seat, name, as_json)


@plan.add("routedeck plan edit audit")
def edit(ctx: Context, name: Name, as_json: opt.Json = False) -> None:
    """Adapt a plan in $EDITOR. A rejected edit is kept for the next."""
    from routedeck.tui.plan_editing import edit_plan

    seat = operator(ctx)
    row, detail = _ours(seat, name)
    if row.state != "active":
        raise Refusal("WORKFLOW_CLOSED", f"{name} is already {row.state}.")
    if edit_plan(seat, name, detail.versions[-1]) or as_json:
        return _report_version(seat, name, as_json)
    return output.remark("Nothing was changed.")


@plan.add(
    'routedeck plan complete audit "Shipped." --met 1 --unmet "2:no time"',
    'routedeck plan complete audit "Not needed." --disposition abandoned',
)
def complete(
    ctx: Context,
    name: Name,
    outcome: Annotated[str, Argument(metavar="OUTCOME", help="How it went.")],
    met: Annotated[list[str] | None, _criterion("met")] = None,
    unmet: Annotated[list[str] | None, _criterion("not met")] = None,
    disposition: Annotated[
        Disposition | None, Option(help="If not given, it follows from the criteria.")
    ] = None,
    as_json: opt.Json = False,
) -> None:
    """Close a plan, and say which success criteria were met."""
    seat = operator(ctx)
    latest = _ours(seat, name)[1].versions[-1]
    criteria: tuple[CriterionOutcome, ...] = ()
    if met or unmet or disposition in (None, "partial"):
        criteria = _outcomes(latest.spec["success_criteria"], met or [], unmet or [])
    request = requests.CompletePlan(
        id=name,
        outcome=outcome,
        disposition=disposition or ("partial" if unmet else "achieved"),
        criteria=criteria,
        version=latest.version,
    )
    seat.client.request(request)
    _report(seat, name, as_json)


@plan.add("routedeck plan diff audit", "routedeck plan diff audit 1 3")
def diff(
    ctx: Context,
    name: Name,
    old: Annotated[
        int | None, Argument(metavar="[FROM]", help="A version; the last but one if not given.")
    ] = None,
    new: Annotated[
        int | None, Argument(metavar="[TO]", help="A version; the latest if not given.")
    ] = None,
    owner: opt.Owner = None,
    as_json: opt.Json = False,
) -> None:
    """Compare two versions of a plan, yours or the harness's."""
    from routedeck.core.plans.diff import plan_diff
    from routedeck.tui.display.plans import diff_lines

    row, detail = _found(operator(ctx), name, owner)
    specs = {version.version: version.spec for version in detail.versions}
    new = max(specs) if new is None else new
    old = max(new - 1, min(specs)) if old is None else old
    if old not in specs or new not in specs:
        raise BadInput("UNKNOWN_VERSION", f"{row.id} has versions {min(specs)} to {max(specs)}.")
    changes = plan_diff(specs[old], specs[new])
    if as_json:
        return output.print_json({"id": row.id, "from": old, "to": new, "diff": changes})
    output.print_paragraphs(diff_lines(changes))
    return output.remark("" if changes else f"Versions {old} and {new} say the same.")


@plan.add(
    "routedeck plan run audit --permission edit --budget-usd 2",
    "routedeck plan run audit --again --background",
)
def run(
    ctx: Context,
    name: Name,
    how: opt.Starting,
    permission: Annotated[
        Permission | None, Option(help="The most that any stage gets; readonly if not given.")
    ] = None,
    cwd: Annotated[
        str | None, Option(metavar="FOLDER", help="If not given, where it last ran, or else here.")
    ] = None,
    data_class: Annotated[
        DataClass, Option(help="Past internal, it takes attested routes.")
    ] = "public",
    again: Annotated[bool, Option("--again", help="Keep no finished stage.")] = False,
    version: Seen = None,
    budget_usd: opt.BudgetUsd = None,
    budget_tokens: opt.BudgetTokens = None,
    as_json: opt.Json = False,
) -> int:
    """Run the stages that are still to do.

    Those that do not depend on each other run side by side.
    """
    seat = operator(ctx)
    row = _ours(seat, name)[0]
    # A stage that was meant to write would only read, and pass for done.
    if permission is None and row.permission not in (None, "readonly") and not row.running:
        message = (
            f"{name} last ran with the permission {row.permission}, which is not carried over."
        )
        raise BadInput("INVALID_INPUT", message, f"Add --permission {row.permission}, or readonly.")
    request = requests.RunPlan(
        id=name,
        cwd=absolute(cwd or row.cwd or "."),
        permission=permission or "readonly",
        version=version or row.version,
        data_class=data_class,
        budget=Budget(usd=budget_usd, tokens=budget_tokens),
        again=again,
    )
    return start(seat, request, how, as_json)


@plan.add("routedeck plan retry audit mend")
def retry(ctx: Context, name: Name, stage: StageName, as_json: opt.Json = False) -> None:
    """Have a stage done again when the plan next runs.

    So are the stages that depend on it.
    """
    _decide(operator(ctx), name, stage, "retry", as_json)


@plan.add("routedeck plan accept audit mend")
def accept(ctx: Context, name: Name, stage: StageName, as_json: opt.Json = False) -> None:
    """Count a stage that was cut off or not verified as done."""
    _decide(operator(ctx), name, stage, "accepted", as_json)


@plan.add("routedeck plan playbook", "routedeck plan playbook router")
def playbook(
    ctx: Context,
    pattern: Annotated[
        Pattern | None, Argument(metavar="[PATTERN]", help="The pattern to explain.")
    ] = None,
    as_json: opt.Json = False,
) -> None:
    """List the five patterns, or print how to plan with one."""
    from routedeck.core.plans.playbooks import PLAYBOOKS
    from routedeck.tui.display.text import paragraphs, span

    books = {name: book for name, book in PLAYBOOKS.items() if pattern in (None, name)}
    if as_json:
        return output.print_json(
            [{"pattern": name, **one._asdict()} for name, one in books.items()]
        )
    for name, book in books.items():
        if pattern:
            output.print_paragraphs(paragraphs(f"{book.summary}\n\n{book.text}"))
        else:
            output.print_paragraphs(paragraphs(book.summary, lead=[span(f"{name:<18}", "strong")]))
    return None


def _found(seat: Operator, name: str, owner: str | None) -> tuple[WorkflowRow, Detail]:
    row = find(seat, name, owner)
    if not isinstance(row, WorkflowRow):
        raise BadInput("NOT_A_PLAN", f'"{name}" is not a plan.', "routedeck workflows")
    detail = seat.views.detail(row)
    if not (detail.versions and detail.versions[-1].spec):
        raise Refusal("PLAN_UNREADABLE", f"The text of {row.id} is forgotten or damaged.")
    return row, detail


def _ours(seat: Operator, name: str) -> tuple[WorkflowRow, Detail]:
    try:
        refuse_harness_ids(seat, name)
    except Refusal as refusal:
        refusal.hint = f"If it is a plan, work on a copy: routedeck plan create --copy {name}"
        raise
    return _found(seat, name, None)


def _decide(
    seat: Operator, name: str, stage: str, decision: Literal["retry", "accepted"], as_json: bool
) -> None:
    _ours(seat, name)
    seat.client.request(requests.DecideStage(id=name, stage=stage, decision=decision))
    _report(seat, name, as_json)


def _report(seat: Operator, name: str, as_json: bool) -> None:
    from routedeck.tui.commands.printing import print_row

    row = seat.views.find(name)
    output.print_json(seat.views.whole(row)) if as_json else print_row(seat.views, row)


def _report_version(seat: Operator, name: str, as_json: bool) -> None:
    from routedeck.tui.display.plans import diff_lines, version_heading

    if as_json:
        return _report(seat, name, as_json)
    latest = _found(seat, name, None)[1].versions[-1]
    return output.print_paragraphs([version_heading(latest), *diff_lines(latest.diff or "")])


def _outcomes(
    criteria: list[str], met: list[str], unmet: list[str]
) -> tuple[CriterionOutcome, ...]:
    given = [
        (number.strip(), CriterionOutcome(met=was_met, note=note.strip()))
        for was_met, entries in ((True, met), (False, unmet))
        for number, _, note in (entry.partition(":") for entry in entries)
    ]
    numbers = [str(number) for number in range(1, len(criteria) + 1)]
    if sorted(number for number, _ in given) != sorted(numbers):
        listed = "\n".join(map(". ".join, zip(numbers, criteria, strict=True)))
        message = "Name each criterion once, by its number, with --met or --unmet."
        raise BadInput("INVALID_OUTCOME", message, listed)
    return tuple(map(dict(given).__getitem__, numbers))


def _in_sight(seat: Operator, request: requests.Request) -> dict[str, Any]:
    if not isinstance(request, requests.Wait):
        return progress.request(seat, request)
    output.remark(f"{request.id} is writing the plan…")
    with progress.showing(progress.of_work(seat, request.id)):
        return seat.client.request(request)
