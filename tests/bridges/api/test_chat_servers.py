"""Servers that send a chat completion in ways of their own."""

import contextlib
import gzip
import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from routedeck.core.base.errors import Problem
from routedeck.core.model.backend import Backoff
from tests.kit.model_server import Reply


class Plain(BaseHTTPRequestHandler):
    def do_POST(self):
        last = json.loads(self.rfile.read(int(self.headers["content-length"])))["messages"][-1]
        message = {"role": "assistant", "content": last["content"]}
        if last["role"] == "user" and (token := re.search("[0-9a-f]{32}", last["content"])):
            function = {"name": "qualification_echo", "arguments": json.dumps({"token": token[0]})}
            message |= {"content": None, "tool_calls": [{"id": "1", "function": function}]}
        self.answer(message)

    def answer(self, message):
        usage = {"prompt_tokens": 5, "completion_tokens": 3, "total_tokens": 8}
        reply = {"choices": [{"index": 0, "message": message}], "usage": usage}
        self.send_response(200)
        self.send_header("content-type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(reply).encode())


@contextlib.contextmanager
def serving(handler, sandbox):
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/v1"
        sandbox.add_route("one", {"type": "api", "base_url": url}, model="m")
        try:
            yield server
        finally:
            server.shutdown()


def test_a_server_that_ignores_stream_passes_the_tool_probe_and_answers(sandbox):
    with serving(Plain, sandbox):
        run = sandbox.json("delegate", "你好")
    assert (run["output"], run["usage"]["output_tokens"]) == ("你好", 3)


def chunk(finish=None, **delta):
    return {"choices": [{"index": 0, "delta": delta or None, "finish_reason": finish}]}


def counted(output):
    usage = {"prompt_tokens": 5, "completion_tokens": output, "total_tokens": 5 + output}
    return {"choices": [], "usage": usage}


@pytest.mark.parametrize(
    ("ending", "stop"),
    [
        ([counted(8), "[DONE]"], "completed"),
        ([chunk(""), counted(8), "[DONE]"], "completed"),
        ([counted(9), "[DONE]"], "token-limit"),
        ([chunk("stop", content=""), counted(9)], "completed"),
        ([chunk("stop"), counted(8)], "completed"),
        ([chunk("length"), counted(8), "[DONE]"], "token-limit"),
    ],
)
async def test_either_a_finish_reason_or_done_ends_a_reply(chat, ending, stop):
    chat.server.script = lambda _: Reply(events=[chunk(content="Hi."), *ending])
    turn = await chat.ask(max_tokens=9)
    assert (turn.answer, turn.stop, turn.usage.complete) == ("Hi.", stop, True)


@pytest.mark.parametrize(
    "events",
    [
        [chunk(content="It ends with\ndata: [DONE]\n\n"), counted(8)],
        [chunk(content="Half"), {"error": {"message": "Out of memory"}}, "[DONE]"],
        [chunk(role="assistant"), "[DONE]"],
    ],
)
async def test_with_neither_or_with_no_reply_it_broke_off(chat, events):
    chat.server.script = lambda _: Reply(events=events)
    with pytest.raises(Problem, match="broke off"):
        await chat.ask(backoff=Backoff(seconds=0))


class NoFinish(Plain):
    """Streams compressed, a byte at a time, and never gives a finish reason."""

    protocol_version = "HTTP/1.1"

    def answer(self, message):
        for call in message.get("tool_calls", ()):
            call["index"] = 0
        body = gzip.compress(f"data: {json.dumps(chunk(**message))}\n\ndata: [DONE]\n\n".encode())
        self.server.clients.append(self.client_address)
        self.send_response(200)
        self.send_header("content-type", "text/event-stream")
        self.send_header("content-encoding", "gzip")
        self.send_header("transfer-encoding", "chunked")
        self.end_headers()
        self.wfile.write(b"".join(b"1\r\n%c\r\n" % byte for byte in body) + b"0\r\n\r\n")


def test_a_server_that_never_gives_a_finish_reason_passes_the_tool_probe(sandbox):
    with serving(NoFinish, sandbox) as server:
        server.clients = []
        assert sandbox.json("delegate", "你好")["output"] == "你好"
    call, result, _ = server.clients
    assert call == result, "The probe's second request opened another connection."
