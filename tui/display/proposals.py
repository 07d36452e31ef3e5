"""What a child asks to do, shown whole."""

from routedeck.core.views.rows import RequestRow
from routedeck.tui.display import figures
from routedeck.tui.display.text import Line, Paragraph, Span, Tone, joined, paragraphs, span

_DIFF: dict[str, Tone] = {"+": "ok", "-": "bad", "@": "info"}
_WANTS = {"edit": "wants to change files", "command": "wants to run a command"}


def heading(row: RequestRow) -> Line:
    wants = _WANTS.get(row.kind, f"wants to use {row.tool or 'a tool'}")
    who = span(f"{row.intent or row.requested_by} {wants}", "strong")
    return joined(
        [who, span(row.route, "dim"), span(row.cwd and figures.short_path(row.cwd), "dim")]
    )


def proposal(row: RequestRow) -> list[Paragraph]:
    if row.kind != "edit":
        lead = Span("$ " if row.kind == "command" else "", "accent")
        return paragraphs(row.detail or "", "strong", [lead])
    lines = (row.detail or "").removesuffix("\n").split("\n")
    return [shown for line in lines for shown in paragraphs(line, _DIFF.get(line[:1], "dim"))]
