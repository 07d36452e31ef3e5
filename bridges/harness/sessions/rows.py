"""Builds a session's row and detail. Its position in a tree is set later."""

from typing import Any

from msgspec.structs import replace

from routedeck.bridges.harness.io.errors import damaged_run
from routedeck.bridges.harness.io.files import key_for
from routedeck.bridges.harness.io.redactor import Redactor
from routedeck.bridges.harness.sessions.calls import ForegroundCall
from routedeck.bridges.harness.sessions.events import NEWEST_FORMAT
from routedeck.bridges.harness.sessions.log import SessionLog
from routedeck.bridges.harness.sessions.registry import Bridge
from routedeck.bridges.harness.sessions.summary import SessionTotals
from routedeck.core.model.records.status import QUIET_AFTER_MS, Status
from routedeck.core.model.sort_key import sort_key
from routedeck.core.views.rows import Detail, RunRow

_NATIVE = ("spawn", "fork")
_PERMISSIONS = {
    "readonly": "readonly",
    "default": "ask",
    "full": "full",
    "read-only": "readonly",
    "workspace-write": "edit",
    "danger-full-access": "full",
}
_ENDINGS: dict[str, tuple[Status, str]] = {
    "completed": ("done", "Its last turn completed."),
    "error": ("failed", "Its last turn ended with an error."),
    "blocked": ("failed", "Its last turn was blocked."),
    "aborted": ("cancelled", "Its last turn was aborted."),
    "max-tokens": ("partial", "Its last turn reached the token limit."),
    "interrupted": ("crashed", "Its last turn was left open, and closed by a later resume."),
}
_OTHER: tuple[Status, str] = ("unknown", "Its last turn ended in a way not known here.")
_CALL_ENDINGS: dict[str, tuple[Status, str]] = {
    "answered": ("done", "The log of its caller holds its answer."),
    "failed": ("failed", "The log of its caller holds an error in place of its answer."),
    "aborted": ("cancelled", "Its caller's turn was aborted before it answered."),
    "interrupted": ("crashed", "Its caller's turn was left open, and closed by a later resume."),
}
_CALL_CUT_OFF: tuple[Status, str] = ("unknown", "Its caller's turn ended before it answered.")
_FULL = "Its CLI was given full permission: it can edit and run anything without asking."
_NEVER_FORWARDED = "The relay never forwarded the task: the answer is its own, not the CLI's."
_CLI_FAILED = "The CLI failed, though the relay ended its turn as completed."


def session_row(
    redactor: Redactor, log: SessionLog, bridge: Bridge | None, now: int
) -> RunRow | None:
    """The session's row. None until the header has been read."""
    header, totals, name = log.summary.header, log.summary.totals, redactor.maybe
    kind = "child" if header and header.origin == "subagent" else "session"
    parent = name(header.parent_session) if header and kind == "child" else None
    if log.error_code:
        at = header.created_at if header else None
        row = damaged_run(redactor.name(log.id), log.key, kind, log.error_code, at)
        return replace(row, parent=parent)
    if header is None:
        return None
    descriptor = totals.descriptor
    title = (descriptor and descriptor.label) or totals.title or totals.prompt
    provider = totals.provider or (descriptor.agent_provider if descriptor else None)
    model = totals.model or (descriptor.agent_model if descriptor else None)
    row = RunRow(
        id=redactor.name(header.id),
        source="harness",
        key=log.key,
        place="",
        kind=kind,
        state="reading",
        status="unknown",
        known_by="Its log is still being read.",
        excerpt=redactor.start(title) if title else None,
        backend=name(_backend(totals)),
        provider=name(provider),
        model=name(model),
        effort=name(descriptor.agent_reasoning_effort) if descriptor else None,
        permission="readonly" if totals.only_reads else _PERMISSIONS.get(totals.sandbox or ""),
        cwd=name(totals.cwd or header.cwd),
        parent=parent,
        created_at=header.created_at,
    )
    if not log.behind:
        row = _with_totals(redactor, row, log, now)
    return _as_relay(redactor, row, log, bridge) if bridge or is_relay(totals) else row


