import contextlib

import pytest

from tests.bridges.mcp.client import Agent
from tests.kit.real_harness import real_harness

__all__ = ["real_harness"]


@pytest.fixture
def connect(sandbox):
    """Starts a server in the sandbox's project, and returns its client."""
    with contextlib.ExitStack() as opened:

        def start(cwd=sandbox.project, **options):
            return opened.enter_context(contextlib.closing(Agent(sandbox.env, cwd, **options)))

        yield start


@pytest.fixture
def configure(sandbox):
    def set_keys(**keys):
        sandbox.config["mcp"] = keys
        sandbox.save()

    return set_keys
