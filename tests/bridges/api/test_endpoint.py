"""Keys, proxies, certificates, and what the operator reads when the endpoint fails."""

import subprocess
import sys

import pytest

from routedeck.bridges.api.backend import ApiBackend
from routedeck.core.base.clock import now
from routedeck.core.config.backend_settings import ApiSettings
from routedeck.core.model.backend import Backoff
from tests.bridges.contract.rig import KEY
from tests.kit.model_server import ModelServer, Reply
from tests.kit.ports import reserved_port
from tests.kit.problems import problem

PROTOCOLS = ["openai", "anthropic"]


@pytest.fixture
def closed_url():
    with reserved_port() as port:
        yield f"http://127.0.0.1:{port}"


async def failure(bench, **settings):
    told = await problem(bench.ask(backoff=Backoff(0.001, 0.003), **settings))
    assert told.hint
    assert "\n" not in told.message
    return told


@pytest.mark.parametrize("protocol", PROTOCOLS)
@pytest.mark.parametrize("key_variable", ["MODEL_KEY", None])
async def test_nothing_comes_from_the_engines_environment(
    chat, monkeypatch, closed_url, protocol, key_variable
):
    for name in (
        *("MODEL_KEY", "OPENAI_API_KEY", "OPENAI_ADMIN_KEY", "OPENAI_ORG_ID", "OPENAI_PROJECT_ID"),
        *("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "ANTHROPIC_PROFILE", "SSL_CERT_FILE"),
    ):
        monkeypatch.setenv(name, "engines-own")
    for name in "OPENAI_CUSTOM_HEADERS", "ANTHROPIC_CUSTOM_HEADERS":
        monkeypatch.setenv(name, "X-Team: engines-own\nAuthorization: Bearer engines-own")
    for name in "OPENAI_BASE_URL", "ANTHROPIC_BASE_URL", "HTTP_PROXY", "ALL_PROXY":
        monkeypatch.setenv(name, closed_url)
    chat.server.key = None
    chat.backend = ApiBackend(
        ApiSettings(protocol=protocol, base_url=chat.server.url, api_key_env=key_variable)
    )
    await chat.ask(env={**chat.env, "OPENAI_API_KEY": "unnamed", "ANTHROPIC_API_KEY": "unnamed"})
    (request,) = chat.server.requests
    assert request.key == (KEY if key_variable else None)
    assert "engines-own" not in str(request.headers)


@pytest.mark.parametrize("env", [{}, {"MODEL_KEY": " "}, {"MODEL_KEY": "top\nsecret"}])
async def test_a_named_variable_without_a_key_is_reported(chat, env):
    told = await failure(chat, env=env)
    assert told.reason == "KEY_MISSING"
    assert "MODEL_KEY" in told.message
    assert "secret" not in told.message
    assert not chat.server.requests


async def test_the_proxy_is_the_requests(bench):
    with ModelServer() as proxy:
        await bench.ask(env={**bench.env, "HTTP_PROXY": proxy.origin})
        assert (len(proxy.requests), len(bench.server.requests)) == (1, 0)
        await bench.ask(env={**bench.env, "http_proxy": proxy.origin, "NO_PROXY": "a, 127.0.0.1"})
        assert (len(proxy.requests), len(bench.server.requests)) == (1, 1)


async def test_a_broken_proxy_is_named_without_its_password(chat, closed_url):
    told = await failure(chat, env={**chat.env, "HTTP_PROXY": closed_url})
    assert told.reason == "ENDPOINT_UNREACHABLE"
    assert "HTTP_PROXY" in told.hint
    told = await failure(chat, env={**chat.env, "ALL_PROXY": "ftp://me:hunter2@127.0.0.1"})
    assert "hunter2" not in told.message


async def test_the_certificates_to_trust_are_the_requests(chat, tmp_path):
    certificate = tmp_path / "certificate.pem"
    make = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test"
    more = f"-addext subjectAltName=IP:127.0.0.1 -keyout {certificate.name} -out {certificate.name}"
    subprocess.run(f"{make} {more}".split(), cwd=tmp_path, check=True, capture_output=True)
    with ModelServer(certificate=certificate) as server:
        chat.backend = ApiBackend(ApiSettings(base_url=server.url))
        told = await failure(chat)
        assert told.reason == "ENDPOINT_UNREACHABLE"
        assert "certificate" in told.message
        assert (await chat.ask(env={"SSL_CERT_FILE": str(certificate)})).answer == "Done."
        assert "SSL_CERT_FILE" in (await failure(chat, env={"SSL_CERT_FILE": "/missing"})).hint


@pytest.mark.parametrize("protocol", PROTOCOLS)
async def test_a_closed_port_is_unreachable(chat, closed_url, protocol):
    chat.backend = ApiBackend(ApiSettings(protocol=protocol, base_url=closed_url))
    told = await failure(chat)
    assert told.reason == "ENDPOINT_UNREACHABLE"
    assert closed_url.removeprefix("http://") in told.message


@pytest.mark.parametrize(
    ("status", "reason", "requests"),
    [
        (400, "BACKEND_ERROR", 1),
        (401, "AUTH_FAILED", 1),
        (403, "AUTH_FAILED", 1),
        (404, "MODEL_NOT_FOUND", 1),
        (429, "RATE_LIMITED", 1),
        (500, "BACKEND_ERROR", 3),
        (503, "BACKEND_ERROR", 3),
    ],
)
async def test_a_status_gets_its_reason_and_the_endpoints_words(bench, status, reason, requests):
    bench.server.script = lambda _: Reply("Not\ntoday.", status=status)
    told = await failure(bench)
    assert (told.reason, len(bench.server.requests)) == (reason, requests)
    assert told.message.endswith(": Not today.")


@pytest.mark.parametrize("status", [200, 302, 502])
async def test_a_web_page_is_no_answer(bench, status):
    bench.server.script = lambda _: Reply(fault="garbage", status=status)
    assert (await failure(bench)).reason == "BACKEND_ERROR"


@pytest.mark.parametrize(
    "events",
    [
        ["not json"],
        ["[1]"],
        ["null"],
        ['{"choices": 7}'],
        ['{"choices": [{"delta": 7}]}'],
        [{"type": "content_block_delta", "index": 3}],
        [{"type": "message_start"}, {"type": "message_delta"}],
        [{"type": "response.created"}],
    ],
    ids=str,
)
async def test_events_of_the_wrong_shape_are_no_answer(bench, events):
    bench.server.script = lambda _: Reply(events=events)
    assert (await failure(bench)).reason == "BACKEND_ERROR"


async def test_the_wait_of_a_rate_limit_is_left_to_the_engine(bench):
    bench.server.script = lambda _: Reply(status=429, headers={"Retry-After": "45"})
    told = await failure(bench)
    assert (told.reason, len(bench.server.requests)) == ("RATE_LIMITED", 1)
    assert 0 < told.resets_at - now() <= 45_000


@pytest.mark.parametrize(
    "words",
    [
        "This model's maximum context length is 8192 tokens.",
        "request (4031 tokens) exceeds the available context size (2048 tokens), try increasing it",
    ],
)
async def test_a_full_context_is_named(chat, words):
    chat.server.script = lambda _: Reply(words, status=400)
    assert "larger context" in (await failure(chat)).hint


async def test_a_route_needs_a_model(chat):
    assert (await failure(chat, model=None)).reason == "MODEL_NOT_FOUND"


async def test_an_effort_that_the_protocol_lacks_is_refused(chat):
    chat.backend = ApiBackend(ApiSettings(protocol="anthropic", base_url=chat.server.url))
    assert (await failure(chat, effort="heroic")).reason == "UNSUPPORTED_OPTION"


_OPENING = """
import asyncio, pathlib, sys, threading, types
from routedeck.bridges.api.backend import ApiBackend
from routedeck.core.model.backend import NoQuotaGate, SessionSpec
from routedeck.core.config.backend_settings import ApiSettings

def note(event, arguments):
    if event == "import" and arguments[0].split(".")[0] in ("openai", "anthropic"):
        on_loop = threading.current_thread() is threading.main_thread()
        imports.add((arguments[0].split(".")[0], on_loop))

async def main():
    backend = ApiBackend(ApiSettings(protocol=sys.argv[1], base_url=sys.argv[2]))
    host = types.SimpleNamespace(quota=NoQuotaGate())
    session = await backend.open(SessionSpec(cwd=pathlib.Path(), env={}, model="m"), host)
    await session.turn("Hi.", lambda update: None)

imports = {(name, True) for name in ("openai", "anthropic") if name in sys.modules}
sys.addaudithook(note)
asyncio.run(main())
print(imports)
"""


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_only_the_sdk_in_use_is_loaded_and_off_the_event_loop(model_server, protocol):
    argv = [sys.executable, "-c", _OPENING, protocol, model_server.url]
    done = subprocess.run(argv, env={}, capture_output=True, text=True, check=True)
    assert (done.stdout.strip(), done.stderr) == (str({(protocol, False)}), "")
