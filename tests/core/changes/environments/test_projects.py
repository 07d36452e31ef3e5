"""The README's line on published projects, each installed as its developers would."""

import shlex
import shutil
from dataclasses import dataclass
from pathlib import Path

import pytest

from tests.core.changes.environments.copies import after, shell
from tests.core.changes.environments.tools import offline
from tests.core.changes.repos import on_disk
from tests.kit import claude, codex
from tests.kit.git import git
from tests.kit.model_server import Call, Reply
from tests.kit.real import installed
from tests.kit.sandbox import verdict

pytestmark = pytest.mark.real

IGNORED = ".venv\n__pycache__\n*.egg-info\n/build\n/target\nnode_modules\n*.so\n"
# Else uv wants packages for other platforms, which are not at hand.
THIS_PLATFORM_ONLY = """
[tool.uv]
environments = ["sys_platform == 'linux' and python_full_version >= '3.11.1'"]
"""


@dataclass(frozen=True)
class Project:
    install: str
    file: str
    text: str
    broken: str
    """What replaces `text` to make a test fail. The harmless change adds a comment."""
    check: str = "pytest -q"


def venv(folder, packages):
    return (
        f"python3 -m venv --without-pip {folder}; "
        f"$REAL/bin/pip --python {folder} install --no-compile {packages}"
    )


ITSDANGEROUS = Project(
    venv(".venv", "-e . pytest freezegun"),
    "src/itsdangerous/encoding.py",
    "return base64.urlsafe_b64decode(string)",
    "return string",
)
# fastq's tests fail only if it loads the changed reusify, which is another package.
REUSIFY = ("packages/reusify/reusify.js", "return current", "return null")
NPM_WORKSPACE = Project("true", *REUSIFY, "npm test -w fastq")
MORE = {
    "cachetools": Project(
        f"{venv('~/env', '-e . pytest')}; . ~/env/bin/activate",
        "src/cachetools/keys.py",
        "return hashkey(*args, **kwargs)",
        "return hashkey(self, *args, **kwargs)",
    ),
    # It imports a _version.py that its build generates.
    "humanize": Project(
        f"printf %s {shlex.quote(THIS_PLATFORM_ONLY)} >>pyproject.toml; "
        "rm -f src/humanize/_version.py; git tag 4.11.0; uv sync --extra tests",
        "src/humanize/filesize.py",
        'return "%d Byte" % bytes_',
        'return "%d Bytes" % bytes_',
        "uv run pytest -q",
    ),
    "markupsafe": Project(
        f"{venv('.venv', '-e . pytest')}; ls src/markupsafe/*.so; . .venv/bin/activate",
        "src/markupsafe/__init__.py",
        "return Markup(_escape_inner(s))",
        "return Markup(s)",
    ),
    # Not editable, and pytest itself depends on it.
    "packaging": Project(
        venv(".venv", ". pytest pretend"),
        "src/packaging/utils.py",
        "return _normalized_regex.match(name) is not None",
        "return True",
        "pytest -q tests/test_utils.py",
    ),
    "tomlkit": Project(
        "poetry env use python3; poetry run pip install -e . pytest pyyaml",
        "tomlkit/api.py",
        "return item(int(raw))",
        "return item(raw)",
        "poetry run pytest -q tests/test_api.py",
    ),
    "toolz": Project(
        "cp -a $REAL/conda ~/env; export CONDA_PREFIX=~/env PATH=~/env/bin:$PATH; "
        "python -m pip install -e . pytest",
        "toolz/itertoolz.py",
        "return next(iter(seq))",
        "return None",
        "pytest -q toolz/tests/test_itertoolz.py",
    ),
    "minimist": Project("true", "index.js", "return key in o;", "return false;", "npm test"),
    "pnpm-workspace": Project(
        "export pnpm_config_store_dir=$REAL/pnpm/store pnpm_config_cache_dir=$REAL/pnpm/cache; "
        "pnpm install --offline --frozen-lockfile",
        *REUSIFY,
        "pnpm --filter fastq test",
    ),
    "strsim": Project(
        "cargo build --offline",
        "src/lib.rs",
        "(None, None) => return Ok(count),",
        "(None, None) => return Ok(0),",
        "cargo test -q --offline",
    ),
}


