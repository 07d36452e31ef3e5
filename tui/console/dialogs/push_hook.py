"""Installs, changes or removes the pre-push review."""

from collections.abc import Sequence
from typing import Any, get_args

from textual.widget import Widget

from routedeck.core.rules.gate import DEFAULT_THRESHOLD, Threshold
from routedeck.tui.console.background import Tell
from routedeck.tui.console.dialogs.dialog import Dialog, Work
from routedeck.tui.console.host import OperatorHost
from routedeck.tui.console.widgets.form import Chooser, TextField, one_of
from routedeck.tui.display.layout import formats
from routedeck.tui.display.layout.fields import field
from routedeck.tui.display.layout.glyphs import DATA_CLASS_CHOICES
from routedeck.tui.display.layout.text import Paragraph, paragraphs
from routedeck.tui.services.push_hook import hook_script, install_hook, remove_hook

_EFFECT = (
    "Each `git push` first has its new commits reviewed. It stops for a failed check, no verdict, "
    "or a finding at or above {}. Your own hooks keep running."
)


class PushHookDialog(Dialog):
    def __init__(self, console: OperatorHost) -> None:
        routes = {route.id: route.id for route in console.views.configured or ()}
        self._installs = Chooser({"install": True, "remove": False})
        self._fail_on: Chooser[Threshold] = one_of(get_args(Threshold))
        self._fail_on.choose(DEFAULT_THRESHOLD)
        self._route: Chooser[str | None] = Chooser({"automatic": None, **routes})
        self._author = TextField(placeholder="the provider that writes it, if any", longest=100)
        self._data_class = Chooser(DATA_CLASS_CHOICES)
        self._state: list[Paragraph] = []
        fields: dict[str, Widget] = {
            "Hook": self._installs,
            "Fail on": self._fail_on,
            "Reviewer": self._route,
            "Author": self._author,
            "Data class": self._data_class,
        }
        super().__init__(console, "Review before each push", "confirm", fields)

    def preview(self) -> Sequence[Paragraph]:
        installs = self._installs.value
        for option in (self._fail_on, self._route, self._author, self._data_class):
            self.show_field(option, installs)
        if not self._state:
            script = hook_script(self._operator, str(self._host.folder))
            now = f"installed as {formats.short_path(script)}" if script else "not installed"
            self._state = list(field("now", now))
        effect = _EFFECT.format(self._fail_on.value) if installs else "Your own hooks stay."
        return [*self._state, *paragraphs(effect, "dim")]

    def work(self) -> Work:
        context, folder, installs = self._operator, self._host.folder, self._installs.value
        author = self._author.value.strip() or None
        options = self._fail_on.value, self._route.value, author, self._data_class.value

        def change(_tell: Tell) -> dict[str, Any]:
            if installs:
                install_hook(context, folder, *options)
                return {"notice": "Installed the pre-push review."}
            removed = remove_hook(context, str(folder))
            return {
                "notice": "Removed the pre-push review." if removed else "It was not installed."
            }

        return change

    def accepted(self, result: dict[str, Any]) -> None:
        self._host.notify_info(result["notice"])
