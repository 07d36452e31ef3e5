"""What waits for the operator, and what they decided."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

from routedeck.core.model.findings import Finding
from routedeck.core.model.records.base import Origin, Record
from routedeck.core.model.tasks import DataClass
from routedeck.core.text.free_text import Free

QuestionKind = Literal["clarification", "reconcile", "gate", "retry", "land", "limit", "trial"]


ApprovalState = Literal[
    "requested",
    "allowed",
    "allowed-for-run",
    "allowed-always",
    "allowed-by-rule",
    "denied",
    "withdrawn",
]


class Trust(Record, frozen=True, kw_only=True):
    """The operator's trust in one content of a .routedeck.toml, or a request for it."""

    path: str
    digest: str
    state: Literal["requested", "trusted", "denied", "withdrawn"]
    created_at: int
    settings: Free[str] = ""
    requested_by: str | None = None
    origin: Origin | None = None


class Dismissal(Record, frozen=True, kw_only=True):
    """The operator's decision that a finding needs no change, or a request for it."""

    finding: str
    review: str
    """The review that it was dismissed in, and is forgotten with."""
    repository: str
    state: Literal["requested", "dismissed", "denied", "withdrawn"]
    created_at: int
    data_class: DataClass = "public"
    about: Free[Finding | None] = None
    reason: Free[str] = ""
    requested_by: str | None = None
    origin: Origin | None = None


class Approval(Record, frozen=True, kw_only=True):
    run: str
    state: ApprovalState
    created_at: int
    kind: Literal["edit", "command", "other", "checks", "setup"]
    tool: Free[str] = ""
    covers: Free[str | None] = None
    """The most that an answer for the whole run can extend to."""
    patterns: Free[tuple[str, ...]] = ()
    """For a command: those that are suggested, and after the answer those that were allowed."""
    detail: Free[str] = ""


class LandTerms(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True, omit_defaults=True):
    ids: Annotated[tuple[str, ...], Meta(min_length=1, max_length=200)]
    onto: str | None = None
    branch: str | None = None
    pr: bool = False
    force: bool = False
    messages: dict[str, Annotated[str, Meta(max_length=100_000)]] = {}
    """By id. A run without one gets its task as the message."""

    @property
    def new_branch(self) -> str | None:
        """The branch to make. A pull request always needs one."""
        return f"routedeck/{self.ids[0]}" if self.pr and self.branch is None else self.branch


class Question(Record, frozen=True, kw_only=True):
    about: str
    kind: QuestionKind
    state: Literal["requested", "answered", "dismissed"]
    created_at: int
    text: Free[str] = ""
    answer: Free[str | None] = None
    landing: Free[LandTerms | None] = None
    """What a child or an MCP client asks to land."""
