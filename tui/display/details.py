"""Formats all details of one row, for the detail pane and for `show`."""

from collections.abc import Iterator, Mapping
from typing import Any

from routedeck.core.base.errors import Problem
from routedeck.core.base.fixes import Hint
from routedeck.core.model.file_diffs import by_folder
from routedeck.core.model.verdicts import Verdict
from routedeck.core.views.rows import (
    CycleRow,
    Detail,
    RequestRow,
    ReviewRow,
    RouteRow,
    Row,
    RunRow,
    WorkflowRow,
)
from routedeck.tui.display import readiness
from routedeck.tui.display.findings import finding_lines
from routedeck.tui.display.layout import fields, formats, glyphs
from routedeck.tui.display.layout.code_words import in_words
from routedeck.tui.display.layout.fields import LABEL_WIDTH, field, lead_of, listed
from routedeck.tui.display.layout.text import (
    GAP,
    Line,
    Paragraph,
    Span,
    Tone,
    joined,
    paragraphs,
    span,
)
from routedeck.tui.display.scores import rate_line
from routedeck.tui.display.tables import gauge, run_label, status_word, stop_word

# Facts that have their own lines, and so are left out of the table of other facts.
_SHOWN = {"routed_by", "pool", "pool_reason", "grounds", "served_model", "data_class", "items"}
_SHOWN |= {"prompt", "output", "original_prompt", "title", "label", "message", "hint", "error"}
_SHOWN |= {"fix", "todos", "results", "session", "record", "criteria", "why"}
_SHOWN_LOCAL = {"session_id", "reconnects", "unobserved", "failovers", "budget", "thread", "diff"}
_SHOWN_LOCAL |= {"checks", "check_commands", "checked_content"}
_UNCERTAIN = ("lost", "crashed", "overdue", "unknown", "damaged")
_EVIDENCE = {
    "sound": "route passed a probe",
    "superseded": "route passed a probe, and was probed again later",
    "missing": "the probe result that let it start is missing or altered",
}
_SESSION = {"warm": "kept open", "released": "not open", "attached": "attached"}
_MAX_NAMES = 12
_CHECK_LINES = 4
_OWN_CHECK_LINES = 12
_Lines = Iterator[Paragraph]


def title(row: Row) -> Line:
    parts: list[str | None] = []
    name = row.id
    match row:
        case RunRow():
            name = run_label(row)
            parts = [permission_of(row), row.id if row.id != name else ""]
        case RouteRow():
            parts = [row.model, row.effort]
        case ReviewRow():
            name, parts = f"review of {row.intent or row.subject}", [row.id]
        case WorkflowRow():
            parts = [row.pattern]
    stand_in = Span("scripted stand-in", "warn") if getattr(row, "stand_in", False) else None
    harness = Span("harness, view-only", "info") if row.source == "harness" else None
    marks = [span(row.host and f"on {row.host}", "info"), stand_in, harness]
    return joined([span(name, "strong"), *marks, *(span(part, "dim") for part in parts)])


def permission_of(row: RunRow) -> str | None:
    words = glyphs.PERMISSION_WORDS.get(row.permission or "", row.permission)
    return "no tools" if row.kind == "ask" else words


def describe(row: Row, detail: Detail, now: int, *, brief: bool = False) -> list[Paragraph]:
    """Return a row's details. For a run, `outcome` has the rest."""
    match row:
        case RunRow():
            lines = list(_run(row, detail, brief))
        case RouteRow():
            lines = [*_warnings(row), *_route(row, now), *_record(detail.facts.get("record"))]
            lines += next_step(row.hint)
        case ReviewRow():
            cycles = (line for cycle in row.cycles for line in (GAP, *cycle_lines(cycle)))
            lines = [*review_heading(row), *cycles, *next_step(row.hint)]
        case WorkflowRow():
            lines = [*_warnings(row), *_workflow(row, detail)]
        case _:
            assert isinstance(row, RequestRow)
            lines = list(statement(row))
    if brief:
        return lines
    shown = _SHOWN | _SHOWN_LOCAL if row.source == "local" and isinstance(row, RunRow) else _SHOWN
    others = {
        name: value for name, value in (detail.texts | detail.facts).items() if name not in shown
    }
    if isinstance(row, WorkflowRow):
        others.pop("usage", None)
    if isinstance(others.get("verdict"), Verdict):
        lines += [*field("verdict", others["verdict"].verdict), *_verdict(others.pop("verdict"))]
    table = list(fields.table(others))
    return [*lines, *([GAP] if len(table) > 3 else []), *table]


