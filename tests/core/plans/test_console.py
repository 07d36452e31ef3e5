import re

from tests.core.plans.desk import editor
from tests.core.plans.specs import plan, stage


def test_a_plan_is_edited_launched_followed_and_compared(desk, terminal):
    odd = "see [/src/x]"
    desk.create(plan(stage(odd, review=True), stage("ship", odd, gate=True)))
    swaps = [("reason: ''", "reason: Be careful"), ("Do ship.", "Ship it slowly.")]
    console = terminal(env=editor(desk.sandbox, *swaps))
    console.wait_for("not run")
    console.press("4")
    console.wait_for("e edit")
    console.press("e")
    console.wait_for("version 2   Be careful", "Do ship. → Ship it slowly.")

    console.press("l")
    console.wait_for("Run version 2", "● read-only")
    console.press("enter")
    console.wait_for(re.compile(rf"✓ {re.escape(odd)} +done · verified"), "waits for you")
    console.press("n")
    console.wait_for("y go ahead")
    console.press("y")
    console.wait_for("2/2", "finished")
    console.wait_for_gone("y go ahead")

    console.press("v")
    console.wait_for("Versions of")
    console.press("right", "tab", "left")
    console.wait_for("Ship it slowly. → Do ship.")
    console.press("escape")
    console.wait_for_gone("Versions of")
    console.press("o")
    console.wait_for("stage 2", "retry stage 1")
    console.press("down", "enter")
    console.wait_for(f"review of {odd}", "✓ verified")

    # From the review to its work, to that run's evidence, on to its stage, and all the way back.
    console.type("owork\r")
    console.wait_for("❯ ")
    console.press("o", "enter")
    console.wait_for("tools passed", "p probe")
    console.type("oplan\r")
    console.wait_for(re.compile(rf"▶stages +✓ {re.escape(odd)}"))
    for arrived in ("tools passed", "❯ ", "✓ verified", "version 2   Be careful"):
        console.press("escape")
        console.wait_for(arrived)
    assert "esc back" not in console.wait_for("C complete")

    console.type("CShipped.\t\t")
    console.wait_for("closed permanently, as partial")
    console.press("right", "tab", "right", "enter")
    console.wait_for("completed · achieved", "Shipped.")
