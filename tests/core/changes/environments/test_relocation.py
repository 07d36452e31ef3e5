"""Environments are written out here as installers write them; test_installers.py runs those."""

import base64
import hashlib
import json
import os
from pathlib import Path
from urllib.parse import quote

import pytest
from hypothesis import given
from hypothesis import strategies as st

from routedeck.core.base.errors import Refusal
from routedeck.core.changes.environments.moves import Moves
from routedeck.core.changes.environments.site_packages import is_environment
from tests.core.changes.environments.copies import Copied, shell
from tests.core.changes.environments.venvs import (
    CODE,
    PYTHON,
    SITE,
    SOURCE,
    VERSION,
    editable,
    script,
    venv,
)
from tests.core.changes.repos import Repo, on_disk, write


@pytest.fixture
def repo(tmp_path):
    repo = Repo(tmp_path)
    ignored = ".venv\nnode_modules\ntarget\n__pycache__\n"
    repo.commit(
        {SOURCE: CODE, "pyproject.toml": '[project]\nname = "shop"\n', ".gitignore": ignored}
    )
    repo.env |= {"PATH": os.defpath, "PYTHONDONTWRITEBYTECODE": "1"}
    return repo


def active(repo, prefix):
    return repo.env | {"VIRTUAL_ENV": str(prefix), "PATH": f"{prefix}/bin:{os.defpath}"}


def refusal(copied, changes, command):
    with pytest.raises(Refusal) as raised:
        copied.check(changes, command)
    assert raised.value.reason == "CHECK_NOT_ISOLATED"
    return raised.value.with_hint


def poetry_folder(repo):
    digest = base64.urlsafe_b64encode(hashlib.sha256(bytes(repo.root)).digest())[:8].decode()
    return f".cache/pypoetry/virtualenvs/shop-{digest}-py{VERSION}"


@pytest.mark.parametrize(
    "way",
    [
        *("inside", "inside, active", "not ignored", "active", "only on PATH", "linked"),
        *("poetry", "virtualenvwrapper", "uv's variable", "through a link to the checkout"),
        "stored under another name",
    ],
)
def test_the_copy_runs_its_own_code_and_leaves_the_environment_alone(repo, way):
    prefix = {
        "inside": repo.root / ".venv",
        "inside, active": repo.root / ".venv",
        "not ignored": repo.root / "venv",
        "through a link to the checkout": repo.base / "alias/.venv",
        "poetry": repo.base / poetry_folder(repo),
    }.get(way, repo.base / ".virtualenvs/work")
    (repo.base / "alias").symlink_to(repo.root)
    editable(prefix, repo.base / "alias" if "through" in way else repo.root)
    env = active(repo, prefix) if "active" in way else repo.env
    if way == "only on PATH":
        env["PATH"] = f"{prefix}/bin:{os.defpath}"
    elif way == "linked":
        (repo.root / ".venv").symlink_to(prefix)
    elif way == "virtualenvwrapper":
        (prefix / ".project").write_text(f"{repo.root}\n")
    elif way == "uv's variable":
        env["UV_PROJECT_ENVIRONMENT"] = str(prefix)
    before = on_disk(prefix, times=True)

    copied = Copied(repo, env)
    assert copied.run("shop") == str(copied.root / SOURCE)
    copied.check({SOURCE: CODE + "# changed\n"}, "shop", "python -m unittest")
    library = Path(copied.run("python -c 'import library; print(library.__file__)'"))
    library.write_text("secret of the first run")
    library.with_name("added.py").write_text("secret of the first run")
    assert on_disk(prefix, times=True) == before

    copied.reuse("second")
    assert copied.run("shop") == str(copied.root / SOURCE)
    left = repr(on_disk(copied.folder))
    assert "secret of the first run" not in left
    assert "longlong" not in left


def test_a_conda_environment_is_not_isolated_from_an_install_for_the_user(repo):
    prefix = venv(repo.base / "envs/shop", {})
    (prefix / "pyvenv.cfg").unlink()
    (prefix / "conda-meta").mkdir()
    env = repo.env | {"CONDA_PREFIX": str(prefix), "PATH": f"{prefix}/bin:{os.defpath}"}
    copied = Copied(repo, env)
    copied.check({SOURCE: ""}, "shop")
    write(repo.base / ".local" / SITE, {"easy-install.pth": f"{repo.root}/src\n"})
    assert "easy-install.pth makes Python import from" in refusal(copied, {SOURCE: ""}, "shop")


