"""A screen whose keys decide something, and so work only after there was time to read it."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

from textual import events
from textual.message import Message
from textual.screen import ModalScreen
from textual.timer import Timer

from routedeck.tui.console.state.keys import as_written, spelled
from routedeck.tui.console.widgets.bars import Button, key_hint

_PAUSE_SECONDS = 0.5


class GuardedKey(NamedTuple):
    keys: tuple[str, ...]
    """The first is shown."""
    does: str
    act: Callable[[], object]

    @property
    def shown(self) -> str:
        return "enter" if self.keys[0] == "enter" else spelled(self.keys[0])


class GuardedScreen(ModalScreen[None]):
    """Enables its keys after a pause in typing, so that stray typing decides nothing."""

    _offers: Sequence[GuardedKey] = ()
    _enabled_at: float | None = None
    _pause: Timer | None = None

    def offer(self, offers: Sequence[GuardedKey]) -> None:
        self._offers, self._enabled_at = offers, None
        if self._pause:
            self._pause.stop()
        self._pause = self.set_timer(_PAUSE_SECONDS, self._enable)
        self.show_offers([])

    def show_offers(self, hints: Sequence[Button]) -> None:
        raise NotImplementedError

    def guarded_key_for(self, event: events.Key) -> GuardedKey | None:
        names = {event.key, as_written(event.key, event.character)}
        return next((key for key in self._offers if names.intersection(key.keys)), None)

    def on_key(self, event: events.Key) -> None:
        if offer := self.guarded_key_for(event):
            event.stop()
        if offer and self._enabled_at and event.time > self._enabled_at:
            self._take(offer)
        elif offer or event.is_printable:
            self.offer(self._offers)

    def _enable(self) -> None:
        # Use the events' clock: a key typed earlier may still be in a queue.
        self._enabled_at = Message().time
        self.show_offers(
            [key_hint(key.shown, key.does, partial(self._take, key)) for key in self._offers]
        )

    def _take(self, offer: GuardedKey) -> None:
        self.offer(())
        offer.act()
