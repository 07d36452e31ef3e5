"""The dialog for attesting a route."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from textual.widget import Widget

from routedeck.core.base.errors import Problem
from routedeck.core.base.fixes import Fix
from routedeck.core.model import requests
from routedeck.core.model.tasks import DataClass
from routedeck.core.rules.attestations import check_statement
from routedeck.tui.console.dialogs.dialog import Dialog
from routedeck.tui.console.host import OperatorHost
from routedeck.tui.console.widgets.form import Chooser, TextField, one_of
from routedeck.tui.display.layout.text import Paragraph, paragraphs
from routedeck.tui.services.attach import send_from_terminal

_CLASSES: dict[str, tuple[DataClass, ...]] = {
    "confidential": ("confidential",),
    "confidential and restricted": ("confidential", "restricted"),
    "neither": (),
}


class AttestDialog(Dialog):
    AUTO_FOCUS = "Input"

    def __init__(self, console: OperatorHost, route: str | None, asked: Fix | None = None) -> None:
        """`asked` is the attestation that a refusal called for."""
        names = [known.id for known in console.views.configured or ()]
        self._route = one_of(names)
        if route in names:
            self._route.choose(route)
        self._by = TextField(placeholder="your name")
        self._basis = TextField(placeholder="what you read or ran")
        self._data_classes = Chooser(_CLASSES)
        self._domain = Chooser({"no": False, "yes": True})
        self._model = next(iter(asked.values("model")), None) if asked else None
        if asked:
            wanted = set(asked.values("data_class"))
            fitting = (group for group in _CLASSES.values() if wanted and wanted <= set(group))
            self._data_classes.choose(next(fitting, ()))
            self._domain.choose(bool(asked.options.get("domain")))
        fields: dict[str, Widget] = {
            "Route": self._route,
            "By": self._by,
            "Basis": self._basis,
            "Data class": self._data_classes,
            "Specialist": self._domain,
        }
        super().__init__(console, "Attest a route", "attest", fields)

    def request(self) -> requests.Attest:
        return requests.Attest(
            route=self._route.value,
            model=None if self._route.touched else self._model,
            by=self._by.value,
            basis=self._basis.value,
            data_classes=self._data_classes.value,
            domain=self._domain.value,
            confirmed=True,
        )

    def preview(self) -> Sequence[Paragraph]:
        asked = self.request()
        if asked.by and asked.basis:
            check_statement(asked.by, asked.basis, asked.data_classes, domain=asked.domain)
        route = f"{asked.route} with {asked.model}" if asked.model else asked.route
        says = f"This records, in your name, that {route} may take such work."
        return paragraphs(f"{says} It holds until its endpoint, provider or model changes.", "dim")

    def send(self) -> None:
        if not self._host.host_name:
            return super().send()
        asked = self.request()
        try:
            check_statement(asked.by, asked.basis, asked.data_classes, domain=asked.domain)
        except Problem as problem:
            return self.refused(problem)
        self.action_close()
        return self._host.with_terminal(partial(send_from_terminal, self._operator, asked))

    def accepted(self, result: dict[str, Any]) -> None:
        self._host.refresh_panes()
