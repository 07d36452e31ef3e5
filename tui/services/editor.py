"""Opens a file in the user's own editor."""

import os
import shlex
import subprocess
from pathlib import Path

from routedeck.core.base.errors import Problem
from routedeck.tui.services.attach import ignoring_ctrl_c

_NOT_FOUND = 127
# These take FILE:LINE, after the given options. Other editors take +LINE, as vi does.
_FILE_AND_LINE: dict[str, tuple[str, ...]] = {
    **dict.fromkeys(("code", "code-insiders", "codium", "cursor", "windsurf"), ("--goto",)),
    **dict.fromkeys(("subl", "zed", "hx", "helix"), ()),
}


def open_in_editor(file: Path, line: int | None = None) -> None:
    editor = os.environ.get("VISUAL") or os.environ.get("EDITOR") or "vi"
    program = Path(editor.split(" -")[0].strip("'\" ")).stem
    place = [f"+{line}", str(file)] if line else [str(file)]
    if line and program in _FILE_AND_LINE:
        place = [*_FILE_AND_LINE[program], f"{file}:{line}"]
    # Through a shell, as git does it, since the variable may hold arguments.
    with ignoring_ctrl_c():
        status = subprocess.call(f"{editor} {shlex.join(place)}", shell=True)
    if status:
        ending = "was not found" if status == _NOT_FOUND else f"ended with status {status}"
        raise Problem(
            "EDIT_FAILED", f"The editor ({editor}) {ending}.", "Check $VISUAL and $EDITOR."
        )
