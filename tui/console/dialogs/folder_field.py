"""The field for the folder in which new work starts."""

from routedeck.tui.console.host import OperatorHost
from routedeck.tui.console.widgets.form import TextField
from routedeck.tui.display.layout import formats


class FolderField(TextField):
    """Starts empty on a host that has no folder like the console's."""

    def __init__(self, console: OperatorHost, folder: str | None = None) -> None:
        self._operator = console.operator
        if folder or not self._operator.why_no_folder():
            super().__init__(formats.short_path(folder or console.folder))
        else:
            super().__init__(placeholder="a folder on that host")

    def require_chosen(self) -> None:
        self._operator.require_chosen(self.value, "Type a folder there.")
