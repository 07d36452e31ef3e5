"""A proposed change to a file, as the operator sees it."""

import re
from difflib import unified_diff


def unified(path: str, before: str | None, after: str | None) -> str:
    """None stands for a file that does not exist."""
    source, target = ("/dev/null" if text is None else path for text in (before, after))
    lines = list(unified_diff(_lines(before), _lines(after), source, target))
    return "".join(
        line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n"
        for line in lines or [f"--- {source}\n", f"+++ {target}\n"]
    )


def _lines(text: str | None) -> list[str]:
    # Not `splitlines`, which also breaks at form feeds and the like.
    return re.findall(r"[^\n]*\n|[^\n]+", text or "")
