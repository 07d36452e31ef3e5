"""Answers a repeated `read` with only what differs from the text that the model already has."""

from collections.abc import Iterator

from routedeck.bridges.common.unified_diff import PatienceMatcher
from routedeck.bridges.tools.files import Read

_CONTEXT = 3
_HOW_TO_GET_ALL = "Repeat the call to get all of it."


class ReadCache:
    """For a conversation that keeps every result. Not for agents, which may compact theirs."""

    def __init__(self) -> None:
        self._whole: dict[Read, str] = {}
        self._abridged: dict[Read, str] = {}

    def begin_turn(self) -> None:
        self._abridged.clear()

    def clear(self) -> None:
        """For when the conversation has lost results."""
        self._whole.clear()

    def answer(self, call: Read, text: str) -> str:
        # A model that repeats the call may have lost the text: some servers drop old messages.
        repeated = self._abridged.pop(call, None) == text
        if call in self._whole and not repeated:
            short = _abridged(self._whole[call], text, call.offset)
            if len(short) < len(text) / 2:
                self._abridged[call] = text
                return short
        self._whole[call] = text
        return text


def _abridged(before: str, after: str, first: int) -> str:
    if before == after:
        return f"[Unchanged since this call last gave the whole text. {_HOW_TO_GET_ALL}]"
    heading = f"[Changed since this call last gave the whole text. {_HOW_TO_GET_ALL}]"
    return "\n".join([heading, *_changed_lines(before.split("\n"), after.split("\n"), first)])


def _changed_lines(old: list[str], new: list[str], first: int) -> Iterator[str]:
    """The lines of `new`, with unchanged stretches replaced by their line numbers in `old`."""
    shown_to = 0
    for was, at, size in PatienceMatcher(_texts(old), _texts(new)).get_matching_blocks():
        start = at + (_CONTEXT if was or at else 0)
        is_last = (was + size, at + size) == (len(old), len(new))
        end = at + size - (0 if is_last else _CONTEXT)
        # Always show the note that says where the next page begins.
        end = min(end, len(new) - new[-1].startswith("["))
        if end - start > _CONTEXT:
            yield from new[shown_to:start]
            now, then = (f"{first + start + by}-{first + end - 1 + by}" for by in (0, was - at))
            yield f"[Lines {now} are {'the same' if now == then else f'its lines {then}'}.]"
            shown_to = end
    yield from new[shown_to:]


def _texts(lines: list[str]) -> list[str]:
    """Strips the line numbers. The tab stays, so that no line can imitate a note."""
    return [line.lstrip("0123456789") for line in lines]
