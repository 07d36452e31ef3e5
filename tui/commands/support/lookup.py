"""Finds the record that an id names, among ours first and then the harness's."""

from contextlib import suppress

from routedeck.core.base.errors import BadInput, Refusal
from routedeck.core.config.settings import HarnessPlaces
from routedeck.core.views.rows import Row
from routedeck.core.views.views import Views
from routedeck.tui.services.context import Monitor
from routedeck.tui.terminal import output, progress


def with_harness(seat: Monitor) -> Views:
    try:
        places = seat.harness_places()
    except BadInput as problem:
        # The record stays readable while the config is being mended.
        output.print_problem(problem)
        places = HarnessPlaces()
    seat.views.foreign = harness = seat.harness(places)
    with progress.showing(lambda: "Reading the harness's files"):
        harness.read_to_end(seat.cache_folder())
    return seat.views


def find(seat: Monitor, name: str, owner: str | None) -> Row:
    return (owner is None and _ours(seat, name)) or with_harness(seat).find(name, owner)


def refuse_harness_ids(seat: Monitor, *names: str) -> None:
    """For commands that act. Whoever gets the request reports an id that nobody has."""
    for name in names:
        if not _ours(seat, name) and with_harness(seat).find_foreign(name):
            raise Refusal(
                "VIEW_ONLY",
                f'"{name}" belongs to the harness, whose work is view-only here.',
                "Act on it in the harness. `routedeck show` prints it.",
            )


def _ours(seat: Monitor, name: str) -> Row | None:
    if row := seat.views.find_local(name):
        return row
    with suppress(BadInput):  # reported when the harness's places are read
        seat.load_routes()
    return seat.views.find_local(name)
