"""Translates the items of one turn: text, reasoning and tool calls."""

import json
from collections.abc import Iterator
from typing import Any

from routedeck.bridges.codex.changes import diff_of, paths_of
from routedeck.bridges.common.json_lines import Message, SurrogateBuffer
from routedeck.core.model.backend import ReplyRestarted, TextDelta, ToolCalled, ToolReturned, Update
from routedeck.core.text.terminal_safe import encodable

_THOUGHTS = ("item/reasoning/summaryTextDelta", "item/reasoning/textDelta")


class EventTranslator:
    def __init__(self) -> None:
        self.last_message = ""
        self._text = SurrogateBuffer()
        self._streamed: set[str] = set()
        self._streaming: dict[bool, object] = {}
        """The id of the latest message and of the latest thought since the last tool call."""
        self._called: set[str] = set()
        self._whole: list[tuple[str, str]] = []
        """The id and text of each message that was completed since the last tool call."""
        self._unfinished = False

    def translate(self, method: str, params: Message, *, own: bool) -> Iterator[Update]:
        """Translates a notification. A sub-agent's calls are shown, but not its text."""
        if method in ("item/started", "item/completed"):
            item, done = params["item"], method == "item/completed"
            if call := _call(item):
                yield from self._tool(item, call, done=done)
            elif own and done and item["type"] == "agentMessage":
                self.last_message = item["text"]
                self._whole.append((item["id"], item["text"]))
                self._unfinished = False
                if item["id"] not in self._streamed:
                    yield from self._say(item["id"], item["text"])
        elif own and method == "item/agentMessage/delta":
            self._streamed.add(params["itemId"])
            self._unfinished = True
            yield from self._say(params["itemId"], params["delta"])
        elif own and method in _THOUGHTS:
            part = params["itemId"], params.get("summaryIndex")
            yield from self._say(part, params["delta"], thought=True)

    def restart(self) -> Iterator[Update]:
        """Restarts the reply after a broken stream. Codex keeps only its completed messages."""
        if self._unfinished:
            self._unfinished = False
            yield from self._text.finish()
            yield ReplyRestarted()
            self._streaming.clear()
            for name, text in self._whole:
                yield from self._say(name, text)

    def forget_reply(self) -> None:
        """Begins a new reply, which a broken stream does not replace with earlier messages."""
        self._streaming.clear()
        self._whole.clear()
        self._unfinished = False

    def finish(self) -> list[TextDelta]:
        return self._text.finish()

    def _say(self, passage: object, text: str, *, thought: bool = False) -> list[TextDelta]:
        apart = self._streaming.get(thought, passage) != passage
        self._streaming[thought] = passage
        return self._text.add("\n\n" + text if apart else text, thought=thought)

    def _tool(self, item: Message, call: tuple[str, str], *, done: bool) -> Iterator[Update]:
        name, target = map(encodable, call)
        if item["id"] not in self._called:
            self._called.add(item["id"])
            self._streaming.clear()
            self._whole.clear()
            yield ToolCalled(name, target)
        if done:
            failed = item.get("status") in ("failed", "declined") or item.get("success") is False
            diff = diff_of(item["changes"], made=True) if item["type"] == "fileChange" else ""
            yield ToolReturned(name, encodable(_output(item)), failed, encodable(diff))


def as_text(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)


def _call(item: Message) -> tuple[str, str] | None:
    match item:
        case {"type": "commandExecution", "command": command}:
            return "shell", command
        case {"type": "fileChange", "changes": changes}:
            return "edit", ", ".join(paths_of(changes))
        case {"type": "mcpToolCall", "server": server, "tool": tool}:
            return f"{server}.{tool}", as_text(item.get("arguments"))
        case {"type": "dynamicToolCall", "arguments": {"command": str(command)}}:
            return "shell", command
        case {"type": "dynamicToolCall", "tool": tool}:
            return tool, as_text(item.get("arguments"))
        case {"type": "collabAgentToolCall", "tool": tool}:
            return tool, item.get("prompt") or ""
        case {"type": "webSearch", "query": query}:
            return "web_search", query
        case {"type": "imageView", "path": path}:
            return "view_image", path
    return None


def _output(item: Message) -> str:
    if error := item.get("error"):
        return str(error["message"])
    if item.get("status") == "declined":
        return "Not allowed."
    parts = item.get("contentItems") or (item.get("result") or {}).get("content") or ()
    return item.get("aggregatedOutput") or "\n".join(p["text"] for p in parts if "text" in p)
