"""Text that would upset a screen, and a home that has it in every field."""

from routedeck.core.model.findings import Finding
from routedeck.core.model.records.decisions import Approval
from routedeck.core.model.records.reviews import Cycle, Review
from routedeck.core.model.records.routes import Attestation
from routedeck.core.model.records.runs import Scope
from routedeck.core.model.verdicts import Verdict
from tests.kit.journals import Scribe
from tests.tui.console.scene import NOON

BRACKETS = ["see [/src/x]", "ZLEXCOUNT z [b +", "m[1m]"]
ESCAPES = "a\x1b[2Jb\x1b]0;t\x07c\x00"
TEXT = " ".join([*BRACKETS, ESCAPES])


def write_everywhere(sandbox, text):
    backend = {"type": "api", "base_url": "http://127.0.0.1:9/v1"}
    sandbox.add_route("odd", backend, provider="north", model=BRACKETS[0])
    (route,) = sandbox.context().catalog().routes.values()
    with Scribe(sandbox.home) as scribe:
        add = scribe.journal.add
        scribe.pose_as_engine()
        grounds = route, scribe.evidence(route, why=text, hint=text)
        kinds = ("text", "thought", "tool", "result", "error", "note")
        said = [(kind, f"{kind}: {text}") for kind in kinds]
        told = {"intent": text, "scope": Scope(cwd=f"/{text}".replace("\0", "")), "said": said}
        scribe.run("busy", *grounds, text, state="RUNNING", ago=0, **told)
        verdict = Verdict("partial", True, text, (Finding("major", text),), (text,), (text,))
        judged = {"verdict": verdict, "subject": "over", "output": text}
        scribe.run("over", *grounds, text, message=text, hint=text, **judged | told)
        about = {"subject": "over", "final_subject": "over", "max_cycles": 1, "created_at": NOON}
        cycle = Cycle(review="over", independent=False, decision="UNCONVERGED")
        add(
            "reviewed", Review(id="r", cycles=(cycle,), stop="UNCONVERGED", objective=text, **about)
        )
        where = {"id": "a", "route": "odd", "identity": route.identity, "created_at": NOON}
        add("asked", Attestation(state="requested", by=text, basis=text, **where))
        asked = {"state": "requested", "created_at": NOON + 1, "kind": "command", "covers": text}
        asked |= {"patterns": (text,)}
        scribe.run("asks", *grounds, text, state="RUNNING", ago=1, **told)
        add("asked", Approval(id="b", run="asks", tool=text, detail=text, **asked))
