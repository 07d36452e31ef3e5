"""JSON-RPC messages over an agent's pipes.

The library's own transport answers log text with parse errors, and has no line length limit.
"""

from routedeck.bridges.common.json_lines import JsonLines, Message


class PipeTransport(JsonLines):
    async def receive(self) -> Message | None:
        message = await super().receive()
        if message and (error := message.get("error")):
            message["error"] = error if isinstance(error, dict) else {"message": str(error)}
            # Some agents send both keys. The library would treat the empty result as a success.
            message.pop("result", None)
        return message


def is_rpc(message: Message) -> bool:
    return message.get("jsonrpc") == "2.0"
