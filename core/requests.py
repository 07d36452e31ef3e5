"""What a client may ask of the engine. The console, the commands and any other caller use these."""

from typing import Annotated, Any, Literal

from msgspec import Meta, Struct

from routedeck.core.records import Scope
from routedeck.core.rules.permissions import Permission
from routedeck.core.rules.tasks import DataClass, FurtherProbe, Task

LONGEST_PROMPT = 1_000_000
MOST_CYCLES = 10


class Request(Struct, frozen=True, kw_only=True, tag=True, forbid_unknown_fields=True):
    pass


class Pin(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """The caller's say in the choice of route. Empty leaves it to the selector."""

    route: str | None = None
    backend: str | None = None
    model: str | None = None
    effort: str | None = None
    role_backend: str | None = None
    """The backend that the role calls for, which the rest must agree with."""


class Qualify(Request, frozen=True, kw_only=True):
    routes: tuple[str, ...]
    model: str | None = None
    effort: str | None = None
    probes: tuple[FurtherProbe, ...] = ()


class Attest(Request, frozen=True, kw_only=True):
    route: str
    by: str
    basis: str
    model: str | None = None
    data_classes: tuple[DataClass, ...] = ()
    domain: bool = False
    confirmed: bool = False
    """A person said yes at a terminal. Otherwise it waits as a request."""


class Answer(Request, frozen=True, kw_only=True):
    """The operator's decision on something that waits for one."""

    id: str
    allow: bool
    for_run: bool = False
    confirmed: bool = False


class Delegate(Request, frozen=True, kw_only=True):
    prompt: str
    scope: Scope
    task: Task = Task()
    pin: Pin = Pin()
    role: str | None = None
    permission_from_role: bool = False
    """The caller named no permission."""
    schema: dict[str, Any] | None = None
    images: tuple[str, ...] = ()
    id: str | None = None
    intent: Annotated[str, Meta(max_length=200)] | None = None
    objective: Annotated[str, Meta(max_length=20_000)] | None = None
    persona: Annotated[str, Meta(max_length=100_000)] | None = None
    probe: bool = True


class Send(Request, frozen=True, kw_only=True):
    id: str
    prompt: str
    probe: bool = True


class Fork(Request, frozen=True, kw_only=True):
    source: str
    prompt: str
    id: str | None = None
    intent: Annotated[str, Meta(max_length=200)] | None = None
    permission: Permission | None = None
    probe: bool = True


class Attach(Request, frozen=True, kw_only=True):
    """Answered with the command that opens the agent's own interface. `Detach` follows it."""

    id: str


class Detach(Request, frozen=True, kw_only=True):
    id: str


class Resume(Request, frozen=True, kw_only=True):
    id: str
    probe: bool = True


class StartReview(Request, frozen=True, kw_only=True):
    subject: str
    id: str | None = None
    cycles: int = 3
    pin: Pin = Pin()
    objective: Annotated[str, Meta(max_length=20_000)] | None = None
    require_independent: bool = False
    probe: bool = True


class Wait(Request, frozen=True, kw_only=True):
    """Answered when the run or review ends, with a sign of life at each change before."""

    id: str
    timeout: float | None = None


class Cancel(Request, frozen=True, kw_only=True):
    id: str


class Forget(Request, frozen=True, kw_only=True):
    """Exactly one of `id` and `qualifications`."""

    id: str | None = None
    qualifications: Literal["expired", "all"] | None = None
    force: bool = False


class Revoke(Request, frozen=True, kw_only=True):
    id: str


class Status(Request, frozen=True, kw_only=True):
    pass


class Stop(Request, frozen=True, kw_only=True):
    pass


NewWork = Qualify | Delegate | Send | Fork | Attach | Resume | StartReview
AnyRequest = NewWork | Attest | Answer | Detach | Wait | Cancel | Status | Stop
