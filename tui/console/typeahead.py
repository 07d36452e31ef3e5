"""Delivers each key only after the key before it has taken effect.

Textual routes a key when it arrives. In a burst, as over a slow link, that is before an earlier
Tab has moved the focus or an earlier `d` has opened its dialog.
"""

import asyncio
import contextlib
import math
from collections import deque
from collections.abc import Sequence

from textual import events
from textual.dom import DOMNode

from routedeck.tui.console.keyboard import KeyboardDriver
from routedeck.tui.console.styles import StyledApp

# Only for a widget that is removed before it answers.
_MAX_WAIT_SECONDS = 2
_BURST_GAP_SECONDS = 0.01
_PAUSE_AFTER_PASTE_SECONDS = 0.4
_PASTE_IGNORED = "Pasted text is ignored here. Paste it into a text box."


class TypeAheadApp(StyledApp, inherit_bindings=False):
    def __init__(self) -> None:
        super().__init__(driver_class=KeyboardDriver)
        self._ignored_at = -math.inf
        self._held: deque[events.Event] = deque()
        self._dropped = False
        self._waiting: asyncio.Task[None] | None = None

    async def on_event(self, event: events.Event) -> None:
        if not isinstance(event, events.Key | events.Paste) or event.is_forwarded:
            await super().on_event(event)
            return
        self._held.append(event)
        if not self._waiting:
            await self._deliver_next()

    def take_key(self, event: events.Key) -> bool:
        """Handle a key before any widget. Returns whether it was handled."""
        return False

    def keep_for_later(self, event: events.Event) -> bool:
        """Take a key or a paste that `deliver_first` will give back. Returns whether it did."""
        return False

    def deliver_first(self, kept: Sequence[events.Event]) -> None:
        self._held.extendleft(reversed(kept))
        if kept and not self._waiting:
            self._waiting = asyncio.create_task(self._wait_for_focus(self._key_target()))

    def drop_held_keys(self) -> None:
        """Discard the keys typed ahead, because their dialog has closed or never opened."""
        self._held.clear()
        self._dropped = True

    async def _deliver_next(self) -> None:
        self._waiting, self._dropped = None, False
        if self._held and self.screen_stack:
            target = self._key_target()
            event = self._held.popleft()
            kept = self.keep_for_later(event) or self._is_stray_text(event)
            if not (kept or (isinstance(event, events.Key) and self.take_key(event))):
                await super().on_event(event)
            self._waiting = asyncio.create_task(self._wait_for_focus(target))

    def _is_stray_text(self, event: events.Event) -> bool:
        """Whether it is a paste outside any text box, or text that follows one without a pause.

        A slow link can make typing look like a paste, and the rest of it must not act either.
        """
        if isinstance(event, events.Key):
            pause = event.time - self._ignored_at
            is_stray = bool(event.character) and pause < _PAUSE_AFTER_PASTE_SECONDS
        elif is_stray := not (self.focused and self.focused.check_consume_key("a", "a")):
            self.clear_notifications()
            self.notify(_PASTE_IGNORED, timeout=4)
        self._ignored_at = event.time if is_stray else -math.inf
        return is_stray

    async def _wait_for_focus(self, target: DOMNode) -> None:
        settled = None
        while target is not settled and self.screen_stack:
            # The key's own path, then the app again, for the focus change that an action queued.
            for node in [*target.ancestors_with_self, self]:
                await _drain(node)
            settled, target = target, self._key_target()
        # The rest of the burst may not have arrived when it was dropped.
        while self._dropped:
            self._held.clear()
            await asyncio.sleep(_BURST_GAP_SECONDS)
            self._dropped = bool(self._held)
        self.call_later(self._deliver_next)

    def _key_target(self) -> DOMNode:
        return (self.focused or self.screen) if self.screen_stack else self


async def _drain(node: DOMNode) -> None:
    reached = asyncio.Event()
    if node.call_later(reached.set):
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(_MAX_WAIT_SECONDS):
                await reached.wait()
