"""Scores through the command, the Routes pane and their page."""

import re

from routedeck.core.model.records.runs import Scope
from routedeck.core.model.usage import Usage, Window
from routedeck.core.routing.statistics import rate
from routedeck.core.views.rows import RouteRow
from routedeck.tui.display.layout.columns import lay_out
from routedeck.tui.display.tables import COLUMNS
from tests.kit.journals import Scribe
from tests.tui.console.scene import configure


def test_scores_are_printed_drawn_and_kept_up_to_date(sandbox, terminal):
    atlas, birch, *_ = configure(sandbox)
    with Scribe(sandbox.home) as scribe:
        grounds = {route.id: (route, scribe.evidence(route)) for route in (atlas, birch)}

        def task(number, route, check_state):
            scribe.run(
                f"{route}-{number}",
                *grounds[route],
                scope=Scope(cwd=str(sandbox.project), permission="edit"),
                race=f"race-{number}",
                changed_files=1,
                check_state=check_state,
                usage=Usage(10, 10, cost_usd=0.25),
            )

        for number in range(8):
            task(number, "atlas", "passed" if number == 0 else "failed")
            task(number, "birch", "passed")
        printed = sandbox.run("scores").out
        assert "birch beats atlas. Wins on 8 shared tasks: 7 to 0." in printed
        assert "birch is clearly a better author here than atlas" in printed
        assert re.search(r"atlas .* 1 of 8 +12%  0–53%", printed) and "$2.00" in printed
        assert "No route has a score" in sandbox.run("scores", "--cwd", sandbox.home).out
        assert sandbox.json("scores", "--cwd", "nowhere", status=2)["reason"] == "INVALID_FOLDER"

        console = terminal()
        console.wait_for("8/8")
        console.press("S")
        console.wait_for("birch beats atlas")
        task(8, "birch", "passed")
        console.wait_for("9 of 9")


def test_the_pane_of_an_80_column_screen_has_room_for_score_quota_and_evidence():
    place = {"source": "local", "key": "", "place": "", "issued_at": 1, "expires_at": 86_400_000}
    both = {"score": rate(24, 30), "windows": (Window("5h", 0.62),)}
    row = RouteRow(id="deepseek", state="qualified", **place | both)
    (line,) = lay_out(COLUMNS["routes"], [row], 2, 29)
    assert "".join(part.text for part in line).split() == ["✓", "deepseek", "24/30", "62%", "24h"]
