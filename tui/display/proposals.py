"""What a child asks to do, shown whole."""

from routedeck.core.views.rows import RequestRow
from routedeck.tui.display import figures
from routedeck.tui.display.text import Line, Paragraph, Span, Tone, joined, paragraphs, span

_DIFF: dict[str, Tone] = {"+": "ok", "-": "bad", "@": "info"}
_WANTS = {
    "clarification": "has a question",
    "reconcile": "was cut off while it could write",
    "gate": "waits for your go-ahead",
    "retry": "waits for your decision",
    "edit": "wants to change files",
    "command": "wants to run a command",
}


def heading(row: RequestRow) -> Line:
    wants = _WANTS.get(row.kind, f"wants to use {row.tool or 'a tool'}")
    who = span(f"{row.intent or row.requested_by} {wants}", "strong")
    return joined(
        [who, span(row.route, "dim"), span(row.cwd and figures.short_path(row.cwd), "dim")]
    )


def how_to_answer(row: RequestRow) -> str:
    if row.kind == "clarification":
        return f'routedeck answer {row.requested_by} "…"'
    if row.kind == "reconcile":
        return f"routedeck reconcile {row.requested_by}"
    return f"routedeck approve {row.id}, or routedeck deny {row.id}"


def proposal(row: RequestRow) -> list[Paragraph]:
    if row.kind != "edit":
        lead = Span("$ " if row.kind == "command" else "", "accent")
        return paragraphs(row.detail or "", "strong", [lead])
    return diff_lines(row.detail or "")


def diff_lines(diff: str) -> list[Paragraph]:
    lines = diff.removesuffix("\n").split("\n")
    return [shown for line in lines for shown in paragraphs(line, _DIFF.get(line[:1], "dim"))]
