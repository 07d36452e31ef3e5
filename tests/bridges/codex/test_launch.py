import os
import tomllib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from routedeck.bridges.agents import known_agents
from routedeck.bridges.codex import key_files
from routedeck.bridges.codex.launch import toml
from routedeck.core.base.errors import Refusal
from routedeck.core.config.discovery import discover


def create(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()


@given(st.recursive(st.text() | st.booleans(), lambda inner: st.dictionaries(st.text(), inner)))
def test_any_name_reaches_codex_as_it_is(value):
    assert tomllib.loads(f"key={toml(value)}") == {"key": value}


def test_only_key_files_are_hidden_and_each_once(tmp_path):
    hidden = [".aws/config", ".aws/credentials", ".codex/auth.json", "a/b/.env"]
    shown = [".git/config", ".env.example", ".env/site-packages/cacert.pem", "node_modules/a.pem"]
    create(tmp_path, *hidden, *shown)
    (tmp_path / "loop.pem").symlink_to("loop.pem")
    found = key_files.key_files([tmp_path], tmp_path, tmp_path / ".codex")
    assert found == [tmp_path / name for name in (".aws", ".codex/auth.json", "a/b/.env")]


def test_the_whole_repository_is_searched_unless_it_is_too_large_or_the_home(tmp_path, monkeypatch):
    create(tmp_path, ".git/HEAD", "api/.env", "web/.env")

    def found(home):
        files = key_files.key_files([tmp_path / "web"], home, home / ".codex")
        return [file.parent.name for file in files]

    assert found(tmp_path.parent / "home") == ["api", "web"]
    assert found(tmp_path) == ["web"]
    monkeypatch.setattr(key_files, "MAX_ENTRIES", 2)
    assert found(tmp_path.parent / "home") == ["web"]


@pytest.mark.parametrize(
    ("names", "why"),
    [
        ([f"{number}.pem" for number in range(key_files.MAX_KEY_FILES + 1)], "400 of them"),
        ([f"{number}.txt" for number in range(501)], "500 files"),
        ([os.fsdecode(b"caf\xe9/.env")], "not UTF-8"),
    ],
)
def test_a_folder_whose_keys_cannot_be_hidden_is_refused(tmp_path, monkeypatch, names, why):
    monkeypatch.setattr(key_files, "MAX_ENTRIES", 500)
    create(tmp_path, *names)
    with pytest.raises(Refusal, match=why):
        key_files.key_files([tmp_path], tmp_path / "home", tmp_path / "home")


@pytest.mark.parametrize(
    ("config", "provider"),
    [
        ('model = "gpt-5.5"\n# model_provider = "ollama"', "openai"),
        ('model_provider = "openai"', "openai"),
        ("model_provider='ollama'", None),
        ('openai_base_url = "http://127.0.0.1:1/v1"', None),
    ],
)
def test_a_codex_that_is_pointed_elsewhere_has_no_known_provider(tmp_path, config, provider):
    create(tmp_path, "codex")
    (tmp_path / "codex").chmod(0o755)
    (tmp_path / "config.toml").write_text(config)
    env = {"PATH": str(tmp_path), "HOME": str(tmp_path), "CODEX_HOME": str(tmp_path)}
    assert discover(env, known_agents()).routes["codex"].provider == provider
