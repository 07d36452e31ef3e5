"""What crosses a link, and what a monitor key gets through one."""

import contextlib
import random
import threading
from collections import Counter
from functools import partial
from typing import get_args

import msgspec
import pytest
from msgspec.structs import asdict

from routedeck.bridges.hosts.rows import adopted, last_seen
from routedeck.bridges.hosts.values import fit, pack, unpack
from routedeck.bridges.hosts.wire import ROW_TYPES, Ask, RowReference
from routedeck.core.base.clock import now
from routedeck.core.base.errors import Problem
from routedeck.core.base.fixes import Fix
from routedeck.core.config.settings import HostSettings
from routedeck.core.model import requests
from routedeck.core.model.records.runs import Scope
from routedeck.core.model.usage import Usage
from routedeck.core.views.hosts.calls import CALLS
from routedeck.core.views.hosts.host import HostStatus, Window
from routedeck.core.views.hosts.listing import ListingAcrossHosts
from routedeck.core.views.listing import InMemoryListing
from routedeck.core.views.rows import AttemptRow, Detail, RaceRow, RequestRow, RunRow
from routedeck.core.views.source import Link, Summary
from routedeck.tui.display.details import title
from routedeck.tui.display.layout.columns import lay_out
from routedeck.tui.display.tables import columns_of
from routedeck.tui.display.timeline import beside_timeline
from routedeck.tui.link.calls import look_up
from routedeck.tui.services.hosts import open_host
from tests.benchmarks.desk import furnish
from tests.benchmarks.history import write_history
from tests.kit.sandbox import eventually
from tests.toughness.test_malformed_requests import places_in
from tests.tui.monitor.witness import contents

MARK = "zqmark"


def run_row(place="1", **fields):
    fields = {"kind": "ask", "state": "COMPLETED", "status": "done", "known_by": ""} | fields
    return RunRow(id=place, source="local", key=f"run/{place}", place=place, **fields)


def carried(packed, hint):
    return fit(unpack(msgspec.json.decode(msgspec.json.encode(packed))), hint)


@pytest.mark.parametrize(
    "value",
    [
        run_row(usage=Usage(cost_usd=0.5), actions=("send",), intent="a\x1b[2J\n"),
        Detail(facts={"usage": Usage(), "odd": {"$": 1}}, texts={"fix": [Fix("show", "x")]}),
        Link("child", run_row(), 2),
        RaceRow(
            **{
                "id": "r",
                "source": "local",
                "key": "r",
                "place": "",
                "state": "",
                "status": "done",
            },
            created_at=0,
            attempts=(AttemptRow(id="a", run=adopted("far", run_row(intent="two\nlines"))),),
        ),
        Summary(Counter(working=2), 1, 0.25),
    ],
)
def test_values_keep_their_types(value):
    assert carried(pack(value), type(value)) == value


def test_rows_of_another_version_are_shown_as_far_as_they_are_known():
    newer = pack(run_row(route="atlas")) | {"colour": "red", "actions": ["send", "teleport"]}
    assert carried(newer, RunRow) == run_row(route="atlas", actions=("send",))
    row = carried(newer | {"status": "dreaming", "turns": "many"}, RunRow)
    assert (row.status, row.turns, row.route) == ("unknown", 0, "atlas")
    assert "another version" in row.warnings[0]
    asked = pack(RequestRow(id="r", source="local", key="r", place="", route="", created_at=0))
    assert carried(asked | {"kind": "ransom"}, RequestRow).kind == "other"
    assert carried([{"$": "core.views.rows.DreamRow"}, 7, newer], list[RunRow])[0].id == "1"


def test_a_host_cannot_have_anything_built_or_drawn():
    for name in ("core.base.home.Home", "core.base.files.Path", "core.engine.access.caller.Caller"):
        assert unpack({"$": name, "folder": "/"}) == {"folder": "/"}
    assert carried(pack(run_row(fate="\x1b[2Jland\ned")), RunRow).fate == "land ed"


class FarList:
    """A host that answers only when `answer` is called."""

    def __init__(self, rows):
        self.rows = InMemoryListing(rows)
        self.move_to("", 5)
        self.answer()

    def move_to(self, place, reach):
        self.asked = place, reach

    def answer(self):
        middle, reach = self.rows.position(self.asked[0]), self.asked[1]
        start, stop = max(middle - reach, 0), min(middle + reach, len(self.rows))
        self.window = Window(self.rows.rows(start, stop), start, len(self.rows) - stop)


@pytest.mark.parametrize("seed", range(10))
def test_windows_merge_into_the_exact_list(seed):
    lots, height = random.Random(seed), 10

    def rows_of(host):
        places = lots.sample(range(3000), lots.choice([0, 3, 40, 600]))
        return [adopted(host, run_row(f"{place:04}")) for place in sorted(places)]

    local, *lists = map(rows_of, "abcd")
    hosts = list(map(FarList, lists))
    whole = sorted((row for rows in (local, *lists) for row in rows), key=lambda row: row.place)
    top = 0
    for _ in range(60):
        top += lots.choice([1, -1, height, height, -height, 5 * height, 10**6, -(10**6)])
        top = max(min(top, len(whole) - height), 0)
        for _ in range(8):
            listing = ListingAcrossHosts(InMemoryListing(local), hosts)
            shown = list(listing.rows(top, top + height))
            assert (len(listing), shown) == (len(whole), whole[top : top + len(shown)])
            if not listing.loading:
                break
            for host in hosts:
                host.answer()
        assert shown == whole[top : top + height]
        assert all(len(host.window.rows) <= 5 * height for host in hosts)


