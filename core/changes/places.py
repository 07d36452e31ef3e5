"""Checks the file and line of a finding against the files that were reviewed."""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from routedeck.core.base.structs import replace
from routedeck.core.model.findings import Finding, split_place

_DIFF_PREFIX = re.compile(r"^[abciwo]/")
_PLACE_IN_TEXT = re.compile(r"(?<![\w./@+-])([\w./@+-]{1,300}+)`?(?::|#L|,? \(?lines? )(\d{1,9})")


@dataclass(frozen=True)
class Places:
    root: Path | None
    """The top of the files that the reviewer saw. None if it saw none."""
    original: Path
    """The top of the user's repository, of which `root` may be a copy."""
    cwd: Path
    """The user's folder in which the work was done."""
    changed: Sequence[str] = ()
    """The changed files, from the top."""

    def checked(self, finding: Finding) -> Finding:
        """The finding with a place that exists. One that does not is moved into the detail."""
        if not finding.file:
            for name, line in _PLACE_IN_TEXT.findall(finding.detail):
                if (file := self._find(name)) and self._has_line(file, int(line)):
                    return replace(finding, file=file, line=int(line))
            return finding
        file = self._find(finding.file)
        if file and (not finding.line or self._has_line(file, finding.line)):
            return replace(finding, file=file)
        return replace(finding, file=file, line=None, detail=f"{finding.place}: {finding.detail}")

    def rechecked(self, finding: Finding) -> Finding:
        """An earlier finding, without what the files no longer have of its place."""
        if not (finding.file and self._is_file(finding.file)):
            return replace(finding, file=None, line=None)
        exists = finding.line and self._has_line(finding.file, finding.line)
        return finding if exists else replace(finding, line=None)

    def _find(self, written: str) -> str | None:
        return next(filter(self._is_file, self._readings(split_place(written)[0])), None)

    def _readings(self, written: str) -> Iterator[str]:
        """Yields the paths from the top that this could mean, the likeliest first."""
        if self.root is None or "\0" in written:
            return
        if os.path.isabs(written):
            path = os.path.realpath(written)
            yield from (os.path.relpath(path, top.resolve()) for top in (self.root, self.original))
            return
        inside = os.path.relpath(self.cwd, self.original)
        names = [written, _DIFF_PREFIX.sub("", written.replace("\\", "/"))]
        paths = [os.path.normpath(Path(start, name)) for name in names for start in ("", inside)]
        yield from sorted(paths, key=lambda path: path not in self.changed)
        ending = f"/{os.path.normpath(written)}"
        if len(longer := [name for name in self.changed if name.endswith(ending)]) == 1:
            yield longer[0]

    def _is_file(self, name: str) -> bool:
        if self.root is None or Path(name).parts[:1] in (("..",), (".git",)):
            return False
        path = Path(os.path.realpath(self.root / name))
        return path.is_relative_to(self.root.resolve()) and os.path.isfile(path)

    def _has_line(self, name: str, line: int) -> bool:
        assert self.root
        try:
            with (self.root / name).open("rb") as file:
                return any(number == line for number, _ in enumerate(file, 1))
        except OSError:
            return False
