"""Words events, and makes the escape sequences of a terminal notification."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple

from routedeck.core.model.events import Event, Outcome
from routedeck.core.text.terminal_safe import terminal_safe
from routedeck.tui.display.layout.text import Line, Span, span

Method = Literal["auto", "osc777", "osc9", "osc99", "bell", "off"]
_MAX_CHARACTERS = 200
OUTCOMES: dict[Outcome, tuple[Span, str]] = {
    "waiting": (Span("!", "warn"), "waiting"),
    "ready": (Span("✓", "ok"), "ready to land"),
    "failed": (Span("✗", "bad"), "failed"),
    "limited": (Span("!", "warn"), "at a limit"),
    "done": (Span("✓", "dim"), "done"),
}
"""Each one's mark and words, the most urgent first."""


class HostEvent(NamedTuple):
    host: str | None
    event: Event

    @property
    def summary(self) -> str:
        return f"{self.host}: {self.event.summary}" if self.host else self.event.summary


def counts(events: Sequence[HostEvent]) -> list[Span]:
    found = Counter(one.event.outcome for one in events)
    return [
        Span(f"{found[outcome]:,} {words}", mark.tone)
        for outcome, (mark, words) in OUTCOMES.items()
        if found[outcome]
    ]


def event_line(one: HostEvent) -> Line:
    mark, _ = OUTCOMES[one.event.outcome]
    return [mark, span(f" {one.summary}"), span(f"  {one.event.text or ''}".rstrip(), "dim")]


def notification(events: Sequence[HostEvent], method: Method, env: Mapping[str, str]) -> str:
    """Return what to write to the terminal: one notification for all the events, and a bell.

    Like the `notify` command by default, it holds no prompt text, since a locked screen shows it.
    """
    if method == "off":
        return ""
    said = ", ".join(part.text for part in counts(events)) if events[1:] else events[0].summary
    # A semicolon would start another field.
    said = terminal_safe(said, one_line=True).replace(";", ",")[:_MAX_CHARACTERS]
    in_tmux = "TMUX" in env or env.get("TERM", "").startswith("tmux")
    match _method_for(env, in_tmux=in_tmux) if method == "auto" else method:
        case "osc777":
            sequence = f"\x1b]777;notify;routedeck;{said}\x1b\\"
        case "osc9":
            sequence = f"\x1b]9;routedeck: {said}\x1b\\"
        case "osc99":
            sequence = f"\x1b]99;;routedeck: {said}\x1b\\"
        case _:
            return "\a"
    if in_tmux:
        # tmux passes this on only with `allow-passthrough`, and the bell by default.
        sequence = "\x1bPtmux;" + sequence.replace("\x1b", "\x1b\x1b") + "\x1b\\"
    return f"{sequence}\a"


def _method_for(env: Mapping[str, str], *, in_tmux: bool) -> Method:
    """Only one sequence is sent, since some terminals take several and would show each."""
    term = env.get("TERM", "")
    if term in ("linux", "dumb") or (term.startswith("screen") and not in_tmux):
        return "bell"
    if "kitty" in term or "KITTY_WINDOW_ID" in env:
        return "osc99"
    # Unlike TERM_PROGRAM, LC_TERMINAL lasts through tmux and most ssh logins.
    if env.get("LC_TERMINAL") == "iTerm2" or env.get("TERM_PROGRAM") == "iTerm.app":
        return "osc9"
    return "osc777"
