"""Filters by state, source and project, and the search over prompts and answers."""

import random

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from routedeck.core.base.errors import Refusal
from routedeck.core.base.structs import replace
from routedeck.core.config.settings import HarnessSettings
from routedeck.core.journal.reader import TranscriptChunk
from routedeck.core.model.records.reviews import Cycle, Review
from routedeck.core.model.records.runs import Run, Scope
from routedeck.core.views.query import Query, with_term
from routedeck.tui.services.context import ReadOnlyContext
from tests.kit import harness_files
from tests.kit.journals import Scribe, fill_journal


def ids(views, text, kind="runs"):
    listing = views.listing(kind, text)
    return sorted(row.id for row in listing.rows(0, len(listing)))


@pytest.fixture
def views(sandbox):
    with Scribe(sandbox.home) as scribe:
        scribe.pose_as_engine()
        one, two = (
            (route, scribe.evidence(route)) for route in map(scribe.route, ("one", "failed"))
        )
        shop, blog = Scope(cwd="/srv/My Shop"), Scope(cwd="/srv/blog")
        streamed = [
            ("text", part) for part in ("The total is rou", "nded\n**HALF** up. 审", "查完毕")
        ]
        scribe.run("cart", *one, "Mend the cart.", said=streamed, scope=shop)
        unsaid = [("thought", "half up"), ("tool", "grep half up"), ("result", "half up")]
        scribe.run("post", *two, "Ünïcode 100% a_b", said=unsaid, scope=blog)
        scribe.run("broke", *one, "Try.", state="FAILED", scope=blog)
        scribe.run("silent", *one, "Wait.", state="RUNNING", ago=0, scope=shop)
        scribe.run("unsent", *one, f"{'Long. ' * 50} needle", state="PLANNED")
        scribe.journal.database.execute("DELETE FROM pieces WHERE run = 'unsent'")
        for name, subject, stop in (("good", "cart", "VERIFIED"), ("bad", "post", "UNCONVERGED")):
            about = {"subject": subject, "final_subject": subject, "max_cycles": 1, "created_at": 1}
            cycles = (Cycle(review=subject, independent=True),)
            scribe.journal.add("reviewed", Review(id=name, stop=stop, cycles=cycles, **about))
    home = sandbox.user / ".dsh"
    log = harness_files.Log(home).start("Audit the release.").say("发布已审查").end()
    harness_files.Ledger(home).create(log, "wf-theirs")
    context = ReadOnlyContext(sandbox.env)
    context.views.add_source(context.harness(HarnessSettings()))
    while context.views.external["harness"].refresh() or context.views.external["harness"].pending:
        pass
    return context.views


@pytest.mark.parametrize(
    ("kind", "text", "wanted"),
    [
        ("runs", "state:failed", ["broke"]),
        ("runs", "failed", ["broke", "post"]),
        ("runs", "STATE:work,fail source:local", ["broke", "silent"]),
        ("runs", "state:quiet", []),
        ("runs", "state:planned", ["unsent"]),
        ("runs", 'project:"my shop"', ["cart", "silent"]),
        ("runs", "project:/srv/blog/ state:done", ["post"]),
        ("runs", "project:cart", []),
        ("runs", "source:h state:done", ["session-1"]),
        ("runs", "said:rounded half up", ["cart"]),
        ("runs", "said:审查", ["cart", "session-1"]),
        ("runs", "local said：审查", ["cart"]),
        ("runs", "said:ÜNÏCODE 100%", ["post"]),
        ("runs", 'said:"half up" state:done', ["cart"]),
        ("runs", "said:**half", ["cart"]),
        ("runs", "said:1%", []),
        ("runs", "said:needle", ["unsent"]),
        ("reviews", "state:verified", ["good"]),
        ("reviews", "state:partial", ["bad"]),
        ("reviews", "project:blog", ["bad"]),
        ("reviews", "said:half up", ["good"]),
        ("routes", "project:blog", ["failed", "one"]),
        ("routes", "said:审查", ["one"]),
        ("routes", "state:failed", []),
        ("workflows", "said:发布", ["wf-theirs"]),
        ("workflows", "said:完毕", []),
        ("workflows", "source:local", []),
    ],
)
def test_what_a_filter_keeps(views, kind, text, wanted):
    assert ids(views, text, kind) == wanted


