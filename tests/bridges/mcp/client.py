"""A bare MCP client over pipes, which sees exactly what the server writes."""

import itertools
import json
import os
import subprocess
import sys
from pathlib import Path

from tests.kit.forking.plugin import forked
from tests.kit.sandbox import ROUTEDECK


class Agent:
    def __init__(self, env, cwd, argv=(ROUTEDECK, "mcp"), name="test-client"):
        argv, pipe = forked(argv) if argv[0] == ROUTEDECK else argv, subprocess.PIPE
        self.process = subprocess.Popen(argv, env=env, cwd=cwd, stdin=pipe, stdout=pipe)
        self._numbers = itertools.count(1)
        hello = {"protocolVersion": "2025-06-18", "capabilities": {}}
        self.greeting = self.ask("initialize", **hello, clientInfo={"name": name, "version": "1"})
        self.tell({"method": "notifications/initialized"})

    def tell(self, message):
        self.process.stdin.write(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")
        self.process.stdin.flush()

    def post(self, method, **params):
        self.tell({"id": next(self._numbers), "method": method, "params": params})

    def receive(self):
        return json.loads(self.process.stdout.readline())["result"]

    def ask(self, method, **params):
        self.post(method, **params)
        return self.receive()

    def attempt(self, tool, /, **arguments):
        result = self.ask("tools/call", name=tool, arguments=arguments)
        (content,) = result["content"]
        told = json.loads(content["text"])
        assert told.get("reason") != "UNAVAILABLE", "the server met a fault of its own"
        return told, result.get("isError", False)

    def call(self, tool, /, **arguments):
        told, failed = self.attempt(tool, **arguments)
        assert not failed, told
        return told

    def refusal(self, tool, /, **arguments):
        told, failed = self.attempt(tool, **arguments)
        assert failed, told
        return told

    def refused(self, tool, /, **arguments):
        return self.refusal(tool, **arguments)["reason"]

    def follow(self, told):
        """Do as a result's `next` says."""
        tool, _, arguments = told["next"].partition(" ")
        return self.call(tool, **json.loads(arguments))

    def delegate(self, run_id, prompt, **arguments):
        told = self.call("orchestrator_delegate", run_id=run_id, prompt=prompt, **arguments)
        return told["delegation"]

    def close(self):
        if self.process.returncode is None:
            self.process.communicate(timeout=20)


if __name__ == "__main__":
    # As a child's own MCP client: `client.py CALLS.json`. Like a real one, it drops the token.
    kept = {name: os.environ[name] for name in ("HOME", "PATH", "ROUTEDECK_HOME")}
    agent = Agent(kept, "/")
    calls = json.loads(Path(sys.argv[1]).read_text())
    print(json.dumps([agent.attempt(tool, **arguments)[0] for tool, arguments in calls]))
    agent.close()
