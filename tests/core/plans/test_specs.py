import json

import pytest
import tomlkit
from hypothesis import given
from hypothesis import strategies as st

from routedeck.core.base.errors import BadInput
from routedeck.core.config.documents import read_document
from routedeck.core.plans.diff import plan_diff
from routedeck.core.plans.graph import needs_of
from routedeck.core.plans.resolved_stage import resolve_stages
from routedeck.core.plans.spec import as_written
from routedeck.core.plans.validation import checked, readable_stages
from routedeck.tui.display.layout.text import Span
from routedeck.tui.display.plan_graph import graph
from tests.core.plans.specs import plan, stage

OF_THE_PLUGIN = {
    "id": "wf-3f2a91c4",
    "version": 2,
    "createdAt": 1,
    "updatedAt": 2,
    "pattern": "supervisor",
    "secondaryPatterns": ["router", "supervisor", "router"],
    "analysis": " 审查 the café ",
    "stages": [
        {"name": "a", "dependsOn": ["b"], "success": "Built", "primitives": ["subagent"]},
        {"name": "b", "dependsOn": [], "detail": "Look"},
    ],
    "successCriteria": [""],
    "roles": [{"label": "a", "prompt": "Be brief", "outputSchema": {"dependsOn": {"maxUsd": 1}}}],
    "monitoring": "Time",
    "budget": {"maxSubagents": 4, "maxRounds": 2, "note": "Cheap"},
}
YAML = """\
pattern: router
analysis: 2024-01-02
stages:
  - name: café
  - name: no
    dependsOn: [café]
successCriteria: [It works]
budget:
  maxUsd: 1.5
"""
READ = plan("café", {"name": "no", "dependsOn": ["café"]}, pattern="router")
READ |= {"analysis": "2024-01-02", "successCriteria": ["It works"], "budget": {"maxUsd": 1.5}}
FILES = {"yaml": YAML, "json": json.dumps(READ, indent=2), "toml": tomlkit.dumps(READ)}
KEYS = st.sampled_from(["name", "dependsOn", "branches", "stages", "budget", "roles", "label"])
ANYTHING = st.recursive(
    st.none() | st.booleans() | st.integers(-1, 2) | st.sampled_from(["a", "b", " "]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=3),
    max_leaves=12,
)
NAMES = st.sampled_from("abcde")
STAGES = st.lists(
    st.fixed_dictionaries({"name": NAMES}, optional={"dependsOn": st.lists(NAMES, max_size=3)}),
    min_size=1,
    unique_by=lambda one: one["name"],
)


def problems(spec):
    with pytest.raises(BadInput) as rejected:
        checked(spec)
    return rejected.value.details["problems"]


def drawn(*stages):
    needs = needs_of(checked(plan(*stages)).stages)
    lines = graph(needs, {name: Span(name, "plain") for name in needs})
    return ["".join(part.text for part in line).rstrip() for line in lines.values()]


def test_the_plugins_spec_is_taken_as_it_is():
    spec = checked(OF_THE_PLUGIN)
    written = dict(list(OF_THE_PLUGIN.items())[4:])
    assert as_written(spec.stored()) == written | {"secondaryPatterns": ["router"]}
    assert checked(spec.stored()) == spec
    assert [(resolved.name, bool(resolved.role)) for resolved in resolve_stages(spec)] == [
        ("b", False),
        ("a", True),
    ]


def test_every_problem_is_listed_at_once():
    stages = [stage("a", "bb"), stage("b", "b", sucess="x"), stage("c", "d"), "d", {"name": " "}]
    spec = plan(*stages, pattern="Router", successCriteria=[], budget={"maxRounds": 0})
    del spec["analysis"]
    said = [
        'pattern has a wrong value. It takes "evaluation-loop" or',
        'stages.2.sucess is unknown. Did you mean "success"?',
        "stages.5.name has a wrong value. It takes text that is not blank.",
        "successCriteria has a wrong value",
        "budget.maxRounds has a wrong value",
        "analysis is missing",
        'Stage "a" depends on "bb", which is not a stage. Did you mean "b"?',
        'Stage "b" depends on itself.',
        'These stages wait for each other: "c" → "d" → "c". "d" has no dependsOn',
    ]
    found = problems(spec)
    assert [one[: len(start)] for one, start in zip(found, said, strict=True)] == said