@pytest.mark.skipif(is_environment(PYTHON.parents[1]), reason="this Python is a conda environment")
def test_a_shared_interpreter_gets_a_private_layer(repo):
    user_site = repo.base / ".local" / SITE
    write(user_site, {"easy-install.pth": f"{repo.root}/src\n", "library.py": ""})
    script(repo.base / ".local/bin/shop", PYTHON)
    write(repo.root, {"src/gone.py": ""})
    (repo.base / ".local/bin/python3").symlink_to(PYTHON)
    env = repo.env | {"PATH": f"{repo.base}/.local/bin:{os.defpath}"}
    assert shell("shop", repo.root, env) == str(repo.root / SOURCE)

    copied = Copied(repo, env)
    copied.check({"src/gone.py": None}, "shop")
    assert copied.run("shop") == str(copied.root / SOURCE)
    assert copied.run("python -c 'import library' && ! python -c 'import gone'") == ""
    installs_in = copied.run("python -c 'import sysconfig; print(sysconfig.get_path(\"purelib\"))'")
    assert Path(installs_in).is_relative_to(copied.side)
    said = refusal(copied, {SOURCE: ""}, f"{PYTHON} -m unittest")
    assert f"easy-install.pth makes Python import from {repo.root}/src" in said


def test_generated_files_are_rewritten_in_their_own_syntax(repo):
    root, prefix = repo.root, repo.root / ".venv"
    files = {
        "finder.pth": "import _finder\n",
        "_finder.py": f"import sys; sys.path.append('{root}/src')\nOTHER = '{root}-old/src'\n",
        "shop-1.dist-info/direct_url.json": json.dumps({"url": root.as_uri(), "dir_info": {}}),
    }
    venv(prefix, files)
    long_form = f"#!/bin/sh\n'''exec' '{prefix}/bin/python' \"$0\" \"$@\"\n' '''\n"
    (prefix / "bin/shop").write_text(long_form + "import shop; shop.main()\n")
    write(prefix, {"bin/activate": f"A={prefix}\nB='{prefix}'\nC=\"{prefix}\"\n"})
    shell(f"{PYTHON} -m compileall -q --invalidation-mode unchecked-hash {SITE}", prefix, repo.env)

    copied = Copied(repo, repo.env)
    assert copied.run("shop") == str(copied.root / SOURCE)
    assert copied.run("python -c 'import _finder; print(_finder.OTHER)'") == f"{root}-old/src"
    said = copied.run('. .venv/bin/activate; printf "%s\\n" "$A" "$B" "$C"')
    assert said.splitlines() == [f"{copied.root}/.venv"] * 3
    origin = json.loads(
        (copied.root / ".venv" / SITE / "shop-1.dist-info/direct_url.json").read_text()
    )
    assert origin["url"] == "file://" + quote(str(copied.root))
    assert f".venv/{SITE}/_finder.py".encode() in copied.rewritten
    assert f".venv/{SITE}/library.py".encode() not in copied.rewritten


def test_links_lead_into_the_copy_or_to_the_same_neighbour(repo):
    write(repo.base, {"lib/index.js": "", "shared/node_modules/left/index.js": ""})
    write(repo.root, {"node_modules/plain/index.js": "", "web/package.json": "{}"})
    links = {
        "node_modules/absolute": repo.root / "src",
        "node_modules/relative": "../src",
        "node_modules/out-and-back": "../../repo/src",
        "node_modules/neighbour": "../../lib",
        "web/node_modules": repo.base / "shared/node_modules",
        "../shared/node_modules/shop": "../../repo/src",
    }
    for name, target in links.items():
        (repo.root / name).symlink_to(target)

    copied = Copied(repo, repo.env)
    for name in ("absolute", "relative", "out-and-back", "../web/node_modules/shop"):
        assert (copied.root / "node_modules" / name).resolve() == copied.root / "src"
    assert (copied.root / "node_modules/neighbour").resolve() == repo.base / "lib"
    assert (copied.root / "web/node_modules/left/index.js").resolve().is_relative_to(copied.side)


