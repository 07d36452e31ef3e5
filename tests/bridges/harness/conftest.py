import pytest

from tests.bridges.harness.reading import Reader
from tests.kit.harness_files import Journal


@pytest.fixture
def home(tmp_path):
    (tmp_path / "home").mkdir()
    return tmp_path / "home"


@pytest.fixture
def reader(home):
    return Reader(home)


@pytest.fixture
def journal(home, reader):
    return Journal(home / "portable-multi-agent-state", at=reader.at - 60_000)
