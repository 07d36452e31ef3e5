"""The role library, a line for each role."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from routedeck.tui.display.layout.text import Paragraph, joined, span


def describe_roles(listed: Sequence[Mapping[str, Any]]) -> Iterator[Paragraph]:
    width = max(len(role["id"]) for role in listed) + 2
    for role in listed:
        extras = (span(role.get(name), "dim") for name in ("backend", "permission", "file"))
        summary = span(role["error"], "bad") if "error" in role else span(role["description"])
        yield Paragraph(joined([summary, *extras]), [span(role["id"].ljust(width), "strong")])
