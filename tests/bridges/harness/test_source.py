import copy
import json
import shutil
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from routedeck.core.text.free_text import free_fields
from tests.bridges.harness.reading import Reader
from tests.bridges.harness.samples import one_of_everything
from tests.kit.harness_files import Journal, Log, js, sealed, write_registry


def test_default_places_need_no_config(tmp_path):
    user, home = tmp_path / "user", tmp_path / "elsewhere"
    Journal(user / ".dsh/portable-multi-agent-state").assignment("set-up-script")
    Journal(home / "portable-multi-agent-state").assignment("default")
    Journal(tmp_path / "named").assignment("patched")
    write_registry(user / ".dsh", {"registered": ("codex", "full")})
    write_registry(user / "kept", {"moved": ("codex", "full")})
    reader = Reader(home, env={"HOME": str(user)}).settle()
    assert reader.statuses().keys() == {"set-up-script", "default", "registered"}
    patch = home / "profiles/web/cordis.patch.yml"
    patch.parent.mkdir(parents=True)
    patch.write_text(
        f"- {{id: portable-multi-agent, config: {{stateRoot: {tmp_path / 'named'}}}}}\n"
        "- insert:\n  - disabled: !!js process.exit()\n"
        "    config: &loop {registryPath: ~/kept/subagents-registry.json, self: *loop}\n"
    )
    assert reader.refresh([patch])
    assert reader.statuses().keys() >= {"patched", "moved"}
    assert tmp_path / "named" in reader.folders()
    assert {patch.parent, user / "kept"} <= set(reader.shallow_folders())
    patch.write_text("stateRoot: [")
    assert reader.settle([patch]).statuses().keys() == {"set-up-script", "default", "registered"}


def test_further_places_are_added_and_each_is_read_once(home, tmp_path):
    Log(home, "same")
    Log(tmp_path / "second", "same")
    Journal(tmp_path / "state").assignment("run")
    registry = write_registry(tmp_path / "r", {"child": ("codex", "full")})
    (tmp_path / "link").symlink_to(home)
    places = {"state_roots": [tmp_path / "state"], "registries": [registry]}
    reader = Reader(home, homes=[tmp_path / "second", tmp_path / "link"], **places).settle()
    assert sorted(row.id for row in reader.snapshot.runs) == ["child", "run", "same", "same"]
    assert len({row.key for row in reader.snapshot.runs}) == 4
    assert reader.refresh([Log(tmp_path / "link", "linked").path])


def test_a_home_may_be_a_state_root(home, reader):
    reader.settle().refresh([Journal(home).assignment("run")])
    assert reader.statuses() == {"run": "done"}


def test_the_registry_of_the_plugins_forerunner_counts_until_it_is_taken_over(home, reader):
    (home / "product-subagents-registry.json").write_bytes(js({"old": {"product": "codex"}}))
    assert reader.settle().run("old").backend == "codex"
    (home / "subagents-registry.migrated").touch()
    assert reader.settle().statuses() == {}


def test_a_home_that_appears_later_is_found_from_the_event_for_its_folder(tmp_path):
    home = tmp_path / "dsh"
    reader = Reader(home).settle()
    assert (reader.found, reader.folders(), reader.shallow_folders()) == (False, [], [tmp_path])
    one_of_everything(home)
    assert reader.refresh([home])
    assert reader.found
    assert reader.everything() == Reader(home, reader.at).settle().everything()
    assert reader.folders() == [home / "portable-multi-agent-state", home / "sessions"]
    assert reader.shallow_folders() == [home, home / "storages"]
    rows = reader.snapshot.runs
    shutil.rmtree(home)
    assert all(reader.detail(row) and reader.transcript(row, tail=True) for row in rows)
    assert reader.refresh([home])
    assert reader.everything() == "[[],[],[]]"


def test_nothing_in_the_folders_changes(home, reader):
    def listing():
        stats = {path: path.stat() for path in [home, *home.rglob("*")]}
        return {
            path: (one.st_size, one.st_mtime_ns, one.st_ctime_ns) for path, one in stats.items()
        }

    one_of_everything(home)
    before = listing()
    assert "Some words." in reader.settle().settle(before).everything()
    assert listing() == before


