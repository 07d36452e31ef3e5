"""What only a session's tool calls tell: how its loops ended, and its foreground children."""

from contextlib import suppress

from msgspec import Struct, field
from msgspec.json import Decoder
from msgspec.structs import replace

from routedeck.bridges.harness.io.errors import Unreadable
from routedeck.bridges.harness.io.js_json import Count, decode
from routedeck.bridges.harness.sessions.events import Call

ITERATE = "orchestrator_iterate"
_BUNDLED_ROLES = {
    "general": ("native", "full"),
    "explore": ("native", "default"),
    "code-review": ("native", "default"),
    "debug": ("native", "default"),
    "codex-full": ("codex", "full"),
    "claude-readonly": ("claude-code", "readonly"),
    "grok-native-full": ("grok-native", "full"),
}
"""The backend and the permission mode of each role that the subagents plugin comes with."""


class LoopEnding(Struct, rename="camel", frozen=True):
    """The result of `orchestrator_iterate`."""

    stopped: str | None = None
    """None if the plugin refused to go on. `reason` then says why."""
    reason: str | None = None
    max_cycles: Count | None = None
    final_subject: str | None = None
    at: int | None = None


class _LoopResult(LoopEnding, frozen=True):
    loop: str | None = field(name="run_id", default=None)


class ForegroundCall(Struct):
    """A `subagent` call that waits for its answer. An outside CLI then leaves no log."""

    description: str = ""
    prompt: str = ""
    backend: str | None = None
    """None for a user's role, whose file names the backend."""
    role: str | None = None
    model: str | None = None
    reasoning_effort: str | None = None
    permission_mode: str | None = None
    run_in_background: bool = True
    state: str = "running"
    answer: str = ""
    began_at: int | None = None
    ended_at: int | None = None


_LOOP, _FOREGROUND = Decoder(_LoopResult), Decoder(ForegroundCall)


def loop_ending(call: Call, result: str, at: int | None) -> tuple[str, LoopEnding] | None:
    """The loop's id and its ending."""
    with suppress(Unreadable):
        found = decode(_LOOP, result.encode())
        if (name := found.loop or call.argument("run_id")) and (found.stopped or found.reason):
            return name, LoopEnding(
                found.stopped, found.reason, found.max_cycles, found.final_subject, at
            )
    return None


def bridge_call(call: Call, at: int | None) -> ForegroundCall | None:
    """The call with its role's defaults. None if it starts a child inside the harness."""
    with suppress(Unreadable):
        found = decode(_FOREGROUND, call.arguments.encode())
        backend, mode = _BUNDLED_ROLES.get(role := found.role or "general", (None, None))
        backend = found.backend or backend
        if not (backend or "").startswith("native"):
            mode = found.permission_mode or mode
            given = replace(found, state="running", answer="", began_at=at, ended_at=None)
            return replace(given, backend=backend, role=role, permission_mode=mode)
    return None
