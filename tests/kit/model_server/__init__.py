"""A stand-in for a model endpoint on the loopback interface, scripted by the test.

def script(conversation):
    if not conversation.results:
        return Reply(calls=[Call("read", {"path": "a.txt"})])
    return Reply(f"It says {conversation.results[-1]}")

model_server.script = script
"""

from tests.kit.model_server.script import Call, Conversation, Gate, Message, Reply, Tokens, calling
from tests.kit.model_server.server import SERVED_MODEL, ModelServer

__all__ = [
    "SERVED_MODEL",
    "Call",
    "Conversation",
    "Gate",
    "Message",
    "ModelServer",
    "Reply",
    "Tokens",
    "calling",
]
