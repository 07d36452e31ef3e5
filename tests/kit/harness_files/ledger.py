"""The plans of dsh-meta-orchestrator."""

from pathlib import Path

from routedeck.core.base.clock import now
from tests.kit.harness_files.writing import js, replace_atomically


class Ledger:
    """meta_orchestrator.json. Each call replaces the file and gives its path."""

    def __init__(self, home):
        self.path = Path(home) / "storages" / "meta_orchestrator.json"
        self.chains = {}

    def create(self, log, workflow_id, stages=("draft",), **fields):
        chain = self.chains.setdefault(
            log.id, {"sessionCreatedAt": log.created_at, "mutations": []}
        )
        spec = {"id": workflow_id, "version": 1, "createdAt": now(), "updatedAt": now()}
        spec |= {"pattern": "prompt-chaining", "secondaryPatterns": [], "analysis": "In order."}
        spec |= {"stages": [{"name": name} for name in stages], "successCriteria": ["It works."]}
        active = [one for one in chain["mutations"][-1:] if one["operation"] != "complete"]
        replaced = {"supersedes": active[0]["spec"]["id"]} if active else {}
        return self._append(log, operation="create", spec=spec | fields, **replaced)

    def adapt(self, log, reason, **changes):
        spec = self._last_spec(log)
        spec = spec | changes | {"version": spec["version"] + 1, "updatedAt": now()}
        return self._append(log, operation="adapt", reason=reason, spec=spec)

    def complete(self, log, disposition="achieved", outcome="All met."):
        closing = {"outcome": outcome, "disposition": disposition}
        return self._append(log, operation="complete", spec=self._last_spec(log), **closing)

    def save(self, version=1):
        unit = {"name": "meta_orchestrator", "version": version}
        ledger = {"unit": unit, "global": None, "tables": {"workflows": self.chains}}
        return replace_atomically(self.path, js(ledger))

    def _last_spec(self, log):
        return self.chains[log.id]["mutations"][-1]["spec"]

    def _append(self, log, **mutation):
        self.chains[log.id]["mutations"].append(mutation)
        return self.save()
