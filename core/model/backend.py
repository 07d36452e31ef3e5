"""The protocol between the engine and a backend.

A backend only translates. Deadlines, queueing, redaction and the record belong to the engine.
Known failures are raised as `Problem`, with a hint that says what to do.
"""

from base64 import b64encode
from collections.abc import Awaitable, Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, Protocol, runtime_checkable

from msgspec import Struct

from routedeck.core.base.errors import Problem
from routedeck.core.base.fixes import HintLike
from routedeck.core.base.home import TOKEN_VARIABLE
from routedeck.core.base.processes import ChildProcess
from routedeck.core.model.echo_tool import EchoTool
from routedeck.core.model.permissions import Permission
from routedeck.core.model.usage import Usage, Window
from routedeck.core.text.redaction import is_secret_variable


class LimitReached(Problem):
    """A rate limit or a used-up quota. The backend does not retry: the engine pauses the route."""

    def __init__(
        self,
        message: str,
        hint: HintLike = None,
        *,
        resets_at: int | None = None,
        whole_account: bool = False,
        used_up: bool = False,
    ) -> None:
        super().__init__("RATE_LIMITED", message, hint)
        self.resets_at = resets_at
        """In Unix milliseconds, if the backend says."""
        self.whole_account = whole_account
        """The backend says that it covers the login or key. Otherwise it covers the model."""
        self.used_up = used_up
        """A quota or a balance is spent, so trying again in a few seconds cannot help."""


class ToolUse(Struct, frozen=True):
    """A call for the engine to store, from a backend that keeps no history of its own.

    It is sent before the tool runs, and again with the result.
    """

    id: str
    name: str
    arguments: dict[str, Any]
    result: str | None = None
    failed: bool = False


@dataclass(frozen=True)
class Exchange:
    prompt: str
    answer: str
    tool_uses: Sequence[ToolUse] = ()


@dataclass(frozen=True)
class ResumeSpec:
    """An earlier session to continue. If that cannot be done, `open` raises `SESSION_LOST`."""

    session_id: str | None
    history: Sequence[Exchange]
    """For backends that keep no history of their own."""
    fork: bool = False
    """Continue in a copy of that session. If it cannot: `FORK_UNSUPPORTED`."""


@dataclass(frozen=True)
class Image:
    media_type: str
    data: bytes

    @property
    def base64(self) -> str:
        return b64encode(self.data).decode()


@dataclass(frozen=True)
class Backoff:
    """How a backend that calls the model itself retries. The default allows two retries."""

    first_pause: float = 0.5
    seconds: float = 1.5
    """The most that the pauses for one request add up to."""


@dataclass(frozen=True, kw_only=True)
class SessionSpec:
    cwd: Path
    env: Mapping[str, str]
    """The request's environment. A backend never reads the engine's own."""
    permission: Permission = "readonly"
    model: str | None = None
    effort: str | None = None
    persona: str | None = None
    tools: frozenset[str] | None = None
    """None is all that the permission allows; empty is a task without tools."""
    read_key_files: bool = False
    project_instructions: bool = True
    """Give it the folder's AGENTS.md. A reviewer's prompt has that from before the change."""
    checkout: Path | None = None
    """The user's own folder, if `cwd` is a copy of it."""
    unreadable: Sequence[Path] = ()
    """Projects of a stricter data class. A backend that reads outside `cwd` must hide them."""
    max_tokens: int | None = None
    schema: Mapping[str, Any] | None = None
    """A JSON Schema for every answer. The engine checks the answer against it."""
    images: Sequence[Image] = ()
    """They go with the first prompt."""
    echo: EchoTool | None = None
    """Offer the probe's tool."""
    resume: ResumeSpec | None = None
    backoff: Backoff = Backoff()
    has_standby: bool = False
    """Another route takes over if the first request cannot connect, so that is not waited out."""

    @property
    def guards_key_files(self) -> bool:
        """Whether reading a key file needs approval, which `readonly` never gets."""
        return self.permission != "full" and not self.read_key_files


@dataclass(frozen=True)
class TextDelta:
    """A piece of the answer, or of the model's reasoning."""

    text: str
    thought: bool = False


@dataclass(frozen=True)
class ToolCalled:
    name: str
    target: str
    """The main argument: a path, a pattern or a command."""


@dataclass(frozen=True)
class ToolReturned:
    name: str
    output: str
    failed: bool = False
    diff: str = ""
    """What an edit changed, where the backend says. A person is shown it in place of `output`."""


@dataclass(frozen=True)
class UsageReport:
    """Usage since the last report, sent as soon as it is known so that a cut turn keeps it."""

    usage: Usage
    served_model: str | None = None


@dataclass(frozen=True)
class Diagnostic:
    """A diagnostic, such as log text on a protocol stream. Never part of the answer."""

    text: str


@dataclass(frozen=True)
class StructuredOutput:
    """The answer to a schema, where it comes apart from the text."""

    value: Any


@dataclass(frozen=True)
class ReplyRestarted:
    """A reply broke off and is being made anew. The text since the last tool call is void."""


@dataclass(frozen=True)
class Retrying:
    """A request to the model failed, and will be sent again."""

    why: str


@dataclass(frozen=True)
class Steered:
    """The message given to `steer` is now in the conversation, and the model answers it next."""


Update = (
    TextDelta
    | ReplyRestarted
    | Retrying
    | StructuredOutput
    | ToolCalled
    | ToolReturned
    | ToolUse
    | UsageReport
    | Diagnostic
    | Steered
)
Emit = Callable[[Update], None]
StopReason = Literal["completed", "token-limit"]


