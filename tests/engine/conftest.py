import pytest

from tests.engine.in_process import Rig


@pytest.fixture
async def rig(tmp_path):
    async with Rig(tmp_path, {"a": "anthropic", "b": "openai"}) as rig:
        yield rig