@pytest.mark.parametrize("secret", ["sk-" + "Z" * 40, "ZZZZ-a-password-of-no-known-shape"])
@pytest.mark.parametrize("lead", [0, 150])
def test_secrets_are_masked_everywhere_even_where_an_excerpt_is_cut(home, secret, lead):
    one_of_everything(home, f"{'x' * lead} {secret} and more")
    shown = Reader(home, env={"SOME_PASSWORD": secret}).settle().everything()
    assert "[REDACTED:key]" in shown
    assert "ZZZZ" not in shown


def test_what_people_and_models_wrote_is_only_in_free_fields(home, reader):
    def metadata(value):
        if isinstance(value, msgspec.Struct):
            names = set(value.__struct_fields__) - free_fields(type(value))
            return [metadata(getattr(value, name)) for name in names]
        return list(map(metadata, value)) if isinstance(value, tuple) else value

    one_of_everything(home, "Confidential")
    rows = [row for kind in vars(reader.settle().snapshot).values() for row in kind]
    assert "Confidential" in reader.everything()
    assert "Confidential" not in repr([metadata((row, reader.detail(row))) for row in rows])


def test_details_can_be_read_during_a_refresh(home, reader):
    one_of_everything(home)
    reader.settle()

    def churn():
        for number in range(40):
            log = Log(home, f"s{number}").start().call("read")
            journal = Journal(home / "portable-multi-agent-state", f"owner-{number % 5}")
            reader.refresh([log.path, journal.qualify(), journal.assignment(f"r{number}")])
            if number % 2:
                shutil.rmtree(log.path.parent)

    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    with ThreadPoolExecutor() as pool:
        churning = pool.submit(churn)
        while not churning.done():
            reader.everything()
    sys.setswitchinterval(interval)
    churning.result()
    assert reader.settle().snapshot == Reader(home, reader.at).settle().snapshot


def test_importing_is_light():
    code = "import sys, routedeck.bridges.harness.source; print(*sys.modules)"
    loaded = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, check=True, text=True
    )
    assert not {"zstandard", "psutil", "ruamel.yaml", "pydantic"} & set(loaded.stdout.split())


def deep(levels):
    return [deep(levels - 1)] if levels else []


ODD = [
    None,
    True,
    -1,
    0.5,
    2**70,
    "",
    "\ud83d",
    "\0\x1b[2J",
    "x" * 50_000,
    [],
    [None],
    {},
    deep(300),
]
ODD += [[{}], {"": {}}, "RUNNING", "root", "relay", "loop-review-1"]


def slots(value):
    keys = value if isinstance(value, dict) else range(len(value))
    for key in keys:
        yield value, key
        if isinstance(value[key], dict | list) and value[key] != ODD[12]:
            yield from slots(value[key])


def resealed(value):
    if not (isinstance(value, dict) and value.pop("sha256", None)):
        return js(value)
    return sealed(value.get("record", value), value)


@given(st.randoms(use_true_random=False))
def test_mutated_records_never_raise_and_hide_no_others(random):
    with tempfile.TemporaryDirectory() as folder:
        home = Path(folder)
        one_of_everything(home)
        paths = sorted(path for path in home.rglob("*.json*"))
        Journal(home / "portable-multi-agent-state").assignment("untouched")
        reader = Reader(home).settle()
        for path in paths:
            values = list(map(json.loads, path.read_bytes().splitlines()))
            holder, key = random.choice(list(slots(values)))
            if random.random() < 0.2:
                with suppress(IndexError):
                    del holder[key]
            else:
                holder[key] = copy.copy(random.choice(ODD))
            ending = b"\n" * (path.suffix == ".jsonl")
            path.write_bytes(b"".join(resealed(value) + ending for value in values))
        reader.settle(paths).later(10_000)
        assert reader.run("untouched").status in ("done", "partial", "failed")
        assert reader.everything()
        for rows in vars(reader.snapshot).values():
            assert [row.place for row in rows] == sorted({row.place for row in rows})
