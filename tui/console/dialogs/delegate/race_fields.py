"""The fields of the delegate dialog that make it a race."""

import msgspec
from textual.widget import Widget

from routedeck.core.base.errors import BadInput
from routedeck.core.model.requests import Delegate
from routedeck.core.model.usage import Budget
from routedeck.core.rules.race_terms import as_race
from routedeck.tui.console.widgets.form import Chooser, TextField


class RaceFields:
    def __init__(self) -> None:
        self._rivals = TextField(placeholder="no; or further routes, or a number of attempts")
        self.until = Chooser({"all have ended": False, "one has passed": True})
        self.budget = TextField(placeholder="dollars for the whole race, if any")
        self.fields: dict[str, Widget] = {
            "Race": self._rivals,
            "Until": self.until,
            "Budget": self.budget,
        }

    @property
    def wanted(self) -> bool:
        return bool(self._rivals.value.strip())

    def added_to(self, request: Delegate) -> Delegate:
        if not self.wanted:
            return request
        words = self._rivals.value.replace(",", " ").split()
        size = int(words.pop()) if words and words[-1].isdecimal() and not words[-1][3:] else None
        try:
            dollars = self.budget.value.strip().removeprefix("$")
            budget = msgspec.convert({"usd": float(dollars) if dollars else None}, Budget)
        except ValueError:
            raise BadInput("INVALID_INPUT", "The budget is a number of dollars above 0.") from None
        routes = [*filter(None, [request.pin.route]), *words]
        request = as_race(request, routes, size, first=self.until.value)
        return msgspec.structs.replace(request, budget=budget, worktree=None)
