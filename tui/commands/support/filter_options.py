"""The options that narrow `runs`."""

import os
import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, datetime, time
from typing import Annotated, Any

from typer import Option

from routedeck.core.base.clock import HOUR_MS, now
from routedeck.core.base.errors import BadInput
from routedeck.core.model.tasks import DataClass
from routedeck.core.views.query import Query
from routedeck.tui.commands.support.options import id_option, utf8
from routedeck.tui.services.context import absolute

_UNITS = {"s": 1000, "m": 60_000, "h": HOUR_MS, "d": 24 * HOUR_MS, "w": 7 * 24 * HOUR_MS}


def _only(text: str, metavar: str) -> Any:
    return Option(help=text, metavar=metavar, parser=utf8, rich_help_panel="Filters")


@dataclass(frozen=True)
class FilterOptions:
    folder: Annotated[str | None, _only("Runs that worked in or below it.", "PATH")] = None
    file: Annotated[str | None, _only("Runs that changed it, read it or got its diff.", "PATH")] = (
        None
    )
    since: Annotated[
        str | None, _only("A date, an ISO 8601 time, or an age such as 2h.", "TIME")
    ] = None
    until: Annotated[str | None, _only("The same; a date includes its day.", "TIME")] = None
    route: Annotated[
        str | None, id_option("route", "Runs sent to this route or model.", "Filters")
    ] = None
    data_class: Annotated[
        DataClass | None, Option(help="Our own runs of this class.", rich_help_panel="Filters")
    ] = None

    def query(self, text: str) -> Query:
        """Return the typed filter with these options as further terms."""
        return Query.of(text)._replace(
            folder=_path(self.folder),
            file=_path(self.file),
            since=_moment(self.since, time.min),
            until=_moment(self.until, time.max),
            route=self.route,
            data_class=self.data_class,
        )


def _path(typed: str | None) -> str | None:
    return None if typed is None else os.path.realpath(absolute(typed))


def _moment(typed: str | None, of_a_day: time) -> int | None:
    if typed is None:
        return None
    if ago := re.fullmatch(r"(\d{1,9})([smhdw])", typed):
        return now() - int(ago[1]) * _UNITS[ago[2]]
    with suppress(ValueError):
        return int(datetime.combine(date.fromisoformat(typed), of_a_day).timestamp() * 1000)
    with suppress(ValueError):
        return int(datetime.fromisoformat(typed).timestamp() * 1000)
    hint = "Give a date, an ISO 8601 time, or an age such as 90m, 2h or 7d."
    raise BadInput("INVALID_TIME", f'"{typed}" is not a time.', hint)
