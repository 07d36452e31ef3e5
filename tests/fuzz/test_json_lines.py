import asyncio
import json
from types import SimpleNamespace

from hypothesis import given
from hypothesis import strategies as st

from routedeck.bridges.common.json_lines import JsonLines
from tests.fuzz.strategies import TEXT, in_pieces

LIMIT = 200
LINES = st.one_of(
    TEXT.map(lambda text: ("message", {"text": text})),
    st.sampled_from(["Starting up", "42", "[]", '{"a":', "{}"]).map(lambda text: ("noise", text)),
    st.integers(LIMIT + 1, 4 * LIMIT).map(lambda size: ("oversize", size)),
    st.just(("blank", " ")),
)


def written(kind, value):
    if kind == "oversize":
        # Its tail must not pass for a line of its own.
        return " " * value + '{"text": "tail"}'
    return json.dumps(value, ensure_ascii=False) if kind == "message" else value


async def heard(pieces, limit=LIMIT):
    events, stream = [], asyncio.StreamReader(limit)
    lines = JsonLines(
        SimpleNamespace(stdout=stream, exited=asyncio.Event().wait),
        is_message=lambda message: "text" in message,
        on_noise=lambda text: events.append(("noise", text)),
        on_oversize=lambda: events.append(("oversize", None)),
    )

    async def write():
        for piece in pieces:
            stream.feed_data(piece)
            await asyncio.sleep(0)
        stream.feed_eof()

    writing = asyncio.create_task(write())
    while message := await lines.receive():
        events.append(("message", message))
    await writing
    return events


@given(st.lists(LINES, max_size=8), st.sampled_from(["\n", "\r\n"]), st.booleans(), st.data())
def test_each_line_is_heard_once_and_in_order_wherever_a_read_ends(lines, ending, ended, data):
    text = ending.join(written(*line) for line in lines) + ending * ended
    expected = [
        (kind, None if kind == "oversize" else one) for kind, one in lines if kind != "blank"
    ]
    assert asyncio.run(heard(data.draw(in_pieces(text.encode())))) == expected


async def test_a_long_line_of_noise_is_not_cut_inside_a_key():
    lead = "log " * 496
    line = f"{lead}sk-{'a' * 40}\n".encode()
    assert await heard([line], limit=10_000) == [("noise", f"{lead}…")]
