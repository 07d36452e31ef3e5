"""The floor: a bare Textual app with a 30-row table and a footer."""

from textual.app import App
from textual.widgets import DataTable, Footer


class Floor(App):
    BINDINGS = [("q", "quit", "quit")]

    def compose(self):
        yield DataTable(cursor_type="row")
        yield Footer()

    def on_mount(self):
        table = self.query_one(DataTable)
        table.add_columns("name", "route", "status", "when")
        table.add_rows((f"row-{number:02d}", "atlas", "done", "12:00") for number in range(30))


Floor().run()
