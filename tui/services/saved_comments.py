"""Keeps line comments until they are sent, beside the run's changes, which `forget` deletes."""

from collections.abc import Sequence

import msgspec

from routedeck.core.base.files import replace_file
from routedeck.core.base.home import Home
from routedeck.core.rules.line_comments import LineComment


class SavedComments:
    def __init__(self, home: Home, thread: str) -> None:
        self._home, self._file = home, home.changes_folder(thread) / "comments.json"

    def read(self) -> list[LineComment]:
        try:
            return msgspec.json.decode(self._file.read_bytes(), type=list[LineComment])
        except (OSError, msgspec.DecodeError):
            return []

    def change(self, *, drop: Sequence[LineComment] = (), add: Sequence[LineComment] = ()) -> None:
        """Reads them anew first, since another console may have added some."""
        comments = [*(comment for comment in self.read() if comment not in drop), *add]
        try:
            if comments:
                self._file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
                replace_file(self._file, msgspec.json.encode(comments))
            else:
                self._file.unlink(missing_ok=True)
        except OSError as error:
            raise self._home.unwritable(error) from None
