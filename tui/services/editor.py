"""Opens a file in the user's own editor."""

import os
import shlex
import subprocess
from pathlib import Path

from routedeck.core.base.errors import Problem
from routedeck.tui.services.attach import ignoring_ctrl_c

_NOT_FOUND = 127


def open_in_editor(file: Path) -> None:
    editor = os.environ.get("VISUAL") or os.environ.get("EDITOR") or "vi"
    # Through a shell, as git does it, since the variable may hold arguments.
    with ignoring_ctrl_c():
        status = subprocess.call(f"{editor} {shlex.quote(str(file))}", shell=True)
    if status:
        ending = "was not found" if status == _NOT_FOUND else f"ended with status {status}"
        raise Problem(
            "EDIT_FAILED", f"The editor ({editor}) {ending}.", "Check $VISUAL and $EDITOR."
        )
