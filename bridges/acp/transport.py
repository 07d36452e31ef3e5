"""JSON-RPC messages over an agent's pipes.

The library's own transport answers log text with parse errors, and has no line length limit.
"""

from collections.abc import Callable

from routedeck.bridges.common.json_lines import JsonLines, Message
from routedeck.core.base.processes import ChildProcess


class PipeTransport(JsonLines):
    def __init__(
        self,
        child: ChildProcess,
        *,
        on_noise: Callable[[str], None],
        on_oversize: Callable[[], None],
    ) -> None:
        super().__init__(child, is_message=_is_rpc, on_noise=on_noise, on_oversize=on_oversize)

    async def receive(self) -> Message | None:
        message = await super().receive()
        if message and (error := message.get("error")):
            message["error"] = error if isinstance(error, dict) else {"message": str(error)}
            # Some agents send both keys. The library would treat the empty result as a success.
            message.pop("result", None)
        return message


def _is_rpc(message: Message) -> bool:
    return message.get("jsonrpc") == "2.0"
