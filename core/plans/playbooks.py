"""Planning instructions for models: one for all plans, and a playbook for each pattern."""

from typing import NamedTuple

from routedeck.core.plans.spec import Pattern


class Playbook(NamedTuple):
    summary: str
    text: str


PLAN_FIRST = """\
When a request takes several steps or several agents, plan before you work. Pick the pattern that \
fits, read its playbook, and record the stages and the success criteria with `orchestrate`. \
Recording starts nothing. If what you learn changes the plan, say why with `adapt_workflow`. At \
the end call `complete_workflow`, and answer each criterion truthfully. A request that you can \
simply do needs no plan."""

PLAYBOOKS: dict[Pattern, Playbook] = {
    "prompt-chaining": Playbook(
        "Steps in order, each working on what the one before produced.",
        """\
Use it when there are about three steps or more and none can start before the last has ended.

1. Name each stage after the thing that it hands on: an outline, a patch, a list.
2. Put in `success` a test of that thing which someone else could apply.
3. Leave `dependsOn` out. Each stage then follows the one before.
4. Apply the test before you move on, and hand on the result, not the story of how you got it.

A flaw grows with every step that builds on it. When a test fails, stop, fix the earliest stage \
that is wrong, and redo everything after it.""",
    ),
    "parallel-workers": Playbook(
        "Separate pieces done side by side, then merged.",
        """\
Use it when the pieces share no files, no state and no decisions.

1. Cut the job so that each item belongs to exactly one piece.
2. Give every piece `dependsOn: []`, a prompt that stands alone, and the same form of answer.
3. Start them all before you wait for any.
4. End with a stage that depends on all of them, merges their answers and settles conflicts.

If one piece fails, repeat that piece alone, and name any gap that remains. If two pieces turn out \
to need each other, the cut was wrong: adapt the plan.""",
    ),
    "router": Playbook(
        "First decide what kind of request it is, then follow the one branch that suits it.",
        """\
Use it when requests that look alike need different handling.

1. Make the first stage the decision, and list the stages that it chooses among in `branches`.
2. Say in each branch's `detail` which requests belong there. No request should fit two.
3. State the choice and its reason before any work on it begins.
4. If a branch has a pattern of its own, list that in `secondaryPatterns`.

When the request does not tell you enough to choose, ask. When the choice proves wrong, adapt the \
plan and give that as the reason.""",
    ),
    "supervisor": Playbook(
        "A lead instructs the workers, has every result reviewed, and fits the parts together.",
        """\
Use it when the pieces meet at shared interfaces or must reach one standard.

1. Settle the interfaces and the standard first, as a stage that the others depend on.
2. Give each worker its goal, its limits, and in `success` what it will be judged by.
3. Have each result reviewed before anything builds on it. Send it back with specific findings.
4. End with a stage that joins the parts and checks the whole.

A worker's report is only a claim until it is checked. If a piece comes back wrong twice, cut it \
smaller or do it yourself.""",
    ),
    "evaluation-loop": Playbook(
        "Draft, have another model judge the draft against a fixed rubric, and revise.",
        """\
Use it when you can say beforehand what a good result looks like.

1. Write the rubric as `successCriteria` before the first draft, and then leave it alone.
2. Set `budget.maxRounds`. Three is usually enough.
3. Have someone other than the author judge each draft and list its errors.
4. Revise for those errors only, and stop as soon as the judge finds none that matters.

When the rounds run out, hand over the best draft together with its open errors, and do not call \
the plan achieved.""",
    ),
}
