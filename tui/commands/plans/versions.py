"""The `plan` commands that record and compare versions. None of them runs a stage."""

from functools import partial
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Context, Option

from routedeck.core.base.errors import BadInput, Refusal
from routedeck.core.model import requests
from routedeck.core.model.records.plans import CriterionOutcome, Disposition
from routedeck.core.model.tasks import DataClass, strictest
from routedeck.core.plans.spec import Pattern, as_written
from routedeck.tui.commands.plans.common import Name, Seen, find_plan, our_plan, report
from routedeck.tui.commands.support import options as opt
from routedeck.tui.commands.support.command import Commands, operator
from routedeck.tui.services.context import OperatorContext, absolute
from routedeck.tui.terminal import output, progress

commands = Commands()


def _criterion(verb: str) -> Any:
    return Option(metavar="N[:NOTE]", help=f"Criterion N was {verb}.")


@commands.add(
    "routedeck plan create audit.yaml --id audit",
    'routedeck plan create --from "Audit the shop for injection bugs"',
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
    route: Annotated[str | None, opt.id_option("route", "The route that writes it.")] = None,
    no_probe: opt.NoProbe = False,
    copy: Annotated[
        str | None,
        opt.id_option("plan", "Copy a plan, also from the harness.", harness=True),
    ] = None,
    owner: opt.Owner = None,
    plan_id: opt.NewId = None,
    supersedes: Annotated[str | None, opt.id_option("plan", "The plan that it replaces.")] = None,
    data_class: Annotated[DataClass, Option(help="How sensitive the plan is.")] = "public",
    as_json: opt.Json = False,
) -> None:
    """Record a plan. No stage runs until `plan run`."""
    from routedeck.core.config.documents import read_document
    from routedeck.tui.services.draft_plan import draft_plan

    if [file, request, copy].count(None) != 2:
        raise BadInput("INVALID_INPUT", "Give one of FILE, --from and --copy.")
    if ((route or no_probe) and request is None) or (owner and not copy):
        raise BadInput("INVALID_INPUT", "--route and --no-probe need --from; --owner needs --copy.")
    context = operator(ctx)
    terms: dict[str, Any] = {"id": plan_id, "supersedes": supersedes, "data_class": data_class}
    if file:
        spec = read_document(file, "INVALID_PLAN")
        made = context.client.request(requests.CreatePlan(spec=spec, **terms))
    elif copy:
        row, detail = find_plan(context, copy, owner)
        terms["data_class"] = strictest(data_class, detail.facts.get("data_class", "public"))
        where = "" if row.source == "local" else " in the harness"
        source = f"version {row.version} of {row.id}{where}"
        spec = as_written(detail.versions[-1].spec)
        made = context.client.request(requests.CreatePlan(spec=spec, made_from=source, **terms))
    else:
        context.require_chosen()
        made = draft_plan(
            context,
            partial(_request_with_progress, context),
            opt.prompt_text(request or ""),
            absolute("."),
            terms,
            route=route,
            probe=not no_probe,
        )
    report(context, made["id"], as_json)


@commands.add('routedeck plan adapt audit changes.yaml --reason "It needs a test."')
def adapt(
    ctx: Context,
    name: Name,
    file: Annotated[Path, Argument(metavar="FILE", help="The plan's keys to replace.")],
    reason: Annotated[str | None, Option(help="Why it changes.")] = None,
    version: Seen = None,
    as_json: opt.Json = False,
) -> None:
    """Record a new version. A plan that is running follows it."""
    from routedeck.core.config.documents import read_document
    from routedeck.tui.services.edit_plan import adaptation

    context = operator(ctx)
    latest = our_plan(context, name)[1].versions[-1].version
    changes = read_document(file, "INVALID_PLAN")
    context.client.request(adaptation(name, changes, reason, version, latest))
    _report_version(context, name, as_json)


@commands.add("routedeck plan edit audit")
def edit(ctx: Context, name: Name, as_json: opt.Json = False) -> None:
    """Adapt a plan in $EDITOR. A rejected edit is kept as a draft."""
    from routedeck.tui.services.edit_plan import edit_plan

    context = operator(ctx)
    row, detail = our_plan(context, name)
    if row.state != "active":
        raise Refusal("WORKFLOW_CLOSED", f"{name} is already {row.state}.")
    if edit_plan(context, name, detail.versions[-1]) or as_json:
        return _report_version(context, name, as_json)
    return output.remark("Nothing was changed.")


@commands.add(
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
    context = operator(ctx)
    latest = our_plan(context, name)[1].versions[-1]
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
    context.client.request(request)
    report(context, name, as_json)


@commands.add("routedeck plan diff audit", "routedeck plan diff audit 1 3")
def diff(
    ctx: Context,
    name: Annotated[str, opt.id_argument("PLAN", "The plan.", "plan", harness=True)],
    old: Annotated[
        int | None, Argument(metavar="[FROM]", help="A version; the last but one if not given.")
    ] = None,
    new: Annotated[
        int | None, Argument(metavar="[TO]", help="A version; the latest if not given.")
    ] = None,
    owner: opt.Owner = None,
    as_json: opt.Json = False,
) -> None:
    """Compare two versions of a plan."""
    from routedeck.core.plans.diff import plan_diff
    from routedeck.tui.display.plans import diff_lines

    row, detail = find_plan(operator(ctx), name, owner)
    specs = {version.version: version.spec for version in detail.versions}
    new = max(specs) if new is None else new
    old = max(new - 1, min(specs)) if old is None else old
    if old not in specs or new not in specs:
        raise BadInput("UNKNOWN_VERSION", f"{row.id} has versions {min(specs)} to {max(specs)}.")
    changes = plan_diff(specs[old], specs[new])
    if as_json:
        return output.print_json({"id": row.id, "from": old, "to": new, "diff": changes})
    output.print_paragraphs(diff_lines(changes))
    return output.remark("" if changes else f"Versions {old} and {new} are the same.")


@commands.add("routedeck plan playbook", "routedeck plan playbook router")
def playbook(
    ctx: Context,
    pattern: Annotated[
        Pattern | None, Argument(metavar="[PATTERN]", help="The pattern to explain.")
    ] = None,
    as_json: opt.Json = False,
) -> None:
    """List the five patterns of a plan, or explain one."""
    from routedeck.core.plans.playbooks import PLAYBOOKS
    from routedeck.tui.display.layout.text import paragraphs, span

    books = {name: book for name, book in PLAYBOOKS.items() if pattern in (None, name)}
    if as_json:
        return output.print_json(
            [{"pattern": name, **book._asdict()} for name, book in books.items()]
        )
    for name, book in books.items():
        if pattern:
            output.print_paragraphs(paragraphs(f"{book.summary}\n\n{book.text}"))
        else:
            output.print_paragraphs(paragraphs(book.summary, lead=[span(f"{name:<18}", "strong")]))
    return None


def _report_version(context: OperatorContext, name: str, as_json: bool) -> None:
    from routedeck.tui.display.plans import diff_lines, version_heading

    if as_json:
        return report(context, name, as_json)
    latest = find_plan(context, name, None)[1].versions[-1]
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


def _request_with_progress(context: OperatorContext, request: requests.Request) -> dict[str, Any]:
    if not isinstance(request, requests.Wait):
        return progress.request(context, request)
    output.remark(f"{request.id} is writing the plan…")
    with progress.showing(progress.of_work(context, request.id)):
        return context.client.request(request)
