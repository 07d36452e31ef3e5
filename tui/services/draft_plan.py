"""Has a model write a plan, for `plan create --from` and the console."""

from collections.abc import Callable
from typing import Any

from routedeck.core.base.errors import BadInput, Problem
from routedeck.core.base.fixes import Fix, Hint
from routedeck.core.model import requests
from routedeck.core.model.records.plans import DRAFTED_BY
from routedeck.core.model.records.runs import RouteOverride, Scope
from routedeck.core.model.tasks import Task
from routedeck.core.plans.prompts import correction_prompt, planning_prompt
from routedeck.core.text.json_in_text import json_in
from routedeck.tui.services.context import OperatorContext

_MAX_CORRECTIONS = 2
_Ask = Callable[[requests.Request], dict[str, Any]]


def draft_plan(
    context: OperatorContext,
    ask: _Ask,
    goal: str,
    folder: str,
    terms: dict[str, Any],
    *,
    route: str | None = None,
    probe: bool = True,
) -> dict[str, Any]:
    """Have a read-only run write a plan and correct it if rejected. Return the stored plan.

    `ask` sends the requests that take long, so that its caller can show progress.
    """
    if not goal.strip():
        raise BadInput("INVALID_PROMPT", "The request is empty.")
    asking: requests.Request = requests.Delegate(
        prompt=planning_prompt(goal),
        intent="write a plan",
        scope=Scope(cwd=folder),
        task=Task(role="deep", data_class=terms["data_class"]),
        pin=RouteOverride(route=route),
        probe=probe,
    )
    for _ in range(1 + _MAX_CORRECTIONS):
        name = ask(asking)["id"]
        run = _answer_of(context, ask, name)
        spec = json_in(run["output"])
        request = requests.CreatePlan(
            spec=spec if isinstance(spec, dict) else {},
            made_from=DRAFTED_BY + name,
            **terms | {"data_class": run["data_class"]},
        )
        try:
            return context.client.request(request)
        except BadInput as rejection:
            why = rejection.message
        asking = requests.Send(id=name, prompt=correction_prompt(why), probe=probe)
    raise Problem("NO_USABLE_PLAN", f"{name} wrote no valid plan. {why}", Fix("show", name))


def _answer_of(context: OperatorContext, ask: _Ask, name: str) -> dict[str, Any]:
    try:
        ask(requests.Wait(id=name))
    except KeyboardInterrupt:
        context.client.request(requests.Cancel(id=name))
        raise
    run = context.views.whole(context.views.find(name))
    if run["state"] != "COMPLETED":
        hint = Hint(run["hint"], run["fix"])
        raise Problem(run["reason"] or run["state"], f"{name}: {run['message']}", hint)
    return run
