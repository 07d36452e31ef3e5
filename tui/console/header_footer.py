"""Builds the header's summary and the footer's key hints."""

from collections.abc import Iterable, Sequence
from functools import partial

from routedeck.core.views.rows import RouteRow
from routedeck.core.views.source import ExternalSource, Summary
from routedeck.tui.console.host import ConsoleHost
from routedeck.tui.console.state import keys
from routedeck.tui.console.widgets.bars import Button, Sides, key_hint
from routedeck.tui.display.layout import formats, glyphs
from routedeck.tui.display.layout.text import Line, Span, joined

_OFTEN = [
    "mend",
    "race",
    "diff",
    "fix",
    "dismiss",
    "land",
    "apply",
    "discard",
    "undo",
    "review",
    "send",
    "resume",
    "launch",
    "edit",
]
_OFTEN += ["cancel", "probe"]
_ABOUT_ROUTES = ["scores", "probe_all", "attest", "setup", "configure"]
_SELDOM = ["complete", "fork", "attach", "revoke", "forget", "export", "handover"]
_IN_A_LIST = ["go_to", "versions", "filter", "follow", "search", "copy", "zoom", "timeline"]
_IN_A_LIST += ["usage"]
_IN_THE_DETAIL = ["follow", "filter", "fold", "copy", "go_to", "versions", "markdown"]


def header(
    console: ConsoleHost, summary: Summary, identity: tuple[Line, Line], bad_files: Iterable[str]
) -> Sides:
    mode, place = identity
    broken = joined([Span(f"✗ {name} has an error", "bad") for name in bad_files])
    left = [
        Button([Span("routedeck", "strong")]),
        Button(_needs_you(summary), partial(console.run_named_action, "inbox")),
        Button(mode),
        Button(broken, partial(console.run_named_action, "routes")),
        Button(_counts(summary)),
        Button(_spending(summary), partial(console.run_named_action, "usage")),
        Button(place),
    ]
    right = [Button(_source_state(source)) for source in console.views.external.values()]
    if hosts := console.hosts.statuses:
        from routedeck.tui.display.hosts import hosts_in_short

        left.insert(4, Button(hosts_in_short(hosts), partial(console.run_named_action, "hosts")))
    return left, right


def footer(console: ConsoleHost, lines: int) -> list[Sides]:
    """Return the key hints, most useful first, since the last are dropped when space is short."""

    def hints(names: Sequence[str]) -> list[Button]:
        return [
            key_hint(key, console.label_of(action), partial(console.run_named_action, name))
            for name in names
            if (action := keys.ACTIONS[name]) in console.ACTIONS
            and (key := console.keymap.shown(name))
            and console.can(name)
        ]

    # Beside a run, these would seem to be about that run.
    routes = _ABOUT_ROUTES if isinstance(console.selected, RouteRow | None) else []
    if console.panes.detail.has_focus:
        names = [*_OFTEN, *_IN_THE_DETAIL, *routes, *_SELDOM]
    else:
        names = ["delegate", *_OFTEN, *routes, "open", *_SELDOM, *_IN_A_LIST]
    if getattr(console.selected, "limit", None):
        names = list(dict.fromkeys(["resume", "handover", *names]))
    names, always = ["back", "inbox", *names], hints(["menu", "help", "quit"])
    if lines == 1:
        return [(hints(names), always)]
    # Keys that act come first, so that none is dropped.
    acting = [name for name in names if keys.ACTIONS[name] in keys.ABOUT_A_ROW or name in routes]
    # The diff's key goes on the second line, since the first is often full.
    reading = [name for name in names if keys.ACTIONS[name] in keys.READING and name != "diff"]
    of_the_row = acting + reading
    others = [name for name in names if name not in of_the_row]
    return [(hints(of_the_row), []), (hints(others), always)]


def _counts(summary: Summary) -> Line:
    unfinished = summary.unfinished.copy()
    unfinished["working"] += unfinished.pop("quiet", 0)
    parts = [
        Span(f"{unfinished[status]} {status}", glyphs.STATUS[status].tone)
        for status in ("working", "queued", "lost")
        if unfinished[status] > 0
    ]
    return joined(parts)


def _needs_you(summary: Summary) -> Line:
    count = summary.needs_you
    text = f"{count} {'needs' if count == 1 else 'need'} you"
    return [Span(f"! {text}", "warn") if count else Span(text, "dim")]


def _spending(summary: Summary) -> Line:
    known = formats.dollars(summary.cost_usd) if summary.cost_usd else ""
    unknown = formats.plural(summary.unpriced, "unknown cost") if summary.unpriced else ""
    total = " + ".join(filter(None, (known, unknown)))
    return [Span(total, "plain"), Span(" in 24 h", "dim")] if total else []


def _source_state(source: ExternalSource) -> Line:
    state = Span("● live", "ok") if source.live else Span("○ files", "dim")
    return [Span(f"{source.name} ", "dim"), state] if source.found else []
