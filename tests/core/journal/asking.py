"""Requests and reads without the cost of a command."""

from pathlib import Path

from routedeck.core.journal.verify import verify_journal
from routedeck.core.model import requests
from routedeck.core.model.records.runs import RouteOverride, Scope
from tests.kit.problems import reason_of


def done(sandbox, request):
    """Sends it and waits for the work that it starts."""
    client = sandbox.context().client
    name = client.request(request)["id"]
    client.request(requests.Wait(id=name))
    return sandbox.row(name)


def job(sandbox, name, prompt, route=None, permission="readonly", cwd="", **fields):
    scope = Scope(cwd=str(sandbox.project / cwd), permission=permission)
    return requests.Delegate(
        id=name, prompt=prompt, scope=scope, pin=RouteOverride(route=route), **fields
    )


def refusal(sandbox, request):
    return reason_of(sandbox.context().client.request, request)


def verified(sandbox):
    return verify_journal(sandbox.context().views.local.journal)


def files_with(sandbox, text):
    """Names count too."""
    return [
        str(path.relative_to(sandbox.home))
        for path in Path(sandbox.home).rglob("*")
        if text in path.name or (path.is_file() and text.encode() in path.read_bytes())
    ]
