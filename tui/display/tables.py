"""The table columns of each kind of row."""

import re
from collections.abc import Callable
from functools import partial
from itertools import takewhile
from typing import Any

from routedeck.core.base import clock
from routedeck.core.model.records.status import ACTIVE
from routedeck.core.model.usage import Limit, Window
from routedeck.core.rules.turn_outcome import SETTING_UP
from routedeck.core.views.rows import CycleRow, Kind, ReviewRow, RouteRow, Row, RunRow, WorkflowRow
from routedeck.tui.display import readiness
from routedeck.tui.display.layout import formats, glyphs
from routedeck.tui.display.layout.code_words import in_words
from routedeck.tui.display.layout.columns import Column
from routedeck.tui.display.layout.text import Line, Span, Tone, blank, joined, span, width_of
from routedeck.tui.display.scores import score_cell, without_the_scale

_THEN = Span(" ▸ ", "dim")
_DONE = Span("done", "dim")
_STOPS_SHOWN_BY_VERDICT = ("VERIFIED", "NEEDS_CLARIFICATION", "VERDICT_UNREADABLE", "CHECK_FAILED")
_PLAN_WORDS = {"idle": "stages left", "done": "finished", "partial": "stopped"}


def _source(mark: str) -> Callable[[Row, int], Line]:
    return lambda row, _now: [Span(mark, "info")] if row.source == "harness" else []


def _host(row: Row, _now: int) -> Line:
    return [span(row.host, "info") if row.last_seen is None else span(f"✗ {row.host}", "warn")]


def _owner(row: Row, _now: int) -> Line:
    """Return enough of the session's id to tell it from the others."""
    return [span((row.owner or "").removeprefix("session-")[:4], "dim")]


def _backend(row: RouteRow) -> str | None:
    return None if row.backend in (row.id, row.provider) else row.backend


def _flag(row: Row) -> list[Span]:
    flags = [Span("▲ ", "warn")] if row.warnings else []
    was_unfinished = row.last_seen is not None and getattr(row, "status", "") == "unknown"
    flags += [Span("last seen: ", "warn")] if was_unfinished else []
    return [*flags, Span("forgotten, ", "dim")] if row.forgotten else flags


def _evidence(row: RouteRow, now: int) -> Line:
    attested = Span("attested", "info") if row.attested_by else None
    if row.last_seen is not None:
        return [Span("last seen", "warn")]
    if row.limit:
        return [Span(_limit(row.limit, now), "warn")]
    if glyphs.wrote(row):
        return joined([Span("wrote while read-only", "warn"), attested], " ")
    if row.state == "qualified" and row.expires_at and row.issued_at:
        left = row.expires_at - now
        filled, rest = formats.bar(left / max(1, row.expires_at - row.issued_at))
        time_left = [Span(filled, "ok"), Span(f"{rest} {formats.remaining(left)}", "dim")]
        return [*time_left, blank(1), attested] if attested else time_left
    text = {"unprobed": "not probed", "probing": "probing…"}.get(row.state, row.state)
    if row.state in ("failed", "text-only") and row.reason:
        text = in_words(row.reason)
    return joined([span(text, glyphs.route_mark(row).tone), attested], " ")


def _limit(limit: Limit, now: int) -> str:
    if limit.estimated and not limit.short:
        return f"limited, retry {formats.moment(limit.until, now)}"
    return f"{'paused' if limit.short else 'limited'} until {formats.moment(limit.until, now)}"


def gauge(window: Window) -> Line:
    filled, rest = formats.bar(window.used)
    tone: Tone = "bad" if window.used >= 1 else "warn" if window.is_nearly_used else "info"
    label = span(f" {window.name} {window.used:.0%}", tone if window.is_nearly_used else "dim")
    return [Span(filled, tone), Span(rest, "dim"), label]


def _quota(row: RouteRow, _now: int, *, most: int) -> Line:
    """Return the gauges of its fullest windows."""
    fullest = sorted(row.windows, key=lambda window: -window.used)[:most]
    gauges = ([blank(2), *gauge(window)] for window in row.windows if window in fullest)
    return [part for line in gauges for part in line][1:]


def _last_words(line: Line, width: int) -> Line:
    """Keep the end of a limit, which is its time."""
    if width_of(line) <= width:
        return line
    words = line[-1].text.split()
    while len(words) > 1 and len(" ".join(words)) > width:
        del words[0]
    return [Span(" ".join(words), line[-1].tone)]


