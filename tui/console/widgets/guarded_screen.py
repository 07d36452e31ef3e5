"""A screen whose keys decide something, and so count only once it could have been read."""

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
    """The first is the one that is shown."""
    does: str
    act: Callable[[], object]

    @property
    def shown(self) -> str:
        return "enter" if self.keys[0] == "enter" else spelled(self.keys[0])


class GuardedScreen(ModalScreen[None]):
    """Offers open after a pause without typing, so no burst, held key or sentence takes one."""

    _offers: Sequence[GuardedKey] = ()
    _open_since: float | None = None
    _pause: Timer | None = None

    def offer(self, offers: Sequence[GuardedKey]) -> None:
        self._offers, self._open_since = offers, None
        if self._pause:
            self._pause.stop()
        self._pause = self.set_timer(_PAUSE_SECONDS, self._open)
        self.show_offers([])

    def show_offers(self, hints: Sequence[Button]) -> None:
        raise NotImplementedError

    def offer_for(self, event: events.Key) -> GuardedKey | None:
        names = {event.key, as_written(event.key, event.character)}
        return next((one for one in self._offers if names.intersection(one.keys)), None)

    def on_key(self, event: events.Key) -> None:
        if offer := self.offer_for(event):
            event.stop()
        if offer and self._open_since and event.time > self._open_since:
            self._take(offer)
        elif offer or event.is_printable:
            self.offer(self._offers)

    def _open(self) -> None:
        # By the clock of events: a key may have waited in a queue since before now.
        self._open_since = Message().time
        self.show_offers(
            [key_hint(one.shown, one.does, partial(self._take, one)) for one in self._offers]
        )

    def _take(self, offer: GuardedKey) -> None:
        self.offer(())
        offer.act()
