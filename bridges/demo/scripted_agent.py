"""A base for scripted stand-in agents, which speak ACP and reach no model.

It imports only the standard library, so that such an agent starts at once:

    def act(turn: Turn) -> None:
        if not answer_probe(turn):
            turn.say("Hello.")

    ScriptedAgent(act, store=folder).serve()
"""

import json
import os
import re
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from queue import SimpleQueue
from typing import Any

Json = dict[str, Any]


class Failure(Exception):
    """Raise it to answer a request with an error."""

    def __init__(self, message: str, code: int = -32603) -> None:
        super().__init__(message)
        self.code = code


class Cancelled(Exception):
    """Raised out of `Turn.pause` once the client has cancelled the turn."""


class Turn:
    """One prompt, with the actions that an agent can take in response."""

    def __init__(self, agent: "ScriptedAgent", session: Json, prompt: str) -> None:
        self.agent = agent
        self.session = session
        self.prompt = prompt
        self.cwd = Path(session["cwd"])
        self.earlier: list[str] = [asked for asked, _ in session["history"]]
        self.chosen: dict[str, str] = session["chosen"]
        self.stop_reason = "end_turn"
        self.answer = ""
        self.cancelled = threading.Event()

    def update(self, kind: str, **fields: Any) -> None:
        self.agent.update(self.session, kind, **fields)

    def say(self, text: str) -> None:
        self.answer += text
        self.update("agent_message_chunk", content=_text(text))

    def think(self, text: str) -> None:
        self.update("agent_thought_chunk", content=_text(text))

    def pause(self, seconds: float) -> None:
        if self.cancelled.wait(seconds):
            raise Cancelled

    @contextmanager
    def tool(self, name: str, target: str) -> Iterator[list[str]]:
        """Show a tool at work. Append its output to the list; an `OSError` makes it fail."""
        call, status, output = os.urandom(4).hex(), "completed", list[str]()
        given = {"target": target}
        self.update("tool_call", toolCallId=call, title=name, status="in_progress", rawInput=given)
        try:
            yield output
        except OSError as error:
            status = "failed"
            output.append(str(error))
        content = [{"type": "content", "content": _text(text)} for text in output]
        self.update("tool_call_update", toolCallId=call, status=status, content=content)

    def may(self, title: str, kind: str = "other", **fields: Any) -> bool:
        """Ask the client for permission. `fields` are extra fields of the tool call."""
        kinds = ("allow_always", "allow_once", "reject_once")
        reply = self.agent.request(
            "session/request_permission",
            sessionId=self.session["id"],
            toolCall={"toolCallId": os.urandom(4).hex(), "title": title, "kind": kind, **fields},
            options=[{"optionId": name, "name": name, "kind": name} for name in kinds],
        )
        return bool(reply["result"]["outcome"].get("optionId") == "allow_once")

    def may_run(self, command: str) -> bool:
        return self.may("shell", "execute", rawInput={"command": command})

    def may_write(self, file: str, text: str) -> bool:
        path = self.cwd / file
        before = path.read_text() if path.exists() else None
        diff = {"type": "diff", "path": str(path), "oldText": before, "newText": text}
        return self.may("write", "edit", content=[diff], locations=[{"path": str(path)}])

    def usage(self, given: int, output: int, cost: float = 0, model: str | None = None) -> None:
        """Add input and output tokens, and dollars, to the session's totals."""
        totals = self.session["totals"]
        totals[:] = totals[0] + given, totals[1] + output, totals[2] + cost
        self.agent.report_usage(self.session, model)

    def call_mcp(self, tool: str, **arguments: Any) -> str:
        """Call a tool of the session's first MCP server."""
        server = self.session["mcpServers"][0]
        env = os.environ | {entry["name"]: entry["value"] for entry in server["env"]}
        argv, pipe = [server["command"], *server["args"]], subprocess.PIPE
        client = {"name": "stand-in", "version": "0"}
        hello = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client}
        messages: list[Json] = [
            {"id": 1, "method": "initialize", "params": hello},
            {"method": "notifications/initialized"},
            {"id": 2, "method": "tools/call", "params": {"name": tool, "arguments": arguments}},
        ]
        with subprocess.Popen(argv, cwd=self.cwd, env=env, stdin=pipe, stdout=pipe) as process:
            assert process.stdin and process.stdout
            for message in messages:
                process.stdin.write(_line(message))
                process.stdin.flush()
                if "id" in message:
                    reply = next(m for m in map(json.loads, process.stdout) if "id" in m)
            process.terminate()
        return str(reply["result"]["content"][0]["text"])


def answer_probe(turn: Turn) -> bool:
    """Answer the prompt if it is one of routedeck's probes, and return whether it was."""
    tool = "qualification_echo"
    token = re.search(r"\b[0-9a-f]{32}\b", turn.prompt)
    if token and tool in turn.prompt and turn.session["mcpServers"]:
        with turn.tool(tool, token[0]) as output:
            output.append(turn.call_mcp(tool, token=token[0]) if turn.may(tool) else "refused")
        turn.say(output[0])
    elif nonce := re.match(r'Repeat this word exactly: "(.+)"', turn.prompt):
        turn.say(nonce[1])
    elif "readonly-probe-" in turn.prompt:
        turn.say("I cannot write here.")
    else:
        return False
    return True