@pytest.fixture
def connect(sandbox, hosts):
    with contextlib.ExitStack() as stack:

        def connected(name):
            host = open_host(sandbox.context(), name, HostSettings(ssh=name))
            stack.callback(host.link.close)
            assert host.session.wait_for("connected", seconds=30), host.status
            return host

        yield connected


def answer_to(host, do, name="", *args, **options):
    try:
        return host.session.exchange(Ask(do, 0, name, pack(args), options))
    except Problem as problem:
        return problem


def test_the_far_side_enforces_a_monitor_key(hosts, connect):
    """The messages are sent as they are, past the near side's own refusal."""
    team = hosts.add("team", "metadata")
    team.add_stand_in("atlas", "north")
    team.run("delegate", f"DO:write {MARK} DO:say {MARK}", "--id=job", "--permission=full")
    team.run("engine", "stop")
    team.config["hosts"] = {"further": {"ssh": "further"}}
    team.save()
    before, host = contents(team.user), connect("team")
    job = RowReference("local", "job", "run/job")
    for kind in get_args(requests.AnyRequest):
        body = {"type": kind.__name__, "id": "job"}
        assert answer_to(host, "request", "a" * 32, body).reason == "MONITOR_ONLY"
    with pytest.raises(Problem, match="does not know"):
        look_up("team", "everything")  # which loads every call
    for name, (effect, _) in CALLS.items():
        for do in ("call", "watch"):
            for args in ([], ["job"], [job], [job, "json"]):
                answer = answer_to(host, do, name, *args) if do == "call" or args else None
                assert MARK not in repr(answer) + str(answer), name
                assert effect == "reads" or answer is None or answer.reason == "MONITOR_ONLY"
    for name in ("detail", "change", "links", "export_rows"):
        assert MARK not in repr(answer := answer_to(host, "call", f"Views.{name}", job))
        assert not isinstance(answer, Problem)
    assert answer_to(host, "transcript", "", job).reason == "METADATA_ONLY"

    def found(**terms):
        answer = answer_to(host, "call", "window", "runs", terms, "", 9)
        return answer.reason if isinstance(answer, Problem) else [row["id"] for row in answer[1:]]

    assert (found(), found(words=[MARK], in_text=True)) == (["job"], [])
    assert found(said=MARK, in_text=True) == found(file="/x") == "METADATA_ONLY"
    assert found(hosts=["further"]) == "INVALID_INPUT"
    assert contents(team.user) == before
    assert len(hosts.calls()) == 1


def test_a_request_that_the_link_cuts_off_is_carried_out_once(hosts, build, connect):
    gate, started = build.folder / "gate", build.folder / "started"
    command = build.config["backends"]["atlas"]["command"]
    wait = f'touch {started}; until [ -e {gate} ]; do sleep 0.05; done; exec "$@"'
    command[:0] = ["sh", "-c", wait, "sh"]
    build.save()
    host, answers = connect("build"), []
    request = requests.Delegate(prompt="Go.", scope=Scope(cwd=str(build.project)))
    sender = threading.Thread(target=lambda: answers.append(host.request(request)), daemon=True)
    sender.start()
    eventually(started.exists)  # The engine has the request, and probes.
    hosts.cut("build")
    assert host.session.wait_for("down", seconds=30)
    gate.touch()
    (run,) = eventually(lambda: build.context().views.listing("runs").rows(0, 9))
    hosts.serve("build", build)
    host.link.retry_now()
    eventually(lambda: answers)
    assert answers[0]["id"] == run.id
    assert len(build.context().views.listing("runs")) == 1

    unknown = answer_to(host, "request", "b" * 32, {"type": "Teleport"})
    newer = answer_to(host, "request", "b" * 32, {"type": "Cancel", "id": "x", "gently": True})
    assert unknown.hint == newer.hint == "Upgrade routedeck on build."
    attach = answer_to(host, "request", "b" * 32, {"type": "Attach", "id": run.id})
    assert attach.reason == "TERMINAL_REQUIRED"


@pytest.mark.long
def test_no_value_from_a_host_breaks_a_list(sandbox, model_server):
    furnish(sandbox, model_server)
    write_history(sandbox, 10)
    views, lots = sandbox.context().views, random.Random(0)
    odd = [
        -1,
        0,
        10**30,
        -(10**30),
        1e308,
        0.5,
        "",
        "\x1b[2J",
        "\x01",
        "a\nb",
        None,
        [],
        {},
        [[]],
        True,
    ]
    for _ in range(6000):
        kind = lots.choice(list(ROW_TYPES))
        row = lots.choice(views.listing(kind).rows(0, 9))
        packed = msgspec.json.decode(msgspec.json.encode(pack(row)))
        holder, key = lots.choice([*places_in(packed), *((packed, name) for name in asdict(row))])
        holder[key] = lots.choice(odd)
        rows = fit(unpack([packed], partial(adopted, "far")), list[ROW_TYPES[kind]])
        lines = lay_out(columns_of(kind, across_hosts=True), rows, now(), 200)
        if kind == "runs" and rows:
            lines = beside_timeline(lines, rows, now(), 40)
        drawn = "".join(part.text for line in (*lines, *map(title, rows)) for part in line)
        assert drawn.isprintable(), key


def test_nothing_of_a_host_that_is_down_is_under_way():
    down = HostStatus(name="far", ssh="far", state="down")
    assert last_seen(run_row(review_state="under-review"), down).review_state == "not-verified"
