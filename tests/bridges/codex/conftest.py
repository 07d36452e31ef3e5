import pytest

from tests.bridges.contract.rig import Bench
from tests.bridges.contract.rigs.codex import RIGS


@pytest.fixture
async def real(model_server, host, tmp_path):
    """It also fails the test if a file of the user's has changed."""
    async with Bench(RIGS[0], model_server, host, tmp_path) as bench:
        yield bench
