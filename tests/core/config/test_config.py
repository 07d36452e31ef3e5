import pytest

from routedeck.bridges.agents import known_agents
from routedeck.core.base.errors import BadInput
from routedeck.core.base.home import Home
from routedeck.core.config.catalog import RouteCatalog
from tests.kit.files import put

GOOD = """\
[backends.local]
type = "api"
base_url = "http://127.0.0.1:1/v1"
[routes.small]
backend = "local"
provider = "qwen"
model = "小"
[pools]
balanced = ["small"]
"""
PTY = '[backends.b]\ntype = "pty"\ncommand = ["b"]\n'


@pytest.fixture
def load(tmp_path):
    def load(content=None, **env):
        if content is not None:
            data = content if isinstance(content, bytes) else content.encode()
            (tmp_path / "config.toml").write_bytes(data)
        return RouteCatalog(Home(tmp_path), env, known_agents())

    return load


@pytest.mark.parametrize(
    ("old", "new", "key", "mend"),
    [
        ("[pools]", "[pool]", "pool is unknown", '"pools"'),
        ("balanced", "balance", "pools.balance is unknown", '"balanced"'),
        ('["small"]', '"small"', "pools.balanced has a wrong value", "a list"),
        ('["small"]', '["smal"]', '"smal", which is not a route', '"small"'),
        ('"api"', '"openai"', "backends.local.type is unknown", "api"),
        ('type = "api"\n', "", "backends.local.type is missing", "acp"),
        ("http://", "", "backends.local.base_url has a wrong value", "URL"),
        ('backend = "local"', 'backend = "lokal"', "routes.small.backend", '"local"'),
        ('model = "小"\n', "", "routes.small.model is missing", "needs a model"),
        ("[pools]", '[limits]\nmax_concurrent = "4"\n[pools]', "limits.max_concurrent", "quotes"),
        ("[pools]", "[limits]\nidle_seconds = nan\n[pools]", "limits.idle_seconds", "above 0"),
        ("[pools]", '[projects.shop]\ndata_class = "internal"\n[pools]', "projects.shop", "~/"),
        ("[routes.small]", "[routes.gpt-5.6]", "routes.gpt-5.6 is unknown", '"gpt-5.6"'),
        ('"api"', '"API"', "backends.local.type is unknown", 'Did you mean "api"?'),
        ("[pools]", f'{PTY}prompt = "("\n[pools]', "backends.b is not valid", "`prompt` is not a"),
        ("[pools]", f"{PTY}quiet_seconds = 99\n[pools]", "b.quiet_seconds", "0.01 and up to 60,"),
        ('"qwen"', "“qwen”", "line 6", "straight quotes"),
    ],
)
def test_an_error_names_the_file_the_key_and_the_mend(load, tmp_path, old, new, key, mend):
    with pytest.raises(BadInput) as caught:
        load(GOOD.replace(old, new))
    assert str(tmp_path / "config.toml") in caught.value.message
    assert key in caught.value.message
    assert mend in caught.value.hint


def test_every_fault_is_listed_and_a_misplaced_key_is_not_repeated(load):
    text = GOOD.replace("[routes", 'api_key_env = "sk-my-real-key"\n[routes').replace(
        "provider", "maker"
    )
    with pytest.raises(BadInput) as caught:
        load(text)
    assert "api_key_env" in caught.value.message
    assert "routes.small.maker" in caught.value.message
    assert "sk-my" not in str(caught.value.as_dict())


def test_a_file_saved_on_windows_reads_the_same(load):
    assert load(GOOD.replace("\n", "\r\n").encode("utf-8-sig")).routes == load(GOOD).routes
    with pytest.raises(BadInput, match="not UTF-8"):
        load(GOOD.encode("utf-16"))