def test_variables_name_the_copy_except_for_state_and_keys(repo):
    root = repo.root
    (repo.base / "alias").symlink_to(root)
    kept = {
        "ROUTEDECK_HOME": f"{root}/.routedeck",
        "CODEX_HOME": f"{root}/.codex",
        "GOOGLE_APPLICATION_CREDENTIALS": f"{root}/credentials.json",
        "NEIGHBOURS": f"{root}2:{root}.old:/backup{root}",
    }
    moved = {
        "PYTHONPATH": "{0}/src:/opt/lib:{0}",
        "CFLAGS": "-I{0}/include -L{0}",
        "NODE_OPTIONS": "--require={0}/hook.js",
        "DATABASE": "sqlite:///{0}/db",
    }
    env = repo.env | kept | {name: value.format(root) for name, value in moved.items()}
    copied = Copied(repo, env, "plain")
    copied.env = env | {"PWD": f"{repo.base}/alias/src"}
    expected = {name: value.format(copied.root) for name, value in moved.items()}
    assert copied.variables.items() >= (kept | expected | {"PWD": f"{copied.root}/src"}).items()


@given(st.lists(st.sampled_from(["/a", "/b", "/copy", "b", ":", " ", "'", "\n", "=", "/"])))
def test_a_copy_inside_the_checkout_is_moved_only_once(parts):
    moves = Moves({"/a": "/a/copy", "/a/copy": "/a/copy"})
    once = moves.text("".join(parts))
    assert moves.text(once) == once
    assert once.replace("/copy", "") == "".join(parts).replace("/copy", "")


def installed(prefix, *extra):
    files = {"shop/__init__.py": CODE, **dict.fromkeys(extra, "")}
    return venv(prefix, {**files, "shop-1.dist-info/RECORD": "".join(f"{n},,\n" for n in files)})


def test_the_sources_come_before_an_installed_copy(repo):
    installed(repo.root / ".venv")
    copied = Copied(repo, repo.env)
    copied.check({SOURCE: CODE + "# changed\n"}, "shop")
    assert copied.run("shop") == str(copied.root / SOURCE)


def test_a_release_of_the_project_in_a_tools_own_environment_counts_only_for_tests(repo):
    editable(repo.root / ".venv", repo.root)
    tools = installed(repo.base / "tools")
    for name in ("poetry", "pytest"):
        script(tools / "bin" / name, tools / "bin/python")
    copied, change = Copied(repo, repo.env), {SOURCE: "# changed"}
    copied.check(change, f"{tools}/bin/poetry run shop")
    assert "from the copy of shop" in refusal(copied, change, f"{tools}/bin/pytest")


def test_a_compiled_install_is_refused_unless_the_check_installs_it(repo):
    installed(repo.root / ".venv", "shop/_fast.abi3.so")
    copied = Copied(repo, repo.env)
    copied.check({"README.md": "text", "tests/test_new.py": ""}, "shop")
    said = refusal(copied, {SOURCE: "# changed"}, "shop")
    assert "import shop/__init__.py from the copy of shop" in said
    assert "pip install -e ." in said
    copied.check({SOURCE: "# changed"}, "pip install . && shop")


def test_a_module_compiled_before_its_source_changed_is_refused(repo):
    origin = json.dumps({"url": repo.root.as_uri(), "dir_info": {"editable": True}})
    venv(repo.root / ".venv", {"shop-1.dist-info/direct_url.json": origin})
    write(repo.root, {"src/shop/_fast.abi3.so": ""})
    os.utime(repo.root / "src/shop/_fast.abi3.so", (1, 1))
    copied = Copied(repo, repo.env)
    assert "compiled before src/fast.c changed" in refusal(copied, {"src/fast.c": ""}, "shop")
    for command in ("pytest tests/build -k install", "uv run pytest", "cargo test && pytest"):
        assert "compiled before" in refusal(copied, {"src/fast.c": ""}, command)
    write(copied.root, {"test.sh": "pip install -e .\npytest\n"})
    for command in (
        *("python setup.py build_ext -i && shop", "uv pip install -e . && shop", "sh test.sh"),
        *("uv run --reinstall-package shop pytest", "cd x && cargo test 2>&1; cargo fmt"),
    ):
        copied.check({"src/fast.c": ""}, command)