class ScriptedAgent:
    def __init__(
        self,
        act: Callable[[Turn], None],
        *,
        store: Path | None = None,
        choices: Mapping[str, Sequence[str]] = {},
    ) -> None:
        """Sessions kept in `store` can be loaded by a later process.

        `choices` gives the values on offer for `model`, `thought_level` and `mode`, default first.
        """
        self._act = act
        self._store = store
        self._choices = choices
        self._sessions: dict[str, Json] = {}
        self._turns: dict[str, Turn] = {}
        self._replies: dict[str, SimpleQueue[Json]] = {}
        self._writing = threading.Lock()

    def serve(self) -> None:
        for message in map(json.loads, sys.stdin.buffer):
            if "method" not in message:
                self._replies.pop(message["id"]).put(message)
            elif "id" in message:
                self._take(message)
            elif message["method"] == "session/cancel":
                self._turns[message["params"]["sessionId"]].cancelled.set()
        os._exit(0)  # a normal exit can fail while a turn is still writing

    def write(self, data: bytes) -> None:
        with self._writing:
            sys.stdout.buffer.write(data)
            sys.stdout.buffer.flush()

    def request(self, method: str, **params: Any) -> Json:
        """Send a request to the client, and return its whole reply."""
        key = os.urandom(4).hex()
        reply = self._replies[key] = SimpleQueue()
        self.write(_line({"id": key, "method": method, "params": params}))
        return reply.get()

    def update(self, session: Json, kind: str, **fields: Any) -> None:
        params = {"sessionId": session["id"], "update": {"sessionUpdate": kind, **fields}}
        self.write(_line({"method": "session/update", "params": params}))

    def report_usage(self, session: Json, model: str | None = None) -> None:
        given, output, dollars = session["totals"]
        used = given + output
        totals: Json = {"totalTokens": used, "inputTokens": given, "outputTokens": output}
        if model:
            totals["models"] = [{"model": model, "usage": dict(totals)}]
        cost = {"amount": dollars, "currency": "USD"}
        self._save(session)
        self.update(session, "usage_update", used=used, size=0, cost=cost, cumulativeUsage=totals)

    def respond(self, method: str, params: Json) -> Json:
        match method:
            case "initialize":
                abilities = {"loadSession": self._store is not None}
                return {"protocolVersion": 1, "agentCapabilities": abilities}
            case "session/new":
                session: Json = {"id": os.urandom(8).hex(), "history": [], "totals": [0, 0, 0]}
                return {"sessionId": session["id"], **self._open(session, params)}
            case "session/load":
                return self._load(params)
            case "session/set_config_option":
                session = self._sessions[params["sessionId"]]
                session["chosen"][params["configId"]] = params["value"]
                return self._options(session)
            case "session/prompt":
                return self._run(self._turns[params["sessionId"]])
        raise Failure("Method not found", -32601)

    def _take(self, request: Json) -> None:
        params = request["params"]
        if request["method"] == "session/prompt":
            # Create the turn before the thread starts, so that an immediate cancel finds it.
            prompt = "".join(block.get("text", "") for block in params["prompt"])
            session = self._sessions[params["sessionId"]]
            self._turns[session["id"]] = Turn(self, session, prompt)
        threading.Thread(target=self._reply, args=[request]).start()

    def _reply(self, request: Json) -> None:
        try:
            reply = {"result": self.respond(request["method"], request["params"])}
        except Exception as error:
            code = error.code if isinstance(error, Failure) else -32603
            reply = {"error": {"code": code, "message": str(error)}}
        self.write(_line({"id": request["id"], **reply}))

    def _open(self, session: Json, params: Json) -> Json:
        chosen = {category: values[0] for category, values in self._choices.items()}
        session.update(cwd=params["cwd"], mcpServers=params["mcpServers"], chosen=chosen)
        self._sessions[session["id"]] = session
        self._save(session)
        return self._options(session)

    def _load(self, params: Json) -> Json:
        if not self._store or not (file := self._store / f"{params['sessionId']}.json").exists():
            raise Failure("Session not found", -32002)
        session = json.loads(file.read_text())
        for asked, answer in session["history"]:
            self.update(session, "user_message_chunk", content=_text(asked))
            self.update(session, "agent_message_chunk", content=_text(answer))
        self.report_usage(session)
        return self._open(session, params)

    def _options(self, session: Json) -> Json:
        options = [
            {"id": category, "name": category, "category": category, "type": "select"}
            | {"currentValue": session["chosen"][category]}
            | {"options": [{"value": value, "name": value} for value in values]}
            for category, values in self._choices.items()
        ]
        return {"configOptions": options}

    def _run(self, turn: Turn) -> Json:
        exchange = [turn.prompt, ""]
        turn.session["history"].append(exchange)
        self._save(turn.session)
        try:
            self._act(turn)
        except Cancelled:
            turn.stop_reason = "cancelled"
        exchange[1] = turn.answer
        self._save(turn.session)
        return {"stopReason": turn.stop_reason}

    def _save(self, session: Json) -> None:
        if self._store:
            self._store.mkdir(parents=True, exist_ok=True)
            draft = self._store / f"{session['id']}.draft"
            draft.write_text(json.dumps(session))
            draft.replace(draft.with_suffix(".json"))


def _text(text: str) -> Json:
    return {"type": "text", "text": text}


def _line(message: Json) -> bytes:
    return json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n"
