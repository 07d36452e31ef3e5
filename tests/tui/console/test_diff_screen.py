"""The diff screen, reached by keys. `pytest --snapshot-update` takes new pictures."""

import random

import pytest

from routedeck.core.journal.full_diffs import FullDiff, save_full_diff
from routedeck.core.model.file_diffs import LeftOut
from routedeck.core.model.findings import Finding
from routedeck.core.model.records.reviews import Cycle, Review
from routedeck.core.model.records.runs import Scope
from routedeck.core.model.verdicts import Check, Verdict
from routedeck.tui.console.app import Console
from routedeck.tui.console.operator_app import OperatorConsole
from routedeck.tui.services.context import ReadOnlyContext
from tests.kit.journals import Scribe
from tests.tui.console import scene
from tests.tui.console.scene import MINUTE, NOON, seen

pytestmark = pytest.mark.usefixtures("at_noon")
SMALL, LARGE = (80, 24), (200, 50)
DIFF = '''\
['logo.png': changed; content left out: binary]
diff --git a/src/cart.py b/src/cart.py
--- a/src/cart.py
+++ b/src/cart.py
@@ -1,4 +1,5 @@
 """The shopping cart."""
 \n+from decimal import Decimal
 from shop.prices import Price
 \n@@ -38,8 +39,9 @@ class Cart:
 def total(items, discount=0):
     """Return what the customer pays."""
-    subtotal = sum(i.price for i in items)
-    return int(subtotal * (1 - discount / 100))
+    # 合計は小数点以下2桁に丸める
+    subtotal = sum(i.price * i.quantity for i in items)
+    return round(subtotal * (1 - discount / 100), 2)  # to the cent, as the invoice shows it
 \n \n def is_empty(items):
     return not items
diff --git a/tests/test_cart.py b/tests/test_cart.py
new file mode 100644
--- /dev/null
+++ b/tests/test_cart.py
@@ -0,0 +1,2 @@
+def test_total():
+\tassert total([]) == 0  # [bold]text[/] \x1b[2J
\\ No newline at end of file
diff --git a/run.sh b/bin/run.sh
old mode 100644
new mode 100755
similarity index 100%
rename from run.sh
rename to bin/run.sh
diff --git a/uv.lock b/uv.lock
--- a/uv.lock
+++ b/uv.lock
@@ -1 +1 @@
-version = 1
+version = 2
'''
RECENT = "diff --git a/src/cart.py b/src/cart.py\n@@ -3 +3 @@\n-import decimal\n+from decimal import Decimal\n"  # noqa: E501