def _without_the_bar(line: Line, width: int) -> Line:
    if line[:1] and line[0].text.startswith(("limited", "paused")):
        return _last_words(line, width)
    if width_of(line) > width and line[0].text.startswith("━"):
        return [Span(line[1].text.lstrip("╌ "), "ok"), *line[2:]]
    return line


def _without_the_gauge(line: Line, width: int) -> Line:
    if line[1:] and width_of(line) > width:
        return [line[-1]._replace(text=line[-1].text.split()[-1])]
    return line


def _pools(row: RouteRow, _now: int) -> Line:
    return [span(", ".join(row.pools) or "none", "dim")]


def run_label(row: RunRow) -> str:
    return row.intent or row.excerpt or row.id


def _run_name(row: RunRow, _now: int) -> Line:
    name = span(run_label(row), "strong" if row.status in ACTIVE else "plain")
    group = "race" if row.race and row.kind in ("delegate", "ask") else row.batch
    return [readiness.row_mark(row), blank(1), span(group and f"{group}/", "dim"), name]


def status_word(row: RunRow) -> str:
    """Return the status. An interrupted turn's is `unknown`, which would not say what happened."""
    was_cut_off = (row.status, row.state) == ("unknown", "INTERRUPTED_UNKNOWN")
    return in_words(row.state) if was_cut_off else row.status


def activity(row: RunRow, now: int = 0) -> Line:
    tone = glyphs.STATUS[row.status].tone
    todos = Span(f"{row.todos_done}/{row.todos_total} " if row.todos_total else "", "dim")
    if row.last_seen is not None and row.status == "unknown":
        return [Span("last seen", "warn")]
    if row.limit and (row.limit.until > now or row.state == "PLANNED"):
        word = "resumes" if row.limit.short else "retries" if row.limit.estimated else "resets"
        until = f"{word} {formats.moment(row.limit.until, now)}"
        until = until if row.limit.until > now else "limit is over"
        status = [Span(until, "warn" if row.state == "PLANNED" else "info")]
    elif row.tool and row.status in ("working", "quiet"):
        quiet = Span("quiet in " if row.status == "quiet" else "", "dim")
        status = [quiet, span(row.tool, "info"), span(f" {row.tool_target or ''}", "dim")]
    elif row.retrying and row.status in ("working", "quiet"):
        status = [Span("retrying", "warn"), span(f" {row.retrying}", "dim")]
    elif row.tool and row.status == "waiting" and row.source == "local":
        status = [Span("asks: ", "warn"), span(_asked(row.tool, row.tool_target or ""))]
    elif row.session == "attached":
        status = [Span("attached", "info")]
    elif row.status == "done" and (row.landing or row.held_back):
        label = Span("landing", "accent") if row.landing else Span("held back", "warn")
        status = joined([label, *readiness.results(row)], ", ")
    elif row.status == "done":
        ready = row.worktree and row.changed_files and "apply" in row.actions and not row.not_ready
        parts = [Span(row.fate, "dim") if row.fate else _DONE, *readiness.results(row)]
        parts = parts[1:] if row.solved is not None else parts
        status = joined([*parts, Span("to land", "info") if ready else None], ", ")
    elif row.status == "working" and row.state == "RUNNING" and row.check_state == "running":
        status = [Span("checking", tone)]
    elif row.status == "working" and row.reason == SETTING_UP:
        status = [Span("setting up", tone)]
    elif row.reason and row.status in ("failed", "partial", "unknown", "waiting", "crashed"):
        status = [Span(status_word(row), tone), span(f": {in_words(row.reason)}", "dim")]
    else:
        status = [Span(status_word(row), tone)]
    return [*_flag(row), todos, *status]


def _results_first(line: Line, width: int) -> Line:
    """Drop the least informative words, so that a narrow column still shows the verdict."""
    for word in (_DONE, readiness.CHECKS_PASS):
        if width_of(line) > width and word in line[:-1]:
            at = line.index(word)
            line = [*line[:at], *line[at + 2 :]]
    is_last_of_several = len(line) > 2 and line[-2].text == ", "
    return line[:-2] if is_last_of_several and width_of(line) > width else line