def test_a_plan_past_its_limits_is_refused_in_one_line():
    assert problems(plan(*map(str, range(201)))) == [
        "stages has 201 entries. It takes 1 to 200 entries."
    ]


@given(st.dictionaries(KEYS, ANYTHING), st.dictionaries(KEYS, ANYTHING))
def test_any_shape_is_accepted_or_explained_and_can_be_compared(changes, other):
    try:
        checked(plan("a") | changes)
    except BadInput as rejected:
        assert rejected.details["problems"]
    assert all(line[0] in "+-~" for line in plan_diff(changes, other).splitlines())


@given(STAGES)
def test_an_accepted_plan_can_run_in_order_and_any_plan_can_be_drawn(stages):
    needs = needs_of(readable_stages({"stages": [in_snake_case(one) for one in stages]}))
    assert graph(needs, dict.fromkeys(needs, Span("o", "plain"))).keys() == needs.keys()
    try:
        duties = resolve_stages(checked(plan(*stages)))
    except BadInput:
        return
    order = [resolved.name for resolved in duties]
    assert all(set(resolved.needs) <= set(order[:at]) for at, resolved in enumerate(duties))


def in_snake_case(one):
    return {key.replace("dependsOn", "depends_on"): value for key, value in one.items()}


def test_the_graph_shows_forks_joins_and_strangers():
    forked = [stage("a"), stage("b", "a"), stage("c", "a"), stage("d", "a")]
    assert drawn(*forked, stage("e", "b", "c", "d"), stage("f")) == [
        "a",
        "├─b",
        "├─│─c",
        "d │ │",
        "e─┴─╯",
        "  f",
    ]


def test_a_diff_reads_as_a_plan():
    old = plan("draft", "old", "ship", budget={"maxRounds": 2})
    new = plan({"name": "draft", "gate": True}, {"name": "test", "detail": "Run\nit"}, "ship")
    new |= {"successCriteria": ["It works", "It is fast"], "budget": {"maxRounds": 3}}
    assert plan_diff(checked(old).stored(), checked(new).stored()).splitlines() == [
        "- stage old",
        "~ stage draft",
        "+   gate: yes",
        "+ stage test",
        "+   detail: Run",
        "+     it",
        "+   after: draft",
        "~ stage ship",
        "~   after: old → test",
        "- criterion: It is tested",
        "+ criterion: It is fast",
        "~ budget, max rounds: 2 → 3",
    ]


@pytest.mark.parametrize("ending", FILES)
def test_a_file_from_windows_reads_the_same(tmp_path, ending):
    file = tmp_path / f"plan.{ending.upper()}"
    file.write_bytes(FILES[ending].replace("\n", "\r\n").encode("utf-8-sig"))
    assert checked(read_document(file, "X")) == checked(READ)


@pytest.mark.parametrize(
    ("ending", "text", "said"),
    [
        *((ending, " \n", "is empty") for ending in FILES),
        *((end, f"```\n{text}\n```", "Line 1 is a Markdown") for end, text in FILES.items()),
        ("yaml", YAML.replace(": router", ":\xa0router"), "Line 1 has a no-break space"),
        ("toml", FILES["toml"].replace("= ", "=\xa0"), "Line 1 has a no-break space"),
        ("yaml", YAML.replace("  maxUsd", "\tmaxUsd"), "Line 9 is indented with a tab"),
        (
            "yaml",
            "a: '#1'\nb: |\n  see #2\nc: Sort by column #2 first",
            "the # in line 4 would cut",
        ),
        ("yaml", "a: 1\nb: Look at: this", "Line 2 has a colon in its text"),
        ("json", '{\n// the plan\n"a": 1}', "Line 2 is a comment"),
        ("json", '{\n"a": 1,\n}', "Line 2 has a comma"),
        ("yaml", YAML.replace(" 1.5", ""), "budget.maxUsd has no value"),
        ("yaml", YAML.replace(" [café]", ""), "stages.2.dependsOn has no value"),
        ("yaml", YAML + "[a]: b\n", "keys is not text"),
        ("yaml", YAML + "success_criteria: [Again]\n", "successCriteria is unknown"),
    ],
)
def test_a_slip_in_a_file_is_named(tmp_path, ending, text, said):
    (file := tmp_path / f"plan.{ending}").write_text(text)
    with pytest.raises(BadInput) as refused:
        checked(read_document(file, "X"))
    assert said in f"{refused.value.message} {refused.value.hint}"
