"""Commands about evidence: probing, attesting and explaining."""

from pathlib import Path
from typing import Annotated

from typer import Context, Option

from routedeck.core.base.clock import now
from routedeck.core.base.errors import BadInput, Refusal
from routedeck.core.base.fixes import Fix
from routedeck.core.config.validation import choose
from routedeck.core.model import requests
from routedeck.core.model.records.runs import Run
from routedeck.core.model.tasks import DATA_CLASSES, FURTHER_PROBES
from routedeck.core.rules.attestations import check_statement
from routedeck.core.views.rows import RequestRow
from routedeck.tui.commands.support import options as opt
from routedeck.tui.commands.support.command import Commands, operator
from routedeck.tui.commands.support.completion import completing_words
from routedeck.tui.commands.support.lookup import refuse_harness_ids
from routedeck.tui.commands.support.prompts import confirmed_at_terminal
from routedeck.tui.services.context import absolute
from routedeck.tui.terminal import output, progress

commands = Commands("Routes")


@commands.add(
    "routedeck qualify --all", "routedeck qualify opus --probe image --probe structured-output"
)
def qualify(
    ctx: Context,
    names: Annotated[
        list[str] | None, opt.id_argument("[ROUTE...]", "The routes to probe.", "route")
    ] = None,
    everything: Annotated[bool, Option("--all", help="Probe every route.")] = False,
    probe: Annotated[
        list[str] | None,
        Option(
            metavar="NAME",
            help="Also probe readonly, image or structured-output.",
            autocompletion=completing_words(*FURTHER_PROBES),
        ),
    ] = None,
    model: opt.Model = None,
    effort: opt.Effort = None,
    as_json: opt.Json = False,
) -> int:
    """Probe routes: test each with a small real request, so that it can take work.

    Each must make one real tool call, or else repeat a line of text, which is enough for `ask`.
    """
    from routedeck.tui.terminal.rows import print_table

    context = operator(ctx)
    catalog = context.catalog()
    if everything == bool(names):
        raise BadInput("INVALID_INPUT", "Name the routes to probe, or give --all.")
    refuse_harness_ids(context, *names or ())
    catalog.require_routes()
    chosen = tuple(dict.fromkeys(names or catalog.routes))
    routes = [catalog.route(name, model=model, effort=effort) for name in chosen]
    probes = tuple(name for name in FURTHER_PROBES if name in (probe or ()))
    if unknown := [name for name in probe or () if name not in probes]:
        hint = choose(unknown[0], FURTHER_PROBES)
        raise Refusal("UNKNOWN_CAPABILITY_PROBE", f'There is no probe "{unknown[0]}".', hint)
    request = requests.Qualify(routes=chosen, model=model, effort=effort, probes=probes)
    progress.request(context, request, "Probing")
    context.views.version()  # the engine may only just have made the journal
    rows = context.views.routes(routes)
    if as_json:
        output.print_json(rows)
    else:
        print_table("routes", rows)
        for row in rows:
            output.remark(row.why and f"{row.id}: {row.why}", "warn")
            output.hint(row.hint)
    unmet = (
        row.probes.get("readonly") is False or not all(map(row.probes.get, probes)) for row in rows
    )
    return int(any(unmet) or any(row.state == "failed" for row in rows))


