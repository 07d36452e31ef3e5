"""The harness's session logs, and the registry of their children."""

import fcntl
import json
import os
import re
from contextlib import contextmanager
from pathlib import Path

from routedeck.core.base.clock import now
from tests.kit.harness_files.writing import hashed, js, replace_atomically


class Log:
    """A session log that grows with each call, by one write or zstd frame. Calls can be chained."""

    def __init__(
        self, home, session="session-1", *, version=4, zstd=False, parent=None, at=None, **header
    ):
        self.id, self.version, self.zstd, self.at = session, version, zstd, at
        self.created_at, self.seq, self.turn = at or now(), 0, 0
        escaped = re.sub(r"[^A-Za-z0-9._-]", lambda unit: f"~{ord(unit[0]):04X}", session)
        folder = Path(home) / "sessions" / "--project--" / escaped
        folder.mkdir(parents=True, exist_ok=True)
        name = f"session.v{version}.jsonl" if version else "session.jsonl"
        self.path, self.lock = folder / (name + ".zstd" * zstd), folder / "session.lock"
        if version:
            self.lock.touch()
        start = {"type": "session", "version": version, "id": session, "createdAt": self.created_at}
        child = {"parentSession": parent, "origin": "subagent"} if parent else {}
        self.append(js(start | {"cwd": "/project"} | child | header) + b"\n")

    def framed(self, lines):
        if not self.zstd:
            return lines
        from zstandard import ZstdCompressor

        return ZstdCompressor(write_checksum=True, write_content_size=False).compress(lines)

    def append(self, lines):
        with self.path.open("ab") as file:
            file.write(self.framed(lines))
        return self

    def line(self, kind, /, **data):
        self.seq += 1
        event = {"type": kind, "seq": self.seq - 1, "time": self.at or now(), "data": data}
        return js(event) + b"\n"

    def event(self, kind, /, **data):
        return self.append(self.line(kind, **data))

    def describe(self, label, backend="spawn"):
        return self.event("subagent/descriptor", provider=backend, mode="continuable", label=label)

    def start(self, prompt="Do the work."):
        self.turn += 1
        asked = {"content": [{"type": "text", "text": prompt}], "source": {"kind": "user"}}
        return self.append(
            self.line("turn/start", turn=self.turn)
            + self.line("step/start", turn=self.turn, step=1)
            + self.line("user/message", **asked)
        )

    def say(self, text, tokens=(100, 10)):
        return self.append(self._reply(text, tokens))

    def stream(self, text):
        """Only format v0 does this."""
        return self.event("assistant/chunk", chunk={"type": "text-delta", "index": 0, "text": text})

    def call(self, name, **arguments):
        return self.append(self._call(name, arguments))

    def offer(self, *tools):
        return self.event("request/header", header={"tools": [{"name": name} for name in tools]})

    def result(self, text, *, failed=False, of=None):
        """Of the last call, or of the one with this `call_id`."""
        self.call_id = of or self.call_id
        return self.append(self._result(text, failed))

    def todos(self, *statuses):
        return self.event(
            "todo/write", todos=[{"content": "A step", "status": s} for s in statuses]
        )

    def end(self, reason="completed", **more):
        return self.event("turn/end", turn=self.turn, reason={"kind": reason} | more)

    def fill(self, size):
        """Adds `size` bytes, before compression, of steps that use 100 and 10 tokens each.

        Gives the number of steps.
        """
        steps = 0
        while size > 0:
            lines = b""
            for _ in range(16):
                steps += 1
                read = "".join(f"{n} {hashed(str(steps))}\n" for n in range(50))
                lines += self._reply(f"Step {steps}.", (100, 10))
                lines += self._call("read", {"path": f"src/{steps}.py"}) + self._result(read, False)
            self.append(lines)
            size -= len(lines)
        return steps

    @contextmanager
    def held(self):
        """Holds the lock, as a harness does while it has the session loaded."""
        descriptor = os.open(self.lock, os.O_RDONLY)
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            yield self
        finally:
            os.close(descriptor)

    def _reply(self, text, tokens):
        message = {"role": "assistant", "content": [{"type": "text", "text": text}]}
        usage = {"inputTokens": tokens[0], "outputTokens": tokens[1]}
        return self.line("assistant/message", message=message, usage=usage)

    def _call(self, name, arguments):
        self.call_id = f"call_{self.seq}"
        return self.line(
            "tool/call", callId=self.call_id, name=name, arguments=json.dumps(arguments)
        )

    def _result(self, text, failed):
        message = {"content": [{"type": "text", "text": text}], "isError": failed}
        if self.version == 0:
            message = {"content": [{"type": "tool-result"} | message]}
        source = {"kind": "tool", "callId": self.call_id}
        return self.line("tool/result", message={"source": source} | message)


def write_registry(home, entries):
    """`entries` gives each child's backend and permission mode by its id."""
    registry = {
        child: {"backend": backend, "cwd": "/project", "settings": {"permissionMode": mode}}
        | {"updatedAt": now()}
        for child, (backend, mode) in entries.items()
    }
    return replace_atomically(Path(home) / "subagents-registry.json", js(registry))