def _asked(tool: str, preview: str) -> str:
    if edit := re.match(r"(?:--- /dev/null\n\+\+\+|---) (.*)", preview):
        return f"edit {edit[1].rpartition('/')[2]}"
    return preview if preview[:1] not in ("", "{") else f"{tool} {preview}"


def _run_time(row: RunRow, now: int) -> Line:
    since = row.started_at or row.created_at
    if row.status in ("working", "quiet", "queued") and since:
        return [Span(formats.elapsed(now - since), "plain")]
    return [
        Span(formats.moment(row.finished_at or row.last_seen or row.heard_at or since, now), "dim")
    ]


def _created(row: ReviewRow, now: int) -> Line:
    return [Span(formats.moment(row.created_at, now), "dim")]


def stop_word(row: ReviewRow) -> str:
    """Return how a review ended, or its status if it has not."""
    return in_words(row.stop) if row.stop and row.status != "cancelled" else row.status


def verdicts(row: ReviewRow, _now: int = 0) -> Line:
    steps = [_cycle(cycle) for cycle in row.cycles]
    tone = glyphs.STATUS[row.status].tone
    if row.stop and row.stop not in _STOPS_SHOWN_BY_VERDICT:
        steps.append(span(stop_word(row), tone))
    elif row.stop is None and row.status not in ACTIVE:
        steps.append(Span("ending unknown" if row.status == "unknown" else row.status, tone))
    elif row.stop is None and (not row.cycles or row.cycles[-1].decision):
        steps.append(Span("revising" if row.cycles else "pending", "accent"))
    stale = [Span(", stale", "warn")] if row.stale else []
    return [*_flag(row), *joined(steps, _THEN.text), *stale]


def _cycle(cycle: CycleRow) -> Span:
    declared = glyphs.declared(cycle)
    if (cycle.verdict or cycle.declared) and not all(check.passed for check in cycle.checks):
        return Span(f"{declared.text}, check failed", "bad" if declared.tone == "bad" else "warn")
    return declared


def _latest_verdicts(line: Line, width: int) -> Line:
    flag = [part for part in line[:1] if part.text.startswith("▲")]
    shortened = line
    while width_of(shortened) > width and _THEN in line:
        line = line[line.index(_THEN) + 1 :]
        shortened = [*flag, Span("… ", "dim"), *line]
    return shortened if shortened is line or width_of(shortened) <= width else [*flag, *line]


def _independence(row: ReviewRow, _now: int, *, short: bool = False) -> Line:
    """A narrow column has room only for the warning."""
    return [] if not row.cycles or (short and row.independent) else [glyphs.independence(row)]


def _workflow_state(row: WorkflowRow, _now: int) -> Line:
    text = row.outcome or (row.state if row.state == "superseded" else None)
    if row.source == "local":
        text = text or _PLAN_WORDS.get(row.status, row.status)
        text = "not run" if row.status == "idle" and not row.progress else text
    text = text or ("active" if row.status in ACTIVE else f"{row.state}, {row.status}")
    state = span(text, glyphs.STATUS[row.status].tone)
    notes = [] if row.running else readiness.plan_results(row)
    # A narrow pane cuts the end off, so a problem with the checks comes first.
    first = notes and notes[0].tone in ("warn", "bad") and row.status == "done"
    parts = [*notes, state] if first else [state, *notes]
    return [*_flag(row), *joined(parts, ", "), span(f"  {row.excerpt or ''}", "dim")]


def _stages(row: WorkflowRow, _now: int) -> Line:
    due = [stage for stage in row.progress if stage.state != "skipped"]
    if not due:
        return [Span(formats.plural(row.stages, "stage"), "dim")]
    done = sum(stage.state == "done" for stage in due)
    filled, rest = formats.bar(done / len(due))
    return [Span(filled, "ok"), Span(f"{rest} {done}/{len(due)}", "dim")]


def notable_role(row: RunRow) -> str | None:
    """Return the role, unless it is the default or is what the run's kind says already."""
    return None if row.role in ("standard", row.kind) else row.role


def _named(name: Callable[[Any], str | None]) -> Callable[[Any, int], Line]:
    return lambda row, _now: [readiness.row_mark(row), blank(1), span(name(row))]


def _dim(value: Callable[[Any], object]) -> Callable[[Any, int], Line]:
    return lambda row, _now: [span(value(row), "dim")]


