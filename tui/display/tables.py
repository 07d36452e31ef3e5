"""One line for each row, and the columns that such lines share."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from routedeck.core.views.rows import ACTIVE, ReviewRow, RouteRow, Row, RunRow, WorkflowRow
from routedeck.core.views.views import Kind
from routedeck.tui.display import figures, marks
from routedeck.tui.display.text import Line, Span, blank, fit, joined, span, width_of

_GAP = 2


@dataclass(frozen=True)
class Column:
    heading: str
    cell: Callable[[Any, int], Line]
    """From the row and the time."""
    least: int = 0
    """It is cut down to this width before any column is dropped; 0 is never cut."""
    most: int = 40
    fixed: int = 0
    """For figures: this wide whatever they are, so that nothing shifts as they change."""
    expendable: int = 0
    """In a narrow table the highest goes first; 0 stays."""
    fills: bool = False


def lay_out(
    columns: Sequence[Column],
    rows: Sequence[Row],
    now: int,
    width: int | None,
    *,
    headings: bool = False,
) -> list[list[Span]]:
    """Lines exactly `width` wide, or with None as wide as their content."""
    cells = {column: [column.cell(row, now) for row in rows] for column in columns}
    cells = {
        column: [[Span(column.heading, "dim")], *lines] if headings else lines
        for column, lines in cells.items()
        if column.fills or any(map(width_of, lines))
    }
    sizes = {column: max(column.fixed, *map(width_of, lines), 0) for column, lines in cells.items()}
    if width is not None:
        sizes = _fitted(sizes, width)
    laid_out = []
    for number in range(len(rows) + headings):
        line: list[Span] = []
        for column, size in sizes.items():
            line += [*fit(cells[column][number], size, right=bool(column.fixed)), blank(_GAP)]
        laid_out.append(line[:-1] if width is None else fit(line[:-1], width))
    return laid_out


def _fitted(natural: dict[Column, int], width: int) -> dict[Column, int]:
    least = {column: min(size, column.least or size) for column, size in natural.items()}
    sizes = {column: column.least if column.fills else size for column, size in least.items()}

    def spare() -> int:
        return width - sum(sizes.values()) - _GAP * (len(sizes) - 1)

    for column in sorted(sizes, key=lambda column: -column.expendable):
        if column.expendable and spare() < 0:
            del sizes[column]
    for column in sizes:
        if not column.fills:
            wanted = min(natural[column], column.most) - sizes[column]
            sizes[column] += max(0, min(wanted, spare() * 2 // 3 + 1, spare()))
    for column in sizes:
        if column.fills:
            sizes[column] = max(1, sizes[column] + spare())
    return sizes


def _source(row: Row, _now: int) -> Line:
    return [Span("harness", "info")] if row.source == "harness" else []


def _flag(row: Row) -> list[Span]:
    return [Span("▲ ", "warn")] if row.warnings else []


def _evidence(row: RouteRow, now: int) -> Line:
    attested = Span("attested", "info") if row.attested_by else None
    if row.state == "qualified" and row.expires_at and row.issued_at:
        left = row.expires_at - now
        filled, rest = figures.bar(left / max(1, row.expires_at - row.issued_at))
        time_left = [Span(filled, "ok"), Span(f"{rest} {figures.remaining(left)}", "dim")]
        return [*time_left, blank(1), attested] if attested else time_left
    said = {"unprobed": "not probed", "probing": "probing…"}.get(row.state, row.state)
    if row.state in ("failed", "text-only") and row.reason:
        said = marks.words(row.reason)
    return joined([span(said, marks.route_mark(row).tone), attested], " ")


def _pools(row: RouteRow, _now: int) -> Line:
    return [span(" ".join(pool[:3] for pool in row.pools) or "reserve", "dim")]


def run_label(row: RunRow) -> str:
    return row.intent or row.excerpt or row.id


def _run_name(row: RunRow, _now: int) -> Line:
    branch = Span(f"{'  ' * min(row.depth - 1, 6)}└ " if row.depth else "", "dim")
    name = span(run_label(row), "strong" if row.status in ACTIVE else "plain")
    return [marks.STATUS[row.status], blank(1), branch, name]


def activity(row: RunRow, _now: int = 0) -> Line:
    tone = marks.STATUS[row.status].tone
    todos = Span(f"{row.todos_done}/{row.todos_total} " if row.todos_total else "", "dim")
    if row.tool and row.status in ("working", "quiet"):
        quiet = Span("quiet in " if row.status == "quiet" else "", "dim")
        doing = [quiet, span(row.tool, "info"), span(f" {row.tool_target or ''}", "dim")]
    elif row.reason and row.status in ("failed", "partial", "unknown", "waiting"):
        doing = [Span(row.status, tone), span(f" {marks.words(row.reason)}", "dim")]
    else:
        doing = [Span(row.status, "dim" if row.status == "done" else tone)]
    return [*_flag(row), todos, *doing]


def _run_time(row: RunRow, now: int) -> Line:
    since = row.started_at or row.created_at
    if row.status in ("working", "quiet", "queued") and since:
        return [Span(figures.elapsed(now - since), "plain")]
    return [Span(figures.moment(row.finished_at or row.heard_at or since, now), "dim")]


def verdicts(row: ReviewRow, _now: int = 0) -> Line:
    steps = [marks.declared(cycle) for cycle in row.cycles]
    tone = marks.STATUS[row.status].tone
    if row.stop not in (None, "VERIFIED", "NEEDS_CLARIFICATION", "VERDICT_UNREADABLE"):
        steps.append(span(marks.words(row.stop), tone))
    elif row.stop is None and row.status not in ACTIVE:
        steps.append(Span("ending unknown" if row.status == "unknown" else row.status, tone))
    elif row.stop is None and (not row.cycles or row.cycles[-1].decision):
        steps.append(Span("revising" if row.cycles else "finding a reviewer", "accent"))
    return [*_flag(row), *joined(steps, " ▸ ")]


def _workflow_state(row: WorkflowRow, _now: int) -> Line:
    said = row.outcome or (row.state if row.state == "superseded" else None)
    said = said or ("active" if row.status in ACTIVE else f"{row.state}, {row.status}")
    return [
        *_flag(row),
        span(said, marks.STATUS[row.status].tone),
        span(f"  {row.excerpt or ''}", "dim"),
    ]


def _named(name: Callable[[Any], str | None]) -> Callable[[Any, int], Line]:
    return lambda row, _now: [marks.STATUS[row.status], blank(1), span(name(row))]


def _dim(value: Callable[[Any], object]) -> Callable[[Any, int], Line]:
    return lambda row, _now: [span(value(row), "dim")]


_SOURCE = Column("SOURCE", _source)
ID_COLUMN = Column("ID", _dim(lambda row: row.id))
COLUMNS: dict[Kind, tuple[Column, ...]] = {
    "routes": (
        Column("  ROUTE", lambda row, _: [marks.route_mark(row), blank(1), span(row.id)], least=12),
        _SOURCE,
        Column("PROVIDER", _dim(lambda row: row.provider or "unknown"), least=6, expendable=1),
        Column("BACKEND", _dim(lambda row: row.backend), expendable=5),
        Column("MODEL", _dim(lambda row: row.model), expendable=4),
        Column("EFFORT", _dim(lambda row: row.effort), expendable=3),
        Column("POOLS", _pools, expendable=2),
        Column("EVIDENCE", _evidence, least=16, fills=True),
        Column("OWNER", _dim(lambda row: row.owner), expendable=6),
    ),
    "runs": (
        Column("  INTENT", _run_name, least=16, most=44),
        _SOURCE,
        Column(
            "ROUTE",
            _dim(lambda row: row.route or row.model or row.backend),
            least=8,
            most=20,
            expendable=1,
        ),
        Column("STATUS", activity, least=14, fills=True),
        Column("TOKENS", _dim(lambda row: figures.tokens(row.usage)), fixed=5, expendable=2),
        Column("COST", _dim(lambda row: figures.cost(row.usage)), fixed=6, expendable=3),
        Column("WHEN", _run_time, fixed=6),
    ),
    "reviews": (
        Column(
            "  SUBJECT", _named(lambda row: row.intent or row.subject or row.id), least=10, most=32
        ),
        _SOURCE,
        Column("VERDICTS", verdicts, least=18, fills=True),
        Column("", lambda row, _: [marks.independence(row)] if row.cycles else []),
        Column(
            "WHEN",
            lambda row, now: [Span(figures.moment(row.created_at, now), "dim")],
            fixed=6,
            expendable=1,
        ),
    ),
    "workflows": (
        Column("  WORKFLOW", _named(lambda row: row.id)),
        _SOURCE,
        Column("PATTERN", _dim(lambda row: row.pattern), expendable=1),
        Column("", _dim(lambda row: row.version and f"v{row.version}")),
        Column("", _dim(lambda row: figures.plural(row.stages, "stage")), expendable=2),
        Column("STATE", _workflow_state, least=10, fills=True),
    ),
}
