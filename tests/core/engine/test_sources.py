"""Any number of sources are listed, filtered and looked up as one."""

from msgspec.structs import replace

from routedeck.core.views.query import Query
from routedeck.core.views.rows import Detail
from routedeck.core.views.snapshot_source import SnapshotSource
from routedeck.core.views.source import SourceSnapshot
from routedeck.core.views.views import Views


class Host(SnapshotSource):
    """Has a copy of each row, under its own ids."""

    def __init__(self, name, rows):
        super().__init__(name)
        self.snapshot = SourceSnapshot(
            runs=[
                replace(
                    row,
                    source=name,
                    id=f"{name}-{row.id}",
                    key=name + row.key,
                    place=row.place + name,
                )
                for row in rows
            ]
        )

    def detail(self, row, *, brief=False):
        return Detail(facts={"host": self.name})


async def test_three_sources_share_one_list_and_one_filter(shop):
    for name in ("first", "second"):
        await shop.delegate(name)
        (await shop.turn()).say("Done.").end()
        await shop.ended(name)
    views = Views(shop.home)
    ours = views.listing("runs").rows(0, 9)
    for name in ("east", "west"):
        views.add_source(Host(name, ours))

    def ids(query):
        listing = views.listing("runs", query)
        return [listing.rows(at, at + 1)[0].id for at in range(len(listing))]

    everything = [host + row.id for row in ours for host in ("", "east-", "west-")]
    assert ids("") == everything
    assert ids("source:we first") == ["west-first"]
    assert views.whole(views.find("east-second"))["host"] == "east"
    folder, ended = str(shop.project), max(row.finished_at for row in ours)
    for kept, dropped in (
        (Query(folder=folder), Query(folder=folder[:-1])),
        (Query(route=ours[0].route), Query(route=ours[0].route[:-1])),
        (Query(since=0, until=ended), Query(since=ended + 1)),
    ):
        assert (ids(kept), ids(dropped)) == (everything, [])