def outcome(row: RunRow, detail: Detail) -> list[Paragraph]:
    """Return a run's warnings, check results, final message and next step."""
    mark = readiness.row_mark(row)
    message = detail.texts.get("message") or detail.texts.get("error")
    message = message or (row.status in _UNCERTAIN and row.known_by)
    lead = [Span(f"{mark.text} ", mark.tone)]
    ending = paragraphs(str(message).strip(), mark.tone, lead) if message else []
    return [
        *_warnings(row),
        *own_checks(row, detail),
        *ending,
        *next_step(hint_of(row, detail).text),
    ]


def own_checks(row: RunRow, detail: Detail) -> list[Paragraph]:
    """Return the results of a run's checks. A reviewer's checks are shown with its review."""
    checks = detail.texts.get("checks") or () if row.source == "local" and row.check_state else ()
    return list(readiness.check_lines(checks, output_lines=_OWN_CHECK_LINES))


def hint_of(row: Row, detail: Detail) -> Hint:
    """The next step: the one on record, or for a run the one that makes its work ready."""
    if isinstance(row, RouteRow | ReviewRow | WorkflowRow) and row.hint:
        return Hint(row.hint, row.fix)
    if isinstance(row, RunRow) and row.held_back:
        return Hint(row.held_back.hint, row.held_back.fix)
    if text := detail.texts.get("hint"):
        return Hint(text, detail.texts.get("fix", ()))
    if isinstance(row, RunRow) and row.status == "done" and row.kind != "changes":
        refusal = None if row.fate or row.forgotten else row.not_ready
        return refusal.advice if refusal else Hint()
    return Hint()


def step_heading(step: RunRow) -> Paragraph:
    doing = "revises" if step.kind == "revise" else "reviews"
    body = [span(f"{step.route or step.model} {doing}", "strong"), span(step.id, "dim")]
    return Paragraph(joined(body), [Span("● ", "accent")])


def next_step(hint: str | None) -> list[Paragraph]:
    return paragraphs(hint, "plain", [Span("→ ", "accent")]) if hint else []


def statement(row: RequestRow) -> _Lines:
    yield from field("route", row.route, "strong")
    yield from field("fit for", _takes(row), "strong")
    yield from field("stated by", row.by)
    yield from field("basis", row.basis)
    yield from field("asked by", row.requested_by and f"the child {row.requested_by}", "warn")
    yield from field("sent by", row.via, "warn")


def _takes(row: RouteRow | RequestRow) -> str:
    kinds = [f"{name} data" for name in row.data_classes]
    return ", ".join([*kinds, "specialist work"] if row.domain else kinds)


def routing(known: Mapping[str, Any]) -> str:
    if known.get("routed_by") == "AUTHOR":
        return "the author's own route"
    if not known.get("pool"):
        return "named in the request" if known.get("routed_by") == "CALLER_SUPPLIED" else ""
    reason = known.get("pool_reason")
    codes = (reason != "EXPLICIT_POOL" and known.get("grounds")) or [reason]
    grounds = ", ".join(map(in_words, codes))
    return f"{known['pool']} pool" + (f": {grounds}" if grounds else "")


def _warnings(row: Row) -> _Lines:
    if row.forgotten:
        yield from paragraphs("Its text was forgotten.", "dim")
    for text in row.warnings:
        yield from paragraphs(text, "warn", [Span("▲ ", "warn")])


def _status(mark: Span, state: str, how: str | None, code: str | None = None) -> Paragraph:
    """Return the state in words, the sentence that explains it, and its code as a tag."""
    about = " ".join(filter(None, (how, code and f"[{code}]")))
    body = [span(f"{mark.text} {state}", mark.tone), span(f"  {about}", "dim")]
    return Paragraph(body, lead_of("status"))


