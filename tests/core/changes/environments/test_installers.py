"""Each way to install a project, done by the real tool, and then used in a copy."""

import pytest

from routedeck.core.base.errors import Refusal
from tests.core.changes.environments.copies import Copied, after
from tests.core.changes.environments.tools import offline
from tests.core.changes.repos import Repo, on_disk, write

pytestmark = [pytest.mark.real, pytest.mark.long]

SOURCE = "src/shop/__init__.py"
CODE = "def main(): print('{}')\n"
IGNORED = ".venv\n__pycache__\n*.egg-info\nbuild\ntarget\nnode_modules\n*.so\n.pdm-build\n"
PIP = "python3 -m venv .venv && .venv/bin/pip install"


def manifest(requires, backend, more="", name="shop"):
    return (
        f'[build-system]\nrequires = ["{requires}"]\nbuild-backend = "{backend}"\n'
        f'[project]\nname = "{name}"\nversion = "1"\ndescription = "x"\n'
        f'requires-python = ">=3.11"\nscripts = {{ shop = "shop:main" }}\n{more}\n'
    )


def project(requires, backend, more="", **files):
    return {"pyproject.toml": manifest(requires, backend, more), **files}


SETUPTOOLS = ("setuptools", "setuptools.build_meta")
HATCHLING = ("hatchling", "hatchling.build")
MESON = """\
project('shop')
import('python').find_installation().install_sources('src/shop/__init__.py', subdir: 'shop')
"""
BACKENDS = {
    "setuptools": project(*SETUPTOOLS),
    "setuptools finder": project(
        *SETUPTOOLS,
        '[tool.setuptools.package-dir]\nother = "lib"\nshop = "src/shop"',
        **{"lib/__init__.py": ""},
    ),
    "hatchling": project(*HATCHLING),
    "hatchling exact": project(
        *HATCHLING, 'dependencies = ["editables"]\n[tool.hatch.build]\ndev-mode-exact = true'
    ),
    "flit": project("flit_core", "flit_core.buildapi"),
    "poetry-core": project("poetry-core", "poetry.core.masonry.api"),
    "pdm-backend": project("pdm-backend", "pdm.backend"),
    "uv_build": project("uv_build", "uv_build"),
    "scikit-build-core": project("scikit-build-core", "scikit_build_core.build")
    | {"CMakeLists.txt": "cmake_minimum_required(VERSION 3.15)\nproject(shop NONE)\n"},
    "maturin": project(
        "maturin", "maturin", '[tool.maturin]\npython-source = "src"\nbindings = "pyo3"'
    )
    | {
        "Cargo.toml": '[package]\nname = "shop"\nversion = "1.0.0"\nedition = "2021"\n'
        '[lib]\ncrate-type = ["cdylib"]\n[dependencies]\npyo3.path = "pyo3"\n',
        # maturin insists on it. This one needs no registry.
        "pyo3/Cargo.toml": '[package]\nname = "pyo3"\nversion = "0.25.0"\n',
        "pyo3/src/lib.rs": "",
        "src/lib.rs": '#[no_mangle] pub extern "C" fn PyInit_shop() {}\n',
    },
}
WAYS = {
    **{f"pip, {name}": (files, f"{PIP} -e .", "shop") for name, files in BACKENDS.items()},
    **{f"uv, {name}": (files, "uv sync", "shop") for name, files in BACKENDS.items()},
    "link tree": (BACKENDS["setuptools"], f"{PIP} -e . -C editable_mode=strict", "shop"),
    "egg-link": (
        BACKENDS["setuptools"] | {"setup.py": "import setuptools; setuptools.setup()"},
        f"{PIP} setuptools==79.0.1 && .venv/bin/python setup.py develop",
        "python -c 'import shop; shop.main()'",
    ),
    "meson-python": (
        project("meson-python", "mesonpy") | {"meson.build": MESON},
        f"{PIP} meson-python ninja; . .venv/bin/activate; pip install --no-build-isolation -e .",
        "shop",
    ),
    "not editable": (BACKENDS["hatchling"], f"{PIP} .", "shop"),
    "activated in the check": (BACKENDS["flit"], f"{PIP} -e .", ". .venv/bin/activate && shop"),
    "uv's variable": (
        BACKENDS["flit"],
        "export UV_PROJECT_ENVIRONMENT=~/env; uv sync",
        "uv run shop",
    ),
    "poetry": (BACKENDS["poetry-core"], "poetry install", "poetry run shop"),
    "poetry, by name": (BACKENDS["poetry-core"], "poetry install", "shop"),
    "user site": (
        BACKENDS["flit"],
        "PATH=~/.local/bin:$PATH; python3 -m pip install --user -e .",
        "shop",
    ),
    "conda": (
        BACKENDS["flit"],
        "cp -a $REAL/conda ~/env; export CONDA_PREFIX=~/env PATH=~/env/bin:$PATH; "
        "python -m pip install -e .",
        "shop",
    ),
    **{
        f"{tool} run, not active": (
            BACKENDS["flit"],
            "mkdir -p ~/.conda/envs; cp -a $REAL/conda ~/.conda/envs/work; "
            "~/.conda/envs/work/bin/python -m pip install -e .",
            f"$REAL/miniforge/bin/{tool} run -n work shop",
        )
        for tool in ("conda", "micromamba")
    },
}


