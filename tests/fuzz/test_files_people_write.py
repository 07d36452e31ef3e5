"""Documents, plans, role files and the config: read exactly, or refused by name."""

import contextlib
import io
import json
import tomllib

import msgspec
import pytest
import tomlkit
from hypothesis import example, given
from hypothesis import strategies as st
from ruamel.yaml import YAML

from routedeck.bridges.acp.modes import mode_for
from routedeck.bridges.acp.usage import is_subscribed
from routedeck.bridges.agents import known_agents
from routedeck.core.base.errors import BadInput, Refusal
from routedeck.core.base.home import Home
from routedeck.core.config.backend_settings import AcpSettings
from routedeck.core.config.catalog import RouteCatalog
from routedeck.core.config.documents import read_document
from routedeck.core.model.backend import SessionSpec
from routedeck.core.model.records.runs import Scope
from routedeck.core.plans.diff import plan_diff
from routedeck.core.plans.graph import cycles_in, in_order
from routedeck.core.plans.resolved_stage import resolve_stages, stage_prompt
from routedeck.core.plans.spec import as_written
from routedeck.core.plans.validation import checked
from routedeck.core.roles.library import RoleLibrary
from routedeck.core.roles.role import NamedRole
from tests.fuzz.strategies import TEXT, WIRE_JUNK, documents, junk, mistyped, mutated

PLAN = {
    "pattern": "router",
    "secondaryPatterns": ["supervisor"],
    "analysis": "Why.",
    "stages": [
        {"name": "a", "branches": ["b", "c"], "role": "judge", "gate": True},
        {"name": "b", "detail": "B.", "permission": "edit", "review": False},
        {"name": "c", "dependsOn": ["a"], "primitives": ["read"]},
        {"name": "d", "success": "Done."},
    ],
    "roles": [{"label": "judge", "prompt": "Judge.", "outputSchema": {"maxRounds": 1}}],
    "successCriteria": ["It works."],
    "budget": {"maxRounds": 2, "maxUsd": 0.5},
}
CONFIG = """
[backends]
local = { type = "api", base_url = "http://127.0.0.1:9/v1", api_key_env = "KEY" }
chat = { type = "pty", command = ["chat"], prompt = "> ", quiet_seconds = 1 }
known = { type = "claude", env = { A = "b" } }
[backends.mine]
type = "acp"
command = ["mine", "--acp"]
schema_meta = ["in", "out"]
subscription_files = { "~/plan" = "paid" }
modes.readonly = { args = ["-r"], files = { a = "b" }, refused_files = { "*.toml" = "hook" } }
[routes]
small = { backend = "local", model = "m", efforts = { advanced = "high" } }
big = { backend = "mine", provider = "p", price = { input = 1, output = 2 } }
[pools]
advanced = ["small", "big"]
[limits]
max_depth = 2
[budgets]
day = { usd = 5 }
[projects]
"~/shop" = { data_class = "confidential" }
[mcp]
folders = ["~/shop"]
"""
ROLE = {"description": "D", "role": "deep", "permission": "ask", "tools": ["read"], "levels": 1}
PLUGIN_ROLE = {
    "backend": "claude-code",
    "permissionMode": "full",
    "allowDelegation": True,
    "overrides": {
        "agentOptions": {"model": "m", "maxTokens": 9},
        "persona": "P",
        "toolFilter": {"allow": ["bash", "write"], "deny": ["edit"]},
        "maxDepth": 2,
    },
}
SLIPS = [
    *"[]{}\"':,=#-?&*!|>%@`\\\n\t \0\xa0\ufeff",
    *("&a ", "*a ", "<<: ", "? ", "---\n", "%YAML 1.3\n---\n", "%YAML 2.0\n---\n", "\\ud83d"),
    *(f" !!{tag} " for tag in ("bool", "int", "float", "set", "omap", "binary", "timestamp")),
    *(" .nan", " inf", " 0x_", "1e999", " 2026-13-01", " 2026-01-01", "9" * 5000, "[" * 600),
]


def yaml(document):
    text, writer = io.StringIO(), YAML(typ="safe", pure=True)
    writer.default_flow_style, writer.width = False, 10**6
    writer.dump(document, text)
    return text.getvalue()


WRITERS = {"json": json.dumps, "toml": tomlkit.dumps, "yaml": yaml}


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    home = Home(tmp_path_factory.mktemp("home"))
    home.roles.mkdir()
    return home


def read(home, ending, text):
    (file := home.folder / f"document.{ending}").write_text(text, encoding="utf-8")
    return read_document(file, "BAD_FILE")


