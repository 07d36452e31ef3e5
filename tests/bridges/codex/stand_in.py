"""A stand-in for the app-server, for what the real one cannot be made to do.

Its first argument replaces replies by method. Each prompt is a JSON list of steps: a message to
send, a string to print as it is, a number of bytes to say, or null to exit.
"""

import json
import sys

THREAD = {"threadId": "thread", "turnId": "turn"}
REPLIES = {
    "initialize": {},
    "account/read": {"account": {"type": "apiKey"}, "requiresOpenaiAuth": True},
    "config/read": {"config": {}},
    "command/exec": {"exitCode": 0},
    "thread/start": {
        "thread": {"id": "thread"},
        "model": "gpt-5.5",
        "modelProvider": "openai",
        "sandbox": {"type": "readOnly", "networkAccess": False},
        "approvalPolicy": "never",
        "approvalsReviewer": "user",
    },
}


def event(method, **params):
    return {"method": method, "params": THREAD | params}


def said(text, item="message"):
    return event("item/agentMessage/delta", itemId=item, delta=text)


def ended(status="completed", **error):
    return event("turn/completed", turn={"status": status, "error": error or None})


def send(message):
    print(message if isinstance(message, str) else json.dumps(message), flush=True)


def play(steps):
    send(event("turn/started", turn={"id": "turn"}))
    for step in steps:
        if step is None:
            sys.exit("It broke.")
        send(said("x" * step) if isinstance(step, int) else step)
        if isinstance(step, dict) and "id" in step:
            send(said(sys.stdin.readline()))


def main(changes):
    for noise in "Starting up", "", "42", "[]":
        send(noise)
    for line in sys.stdin:
        request = json.loads(line)
        method, params = request["method"], request.get("params", {})
        reply = {"activePermissionProfile": {"id": params.get("permissions")}}
        if "id" in request and changes.get(method, {}) is not None:
            reply |= REPLIES.get(method, {}) | changes.get(method, {})
            send({"id": request["id"], "result": reply})
        if method == "turn/start":
            play(json.loads(params["input"][0]["text"]))


if __name__ == "__main__":
    main(json.loads(sys.argv[1]))
