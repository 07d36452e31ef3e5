import time
from types import SimpleNamespace

import pytest

from routedeck.core.base import clock
from tests.tui.console.scene import NOON


@pytest.fixture
def at_noon(sandbox):
    """For a console in this process: a clock that stands still, in UTC, in the sandbox's home."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(clock, "time", SimpleNamespace(time_ns=lambda: NOON * 1_000_000))
        patch.setenv("TZ", "UTC")
        patch.setenv("HOME", str(sandbox.user))
        patch.delenv("NO_COLOR", raising=False)
        time.tzset()
        yield
    time.tzset()
