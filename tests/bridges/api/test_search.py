import os
import subprocess

import pytest

from tests.kit.files import put


@pytest.mark.parametrize(
    ("arguments", "found"),
    [
        ({"pattern": "*.py"}, "a.py src/b.py src/deep/c.py"),
        ({"pattern": "./*.py"}, "a.py"),
        ({"pattern": "src/*.py"}, "src/b.py"),
        ({"pattern": "src/**/*.py"}, "src/b.py src/deep/c.py"),
        ({"pattern": "deep/*", "path": "src"}, "src/deep/c.py"),
        ({"pattern": "?.{md,ts}"}, "文.md src/d.ts"),
        ({"pattern": "[!ab].py"}, "src/deep/c.py"),
        ({"pattern": "[id].tsx"}, "src/[id].tsx"),
    ],
)
async def test_glob_patterns(use, folder, arguments, found):
    for name in "a.py", "文.md", "src/b.py", "src/d.ts", "src/[id].tsx", "src/deep/c.py":
        put(folder, {name: ""})
    assert (await use("glob", **arguments)).output.split() == found.split()


async def test_what_git_ignores_is_searched_only_by_name(use, folder):
    put(folder, {".gitignore": "build/\n*.log\n"})
    put(folder, {"src/.gitignore": "!kept.log\n/made\n"})
    for name in ".git/HEAD", "build/out.log", "a.log", "src/kept.log", "src/b.log", "src/made":
        put(folder, {name: "hit"})
    for path in ".", "src":
        assert (await use("grep", pattern="hit", path=path)).output == "src/kept.log:1:hit"
    assert (await use("grep", pattern="hit", path="build")).output == "build/out.log:1:hit"


async def test_grep_filters_anchors_and_pages(use, folder):
    (folder / "a.py").write_bytes(b"x\r\nHit\r\nhit not\r\ncaf\xe9 hit\r\nhit")
    put(folder, {"a.txt": "hit"})
    (folder / "b.py").write_bytes(b"\0\nhit\n")
    asked = {"pattern": "hit$", "glob": "*.py", "ignore_case": True, "limit": 2}
    assert (await use("grep", **asked)).output.splitlines() == [
        "a.py:2:Hit",
        "a.py:4:caf\ufffd hit",
        "[More follows: call again with offset=3.]",
    ]
    assert (await use("grep", **asked, offset=3)).output == "a.py:5:hit"
    assert (await use("grep", pattern=r"\AHit\z")).output == "a.py:2:Hit"


async def test_a_match_deep_in_a_long_line_is_shown(use, folder):
    put(folder, {"bundle.js": "a" * 100_000 + "needle" + "b" * 100_000})
    output = (await use("grep", pattern="needle")).output
    assert "needle" in output
    assert len(output) < 500


async def test_a_name_that_is_not_utf8_does_not_end_the_search(use, folder):
    put(folder, {".gitignore": "*.log"})
    try:
        put(folder, {os.fsdecode(b"caf\xe9.txt"): "hit"})
    except OSError:
        pytest.skip("this file system takes only UTF-8 names")
    assert (await use("grep", pattern="hit", glob="*.txt")).output == "caf\ufffd.txt:1:hit"


async def test_patterns_that_would_backtrack_for_ever_finish(use, folder):
    put(folder, {".gitignore": "*a" * 30 + "b"})
    put(folder, {"a" * 200: "a" * 50_000 + "!"})
    assert (await use("grep", pattern="^(a+)+$")).output == "[No lines match.]"
    assert (await use("glob", pattern="*a" * 30 + "b")).output == "[No files match.]"


@pytest.mark.parametrize("pattern", ["(", "(?<=a)b", "((a{1000}){1000}){1000}", r"\pL{900}"])
async def test_a_bad_pattern_is_explained(use, pattern):
    assert (await use("grep", pattern=pattern)).output.startswith("Bad pattern: ")


async def test_a_search_has_a_deadline(use, folder, monkeypatch):
    monkeypatch.setattr("routedeck.bridges.tools.search.MAX_SECONDS", 0)
    put(folder, {"a": "hit"})
    assert "Narrow" in (await use("grep", pattern="hit")).output


def git(folder, *args):
    subprocess.run(["git", "-C", folder, *args], check=True, capture_output=True)


async def test_in_a_repository_a_search_covers_what_git_sees(use, folder, tmp_path):
    put(folder, {".gitignore": "*.log\nbuild/\n"})
    for name in "kept.log", "a.log", "gone", "moved/a", "local", "inner/a", "build/a.log":
        put(folder, {name: "hit"})
    git(folder, "init")
    git(folder / "inner", "init")
    git(folder, "add", "-f", "kept.log", "gone", "moved")
    git(folder, "config", "core.fsmonitor", f"touch {tmp_path}/ran")
    put(folder, {".git/info/exclude": "local"})
    (folder / "gone").unlink()
    (folder / "moved").symlink_to((folder / "moved").rename(tmp_path / "moved"))
    assert (await use("glob", pattern="*")).output.split() == [".gitignore", "kept.log", "inner/a"]
    assert (await use("glob", pattern="*", path="build")).output == "build/a.log"
    assert (await use("glob", pattern="HEAD", path=".git")).output == ".git/HEAD"
    assert not (tmp_path / "ran").exists()


async def test_the_deadline_ends_a_git_that_hangs(use, folder, monkeypatch):
    monkeypatch.setattr("routedeck.bridges.tools.search.MAX_SECONDS", 0.5)
    os.mkfifo(folder / ".gitignore")
    assert "Narrow" in (await use("glob", pattern="*")).output