def test_a_search_takes_in_what_is_said_later(sandbox, views):
    assert ids(views, "said:late word") == []
    with Scribe(sandbox.home) as scribe:
        for part in ("a late w", "ord"):
            scribe.say(scribe.journal.get(Run, "silent"), ("text", part))
            found = ids(views, "said:late word")
    assert found == ["silent"]


def test_a_flood_of_terms_is_refused(views):
    with pytest.raises(Refusal, match="up to 100 terms"):
        views.listing("runs", "word " * 1100)


def test_hidden_text_cannot_be_searched(sandbox, views):
    with pytest.raises(Refusal, match="does not search"):
        ReadOnlyContext(sandbox.env, metadata_only=True).views.listing("runs", "said:cart")


def test_a_hurried_search_ends_with_all_that_a_patient_one_finds(sandbox):
    fill_journal(sandbox.home, 700)
    hurried, text = ReadOnlyContext(sandbox.env).views, "said:found 3 places"
    counts = [len(hurried.listing("runs", text, seconds=0))]
    while hurried.searching("runs"):
        counts.append(len(hurried.listing("runs", text, seconds=0)))
    assert 0 < counts[0] < counts[-1] == 100
    assert sandbox.json("runs", "--all", "--filter", text)[-1]["id"] == "run-000696"


_LETTERS = st.text('ab审ßİ%_"\\ \n', max_size=5)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow])
@given(st.lists(_LETTERS.filter(bool), min_size=1, max_size=5), _LETTERS.filter(str.strip))
def test_where_a_stream_was_cut_makes_no_difference(sandbox, views, pieces, phrase):
    with Scribe(sandbox.home) as scribe:
        scribe.journal.database.execute("DELETE FROM pieces WHERE run = 'broke'")
        scribe.journal.append(
            TranscriptChunk("broke", 1, 1, "text", piece) for piece in ["a ", *pieces]
        )
    plain = [" ".join(text.lower().split()) for text in (f"a {phrase}", "a " + "".join(pieces))]
    found = ids(ReadOnlyContext(sandbox.env).views, f"state:failed said:a {phrase}")
    assert found == ["broke"] * (plain[0] in plain[1])


@given(st.lists(st.sampled_from(['"', " ", ",", "~", "x", "said:", "state:", "project:"])))
def test_any_text_is_a_filter_and_takes_a_term(parts):
    text = "".join(parts)
    narrowed = Query.of(with_term(text, "source", "harness"))
    assert narrowed.sources == ("harness",)
    assert narrowed.said == Query.of(text).said


def test_a_kept_filter_agrees_with_a_fresh_one_while_runs_come_and_end(sandbox, views):
    texts = ["state:done", "state:working,failed", "project:shop", "one", "said:again"]
    kept = {text: ReadOnlyContext(sandbox.env).views for text in texts}
    lots = random.Random(1)
    with Scribe(sandbox.home) as scribe:
        route = scribe.journal.get(Run, "cart").route
        evidence, names = scribe.journal.latest_evidence(route.fingerprint), ["cart", "post"]
        for number in range(40):
            if lots.random() < 0.5:
                under = lots.choice([None, *names])
                told = {"under": under, "state": "RUNNING", "ago": -number}
                scribe.run(f"new-{number}", route, evidence, "Again.", **told)
                names.append(f"new-{number}")
            else:
                run = scribe.journal.get(Run, lots.choice(names))
                state = lots.choice(["COMPLETED", "FAILED", "RUNNING"])
                scribe.journal.change("run.ended", run, replace(run, state=state))
            for text, old in kept.items():
                fresh = ReadOnlyContext(sandbox.env).views
                assert old.listing("runs", text).places(0, 99) == fresh.listing(
                    "runs", text
                ).places(0, 99)
