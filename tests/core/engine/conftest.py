import pytest

from tests.core.engine.in_process import Rig
from tests.core.engine.shop import Shop


@pytest.fixture
async def rig(tmp_path):
    async with Rig(tmp_path, {"a": "anthropic", "b": "openai"}) as rig:
        yield rig


@pytest.fixture
async def shop(tmp_path):
    async with Shop(tmp_path) as shop:
        yield shop
