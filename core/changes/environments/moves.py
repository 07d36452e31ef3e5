"""Maps paths in the user's folders to the same paths in their copies."""

import os
import re
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from urllib.parse import quote

_NAME = r"[\w.+@%~-]"
# Excludes the tail of a longer path, but allows a flag such as -I or a URL scheme before it.
_START = rf"(?:(?<=://)|(?<=:///)|(?<=\s-[A-Za-z])|(?<=^-[A-Za-z])|(?<!{_NAME})(?<!/))"
_ABSOLUTE = re.compile(r"/[^\s'\":;,=]+")
# uv leaves these characters as they are in a URL, and pip encodes them.
_URL_SAFE = "/!$&'()*+,:;=@[]"

Escape = Callable[[str, str], str]
"""Takes a new path and the text before it on its line, and returns the escaped path."""


class Moves:
    def __init__(self, folders: Mapping[str, str]) -> None:
        self.folders = dict(folders)
        self._real: dict[Path, str] = {}

    def add(self, old: str | Path, new: str | Path) -> None:
        self.folders[str(old)] = str(new)

    def learn_spellings(self, text: str) -> None:
        """Adds each path in the text that reaches a moved folder through a symlink."""
        for found in {*_ABSOLUTE.findall(text), *text.split(":"), *text.splitlines()}:
            if not found.startswith("/") or "\0" in found:
                continue
            for folder in (*reversed(Path(found).parents), Path(found)):
                if folder not in self._real:
                    self._real[folder] = os.path.realpath(folder)
                if (new := self.path(self._real[folder])) != self._real[folder]:
                    if self.path(str(folder)) == str(folder):
                        self.add(folder, new)
                    break

    def path(self, path: str) -> str:
        """Maps an absolute path. One outside the moved folders is returned unchanged."""
        for old in sorted(self.folders, key=len, reverse=True):
            if path == old or path.startswith(old + "/"):
                return self.folders[old] + path[len(old) :]
        return path

    def text(self, text: str, escape: Escape = lambda path, _before: path) -> str:
        """Replaces every moved folder that the text names, as a path or in a file URL."""
        spellings = {
            spelling: new
            for old, new in self.folders.items()
            for spelling in (old, quote(os.fsencode(old)), quote(os.fsencode(old), _URL_SAFE))
            if spelling in text
        }
        if not spellings:
            return text

        def replace(match: re.Match[str]) -> str:
            before = text[text.rfind("\n", 0, match.start()) + 1 : match.start()]
            new = spellings[match[0]]
            if new == match[0]:
                return new
            return quote(os.fsencode(new)) if before.endswith("file://") else escape(new, before)

        return naming(spellings).sub(replace, text)


def naming(folders: Iterable[str]) -> re.Pattern[str]:
    """A pattern for the longest of these folders at the start of a path."""
    choices = "|".join(map(re.escape, sorted(folders, key=len, reverse=True)))
    return re.compile(rf"(?=/){_START}(?:{choices})(?!{_NAME})", re.MULTILINE)