def call_row(redactor: Redactor, session: RunRow, call_id: str, call: ForegroundCall) -> RunRow:
    """The row of a foreground call of an outside CLI. Only the caller's log tells of it."""
    status, known_by = _CALL_ENDINGS.get(call.state, _CALL_CUT_OFF)
    if call.state == "running":
        status = session.status
        known_by = f"By the log of its caller, which has no answer yet. {session.known_by}"
    name = redactor.maybe
    return RunRow(
        id=redactor.name(call_id),
        source="harness",
        key=key_for(f"{session.key} {call_id}"),
        place="",
        owner=session.id,
        warnings=(_FULL,) if call.permission_mode == "full" else (),
        kind="child",
        state=redactor.name(call.state),
        status=status,
        known_by=known_by,
        excerpt=redactor.start(call.description),
        role=name(call.role),
        backend=name(call.backend),
        model=name(call.model),
        effort=name(call.reasoning_effort),
        permission=_PERMISSIONS.get(call.permission_mode or ""),
        cwd=session.cwd,
        parent=session.id,
        turns=1,
        created_at=call.began_at,
        started_at=call.began_at,
        heard_at=call.ended_at or session.heard_at,
        finished_at=call.ended_at,
    )


def with_running_agent(row: RunRow, pid: int) -> RunRow:
    may_write = "" if row.permission == "readonly" else " and may change files"
    warning = f"Its agent is still running{may_write}. To end it: kill {pid}"
    return replace(row, reason="AGENT_STILL_RUNNING", warnings=(warning, *row.warnings))


def registry_row(redactor: Redactor, child: str, key: str, bridge: Bridge | None) -> RunRow:
    if bridge is None:
        return damaged_run(redactor.name(child), key, "child", "MALFORMED", None)
    row = RunRow(
        id=redactor.name(child),
        source="harness",
        key=key,
        place=sort_key(bridge.updated_at, key, active=False),
        kind="child",
        state="registry-only",
        status="unknown",
        known_by="The registry names it, but it has no log in any known home.",
        cwd=redactor.maybe(bridge.cwd),
        heard_at=bridge.updated_at,
    )
    return _with_bridge(redactor, row, bridge)


def session_detail(
    redactor: Redactor, row: RunRow, log: SessionLog, bridge: Bridge | None
) -> Detail:
    """The session's detail. Copies containers first, as another thread may be reading the log."""
    header, totals = log.summary.header, log.summary.totals
    descriptor, relay = totals.descriptor, bridge is not None or is_relay(totals)
    facts: dict[str, Any] = {"log": log.path, "log_bytes": log.stamp and log.stamp[1]}
    texts: dict[str, Any] = {"prompt": totals.prompt or "", "output": ""}
    if header:
        facts |= {"log_format": header.version, "agent_preset": header.agent_preset}
        facts["forked_from"] = header.parent_session if log.summary.own_from != 0 else None
    if descriptor:
        facts["mode"], texts["label"] = descriptor.mode, descriptor.label
    if relay:
        facts |= bridge_facts(bridge) | {"relay_model": totals.model}
    if row.usage is not None:
        facts |= {
            "sandbox": totals.sandbox,
            "tool_calls": totals.tool_calls,
            "pending_tools": [call.name for call in list(totals.open_calls.values())],
        }
        texts |= {
            "title": totals.title,
            "output": totals.submit_result if relay and totals.forwarded else totals.answer,
            "todos": [{"content": t.content, "status": t.status} for t in totals.todos or ()],
            "error": error.message if (error := totals.ending and totals.ending.error) else None,
        }
        if relay:
            facts |= {"submits": totals.submits, "failed_submits": totals.failed_submits}
            texts["relay_message"] = totals.answer
        if relay and totals.forwarded is False:
            texts["error"] = totals.submit_result
    return Detail(facts=redactor.json(facts), texts=redactor.json(texts))


def bridge_facts(bridge: Bridge | None) -> dict[str, Any]:
    return {
        "permission_mode": bridge.settings.permission_mode if bridge else None,
        "remote_id": bridge.remote_id if bridge else None,
    }


def _backend(totals: SessionTotals) -> str:
    if totals.descriptor is None:
        return "dsh"
    provider = totals.descriptor.provider
    return f"native:{provider}" if provider in _NATIVE else provider


