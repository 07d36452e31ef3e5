"""What a trial would run and cost, and the sentences that say so before it starts."""

from msgspec import Struct

from routedeck.core.model.permissions import Permission


class TrialEstimate(Struct, frozen=True, kw_only=True):
    """The counts are upper limits: a commit is a task only once its tests have been tried."""

    continues: str | None = None
    tasks: int
    prepared: int
    """How many of the tasks an earlier trial has prepared."""
    routes: tuple[str, ...]
    reviewers: tuple[str, ...]
    permission: Permission
    checks: tuple[str, ...]
    attempts: int
    reviews: int
    cost_usd: float | None
    """Of the routes whose cost is known. None if there are none."""
    unpriced: tuple[str, ...] = ()
    subscriptions: tuple[str, ...] = ()
    assumed: bool = False
    """A route has no runs yet, so its cost is from its price and a typical task's size."""

    def sentences(self) -> list[str]:
        reviews = f" and {_count(self.reviews, 'review')} by {', '.join(self.reviewers)}"
        prepared = f" ({self.prepared} prepared)" if self.prepared else ""
        lines = [
            f"It continues {self.continues}." if self.continues else "",
            f"Up to {_count(self.tasks, 'task')}{prepared}, judged by: {'; '.join(self.checks)}",
            f"Up to {_count(self.attempts + self.reviews, 'run')}: "
            f"{_count(self.attempts, 'attempt')} by {', '.join(self.routes)}"
            f"{reviews if self.reviews else ''}.",
            self._cost(),
            "Attempts may edit their copy and run any command, unasked."
            if self.permission == "full"
            else "Attempts may edit their copy. What would need your approval is denied.",
        ]
        return [line for line in lines if line]

    def _cost(self) -> str:
        parts = []
        if self.cost_usd is not None:
            amount = f"about ${self.cost_usd:,.2f}" if self.cost_usd >= 0.01 else "under $0.01"
            basis = "for tasks of a typical size" if self.assumed else "going by earlier runs"
            parts.append(f"{amount}, {basis}")
        if self.subscriptions:
            parts.append(f"the quota of {', '.join(self.subscriptions)}")
        if self.unpriced:
            parts.append(f"unknown for {', '.join(self.unpriced)}")
        return f"Cost: {'; '.join(parts)}." if parts else ""


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
