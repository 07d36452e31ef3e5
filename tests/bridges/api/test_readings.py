"""A file that is read again: what the model gets must always add up to the file as it is."""

import re
import tempfile
import threading
from pathlib import Path

import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from pydantic_ai.messages import ToolCallPart

from routedeck.bridges.tools.files import Read
from routedeck.bridges.tools.folder_access import FolderAccess
from routedeck.bridges.tools.read_cache import ReadCache
from routedeck.bridges.tools.toolbox import Toolbox
from routedeck.core.model.backend import Exchange, ResumeSpec, SessionSpec, ToolReturned
from tests.bridges.contract.rig import Turn
from tests.kit import manual
from tests.kit.model_server import Call, Reply

LINES = [f"line {number} of a file that is worth abridging" for number in range(1, 101)]
WHOLE = "\n".join(f"{number}\t{line}" for number, line in enumerate(LINES, 1))
SHOWN = manual.example("reference/backends", "", "[Changed").text.splitlines()
HOW = "since this call last gave the whole text. Repeat the call to get all of it.]"


@pytest.fixture
def file(folder):
    (folder / "notes").write_text("\n".join(LINES))
    return folder / "notes"


@pytest.fixture
def reads(chat, file):
    """What the model gets in a turn in which it makes these calls, one after the other."""

    async def reads(session, *calls):
        steps = [Reply(calls=[Call("read", {"path": "notes", **one})]) for one in calls or [{}]]
        chat.server.script = lambda conversation: [*steps, "Done."][len(conversation.results)]
        reads.turn = await Turn(session, "Read.")
        return chat.server.requests[-1].results

    return reads


async def test_the_whole_text_comes_once_and_again_to_a_model_that_insists(chat, reads):
    session = await chat.open()
    assert await reads(session, {}, {}, {}) == [WHOLE, f"[Unchanged {HOW}", WHOLE]
    for _ in range(2):
        assert await reads(session) == [f"[Unchanged {HOW}"]
    (part,) = await reads(session, {"limit": 99})
    assert part.startswith(WHOLE.rpartition("\n")[0])


async def test_a_change_is_told_with_its_neighbours_and_recorded_whole(chat, reads, file):
    session = await chat.open()
    await reads(session)
    file.write_text("\n".join([*LINES[:49], "new", "newer", *LINES[50:]]))
    (told,) = await reads(session)
    around = [*LINES[46:49], "new", "newer", *LINES[50:53]]
    assert told.split("\n") == [
        f"[Changed {HOW}",
        "[Lines 1-46 are the same.]",
        *(f"{number}\t{line}" for number, line in enumerate(around, 47)),
        "[Lines 55-101 are its lines 54-100.]",
    ]
    assert re.findall(r"\[.*", told) == [line for line in SHOWN if line.startswith("[")]
    # Redaction knows the lines of a private key only by its first.
    assert reads.turn.of(ToolReturned)[0].output.startswith(WHOLE[:1000])


async def test_a_file_that_came_to_hold_a_key_is_refused(chat, reads, file):
    session = await chat.open()
    await reads(session)
    file.write_text("\n".join([*LINES, "-----BEGIN " + "PRIVATE KEY-----"]))
    for refusal in await reads(session, {}, {}):
        assert "may hold secrets" in refusal
    file.write_text("\n".join(LINES))
    assert await reads(session) == [f"[Unchanged {HOW}"]


@pytest.mark.parametrize("fork", [False, True])
async def test_a_session_without_the_earlier_results_gets_the_whole_text(chat, reads, fork):
    await reads(await chat.open())
    resume = ResumeSpec(None, [Exchange("Read.", "Done.")], fork=fork)
    assert await reads(await chat.open(resume=resume)) == [WHOLE]


async def test_an_agent_that_is_lent_the_tool_always_gets_the_whole_text(file, host):
    lent = Toolbox(SessionSpec(cwd=file.parent, env={}), host)
    for _ in range(2):
        result = await lent.run(ToolCallPart("read", {"path": "notes"}), lambda update: None)
        assert result.content == WHOLE


def _rebuilt(whole, told):
    if told.startswith("[Unchanged"):
        return whole
    had, lines = dict(re.findall(r"(?m)^(\d+)\t(.*)$", whole)), []
    for line in told.split("\n")[1:]:
        if kept := re.fullmatch(
            r"\[Lines (\d+)-(\d+) are (?:the same|its lines (\d+)-\d+).]", line
        ):
            first, last, was = int(kept[1]), int(kept[2]), int(kept[3] or kept[1])
            lines += [f"{at}\t{had[str(at - first + was)]}" for at in range(first, last + 1)]
        else:
            lines.append(line)
    return "\n".join(lines)


_odd = st.sampled_from(["", "7", "7\tx", "[Lines 1-9 are the same.]", "a\rb\f", "w" * 4100, *LINES])
_splice = st.tuples(st.integers(0, 100), st.integers(0, 12), st.lists(_odd, max_size=4))


@given(
    changes=st.lists(st.lists(_splice, max_size=3), min_size=1, max_size=4),
    offset=st.sampled_from([1, 1, 20, 95]),
    limit=st.sampled_from([2000, 60]),
    column=st.sampled_from([1, 3]),
)
@example(changes=[[(0, 0, ["new"])], [(95, 12, [])]], offset=1, limit=100, column=1)
def test_every_answer_adds_up_to_what_a_first_read_gives(changes, offset, limit, column):
    call, readings, lines, whole = Read("notes", offset, limit, column), ReadCache(), LINES[:], None
    with tempfile.TemporaryDirectory() as folder:
        workspace = FolderAccess(SessionSpec(cwd=Path(folder), env={}), None)
        for splices in [[], *changes]:
            for at, removed, added in splices:
                lines[at : at + removed] = added
            Path(folder, "notes").write_text("\n".join(lines))
            due = call.work(workspace, threading.Event())
            told = readings.answer(call, due)
            if told == due:
                whole = told
            else:
                assert _rebuilt(whole, told) == due
                assert len(told) < len(due) / 2