def set_up(sandbox, collection, name, project):
    source = installed(collection) / "sources" / name
    shutil.copytree(source, sandbox.project, symlinks=True, dirs_exist_ok=True)
    with (sandbox.project / ".gitignore").open("a") as rules:
        rules.write(IGNORED)
    sandbox.env |= offline(sandbox.folder, collection)
    git(sandbox, "init", "-q")
    commit(sandbox)
    sandbox.env = after(project.install, sandbox.project, sandbox.env)
    commit(sandbox)


def commit(sandbox):
    git(sandbox, "add", "-A")
    git(sandbox, "commit", "-q", "--allow-empty", "-m", "Add files")


def follow_the_readme(sandbox, model_server, project, edit):
    """The reviewer passes whatever it is shown, so only the check can tell the changes apart."""
    comment = "  # harmless" if project.file.endswith(".py") else " // harmless"
    changes = {"broken": project.broken, "harmless": project.text + comment}

    def delegate(name, *options, status=0):
        def script(conversation):
            if conversation.model == "judge":
                return verdict("verified")
            if conversation.said("assistant"):
                return "It is done."
            (worktree,) = sandbox.home.glob("changes/*/worktree")
            return Reply(calls=edit(worktree / project.file, project.text, changes[name]))

        model_server.script = script
        line = f"delegate 'Change it' --id {name} --permission edit --worktree --review --check"
        return sandbox.json(*shlex.split(line), project.check, *options, status=status)

    def users_files():
        return [on_disk(folder, True) for folder in (sandbox.project, sandbox.user / "env")]

    before = users_files()
    review = delegate("broken", "--cycles", "1", status=1)
    (check,) = review["cycles"][0]["checks"]
    assert review["stop"] == "CHECK_FAILED"
    assert check["status"] in (1, 101), check["output"]
    assert project.broken in sandbox.run("diff", "broken").out
    sandbox.run("discard", "broken")

    # This one gets the copy that the first has left.
    assert len(list(sandbox.home.glob("changes/*/*/spares/*"))) == 1
    assert delegate("harmless")["stop"] == "VERIFIED"
    assert users_files() == before
    sandbox.run("apply", "harmless")
    assert git(sandbox, "status", "--porcelain") == f" M {project.file}\n"
    assert changes["harmless"] in Path(sandbox.project, project.file).read_text()
    shell(f"PATH=$PWD/.venv/bin:$PATH; {project.check}", sandbox.project, sandbox.env)


def follow_it_with_api_routes(sandbox, model_server, project):
    sandbox.add_api("writer", model_server, "north", pools=["balanced"])
    sandbox.add_api("judge", model_server, "south", pools=["advanced"])

    def edit(path, old, new):
        return [Call("edit", {"path": str(path), "old": old, "new": new})]

    follow_the_readme(sandbox, model_server, project, edit)


def test_a_python_project_with_claude_code_as_author_and_codex_as_reviewer(sandbox, model_server):
    set_up(sandbox, "projects", "itsdangerous", ITSDANGEROUS)
    claude.add_to(sandbox, model_server, "writer", "anthropic", pools=["balanced"])
    codex.add_to(sandbox, model_server, "judge", "openai", pools=["advanced"])

    def edit(path, old, new):
        file = {"file_path": str(path)}
        return [Call("Read", file), Call("Edit", file | {"old_string": old, "new_string": new})]

    follow_the_readme(sandbox, model_server, ITSDANGEROUS, edit)


def test_an_npm_workspace(sandbox, model_server):
    set_up(sandbox, "projects", "npm-workspace", NPM_WORKSPACE)
    follow_it_with_api_routes(sandbox, model_server, NPM_WORKSPACE)


@pytest.mark.long
@pytest.mark.timeout(600)
@pytest.mark.parametrize("name", MORE)
def test_more_layouts_and_tools(sandbox, model_server, name):
    set_up(sandbox, "installers", name, MORE[name])
    follow_it_with_api_routes(sandbox, model_server, MORE[name])
