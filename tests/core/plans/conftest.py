import pytest

from tests.core.plans.desk import Desk


@pytest.fixture
def desk(sandbox, model_server):
    return Desk(sandbox, model_server)
