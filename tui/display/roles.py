"""The role library, a line for each role."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from routedeck.tui.display.layout.text import Paragraph, joined, span


def describe_roles(listed: Sequence[Mapping[str, Any]]) -> Iterator[Paragraph]:
    width = max(len(role["id"]) for role in listed) + 2
    for role in listed:
        adds = (span(role.get(name), "dim") for name in ("backend", "permission", "file"))
        said = span(role["error"], "bad") if "error" in role else span(role["description"])
        yield Paragraph(joined([said, *adds]), [span(role["id"].ljust(width), "strong")])