def test_discovery_finds_programs_and_keys_without_running_anything(load, tmp_path):
    program = tmp_path / "opencode"
    program.write_text(f"#!/bin/sh\n: > {tmp_path}/ran\n")
    program.chmod(0o755)
    routes = load(PATH=str(tmp_path), ANTHROPIC_API_KEY="dummy", OPENAI_API_KEY="").routes
    assert {name: (route.provider, list(route.pools)) for name, route in routes.items()} == {
        "opencode": (None, ["balanced", "advanced"]),
        "claude-sonnet-5-6": ("anthropic", ["balanced"]),
        "claude-opus-5-6": ("anthropic", ["advanced"]),
    }
    assert not (tmp_path / "ran").exists()

    program.write_text("#!/bin/sh\n# upgraded\n")
    upgraded = load(PATH=str(tmp_path)).routes["opencode"]
    assert upgraded.fingerprint != routes["opencode"].fingerprint
    assert upgraded.identity == routes["opencode"].identity


def test_a_key_for_a_gateway_stays_with_the_gateway(load):
    catalog = load(OPENAI_API_KEY="dummy", OPENAI_BASE_URL="http://127.0.0.1:1/v1")
    assert catalog.backends["openai"].base_url == "http://127.0.0.1:1/v1"
    assert {route.provider for route in catalog.routes.values()} == {None}


@pytest.mark.parametrize("env", [{}, {"DEEPSEEK_API_KEY": "dummy-value-of-the-key"}])
def test_init_writes_what_was_found_and_never_overwrites(sandbox, env):
    found = sandbox.json("routes", env=env)
    sandbox.run("init", env=env)
    assert sandbox.json("routes") == found
    assert b"dummy-value" not in sandbox.stored_bytes()
    assert sandbox.json("init", status=3)["reason"] == "CONFIG_EXISTS"


def test_a_tilde_is_the_callers_home_in_a_programs_arguments_and_variables(load):
    config = """
    [backends.b]
    type = "acp"
    command = ["~/agent", "~/main.js", "--state=~/state", "HEAD~/1", "~nobody-known/x"]
    env = { DIR = "~", PATH = "/bin:~/bin", URL = "http://host/~/a" }
    modes.full = { args = ["~/policy"], env = { RULES = "~/rules" } }
    """
    backend = load(config, HOME="/me").backends["b"]
    assert backend.command == (
        *("/me/agent", "/me/main.js", "--state=/me/state"),
        *("HEAD~/1", "~nobody-known/x"),
    )
    assert backend.env == {"DIR": "/me", "PATH": "/bin:/me/bin", "URL": "http://host/~/a"}
    mode = backend.modes["full"]
    assert (mode.args, mode.env) == (("/me/policy",), {"RULES": "/me/rules"})


@pytest.mark.parametrize(
    ("agent", "file", "text"),
    [
        ("claude", ".claude/settings.json", '{"model": "MODEL", "theme": "THEME"}'),
        ("codex", ".codex/config.toml", 'model = "MODEL"\n[tui]\ntheme = "THEME"'),
        ("grok", ".grok/config.toml", '[models]\ndefault = "MODEL"\n[ui]\ntheme = "THEME"'),
        ("gemini", ".gemini/settings.json", '{"model": {"name": "MODEL"}, "theme": "THEME"}'),
        ("qwen", ".qwen/settings.json", '{"model": {"name": "MODEL"}, "theme": "THEME"}'),
        ("opencode", ".config/opencode/opencode.json", '{"model": "MODEL", "theme": "THEME"}'),
        ("dsh", ".dsh/cordis.patch.yml", "- config:\n    model: MODEL\n    theme: THEME"),
    ],
)
def test_evidence_ends_when_an_agents_default_model_changes(load, tmp_path, agent, file, text):
    config = f"""
    backends.b = {{ type = "acp", command = ["{agent}"] }}
    routes = {{ default = {{ backend = "b" }}, named = {{ backend = "b", model = "m" }} }}
    """

    def fingerprints(model, theme):
        put(tmp_path, {file: text.replace("MODEL", model).replace("THEME", theme)})
        return [route.fingerprint for route in load(config, HOME=str(tmp_path)).routes.values()]

    default, named = fingerprints("one", "dark")
    assert fingerprints("one", "light") == [default, named]
    assert [one in (default, named) for one in fingerprints("two", "dark")] == [False, True]