@dataclass(frozen=True, kw_only=True)
class ApprovalRequest:
    """An action of a child that needs approval."""

    kind: Literal["edit", "command", "other"]
    tool: str
    detail: str
    """The exact command, or a unified diff; for anything else, the whole arguments."""
    paths: Sequence[Path] = ()
    """Every file that it would create, change, move or delete."""
    always_ask: bool = False
    """Neither `edit` nor an answer for the whole run covers it, as when it shows a key file."""


@dataclass(frozen=True)
class Consent:
    """The answer to an `ApprovalRequest`. It is true if the action may go ahead."""

    refusal: str | None = None
    """What the model is told in place of a result."""
    unasked: bool = False
    """A rule allowed this command, and no person has seen it."""
    key_variables: frozenset[str] = frozenset()
    """Those that the config names for API keys, whatever they look like."""

    def __bool__(self) -> bool:
        return self.refusal is None

    def withheld(self, env: Mapping[str, str]) -> list[str]:
        """The variables that the command must run without."""
        return [
            name
            for name, value in (env.items() if self.unasked else ())
            if name != TOKEN_VARIABLE
            and (name in self.key_variables or is_secret_variable(name, value))
        ]


ALLOWED = Consent()
REFUSED = Consent("The operator refused this. Do not try to get the same done otherwise.")
SUPERSEDED = Consent(
    "Not run, because a new message has arrived. Read it, and call again if this is still wanted."
)


@dataclass(frozen=True)
class AttachCommand:
    """Runs an agent's own interface in the operator's terminal."""

    argv: Sequence[str]
    env: Mapping[str, str]


class ActivityLog(Protocol):
    """Takes a session's reports of what may change its folder. Reading is not reported.

    `call` is any value that tells one tool call from the others.
    """

    async def before_write(self, call: Hashable, paths: Sequence[Path]) -> None:
        """Await this before a tool writes these files. If it raises, the tool must not run."""

    async def before_command(self, call: Hashable) -> None:
        """The same for a command, or any other tool that may write anywhere."""

    def ended(self, call: Hashable) -> Awaitable[None]:
        """The call is over. The engine looks for processes that it left. Awaiting is optional."""

    def saw_write(self, paths: Sequence[Path]) -> None:
        """A tool wrote these files unannounced, or may have."""

    def saw_command(self, call: Hashable) -> None:
        """A command began unannounced. `ended` follows."""

    def mark_unobserved(self) -> None:
        """Something may write unreported, such as a hook, for the rest of the session."""


class QuotaGate(Protocol):
    """Takes a session's reports of its quota, and holds back its requests during a limit.

    The `LimitReached` that a method raises must end the turn.
    """

    def report(self, windows: Sequence[Window], *, whole_account: bool) -> None: ...

    def met(self, limit: LimitReached) -> None:
        """A request was refused. Returns if it may be sent again within this turn."""

    async def wait(self) -> None:
        """A backend that calls the model itself awaits this before each request."""


class NoQuotaGate:
    """For a session outside any turn or probe: it records nothing and waits for nothing."""

    def report(self, windows: Sequence[Window], *, whole_account: bool) -> None:
        pass

    def met(self, limit: LimitReached) -> None:
        raise limit

    async def wait(self) -> None:
        pass


class SessionHost(Protocol):
    """What the engine does for a session."""

    @property
    def activity(self) -> ActivityLog: ...

    @property
    def quota(self) -> QuotaGate: ...

    @property
    def folder(self) -> Path:
        """Private, and the same for all sessions of one run. A fork gets a copy."""

    async def approve(self, proposal: ApprovalRequest) -> Consent:
        """Decide on anything but ordinary reading, under `ask` and `edit`. It may take hours."""

    async def start(
        self, argv: Sequence[str], *, cwd: Path, env: Mapping[str, str]
    ) -> ChildProcess:
        """Start a tracked process. It and its descendants end with the session at the latest."""


class Session(Protocol):
    """One conversation, warm between turns."""

    @property
    def id(self) -> str | None:
        """The other program's name for this session, if it has one."""

    @property
    def alive(self) -> bool:
        """Whether another turn can follow without a resume."""

    async def turn(self, prompt: str, emit: Emit) -> StopReason:
        """Run one turn. The engine stops it by cancelling the task, then closes the session."""

    async def close(self) -> None:
        """Release everything. Safe to call twice, and after any failure."""


@runtime_checkable
class Steerable(Protocol):
    """A session that takes a message during a turn. Others are stopped, and then continued."""

    async def steer(self, text: str) -> bool:
        """Offer a message to the turn under way, or return False to have the turn stopped.

        The turn emits `Steered` once the model has it, and only then is another offered. If the
        turn ends without that, the session must have dropped the message.
        """


class Backend(Protocol):
    async def open(self, spec: SessionSpec, host: SessionHost) -> Session:
        """Start a session with exactly these settings, or raise and leave nothing running."""


@runtime_checkable
class Observable(Protocol):
    """A backend that can report its writes and commands. On others, all changes are uncertain."""

    def is_observed(self, spec: SessionSpec) -> bool:
        """Whether such a session reports them all, or else calls `mark_unobserved`. May block."""


@runtime_checkable
class Attachable(Protocol):
    """A backend whose agent has an interface of its own."""

    def hand_over(self, spec: SessionSpec, host: SessionHost) -> AttachCommand:
        """For the session in `spec.resume`, held to `spec.permission`, or `ATTACH_UNSUPPORTED`."""
