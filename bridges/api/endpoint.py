"""A session's URL, key, proxy and certificates, taken only from its request's environment."""

import functools
import ssl
import urllib.request
from collections.abc import Mapping

import httpx2

from routedeck.bridges.api.chat_client import ChatClient
from routedeck.core.base.errors import Problem
from routedeck.core.base.fixes import edit_config
from routedeck.core.config.backend_settings import ApiSettings

# Given no key, an SDK looks for one in the engine's environment and home.
_NO_KEY = "routedeck-sends-no-key"
# No read timeout: a reasoning model may be silent for minutes. The engine enforces the deadline.
TIMEOUT = httpx2.Timeout(None, connect=8)


class Endpoint:
    def __init__(self, settings: ApiSettings, env: Mapping[str, str]) -> None:
        self.key_variable = settings.api_key_env
        self.sdk_key = _key(settings.api_key_env, env) if settings.api_key_env else _NO_KEY
        try:
            self.url = httpx2.URL(settings.base_url)
            self.proxy_variable = _proxy_variable(self.url, env)
            self.http = ChatClient(
                trust_env=False,
                proxy=_with_scheme(env[self.proxy_variable]) if self.proxy_variable else None,
                verify=_certificates(env.get("SSL_CERT_FILE"), env.get("SSL_CERT_DIR")),
                timeout=TIMEOUT,
                event_hooks={"request": [_remove_placeholder]},
            )
        except OSError as error:
            raise Problem(
                "ENDPOINT_UNREACHABLE",
                f"Cannot load the certificates to trust: {error.strerror}.",
                "Check SSL_CERT_FILE and SSL_CERT_DIR.",
            ) from error
        except (ValueError, ImportError, httpx2.InvalidURL) as error:
            # The library's message quotes the URL, which may hold a password.
            raise Problem(
                "ENDPOINT_UNREACHABLE",
                "The address of the endpoint or of its proxy is not an http(s) URL.",
                edit_config(
                    "Check `base_url` in config.toml, and HTTPS_PROXY, HTTP_PROXY and ALL_PROXY."
                ),
            ) from error

    def __str__(self) -> str:
        return self.url.netloc.decode()


def _key(variable: str, env: Mapping[str, str]) -> str:
    key = env.get(variable, "").strip()
    if key and key.isascii() and key.isprintable():
        return key
    why = "holds characters that no key has" if key else "is not set"
    raise Problem(
        "KEY_MISSING",
        f"The variable {variable} {why}.",
        f"Export the key as {variable} where you run routedeck, or change `api_key_env`.",
    )


def _proxy_variable(url: httpx2.URL, env: Mapping[str, str]) -> str | None:
    def first_set(*names: str) -> str | None:
        return next((n for name in names for n in (name, name.upper()) if env.get(n)), None)

    exempt = first_set("no_proxy")
    bypass = urllib.request.proxy_bypass_environment  # type: ignore[attr-defined]
    if exempt and any(
        bypass(host, {"no": env[exempt]}) for host in (url.host, url.netloc.decode())
    ):
        return None
    return first_set(f"{url.scheme}_proxy", "all_proxy")


def _with_scheme(proxy: str) -> str:
    return proxy if "://" in proxy else f"http://{proxy}"


@functools.lru_cache(maxsize=8)
def _certificates(file: str | None, folder: str | None) -> ssl.SSLContext:
    if file or folder:
        return ssl.create_default_context(cafile=file or None, capath=folder or None)
    return httpx2.create_ssl_context(trust_env=False)


async def _remove_placeholder(request: httpx2.Request) -> None:
    for name in ("authorization", "x-api-key"):
        if request.headers.get(name, "").endswith(_NO_KEY):
            del request.headers[name]
