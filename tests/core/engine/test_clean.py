"""`clean` frees what is left over or old, and keeps unapplied work unless it is told."""

from pathlib import Path

from routedeck.core.model.backend import ToolUse
from routedeck.core.model.records.base import Origin
from routedeck.core.model.records.runs import Scope
from routedeck.core.model.requests import Clean, Delegate, Dispose, Forget, Fork, Send, StartReview
from routedeck.tui.services.forget import forget_preview
from tests.kit.problems import problem


async def written(shop, name, price, **options):
    await shop.delegate(name, "edit", **options)
    await (shop.write(price) if price else shop.turn())
    if not price:
        await shop.answer()
    await shop.ended(name)
    return Path(shop.run(name).folder)


def kinds(result):
    return {item.id: (item.kind, item.freed) for item in result["items"] if item.id}


async def test_only_leftovers_go_unasked(shop):
    await written(shop, "in-place", "new")
    unapplied = await written(shop, "unapplied", "newer", worktree=True)
    empty = await written(shop, "empty", None, worktree=True)
    by_hand = await written(shop, "by-hand", None, worktree=True)
    (by_hand / "mine").write_text("x")
    await shop.delegate("working", "edit", worktree=True)
    await shop.turn()

    assert not any(item.freed for item in (await shop.request(Clean(dry_run=True)))["items"])
    assert empty.exists()
    result = await shop.request(Clean())
    assert kinds(result) == {
        "in-place": ("recent", False),
        "unapplied": ("unapplied", False),
        "by-hand": ("unapplied", False),
        "empty": ("worktree", True),
        "working": ("in_use", False),
    }
    assert result["freed_bytes"] > 0 and not list(shop.home.folder.rglob("spares"))
    assert unapplied.exists() and not empty.exists()

    await shop.request(Clean(unapplied=("unapplied", "working")))
    assert not unapplied.exists() and Path(shop.run("working").folder).exists()
    # It is recent, so its change is still kept.
    await shop.request(Dispose(id="unapplied", how="apply"))
    assert (shop.project / "price").read_text() == "newer"


async def test_old_snapshots_go_and_the_diff_stays(shop):
    await written(shop, "job", "new")
    assert kinds(await shop.request(Clean(days=0))) == {"job": ("old", True)}
    assert not list(shop.home.folder.rglob("objects.git")) and "+new" in shop.run("job").diff
    for request in (
        Dispose(id="job", how="undo"),
        StartReview(subject="job"),
        Send(id="job", prompt="More."),
    ):
        assert (await problem(shop.request(request))).reason == "SNAPSHOTS_CLEANED"
    assert kinds(await shop.request(Clean(days=0))) == {}


async def test_the_only_copy_of_an_ignored_file_waits_for_a_yes(shop):
    (shop.project / ".gitignore").write_text("*.bin\n")
    place = await written(shop, "job", "new", worktree=True)
    (place / "model.bin").write_text("weights")
    (kept,) = (await shop.request(Dispose(id="job", how="discard")))["kept"]
    assert kinds(await shop.request(Clean(days=0))) == {"job": ("unapplied", False)}
    assert Path(kept).exists()
    await shop.request(Clean(days=0, unapplied=("job",)))
    assert not Path(kept).exists()


async def test_forget_names_kept_files_and_leaves_them_to_the_operator(shop):
    (shop.project / ".gitignore").write_text("*.bin\n")
    shop.configure(mcp={"permission": "edit"})
    origin = Origin(client="agent", connection="1", folder=str(shop.project))
    scope = Scope(cwd=str(shop.project), permission="edit")
    await shop.request(Delegate(id="job", prompt="Go.", scope=scope, worktree=True), origin=origin)
    await shop.write("new")
    await shop.ended("job")
    Path(shop.run("job").folder, "model.bin").write_text("weights")
    (kept,) = map(Path, (await shop.request(Dispose(id="job", how="discard")))["kept"])
    assert (await problem(shop.request(Forget(id="job"), origin=origin))).reason == "OPERATOR_ONLY"
    assert str(kept.parent) in forget_preview(shop, "job", force=False)[1]
    await shop.request(Forget(id="job"))
    assert not kept.exists()


async def test_the_tool_calls_of_old_runs_go_unless_a_fork_needs_them(rig, clock):
    for name in "old", "forked":
        await rig.delegate(name)
        rig.waiting[0].emit(ToolUse("1", "read", {"path": "a"}, "text"))
        await rig.answer()
    clock.skip(15 * 86_400)
    await rig.request(Fork(source="forked", prompt="Again."))
    await rig.answer()
    for dry_run, left in (True, {"old", "forked"}), (False, {"forked"}):
        items = (await rig.request(Clean(dry_run=dry_run)))["items"]
        assert {file.parent.name for file in rig.home.folder.rglob("tool-calls-*")} == left
        assert [item.freed for item in items if item.kind == "calls"] == [not dry_run]
