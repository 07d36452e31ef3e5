"""A stand-in for Claude Code, for what the real one cannot be made to do.

Its first argument is a JSON object that changes its answers to the opening requests. Each prompt is
Python that it runs, with the helpers below.
"""

import json
import sys

changes = json.loads(sys.argv[1])
given = next(word for word in sys.argv if word.startswith("--settings=")).partition("=")[2]
answers = {
    "initialize": {"claude_code_version": "2.1.358"},
    "get_settings": {"effective": json.loads(given) | changes.get("effective", {})},
} | changes


def raw(data):
    sys.stdout.buffer.write(data)
    sys.stdout.buffer.flush()


def send(kind, **fields):
    raw(json.dumps({"type": kind, **fields}).encode() + b"\n")


def say(text):
    delta = {"type": "text_delta", "text": text}
    send("stream_event", event={"type": "content_block_delta", "delta": delta})


def finish(**fields):
    send("result", **{"subtype": "success", "is_error": False, **fields})


def request(key, **fields):
    send("control_request", request_id=key, request=fields)


def response():
    return json.loads(sys.stdin.readline())["response"]


raw(changes.get("noise", "").encode())
while line := sys.stdin.readline():
    message = json.loads(line)
    if message["type"] == "user":
        exec(message["message"]["content"][-1]["text"])
    elif answer := answers.get(message.get("request", {}).get("subtype")):
        reply = {"subtype": "success", "request_id": message["request_id"], "response": answer}
        send("control_response", response=reply)