@commands.add('routedeck attest opus --by Ada --basis "Our contract." --data-class restricted')
def attest(
    ctx: Context,
    route: Annotated[str, opt.id_argument("ROUTE", "The route that you vouch for.", "route")],
    by: Annotated[str, Option(metavar="NAME", help="Your name.")],
    basis: Annotated[
        str, Option(metavar="TEXT", help="Why it may have such work: what you read or ran.")
    ],
    data_class: Annotated[
        list[str] | None,
        Option(
            metavar="CLASS",
            help="Let it take confidential or restricted work.",
            autocompletion=completing_words("confidential", "restricted"),
        ),
    ] = None,
    domain: Annotated[bool, Option("--domain", help="Let it take specialist work.")] = False,
    model: opt.Model = None,
    as_json: opt.Json = False,
) -> int:
    """Vouch that a route may take confidential or specialist work.

    You confirm it at the terminal. From a script it becomes a request that waits for `approve`.
    """
    context = operator(ctx)
    classes = tuple(name for name in DATA_CLASSES if name in (data_class or ()))
    if len(classes) != len(set(data_class or ())):
        hint = "Use confidential or restricted."
        raise BadInput("INVALID_ATTESTED_DATA_CLASS", "That is not a data class.", hint)
    refuse_harness_ids(context, route)
    context.catalog().route(route, model=model)
    check_statement(by, basis, classes, domain=domain)
    stated = RequestRow(
        id="", source="local", key="", place="", route=route, data_classes=classes,
        domain=domain, by=by, basis=basis, created_at=now(),
    )  # fmt: skip
    confirmed = confirmed_at_terminal(stated)
    result = context.client.request(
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
            "Only a person at a terminal can attest, so this waits as a request.",
            Fix("approve", result["id"]),
            result,
        )
    output.print_json(result) if as_json else print(f"{route} is attested ({result['id']}).")
    return 0


@commands.add(
    "routedeck explain --role deep",
    "routedeck explain --data-class confidential --permission edit",
    "routedeck explain --reviews rounding",
)
def explain(
    ctx: Context,
    task_options: opt.TaskOptions,
    reviews: Annotated[str | None, opt.id_option("run", "Choose a reviewer for this run.")] = None,
    no_tools: Annotated[bool, Option("--no-tools", help="Choose a route as `ask` would.")] = False,
    as_json: opt.Json = False,
) -> int:
    """Say which route would be chosen now, and why.

    It takes the options of `delegate`. Nothing is probed or run.
    """
    from routedeck.core.roles.library import with_role
    from routedeck.core.routing.route_query import RouteQuery
    from routedeck.tui.display.routing import explanation

    context = operator(ctx)
    journal = context.journal
    if len(task_options.route or ()) > 1:
        raise BadInput("INVALID_INPUT", "`explain` takes one --route.")
    if reviews is None:
        request, _ = with_role(
            task_options.request("", tools="" if no_tools else None), context.home
        )
        choice = RouteQuery.of_request(context.catalog(), request)
    elif subject := journal.get(Run, reviews):
        choice = RouteQuery.of_reviewer(context.catalog(), journal, subject, task_options.pin())
    else:
        refuse_harness_ids(context, reviews)
        raise BadInput("UNKNOWN_ID", f'There is no run "{reviews}".', Fix("runs"))
    facts = choice.explanation(journal)
    if as_json:
        output.print_json(facts)
    else:
        output.print_paragraphs(explanation(facts, probe=False))
        if due := facts["would_probe"]:
            output.remark(f"Without --no-probe, the work would first have {due[0]} probed.")
    return 0 if facts["route"] else Refusal.exit_status


@commands.add("routedeck scores", "routedeck scores --cwd ~/shop --json")
def scores(
    ctx: Context,
    cwd: Annotated[str, Option(metavar="FOLDER", help="The repository, if not this one.")] = ".",
    as_json: opt.Json = False,
) -> None:
    """Say how well each route has done in this repository.

    Every rate has its count and its 95% confidence interval.
    """
    from routedeck.core.routing.scores import scores_in
    from routedeck.tui.display.scores import describe_scores

    context, folder = operator(ctx), absolute(cwd)
    if not Path(folder).is_dir():
        raise BadInput("INVALID_FOLDER", f"{folder} is not a folder.")
    catalog = context.catalog()
    routes = list(catalog.routes.values())
    found = scores_in(folder, catalog.config, context.home, context.journal, routes)
    output.print_json(found) if as_json else output.print_paragraphs(describe_scores(found))


@commands.add("routedeck capacity")
def capacity(ctx: Context, as_json: opt.Json = False) -> None:
    """Say what each pool can take now, and who could review it."""
    from routedeck.core.routing import route_query
    from routedeck.tui.display.routing import capacities

    context = operator(ctx)
    pools = route_query.capacity(context.catalog(), context.journal)
    output.print_json(pools) if as_json else output.print_paragraphs(capacities(pools))
