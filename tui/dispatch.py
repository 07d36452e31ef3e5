"""routedeck for other Python programs. docs/guides/scripting.md describes it.

It makes the requests that the commands make, so every rule holds for it too.
"""

import contextlib
import os
import warnings
from collections.abc import Iterable, Mapping
from typing import Any

import msgspec

from routedeck.core.base.errors import BadInput, Problem, Refusal
from routedeck.core.journal.reader import journal_errors
from routedeck.core.model import requests
from routedeck.core.model.permissions import Permission
from routedeck.core.model.records.runs import RouteOverride, Scope
from routedeck.core.model.requests import DEFAULT_CYCLES
from routedeck.core.model.tasks import DataClass, Task
from routedeck.core.views.masking import result_is_masked
from routedeck.tui.services.context import OperatorContext, absolute

__all__ = ["BadInput", "Problem", "Refusal", "Routedeck"]

Json = dict[str, Any]


class Routedeck:
    """Each method returns what its command prints with `--json`, or raises a `Problem`."""

    def __init__(self, env: Mapping[str, str] | None = None) -> None:
        self._env = dict(os.environ if env is None else env)

    def delegate(
        self,
        prompt: str,
        *,
        cwd: str | os.PathLike[str] = ".",
        permission: Permission | None = None,
        role: str | None = None,
        route: str | None = None,
        backend: str | None = None,
        model: str | None = None,
        effort: str | None = None,
        data_class: DataClass = "public",
        tools: Iterable[str] | None = None,
        schema: Json | None = None,
        intent: str | None = None,
        id: str | None = None,
        worktree: bool | None = None,
        review: bool | None = None,
        checks: Iterable[str] | None = None,
        wait: bool = True,
    ) -> Json:
        """Starts a run. A writer's `worktree`, `review` and `checks` default to its project's."""
        if isinstance(checks, str):
            checks = [checks]
        request = requests.Delegate(
            prompt=prompt,
            role=role,
            permission_from_role=permission is None,
            scope=Scope(
                cwd=absolute(os.fspath(cwd)),
                permission=permission or "readonly",
                tools=None if tools is None else frozenset(tools),
            ),
            task=Task(data_class=data_class),
            pin=RouteOverride(route=route, backend=backend, model=model, effort=effort),
            schema=schema,
            intent=intent,
            id=id,
            worktree=worktree,
            checks=None if checks is None else tuple(checks),
            review=requests.ReviewTerms() if review else None,
            no_review=review is False,
        )
        return self._start(request, wait)

    def send(
        self,
        run: str,
        prompt: str,
        *,
        now: bool = False,
        allow_masked: bool = False,
        wait: bool = True,
    ) -> Json:
        request = requests.Send(id=run, prompt=prompt, now=now, allow_masked=allow_masked)
        return self._start(request, wait)

    def fork(self, run: str, prompt: str, *, allow_masked: bool = False, wait: bool = True) -> Json:
        request = requests.Fork(source=run, prompt=prompt, allow_masked=allow_masked)
        return self._start(request, wait)

    def review(
        self,
        run: str,
        *,
        cycles: int = DEFAULT_CYCLES,
        require_independent: bool = False,
        allow_masked: bool = False,
        wait: bool = True,
    ) -> Json:
        request = requests.StartReview(
            subject=run,
            cycles=cycles,
            require_independent=require_independent,
            allow_masked=allow_masked,
        )
        return self._start(request, wait)

    def wait(self, id: str, *, timeout: float | None = None) -> Json:
        """Waits for work to end. After a timeout it returns the state, and the work continues."""
        OperatorContext(self._env).client.request(requests.Wait(id=id, timeout=timeout))
        return self.show(id)

    def cancel(self, id: str) -> Json:
        return self._start(requests.Cancel(id=id), wait=False)

    def show(self, id: str) -> Json:
        # A connection for each call, so that one instance serves any number of threads.
        context = OperatorContext(self._env)
        with journal_errors(context.home.journal), contextlib.closing(context.journal.database):
            whole = context.views.whole(row := context.views.find(context.views.full_id(id)))
            if result_is_masked(context.views, row):
                warnings.warn(f"A secret was masked in the result of {row.id}.", stacklevel=2)
        return msgspec.json.decode(msgspec.json.encode(whole), type=Json)

    def _start(self, request: requests.Request, wait: bool) -> Json:
        started = OperatorContext(self._env).client.request(request)["id"]
        return self.wait(started) if wait else self.show(started)
