"""Under `ask` and `edit`, what is written is what was shown."""

import subprocess

import pytest

from routedeck.core.model.backend import ApprovalRequest


@pytest.fixture
def allowing(host):
    host.allows = lambda proposal: True


@pytest.mark.parametrize("permission", ["ask", "edit"])
async def test_all_but_reading_is_proposed(use, host, folder, permission):
    (folder / "f").write_text("old\n")
    assert (await use("read", permission=permission, path="f")).output == "1\told"
    for tool, arguments in {
        "edit": {"path": "f", "old": "old", "new": "new"},
        "write": {"path": "deep/g", "content": ""},
        "shell": {"command": "rm f # now"},
    }.items():
        returned = await use(tool, permission=permission, **arguments)
        assert returned.failed
        assert "refused" in returned.output
    changed = "--- f\n+++ f\n@@ -1 +1 @@\n-old\n+new\n"
    created = "--- /dev/null\n+++ deep/g\n"
    assert host.proposals == [
        ApprovalRequest(kind="edit", tool="edit", detail=changed, paths=[folder / "f"]),
        ApprovalRequest(kind="edit", tool="write", detail=created, paths=[folder / "deep/g"]),
        ApprovalRequest(kind="command", tool="shell", detail="rm f # now"),
    ]
    assert [(file.name, file.read_text()) for file in folder.iterdir()] == [("f", "old\n")]


@pytest.mark.parametrize(
    ("before", "after"),
    [("a\r\nb\r\n", "a\r\nb\n"), ("a\nb", "a\nb\n"), ("a\fb\n二\n", "a\fc\n--- x\n"), ("a\n", "")],
)
async def test_git_makes_the_same_file_of_the_diff(use, host, folder, allowing, before, after):
    file = folder / "f"
    file.write_bytes(before.encode())
    await use("write", permission="ask", path="f", content=after)
    assert file.read_bytes() == after.encode()

    file.write_bytes(before.encode())
    (proposal,) = host.proposals
    subprocess.run(["git", "apply", "-p0"], input=proposal.detail.encode(), cwd=folder, check=True)
    assert file.read_bytes() == after.encode()


async def test_the_file_behind_a_link_is_named_and_stray_bytes_show(use, host, folder, allowing):
    (folder / "real").write_bytes(b"caf\xe9\n")
    (folder / "link").symlink_to("real")
    await use("write", permission="ask", path="link", content="caf\\xe9\n")
    (proposal,) = host.proposals
    assert proposal.paths == [folder / "real"]
    assert proposal.detail == "--- real\n+++ real\n@@ -1 +1 @@\n-caf\\xe9\n+caf\\xe9\n"


@pytest.mark.parametrize(
    ("path", "meanwhile"),
    [
        ("f", "echo mine >> f"),
        ("f", "rm f"),
        ("f", "rm f && ln -s twin f"),
        ("new", "touch new"),
        ("sub/new", "mkdir other && ln -s other sub"),
    ],
)
async def test_nothing_is_written_to_a_file_that_changed_while_the_question_waited(
    use, host, folder, path, meanwhile
):
    for name in "f", "twin":
        (folder / name).write_text("old\n")
    host.allows = lambda _: subprocess.run(meanwhile, shell=True, cwd=folder, check=True)
    returned = await use("write", permission="ask", path=path, content="theirs")
    assert returned.failed
    assert "changed meanwhile" in returned.output
    assert not any("theirs" in file.read_text() for file in folder.rglob("*") if file.is_file())


async def test_what_cannot_be_done_or_shown_is_not_proposed(use, host, folder, allowing):
    (folder / "binary").write_bytes(b"\0\1")
    for path in "../outside", "binary", ".":
        assert (await use("write", permission="ask", path=path, content="x")).failed
    assert not host.proposals
