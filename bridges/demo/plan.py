"""The demo's plan, which is adapted while it runs."""

from collections.abc import Callable
from pathlib import Path

from routedeck.core.ipc.client import Client
from routedeck.core.model.requests import AdaptPlan, CreatePlan, RunPlan, Wait

_NAME = "shop-audit"
_PAUSE_SECONDS = 1.5


def play_plan(client: Client, project: Path, show: Callable[[str], object]) -> None:
    def piece(name: str, detail: str) -> dict[str, object]:
        return {"name": name, "detail": detail, "dependsOn": []}

    def with_report(*pieces: dict[str, object]) -> list[dict[str, object]]:
        after = [stage["name"] for stage in pieces]
        return [*pieces, {"name": "report", "detail": "List the findings.", "dependsOn": after}]

    first = (
        piece("sign-in", "Look for a weak password hash."),
        piece("totals", "Check the discount."),
    )
    spec = {
        "pattern": "parallel-workers",
        "analysis": "Audit the shop, one module to a worker.",
        "stages": with_report(*first),
        "successCriteria": ["Each module is read"],
    }
    client.request(CreatePlan(id=_NAME, spec=spec))
    client.request(RunPlan(id=_NAME, cwd=str(project)))
    # Pause, so that the previous screen stays visible for a moment.
    client.request(Wait(id=_NAME, timeout=_PAUSE_SECONDS))
    show(_NAME)
    client.request(Wait(id=_NAME, timeout=_PAUSE_SECONDS))
    changes = {"stages": with_report(*first, piece("stock", "Can two buyers reserve one item?"))}
    client.request(AdaptPlan(id=_NAME, version=1, reason="stock.py was left out.", changes=changes))
    client.request(Wait(id=_NAME))
