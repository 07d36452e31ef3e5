"""Commands about evidence: probing, attesting and explaining."""

import sys
from typing import Annotated

from typer import Argument, Context, Option, Typer, confirm

from routedeck.core import requests
from routedeck.core.clock import now
from routedeck.core.problems import BadInput, Refusal
from routedeck.core.records import Run
from routedeck.core.rules.attesting import check_statement
from routedeck.core.rules.tasks import DATA_CLASSES, FURTHER_PROBES
from routedeck.core.views.rows import RequestRow, Row
from routedeck.tui.commands import options as opt
from routedeck.tui.commands import output
from routedeck.tui.commands.finding import refuse_harness_ids
from routedeck.tui.commands.output import reporting
from routedeck.tui.commands.reading import print_table

commands = Typer()
_PANEL = "Routes"


@commands.command(rich_help_panel=_PANEL)
@reporting
def qualify(
    ctx: Context,
    names: Annotated[list[str] | None, Argument(metavar="ROUTE...")] = None,
    everything: Annotated[bool, Option("--all", help="Every route.")] = False,
    probe: Annotated[
        list[str] | None, Option(metavar="NAME", help="Also readonly, image or structured-output.")
    ] = None,
    model: opt.Model = None,
    effort: opt.Effort = None,
    as_json: opt.Json = False,
) -> int:
    """Probe routes: one real tool call each, or failing that a line of text."""
    seat = opt.operator(ctx)
    catalog = seat.catalog()
    if everything == bool(names):
        raise BadInput("INVALID_INPUT", "Name the routes to probe, or give --all.")
    refuse_harness_ids(seat, *names or ())
    catalog.require_routes()
    chosen = tuple(dict.fromkeys(names or catalog.routes))
    routes = [catalog.route(name, model=model, effort=effort) for name in chosen]
    probes = tuple(name for name in FURTHER_PROBES if name in (probe or ()))
    if len(probes) != len(set(probe or ())):
        hint = f"Use {', '.join(FURTHER_PROBES)}."
        raise Refusal("UNKNOWN_CAPABILITY_PROBE", "There is no such probe.", hint)
    request = requests.Qualify(routes=chosen, model=model, effort=effort, probes=probes)
    seat.client.request(request, output.remark)
    seat.views.local.version()  # the engine may only just have made the journal
    rows = seat.views.local.routes(routes)
    if as_json:
        output.print_json(rows)
    else:
        print_table("routes", list[Row](rows))
        for row in rows:
            output.remark((row.why and f"{row.id}: {row.why}") or "", "warn")
            output.remark((row.hint and f"→ {row.hint}") or "", "plain")
    unmet = (
        row.probes.get("readonly") is False or not all(map(row.probes.get, probes)) for row in rows
    )
    return int(any(unmet) or any(row.state == "failed" for row in rows))


@commands.command(rich_help_panel=_PANEL)
@reporting
def attest(
    ctx: Context,
    route: Annotated[str, Argument(metavar="ROUTE")],
    by: Annotated[str, Option(metavar="NAME", help="Your name.")],
    basis: Annotated[str, Option(metavar="TEXT", help="What you read or ran.")],
    data_class: Annotated[
        list[str] | None, Option(metavar="CLASS", help="confidential or restricted; may repeat.")
    ] = None,
    domain: Annotated[bool, Option("--domain", help="Fit for specialist work.")] = False,
    model: opt.Model = None,
    as_json: opt.Json = False,
) -> int:
    """State, in your name, that a route may take confidential or specialist work."""
    seat = opt.operator(ctx)
    classes = tuple(name for name in DATA_CLASSES if name in (data_class or ()))
    if len(classes) != len(set(data_class or ())):
        hint = "Use confidential or restricted."
        raise BadInput("INVALID_ATTESTED_DATA_CLASS", "That is not a data class.", hint)
    refuse_harness_ids(seat, route)
    seat.catalog().route(route, model=model)
    check_statement(by, basis, classes, domain=domain)
    stated = RequestRow(
        id="", source="local", key="", place="", route=route, data_classes=classes,
        domain=domain, by=by, basis=basis, created_at=now(),
    )  # fmt: skip
    confirmed = _confirmed_at_terminal(stated)
    result = seat.client.request(
        requests.Attest(
            route=route,
            by=by,
            basis=basis,
            model=model,
            data_classes=classes,
            domain=domain,
            confirmed=confirmed,
        )
    )
    if result["state"] != "attested":
        raise Refusal(
            "ATTESTATION_NEEDS_OPERATOR",
            "Only a person at a terminal attests, so this waits as a request.",
            f"routedeck approve {result['id']}",
            result,
        )
    output.print_json(result) if as_json else print(f"{route} is attested ({result['id']}).")
    return 0