def _run(row: RunRow, detail: Detail, brief: bool) -> _Lines:
    served = detail.facts.get("served_model")
    served = served and served != row.model and f"served by {served}"
    evidence = row.evidence_id and row.evidence_id[: 8 if brief else None]
    how = None if brief and row.status in ("done", "working", *_UNCERTAIN) else row.known_by
    is_evident = row.state.lower() in (row.status, "running", "completed")
    yield _status(readiness.row_mark(row), status_word(row), how, None if is_evident else row.state)
    if results := readiness.results(row):
        yield Paragraph(joined([*results, span(row.last_review, "dim")]), lead_of("result"))
    yield from fields.todos(detail.texts.get("todos"))
    yield from fields.batch_items(detail.facts.get("items"), detail.texts.get("results"))
    names = dict.fromkeys([row.route, row.provider, row.model, row.effort, served])
    yield from field("route", listed(*names))
    yield from field("role", row.role != "standard" and row.role)
    yield from field("begun by", ", ".join(row.earlier_routes))
    yield from field("race", row.race)
    yield from field("sent by", row.via)
    yield from field("chosen", not row.work_of and routing(detail.facts))
    yield from field("", detail.facts.get("why"))
    data_class = detail.facts.get("data_class")
    yield from field("data class", data_class != "public" and data_class)
    tone: Tone = "bad" if row.evidence_link == "missing" else "plain"
    yield from field("evidence", listed(_EVIDENCE.get(row.evidence_link or ""), evidence), tone)
    yield from field("folder", row.cwd and formats.short_path(row.cwd))
    ignored = (f"{file.name}: {file.summary}" for file in row.ignored)
    yield from field("ignored", "\n".join(ignored), "warn")
    turns = row.source == "harness" and row.turns and formats.plural(row.turns, "turn")
    yield from field("started", listed(formats.timestamp(row.created_at), turns))
    yield from field("tokens", not row.work_of and formats.spent(row.usage))
    if row.source == "local":
        yield from _session(row, detail, brief=brief)
    yield from field("owner", row.owner and row.owner[: 16 if brief else None])


def _session(row: RunRow, detail: Detail, *, brief: bool) -> _Lines:
    facts = detail.facts
    turns = row.turns and formats.plural(row.turns, "turn")
    reconnects = facts.get("reconnects") and formats.plural(facts["reconnects"], "reconnect")
    name = (facts.get("session_id") or "")[: 13 if brief else None]
    yield from field("session", listed(_SESSION.get(row.session or ""), turns, reconnects, name))
    unobserved = (
        f"{formats.timestamp(start)} to {formats.timestamp(end) or 'now'}"
        for start, end in facts.get("unobserved", ())
    )
    yield from field("unobserved", "\n".join(unobserved), "warn")
    for failover in facts.get("failovers", ()):
        step = f"{failover.to} took over" if failover.to else "No other route was tried"
        why = failover.reason and f", since {in_words(failover.reason)}"
        text = f"{failover.route}: {in_words(failover.code)}. {step}{why}."
        yield from field("failover", text, "warn")
    yield from field("budget", facts.get("budget") and formats.ceiling(facts["budget"]))
    yield from field("batch", row.batch)
    if row.worktree and row.permission != "readonly":
        yield from field("worktree", formats.short_path(row.worktree))


def _route(row: RouteRow, now: int) -> _Lines:
    yield _status(glyphs.route_mark(row), row.state, row.why)
    for window in row.windows:
        resets = window.resets_at and f"  resets {formats.timestamp(window.resets_at)}"
        yield Paragraph([*gauge(window), span(resets, "dim")], lead_of("quota"))
    yield from field("provider", row.provider or "unknown")
    yield from field("model", listed(row.model, row.effort))
    yield from field("backend", row.backend)
    reserve = row.source == "local" and "none, so it is used only when you name it"
    yield from field("pools", ", ".join(row.pools) or reserve)
    results = (glyphs.probe_result(*probe) for probe in row.probes.items())
    yield from field("probes", listed(*results, formats.timestamp(row.issued_at)))
    if row.expires_at:
        ends = "expires" if row.expires_at > now else "expired"
        until = f"{ends} {formats.timestamp(row.expires_at)}"
        yield from field("evidence", listed(row.evidence_id, until))
    yield from rate_line("succeeded", row.score, LABEL_WIDTH)
    yield from field("takes", _takes(row))
    yield from field("attested by", row.attested_by, "info")
    yield from field("basis", row.basis)
    yield from field(
        "owner", row.owner and f"{row.owner}; this evidence counts only in that session"
    )


