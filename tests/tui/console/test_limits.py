"""A run that a limit has stopped is continued or handed over by one key."""

import pytest

from tests.kit.model_server import Call, Reply


@pytest.mark.long
def test_wait_for_the_reset_and_then_hand_over(sandbox, model_server, terminal):
    for name, maker in ("atlas", "north"), ("birch", "south"):
        sandbox.add_api(name, model_server, maker)
    write = Reply(calls=[Call("write", {"path": "half", "content": "x"})])
    limit = Reply(status=429, headers={"Retry-After": "7200"})
    model_server.script = lambda seen: (
        "All done." if seen.model == "birch" else limit if seen.results else write
    )
    sandbox.run("delegate", "Write.", "--id", "job", "--permission", "edit", status=1)

    console = terminal()
    console.wait_for("1 needs you", "limited until", "u resume", "h hand over")
    console.press("u")
    console.wait_for("It continues then.")
    console.press("h")
    console.wait_for("birch gets the files")
    console.press("enter")
    console.wait_for("All done.", "begun by")
    assert sandbox.row("job").route == "birch"
