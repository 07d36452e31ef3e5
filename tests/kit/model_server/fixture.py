import pytest

from tests.kit.model_server import ModelServer


@pytest.fixture
def model_server():
    with ModelServer() as server:
        yield server
