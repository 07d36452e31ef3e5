"""A screen whose keys decide something, and so count only once it could have been read."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

from textual import events
from textual.message import Message
from textual.screen import ModalScreen
from textual.timer import Timer

from routedeck.tui.console.widgets.bars import Button, key_hint

_PAUSE_SECONDS = 0.5


class Offer(NamedTuple):
    keys: tuple[str, ...]
    """The one that is shown, then one that no input method swallows."""
    does: str
    act: Callable[[], object]


class Deliberate(ModalScreen[None]):
    """Offers open after a pause without typing, so no burst, held key or sentence takes one."""

    _offers: Sequence[Offer] = ()
    _open_since: float | None = None
    _pause: Timer | None = None

    def offer(self, offers: Sequence[Offer]) -> None:
        self._offers, self._open_since = offers, None
        if self._pause:
            self._pause.stop()
        self._pause = self.set_timer(_PAUSE_SECONDS, self._open)
        self.show_offers([])

    def show_offers(self, hints: Sequence[Button]) -> None:
        raise NotImplementedError

    def on_key(self, event: events.Key) -> None:
        offer = next((one for one in self._offers if event.key in one.keys), None)
        if offer and self._open_since and event.time > self._open_since:
            event.stop()
            self._take(offer)
        elif offer or event.is_printable:
            self.offer(self._offers)

    def _open(self) -> None:
        # By the clock of events: a key may have waited in a queue since before now.
        self._open_since = Message().time
        self.show_offers(
            [key_hint(one.keys[0], one.does, partial(self._take, one)) for one in self._offers]
        )

    def _take(self, offer: Offer) -> None:
        self.offer(())
        offer.act()
