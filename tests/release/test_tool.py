"""`uv tool install`, from a git URL and by the manual's own lines, outside the checkout."""

import re
import shutil
import site
import subprocess
import sys
import tomllib

import pytest

from tests.kit.manual import example
from tests.manual import reader
from tests.release.installing import UV, assert_it_runs_the_demo, copy_sources, lend_libraries

INSTALLING = example("guides/getting-started", "sh", "uv tool install").script
OPENING = example("README", "sh", "uv tool install").script


@pytest.fixture
def clone(sandbox):
    """The sources, for a user with no routedeck. In place of an index, the libraries are lent."""
    copy_sources(folder := sandbox.folder / "clone")
    needed = tomllib.loads((folder / "pyproject.toml").read_text())["project"]["dependencies"]
    lent = sandbox.folder / "lent.txt"
    lent.write_text("\n".join(re.match(r"[\w-]+", one)[0] for one in needed))
    (sandbox.bin / "routedeck").unlink()
    (sandbox.bin / "uv").symlink_to(UV)
    sandbox.env |= {
        "PATH": f"{sandbox.user}/.local/bin:{sandbox.bin}",
        "PYTHONPATH": ":".join(site.getsitepackages()),
        "UV_EXCLUDE": str(lent),
        "UV_NO_BUILD_ISOLATION": "1",
        "UV_OFFLINE": "1",
        "UV_PYTHON": sys.executable,
    }
    return folder


@pytest.mark.long
def test_from_a_git_url_the_demo_runs(sandbox, clone):
    commit = "git init; git add .; git -c user.name=a -c user.email=a@b commit -m a"
    subprocess.run(["sh", "-ec", commit], env=sandbox.env, cwd=clone, check=True)
    # git's own helpers are shell scripts, which need the system's tools.
    for tool in ("basename", "sed", "uname"):
        (sandbox.bin / tool).symlink_to(shutil.which(tool))
    reader.run(sandbox, f"uv tool install git+{clone.as_uri()}")
    shutil.rmtree(clone)
    del sandbox.env["PYTHONPATH"]
    program = sandbox.user / ".local/bin/routedeck"
    assert_it_runs_the_demo(sandbox, program, lend_libraries(program.resolve().parents[1]))


def test_the_manuals_lines_install_it_and_open_the_console(sandbox, clone):
    script = INSTALLING + OPENING.replace("your-project", str(sandbox.project))
    with reader.shell(sandbox, script, cwd=clone) as shell:
        shell.wait_for("Children", "no route", seconds=90)
        shell.press("q")
        assert shell.wait_for_exit() == 0
    assert (sandbox.user / ".bash_completions" / "routedeck.sh").exists()
