"""Commands that answer what waits for the operator."""

from typing import Annotated, Any

from typer import Argument, Context, Option

from routedeck.core.model import requests
from routedeck.tui.commands.support import options as opt
from routedeck.tui.commands.support.command import Commands, operator
from routedeck.tui.commands.support.follow import wait_and_report
from routedeck.tui.commands.support.lookup import refuse_harness_ids
from routedeck.tui.commands.support.prompts import confirmed_at_terminal
from routedeck.tui.terminal import output

commands = Commands("What waits for you")
_Request = Annotated[
    str, opt.id_argument("ID", "A request; `routedeck requests` lists them.", "request")
]


@commands.add(
    "routedeck approve ask-3f2a91",
    "routedeck approve ask-3f2a91 --for-run",
    "routedeck approve ask-3f2a91 --always --pattern 'pytest *'",
)
def approve(
    ctx: Context,
    name: _Request,
    for_run: Annotated[
        bool,
        Option(
            "--for-run",
            help="Also allow that run's later edits, or its commands that match the pattern.",
        ),
    ] = False,
    always: Annotated[
        bool, Option("--always", help="Add the command's pattern to the project's `allow` list.")
    ] = False,
    pattern: Annotated[
        list[str] | None, Option(metavar="TEXT", help="Use this pattern, not the suggested one.")
    ] = None,
    all_commands: Annotated[
        bool, Option("--all-commands", help="Also allow every later command of that run.")
    ] = False,
    as_json: opt.Json = False,
) -> None:
    """Allow what an agent asked for, or confirm an attestation."""
    context = operator(ctx)
    refuse_harness_ids(context, name)
    waiting = next((row for row in context.views.requests() if row.id == name), None)
    confirmed = bool(waiting and waiting.kind == "attestation" and confirmed_at_terminal(waiting))
    answer = requests.Answer(
        id=name,
        allow=True,
        for_run=for_run or all_commands,
        always=always,
        patterns=tuple(pattern) if pattern else None,
        all_commands=all_commands,
        confirmed=confirmed,
    )
    _answered(context.client.request(answer), as_json)


@commands.add("routedeck deny ask-3f2a91")
def deny(ctx: Context, name: _Request, as_json: opt.Json = False) -> None:
    """Deny a request that waits for you."""
    refuse_harness_ids(operator(ctx), name)
    _answered(operator(ctx).client.request(requests.Answer(id=name, allow=False)), as_json)


@commands.add('routedeck answer rev-3f2a91 "Round half up."')
def answer(
    ctx: Context,
    name: Annotated[str, opt.id_argument("REVIEW", "The review that asks.", "review")],
    text: Annotated[
        str, Argument(metavar="ANSWER", help="Your words, or - to read standard input.")
    ],
    background: opt.Background = False,
    as_json: opt.Json = False,
) -> int:
    """Answer a reviewer's question, so that the review continues."""
    context = operator(ctx)
    accepted = context.client.request(requests.Clarify(id=name, answer=opt.prompt_text(text)))
    return wait_and_report(context, accepted, background=background, as_json=as_json)


def _answered(result: dict[str, Any], as_json: bool) -> None:
    if as_json:
        output.print_json(result)
    else:
        print(f"{result['id']}: {result['state']}")
        listed = ", ".join(f"`{pattern}`" for pattern in result.get("patterns", ()))
        output.remark(result.get("message") or (listed and f"That covers {listed}."))
        output.hint(result.get("hint"))
