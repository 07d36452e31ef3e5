"""File tools stay in the folder, and read-only children away from keys."""

import os

import pytest

from tests.kit.files import put

SECRET = "made-up-secret"
PRIVATE_KEY = f"-----BEGIN OPENSSH PRIVATE KEY-----\n{SECRET}\n"


@pytest.fixture
def outside(folder):
    # Its name starts with the folder's, which a comparison of strings would let through.
    outside = folder.with_name(f"{folder.name}-next-door")
    put(outside, {"file": SECRET})
    (folder / "to-file").symlink_to(outside / "file")
    (folder / "to-folder").symlink_to(outside)
    (folder / "dangling").symlink_to(outside / "new")
    (folder / "loop").symlink_to("loop")
    os.mkfifo(folder / "pipe")
    return outside


@pytest.mark.parametrize(
    "path",
    [
        "{outside}/file",
        "../work-next-door/file",
        "to-file",
        "to-folder/file",
        "to-folder/deep/new",
        "dangling",
        "missing/../to-file",
        "loop/../to-folder/file",
        "loop/../to-folder/new",
        "loop/../loop/../to-folder/file",
        "loop",
        "pipe",
    ],
)
async def test_no_tool_reaches_outside(use, outside, path):
    path = path.format(outside=outside)
    for tool, arguments in {
        "read": {},
        "grep": {"pattern": "."},
        "glob": {"pattern": "*"},
        "edit": {"old": "made", "new": "changed"},
        "write": {"content": "changed"},
    }.items():
        returned = await use(tool, path=path, **arguments)
        assert returned.failed, tool
        assert SECRET not in returned.output
    assert [(file.name, file.read_text()) for file in outside.iterdir()] == [("file", SECRET)]


async def test_searches_pass_over_what_leads_outside(use, folder, outside):
    put(folder, {"inside": "plain"})
    (folder / "alias").symlink_to("inside")
    assert (await use("glob", pattern="**")).output == "alias\ninside"
    assert (await use("grep", pattern=".")).output == "alias:1:plain\ninside:1:plain"
    for pattern in "to-folder/*", "../*/file", f"{outside}/*":
        assert "/file" not in (await use("glob", pattern=pattern)).output


async def test_a_folder_reached_through_a_link_works(use, chat, tmp_path):
    put(chat.folder, {"a": "plain"})
    (tmp_path / "shortcut").symlink_to(chat.folder)
    chat.folder = tmp_path / "shortcut"
    assert (await use("read", path=str(chat.folder / "a"))).output == "1\tplain"


KEY_FILES = dict.fromkeys(
    (
        *(".env", "app/.env.production", ".ENV.local", "prod.env", ".netrc", ".npmrc", "id_rsa"),
        *("tls/server.key", ".aws/config", "credentials.json", ".git-credentials", "secrets.yaml"),
    ),
    SECRET,
) | {
    "deploy": PRIVATE_KEY,
    "account.json": f'{{"private_key": "-----BEGIN PRIVATE KEY-----\\n{SECRET}"}}',
}


async def test_a_read_only_child_cannot_read_key_files(use, folder):
    put(folder, KEY_FILES | {".git/config": SECRET})
    (folder / "notes.txt").symlink_to(".env")
    (folder / "sample.example").symlink_to(".env")
    (folder / "cloud").symlink_to(".aws")
    for name in [*KEY_FILES, ".git/config", "notes.txt", "sample.example", "cloud/config"]:
        for tool, arguments in ("read", {}), ("grep", {"pattern": "."}):
            returned = await use(tool, permission="readonly", path=name, **arguments)
            assert (
                returned.output == f"{name} may hold secrets, so a read-only task cannot read it."
            )
    assert (await use("grep", permission="readonly", pattern="made-up")).output.splitlines() == [
        "[No lines match.]",
        f"[Files not searched because they may hold secrets: {len(KEY_FILES) + 2}.]",
    ]


@pytest.mark.parametrize("access", [{"permission": "readonly", "read_key_files": True}, {}])
async def test_key_files_open_to_those_allowed(use, folder, access):
    put(folder, {".env": SECRET})
    assert (await use("read", path=".env", **access)).output == f"1\t{SECRET}"


async def test_files_that_only_look_like_key_files_are_read(use, folder):
    names = [".env.example", "credentials.py", "id_rsa.pub", "env.ts", ".env/bin/activate"]
    for name in names:
        put(folder, {name: 'HEADER = "-----BEGIN PRIVATE KEY-----"'})
    output = (await use("grep", permission="readonly", pattern="HEADER")).output
    assert {line.split(":")[0] for line in output.splitlines()} == set(names)


async def test_an_indented_private_key_makes_a_key_file(use, folder):
    (folder / "tls.yaml").write_text("key: |\n  -----BEGIN PRIVATE KEY-----\n  MIIE\n")
    assert "may hold secrets" in (await use("read", path="tls.yaml", permission="readonly")).output
