import pytest

from tests.core.changes.repos import LINES, Repo


@pytest.fixture
def repo(tmp_path):
    repo = Repo(tmp_path)
    repo.commit({"a.txt": LINES, "src/b.txt": "b\n", ".gitignore": "*.log\n.env\nbuild/\n"})
    return repo
