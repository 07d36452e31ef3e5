"""Reads the terminal, and tells pasted text from keys where the terminal does not mark it."""

import os
import re
import select
from codecs import getincrementaldecoder
from collections.abc import Sequence
from itertools import groupby, islice

from textual._xterm_parser import XTermParser
from textual.drivers.linux_driver import LinuxDriver
from textual.events import Key, Paste
from textual.message import Message

PASTE_VARIABLE = "ROUTEDECK_PASTE"
"""With the value `bracketed`, only what the terminal marks is a paste. For scripts that type."""
_ALL_KEYS_AS_CODES, _AMBIGUOUS_KEYS_AS_CODES = "\x1b[>25u", "\x1b[>1u"
_IDLE_SECONDS, _KEY_GAP_SECONDS, _PASTE_GAP_SECONDS = 0.1, 0.001, 0.1
_MOST_KEYS_AT_ONCE = 3
_TWO_LINES = re.compile(r"\S\s*?[\r\n]\s*\S")


def is_paste(burst: Sequence[Message]) -> bool:
    """Whether keys that arrived together are more than a hand types. A held key counts once."""
    keys = [event for event in burst if isinstance(event, Key)]
    # No text holds an arrow or a backspace: this is typing that a slow link held up.
    if any(key.character is None or key.key == "backspace" for key in keys):
        return False
    text = _text_of(keys)
    return any(islice(groupby(text), _MOST_KEYS_AT_ONCE, None)) or bool(_TWO_LINES.search(text))


def _text_of(burst: Sequence[Message]) -> str:
    return "".join(event.character or "" for event in burst if isinstance(event, Key))


class KeyboardDriver(LinuxDriver):
    def write(self, data: str) -> None:
        # Textual asks for text as escape codes too, and then cannot read a code of more than 32
        # characters, which is how an input method's phrase comes.
        super().write(_AMBIGUOUS_KEYS_AS_CODES if data == _ALL_KEYS_AS_CODES else data)

    def run_input_thread(self) -> None:
        parser, decode = XTermParser(), getincrementaldecoder("utf-8")("replace").decode
        detects = os.environ.get(PASTE_VARIABLE) != "bracketed"

        def read(seconds: float) -> list[Message]:
            ready = select.select([self.fileno], [], [], seconds)[0]
            text = decode(os.read(self.fileno, 65536)) if ready else ""
            return [*(parser.feed(text) if text else ()), *parser.tick()]

        def read_keys(seconds: float, burst: list[Message]) -> bool:
            burst += (more := read(seconds))
            return any(isinstance(event, Key) for event in more)

        while not self.exit_event.is_set():
            burst: list[Message] = []
            has_keys = read_keys(_IDLE_SECONDS, burst)
            while detects and has_keys and not is_paste(burst):
                has_keys = read_keys(_KEY_GAP_SECONDS, burst)
            if detects and has_keys:
                # A long paste comes in pieces, of which the last may be a lone line break.
                while read_keys(_PASTE_GAP_SECONDS, burst):
                    pass
                others = [event for event in burst if not isinstance(event, Key)]
                burst = [*others, Paste(_text_of(burst))]
            for event in burst:
                self.process_message(event)
