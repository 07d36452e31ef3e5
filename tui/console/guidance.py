"""What the console says where there is nothing to show yet."""

from functools import cache

from routedeck.core.config.catalog import Catalog
from routedeck.core.problems import Problem
from routedeck.core.views.views import Kind
from routedeck.tui.display import figures
from routedeck.tui.display.details import next_step
from routedeck.tui.display.text import GAP, Paragraph, Span, paragraphs, span

WHEN_EMPTY: dict[Kind, tuple[str, str]] = {
    "routes": ("No routes.", ""),
    "runs": ("No child has run.", "d delegates a task."),
    "reviews": ("No reviews.", "r starts one."),
    "workflows": ("No plans.", ""),
}


@cache
def when_empty(kind: Kind, *, can_act: bool) -> list[Paragraph]:
    fact, step = WHEN_EMPTY[kind]
    return paragraphs(f"{fact} {step}" if can_act else fact, "dim")


def problem_notes(problem: Problem) -> list[Paragraph]:
    return [*paragraphs(problem.message, "bad", [Span("✗ ", "bad")]), *next_step(problem.hint)]


def first_steps(catalog: Catalog, config_path: str) -> list[Paragraph]:
    if not catalog.routes:
        looked = f"Looked for {catalog.looked_for}." if catalog.discovered else ""
        return [
            *paragraphs("There is no route to a model yet.", "strong"),
            *(paragraphs(looked, "dim") if looked else []),
            GAP,
            _step("routedeck demo", "try everything on scripted agents, with no key"),
            _step("routedeck init", f"write {config_path}, to describe your own endpoint"),
            _step("export …_API_KEY", "or install an agent, then start routedeck again"),
        ]
    origin = "among your agents and API keys" if catalog.discovered else f"in {config_path}"
    found = f"Found {figures.plural(len(catalog.routes), 'route')} {origin}: "
    forewarnings = dict.fromkeys(filter(None, map(catalog.forewarning, catalog.routes.values())))
    return [
        Paragraph([span(found, "strong"), span(", ".join(catalog.routes))]),
        *paragraphs(" ".join(["Nothing is sent to a model until you ask.", *forewarnings]), "dim"),
        GAP,
        _step("P", "probe every route, to see which really work"),
        _step("d", "delegate a task; the child is read-only unless you allow more"),
        _step("r", "have another provider review the result"),
    ]


def _step(do: str, to: str) -> Paragraph:
    return Paragraph([span(to)], [Span(f"  {do}  ".ljust(20 if len(do) > 1 else 0), "accent")])
