"""A server that ignores `stream`."""

import json
import re
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer


class Plain(BaseHTTPRequestHandler):
    def do_POST(self):
        last = json.loads(self.rfile.read(int(self.headers["content-length"])))["messages"][-1]
        message = {"role": "assistant", "content": last["content"]}
        if last["role"] == "user" and (token := re.search("[0-9a-f]{32}", last["content"])):
            function = {"name": "qualification_echo", "arguments": json.dumps({"token": token[0]})}
            message |= {"content": None, "tool_calls": [{"id": "1", "function": function}]}
        usage = {"prompt_tokens": 5, "completion_tokens": 3, "total_tokens": 8}
        reply = {"choices": [{"index": 0, "message": message}], "usage": usage}
        self.send_response(200)
        self.send_header("content-type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(reply).encode())


def test_it_passes_the_tool_probe_and_answers(sandbox):
    with HTTPServer(("127.0.0.1", 0), Plain) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/v1"
        sandbox.add_route("one", {"type": "api", "base_url": url}, model="m")
        run = sandbox.json("delegate", "你好")
        server.shutdown()
    assert (run["output"], run["usage"]["output_tokens"]) == ("你好", 3)
