from tests.kit.journals import fill_journal


def test_it_ends_when_the_terminal_goes_without_a_signal(sandbox, terminal):
    fill_journal(sandbox.home, 50)
    console = terminal("watch", controlling=False)
    console.wait_for("auth-scan-0")
    console.resize(80, 24)
    console.wait_until(lambda text: text.endswith("q quit "))
    console.hang_up()
    assert console.wait_for_exit() == 0
