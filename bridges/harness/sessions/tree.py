"""Arranges session rows into trees, with children directly below their parents."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from routedeck.core.model.records.status import ACTIVE
from routedeck.core.model.sort_key import sort_key, sort_key_under
from routedeck.core.views.rows import RunRow

_MAX_DEPTH = 32


def trees(rows: Sequence[RunRow]) -> Iterator[list[RunRow]]:
    """Yields each tree, root first. Every row appears once, even with missing or cyclic parents."""
    ids = {row.id for row in rows}
    children: defaultdict[str | None, list[RunRow]] = defaultdict(list)
    for row in rows:
        children[row.parent].append(row)
    placed: set[str] = set()
    for root in sorted(rows, key=lambda row: (row.parent in ids, row.created_at or 0, row.key)):
        if root.key in placed:
            continue
        placed.add(root.key)
        members = [(root, 0, 0)]
        for index, (row, depth, _) in enumerate(members):
            for child in children.pop(row.id, ()) if depth < _MAX_DEPTH else ():
                if child.key not in placed:
                    placed.add(child.key)
                    members.append((child, depth + 1, index))
        active = any(row.status in ACTIVE for row, _, _ in members)
        tree = [replace(root, place=sort_key(root.created_at, root.key, active=active))]
        for row, depth, parent in members[1:]:
            below = sort_key_under(tree[parent].place, row.created_at, row.key)
            tree.append(replace(row, place=below, depth=depth))
        yield tree