@pytest.fixture
def repo(tmp_path):
    (tmp_path / "home").mkdir()
    repo = Repo(tmp_path / "home", "my shop")
    repo.env |= offline(tmp_path, "installers") | {"PYTHONDONTWRITEBYTECODE": "1"}
    return repo


def install(repo, files, command):
    """Returns the variables of the shell afterwards."""
    repo.commit({".gitignore": IGNORED, **files})
    env = after(command, repo.root, repo.env)
    repo.commit({})
    return env


def users_files(repo):
    folders = [repo.root, repo.base / "env", repo.base / ".local/lib", repo.base / "shared"]
    stores = [repo.base / ".cache/pypoetry/virtualenvs", repo.base / ".conda/envs"]
    return [on_disk(folder, True) for folder in (*folders, *stores)]


@pytest.mark.parametrize("way", WAYS)
def test_python(repo, way):
    files, installation, command = WAYS[way]
    env = install(repo, {**files, SOURCE: CODE.format("old")}, installation)
    before = users_files(repo)

    copied = Copied(repo, env)
    for place in ("second", None):
        if "uv sync" in installation:
            assert "Building" not in copied.run("uv run true 2>&1")
        assert copied.run(command) == "old"
        copied.check({SOURCE: CODE.format("new")}, command)
        assert copied.run(command) == "new"
        if place:
            copied.reuse(place)
    pip = "uv pip" if "uv sync" in installation else "python -m pip"
    copied.run(f"{pip} install pretend && python -c 'import pretend' && yes | {pip} uninstall shop")
    assert users_files(repo) == before


def test_a_uv_workspace(repo):
    members = '[tool.uv.workspace]\nmembers = ["libs/*"]\n[tool.uv.sources]\ncart.workspace = true'
    files = project(*HATCHLING, f'dependencies = ["cart"]\n{members}') | {
        SOURCE: "from cart import main\n",
        "libs/cart/pyproject.toml": manifest(*HATCHLING, name="cart"),
        "libs/cart/src/cart/__init__.py": CODE.format("old"),
    }
    copied = Copied(repo, install(repo, files, "uv sync"))
    copied.check({"libs/cart/src/cart/__init__.py": CODE.format("new")}, "uv run shop")
    assert copied.run("uv run shop 2>&1") == "new"


NODE = {
    "package.json": '{"name": "top", "workspaces": ["packages/*"], "scripts": {"test": "cart"},'
    ' "dependencies": {"cart": "1.0.0", "lib": "link:../lib"}}',
    "pnpm-workspace.yaml": "packages: [packages/*]\nlinkWorkspacePackages: true\n",
    "packages/cart/package.json": '{"name": "cart", "version": "1.0.0", "bin": "cli.js"}',
    "packages/cart/cli.js": "#!/usr/bin/env node\nconsole.log('old', require('lib'))\n",
    "../lib/package.json": '{"name": "lib", "version": "1.0.0"}',
    "../lib/index.js": "module.exports = 'neighbour'\n",
}


