"""The real harness works while the console is open."""

import re

import pytest

from tests.kit.model_server import Call, Gate, Reply

PLAN = {
    "pattern": "supervisor",
    "analysis": "One lead, one crawler.",
    "stages": [{"name": "crawl"}],
    "successCriteria": ["No dead link."],
}
SECOND = {
    "reason": "Some links need mending.",
    "changes": {"stages": [{"name": "crawl"}, {"name": "mend"}]},
}
CHILD = {"description": "link crawler", "prompt": "Crawl the local links."}


@pytest.mark.real
def test_plans_and_a_child_appear_as_they_happen(sandbox, terminal, model_server, real_harness):
    may_adapt, may_delegate, never = Gate(), Gate(), Gate()
    steps = [
        Reply(calls=[Call("orchestrate", PLAN)]),
        Reply(calls=[Call("adapt_workflow", SECOND)], gate=may_adapt),
        Reply(calls=[Call("subagent", CHILD)], gate=may_delegate),
        Reply("The crawler is at work."),
    ]

    def script(conversation):
        if any(CHILD["prompt"] in text for text in conversation.said("user")):
            return Reply("Crawling.", gate=never)
        return steps[len(conversation.said("assistant"))]

    model_server.script = script
    console = terminal(size=(160, 50))
    console.wait_for("Children")
    real_harness.start("Check the site.")

    first = console.wait_for(re.compile(r"wf-\w{8} +h(arness)? .*v1"), seconds=90)
    assert "v2" not in first
    may_adapt.set()
    second = console.wait_for(re.compile(r"wf-\w{8} +h(arness)? .*v2"))
    assert "link crawler" not in second
    console.press("4")
    console.wait_for(SECOND["reason"], "+ stage mend")
    may_delegate.set()
    console.wait_for(re.compile(r"└ link crawler +h(arness)? .*working"))
    assert never.reached.wait(30)

    real_harness.kill()
    console.wait_for(re.compile(r"└ link crawler +h(arness)? .*crashed"))
    root, child = sandbox.json("runs")
    assert (child["status"], child["parent"]) == ("crashed", root["id"])
    (workflow,) = sandbox.json("workflows")
    assert (workflow["version"], workflow["status"]) == (2, "crashed")
