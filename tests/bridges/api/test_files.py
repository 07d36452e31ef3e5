import os
import re
import tempfile
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from routedeck.bridges.tools.files import Edit
from routedeck.bridges.tools.folder_access import MAX_FILE_MIB, FolderAccess
from routedeck.bridges.tools.tool import MAX_OUTPUT
from routedeck.core.model.backend import SessionSpec


async def test_paging_returns_every_line_once(use, folder):
    lines = [f"line {number} " + "字" * 70 for number in range(1, 1001)]
    (folder / "long.txt").write_text("\r\n".join(lines))
    seen, offset = [], 1
    while offset:
        output = (await use("read", path="long.txt", offset=offset, limit=None)).output
        assert len(output) < MAX_OUTPUT + 100
        seen += re.findall(r"^\d+\t(.*)$", output, re.MULTILINE)
        offset = next(iter(re.findall(r"offset=(\d+)", output)), None)
    assert seen == lines


async def test_the_rest_of_a_long_line_can_be_read(use, folder):
    (folder / "wide.txt").write_text("a" * 4000 + "the end\n")
    assert (await use("read", path="wide.txt")).output.endswith("column=4001.]")
    assert (await use("read", path="wide.txt", column=4001)).output == "1\tthe end"


async def test_what_cannot_be_read_says_why(use, folder):
    (folder / "binary").write_bytes(b"\x7fELF\0\0")
    (folder / "huge").write_bytes(b"a" * 100_000)
    os.truncate(folder / "huge", (MAX_FILE_MIB << 20) + 1)
    os.mkfifo(folder / "pipe")
    whys = {
        "binary": "not a text file",
        "huge": "32 MiB",
        "pipe": "not a regular file",
        ".": "is a folder",
        "missing": "No such file",
    }
    for name, why in whys.items():
        returned = await use("read", path=name)
        assert returned.failed
        assert why in returned.output


async def test_write_makes_folders_and_keeps_a_files_mode(use, folder):
    await use("write", path="a/b/run.sh", content="one\r\n二\n")
    script = folder / "a/b/run.sh"
    assert script.read_bytes() == "one\r\n二\n".encode()
    script.chmod(0o750)
    await use("write", path="a/b/run.sh", content="")
    assert (script.read_bytes(), script.stat().st_mode & 0o777) == (b"", 0o750)
    assert list(script.parent.iterdir()) == [script]


async def test_edit_keeps_endings_bytes_mode_and_links(use, folder):
    file = folder / "old.txt"
    file.write_bytes(b"\xef\xbb\xbfcaf\xe9\r\none\r\ntwo\r\nunix\nlast")
    file.chmod(0o741)
    (folder / "link").symlink_to("old.txt")
    await use("edit", path="link", old="one\ntwo", new="1\n\\1\n2")
    await use("edit", path="link", old="last", new="end\nof it")
    assert file.read_bytes() == b"\xef\xbb\xbfcaf\xe9\r\n1\r\n\\1\r\n2\r\nunix\nend\r\nof it"
    assert file.stat().st_mode & 0o777 == 0o741
    assert (folder / "link").is_symlink()


@pytest.mark.parametrize("old", ["", "b", "a", "aa"])
async def test_edit_changes_nothing_unless_the_place_is_certain(use, folder, old):
    (folder / "f").write_text("aaa")
    assert (await use("edit", path="f", old=old, new="x")).failed
    assert (folder / "f").read_text() == "aaa"


async def test_an_edit_cannot_grow_a_file_without_bound(use, folder):
    (folder / "f").write_text("a" * 100_000)
    returned = await use("edit", path="f", old="a", new="b" * 100_000, replace_all=True)
    assert "32 MiB" in returned.output


async def test_an_edit_among_like_lines_takes_linear_time(use, folder):
    """In quadratic time, this would outlast the test's time limit."""
    (folder / "f").write_bytes(b"0\r\n" * 1_000_000 + b"1")
    await use("edit", path="f", old="0\n" * 100_000 + "1", new="2")
    assert (folder / "f").read_bytes() == b"0\r\n" * 900_000 + b"2"


texts = st.text("ab\n.\\é", max_size=6)


@given(texts, texts.filter(bool), texts, texts, st.sampled_from(["\n", "\r\n"]))
def test_edit_is_a_plain_replacement_in_the_files_own_endings(before, old, after, new, ending):
    text = f"{before}{old}{after}\n"
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "f")
        file.write_text(text, newline=ending)
        workspace = FolderAccess(SessionSpec(cwd=Path(folder), env={}, permission="full"), None)
        draft = Edit("f", old, new, replace_all=True).draft(workspace)
        assert draft.after == text.replace(old, new).replace("\n", ending).encode()
