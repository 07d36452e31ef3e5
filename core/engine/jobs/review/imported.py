"""Records another program's answer as a run, so that it can be reviewed like one of ours."""

from pathlib import Path

from routedeck.core.base.clock import now
from routedeck.core.engine.access.caller import Caller
from routedeck.core.engine.common.validation import checked_scope
from routedeck.core.model.external import ExternalAnswer
from routedeck.core.model.records.routes import Route
from routedeck.core.model.records.runs import Routing, Run, Scope
from routedeck.core.model.tasks import DataClass, Task, strictest


def imported_run(run_id: str, answer: ExternalAnswer, data_class: DataClass, caller: Caller) -> Run:
    """A finished run without a route. If its folder is not here, a reviewer gets no tools."""
    if answer.cwd and Path(answer.cwd).is_absolute() and Path(answer.cwd).is_dir():
        scope = checked_scope(Scope(cwd=answer.cwd))
    else:
        scope = Scope(cwd="/", tools=frozenset())
    floor = caller.catalog().min_data_class(Scope(cwd=answer.cwd or scope.cwd))
    provider, *others = answer.authors
    return Run(
        id=run_id,
        kind="imported",
        state="COMPLETED",
        created_at=now(),
        finished_at=now(),
        task=Task(data_class=strictest(data_class, floor)),
        scope=scope,
        route=Route(id="", backend="", fingerprint="", identity="", provider=provider),
        served_makers=tuple(sorted({name or "unknown" for name in others if name != provider})),
        routing=Routing(routed_by="CALLER_SUPPLIED"),
        evidence_id="",
        intent=f"{answer.name[:160]} (from the harness)",
        prompt=answer.prompt,
        output=answer.output,
        objective=answer.objective,
        acceptance=answer.acceptance,
    )
