"""The options that narrow `runs`."""

import os
from dataclasses import dataclass
from datetime import time
from typing import Annotated, Any

from typer import Option

from routedeck.core.base.times import parse_time
from routedeck.core.model.tasks import DataClass
from routedeck.core.views.query import Query
from routedeck.tui.commands.support.options import id_option, utf8
from routedeck.tui.services.context import absolute


def _only(text: str, metavar: str) -> Any:
    return Option(help=text, metavar=metavar, parser=utf8, rich_help_panel="Filters")


@dataclass(frozen=True)
class FilterOptions:
    folder: Annotated[str | None, _only("Runs that worked in this folder or below it.", "PATH")] = (
        None
    )
    file: Annotated[str | None, _only("Runs that changed, read or reviewed this file.", "PATH")] = (
        None
    )
    since: Annotated[
        str | None, _only("A date, an ISO 8601 time, or an age such as 2h.", "TIME")
    ] = None
    until: Annotated[str | None, _only("As --since; a date includes that whole day.", "TIME")] = (
        None
    )
    route: Annotated[
        str | None, id_option("route", "Runs sent to this route or model.", "Filters")
    ] = None
    data_class: Annotated[
        DataClass | None, Option(help="Runs of this data class.", rich_help_panel="Filters")
    ] = None

    def query(self, text: str) -> Query:
        """Return the typed filter with these options as further terms."""
        return Query.of(text)._replace(
            folder=_path(self.folder),
            file=_path(self.file),
            since=parse_time(self.since),
            until=parse_time(self.until, time.max),
            route=self.route,
            data_class=self.data_class,
        )


def _path(typed: str | None) -> str | None:
    return None if typed is None else os.path.realpath(absolute(typed))
