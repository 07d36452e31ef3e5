"""Finds the record that an id names, among ours first and then the harness's."""

from contextlib import suppress

from routedeck.core.base.errors import BadInput, Refusal
from routedeck.core.config.settings import HarnessSettings
from routedeck.core.views.rows import ReviewRow, Row, RunRow
from routedeck.core.views.views import Views
from routedeck.tui.services.context import ReadOnlyContext
from routedeck.tui.terminal import output, progress


class TypedId(str):
    """An id from the command line, which may be only the start of one."""

    __slots__ = ()


class TypedIdOrRoute(TypedId):
    __slots__ = ()


def with_full_ids(context: ReadOnlyContext, value: object, owner: str | None) -> object:
    """Completes the ids in a command's argument, so that it acts on and prints whole ones."""
    if isinstance(value, list):
        return [with_full_ids(context, item, owner) for item in value]
    if not isinstance(value, TypedId):
        return value
    name, or_route = str(value), isinstance(value, TypedIdOrRoute)
    context.views.version()
    is_ours = context.journal.type_of(name) or (or_route and _find_local(context, name))
    if is_ours and owner is None:
        return name
    return with_harness(context, tokens=False).full_id(name, owner, or_route=or_route)


def with_harness(context: ReadOnlyContext, *, tokens: bool = True, anew: bool = False) -> Views:
    """Without `tokens`, finished assignments lack them until `read_tokens` is called."""
    views = context.views
    if is_new := anew or "harness" not in views.external:
        try:
            places = context.harness_places()
        except BadInput as problem:
            # The record stays readable while the config is being fixed.
            output.print_problem(problem)
            places = HarnessSettings()
        views.add_source(context.harness(places))
    with progress.showing(lambda: "Reading the harness's files"):
        if is_new:
            views.external["harness"].read_to_end(context.cache_folder())
        views.external["harness"].read_tokens(None if tokens else ())
    return views


def find(context: ReadOnlyContext, name: str, owner: str | None) -> Row:
    if owner is None and (row := _find_local(context, name)):
        return row
    views = with_harness(context, tokens=False)
    row = views.find(name, owner)
    runs = views.export_rows(row)[0] if isinstance(row, RunRow | ReviewRow) else []
    views.external["harness"].read_tokens(runs)
    return views.find(name, owner)


def harness_row(context: ReadOnlyContext, name: str, owner: str | None = None) -> Row | None:
    """The harness's row with this id. None if the id is ours, or nobody's."""
    if owner is None and (
        _find_local(context, name) or not with_harness(context, tokens=False).find_external(name)
    ):
        return None
    return (with_harness(context, tokens=False) if owner else context.views).find(name, owner)


def refuse_harness_ids(context: ReadOnlyContext, *names: str) -> None:
    """Refuses an action on the harness's work. The engine reports ids that are unknown."""
    for name in names:
        if not _find_local(context, name) and with_harness(context, tokens=False).find_external(
            name
        ):
            raise Refusal(
                "VIEW_ONLY",
                f'"{name}" was started in DeepSeek Harness, so routedeck cannot change it.',
                "Act on it in the harness. Here you can `show` it, `wait` for it and `review` it.",
            )


def _find_local(context: ReadOnlyContext, name: str) -> Row | None:
    if row := context.views.find_local(name):
        return row
    with suppress(BadInput):  # reported when the harness's places are read
        context.load_routes()
    return context.views.find_local(name)
