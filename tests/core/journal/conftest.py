import pytest

from tests.kit.git import git


@pytest.fixture
def repo(sandbox):
    (sandbox.project / "cart.py").write_text("total = 0\n")
    git(sandbox, "init", "-q")
    git(sandbox, "add", ".")
    git(sandbox, "commit", "-qm", "Start")
    return sandbox
