"""A source over one home, with a clock that the test moves."""

import msgspec

from routedeck.bridges.harness.source import HarnessSource
from routedeck.core.base.clock import now


class Reader(HarnessSource):
    def __init__(self, home, at=None, env=None, **places):
        self.at = at or now()
        super().__init__({"DSH_HOME": str(home)} | (env or {}), clock=lambda: self.at, **places)

    def settle(self, changed=None):
        self.refresh(changed)
        while self.pending:
            self.refresh(())
        return self

    def later(self, milliseconds):
        self.at += milliseconds
        return self.refresh(())

    def one(self, kind, row_id, owner=None):
        rows = getattr(self.snapshot, kind)
        (row,) = (row for row in rows if row.id == row_id and owner in (None, row.owner))
        return row

    def run(self, row_id, owner=None):
        return self.one("runs", row_id, owner)

    def statuses(self):
        return {row.id: row.status for row in self.snapshot.runs}

    def entries(self, row_id, tail=False):
        return drain(self.transcript(self.run(row_id), tail=tail))

    def everything(self):
        """Every row, detail and transcript as JSON, which also shows that all can be encoded."""
        rows = [row for kind in vars(self.snapshot).values() for row in kind]
        transcripts = [drain(self.transcript(row, tail=False)) for row in self.snapshot.runs]
        return msgspec.json.encode([rows, list(map(self.detail, rows)), transcripts]).decode()


def drain(transcript):
    entries = []
    while batch := transcript.read():
        entries += batch
    return entries


def spoken(entries):
    return "".join(entry.text for entry in entries if entry.kind == "text")