def is_relay(totals: SessionTotals) -> bool:
    return totals.descriptor is not None and totals.descriptor.provider not in _NATIVE


def _with_totals(redactor: Redactor, row: RunRow, log: SessionLog, now: int) -> RunRow:
    header, totals = log.summary.header, log.summary.totals
    state, status, known_by = _inferred_status(log, now)
    call = next(iter(totals.open_calls.values()), None)
    warnings = {
        "Some lines of its log cannot be read, so its totals may be low.": totals.bad_lines,
        "An earlier turn crashed.": totals.interrupted_turns > (state == "interrupted"),
        "Its log is in a format between the two that are known to be read right.": (
            header and 0 < header.version < NEWEST_FORMAT
        ),
    }
    return replace(
        row,
        warnings=tuple(warning for warning, holds in warnings.items() if holds),
        state=redactor.name(state),
        status=status,
        known_by=known_by,
        reason=redactor.maybe(totals.ending.code) if totals.ending else None,
        turns=totals.turns,
        tool=redactor.name(call.name) if call else None,
        tool_target=redactor.start(call.target) if call else None,
        todos_done=sum(t.status == "completed" for t in totals.todos) if totals.todos else None,
        todos_total=len(totals.todos) if totals.todos else None,
        usage=totals.tokens.usage(complete=not (totals.unmetered or totals.bad_lines)),
        started_at=totals.began_at,
        heard_at=log.heard_at,
        finished_at=totals.ended_at,
    )


def _inferred_status(log: SessionLog, now: int) -> tuple[str, Status, str]:
    totals, writer = log.summary.totals, log.writer
    if totals.ending:
        return totals.ending.kind, *_ENDINGS.get(totals.ending.kind, _OTHER)
    if writer is None or not totals.open:
        return "starting", "idle", "No turn has started."
    if writer.state == "gone":
        return "crashed", "crashed", f"Its last turn was never closed. {writer.how}"
    lately = now < log.heard_at + QUIET_AFTER_MS
    if writer.state == "unknown":
        return "open", "working" if lately else "unknown", f"A turn is open. {writer.how}"
    if totals.approvals:
        return "running", "waiting", f"It has asked a person for approval. {writer.how}"
    doing = "It is retrying a request to its model." if totals.retrying else "A turn is open."
    return "running", "working" if lately else "quiet", f"{doing} {writer.how}"


def _as_relay(redactor: Redactor, row: RunRow, log: SessionLog, bridge: Bridge | None) -> RunRow:
    """Adjusts a relay's row: the log's model, sandbox and tokens are the relay's, not the CLI's."""
    usage = row.usage and replace(row.usage, complete=False)
    row = replace(row, provider=None, model=None, effort=None, permission=None, usage=usage)
    if bridge:
        row = _with_bridge(redactor, row, bridge)
    if log.behind:
        return row
    totals = log.summary.totals
    cli_failed = row.status == "done" and totals.forwarded is False
    warnings = {
        _NEVER_FORWARDED: totals.never_forwarded,
        _CLI_FAILED: cli_failed,
        "An earlier turn was never forwarded to the CLI.": totals.unforwarded_turns,
        "A call of the CLI failed along the way.": totals.failed_submits > cli_failed,
    }
    row = replace(row, warnings=(*(w for w, holds in warnings.items() if holds), *row.warnings))
    if totals.never_forwarded:
        return replace(row, status="failed", reason="NEVER_FORWARDED", known_by=_NEVER_FORWARDED)
    if cli_failed:
        return replace(row, status="failed", reason="CLI_FAILED", known_by=_CLI_FAILED)
    return row


def _with_bridge(redactor: Redactor, row: RunRow, bridge: Bridge) -> RunRow:
    settings = bridge.settings
    return replace(
        row,
        warnings=(*row.warnings, _FULL) if settings.permission_mode == "full" else row.warnings,
        backend=redactor.maybe(bridge.backend or bridge.product),
        model=redactor.maybe(settings.model),
        effort=redactor.maybe(settings.reasoning_effort),
        permission=_PERMISSIONS.get(settings.permission_mode or ""),
    )
