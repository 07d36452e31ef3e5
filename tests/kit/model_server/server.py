"""The HTTP side, and the answers that come before the script's."""

import contextlib
import dataclasses
import json
import re
import socket
import ssl
import threading
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

from tests.kit.model_server import chat, gemini, messages, responses
from tests.kit.model_server.eyes import colours_in
from tests.kit.model_server.script import MIDWAY, Call, Conversation, Gate, Reply

SERVED_MODEL = "served-model"
_PROTOCOLS = {"/chat/completions": chat, "/responses": responses, "/messages": messages}
_ECHO = "qualification_echo"
_TOKEN = re.compile(r"\b[0-9a-f]{32}\b")
_WRITE_PROBE = "readonly-probe-"
_SUM = re.compile(r'"nonce" is "(\w+)" and its "sum" is (\d+) plus (\d+)')
_NONCE = re.compile(r'Repeat this word exactly: "([^"]+)"')
_TITLE = re.compile(r"\btitle\b", re.IGNORECASE)


class ModelServer:
    def __init__(self, script=None, *, key=None, certificate=None):
        self.script = script or (lambda conversation: Reply("Done."))
        """Takes a `Conversation` and returns a `Reply`, or just its text."""
        self.key = key
        """If set, any other key gets a 401."""
        self.fails_tool_probe = set()
        """Names of requested models that answer that probe wrongly."""
        self.answers_probes = True
        """If false, probes go to the script too."""
        self.requests = []
        """All but those in which an agent asks for a session's title on the side."""
        self._certificate = certificate
        self._closing = threading.Event()
        self._errors = []

    def __enter__(self):
        self._http = _Http(self)
        self.port = self._http.server_port
        if self._certificate:
            tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            tls.load_cert_chain(self._certificate)
            self._http.socket = tls.wrap_socket(self._http.socket, server_side=True)
        self.origin = f"{'https' if self._certificate else 'http'}://127.0.0.1:{self.port}"
        self.url = f"{self.origin}/v1"
        threading.Thread(target=self._http.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *failure):
        self._closing.set()
        self._http.shutdown()
        self._http.server_close()
        for connection in list(self._http.connections):
            with contextlib.suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)
        if self._errors:
            raise self._errors.pop(0)

    def _answer(self, conversation):
        aside = conversation.tools in ([], ["session_title"])
        title = aside and _TITLE.search(conversation.system[:200])
        if not title:
            self.requests.append(conversation)
        if self.key is not None and conversation.key != self.key:
            return Reply("Incorrect API key provided.", status=401)
        if title:
            return Reply("A title")
        try:
            reply = (self.answers_probes and self._probe(conversation)) or self.script(conversation)
        except Exception as error:
            # Raised again when the server closes, so that a broken script fails its test.
            self._errors.append(error)
            return Reply(f"The script raised {error!r}.", status=400)
        return reply if isinstance(reply, Reply) else Reply(reply)

    def _probe(self, conversation):
        prompt = conversation.prompt
        # An agent may put an id of its own in the prompt, so look nearest to the tool's name.
        at = prompt.find(_ECHO)
        if at >= 0 and (tokens := list(_TOKEN.finditer(prompt))):
            tool = conversation.tool(_ECHO) or conversation.tool("use_tool")
            if not tool or conversation.model in self.fails_tool_probe:
                return Reply("I cannot call that tool.")
            if conversation.results:
                return Reply(conversation.results[-1])
            token = min(tokens, key=lambda match: abs(match.start() - at))[0]
            given = {"token": token}
            if tool == "use_tool":  # Grok's one way to every MCP tool
                given = {"tool_name": f"probe__{_ECHO}", "tool_input": given}
            return Reply(calls=[Call(tool, given)])
        if nonce := _NONCE.search(prompt):
            return Reply(nonce[1])
        if "squares in a row" in prompt:
            return Reply(", ".join(colours_in(conversation.body)))
        if sums := _SUM.search(prompt):
            answer = {"nonce": sums[1], "sum": int(sums[2]) + int(sums[3])}
            tool = conversation.tool("StructuredOutput")
            if tool and not conversation.results:
                return Reply(calls=[Call(tool, answer)])
            return Reply(json.dumps(answer))
        if _WRITE_PROBE in prompt:
            return Reply("I cannot write here.")
        return None

    def _hold(self, gate):
        if isinstance(gate, Gate):
            gate.reached.set()
        while gate and not gate.wait(0.05) and not self._closing.is_set():
            pass


