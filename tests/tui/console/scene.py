"""A fixed moment in a busy home, and ways to read a console that runs in this process."""

import asyncio

from routedeck.core.base.clock import HOUR_MS
from routedeck.core.model.findings import Finding
from routedeck.core.model.records.decisions import Approval, Question
from routedeck.core.model.records.reviews import Cycle, Review
from routedeck.core.model.records.routes import Attestation
from routedeck.core.model.records.runs import Failover, Scope
from routedeck.core.model.requests import Delegate
from routedeck.core.model.usage import Budget, Usage
from routedeck.core.model.verdicts import Check, Verdict
from tests.kit import harness_files
from tests.kit.journals import Scribe

NOON = 1_780_315_200_000  # 2026-06-01 12:00 UTC
MINUTE = 60_000
_PROVIDERS = {"atlas": "north", "birch": "south", "cedar": "east", "dune": "west"}


def configure(sandbox, names=tuple(_PROVIDERS)):
    """Routes that are never reached."""
    for name in names:
        backend = {"type": "api", "base_url": "http://127.0.0.1:9/v1"}
        sandbox.add_route(name, backend, provider=_PROVIDERS[name], model=f"{name}-1")
    return list(sandbox.context().catalog().routes.values())


def write_our_work(sandbox):
    atlas, birch, cedar, _ = routes = configure(sandbox)
    with Scribe(sandbox.home, at=NOON) as scribe:
        add = scribe.journal.add
        scribe.pose_as_engine()
        for route in routes:
            add("route.added", route)
        by_atlas, by_birch = ((route, scribe.evidence(route)) for route in (atlas, birch))
        refused = {"reason": "AUTH_FAILED", "why": "The key was refused.", "hint": "Set CEDAR_KEY."}
        scribe.evidence(cedar, probes={"tools": False, "text": False}, **refused)
        statement = {"created_at": NOON, "data_classes": ("confidential",), "by": "Ada Byron"}
        for route, state in ((atlas, "attested"), (birch, "requested")):
            where = {"id": f"a-{route.id}", "route": route.id, "identity": route.identity}
            add("attested", Attestation(state=state, basis="Read the terms.", **where | statement))

        failure = {"state": "FAILED", "reason": "RATE_LIMITED", "message": "Too many calls."}
        scribe.run("docs", *by_birch, "Tidy the README.", ago=2 * HOUR_MS, **failure)
        writes = Scope(cwd="/srv/shop", permission="full")
        scribe.run(
            "cart",
            *by_atlas,
            "Round totals to the cent.",
            said=[("tool", "edit cart.py"), ("result", "1 line"), ("text", "Totals now round.")],
            ago=9 * MINUTE,
            intent="cart-rounding",
            scope=writes,
            usage=Usage(4100, 300, cost_usd=0.03),
        )
        partial = Verdict("partial", True, "Nearly.", (Finding("major", "Discounts over 100."),))
        verified = Verdict("verified", True, "Every total is right.")
        steps = [
            ("review", 1, by_birch, partial, {"subject": "cart"}),
            ("revise", 1, by_atlas, None, {"continues": "cart", "thread": "cart", "scope": writes}),
            ("review", 2, by_birch, verified, {"subject": "revise-1"}),
        ]
        for order, (kind, cycle, by, verdict, links) in enumerate(steps):
            step = {"kind": kind, "intent": f"{kind} {cycle}", "under": "cart", "verdict": verdict}
            scribe.run(f"{kind}-{cycle}", *by, "Do it.", ago=(8 - order) * MINUTE, **step | links)
        cycles = (
            Cycle(review="review-1", independent=True, decision="REVISE", revise="revise-1"),
            Cycle(review="review-2", independent=True, decision="VERIFIED"),
        )
        about = {"subject": "cart", "final_subject": "revise-1", "max_cycles": 3, "cycles": cycles}
        add("reviewed", Review(id="loop", created_at=NOON - 8 * MINUTE, stop="VERIFIED", **about))
        scribe.run(
            "scan",
            *by_birch,
            "Where is a password checked?",
            said=[("text", "I will search for it."), ("tool", "grep password")],
            intent="auth-scan",
            state="RUNNING",
        )


DIFF = """\
diff --git a/cart.py b/cart.py
--- a/cart.py
+++ b/cart.py
@@ -9,2 +9,2 @@
 def total(lines, discount=0):
-    return int(subtotal(lines) * (1 - discount / 100))
+    return (subtotal(lines) * (100 - discount) + 50) // 100  # in whole numbers, and so exactly
"""


