"""Answers the requests about plans."""

from typing import Any

from routedeck.core.engine.callers import Caller
from routedeck.core.engine.jobs import Means
from routedeck.core.engine.planning import ledger
from routedeck.core.requests import AdaptPlan, CreatePlan, PlanEdit


class Plans:
    def __init__(self, means: Means) -> None:
        self._means, self._journal = means, means.journal

    def edit(self, request: PlanEdit, caller: Caller) -> dict[str, Any]:
        if isinstance(request, CreatePlan):
            workflow = ledger.create(self._journal, request, caller)
        elif isinstance(request, AdaptPlan):
            workflow = ledger.adapt(self._journal, request, caller)
        else:
            workflow = ledger.complete(self._journal, request, caller)
        spec = ledger.latest(self._journal, workflow).spec
        return {
            "id": workflow.id,
            "version": workflow.version,
            "pattern": workflow.pattern,
            "stages": workflow.stages,
            "success_criteria": len(spec["success_criteria"]),
            "superseded": workflow.supersedes,
            "disposition": workflow.disposition,
        }