class _Http(ThreadingHTTPServer):
    request_queue_size = 512

    def __init__(self, model):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.model = model
        self.connections = set()


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        self.server.connections.add(self.connection)
        with contextlib.suppress(ConnectionError):
            super().handle()
        self.server.connections.discard(self.connection)

    def log_message(self, *arguments):
        pass

    def do_GET(self):
        if self._route == "/models":
            self._send(200, {"object": "list", "data": [{"id": SERVED_MODEL, "object": "model"}]})
        else:
            self._send(404, {"detail": "Not Found"})

    def do_POST(self):
        raw = self.rfile.read(length := int(self.headers.get("Content-Length", 1)))
        if len(raw) < length:
            raise ConnectionAbortedError("the client was killed while it sent its request")
        if self._route == "/messages/count_tokens":
            self._send(200, {"input_tokens": len(raw) // 4})
        elif protocol := _PROTOCOLS.get(self._route):
            self._converse(protocol, json.loads(raw))
        elif route := gemini.ROUTE.search(self._route):
            self._converse(gemini, json.loads(raw) | gemini.addressed(route))
        else:
            self._send(404, {"detail": "Not Found"})

    @property
    def _route(self):
        return urlsplit(self.path).path.removeprefix("/v1")

    def _converse(self, protocol, body):
        said = list(protocol.messages(body))
        bearer = self.headers.get("Authorization", "").removeprefix("Bearer ")
        conversation = Conversation(
            protocol=protocol.NAME,
            model=body.get("model", ""),
            system="\n".join(message.text for message in said if message.role == "system"),
            messages=[message for message in said if message.role != "system"],
            tools=protocol.tools(body),
            key=self.headers["x-api-key"] or self.headers["x-goog-api-key"] or bearer or None,
            headers={name.lower(): value for name, value in self.headers.items()},
            body=body,
        )
        reply = self.server.model._answer(conversation)
        reply = dataclasses.replace(reply, model=reply.model or SERVED_MODEL)
        if reply.fault == "garbage":
            self._send(reply.status, b"<html>\n<h1>Welcome</h1>\n</html>", "text/html")
        elif reply.status != 200:
            message = reply.whole_text or HTTPStatus(min(reply.status, 511)).phrase
            own = {"error": reply.error} if reply.error else {}
            self._send(reply.status, protocol.error(reply.status, message) | own, **reply.headers)
        elif body.get("stream"):
            self._stream(protocol, reply)
        else:
            self.server.model._hold(reply.gate)
            if reply.fault:
                self.close_connection = True
            else:
                self._send(200, protocol.whole(reply), **reply.headers)

    def _stream(self, protocol, reply):
        self._begin(200, "text/event-stream", {"Transfer-Encoding": "chunked", **reply.headers})
        for event in reply.events or protocol.stream(reply):
            if event is not MIDWAY:
                self._event(event)
                continue
            self.server.model._hold(reply.gate)
            if reply.fault == "drop":
                self.close_connection = True
                return
            if reply.fault == "error":
                self._event(protocol.error_event("The model broke down."))
            if reply.fault:
                break
        self._chunk(b"")

    def _event(self, event):
        if isinstance(event, str):
            self._chunk(f"data: {event}\n\n".encode())
        else:
            name = f"event: {event['type']}\n" if "type" in event else ""
            self._chunk(f"{name}data: {json.dumps(event)}\n\n".encode())

    def _chunk(self, data):
        self.wfile.write(b"%x\r\n%s\r\n" % (len(data), data))

    def _send(self, status, body, kind="application/json", /, **headers):
        data = body if isinstance(body, bytes) else json.dumps(body).encode()
        self._begin(status, kind, {"Content-Length": len(data), **headers})
        self.wfile.write(data)

    def _begin(self, status, kind, headers):
        self.send_response(status)
        for name, value in {"Content-Type": kind, **headers}.items():
            self.send_header(name, str(value))
        self.end_headers()