@given(st.dictionaries(TEXT, documents(st.booleans() | st.integers() | TEXT, TEXT), min_size=1))
def test_a_document_reads_the_same_in_every_format(home, document):
    for ending, write in WRITERS.items():
        assert read(home, ending, write(document)) == document


@given(st.one_of([st.tuples(st.just(e), mistyped(w(PLAN), SLIPS)) for e, w in WRITERS.items()]))
@example(("yaml", "a: !!bool perhaps"))
@example(("yaml", "%YAML 1.3\n---\na: 1"))
@pytest.mark.filterwarnings("error")
def test_a_mistyped_document_is_plain_json_or_refused(home, file):
    with contextlib.suppress(BadInput):
        document = read(home, *file)
        assert msgspec.json.decode(msgspec.json.encode(document)) == document


@given(mutated(PLAN, junk(None, "a", "b", "c", "d")))
@example(PLAN)
def test_an_accepted_plan_survives_storing_and_rewriting(document):
    try:
        spec = checked(document)
    except BadInput as rejection:
        assert document is not PLAN
        assert rejection.details["problems"]
        return
    assert checked(as_written(spec.stored())) == checked({}, spec.stored()) == spec
    assert not plan_diff(spec.stored(), spec.stored())
    duties = resolve_stages(spec)
    assert sorted(resolved.name for resolved in duties) == sorted(
        stage.name for stage in spec.stages
    )
    assert all(
        resolved.stage.detail in stage_prompt(resolved, spec.analysis, []) for resolved in duties
    )


@given(
    st.fixed_dictionaries(dict.fromkeys("abcde", st.lists(st.sampled_from("abcde"), max_size=2)))
)
def test_a_loop_is_reported_exactly_when_no_order_exists(needs):
    order, cycles = in_order(needs), cycles_in(needs)
    assert bool(cycles) != all(set(needs[name]) <= set(order[:at]) for at, name in enumerate(order))
    assert all(
        cycle[at + 1] in needs[name] for cycle in cycles for at, name in enumerate(cycle[:-1])
    )


def as_toml(document):
    return mutated(document, junk(float("inf"), "a{99999999999}", "/", "**a")).map(tomlkit.dumps)


@given(as_toml(tomllib.loads(CONFIG)) | mistyped(CONFIG, SLIPS))
@example(CONFIG)
@example(CONFIG.replace('a = "b"', "a = 1"))
@example(CONFIG.replace("*.toml", "**.toml"))
@example(CONFIG.replace("paid", "("))
@example(CONFIG.replace("shop", "\\u0000"))
def test_a_config_is_refused_or_can_be_used(home, text):
    home.config.write_text(text, encoding="utf-8")
    env = {"HOME": str(home.folder), "PATH": str(home.folder)}
    try:
        catalog = RouteCatalog(home, env, known_agents())
    except BadInput as refusal:
        assert text is not CONFIG
        assert (refusal.reason, bool(refusal.hint)) == ("BAD_CONFIG", True)
        return
    assert all(route.backend in catalog.backends for route in catalog.routes.values())
    catalog.min_data_class(Scope(cwd=str(home.folder)))
    for settings in catalog.backends.values():
        if isinstance(settings, AcpSettings):
            is_subscribed(settings, env)
            with contextlib.suppress(Refusal):
                mode_for(settings, SessionSpec(cwd=home.folder, env=env))


@given(
    st.tuples(st.just("toml"), as_toml(ROLE) | mistyped(tomlkit.dumps(ROLE), SLIPS))
    | st.tuples(st.just("json"), mutated(PLUGIN_ROLE, WIRE_JUNK).map(json.dumps))
    | st.tuples(st.just("json"), mistyped(json.dumps(PLUGIN_ROLE), SLIPS))
)
@example(("toml", f"levels = {'9' * 5000}"))
@example(("json", '{"overrides": {"agentOptions": {"maxTokens": -1}}}'))
def test_a_role_file_gives_a_valid_role_or_an_error_of_its_own(home, written):
    ending, text = written
    (file := home.roles / f"mine.{ending}").write_text(text, encoding="utf-8")
    try:
        roles = {role.pop("id"): role for role in RoleLibrary(home).listing()}
    finally:
        file.unlink()
    assert roles["mine"].pop("file") == str(file)
    if "error" not in roles["mine"]:
        msgspec.convert(roles["mine"], NamedRole)
    assert "error" not in roles["general"]


@given(mutated(checked(PLAN).stored(), junk(None)), mutated(checked(PLAN).stored(), junk(None)))
@example({"success_criteria": []}, {})
def test_a_difference_between_plans_shows_in_both_directions(old, new):
    forward, backward = plan_diff(old, new), plan_diff(new, old)
    assert bool(forward) == bool(backward)
    assert "criteria in a new order" not in forward or len(old["success_criteria"]) > 1
