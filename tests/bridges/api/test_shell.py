import pytest

from routedeck.bridges.tools.tool import MAX_OUTPUT
from tests.kit.sandbox import is_running


async def test_output_errors_and_status_come_back_in_order(use):
    returned = await use("shell", command=r"echo one; echo two >&2; printf '\377\n'; exit 3")
    assert (returned.output, returned.failed) == ("one\ntwo\n\ufffd\n[Exit status 3.]", True)


async def test_it_runs_in_the_requests_folder_and_environment(use, chat, folder, monkeypatch):
    monkeypatch.setenv("ENGINES_OWN", "leaked")
    chat.env = {**chat.env, "REQUESTS_OWN": "given"}
    returned = await use("shell", command='cat; echo "$(pwd -P) $REQUESTS_OWN$ENGINES_OWN"')
    assert returned.output == f"{folder.resolve()} given"


async def test_long_output_keeps_its_start_and_end(use):
    output = (await use("shell", command="seq 1000000")).output
    assert output.startswith("1\n2\n")
    assert output.endswith("\n1000000")
    assert f"[{6888896 - MAX_OUTPUT} bytes left out." in output
    assert len(output) < MAX_OUTPUT + 100


async def test_a_timeout_ends_the_command_and_keeps_its_output(use):
    returned = await use("shell", command="sleep 300 & echo $!; wait", timeout=1)
    pid, end = returned.output.splitlines()
    assert (returned.failed, end) == (True, "[Stopped after 1 s.]")
    assert not is_running(int(pid))


@pytest.mark.parametrize("command", ["sleep 300 & echo $!", "set -m; (sleep 300 & echo $!)"])
async def test_nothing_outlives_the_command(use, command):
    returned = await use("shell", command=command)
    assert not returned.failed
    assert not is_running(int(returned.output))


@pytest.mark.parametrize(
    "command", ["if then", "a\0b", "字" * 99_000], ids=["syntax", "nul", "long"]
)
async def test_a_command_that_cannot_run_goes_back_to_the_model(use, command):
    returned = await use("shell", command=command)
    assert returned.failed
    assert returned.output