def test_what_cannot_be_redirected_is_refused_with_its_cause(repo):
    editable(repo.root / ".venv", repo.root)
    other = editable(repo.base / "other", repo.root)
    (repo.root / "shortcut").symlink_to(repo.root / "docs")
    repo.commit({"docs/page.md": ""})
    copied, change = Copied(repo, repo.env), {SOURCE: "# changed"}

    for command in (f"cd {repo.root} && shop", "sh -c 'cat ~/repo/src/*'", 'ls "$HOME/repo/src"'):
        assert "leads into your own checkout" in refusal(copied, change, command)
    assert "./.venv/bin/python" in refusal(copied, change, f"{repo.root}/.venv/bin/python -V")
    assert f"{other}/{SITE}/__editable__.shop.pth" in refusal(copied, change, f"{other}/bin/shop")
    assert "the link shortcut" in refusal(copied, {"docs/page.md": "new"}, "shop")
    copied.check(change, f"shop --junitxml={repo.root}/report.xml", f"ls {repo.root}2")


@pytest.mark.parametrize(
    ("command", "files"),
    [
        (". ~/.virtualenvs/work/bin/activate && shop", {}),
        ("bash -ic 'workon work; shop'", {}),
        ("conda run --prefix ~/.virtualenvs/work shop", {}),
        ("./ci", {"ci": "#!/usr/bin/env bash\nmake test", "Makefile": "t:\n\t@$(HOME)/{}/shop"}),
        ("sh ci/all.sh", {"ci/all.sh": "# it's a test\nsource $HOME/{}/activate\nshop"}),
        ("npm test", {"package.json": '{"scripts": {"test": "~/{}/python -m unittest"}}'}),
    ],
)
def test_a_check_that_goes_back_to_the_users_environment_is_refused(repo, command, files):
    prefix = editable(repo.base / ".virtualenvs/work", repo.root)
    repo.commit({name: text.replace("{}", ".virtualenvs/work/bin") for name, text in files.items()})
    copied = Copied(repo, active(repo, prefix))
    said = refusal(copied, {SOURCE: "# changed"}, command)
    assert f"{prefix}/{SITE}/__editable__.shop.pth makes Python import" in said
    copied.check({SOURCE: "# changed"}, "shop -n auto")


def test_a_script_is_refused_only_for_a_path_to_a_changed_file(repo):
    lines = [f"# cd {repo.root}", f"cat {repo.root}/data", f"cd {repo.root}/src", "a/" + "x" * 300]
    repo.commit({"test.sh": "\n".join([*lines, "sh test.sh"])})
    copied = Copied(repo, repo.env)
    copied.check({"README.md": ""}, "sh test.sh")
    assert f"{repo.root}/src in test.sh" in refusal(copied, {SOURCE: ""}, "sh test.sh")


def test_cargo_output_outside_the_copy_is_made_private(repo):
    repo.commit({"Cargo.toml": '[package]\nname = "my-shop"\n'})
    own, other = (f"target/debug/.fingerprint/{name}-1f/lib" for name in ("my-shop", "my-shop-x"))
    write(repo.root, {own: "", other: ""})
    copied = Copied(repo, repo.env)
    assert not (copied.root / own).exists()
    assert (copied.root / other).exists()
    assert "CARGO_TARGET_DIR" not in copied.variables

    copied.env = repo.env | {"CARGO_TARGET_DIR": f"{repo.root}/out"}
    assert copied.variables["CARGO_TARGET_DIR"] == f"{copied.root}/out"
    copied.env = repo.env | {"CARGO_TARGET_DIR": f"{repo.base}/shared"}
    assert Path(copied.variables["CARGO_TARGET_DIR"]).is_relative_to(copied.side)
    copied.env = repo.env
    write(repo.base, {".cargo/config.toml": '[build]\ntarget-dir = "shared"\n'})
    assert Path(copied.variables["CARGO_TARGET_DIR"]).is_relative_to(copied.side)