def _record(record: Mapping[str, Any] | None) -> _Lines:
    if not (record and record["runs"]):
        return
    runs, reviewed, cost = record["runs"], record["reviewed"], record["cost_usd"]
    figures = (
        reviewed and f"{record['verified_first']} of {reviewed} verified at first review",
        record["median_ms"] is not None and f"median {record['median_ms'] / 1000:,.1f} s",
        cost is not None and formats.dollars(cost),
        record["unpriced"] and f"{record['unpriced']} of unknown cost",
    )
    latest = f"of the latest {record['measured']:,}: " if record["measured"] < runs else ""
    yield from field("record", listed(formats.plural(runs, "run"), latest + listed(*figures)))


def review_heading(row: ReviewRow) -> _Lines:
    yield from _warnings(row)
    if row.range_warning:
        yield from paragraphs(row.range_warning, "warn", [Span("▲ ", "warn")])
    code = None if row.stop == "VERIFIED" else row.stop
    yield _status(readiness.row_mark(row), stop_word(row), row.message, code)
    revised = row.final_subject not in (None, row.subject)
    yield from field("work", f"{row.subject} → {row.final_subject}" if revised else row.subject)
    yield from field("follows", row.follows)
    yield from _coverage(row)
    rules = [name if whole else f"{name} (not in full)" for name, whole in row.guidelines.items()]
    yield from field(
        "guidelines", ", ".join(rules), "plain" if all(row.guidelines.values()) else "warn"
    )
    yield from field("objective", row.objective)
    criteria = (f"{number}. {text}" for number, text in enumerate(row.acceptance, 1))
    yield from field("criteria", "\n".join(criteria))
    yield from field("changed", "\n".join(map(formats.short_path, row.changed_since)), "warn")
    yield from field("tokens", row.usage and formats.spent(row.usage))
    yield from field("owner", row.owner)


def _coverage(row: ReviewRow) -> _Lines:
    """Yield how much the review covered, and the files that were not sent."""
    if row.changed_files is None:
        return
    commits = row.commits and formats.plural(row.commits, "commit")
    by_name = len({file.name for file in row.left_out if file.reason != "ignored"})
    files = formats.plural(row.changed_files, "file")
    files += f", {by_name:,} by name only" if by_name else ""
    parts = (row.parts or 1) > 1 and f"in {row.parts} parts"
    yield from field("reviewed", listed(commits, files, parts))
    lines = []
    for reason in dict.fromkeys(file.reason for file in row.left_out):
        names = {file.name for file in row.left_out if file.reason == reason}
        shown = (
            name if name in names else f"{name} ({count:,})"
            for name, count in by_folder(names, _MAX_NAMES).items()
        )
        lines.append(f"{reason}: {', '.join(shown)}")
    yield from field("not sent", "\n".join(lines), "warn")


def cycle_lines(cycle: CycleRow) -> _Lines:
    by = span(cycle.reviewed_by and f"by {cycle.reviewed_by}", "dim")
    heading = joined([glyphs.declared(cycle), by, glyphs.independence(cycle)])
    yield Paragraph(heading, [Span(f"cycle {cycle.cycle}".ljust(LABEL_WIDTH), "strong")])
    yield from field("  summary", in_words(cycle.compaction), "dim")
    yield from readiness.check_lines(cycle.checks, "  check", _CHECK_LINES)
    members = (f"{one.route}: {one.declared or 'could not review'}" for one in cycle.panel)
    yield from field("  panel", cycle.decision and listed(*members))
    if cycle.verdict:
        yield from _verdict(cycle.verdict, panel=bool(cycle.panel))
    yield from finding_lines(cycle.other_findings, panel=bool(cycle.panel))
    if cycle.revise:
        revision = listed(cycle.revise, cycle.revised_by, in_words(cycle.revision_state))
        yield from field("revision", revision, "dim")


def _verdict(verdict: Verdict, *, panel: bool = False) -> _Lines:
    yield from field("", verdict.summary)
    yield from finding_lines(verdict.findings, panel=panel)
    for question in verdict.clarifications:
        yield from field("  asks", question, "warn")
    for checked in verdict.verified:
        yield from field("  checked", checked, "dim")
    yield from field("  not usable", "; ".join(map(in_words, verdict.contradictions)), "bad")


def _workflow(row: WorkflowRow, detail: Detail) -> _Lines:
    from routedeck.tui.display.plans import plan_lines

    yield _status(glyphs.STATUS[row.status], listed(row.state, row.outcome), row.known_by)
    yield from plan_lines(row, detail)


def problem_notes(problem: Problem) -> list[Paragraph]:
    return [*paragraphs(problem.message, "bad", [Span("✗ ", "bad")]), *next_step(problem.hint)]
