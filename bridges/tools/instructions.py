"""Gives a child the project's AGENTS.md or CLAUDE.md, where its agent would not load them."""

from collections.abc import Container, Sequence
from pathlib import Path

from routedeck.bridges.tools.folder_access import private_home
from routedeck.core.changes.guidelines import INSTRUCTION_NAMES, hiding, instruction_files, on_disk
from routedeck.core.model.backend import SessionSpec
from routedeck.core.text.terminal_safe import encodable

_MAX_BYTES = 100_000


def project_instructions(
    spec: SessionSpec, names: Sequence[str] = INSTRUCTION_NAMES, loaded: Container[str] = ()
) -> str:
    """The text for each folder from the top of the repository down to the child's. Blocks.

    A folder's file is the first of `names` that it has. `loaded` has the names or full paths of
    those that the agent reads itself.
    """
    if spec.tools == frozenset() or not spec.project_instructions:
        return ""
    cwd = spec.cwd.resolve()
    root = _project_root(cwd, Path(spec.env.get("HOME", "/")).resolve())
    hidden = [*spec.unreadable, *filter(None, [private_home(spec)])]
    inside = cwd.relative_to(root)
    sections, room = [], _MAX_BYTES
    seen: set[bytes] = set()
    for folder in (*reversed(inside.parents), inside):
        files = instruction_files(hiding(on_disk(root), root, hidden), folder, names)
        for position, (name, data) in enumerate(files):
            if not data or b"\0" in data or data in seen:
                continue
            seen.add(data)
            by_name = position == 0 and str(Path(name).relative_to(folder)) in loaded
            if by_name or str(root / name) in loaded:
                continue
            text = data[:room].decode(errors="replace").strip()
            rest = "" if len(data) <= room else "\n[Cut here. Read the file for the rest.]"
            room = max(room - len(data), 0)
            source = encodable(str(root / name))
            sections.append(f"The project's instructions, from {source}:\n\n{text}{rest}")
    return "\n\n".join(sections)


def _project_root(cwd: Path, home: Path) -> Path:
    """A repository of dotfiles is not the project of every folder in the home."""
    places = (place for place in (cwd, *cwd.parents) if not home.is_relative_to(place))
    return next((place for place in places if (place / ".git").exists()), cwd)
