"""Which of a project's files count as its instructions. The contract covers the other backends."""

from tests.kit.files import put


async def system(chat, **settings):
    await chat.ask(**settings)
    return chat.server.requests[-1].system


async def test_imports_are_followed_once_and_only_to_ordinary_files_of_the_project(chat):
    outside = chat.folder.parent / "outside.md"
    outside.write_text("HIDDEN")
    hidden = [".env", ".git/config", "quoted.md", "fenced.md", "mail.md", "strict/notes.md"]
    put(chat.folder, dict.fromkeys(hidden, "HIDDEN"))
    (chat.folder / "link.md").symlink_to(outside)
    (chat.folder / "up").symlink_to(outside.parent)
    top = f"""Rule one. See @docs/a\\ b.md, and @missing.md @docs @{"x" * 5000}
        @.env @.git/config @../outside.md @{outside} @link.md @up/outside.md @strict/notes.md
        `see @quoted.md here` me@mail.md
        ```
        @fenced.md
        ```"""
    files = {"docs/a b.md": "Rule two. @c.md @../CLAUDE.md", "docs/c.md": "Rule three. @c.md"}
    put(chat.folder, {"CLAUDE.md": top, **files})
    told = await system(chat, unreadable=[chat.folder / "strict"])
    assert [told.count(f"Rule {n}.") for n in ("one", "two", "three")] == [1, 1, 1]
    assert "HIDDEN" not in told


async def test_a_subfolder_gets_those_above_it_up_to_the_repository(chat):
    put(chat.folder.parent, {"AGENTS.md": "Not ours."})
    files = {"AGENTS.md": "Top rule.", "CLAUDE.md": "Not ours.", "web/AGENTS.md": "Not ours."}
    put(chat.folder, {".git/HEAD": "", "src/CLAUDE.md": "Inner rule." + "." * 200_000, **files})
    told = await system(chat, cwd=chat.folder / "src")
    assert told.index("Top rule.") < told.index("Inner rule.") < told.index("[Cut here.")
    assert ("Not ours." in told, len(told) < 110_000) == (False, True)


async def test_a_task_without_tools_and_a_reviewer_get_none(chat):
    put(chat.folder, {"AGENTS.md": "A rule."})
    assert "A rule." not in await system(chat, tools=frozenset())
    assert "A rule." not in await system(chat, project_instructions=False)