@commands.command(rich_help_panel="Work")
@reporting
def approve(
    ctx: Context,
    name: opt.Id,
    for_run: Annotated[
        bool, Option("--for-run", help="Also every later request of its kind from that run.")
    ] = False,
    as_json: opt.Json = False,
) -> None:
    """Allow what a child asked for, or confirm an attestation. `requests` shows both."""
    seat = opt.operator(ctx)
    refuse_harness_ids(seat, name)
    waiting = next((row for row in seat.views.requests() if row.id == name), None)
    confirmed = bool(waiting and waiting.kind == "attestation" and _confirmed_at_terminal(waiting))
    answer = requests.Answer(id=name, allow=True, for_run=for_run, confirmed=confirmed)
    _answered(seat.client.request(answer), as_json)


@commands.command(rich_help_panel="Work")
@reporting
def deny(ctx: Context, name: opt.Id, as_json: opt.Json = False) -> None:
    """Turn down a request that waits for you."""
    refuse_harness_ids(opt.operator(ctx), name)
    _answered(opt.operator(ctx).client.request(requests.Answer(id=name, allow=False)), as_json)


@commands.command(rich_help_panel=_PANEL)
@reporting
@opt.grouped
def explain(
    ctx: Context,
    work: opt.Work,
    reviews: Annotated[str | None, Option(metavar="RUN", help="For a review of this run.")] = None,
    no_tools: Annotated[bool, Option("--no-tools", help="For `ask`.")] = False,
    as_json: opt.Json = False,
) -> int:
    """Say which route would be chosen now, and why. Nothing is probed or run."""
    from routedeck.core.choosing import Choice
    from routedeck.core.roles.library import with_role
    from routedeck.tui.display.explanations import explanation

    seat = opt.operator(ctx)
    journal = seat.views.local.journal
    if reviews is None:
        request, _ = with_role(work.request("", tools="" if no_tools else None), seat.home)
        choice = Choice.of_request(seat.catalog(), request)
    elif subject := journal.get(Run, reviews):
        choice = Choice.of_reviewer(seat.catalog(), journal, subject, work.pin())
    else:
        refuse_harness_ids(seat, reviews)
        raise BadInput("UNKNOWN_ID", f'There is no run "{reviews}".', "routedeck runs")
    facts = choice.explanation(journal)
    output.print_json(facts) if as_json else output.print_paragraphs(
        explanation(facts, probe=False)
    )
    return 0 if facts["route"] else Refusal.exit_status


@commands.command(rich_help_panel=_PANEL)
@reporting
def capacity(ctx: Context, as_json: opt.Json = False) -> None:
    """Say what each pool can take now, and whether another provider could review it."""
    from routedeck.core import choosing
    from routedeck.tui.display.explanations import capacities

    seat = opt.operator(ctx)
    pools = choosing.capacity(seat.catalog(), seat.views.local.journal)
    output.print_json(pools) if as_json else output.print_paragraphs(capacities(pools))


def _confirmed_at_terminal(row: RequestRow) -> bool:
    from routedeck.tui.display.details import statement

    if not (sys.stdin.isatty() and sys.stderr.isatty()):
        return False
    output.print_paragraphs(statement(row), sys.stderr)
    if not confirm("Record this statement?", err=True):
        raise Refusal("NOT_CONFIRMED", "Nothing was attested.")
    return True


def _answered(result: dict[str, object], as_json: bool) -> None:
    output.print_json(result) if as_json else print(f"{result['id']}: {result['state']}")
    if result.get("hint") and not as_json:
        output.remark(f"→ {result['hint']}", "plain")