_SOURCE = Column("SOURCE", _source("harness"), narrow=Column("", _source("h")))
_SCORE = Column(
    "SCORE",
    lambda row, _now: score_cell(row.score, wide=True),
    narrow=Column(
        "SCORE",
        lambda row, _now: score_cell(row.score, wide=False),
        drop_order=-1,
        shorten=without_the_scale,
        compact=True,
    ),
    needs=70,
)
ID_COLUMN = Column("ID", _dim(lambda row: row.id))
COLUMNS: dict[Kind, tuple[Column, ...]] = {
    "routes": (
        Column(
            "  ROUTE", lambda row, _: [glyphs.route_mark(row), blank(1), span(row.id)], min_width=20
        ),
        _SOURCE,
        Column("OWNER", _owner, drop_order=1),
        Column("PROVIDER", _dim(lambda row: row.provider or "unknown"), min_width=8, drop_order=2),
        Column("BACKEND", _dim(_backend), drop_order=6),
        Column("MODEL", _dim(lambda row: None if row.model == row.id else row.model), drop_order=5),
        Column("EFFORT", _dim(lambda row: row.effort), drop_order=4),
        Column("POOLS", _pools, drop_order=3),
        _SCORE,
        Column(
            "QUOTA",
            partial(_quota, most=2),
            narrow=Column(
                "QUOTA", partial(_quota, most=1), shorten=_without_the_gauge, compact=True
            ),
        ),
        Column(
            "EVIDENCE", _evidence, min_width=16, fills=True, shorten=_without_the_bar, compact=True
        ),
    ),
    "runs": (
        Column("  INTENT", _run_name, min_width=20, max_width=44, tree=True),
        _SOURCE,
        Column(
            "ROUTE",
            _dim(lambda row: row.route or row.model or row.backend),
            min_width=12,
            max_width=20,
            drop_order=1,
        ),
        Column("ROLE", _dim(notable_role), max_width=16, drop_order=4),
        Column("STATUS", activity, min_width=14, fills=True, steady=True, shorten=_results_first),
        Column("TOKENS", _dim(lambda row: formats.tokens(row.usage)), fixed=5, drop_order=2),
        Column("COST", _dim(lambda row: formats.cost(row.usage)), fixed=6, drop_order=3),
        Column("WHEN", _run_time, fixed=6),
    ),
    "reviews": (
        Column(
            "  SUBJECT",
            _named(lambda row: row.intent or row.subject or row.id),
            min_width=16,
            max_width=32,
        ),
        _SOURCE,
        Column("VERDICTS", verdicts, min_width=22, fills=True, shorten=_latest_verdicts),
        Column("", _independence, narrow=Column("", partial(_independence, short=True)), needs=56),
        Column("WHEN", _created, fixed=6, drop_order=1),
    ),
    "workflows": (
        Column("  WORKFLOW", _named(lambda row: row.id), min_width=13),
        _SOURCE,
        Column("PATTERN", _dim(lambda row: row.pattern), drop_order=3),
        Column("", _dim(lambda row: row.version and f"v{row.version}"), drop_order=1),
        Column("", _stages, drop_order=2),
        Column("STATE", _workflow_state, min_width=10, fills=True),
    ),
}

_HOST = Column("HOST", _host, min_width=8, max_width=16)
_PROJECT = Column(
    "PROJECT",
    _dim(lambda row: (getattr(row, "cwd", None) or "").rpartition("/")[2]),
    min_width=8,
    max_width=16,
    drop_order=2,
)


def columns_of(kind: Kind, *, across_hosts: bool) -> tuple[Column, ...]:
    first, *others = COLUMNS[kind]
    return (first, _HOST, _PROJECT, *others) if across_hosts else COLUMNS[kind]


def status_labels(row: Row) -> list[str]:
    """Return the parts of a row's status, for filters."""
    now, line = clock.now(), list[Span]()
    if isinstance(row, RunRow):
        line += activity(row, now)
    elif isinstance(row, ReviewRow):
        # The verdicts of earlier cycles are not its status.
        line += reversed(list(takewhile(_THEN.__ne__, reversed(verdicts(row)))))
        line += _independence(row, now)
    elif isinstance(row, WorkflowRow):
        line += _workflow_state(row, now)[:-1]
    elif isinstance(row, RouteRow):
        line += _evidence(row, now)
    labels = (label.strip(" ,:") for part in line for label in part.text.split(", "))
    return list(filter(None, labels))
