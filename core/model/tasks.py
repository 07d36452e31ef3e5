"""What a task is, and the pool that it calls for."""

from typing import Literal, NamedTuple, get_args

from msgspec import Struct

Role = Literal["standard", "deep", "review", "vision", "domain"]
Risk = Literal["low", "medium", "high", "critical"]
Complexity = Literal["routine", "moderate", "complex"]
Pool = Literal["economy", "balanced", "advanced", "long-horizon"]
Capability = Literal["tools", "image", "structured-output"]
"""A task with tools needs "tools" without naming it."""
FurtherProbe = Literal["readonly", "image", "structured-output"]
DataClass = Literal["public", "internal", "confidential", "restricted"]

ROLES: tuple[Role, ...] = get_args(Role)
ROLE_ALIASES: dict[str, Role] = {
    **dict.fromkeys(("R01", "R02", "R04", "R06", "R10", "R11"), "standard"),
    **dict.fromkeys(("R03", "R12"), "deep"),
    **dict.fromkeys(("R08", "R09"), "domain"),
    "R05": "vision",
    "R07": "review",
}
FURTHER_PROBES: tuple[FurtherProbe, ...] = get_args(FurtherProbe)
POOLS: tuple[Pool, ...] = get_args(Pool)
DATA_CLASSES: tuple[DataClass, ...] = get_args(DataClass)
UNATTESTED_CLASSES: tuple[DataClass, ...] = ("public", "internal")


class Task(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True, omit_defaults=True):
    role: Role = "standard"
    risk: Risk = "low"
    complexity: Complexity = "routine"
    escalate: bool = False
    pool: Pool | None = None
    data_class: DataClass = "public"
    capabilities: tuple[Capability, ...] = ()


class PoolChoice(NamedTuple):
    pool: Pool
    reason: str
    grounds: tuple[str, ...]


def choose_pool(task: Task) -> PoolChoice:
    choice = _pool_on_merit(task)
    return PoolChoice(task.pool, "EXPLICIT_POOL", choice.grounds) if task.pool else choice


def strictest(*classes: DataClass) -> DataClass:
    return max(classes, key=DATA_CLASSES.index)


def _pool_on_merit(task: Task) -> PoolChoice:
    if task.escalate:
        return PoolChoice("long-horizon", "ESCALATED", ("CALLER_REQUESTED_ESCALATION",))
    found = {
        "ROLE_REQUIRES_ADVANCED": task.role in ("deep", "review", "domain"),
        "CRITICAL_RISK": task.risk == "critical",
        "HIGH_RISK": task.risk == "high",
        "COMPLEX": task.complexity == "complex",
        "RESTRICTED_DATA": task.data_class == "restricted",
    }
    grounds = tuple(ground for ground, holds in found.items() if holds)
    if found["ROLE_REQUIRES_ADVANCED"] or found["CRITICAL_RISK"] or len(grounds) > 1:
        return PoolChoice("advanced", "ESCALATION_JUSTIFIED", grounds)
    if grounds:
        grounds += ("INSUFFICIENT_FOR_ADVANCED",)
    return PoolChoice("balanced", "BALANCED_DEFAULT", grounds)