def write_change(sandbox, diff=DIFF):
    atlas, birch, *_ = scene.configure(sandbox)
    findings = (
        Finding("major", "Floats round 2.675 down. Use Decimal.", "rev.1", "src/cart.py", 43),
        Finding("minor", "An empty cart proves little.", "rev.2", "tests/test_cart.py", 2),
        Finding("note", "The invoice rounds again.", "rev.3", "src/invoice.py", 7),
    )
    with Scribe(sandbox.home, at=NOON) as scribe:
        by_atlas, by_birch = ((route, scribe.evidence(route)) for route in (atlas, birch))
        work = {"diff": diff, "changed_files": 5, "snapshot": "s2", "worktree": "/srv/copy"}
        work |= {"checks": (Check(0, "pytest -q"),), "check_state": "passed", "last_review": "rev"}
        scope = Scope(cwd="/srv/shop", permission="edit")
        scribe.run("cart", *by_atlas, "Round.", intent="rounding", scope=scope, **work)
        judged = {"kind": "review", "subject": "cart", "under": "cart", "review": "rev"}
        verdict = Verdict("partial", True, "Nearly.", findings)
        scribe.run("judge", *by_birch, "Review.", ago=MINUTE // 2, verdict=verdict, **judged)
        cycle = Cycle(review="judge", independent=True, decision="CYCLE_LIMIT")
        about = {"subject": "cart", "final_subject": "cart", "max_cycles": 1, "cycles": (cycle,)}
        review = Review(id="rev", created_at=NOON - MINUTE, stop="CYCLE_LIMIT", **about)
        scribe.journal.add("reviewed", review)
    (folder := sandbox.context().home.changes_folder("cart")).mkdir(parents=True)
    left_out = (LeftOut("uv.lock", "lock file", "changed"),)
    stored = {"left_out": left_out, "recent": RECENT, "since": "s1", "since_review": True}
    save_full_diff(folder, FullDiff(snapshot="s2", **stored))


def operator(sandbox):
    return OperatorConsole(sandbox.context(), sandbox.user)


async def opened(pilot):
    await seen(pilot, "i diff")
    await pilot.press("i")
    return await seen(pilot, "Files", "esc back")


def under_cursor(app):
    return next(line for line in scene.screen_lines(app) if "▎" in line[20:])


@pytest.mark.parametrize(
    ("size", "theme"),
    [(SMALL, "dark"), (SMALL, "light"), (LARGE, "dark"), (LARGE, "light"), (SMALL, "ansi")],
    ids=lambda value: value if isinstance(value, str) else value[0],
)
def test_picture(snap_compare, sandbox, size, theme):
    write_change(sandbox)
    (sandbox.home / "console.toml").write_text(f'theme = "{theme}"')

    async def reach(pilot):
        await opened(pilot)
        await pilot.press("]", "c", "O", "k", "enter")
        lines = (await seen(pilot, "✎ you  Ok", "1 comment to send", "lock file")).split("\n")
        at = next(at for at, line in enumerate(lines) if "▲ major · birch  Floats" in line)
        assert any("43 +     return round(" in line for line in lines[at - 3 : at])
        is_split = any("return int(" in line and "return round(" in line for line in lines)
        assert is_split == (size == LARGE)

    assert snap_compare(operator(sandbox), terminal_size=size, run_before=reach)


async def test_findings_files_and_the_last_cycle_by_remapped_keys(sandbox):
    write_change(sandbox)
    (sandbox.home / "console.toml").write_text('[keys]\nnext_finding = "d"')
    async with operator(sandbox).run_test(size=(120, 24)) as pilot:
        assert "d next finding" in await opened(pilot)
        assert "from decimal" in under_cursor(pilot.app)
        for wanted in ("Floats round", "An empty cart", "src/invoice.py:7", "Floats round"):
            await pilot.press("d")
            assert wanted in under_cursor(pilot.app)
        await pilot.press("|")
        assert "Floats round" in under_cursor(pilot.app)
        await pilot.press("G", "j")
        await seen(pilot, "new file", r"[bold]text[/] \x1b[2J", "(no newline at the end)")
        await pilot.press("J")
        await seen(pilot, "renamed from run.sh", "mode 644 → 755")
        await pilot.press("J")
        await seen(pilot, "binary: its content is not shown")
        await pilot.press("J")
        await seen(pilot, "lock file: reviewers get only its name", "version = 2")
        await pilot.press("/", "p", "a", "y", "enter", "escape")
        assert "what the customer pays" in under_cursor(pilot.app)
        await pilot.press("v")
        assert "uv.lock" not in await seen(pilot, "since the last review", "- import decimal")


async def test_comments_outlive_the_console_and_can_be_edited_and_deleted(sandbox):
    write_change(sandbox)
    async with operator(sandbox).run_test(size=SMALL) as pilot:
        await opened(pilot)
        await pilot.press("c", "A", "enter", "}", "c", "B", "escape", "c", "enter", "escape")
        await seen(pilot, "Children")
    async with operator(sandbox).run_test(size=SMALL) as pilot:
        assert "2 comments to send" in await opened(pilot)
        await pilot.press("]", "x", "]", "c", "!", "enter", "s")
        await seen(pilot, "Send 1 comment to atlas", "src/cart.py:40  B!")


async def test_a_monitor_reads_and_cannot_act_and_metadata_only_has_no_diff(sandbox):
    write_change(sandbox)
    async with Console(ReadOnlyContext(sandbox.env)).run_test(size=SMALL) as pilot:
        assert "comment" not in await opened(pilot)
        await pilot.press(*"]csexfLA")
        assert len(pilot.app.screen_stack) == 2
        assert "Floats round" in under_cursor(pilot.app)
    hidden = Console(ReadOnlyContext(sandbox.env, metadata_only=True))
    async with hidden.run_test(size=SMALL) as pilot:
        assert "i diff" not in await seen(pilot, "metadata only")
        await pilot.press("i")
        assert len(hidden.screen_stack) == 1
        assert hidden.views.change(hidden.selected) is None


async def test_the_cursor_stays_in_view_and_every_line_can_be_reached(sandbox):
    lines = "".join(
        f"+line{number} {'語x ' * (number % 7) ** 3}end{number}\n" for number in range(22)
    )
    write_change(sandbox, f"diff --git a/a.txt b/a.txt\n@@ -0,0 +1,22 @@\n{lines}")
    async with operator(sandbox).run_test(size=(80, 14)) as pilot:
        await opened(pilot)
        code, shown, chance = pilot.app.screen.code, "", random.Random(1)

        def text():
            return "".join(code.render_line(y).text for y in range(code.size.height))

        while code.view.file.name == "a.txt":
            shown += text()
            code.take("down")
        assert all(f"end{number} " in shown for number in range(22))
        for _ in range(120):
            code.take(chance.choice(["up", "up", "down", "page_up", "page_down", "top", "bottom"]))
            assert "▎" in text()
        for size in ((3, 2), (20, 6), LARGE):
            await pilot.resize_terminal(*size)
            await pilot.press("pagedown", "]")
        assert "▎" in text()


def test_with_256_colours_the_text_tells_added_from_removed(sandbox, terminal):
    write_change(sandbox)
    console = terminal("watch", env={"COLORTERM": "", "TERM": "xterm-256color"})
    console.wait_for("i diff")
    console.press("i")
    console.wait_for("-     subtotal", "+     subtotal")
    colours = {
        console.cells[y][line.index("subtotal")].fg
        for y, line in enumerate(console.lines)
        if "subtotal =" in line
    }
    assert len(colours) == 2
