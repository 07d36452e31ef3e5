"""The text of empty panes, and the first steps for a new user."""

from collections.abc import Callable

from routedeck.core.config.catalog import RouteCatalog
from routedeck.core.views.rows import Kind
from routedeck.tui.display.layout import formats
from routedeck.tui.display.layout.text import GAP, Paragraph, Span, paragraphs, span

KeyOf = Callable[[str], str | None]
_WHEN_EMPTY: dict[Kind, tuple[str, str, str]] = {
    "routes": ("No routes.", "", ""),
    "runs": ("No runs yet.", "delegate", "delegates a task."),
    "reviews": ("No reviews.", "review", "starts one."),
    "workflows": ("No plans.", "new_plan", "records one."),
}


def when_empty(kind: Kind, key_of: KeyOf) -> Paragraph:
    fact, action, does = _WHEN_EMPTY[kind]
    key = action and key_of(action)
    return Paragraph([Span(fact, "dim"), span(f" {key} {does}" if key else "", "dim")])


def first_steps(
    catalog: RouteCatalog, config_path: str, key_of: Callable[[str], str]
) -> list[Paragraph]:
    if not catalog.routes:
        looked = f"Looked for {catalog.looked_for}." if catalog.discovered else ""
        return [
            *paragraphs("There is no route to a model yet.", "strong"),
            *(paragraphs(looked, "dim") if looked else []),
            GAP,
            _step("routedeck demo", "try everything on scripted agents, with no key", 20),
            _step(key_of("configure"), f"describe your own endpoint in {config_path}", 20),
            _step("export …_API_KEY", "or install an agent, then start routedeck again", 20),
        ]
    origin = "among your agents and API keys" if catalog.discovered else f"in {config_path}"
    found = f"Found {formats.plural(len(catalog.routes), 'route')} {origin}: "
    warnings = dict.fromkeys(filter(None, map(catalog.settings_warning, catalog.routes.values())))
    return [
        Paragraph([span(found, "strong"), span(", ".join(catalog.routes))]),
        *paragraphs(" ".join(["Nothing is sent to a model until you ask.", *warnings]), "dim"),
        GAP,
        _step(key_of("probe_all"), "probe every route, to see which really work"),
        _step(key_of("delegate"), "delegate a task; the agent is read-only unless you allow more"),
        _step(key_of("review"), "have another provider review the result"),
        _step(key_of("setup"), "check the set-up"),
    ]


def _step(do: str, to: str, width: int = 0) -> Paragraph:
    return Paragraph([span(to)], [span(f"  {do}  ".ljust(width), "accent")])