@pytest.mark.parametrize("tool", ["npm", "pnpm"])
def test_a_node_workspace_with_a_neighbour(repo, tool):
    top = NODE["package.json"].replace("link:", "file:" if tool == "npm" else "link:")
    env = install(repo, NODE | {"package.json": top}, f"{tool} install --offline")
    before = users_files(repo)
    copied = Copied(repo, env)
    change = {"packages/cart/cli.js": NODE["packages/cart/cli.js"].replace("old", "new")}
    copied.reuse("second")
    copied.check(change, f"{tool} test")
    strict = "--config.verify-deps-before-run=error" if tool == "pnpm" else ""
    assert copied.run(f"{tool} {strict} --silent test") == "new neighbour"

    write(repo.base, {"more/package.json": '{"name": "more", "version": "1.0.0"}'})
    add = "npm install" if tool == "npm" else "pnpm add -w"
    copied.run(f"npm pack ~/more && {add} --offline ./more-1.0.0.tgz && ls node_modules/more/")
    copied.run("echo >>node_modules/cart/cli.js")
    assert users_files(repo) == before


def test_a_package_that_pnpm_copies_is_refused_with_a_fix_that_works(repo):
    files = {
        "package.json": '{"dependencies": {"cart": "file:libs/cart"}}',
        "libs/cart/package.json": '{"name": "cart", "version": "1.0.0"}',
        "libs/cart/index.js": "console.log('old')\n",
    }
    copied = Copied(repo, install(repo, files, "pnpm install --offline"))
    change, check = {"libs/cart/index.js": "console.log('new')\n"}, "node -e 'require(\"cart\")'"
    with pytest.raises(Refusal, match="pnpm's copy of libs/cart/index") as raised:
        copied.check(change, check)
    fixed = f"{raised.value.hint.split('`')[1]} {check}"
    copied.check(change, fixed)
    assert copied.run(fixed).endswith("new")


@pytest.mark.parametrize(
    "setting",
    [
        "true",
        "export CARGO_TARGET_DIR=~/shared",
        "mkdir ~/.cargo; echo 'build.target-dir = \"shared\"' >~/.cargo/config.toml",
    ],
    ids=["target", "variable", "config"],
)
def test_cargo(repo, setting):
    files = {
        "Cargo.toml": '[package]\nname = "shop"\nedition = "2021"\n',
        "src/main.rs": 'fn main() { println!("{}", env!("CARGO_MANIFEST_DIR")) }\n',
    }
    env = install(repo, files, f"{setting}; cargo generate-lockfile; cargo build")
    before = users_files(repo)
    copied = Copied(repo, env)
    assert copied.run("cargo run -q") == str(copied.root)
    copied.reuse("second")
    assert copied.run("cargo run -q") == str(copied.root)
    assert users_files(repo) == before


@pytest.mark.parametrize("generator", ["Ninja", "Unix Makefiles"])
def test_a_cmake_build_folder(repo, generator):
    lists = "cmake_minimum_required(VERSION 3.15)\nproject(shop C)\nadd_executable(shop main.c)\n"
    files = {"CMakeLists.txt": lists, "main.c": '#include <stdio.h>\nint main() { puts("old"); }\n'}
    build = f"PATH=~/env/bin:$PATH; cmake -B build -G '{generator}'; cmake --build build"
    env = install(repo, files, f"uv venv ~/env; uv pip install -p ~/env cmake ninja; {build}")
    before = users_files(repo)
    copied = Copied(repo, env, "plain")
    write(copied.root, {"main.c": files["main.c"].replace("old", "new")})
    assert copied.run("cmake --build build >&2 && build/shop") == "new"
    assert users_files(repo) == before
