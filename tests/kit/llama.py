"""A real model, SmolLM2-135M on llama.cpp. It passes the text probe and fails the tool probe."""

import contextlib
import http.client
import subprocess
from dataclasses import dataclass

import pytest

from tests.kit.ports import reserved_port
from tests.kit.real import installed
from tests.kit.sandbox import eventually


@dataclass(frozen=True)
class LlamaServer:
    url: str
    """The base URL, ending in /v1."""
    model: str = "smollm2"


def _is_ready(port):
    with (
        contextlib.suppress(OSError),
        contextlib.closing(http.client.HTTPConnection("127.0.0.1", port)) as link,
    ):
        link.request("GET", "/health")
        return link.getresponse().status == 200
    return False


@pytest.fixture(scope="session")
def llama_server(tmp_path_factory):
    with reserved_port() as port:
        yield from _serve(tmp_path_factory.mktemp("llama"), port)


def _serve(home, port):
    argv = [
        *(installed("llama") / "bin" / "llama-server", "--jinja", "--temp", "0"),
        *("--model", installed("smollm") / "model.gguf", "--alias", LlamaServer.model),
        *("--host", "127.0.0.1", "--port", str(port), "--ctx-size", "4096", "--n-predict", "128"),
        # More threads spin against each other when the machine is busy.
        *("--threads", "1"),
    ]
    log = home / "log"
    with (
        log.open("w") as output,
        subprocess.Popen(argv, env={"HOME": str(home)}, stdout=output, stderr=output) as server,
    ):
        try:
            eventually(lambda: _is_ready(port) or server.poll() is not None, 120)
            assert server.poll() is None, log.read_text()
            yield LlamaServer(f"http://127.0.0.1:{port}/v1")
        finally:
            server.kill()
