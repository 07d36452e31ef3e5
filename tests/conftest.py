import gc
import signal

import pytest
from hypothesis import HealthCheck, settings

pytest_plugins = [
    "tests.kit.forking.plugin",
    "tests.kit.clock",
    "tests.kit.host",
    "tests.kit.model_server.fixture",
    "tests.kit.old_version",
    "tests.kit.real",
    "tests.kit.sandbox",
    "tests.kit.terminal",
    "tests.kit.opencode",
    "tests.kit.llama",
]

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    max_examples=40,
    # Both measure time, and so fail on a busy machine.
    deadline=None,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--long", action="store_true", help="run the long form of tests that have one")
    parser.addoption("--seed", type=int, default=1, help="seed for the tests that draw lots")


def pytest_collection_modifyitems(config, items):
    if not config.getoption("--long"):
        left_out = [item for item in items if item.get_closest_marker("long")]
        config.hook.pytest_deselected(items=left_out)
        items[:] = [item for item in items if item not in left_out]


def pytest_collection_finish():
    # Or each full collection would search all the libraries that the tests have loaded.
    gc.freeze()


@pytest.hookimpl(wrapper=True, optionalhook=True)
def pytest_xdist_auto_num_workers():
    # Much of a worker's time goes on waiting for timers, which more workers fill.
    return (yield) + 2


def pytest_configure(config):
    # Under `nohup` or `&` they are ignored, and every command would inherit that. A handler is not.
    for number in (signal.SIGHUP, signal.SIGINT):
        if signal.getsignal(number) == signal.SIG_IGN:
            signal.signal(number, lambda *_: None)
    if config.getoption("--long"):
        settings.register_profile("long", settings.get_profile("seeded"), max_examples=2000)
        settings.load_profile("long")


@pytest.fixture
def long(request):
    return request.config.getoption("--long")


@pytest.fixture
def seed(request):
    return request.config.getoption("--seed")
