"""Reads a harness child's answer for the engine, which cannot import the harness's reader."""

from collections.abc import Mapping

from routedeck.core.base.errors import BadInput
from routedeck.core.base.fixes import Fix
from routedeck.core.config.settings import HarnessSettings
from routedeck.core.model.external import ExternalAnswer


def read_answer(env: Mapping[str, str], places: HarnessSettings, key: str) -> ExternalAnswer:
    from routedeck.core.views.rows import RunRow
    from routedeck.tui.services.context import ReadOnlyContext

    harness = ReadOnlyContext(env).harness(places)
    harness.read_to_end(None)
    harness.read_tokens(harness.named(key))
    match [row for row in harness.named(key) if row.key == key]:
        case [RunRow() as row]:
            return harness.answer(row)
    raise BadInput("UNKNOWN_ID", "The harness no longer has that run.", Fix("runs"))
