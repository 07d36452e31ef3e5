"""Made-up work of every kind, in the same proportion in a home of any size.

Of each fifty runs, ten belong to two reviews, a plan and a batch, and forty stand alone. A second
plan is only on record. Every fifth of the lone runs came over MCP.
"""

import json

from routedeck.core.model.findings import Finding
from routedeck.core.model.records.base import Origin
from routedeck.core.model.records.batches import Batch
from routedeck.core.model.records.plans import Attempt, Execution, Version, Workflow
from routedeck.core.model.records.reviews import Cycle, Review
from routedeck.core.model.records.runs import Scope
from routedeck.core.model.usage import Usage
from routedeck.core.model.verdicts import Verdict
from routedeck.core.plans.resolved_stage import resolve_stages
from routedeck.core.plans.validation import checked
from tests.core.plans.specs import plan, stage
from tests.kit.journals import WORK, Scribe

NEWEST_RUN = "auth-scan-0"
SURVEYED = json.dumps(
    {"status": "complete", "summary": "Seen.", "findings": [], "uncertainties": []}
)
_SPEC = checked(plan(stage("survey"), stage("report", "survey")))
_FAULT = Finding("major", "The total is rounded before the discount is taken off.")
_MINUTE = 60_000


def write_history(sandbox, runs):
    """`runs` is ten or a multiple of fifty. The newest of each kind has the number 0."""
    with Scribe(sandbox.home) as scribe, scribe.journal.transaction(durable=False):
        history = _History(scribe, sandbox)
        for first in reversed(range(0, runs, 50)):
            for number in reversed(range(first + 10, min(first + 50, runs))):
                history.lone_run(number)
            history.batch(first + 8)
            history.plan(first + 7, run=False)
            history.plan(first + 6, run=True)
            history.review(first + 4, ["verified"])
            history.review(first, ["failed", "verified"])


class _History:
    def __init__(self, scribe, sandbox):
        self._scribe, self._add, self._folder = scribe, scribe.journal.add, str(sandbox.project)
        routes = sandbox.context().catalog().routes
        self._author, self._judge = (
            (self._add("route.added", routes[name]), scribe.evidence(routes[name]))
            for name in ("atlas", "birch")
        )

    def lone_run(self, number):
        fields = {}
        if number % 5 == 0:
            fields["origin"] = Origin(client="agent", connection="earlier", folder=self._folder)
        if number % 13 == 12:
            fields |= {"state": "FAILED", "reason": "RATE_LIMITED", "message": "Too many calls."}
        self._run(f"run-{number}", number, **fields)

    def review(self, number, verdicts):
        name, first = f"review-{number}", self._run(f"run-{number}", number)
        subject, cycles, step = first.id, [], {"review": name, "under": first.id}
        for count, declared in enumerate(verdicts, 1):
            passed = declared == "verified"
            verdict = Verdict(declared, True, "Read the change.", () if passed else (_FAULT,))
            judged = {"kind": "review", "subject": subject, "verdict": verdict, **step}
            reviewer = self._run(f"{name}-review-{count}", number, self._judge, **judged)
            if not passed:
                revised = {"kind": "revise", "subject": subject, "thread": first.id, **step}
                subject = self._run(f"{name}-revise-{count}", number, **revised).id
            cycle = Cycle(
                review=reviewer.id,
                independent=True,
                declared=declared,
                decision="VERIFIED" if passed else "REVISING",
                revise=None if passed else subject,
            )
            cycles.append(cycle)
        review = Review(
            id=name,
            subject=first.id,
            final_subject=subject,
            max_cycles=3,
            cycles=tuple(cycles),
            stop="VERIFIED",
            created_at=first.created_at,
            finished_at=first.finished_at,
        )
        self._add("review.started", review)

    def plan(self, number, *, run):
        name, at = f"plan-{number}", self._at(number)
        ran = Execution(cwd=self._folder, permission="readonly", started_at=at, stop="FINISHED")
        workflow = Workflow(
            id=name,
            state="active",
            created_at=at,
            updated_at=at,
            version=2,
            pattern=_SPEC.pattern,
            stages=len(_SPEC.stages),
            by_operator=True,
            excerpt=_SPEC.analysis,
            execution=ran if run else None,
        )
        self._add("workflow.created", workflow)
        ours = {"workflow": name, "created_at": at}
        for count, spec in enumerate(
            [_SPEC.stored() | {"analysis": "A draft."}, _SPEC.stored()], 1
        ):
            version = Version(
                id=f"{name}.v{count}", number=count, by_operator=True, spec=spec, **ours
            )
            self._add("version.recorded", version)
        inputs = []
        for count, resolved in enumerate(resolve_stages(_SPEC) if run else (), 1):
            work = self._run(f"{name}-{count}", number, workflow=name)
            task = {
                "stage": resolved.name,
                "fingerprint": resolved.fingerprint(inputs),
                "run": work.id,
            }
            attempt = Attempt(id=f"{name}.{count}", version=2, **task, **ours)
            inputs = [self._add("attempt.made", attempt).id]

    def batch(self, number):
        name, at = f"batch-{number}", self._at(number)
        runs = {
            item: self._run(f"{name}-{item}", number, batch=name, output=SURVEYED).id
            for item in ("api", "jobs")
        }
        items = dict.fromkeys(runs, "COMPLETED")
        batch = Batch(
            id=name, state="COMPLETED", items=items, runs=runs, created_at=at, finished_at=at
        )
        self._add("batch.started", batch)

    def _at(self, number):
        return self._scribe.at - _MINUTE * (number + 1)

    def _run(self, name, number, grounds=None, **fields):
        intent, prompt = list(WORK.items())[number % len(WORK)]
        answer = f"I read cart.py and found {number % 7} places to look at."
        usual = {
            "said": [("tool", "read cart.py"), ("text", answer)],
            "ago": self._scribe.at - self._at(number),
            "intent": f"{intent}-{number}",
            "scope": Scope(cwd=self._folder),
            "usage": Usage(900 + number % 5000, 120, cost_usd=0.001 * (number % 90)),
            "output": answer,
        }
        return self._scribe.run(name, *(grounds or self._author), prompt, **usual | fields)