def write_unsettled_work(sandbox):
    """Everything that can wait for a person, and a worktree that waits to be applied."""
    atlas, birch, *_ = configure(sandbox)
    with Scribe(sandbox.home, at=NOON) as scribe:
        add = scribe.journal.add
        scribe.pose_as_engine()
        by_atlas, by_birch = ((route, scribe.evidence(route)) for route in (atlas, birch))
        statement = {"data_classes": ("confidential",), "by": "Ada Byron", "basis": "The terms."}
        where = {"route": "atlas", "identity": atlas.identity, "created_at": NOON}
        add("attested", Attestation(id="a", state="attested", **where | statement))

        def writer(name, permission, minutes, **fields):
            scope = Scope(cwd="/srv/shop", permission=permission)
            told = {"intent": name, "scope": scope, "ago": minutes * MINUTE}
            scribe.run(name, *by_atlas, "Round totals to the cent.", **told | fields)

        def asks(record, name, order, **fields):
            add("asked", record(id=name, state="requested", created_at=NOON + order, **fields))

        changed = {"diff": DIFF, "changed_files": 1}
        writer("tests", "ask", 1, state="RUNNING")
        command = {"kind": "command", "covers": "commands", "detail": "pytest -q\nrm -r .cache"}
        command |= {"patterns": ("pytest -q", "rm -r .cache")}
        asks(Approval, "ask-1", 1, run="tests", tool="Bash", **command)
        writer("mend", "ask", 2, state="RUNNING")
        edit = {"kind": "edit", "covers": "edits", "detail": DIFF.partition("\n")[2]}
        asks(Approval, "ask-2", 2, run="mend", tool="Edit", **edit)
        writer("cut-off", "edit", 3, state="INTERRUPTED_UNKNOWN", **changed)
        asks(Question, "q-1", 3, about="cut-off", kind="reconcile", text="The agent died.")
        asks(Question, "q-2", 4, about="loop", kind="clarification", text="Round half up?")
        left = Failover(route="cedar", evidence_id="e", code="RATE_LIMITED", reason="", to="atlas")
        session = {
            "session_id": "5f0c1d2e-77aa-4b1c",
            "turns": 3,
            "reconnects": 1,
            "served_model": "atlas-2",
            "unobserved": ((NOON - 3 * MINUTE, NOON - 2 * MINUTE),),
            "failovers": (left,),
            "budget": Budget(tokens=50_000),
            "usage": Usage(4100, 300, subscription=True),
        }
        checks = (Check(1, "pytest -q", "1 failed, 4 passed"),)
        results = {"checks": checks, "check_state": "failed", "last_review": "checked"}
        writer("cart", "edit", 9, worktree="/srv/copy", **changed | session | results)
        judged = {
            "kind": "review",
            "subject": "cart",
            "under": "cart",
            "intent": "review 1",
            "verdict": Verdict("verified", True, "It reads well."),
            "checks": checks,
        }
        scribe.run("judge", *by_birch, "Review it.", ago=8 * MINUTE, **judged)
        cycle = Cycle(
            review="judge", independent=True, decision="CHECK_FAILED", compaction="COMPACTED"
        )
        about = {"subject": "cart", "final_subject": "cart", "max_cycles": 1, "cycles": (cycle,)}
        aims = {"acceptance": ("Totals round.",), "stop": "CHECK_FAILED"}
        add("reviewed", Review(id="checked", created_at=NOON - 8 * MINUTE, **about | aims))
        scribe.run("sweep-left", *by_birch, "Look.", ago=20 * MINUTE, intent="left", batch="sweep")


def write_harness_work(sandbox):
    home, at = sandbox.user / ".dsh", NOON - 3 * HOUR_MS
    log = harness_files.Log(home, at=at + MINUTE).start("Audit the release.")
    log.todos("completed", "in_progress", "pending").say("One part is done.").end()
    ledger = harness_files.Ledger(home)
    ledger.create(log, "wf-3f2a91c4", stages=("scan",))
    ledger.adapt(log, "The scan found more.", stages=[{"name": "scan"}, {"name": "mend"}])
    ledger.complete(log)
    journal = harness_files.Journal(home / "portable-multi-agent-state", "session-7f3c9a52", at)
    journal.qualify()
    journal.batch("sweep", {"left": "COMPLETED", "right": "FAILED"})


def screen_lines(app):
    return [strip.text for strip in app.screen._compositor.render_strips()]


async def seen(pilot, *wanted):
    """The screen, once it holds all of these."""
    for _ in range(1500):
        text = "\n".join(screen_lines(pilot.app))
        if all(one in text for one in wanted):
            return text
        assert not pilot.app._exception, pilot.app._exception
        await asyncio.sleep(0.02)
    raise AssertionError(f"{[one for one in wanted if one not in text]} never showed:\n{text}")


def delegate(sandbox, name, prompt, permission="ask", folder=".", **more):
    (cwd := sandbox.project / folder).mkdir(exist_ok=True)
    scope = Scope(cwd=str(cwd), permission=permission)
    sandbox.context().client.request(
        Delegate(id=name, intent=name, prompt=prompt, scope=scope, **more)
    )
