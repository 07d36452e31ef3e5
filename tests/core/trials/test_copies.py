"""An attempt's copy has the user's dependencies, and nothing that is later than its commit."""

import os
import subprocess
import sys
import zlib

import pytest

from routedeck.core.changes.checkout import environment_in
from routedeck.core.changes.git.repository import Repository
from routedeck.core.changes.trials import history, past_copy
from routedeck.core.rules.trial_files import is_source, judges, shadows_runner
from tests.core.trials.past import commit, shell

_LATER = "THE_LATER_ANSWER = 1\n"


class Project:
    """A Python project whose last commit adds `shop.tax`."""

    def __init__(self, folder):
        self.folder, self.root = folder, folder / "project"
        self.root.mkdir()
        self.env = {"PATH": os.defpath, "HOME": str(folder)}
        self.run("git init -q")
        first = {"pyproject.toml": '[project]\nname = "shop"', "src/shop/__init__.py": ""}
        self.commit("Start", first | {"package.json": '{"name": "@us/shop"}'})

    def commit(self, message, files):
        return commit(self.root, self.env, message, files)

    def run(self, script):
        return shell(script, self.root, self.env)

    def add_answer(self):
        ignore = ".venv\nbuild\nnode_modules\n__pycache__\n_version.py\n*.so\n.tox\ndata\n"
        files = {"src/shop/tax.py": _LATER, "tests/test_tax.py": _LATER, ".gitignore": ignore}
        self.commit("Add tax", files)

    def write(self, files, under=None):
        for name, text in files.items():
            ((under or self.root) / name).parent.mkdir(parents=True, exist_ok=True)
            ((under or self.root) / name).write_text(text)

    def install_in(self, site):
        """As `pip install .` does, beside a dependency."""
        own = {"shop/__init__.py": "", "shop/tax.py": _LATER}
        own["shop-1.0.dist-info/METADATA"] = f"Name: shop\nVersion: 1.0\n\n{_LATER}"
        record = {"shop-1.0.dist-info/RECORD": "".join(f"{name},,\n" for name in own)}
        self.write(own | record | {"helper.py": ""}, site)
        self.run(f"{sys.executable} -m compileall -q {site}/shop src")

    def copy(self, name="run"):
        repository = Repository(self.root, self.env)
        (task,) = history.candidates(repository, repository.head)
        work = self.folder / "home/changes" / name
        return past_copy.make_worktree(work, self.root, self.root, task, self.env)


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)


def holding_the_answer(folder):
    """The files below it that hold the answer, following links to folders."""
    found = []
    for parent, _, names in os.walk(folder, followlinks=True):
        for path in (os.path.join(parent, name) for name in names):  # noqa: PTH118
            with open(path, "rb") as file:  # noqa: PTH123
                content = file.read()
            if "/objects/" in path and content[:1] == b"x":
                content = zlib.decompress(content)
            found += [path] if b"THE_LATER" in content else []
    return found


def test_it_holds_no_later_object_build_bytecode_or_install_and_the_project_imports(project):
    project.add_answer()
    project.run(f"git tag v2; git gc -q; {sys.executable} -m venv --without-pip .venv")
    project.install_in(next(project.root.glob(".venv/lib/*/site-packages")))
    built = ["build/lib/shop/tax.py", "build/vendor/x", "src/shop/fast.so", "notes.txt"]
    built += ["node_modules/@us/shop/index.js", "node_modules/.cache/x", ".tox/py/tax.py"]
    kept = {"src/shop/_version.py": "", "node_modules/left/index.js": "", "data/rates": ""}
    project.write(dict.fromkeys(built, _LATER) | kept | {".worktreeinclude": "data"})

    # The second is made from what the first leaves.
    first = project.copy("first")
    project.write({"node_modules/left/index.js": _LATER, "src/shop/tax.py": _LATER}, first)
    past_copy.remove_worktree(first.parent, project.env)
    copy = project.copy()

    env = environment_in(copy, project.env)
    assert holding_the_answer(copy.parent) == []
    assert all((copy / name).exists() for name in kept)
    objects = shell("git cat-file --batch-all-objects --batch", copy, env)
    assert "Start" in objects
    assert "LATER" not in objects
    assert "Add tax" not in objects
    assert shell("git fsck && git status --short && git for-each-ref", copy, env) == ""
    assert not (copy / ".git/objects/info/alternates").exists()
    imports = (
        "import helper, shop, importlib.metadata as m; print(shop.__file__, m.version('shop'))"
    )
    assert shell(f'python -c "{imports}"', copy, env) == f"{copy}/src/shop/__init__.py 1.0\n"


def test_an_install_that_all_projects_share_is_hidden_and_stays_as_it_is(project):
    project.add_answer()
    python = os.path.realpath(sys.executable)
    (project.folder / "bin").mkdir()
    (project.folder / "bin/python3").symlink_to(python)
    project.env["PATH"] = f"{project.folder}/bin:{os.defpath}"
    site = project.run("python3 -c 'import site; print(site.USER_SITE)'").strip()
    project.install_in(project.folder / site)

    copy = project.copy()

    env = environment_in(copy, project.env)
    listed = "import sys, helper, shop; print(*sys.path, sep='\\n')"
    assert site not in shell(f'python -c "{listed}"', copy, env).splitlines()
    later = subprocess.run(["python", "-c", "import shop.tax"], cwd=copy, env=env, check=False)
    assert later.returncode
    assert (project.folder / site / "shop/tax.py").read_text() == _LATER


@pytest.mark.long
def test_a_submodule_is_at_its_commit_of_that_time(project):
    inner = project.root / "lib"
    inner.mkdir()
    shell("git init -q", inner, project.env)
    commit(inner, project.env, "Old", {"version": "old"})
    project.commit("Take lib", {".gitmodules": '[submodule "lib"]\npath = lib\nurl = ./lib'})
    project.add_answer()
    commit(inner, project.env, "New", {"version": _LATER})

    copy = project.copy()
    assert (copy / "lib/version").read_text() == "old"
    assert "LATER" not in shell(
        "git cat-file --batch-all-objects --batch", copy / "lib", project.env
    )


@pytest.mark.parametrize(
    "name",
    [
        "tests",
        "tests/data/a.json",
        "src/a/test_b.py",
        "conftest.py",
        "src/conftest.py",
        "pytest.ini",
        ".pytest.ini",
        "tox.ini",
        "setup.cfg",
        "pyproject.toml",
        "src/sitecustomize.py",
        "hook-1.dist-info/entry_points.txt",
        "a/b.test.ts",
        "a/__snapshots__/b.snap",
        "jest.config.js",
        "package.json",
        ".mocharc.yml",
        "a_test.go",
        "Makefile",
        ".cargo/config.toml",
        "src/__pycache__/a.cpython-311.pyc",
    ],
)
def test_an_attempt_cannot_change_a_file_that_decides_what_passes(name):
    assert judges(name.encode())


def test_source_is_not_taken_for_a_test():
    names = b"src/contest.py src/click/testing.py latest/a.js attest.go src/spectrum.rs".split()
    assert all(is_source(name) and not shadows_runner(name) for name in names)
    assert all(map(shadows_runner, (b"pytest.py", b"src/_pytest/main.py", b"unittest/__main__.py")))
