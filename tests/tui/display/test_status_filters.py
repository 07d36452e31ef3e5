"""A filter finds a row by any status that its list shows."""

import pytest

from routedeck.core.base.structs import replace
from routedeck.core.model.records.runs import Run, Scope
from routedeck.core.views.rows import Kind
from routedeck.tui.display.tables import COLUMNS
from routedeck.tui.services.context import ReadOnlyContext
from tests.kit.journals import Scribe
from tests.tui.console import scene

STATUS_COLUMNS: dict[Kind, str] = {
    "runs": "STATUS",
    "reviews": "VERDICTS",
    "routes": "EVIDENCE",
    "workflows": "STATE",
}


def found(views, text, kind="runs"):
    listing = views.listing(kind, text)
    return [row.id for row in listing.rows(0, len(listing))]


@pytest.mark.parametrize("write", [scene.write_our_work, scene.write_unsettled_work])
def test_every_status_on_screen_finds_its_row_once(sandbox, write):
    write(sandbox)
    scene.write_harness_work(sandbox)
    context = sandbox.context()
    views = context.views
    views.add_source(harness := context.harness(context.harness_places()))
    harness.read_to_end(None)
    for kind, heading in STATUS_COLUMNS.items():
        (column,) = (one for one in COLUMNS[kind] if one.heading == heading)
        for row in (listing := views.listing(kind)).rows(0, len(listing)):
            line = column.cell(row, scene.NOON + 10**12)
            shown = "".join(part.text for part in line).rpartition("▸")[2]
            words = " ".join(word for word in shown.replace(",", " ").split() if word.isalpha())
            hits = (kept := views.listing(kind, words)).rows(0, len(kept))
            assert [one.key for one in hits].count(row.key) == 1, (kind, shown)


def test_statuses_combine_with_other_terms_and_follow_changes(sandbox):
    with Scribe(sandbox.home) as scribe:
        route = scribe.route("atlas")
        by = route, scribe.evidence(route)
        writes = Scope(cwd="/srv/shop", permission="edit")
        scribe.run("plain", *by, "Look.")
        scribe.run("good", *by, intent="cart", scope=writes, check_state="passed")
        scribe.run("bad", *by, intent="cart", scope=writes, check_state="failed")
        scribe.run("busy", *by, state="RUNNING", said=[("tool", "grep payroll")])
        scribe.pose_as_engine()
        views = sandbox.context().views
        assert found(views, "cart pass") == found(views, "state:checks-pass") == ["good"]
        assert found(views, 'state:"check failed" project:shop') == ["bad"]
        assert found(views, "state:check project:elsewhere") == []
        assert found(views, "state:discarded") == []
        plain = scribe.journal.get(Run, "plain")
        scribe.journal.change("run.disposed", plain, replace(plain, fate="discarded"))
        assert found(views, "state:discarded") == ["plain"]
        assert found(views, "payroll") == ["busy"]
        assert found(ReadOnlyContext(sandbox.env, metadata_only=True).views, "payroll") == []
